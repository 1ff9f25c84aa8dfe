
#include "trace/tiles.hpp"
#include "trace/views.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <numeric>

namespace cubist::detail::trace {
namespace {

using ir::Value;
using Axes = std::array<u32, 5>;

constexpr u32 max_on_axis = (1U << CUBIST_AXIS_BITS) - 1;

u64 packed(Tracer& tracer, const Axes& axes, std::string_view what) {
  u64 bits = 0;
  for (u32 axis = 0; axis < axes.size(); ++axis) {
    if (axes.at(axis) > max_on_axis) {
      tracer.refuse(fmt::format("{} of {} is too large for a tensor map; use at most {}", what,
                                axes.at(axis), max_on_axis));
    }
    bits |= u64{axes.at(axis)} << (axis * CUBIST_AXIS_BITS);
  }
  return bits;
}

/// Hardware copies at most 256 along an axis, so a longer side goes in equal pieces.
u32 piece_of(u32 side) {
  for (u32 piece = 256; side > 256 && piece >= 32; piece -= 8) {
    if (side % piece == 0) return piece;
  }
  return side;
}

/// One that does not fit stays outside every tensor.
Value signed_coordinate(Tracer& tracer, Handle position) {
  ir::Builder& out = tracer.out;
  Value value = tracer.read(position);
  if (out.type(value).bits() == 64) {
    value = out.with(Opcode::min, out.convert(value, Scalar::i64), INT32_MAX);
    value = out.with(Opcode::max, value, static_cast<u64>(i64{INT32_MIN}));
  }
  return out.convert(value, Scalar::u32);
}

Value field_on(ir::Builder& out, const TensorMapData& map, ir::Part part, u32 axis, Scalar type) {
  return read_field(out, {static_cast<u16>(map.parameter), part, static_cast<u8>(axis)}, type);
}

Value size_on(ir::Builder& out, const TensorMapData& map, u32 axis) {
  return field_on(out, map, ir::Part::extent, axis, Scalar::u32);
}

void require_suitable(Tracer& tracer, const TensorMapData& map, const TileData& tile) {
  if (tile.form.is_transposed != 0) {
    tracer.refuse(
        "a tensor map copies a tile as it is stored; pass the tile that is not transposed");
  }
  const ir::Type type = sdk::element_of(tile.form), own = tracer.span(map.memory).element;
  if (type != own) {
    tracer.refuse(fmt::format("a tensor map of {} cannot copy a tile of {}; make the types equal",
                              ir::to_string(own), ir::to_string(type)));
  }
}

/// The map's own, or else the tile's sizes on the last two axes.
Axes box_for(Tracer& tracer, const TensorMapData& map, const TileData& tile) {
  const u32 last = map.form.rank - 1U;
  Axes box = map.box;
  if (box == Axes{}) {
    std::fill_n(box.begin(), last, 1);
    if (last > 0) box.at(last - 1) = tile.rows;
    box.at(last) = tile.columns;
  }
  const double rows = std::accumulate(box.begin(), box.begin() + last, 1.0, std::multiplies());
  if (rows != tile.rows || box.at(last) != tile.columns) {
    tracer.refuse(
        fmt::format("a box of {} does not fill a tile of {} x {}; use a tile of {:.0f} x {}",
                    fmt::join(box.begin(), box.begin() + last + 1, " x "), tile.rows, tile.columns,
                    rows, box.at(last)));
  }
  return box;
}

/// Emits an op for each piece of the tile. Where `row_axis` is given, its rows may be cut too.
void copy_in_pieces(Tracer& tracer, ir::Op op, const TensorMapData& map, const TileData& tile,
                    Axes box, std::optional<u32> row_axis) {
  ir::Builder& out = tracer.out;
  require_suitable(tracer, map, tile);
  const ir::Type type = sdk::element_of(tile.form);
  const u32 last = map.form.rank - 1U, panel = tile.form.swizzle / type.bytes();
  const u32 columns = panel != 0 && tile.columns % panel == 0 ? panel : piece_of(tile.columns);
  const u32 rows = row_axis ? piece_of(tile.rows) : tile.rows;
  box.at(last) = columns;
  if (row_axis) box.at(*row_axis) = rows;

  const ir::TileOperands place = operands_of(tracer, tile);
  cubist_tile_form form = tile.form;
  const u32 pitch = sdk::row_pitch(form);
  if (rows != tile.rows) {
    form.align_bits = std::min(form.align_bits, static_cast<u8>(std::countr_zero(rows * pitch)));
  }
  op.attribute("tile_root") = place.root;
  op.attribute("tile") = ir::to_attribute(form);
  op.attribute("tensor_root") = tracer.span(map.memory).root;
  op.attribute("tensor") = ir::to_attribute(map.form);
  op.attribute("box") = packed(tracer, box, "a side");
  for (u32 row = 0; row < tile.rows; row += rows) {
    for (u32 column = 0; column < tile.columns; column += columns) {
      ir::Values operands = op.operands;
      operands[last] = out.with(Opcode::add, operands[last], column);
      if (row_axis) operands[*row_axis] = out.with(Opcode::add, operands[*row_axis], row);
      operands.insert(operands.begin(), {out.with(Opcode::add, place.start, u64{row} * pitch),
                                         out.with(Opcode::add, place.first_column, column)});
      out.emit_effect(op.code, operands, op.attributes);
    }
  }
}

void add_barrier(Tracer& tracer, ir::Op& op, const TensorMapData& map, const BarrierData& barrier) {
  op.operands.push_back(tracer.read(barrier.index));
  op.attribute("barrier_root") = tracer.span(barrier.memory).root;
  op.attribute("fill") = map.fill;
}

class TensorMapStorage final : public MappedStorage {
 public:
  TensorMapStorage(const TensorMapData& map, Site where)
      : MappedStorage(slice_storage(map.memory, where), map.form.rank, Reach::inside,
                      Tracer::at(where).signature.shape.is_large),
        map_(map) {}

