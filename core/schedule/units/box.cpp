#include "schedule/units/box.hpp"

#include <algorithm>

namespace cubist::schedule::units {

using namespace ir;

namespace {

/// How a value grows with the row and with the column.
using Slope = std::array<u32, 2>;
/// Sums and conjunctions of more parts than this are not taken apart.
constexpr std::size_t most_parts = 64;

std::vector<const Op*> effects_of(const Op& map) {
  std::vector<const Op*> effects;
  walk(map.regions[0], [&](const Op& op) {
    if (op.effect() == CUBIST_EFFECT_WRITE) effects.push_back(&op);
  });
  return effects;
}

class Finder {
 public:
  Finder(const Program& program, const Op& map) : program_(program), map_(map) {
    const Region& body = map.regions[0];
    slopes_[body.parameters[0]] = {1, 0};
    slopes_[body.parameters[1]] = {0, 1};
    for (const Op& op : body.ops) {
      const std::set<Value> inputs = inputs_of(op);
      const auto is_fixed = [&](Value value) { return slope(value) == Slope{}; };
      if (op.code != CoreOp::block_at && std::ranges::all_of(inputs, is_fixed)) continue;
      for (const Value result : op.results) slopes_[result] = slope_of(op);
    }
  }

  FoundBox find(const Op* access) const {
    if (access == nullptr || !is_guarded(*access))
      return {{},
              "its elements are cast, computed or padded; load it as it is stored, in sizes that "
              "are multiples of 16"};
    const std::optional<Field> address = program_.kernel.roots[access->root()].address;
    const Parameter* tensor = address && !address->is_of_log()
                                  ? &program_.kernel.interface->parameters[address->parameter]
                                  : nullptr;
    if (tensor == nullptr || tensor->regularity.is_regular == 0) {
      return {{},
              "it needs a tensor of 2 to 5 axes, one of whose last two strides is 1, and whose "
              "address and other strides are multiples of 16 bytes, as after alloc_pitched"};
    }
    Box box{&map_, access};
    if (!has_coordinates(box, *tensor, address->parameter) || !has_axes(box))
      return {{}, "its view does not keep the tensor's rows and columns"};
    const auto is_aligned = [&](Value term) {
      return slope(term) != Slope{} || program_.multiple(term) * size_of(tensor->scalar) % 16 == 0;
    };
    if (!std::ranges::all_of(parts_of(box.coordinates.back(), Opcode::add), is_aligned))
      return {{}, "its position along the rows is not known to be a multiple of 16 bytes"};
    return {box};
  }

  /// The one whose value the map gives, if it has no effects.
  const Op* yielded_load() const {
    const Value result = map_.regions[0].yields[0];
    return slopes_.contains(result) && effects_of(map_).empty()
               ? program_.made_by(result, Opcode::load_if)
               : nullptr;
  }

  /// A coordinate at the box's corner, as a sum of some values and a constant.
  std::pair<Values, u32> corner(Value coordinate) const {
    std::pair<Values, u32> sum;
    for (const Value term : parts_of(coordinate, Opcode::add)) {
      const std::optional<u64> constant = program_.constant(term);
      sum.second += static_cast<u32>(constant.value_or(0));
      if (!constant && std::ranges::count(map_.regions[0].parameters, term) == 0)
        sum.first.push_back(term);
    }
    return sum;
  }

 private:
  std::optional<Slope> slope(Value value) const {
    const auto found = slopes_.find(value);
    return found != slopes_.end() ? found->second : Slope{};
  }

  std::optional<Slope> slope_of(const Op& op) const {
    if (op.code != Opcode::add || program_.type(op.result()) != Scalar::u32) return std::nullopt;
    const std::optional<Slope> a = slope(op.operands[0]), b = slope(op.operands[1]);
    if (!a || !b) return std::nullopt;
    return Slope{(*a)[0] + (*b)[0], (*a)[1] + (*b)[1]};
  }

  /// Without the conversions between 32 and 64 bits that leave a coordinate or a size as it is.
  Value plain(Value value) const {
    const Op* convert = program_.made_by(value, Opcode::convert);
    if (convert == nullptr || !program_.type(value).is_integer() ||
        program_.type(value).is_narrow())
      return value;
    const Value source = convert->operands[0];
    const Op* field = program_.made_by(source, opcode(CoreOp::parameter));
    const bool is_extent =
        field != nullptr && Field::from(field->attribute("field")).part == Part::extent;
    return is_extent || program_.type(source) == Scalar::u32 ? plain(source) : value;
  }

