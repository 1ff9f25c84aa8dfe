#include "schedule/memory/products.hpp"

#include "ir/tiles.hpp"

#include <algorithm>

namespace cubist::schedule::memory {

using namespace ir;

namespace {

/// With two or four registers for each, their sums nearly fill 16 or 32 registers.
constexpr u32 register_rows = 6;

u64 tile_attribute(Scalar scalar, u32 pitch_bytes) {
  return to_attribute(
      cubist_tile_form{.pitch = pitch_bytes, .scalar = static_cast<u8>(scalar), .align_bits = 6});
}

bool takes(const lower::Target& target, Opcode code, Scalar sum, u64 attribute) {
  Kernel sample{.plane_dim = target.capabilities.plane_dim};
  const Value word = sample.add_value(Scalar::u32), total = sample.add_value(sum);
  return target.takes(sample, {code, {word, word, total}, {total}, {attribute}});
}

u64 signs_of(const Method& method) {
  return (method.a == Scalar::i8 ? 1U : 0U) | (method.b == Scalar::i8 ? 2U : 0U);
}

Value multiply_add(Writer& out, const Method& method, Value a, Value b, Value sum) {
  if (method.packed == 1) return out.add(out.apply(Opcode::mul, {a, b}), sum);
  if (method.packed == 2) return out.emit(Opcode::dot2, method.sum, {a, b, sum});
  return out.emit(Opcode::dot4, method.sum, {a, b, sum}, {signs_of(method)});
}

/// Several as one word, the first lowest.
Value joined(Writer& out, std::span<const Value> elements) {
  if (elements.size() == 1) return elements[0];
  const u32 bits = out.type(elements[0]).bits();
  Value word = out.number(0);
  for (u32 i = 0; i < elements.size(); ++i) {
    const Value own = out.convert(out.bitcast(elements[i], integer(bits, false)), Scalar::u32);
    word = out.apply(Opcode::or_, {word, out.with(Opcode::shl_unchecked, own, u64{i} * bits)});
  }
  return word;
}

/// The sums of some rows and columns, through the whole depth.
struct Patch {
  Value top, left;
  /// Where its panel starts.
  Value panel;
  u32 rows, columns;
};

void multiply_patch(Writer& out, u32 lanes, const Method& method, const Home& a, const Home& b,
                    const std::optional<Home>& start, const Home& result, const Patch& patch) {
  const Value lane = lanes > 1 ? out.input(Opcode::lane_id) : out.number(0);
  const u32 vectors = (patch.columns + lanes - 1) / lanes;
  const auto guard = [&](u32 vector) -> std::optional<Value> {
    if ((vector + 1) * lanes <= patch.columns) return std::nullopt;
    return out.is_below(lane, patch.columns % lanes);
  };
  const Value first = result.index(out, patch.top, out.add(patch.left, lane));
  const auto distance = [&](u32 i) { return i / vectors * result.pitch + i % vectors * lanes; };
  std::vector<u32> sums;
  for (u32 i = 0; i < patch.rows * vectors; ++i) {
    sums.push_back(out.variable(start ? start->read(out, first, distance(i), guard(i % vectors))
                                      : out.constant(method.sum, 0)));
  }
  out.count_to(a.columns, 1, [&](Value step) {
    const Value in_b = out.add(out.add(patch.panel, out.times(step, b.pitch)), lane);
    const Value in_a = a.index(out, patch.top, step);
    Values right;
    for (u32 i = 0; i < vectors; ++i) right.push_back(b.read(out, in_b, u64{i} * lanes, guard(i)));
    for (u32 row = 0; row < patch.rows; ++row) {
      const Value left = a.read(out, in_a, u64{row} * a.pitch);
      for (u32 i = 0; i < vectors; ++i) {
        const u32 sum = sums[row * vectors + i];
        out.set(sum, multiply_add(out, method, left, right[i], out.get(sum)));
      }
    }
  });
  for (u32 i = 0; i < sums.size(); ++i)
    result.write(out, first, out.get(sums[i]), distance(i), guard(i % vectors));
}

/// Calls `visit(number, size)` for the pieces of an extent: in a loop for the whole ones, and then
/// for what is left.
void for_pieces(Writer& out, u32 extent, u32 size, const std::function<void(Value, u32)>& visit) {
  out.count_to(extent / size, 1, [&](Value number) { visit(number, size); });
  if (extent % size != 0) visit(out.number(extent / size), extent % size);
}

}  // namespace

Method method_for(const lower::Target& target, u32 lanes, Type a, Type b) {
  const Scalar sum = product_type(a, b);
  if (lanes == 1) return {sum, sum, sum};
  const u32 registers = (lanes >= 16 ? 16 : 8) / Type(sum).bytes();
  const Method plain{sum, sum, sum, 1, register_rows, registers * lanes};
  Method packed{a.scalar, b.scalar, sum, 32 / a.bits(), plain.rows, plain.panel};
  const bool has_pairs = a.scalar == Scalar::bf16 && b.scalar == Scalar::bf16;
  const bool has_bytes = a.is_integer() && a.bits() == 8 && b.bits() == 8;
  if (!(has_pairs || has_bytes) || a.columns % packed.packed != 0) return plain;
  const Op whole{.code = Opcode::tile_mma,
                 .attributes = {0, tile_attribute(b.scalar, 0), 0, tile_attribute(a.scalar, 0), 0,
                                tile_attribute(sum, 0), a.rows, b.columns, a.columns}};
  packed.is_whole = target.takes({}, whole);
  if (packed.is_whole) packed.panel = b.columns;
  const bool has_dots = has_pairs ? takes(target, Opcode::dot2, sum, 0)
                                  : takes(target, Opcode::dot4, sum, signs_of(packed));
  return packed.is_whole || has_dots ? packed : plain;
}

Home pack(Writer& out, Homes& homes, u32 lanes, const Method& method, Type b, const Source& source,
          RunForm form) {
  const u32 steps = b.rows / method.packed, panel = std::min<u32>(method.panel, b.columns);
  const Home home = homes.take(method.word(), (b.columns + panel - 1) / panel * steps, panel);
  const RunForm run{std::max(form.is_down ? form.length : 1, method.packed), true};
  const auto for_columns = [&](const std::function<void(Value column, Value index)>& visit) {
    for_pieces(out, b.columns, panel, [&](Value number, u32 columns) {
      for_lanes(out, lanes, columns, [&](Value place, std::optional<Value> guard) {
        out.when(guard, [&] {
          visit(out.add(out.times(number, panel), place),
                home.index(out, out.times(number, steps), place));
        });
      });
    });
  };
  const auto copy = [&](Value number, Value column, Value index) {
    const Values elements = source({out.times(number, run.length), column, run});
    const u32 words = run.length / method.packed;
    const Value first = out.add(index, out.times(number, u64{words} * home.pitch));
    for (u32 i = 0; i < words; ++i)
      home.write(out, first, joined(out, std::span(elements).subspan(u64{i} * method.packed, method.packed)), u64{i} * home.pitch);
  };
  if (form.is_down) {
    for_columns([&](Value column, Value index) {
      out.count_to(b.rows / run.length, 0, [&](Value number) { copy(number, column, index); });
    });
  } else {
    out.count_to(steps, 0, [&](Value number) { for_columns(std::bind_front(copy, number)); });
  }
  return home;
}

void multiply(Writer& out, u32 lanes, const Method& method, const Home& a, const Home& packed,
              const std::optional<Home>& start, const Home& result) {
  if (method.is_whole) {
    const auto form = [](const Home& home, Scalar scalar) {
      return tile_attribute(scalar, home.pitch * Type(home.scalar).bytes());
    };
    return out.emit_effect(Opcode::tile_mma, Values(6, out.number(0)),
                           {packed.root, form(packed, method.b), a.root, form(a, method.a),
                            result.root, form(result, method.sum), a.rows, result.columns, a.columns,
                            start ? 1U : 0U});
  }
  const Home words{a.root, method.word(), a.rows, a.columns / method.packed, a.pitch / method.packed};
  for_pieces(out, result.columns, packed.columns, [&](Value across, u32 columns) {
    for_pieces(out, result.rows, method.rows, [&](Value down, u32 rows) {
      multiply_patch(out, lanes, method, words, packed, start, result,
                     {out.times(down, method.rows), out.times(across, packed.columns),
                      out.times(across, u64{words.columns} * packed.pitch), rows, columns});
    });
  });
}

}  // namespace cubist::schedule::memory