  Handle extent(u32 axis, Scalar type, Site where) const override {
    return cast(tensor_map_size(map_, axis, where), type, where);
  }

  bool is_of_tensor_map() const override { return true; }

  TensorBox tensor_box(const Coordinates& at, const TileData& tile, Site where) const override {
    Tracer& tracer = Tracer::at(where);
    require_suitable(tracer, map_, tile);
    const Axes box = box_for(tracer, map_, tile);
    std::vector<BoxSide> sides(traits.rank);
    sides.back().size = tile.columns;
    for (u32 axis = traits.rank - 1, rows = 1; axis-- > 0; rows *= box.at(axis))
      sides[axis] = {box.at(axis), rows};
    return {&map_, std::move(sides), at, tracer.add(tracer.out.constant(Scalar::bool_, 1))};
  }

 private:
  Coordinates map(const Coordinates& at, Site where) const override {
    Tracer& tracer = Tracer::at(where);
    ir::Builder& out = tracer.out;
    Value position = out.constant(Scalar::u64, 0);
    for (u32 axis = 0; axis < traits.rank; ++axis) {
      const Value index = tracer.read(coordinate(at[axis], Scalar::u64, where));
      const Value stride = field_on(out, map_, ir::Part::stride, axis, Scalar::u64);
      position = out.apply(Opcode::add, {position, out.apply(Opcode::mul, {index, stride})});
    }
    return {tracer.add(position)};
  }

  Handle contains(const Coordinates& at, Site where) const override {
    Coordinates shape;
    for (u32 axis = 0; axis < traits.rank; ++axis)
      shape.push_back(extent(axis, Scalar::u32, where));
    return is_within(at, shape, where);
  }

