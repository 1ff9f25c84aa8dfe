#include "evaluate.hpp"
#include "tile_ops.hpp"

#include <cubist/sdk/small_floats.hpp>

#include <algorithm>

namespace cubist::reference {

namespace {

double value_of(Type type, u64 bits) {
  if (type.is_small_float()) return sdk::SmallFormat(type.scalar).decode(static_cast<u32>(bits));
  return type.bits() == 64 ? std::bit_cast<double>(bits)
                           : std::bit_cast<float>(static_cast<u32>(bits));
}

u64 nearest(Type type, double value) {
  if (type.is_small_float()) return sdk::SmallFormat(type.scalar).encode(value);
  return type.bits() == 64 ? std::bit_cast<u64>(value)
                           : std::bit_cast<u32>(static_cast<float>(value));
}

/// A matrix unit keeps only 13 bits of the fraction of a sum of 8-bit floats.
u64 cut_short(Type type, double value) {
  constexpr int dropped = 52 - 13;
  return nearest(type, std::bit_cast<double>(std::bit_cast<u64>(value) >> dropped << dropped));
}

/// Spreads a number's bits over those that are not taken.
u32 around(u32 number, u32 taken) {
  for (; taken != 0; taken &= taken - 1) {
    const u32 below = (1U << std::countr_zero(taken)) - 1;
    number = (number & below) | (number & ~below) << 1;
  }
  return number;
}

cubist_fragment_form form_at(const TileCall& call, sdk::AttributeName form) {
  return sdk::form_in<cubist_fragment_form>(call.attribute(form));
}

}  // namespace

struct Matrices::Matrix {
  Type type;
  u32 rows, columns;
  std::vector<u64> bits = std::vector<u64>(u64{rows} * columns);

  u64& at(u32 row, u32 column) { return bits[u64{row} * columns + column]; }
  u64 at(u32 row, u32 column) const { return bits[u64{row} * columns + column]; }

  void add_product(const Matrix& a, const Matrix& b) {
    if (type.is_float()) {
      const bool is_rough = a.type.bits() == 8 && b.type.bits() == 8;
      add_product<double>(a, b, value_of, is_rough ? cut_short : nearest);
    } else {
      add_product<u64>(
          a, b, [](Type own, u64 value) { return static_cast<u64>(own.extend(value)); },
          [](Type own, u64 sum) { return sum & own.mask(); });
    }
  }

  template <class Number>
  void add_product(const Matrix& a, const Matrix& b, const auto& decode, const auto& encode) {
    const auto decoded = [&](const Matrix& matrix) {
      std::vector<Number> numbers;
      for (const u64 value : matrix.bits) numbers.push_back(decode(matrix.type, value));
      return numbers;
    };
    const std::vector<Number> left = decoded(a), right = decoded(b);
    for (u32 row = 0; row < rows; ++row) {
      for (u32 column = 0; column < columns; ++column) {
        Number sum = decode(type, at(row, column));
        for (u64 k = 0; k < a.columns; ++k)
          sum += left[u64{row} * a.columns + k] * right[k * columns + column];
        at(row, column) = encode(type, sum);
      }
    }
  }

