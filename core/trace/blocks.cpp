#include <cubist/trace/blocks.hpp>

#include "trace/term.hpp"
#include "trace/views.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace cubist::detail::trace {
namespace {

using ir::CoreOp;
using ir::Type;
using ir::Value;

/// Blocks go down a band of so many before they go across. Those that run together then read the
/// same few rows and columns of a product's factors, from the cache.
constexpr u32 band_blocks = 8;

std::string describe(BlockSize size) { return fmt::format("{} x {}", size.rows, size.columns); }
BlockSize size_in(Type type) { return {type.rows, type.columns}; }

void require_size(const Tracer& tracer, BlockSize size) {
  if (ir::is_block_size(size.rows, size.columns)) return;
  tracer.refuse(
      fmt::format("a block of {} cannot be held; use 1 to {} rows and columns, and at most {} "
                  "elements",
                  describe(size), ir::max_block_side, ir::max_block_elements));
}

/// The tracer, where an op on whole blocks may stand.
Tracer& for_whole_blocks(Site where) {
  Tracer& tracer = Tracer::at(where);
  tracer.has_blocks = true;
  if (tracer.element_depth == 0) return tracer;
  tracer.refuse(
      "this works on a whole block, inside the code for one element; compute the block before "
      "that code, and read it there as block[{row, column}]");
}

/// An element's code cannot leave it early, nor keep anything for another element.
void require_contained(Tracer& tracer, const ir::Region& region, std::size_t outer_roots,
                       bool is_in_loop = false) {
  const auto refuse = [&](const ir::Op& op, const char* message) {
    tracer.out.location = op.location;
    tracer.refuse(message);
  };
  for (const ir::Op& op : region.ops) {
    const bool is_exit = op.effect() == CUBIST_EFFECT_CONTROL && op.regions.empty();
    if (is_exit && (op.code == Opcode::terminate_if
                        ? std::ranges::count(tracer.failed_assertions, op.operands[0]) == 0
                        : !is_in_loop)) {
      refuse(op,
             "Break(), Continue() and Terminate() cannot leave the code for a block's element; "
             "use If or select there");
    }
    if (ir::is_access(op.code) && op.results.empty() && op.root() < outer_roots &&
        tracer.out.kernel.roots[op.root()].space == ir::Space::local) {
      refuse(op,
             "this runs for each element of a block, in any order, and writes a local array from "
             "outside; declare the array inside, or make it shared");
    }
    for (const ir::Region& inner : op.regions)
      require_contained(tracer, inner, outer_roots, is_in_loop || op.code == Opcode::loop);
  }
}

/// At a position that is known to be inside, but for the axes on which the block is broadcast.
Handle element_at(Handle operand, Handle row, Handle column) {
  Tracer& tracer = Tracer::at();
  ir::Builder& out = tracer.out;
  const Value value = tracer.read(operand);
  const Type type = out.type(value);
  if (!type.is_block()) return tracer.add(value);
  const Value down = type.rows == 1 ? word(0).value() : tracer.read(row);
  const Value across = type.columns == 1 ? word(0).value() : tracer.read(column);
  return tracer.add(out.element(value, down, across));
}

Handle emit_block(CoreOp code, Type type, ir::Values operands, u64 attribute = 0) {
  Tracer& tracer = Tracer::at();
  return tracer.add(tracer.out.emit(opcode(code), type, std::move(operands), {attribute}));
}

Handle cast_block(Handle block, Scalar to, Site where) {
  if (Tracer::at(where).type(block).scalar == to) return block;
  return combine_blocks(
      {block}, [&](auto elements, Handle, Handle) { return cast(elements[0], to, where); }, where);
}

/// Small floats and narrow integers are combined in 32 bits.
Handle widened_block(Handle block, Site where) {
  const Type type = Tracer::at(where).type(block);
  if (type.is_small_float()) return cast_block(block, Scalar::f32, where);
  return cast_block(block, type.is_narrow() ? ir::integer(32, type.is_signed()) : type.scalar,
                    where);
}

/// The coordinates of a block's element in a storage.
Coordinates moved(Coordinates at, BlockSize size, Handle row, Handle column) {
  const auto move = [](Handle& coordinate, Handle distance) {
    coordinate = (Term(coordinate) + Term(distance)).handle();
  };
  if (size.rows > 1) move(at[at.size() == 1 ? 0 : at.size() - 2], row);
  if (size.columns > 1) move(at.back(), column);
  return at;
}

Coordinates origin_in(const ViewStorage& storage, const Coordinates& first, BlockSize size,
                      Site where) {
  if (storage.traits.rank == 1 && std::min(size.rows, size.columns) > 1) {
    Tracer::at(where).refuse(
        fmt::format("a view of one axis has no block of {}; use one row or one column, or reshape "
                    "the view",
                    describe(size)));
  }
  require_narrow(storage, where);
  return displacements(first, storage, where);
}

/// The blocks along each of the storage's axes.
std::vector<Term> counts_of(const ViewStorage& storage, BlockSize size, Site where) {
  require_size(Tracer::at(where), size);
  std::vector<Term> counts;
  for (u32 axis = 0; axis < storage.traits.rank; ++axis) {
    const u32 from_last = storage.traits.rank - 1 - axis;
    const u32 side = from_last == 0 ? size.columns : from_last == 1 ? size.rows : 1;
    const Term extent(storage.extent(axis, Scalar::u32, where));
    counts.push_back(extent / side + (extent % side).with(Opcode::min, 1U));
  }
  return counts;
}

/// The quotient and the remainder. A whole cube waits for these at the start of each block, so the
/// slow part depends on the divisor alone, and leaves the loop.
std::pair<Term, Term> divided(Term dividend, Term divisor) {
  const Term guess = dividend.with(Opcode::mul_hi, word(UINT32_MAX) / divisor);
  const Term rest = dividend - guess * divisor, is_right = rest < divisor;
  return {is_right.choose(guess, guess + 1U), is_right.choose(rest, rest - divisor)};
}

}  // namespace