  TensorMapData map_;
};

}  // namespace

StoragePointer tensor_map_storage(const TensorMapData& map, Site where) {
  return std::make_shared<TensorMapStorage>(map, where);
}

TensorMapData tensor_map_parameter(u32 index) {
  const ir::Parameter& parameter = Tracer::at().signature.parameters[index];
  return {slice_parameter(index),
          index,
          {.rank = parameter.tensor.rank, .is_regular = parameter.regularity.is_regular}};
}

Handle tensor_map_size(const TensorMapData& map, u32 axis, Site where) {
  Tracer& tracer = Tracer::at(where);
  if (axis >= map.form.rank) {
    tracer.refuse(fmt::format("shape({}): this tensor map has the axes 0 to {}; name one of those",
                              axis, map.form.rank - 1));
  }
  return tracer.add(size_on(tracer.out, map, axis));
}

u64 tensor_map_fill(const TensorMapData& map, Literal value, Site where) {
  Tracer& tracer = Tracer::at(where);
  const ir::Type type = tracer.span(map.memory).element;
  if ((value.is_float && type.is_integer()) || !fits(type.scalar, value, Fit::exact)) {
    tracer.refuse(fmt::format("with_fill({}): that does not fit {}; use a value that does",
                              to_string(value), ir::to_string(type)));
  }
  return bits_of(type.scalar, value) & type.mask();
}

void tensor_map_copy(const TensorMapData& map, const TileData& tile, const Coordinates& at,
                     const BarrierData* barrier, std::optional<Handle> cubes, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  const Axes box = box_for(tracer, map, tile);
  std::optional<u32> row_axis;
  if (map.box == Axes{} && map.form.rank > 1) row_axis = map.form.rank - 2U;

  ir::Op op{.code = barrier != nullptr ? Opcode::tensor_load : Opcode::tensor_store};
  for (const Handle position : at) op.operands.push_back(signed_coordinate(tracer, position));
  if (barrier != nullptr) add_barrier(tracer, op, map, *barrier);
  const auto copy = [&] { copy_in_pieces(tracer, op, map, tile, box, row_axis); };
  if (!cubes) return copy();

  const Dim3 cluster = cluster_size();
  const u32 count = cluster.x * cluster.y * cluster.z;
  const Value mask = wrapped(tracer, *cubes, 1U << count);
  if (count > 1) {
    op.code = Opcode::tensor_multicast;
    op.operands.push_back(mask);
  }
  const Value has_any = out.with(Opcode::ne, mask, 0);
  out.emit_if(has_any, out.region(copy));
}

void tensor_map_im2col(const TensorMapData& map, const TileData& tile, const WindowsData& windows,
                       const std::array<Handle, 3>& at, const BarrierData& barrier, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  const u32 last = map.form.rank - 1U;
  Value window = signed_coordinate(tracer, at[0]), tap = signed_coordinate(tracer, at[1]);
  ir::Op op{.code = Opcode::tensor_im2col, .operands = ir::Values(last + 1)};
  ir::Values offsets(last - 1);
  Axes box{tile.rows}, padding{}, span{}, step{};
  for (u32 axis = last - 1; axis > 0; --axis) {
    const u32 size = windows.size[axis - 1], dilation = windows.dilation[axis - 1];
    padding.at(axis) = windows.padding[axis - 1];
    step.at(axis) = windows.stride[axis - 1];
    if (size == 0 || dilation == 0 || step.at(axis) == 0) {
      tracer.refuse("a window's size, stride or dilation is 0; use 1 or more");
    }
    box.at(axis) = 1;
    // The op pads both sides alike, and a longer window leaves less room after the image.
    const u64 reach = u64{size - 1} * dilation + 1, after = windows.padding_after[axis - 1];
    if (after > padding.at(axis) + reach / 2) {
      tracer.refuse(
          fmt::format("a padding_after of {} is too large for these windows; use at most {}", after,
                      padding.at(axis) + reach / 2));
    }
    span.at(axis) = static_cast<u32>(std::min<u64>(reach + padding.at(axis) - after, UINT32_MAX));
    const Value room =
        out.with(Opcode::add, size_on(out, map, axis), 2ULL * padding.at(axis) - span.at(axis));
    const Value count = out.with(Opcode::add, out.with(Opcode::div, room, step.at(axis)), 1);
    const Value start =
        out.with(Opcode::mul, out.apply(Opcode::rem, {window, count}), step.at(axis));
    op.operands[axis] = out.with(Opcode::sub, start, padding.at(axis));
    offsets[axis - 1] = out.with(Opcode::mul, out.with(Opcode::rem, tap, size), dilation);
    window = out.apply(Opcode::div, {window, count});
    tap = out.with(Opcode::div, tap, size);
  }
  op.operands[0] = window;
  op.operands[last] = signed_coordinate(tracer, at[2]);
  add_barrier(tracer, op, map, barrier);
  op.operands.insert(op.operands.end(), offsets.begin(), offsets.end());
  op.attribute("padding") = packed(tracer, padding, "a padding");
  op.attribute("span") = packed(tracer, span, "a window");
  op.attribute("step") = packed(tracer, step, "a stride");
  copy_in_pieces(tracer, op, map, tile, box, std::nullopt);
}

}  // namespace cubist::detail::trace