  /// The terms of a sum, or the sides of a conjunction, in order and without zeros.
  Values parts_of(Value whole, Opcode code) const {
    Values parts, open{whole};
    for (std::size_t steps = 0; !open.empty(); ++steps) {
      const Value value = plain(open.back());
      open.pop_back();
      if (const Op* op = program_.made_by(value, code); op != nullptr && steps < most_parts) {
        open.insert(open.end(), op->operands.begin(), op->operands.end());
      } else if (code != Opcode::add || program_.constant(value) != 0) {
        parts.push_back(value);
      }
    }
    std::ranges::sort(parts);
    return parts;
  }

  bool is_field(Value value, Field field) const {
    const Op* read = program_.made_by(plain(value), opcode(CoreOp::parameter));
    return read != nullptr && read->attribute("field") == field.bits();
  }

  /// Takes a coordinate's share out of an index's terms.
  bool take_term(Values& terms, Value coordinate, Field stride) const {
    if (program_.constant(coordinate) == 0) return true;
    const auto term = std::ranges::find_if(terms, [&](Value value) {
      if (program_.constant(coordinate) == 1 && is_field(value, stride)) return true;
      const Op* product = program_.made_by(value, Opcode::mul);
      const auto is_product = [&](Value a, Value b) {
        const std::optional<u64> known = program_.constant(a);
        return (plain(a) == coordinate || (known && known == program_.constant(coordinate))) &&
               is_field(b, stride);
      };
      return product != nullptr && (is_product(product->operands[0], product->operands[1]) ||
                                    is_product(product->operands[1], product->operands[0]));
    });
    if (term == terms.end()) return false;
    terms.erase(term);
    return true;
  }

  /// Each axis has a check against its extent, whose coordinate the index must agree with.
  bool has_coordinates(Box& box, const Parameter& tensor, u16 parameter) const {
    const Op& access = *box.access;
    if (access.stride() != size_of(tensor.scalar) || access.offset() != 0 ||
        type_of(program_.kernel, access) != Type(tensor.scalar)) {
      return false;
    }
    Values terms = parts_of(access.operands[0], Opcode::add);
    box.conditions = parts_of(access.operands.back(), Opcode::and_);
    for (u32 place = 0; place < tensor.tensor.rank; ++place) {
      const auto axis = static_cast<u8>(tensor.passed_axis(place));
      const auto checked = [&](Value condition) -> std::optional<Value> {
        const Op* check = program_.made_by(condition, Opcode::lt);
        if (check == nullptr || !is_field(check->operands[1], {parameter, Part::extent, axis}))
          return {};
        return plain(check->operands[0]);
      };
      const auto found = std::ranges::find_if(box.conditions, [&](Value condition) {
        const std::optional<Value> coordinate = checked(condition);
        if (!coordinate) return false;
        if (place + 1 == tensor.tensor.rank) return parts_of(*coordinate, Opcode::add) == terms;
        return take_term(terms, *coordinate, {parameter, Part::stride, axis});
      });
      if (found == box.conditions.end()) return false;
      const Value coordinate = box.coordinates.emplace_back(checked(*found).value_or(0));
      if (program_.type(coordinate) != Scalar::u32 && !program_.constant(coordinate)) return false;
      std::erase_if(box.conditions, [&](Value other) { return checked(other) == coordinate; });
    }
    return std::ranges::all_of(box.conditions, [&](Value condition) {
      if (slope(condition) == Slope{}) return true;
      const Op* check = program_.made_by(condition, Opcode::lt);
      return check != nullptr && slope(plain(check->operands[0])) &&
             slope(check->operands[1]) == Slope{};
    });
  }

  bool has_axes(Box& box) const {
    std::array<u32, 2> counts{};
    for (u32 place = 0; place < box.coordinates.size(); ++place) {
      const std::optional<Slope> own = slope(box.coordinates[place]);
      if (!own || (*own)[0] + (*own)[1] > 1) return false;
      if (own == Slope{}) continue;
      ++counts.at((*own)[1]);
      box.axes.at((*own)[1]) = place;
    }
    return counts == std::array{1U, 1U} && std::ranges::max(box.axes) + 1 == box.coordinates.size();
  }