BlockSize block_size(Handle block, Site where) { return size_in(Tracer::at(where).type(block)); }

void assign_block(Handle variable, Handle value) {
  Tracer& tracer = Tracer::at();
  const Type own = tracer.type(variable), given = tracer.type(value);
  if (own == given) return assign(variable, value);
  tracer.out.location = tracer.slot(value).home.location;
  tracer.refuse(fmt::format("a block of {} is assigned to one of {}; declare that with this size",
                            describe(size_in(given)), describe(size_in(own))));
}

Handle for_elements(BlockSize size, const ElementCode& code, Site where) {
  Tracer& tracer = for_whole_blocks(where);
  require_size(tracer, size);
  ir::Builder& out = tracer.out;
  const ir::Location location = out.location;
  const std::size_t outer_roots = out.kernel.roots.size();
  const ir::Values position{out.kernel.add_value(Scalar::u32), out.kernel.add_value(Scalar::u32)};
  const auto leave = [&] {
    tracer.element_depth = 0;
    tracer.abandon();
  };
  tracer.open_if(0);  // for the scope of its variables; no `if` is made of it
  tracer.element_depth = tracer.depth();
  ir::Values yields;
  try {
    const Handle row = tracer.add(position[0]), column = tracer.add(position[1]);
    if (const std::optional<Handle> element = code(row, column))
      yields.push_back(Tracer::at().read(*element));
  } catch (...) {
    if (tracer.depth() == tracer.element_depth) leave();
    throw;
  }
  ir::Region body = out.close(yields);
  out.open();
  leave();
  body.parameters = position;
  require_contained(tracer, body, outer_roots);
  out.location = location;
  const ir::Values results = out.emit_map(size.rows, size.columns, std::move(body));
  return results.empty() ? Handle() : tracer.add(results[0]);
}

Handle combine_blocks(Operands operands, const CombiningCode& code, Site where) {
  Tracer& tracer = Tracer::at(where);
  BlockSize size{1, 1};
  for (const Handle operand : operands) {
    const Type type = tracer.type(operand);
    if (!type.is_block()) continue;
    const auto agree = [](u32 a, u32 b) { return a == b || a == 1 || b == 1; };
    if (!agree(size.rows, type.rows) || !agree(size.columns, type.columns)) {
      tracer.refuse(
          fmt::format("blocks of {} and {} meet here; on each axis, give them one size, or give "
                      "one of them a size of 1",
                      describe(size), describe(size_in(type))));
    }
    size = {std::max<u32>(size.rows, type.rows), std::max<u32>(size.columns, type.columns)};
  }
  const auto combine = [&](Handle row, Handle column) {
    std::vector<Handle> elements;
    for (const Handle operand : operands) elements.push_back(element_at(operand, row, column));
    return code(elements, row, column);
  };
  return for_elements(size, combine, where);
}

Handle apply_to_blocks(Opcode code, Operands operands, Site where) {
  const auto one = [&](std::span<const Handle> x, Handle /*row*/, Handle /*column*/) {
    if (x.size() == 1) return apply(code, {x[0]}, where);
    return x.size() == 2 ? apply(code, {x[0], x[1]}, where)
                         : apply(code, {x[0], x[1], x[2]}, where);
  };
  return combine_blocks(operands, one, where);
}

