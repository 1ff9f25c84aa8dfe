#include "schedule/memory/factors.hpp"

#include "ir/tiles.hpp"

#include <algorithm>

namespace cubist::schedule::memory {

using namespace ir;

namespace {

bool takes(const lower::Target& target, Opcode code, Scalar sum, u64 attribute) {
  Kernel sample{.plane_dim = target.capabilities.plane_dim};
  const Value word = sample.add_value(Scalar::u32), total = sample.add_value(sum);
  return target.takes(sample, {code, {word, word, total}, {total}, {attribute}});
}

/// Writes a factor's elements as words.
class Packer {
 public:
  Packer(Writer& out, const Method& method, const Home& home, u32 flipped_bits = 0)
      : out_(out), method_(method), home_(home), flipped_bits_(flipped_bits) {
    if (method.watches_tiny_values) watch_.emplace(TinyWatch::of_factors(out));
  }

  /// The elements follow each other in the depth. Their words go to one row after the other.
  void write(Value index, std::span<const Value> elements) const {
    for (u64 i = 0; i < elements.size() / method_.packed; ++i) {
      const Value word = joined(elements.subspan(i * method_.packed, method_.packed));
      if (watch_) watch_->see(word);
      home_.write(out_, index, word, i * home_.pitch);
    }
  }

  Factor finish() const {
    return {home_, watch_ ? std::optional(watch_->has_seen_one()) : std::nullopt};
  }

 private:
  Value joined(std::span<const Value> elements) const {
    if (elements.size() == 1) return elements[0];
    const u32 bits = 32 / method_.packed;
    Value word = out_.number(0);
    for (u32 i = 0; i < elements.size(); ++i) {
      const Value own = out_.convert(out_.bitcast(elements[i], integer(bits, false)), Scalar::u32);
      word = out_.apply(Opcode::or_, {word, out_.with(Opcode::shl_unchecked, own, u64{i} * bits)});
    }
    return flipped_bits_ != 0 ? out_.with(Opcode::xor_, word, flipped_bits_) : word;
  }

  Writer& out_;
  const Method& method_;
  Home home_;
  u32 flipped_bits_;
  std::optional<TinyWatch> watch_;
};

}  // namespace

u64 tile_attribute(Scalar scalar, u32 pitch_bytes) {
  return to_attribute(
      cubist_tile_form{.pitch = pitch_bytes, .scalar = static_cast<u8>(scalar), .align_bits = 6});
}

Method method_for(const lower::Target& target, u32 lanes, Type a, Type b, Precision precision) {
  const Scalar sum = product_type(a, b);
  if (lanes == 1) return {1, sum, sum, sum};
  const u32 registers = (lanes >= 16 ? 16 : 8) / Type(sum).bytes();
  const Method plain{lanes, sum, sum, sum, 1, register_rows, registers * lanes};
  Method packed{lanes, a.scalar, b.scalar, sum, 32 / a.bits(), plain.rows, plain.columns};
  const bool has_pairs = a.scalar == Scalar::bf16 && b.scalar == Scalar::bf16;
  const bool has_bytes = a.is_integer() && a.bits() == 8 && b.bits() == 8;
  if (!(has_pairs || has_bytes) || a.columns % packed.packed != 0) return plain;
  const Op whole{.code = Opcode::tile_mma,
                 .attributes = {0, tile_attribute(b.scalar, 0), 0, tile_attribute(a.scalar, 0), 0,
                                tile_attribute(sum, 0), a.rows, b.columns, a.columns}};
  packed.is_whole = target.takes({}, whole);
  packed.watches_tiny_values = has_pairs && precision != Precision::fast;
  if (has_bytes && !packed.is_whole && a.scalar == b.scalar) {
    packed.a = integer(8, !a.is_signed());
    packed.flipped_bits = 0x80808080;
  }
  const bool has_dots = has_pairs ? takes(target, Opcode::dot2, sum, 0)
                                  : takes(target, Opcode::dot4, sum, packed.signs());
  return packed.is_whole || has_dots ? packed : plain;
}

// One sum carries into a sign's place unless the size is zero, and the other if it is safe.
void TinyWatch::see(Value word) const {
  const Value sizes = out_.with(Opcode::and_, word, ~signs_);
  const Value is_tiny =
      out_.both(out_.plus(sizes, ~signs_), out_.negated(out_.plus(sizes, signs_ - least_safe_)));
  out_.set(seen_, out_.apply(Opcode::or_, {out_.get(seen_), is_tiny}));
}

Value TinyWatch::has_seen_one() const {
  const Value own = out_.with(Opcode::and_, out_.get(seen_), signs_);
  return out_.negated(out_.is_zero(out_.apply(Opcode::plane_max, {own})));
}

Factor pack_rows(Writer& out, Homes& homes, const Method& method, Type a, const Source& source,
                 Count rows, bool by_columns) {
  const Home home = homes.take(method.word(), a.rows, a.columns / method.packed);
  const Packer packer(out, method, home, method.flipped_bits);
  const auto copy = [&](Value row, Value step) {
    packer.write(home.index(out, row, step),
                 source({row, out.times(step, method.packed), {method.packed}}));
  };
  if (by_columns) {
    for_lanes(out, method.lanes, home.columns, [&](Value step) {
      for_rows(out, a.rows, rows, [&](Value row) { copy(row, step); });
    });
  } else {
    for_rows(out, a.rows, rows, [&](Value row) {
      for_lanes(out, method.lanes, home.columns, std::bind_front(copy, row));
    });
  }
  return packer.finish();
}

Factor pack_panels(Writer& out, Homes& homes, const Method& method, Type b, const Source& source,
                   RunForm form, Count needed_columns) {
  const u32 steps = b.rows / method.packed;
  const u32 panel = method.is_whole ? b.columns : std::min<u32>(method.columns, b.columns);
  const Home home = homes.take(method.word(), (b.columns + panel - 1) / panel * steps, panel);
  const Packer packer(out, method, home);
  const RunForm run{std::max(form.is_down ? form.length : 1, method.packed), true};
  const auto for_columns = [&](const std::function<void(Value column, Value index)>& visit) {
    for_pieces(out, b.columns, panel, needed_columns, [&](Value number, u32 columns) {
      for_lanes(out, method.lanes, columns, [&](Value place) {
        visit(out.add(out.times(number, panel), place),
              home.index(out, out.times(number, steps), place));
      });
    });
  };
  const auto copy = [&](Value number, Value column, Value index) {
    packer.write(out.add(index, out.times(number, u64{run.length / method.packed} * home.pitch)),
                 source({out.times(number, run.length), column, run}));
  };
  if (form.is_down) {
    for_columns([&](Value column, Value index) {
      out.count_to(b.rows / run.length, 0, [&](Value number) { copy(number, column, index); });
    });
  } else {
    out.count_to(steps, 0, [&](Value number) { for_columns(std::bind_front(copy, number)); });
  }
  return packer.finish();
}

}  // namespace cubist::schedule::memory
