#include "lower/matrix/tile_accesses.hpp"

#include <bit>

namespace cubist::lower::matrix {

using namespace ir;

namespace {

/// One load or store of a fragment. Positions are those in the tile as it is stored.
class Access {
 public:
  /// Without values, the fragment is loaded.
  Access(Context& context, const TileOperands& tile, Held fragment)
      : context_(context),
        out_(context.out),
        tile_(tile),
        type_(element_of(tile.form)),
        is_store_(!fragment.values.empty()),
        fragment_(std::move(fragment)),
        size_(stored(fragment_.layout.size)) {
    fragment_.values.resize(size_.row * size_.column / fragment_.layout.lane_count());
  }

  Held run() && {
    const u32 word = 4 / type_.bytes();
    if (takes_blocks(false, {{0, word}, {0, 2 * word}, {1, 0}, {2, 0}, {4, 0}})) {
      move_blocks(false);
    } else if (word == 2 && takes_blocks(true, {{2, 0}, {4, 0}, {0, 1}, {0, 2}, {0, 4}})) {
      move_blocks(true);
    } else {
      move_vectors();
    }
    return std::move(fragment_);
  }

 private:
  Position stored(Position position) const {
    return tile_.form.is_transposed != 0 ? position.transposed() : position;
  }

  Value& at(Position position) { return fragment_.at(stored(position)); }
  Value number(u32 value) { return out_.constant(Scalar::u32, value); }

  /// The offset of each lane's own position, to which that of another may be added.
  Value start_by_lane(const std::function<Position(u32)>& position) {
    const Value row = by_lane(out_, [&](u32 lane) { return position(lane).row; });
    const Value column = by_lane(out_, [&](u32 lane) { return position(lane).column; });
    return out_.apply(Opcode::add, {tile_.start, tile_step(out_, tile_.form, row, column)});
  }

  /// An index, and a constant offset from it that the swizzle does not touch.
  std::pair<Value, u32> address(Value start, Position position) {
    const cubist_tile_form form = tile_.form;
    if (form.swizzle != 0 && has_own_bits()) return address_by_bits(start, position);
    const Position mixed =
        form.swizzle != 0 ? Position{position.row % 8, position.column} : Position{};
    const Value column = out_.with(Opcode::add, tile_.first_column, mixed.column);
    const Value index =
        out_.apply(Opcode::add, {start, tile_step(out_, form, number(mixed.row), column)});
    return {swizzled(out_, form, index), (position.row - mixed.row) * sdk::row_pitch(form) +
                                             (position.column - mixed.column) * type_.bytes()};
  }

  /// Whether no carry comes from adding a position to the part's start, as far as the swizzle sees.
  bool has_own_bits() const {
    return (std::has_single_bit(size_.row) || size_.row % 8 == 0) &&
           (std::has_single_bit(size_.column) ||
            size_.column * type_.bytes() % tile_.form.swizzle == 0);
  }

  /// The two can then be swizzled apart, so that all positions share a few indices.
  std::pair<Value, u32> address_by_bits(Value start, Position position) {
    const cubist_tile_form form = tile_.form;
    const u32 moved = sdk::swizzled_bits(form);
    const u32 step = position.row * form.swizzle + sdk::column_offset(form, position.column);
    const Value first =
        out_.apply(Opcode::add, {start, tile_step(out_, form, number(0), tile_.first_column)});
    return {out_.with(Opcode::xor_, swizzled(out_, form, first), (step ^ step >> 3) & moved),
            step & ~moved};
  }

  void move_vectors() {
    const Layout& layout = fragment_.layout;
    const u32 taken = stored(layout.of_lane(layout.lane_count() - 1)).column;
    const auto lanes = static_cast<u32>(align_after(16 / type_.bytes(), size_.column | taken));
    const Value start = start_by_lane([&](u32 lane) { return stored(layout.of_lane(lane)); });
    Attributes place = tile_.access(u64{lanes} * type_.bytes());
    for (const Position element : layout.elements()) {
      const Position first = stored(element);
      if (first.column % lanes != 0) continue;
      const auto [index, offset] = address(start, first);
      sdk::attribute(Opcode::load, place, "offset") = offset;
      if (is_store_) {
        Values run;
        for (u32 i = 0; i < lanes; ++i) run.push_back(at(first + Position{0, i}));
        out_.emit_effect(Opcode::store, {index, out_.construct(run)}, place);
      } else {
        const Value run = out_.emit(Opcode::load, {type_.scalar, lanes}, {index}, place);
        for (u32 i = 0; i < lanes; ++i) at(first + Position{0, i}) = out_.extract(run, i);
      }
    }
  }