  const Program& program_;
  const Op& map_;
  /// Of the values that differ by element.
  std::map<Value, std::optional<Slope>> slopes_;
};

/// A box's positions depend on no block, so any value will do for those.
Elements at_position(Writer& out, const Program& program, const Values& scalars, const Box& box,
                     Run position) {
  const ElementReader read = [&](const Op& element, Value, Value, u32) {
    return out.constant(program.type(element.result()), 0);
  };
  return {out, program, scalars, *box.map, position, read, true};
}

}  // namespace

FoundBox find_box(const Program& program, const Op& map) {
  const Finder finder(program, map);
  return finder.find(finder.yielded_load());
}

std::vector<Box> find_stored_boxes(const Program& program, const Op& map) {
  const Finder finder(program, map);
  std::vector<Box> boxes;
  for (const Op& op : map.regions[0].ops) {
    const std::optional<Box> box = is_store(op) ? finder.find(&op).box : std::nullopt;
    if (box) boxes.push_back(*box);
  }
  return boxes.size() == effects_of(map).size() ? boxes : std::vector<Box>();
}

bool stores_are_apart(const Program& program, const Op& map, const Op& other) {
  const Finder of_map(program, map), of_other(program, other);
  const Type size = size_of_map(map);
  const auto are_apart = [&](const Op* first, const Op* second) {
    const Root& root = program.kernel.roots[first->root()];
    if (first == second || !may_overlap(root, program.kernel.roots[second->root()])) return true;
    const std::optional<Box> a = of_map.find(first).box, b = of_other.find(second).box;
    // In other tensors, two coordinates may stand for one element.
    if (first->root() != second->root() || !a || !b || a->axes != b->axes || !root.address ||
        !program.kernel.interface->parameters[root.address->parameter].tensor.is_contiguous) {
      return false;
    }
    for (u32 place = 0; place < a->coordinates.size(); ++place) {
      const u32 extent = place == a->axes[0] ? size.rows : place == a->axes[1] ? size.columns : 1;
      const auto [terms, start] = of_map.corner(a->coordinates[place]);
      const auto [other_terms, other_start] = of_other.corner(b->coordinates[place]);
      if (terms == other_terms && std::min(start - other_start, other_start - start) >= extent)
        return true;
    }
    return false;
  };
  return std::ranges::all_of(effects_of(map), [&](const Op* first) {
    return std::ranges::all_of(effects_of(other), std::bind_front(are_apart, first));
  });
}

Value Box::is_exact(Writer& out, const Program& program, const Values& scalars) const {
  const Type size = size_of_map(*map);
  Elements first = at_position(out, program, scalars, *this, {out.number(0), out.number(0)});
  Elements last = at_position(out, program, scalars, *this,
                              {out.number(size.rows - 1U), out.number(size.columns - 1U)});
  Value holds = out.truth(true);
  for (const Value condition : conditions) {
    holds = out.both(holds, last.of(condition)[0]);
    // A coordinate that has not wrapped round was lower before.
    if (const Op* check = program.made_by(condition, Opcode::lt);
        check != nullptr && first.of(condition) != last.of(condition)) {
      const Value coordinate = check->operands[0];
      holds =
          out.both(holds, out.apply(Opcode::le, {first.of(coordinate)[0], last.of(coordinate)[0]}));
    }
  }
  return holds;
}

void Box::copy(Writer& out, const Program& program, const Values& scalars, const Tile& tile,
               Run first, std::optional<std::pair<u64, Value>> barrier) const {
  Elements corner = at_position(out, program, scalars, *this, first);
  const Tile stored = is_down() ? tile.transposed() : tile;
  const u32 last = static_cast<u32>(coordinates.size()) - 1, outer = std::ranges::min(axes);
  const u32 panel = stored.form.swizzle / element_of(stored.form).bytes();
  // A copy engine takes at most 256 along an axis.
  u32 rows = stored.type.rows;
  while (rows > 256) rows /= 2;
  u64 box = 0;
  for (u32 place = 0; place <= last; ++place)
    box |= u64{place == last ? panel : place == outer ? rows : 1} << (place * CUBIST_AXIS_BITS);
  const cubist_tensor_form tensor{.rank = static_cast<u16>(last + 1), .is_regular = 1};

  const Value zero = out.number(0);
  for (u32 row = 0; row < stored.type.rows; row += rows) {
    for (u32 column = 0; column < stored.type.columns; column += panel) {
      const TileOperands part = stored.part(out, {{zero, zero}, {row, column}}, {rows, panel});
      Values operands{part.start, part.first_column};
      for (u32 place = 0; place <= last; ++place) {
        const Value own = out.convert(corner.of(coordinates[place])[0], Scalar::u32);
        operands.push_back(out.plus(own, place == last ? column : place == outer ? row : 0));
      }
      if (barrier) operands.push_back(barrier->second);
      out.emit_effect(barrier ? Opcode::tensor_load : Opcode::tensor_store, operands,
                      {part.root, to_attribute(part.form), access->root(), to_attribute(tensor),
                       box, barrier ? barrier->first : 0});
    }
  }
}

}  // namespace cubist::schedule::units