  Matrix reduced(Opcode by) const {
    Matrix result{type, rows, 8};
    for (u32 row = 0; row < rows; ++row) {
      std::array<u64, 8> parts{};
      for (u32 column = 0; column < columns; ++column) {
        u64& part = parts.at(column % 8);
        part = column < 8 ? at(row, column) : apply(by, type.scalar, part, at(row, column));
      }
      for (u32 distance = 1; distance < 8; distance *= 2) {
        for (u32 i = 0; i < 8; i += 2 * distance)
          parts.at(i) = apply(by, type.scalar, parts.at(i), parts.at(i + distance));
      }
      std::fill_n(&result.at(row, 0), 8, parts[0]);
    }
    return result;
  }
};

// Backwards, and unlike for each role, so that a kernel that guesses at a layout goes wrong. But a
// target that declares a matrix unit has its sums in that unit's layout, as the host may assume.
Matrices::Spot Matrices::spot_of(cubist_fragment_form form, u32 element, u32 lane) const {
  Spot own{}, taken{};
  for (u32 bit = 0; bit < lane_steps_.size(); ++bit) {
    const auto [row, column] = lane_steps_.at(bit);
    taken = {taken.row + row, taken.column + column};
    if ((lane >> bit & 1) != 0) own = {own.row + row, own.column + column};
  }
  if (form.role == CUBIST_ROLE_C && taken.row + taken.column != 0 &&
      form.rows % std::bit_ceil(taken.row + 1) == 0 &&
      form.columns % std::bit_ceil(taken.column + 1) == 0) {
    const u32 per_row = form.columns >> std::popcount(taken.column);
    return {own.row + around(element / per_row, taken.row),
            own.column + around(element % per_row, taken.column)};
  }
  const u32 place = form.rows * form.columns - 1 - (element * plane_dim_ + lane);
  if (form.role == CUBIST_ROLE_A) return {place / form.columns, place % form.columns};
  return {place % form.rows, place / form.rows};
}

void Matrices::for_each_element(cubist_fragment_form form, const auto& visit) const {
  for (u32 element = 0; element < form.rows * form.columns / plane_dim_; ++element) {
    for (u32 lane = 0; lane < plane_dim_; ++lane)
      visit(element, lane, spot_of(form, element, lane));
  }
}

Matrices::Matrix Matrices::take(const TileCall& call, sdk::AttributeName form, u32& operand) const {
  const cubist_fragment_form own = form_at(call, form);
  Matrix matrix{call.type(operand), own.rows, own.columns};
  for_each_element(own, [&](u32 element, u32 lane, Spot spot) {
    matrix.at(spot.row, spot.column) = call.value(operand + element, lane) & matrix.type.mask();
  });
  operand += own.rows * own.columns / plane_dim_;
  return matrix;
}

void Matrices::give(const TileCall& call, sdk::AttributeName form, const Matrix& matrix,
                    u64 tag) const {
  for_each_element(form_at(call, form), [&](u32 element, u32 lane, Spot spot) {
    call.value(call.tile_op.operand_count + element, lane) = matrix.at(spot.row, spot.column) | tag;
  });
}

void Matrices::access(const TileCall& call) {
  const sdk::TilePlace tile = call.tile("tile", 0, 0);
  for_each_element(form_at(call, "fragment"), [&](u32 element, u32 lane, Spot spot) {
    if (tile.form.is_transposed != 0) std::swap(spot.row, spot.column);
    const Accesses::Bytes place{call.attribute("tile_root"), tile.offset(spot.row, spot.column),
                                sdk::element_of(tile.form).bytes()};
    const Event event = order_.event(call.first_unit + lane, call.op.place);
    u64& value = call.value(2 + element, lane);
    if (call.op.code == Opcode::fragment_store) return accesses_.store(place, value, event);
    value = accesses_.load(place, event);
  });
}

Matrices::Matrix Matrices::read(const TileCall& call, u64 root, sdk::TilePlace tile, Spot start,
                                Spot size) {
  const Event event = order_.event(call.first_unit, call.op.place, group_stream);
  Matrix matrix{sdk::element_of(tile.form), size.row, size.column};
  for (u32 i = 0; i < matrix.bits.size(); ++i) {
    Spot spot{start.row + i / size.column, start.column + i % size.column};
    if (tile.form.is_transposed != 0) std::swap(spot.row, spot.column);
    matrix.bits[i] =
        accesses_.load({root, tile.offset(spot.row, spot.column), matrix.type.bytes()}, event);
  }
  return matrix;
}

void Matrices::multiply_in_group(const TileCall& call) {
  u32 operand = 4;
  Matrix c = take(call, "c", operand);
  const auto depth = static_cast<u32>(call.attribute("depth"));
  const u32 first_row = call.first_unit % sdk::group_dim * sdk::group_rows / sdk::group_dim;
  const Matrix a = call.attribute("a_tile") == 0
                       ? take(call, "a", operand)
                       : read(call, call.attribute("a_root"), call.tile("a_tile", 2, 0),
                              {first_row, 0}, {c.rows, depth});
  c.add_product(a, read(call, call.attribute("b_root"), call.tile("b_tile", 0, 0), {0, 0},
                        {depth, c.columns}));
  Batches& batches = batches_[call.first_unit];
  batches.ends.push_back(order_.end_of(group_stream, call.first_unit));
  // The spare bits of each result say which product it is from.
  give(call, "c", c, c.type.bits() <= 32 ? (batches.finished + batches.ends.size()) << 32 : 0);
}

void Matrices::settle(u64& value, const Event& event) {
  if (value >> 32 > batches_[event.unit / plane_dim_ * plane_dim_].finished)
    faults_.unfinished_product(event);
  value &= UINT32_MAX;
}

void Matrices::note_group_call(const TileCall& call, u32 tile_operands) {
  GroupCall own{order_.event(call.first_unit, call.op.place), tile_operands == 0, {}, 0};
  for (u32 i = 0; i < tile_operands; ++i) own.tiles.at(i) = call.word(i, 0);
  std::vector<GroupCall>& calls = group_calls_[call.first_unit / sdk::group_dim];
  const std::size_t number = calls_made_[call.first_unit]++;
  if (number == calls.size()) calls.push_back(own);
  GroupCall& first = calls[number];
  if (first.event.place != own.event.place || first.tiles != own.tiles) {
    faults_.partial_group(own.event);
  }
  first.units += plane_dim_;
}

void Matrices::end_cube(u32 unit_count) {
  std::optional<Event> hint;
  for (const auto& [group, calls] : group_calls_) {
    for (const GroupCall& call : calls) {
      if (call.units != sdk::group_dim) faults_.partial_group(call.event);
      if (call.is_hint) hint = call.event;
    }
  }
  for (u32 group = 0; hint && group < unit_count / sdk::group_dim; ++group) {
    if (std::ranges::count(group_calls_[group], true, &GroupCall::is_hint) != 1) {
      faults_.lone_hint(*hint, group);
    }
  }
  group_calls_.clear();
  calls_made_.clear();
}

void Matrices::run(const TileCall& call) {
  if (call.op.code == Opcode::fragment_position) {
    return for_each_unit(call.active, [&](u32 lane) {
      const Spot spot =
          spot_of(form_at(call, "fragment"), static_cast<u32>(call.attribute("element")), lane);
      call.value(0, lane) = call.attribute("axis") == 0 ? spot.row : spot.column;
    });
  }
  const auto agrees = [&](u32 operand) {
    const u64* lanes = &call.value(operand, 0);
    return std::count(lanes, lanes + plane_dim_, *lanes) == plane_dim_;
  };
  const bool has_tile =
      call.op.code == Opcode::fragment_load || call.op.code == Opcode::fragment_store;
  const u32 tile_operands = call.op.code == Opcode::group_mma ? 4 : has_tile ? 2 : 0;
  bool is_whole = call.active == first_units(plane_dim_);
  for (u32 operand = 0; operand < tile_operands; ++operand) is_whole &= agrees(operand);
  if (!is_whole)
    faults_.partial_plane(order_.event(call.first_unit + first_of(call.active), call.op.place));

  if (call.op.code == Opcode::group_mma || call.op.code == Opcode::group_registers) {
    note_group_call(call, tile_operands);
  }

  u32 operand = 0;
  switch (call.op.code) {
    case Opcode::fragment_move: {
      const Matrix from = take(call, "from", operand);
      Matrix to{from.type, form_at(call, "fragment").rows, form_at(call, "fragment").columns};
      for (u32 i = 0; i < to.bits.size(); ++i) {
        to.bits[i] =
            from.at(static_cast<u32>(call.attribute("row")) + i / to.columns,
                    static_cast<u32>((call.attribute("column") + i % to.columns) % from.columns));
      }
      return give(call, "fragment", to);
    }
    case Opcode::fragment_reduce:
      return give(call, "fragment",
                  take(call, "from", operand).reduced(static_cast<Opcode>(call.attribute("op"))));
    case Opcode::fragment_mma: {
      Matrix c = take(call, "c", operand);
      const Matrix a = take(call, "a", operand);
      c.add_product(a, take(call, "b", operand));
      return give(call, "c", c);
    }
    case Opcode::fragment_load:
    case Opcode::fragment_store: return access(call);
    case Opcode::group_mma: return multiply_in_group(call);
    case Opcode::group_wait: {
      const Clock ended = batches_[call.first_unit].wait(call.attribute("pending"));
      return for_each_unit(call.active,
                           [&](u32 lane) { order_.learn(call.first_unit + lane, ended); });
    }
    default: return;  // a hint
  }
}

}  // namespace cubist::reference