  Op block_op(bool is_transposed) const {
    return {.code = is_store_ ? Opcode::store_blocks : Opcode::load_blocks,
            .attributes = {tile_.root, is_transposed ? 1U : 0U},
            .location = out_.location};
  }

  bool takes_blocks(bool is_transposed, std::vector<Position> lane_steps) const {
    for (Position& step : lane_steps) step = stored(step);
    return fragment_.layout.lane_steps == lane_steps && tile_.align(16) == 16 &&
           size_.column * type_.bytes() % 16 == 0 &&
           context_.target.takes(out_.kernel, block_op(is_transposed));
  }

  void move_blocks(bool is_transposed) {
    const Position block{8, 16 / type_.bytes()};
    // A matrix unit wants the blocks of a fragment's column in neighbouring registers.
    std::vector<Position> blocks(1);
    for (const Position axis : {stored({1, 0}), stored({0, 1})}) {
      const Position step{axis.row * block.row, axis.column * block.column};
      if ((axis.row != 0 ? size_.row / block.row : size_.column / block.column) % 2 != 0) continue;
      for (const Position earlier : std::vector(blocks)) blocks.push_back(earlier + step);
    }
    const Value start = start_by_lane(
        [&](u32 lane) { return blocks[lane / 8 % blocks.size()] + Position{lane % 8, 0}; });
    const Position all = blocks.back() + block;
    for (u32 row = 0; row < size_.row; row += all.row) {
      for (u32 column = 0; column < size_.column; column += all.column) {
        move_blocks(is_transposed, start, {row, column}, blocks);
      }
    }
  }

  void move_blocks(bool is_transposed, Value start, Position first,
                   const std::vector<Position>& blocks) {
    const auto in_word = [&](Position block, u32 i) -> Value& {
      return at(first + block + (is_transposed ? Position{i, 0} : Position{0, i}));
    };
    const auto [index, offset] = address(start, first);
    Op op = block_op(is_transposed);
    op.operands = {out_.with(Opcode::add, index, offset)};
    for (const Position block : blocks) {
      if (!is_store_) {
        op.results.push_back(out_.kernel.add_value(Scalar::u32));
        continue;
      }
      Values elements;
      for (u32 i = 0; i < 4 / type_.bytes(); ++i) elements.push_back(in_word(block, i));
      op.operands.push_back(context_.words.pack(out_, elements));
    }
    out_.append(op);
    for (std::size_t block = 0; block < op.results.size(); ++block) {
      const Values elements = context_.words.unpack(out_, op.results[block], type_.scalar);
      for (u32 i = 0; i < elements.size(); ++i) in_word(blocks[block], i) = elements[i];
    }
  }

  Context& context_;
  Builder& out_;
  const TileOperands& tile_;
  Type type_;
  bool is_store_;
  Held fragment_;
  Position size_;
};

}  // namespace

Held load(Context& context, const TileOperands& tile, Layout layout) {
  return Access(context, tile, {std::move(layout), {}}).run();
}

void store(Context& context, const TileOperands& tile, const Held& fragment) {
  Access(context, tile, fragment).run();
}

TileOperands advanced(Builder& out, TileOperands tile, Position step, Value count) {
  if (tile.form.is_transposed != 0) step = step.transposed();
  const u64 bytes = u64{step.row} * sdk::row_pitch(tile.form);
  tile.start = out.apply(Opcode::add, {tile.start, out.with(Opcode::mul, count, bytes)});
  tile.first_column =
      out.apply(Opcode::add, {tile.first_column, out.with(Opcode::mul, count, step.column)});
  tile.form.align_bits = static_cast<u8>(std::countr_zero(bytes | u64{1} << tile.form.align_bits));
  return tile;
}

}  // namespace cubist::lower::matrix