Handle block_element(Handle block, Handle row, Handle column, Site where) {
  const BlockSize size = block_size(block, where);
  const Term down(coordinate(row, Scalar::u32, where)),
      across(coordinate(column, Scalar::u32, where));
  const Term is_inside = (down < size.rows) & (across < size.columns);
  const Handle nearest_row = down.with(Opcode::min, size.rows - 1).handle();
  const Term element(
      element_at(block, nearest_row, across.with(Opcode::min, size.columns - 1).handle()));
  return is_inside.choose(element, element.like(0)).handle();
}

Handle block_part(Handle block, BlockSize size, Handle i, Handle j, Site where) {
  Tracer& tracer = Tracer::at(where);
  const BlockSize whole = block_size(block, where);
  require_size(tracer, size);
  if (whole.rows % size.rows != 0 || whole.columns % size.columns != 0) {
    tracer.refuse(
        fmt::format("parts of {} do not fill a block of {}; use sizes that divide its own",
                    describe(size), describe(whole)));
  }
  const auto start = [&](Handle index, u32 all, u32 side) {
    return Term(coordinate(index, Scalar::u32, where)) % (all / side) * side;
  };
  const Term top = start(i, whole.rows, size.rows), left = start(j, whole.columns, size.columns);
  const auto element = [&](Handle row, Handle column) {
    const Handle down = (top + Term(row)).handle();
    return element_at(block, down, (left + Term(column)).handle());
  };
  return for_elements(size, element, where);
}

Handle transposed_block(Handle block, Site where) {
  const BlockSize size = block_size(block, where);
  return for_elements(
      {size.columns, size.rows}, [&](Handle i, Handle j) { return element_at(block, j, i); },
      where);
}

Handle load_block(const ViewStorage& storage, const Coordinates& first, BlockSize size,
                  std::optional<Handle> fill, Site where) {
  const Coordinates origin = origin_in(storage, first, size, where);
  const auto read = [&](Handle row, Handle column) {
    const Coordinates at = moved(origin, size, row, column);
    return fill ? read_masked(storage, at, *fill, where) : storage.read(at, explicit_guard, where);
  };
  return for_elements(size, read, where);
}

void store_block(const ViewStorage& storage, const Coordinates& first, Handle block, Site where) {
  const BlockSize size = block_size(block, where);
  const Coordinates origin = origin_in(storage, first, size, where);
  const auto write = [&](std::span<const Handle> element, Handle row, Handle column) {
    storage.write(moved(origin, size, row, column), element[0], explicit_guard, where);
    return std::nullopt;
  };
  combine_blocks({block}, write, where);
}

Handle multiply_blocks(Handle a, Handle b, Site where) {
  Tracer& tracer = for_whole_blocks(where);
  const Type left = tracer.type(a), right = tracer.type(b);
  if (left.columns != right.rows) {
    const bool is_turned = left.columns == right.columns;
    tracer.refuse(fmt::format("dot: {} times {} has no product; {}", describe(size_in(left)),
                              describe(size_in(right)),
                              is_turned ? "transpose the second block"
                                        : "give the first as many columns as the second has rows"));
  }
  if (left.is_float() != right.is_float())
    tracer.refuse("dot: a product is of floats or of integers; cast one side");
  require_size(tracer, {left.rows, right.columns});
  const Type type = Type::block(ir::product_type(left, right), left.rows, right.columns);
  return emit_block(CoreOp::block_dot, type, {tracer.read(a), tracer.read(b)});
}

Handle multiply_scaled_blocks(Handle a, Handle a_scales, Handle b, Handle b_scales, Site where) {
  const BlockSize left = block_size(a, where), right = block_size(b, where);
  const BlockSize by_row = block_size(a_scales, where), by_column = block_size(b_scales, where);
  const u32 count = by_row.columns, depth = left.columns / count;
  if (left.columns != right.rows || left.columns % count != 0 || by_column.rows != count ||
      (by_row.rows != left.rows && by_row.rows != 1) ||
      (by_column.columns != right.columns && by_column.columns != 1)) {
    Tracer::at(where).refuse(fmt::format(
        "dot_scaled: {} times {} cannot take scales of {} and {}; for m x k times k x n, give "
        "m x s and s x n scales, where s divides k",
        describe(left), describe(right), describe(by_row), describe(by_column)));
  }
  std::optional<Handle> sum;
  for (u32 i = 0; i < count; ++i) {
    const Handle zero = word(0).handle(), index = word(i).handle();
    const auto part = [&](Handle block, BlockSize size, bool is_left) {
      if (count == 1) return block;
      return block_part(block, size, is_left ? zero : index, is_left ? index : zero, where);
    };
    const Handle factor = part(a, {left.rows, depth}, true);
    const Handle product = multiply_blocks(factor, part(b, {depth, right.columns}, false), where);
    const Scalar type =
        Tracer::at().type(product).scalar == Scalar::f64 ? Scalar::f64 : Scalar::f32;
    const Handle row_scale = cast_block(part(a_scales, {by_row.rows, 1}, true), type, where);
    const Handle column_scale =
        cast_block(part(b_scales, {1, by_column.columns}, false), type, where);
    const Handle scale = apply_to_blocks(Opcode::mul, {row_scale, column_scale}, where);
    const Handle term =
        apply_to_blocks(Opcode::mul, {cast_block(product, type, where), scale}, where);
    sum = sum ? apply_to_blocks(Opcode::add, {*sum, term}, where) : term;
  }
  return sum.value_or(a);
}

Handle reduce_block(Opcode code, Handle block, u32 axis, Site where) {
  Tracer& tracer = for_whole_blocks(where);
  const Handle wide = widened_block(block, where);
  Type type = tracer.type(wide);
  if (std::exchange(axis == 0 ? type.rows : type.columns, u16{1}) == 1) return copy(block, where);
  const Handle result =
      emit_block(CoreOp::block_reduce, type, {tracer.read(wide)}, static_cast<u64>(code));
  return cast_block(result, tracer.type(block).scalar, where);
}

// Hillis and Steele's: each step doubles how far back an element has looked.
Handle scan_block(Opcode code, Handle block, u32 axis, Site where) {
  const BlockSize size = block_size(block, where);
  Handle scanned = widened_block(block, where);
  for (u32 distance = 1; distance < (axis == 0 ? size.rows : size.columns); distance *= 2) {
    const auto step = [&](Handle row, Handle column) {
      const Term place(axis == 0 ? row : column);
      const Handle back = (place.with(Opcode::max, distance) - distance).handle();
      const Term earlier(element_at(scanned, axis == 0 ? back : row, axis == 0 ? column : back));
      const Term own(element_at(scanned, row, column));
      return (place < distance).choose(own, earlier.with(code, own)).handle();
    };
    scanned = for_elements(size, step, where);
  }
  return copy(cast_block(scanned, Tracer::at().type(block).scalar, where), where);
}

void hint_schedule(u32 stages, u32 units, Site where) {
  for_whole_blocks(where).out.emit_effect(opcode(CoreOp::block_hint), {}, {stages, units});
}

Handle count_blocks(const ViewStorage& storage, BlockSize size, Site where) {
  Term count = word(1);
  for (const Term on_axis : counts_of(storage, size, where)) count = count * on_axis;
  return count.handle();
}

// The last blocks come first, since they have the most work under a causal mask.
Coordinates start_of_block(const ViewStorage& storage, BlockSize size, Handle number, Site where) {
  for_whole_blocks(where).out.emit_effect(opcode(CoreOp::any_order));
  const std::vector<Term> counts = counts_of(storage, size, where);
  const std::size_t last = counts.size() - 1;
  const Term down = counts[last - 1], per_matrix = down * counts[last];
  const Term all(count_blocks(storage, size, where));
  const auto [matrices, own] = divided(all - 1U - Term(number), per_matrix);
  const auto [band, in_band] = divided(own, counts[last] * band_blocks);
  const Term top = band * band_blocks, height = (down - top).with(Opcode::min, band_blocks);

  // Only the last band may need a real division.
  Tracer& tracer = Tracer::at();
  const Term is_low = height < band_blocks, usual = in_band / band_blocks;
  tracer.out.open();
  ir::Region dividing = tracer.out.close({(in_band / height).value()});
  const Term across(tracer.add(
      tracer.out.emit_if(is_low.value(), std::move(dividing), {.yields = {usual.value()}})[0]));

  Coordinates start(counts.size());
  start[last] = (across * size.columns).handle();
  start[last - 1] = ((top + in_band - across * height) * size.rows).handle();
  Term matrix = matrices;
  for (std::size_t axis = last - 1; axis-- > 1;) {
    const auto [outer, place] = divided(matrix, counts[axis]);
    start[axis] = place.handle();
    matrix = outer;
  }
  if (last > 1) start[0] = matrix.handle();
  return start;
}

}  // namespace cubist::detail::trace
