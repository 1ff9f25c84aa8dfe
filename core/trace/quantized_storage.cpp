
#include "trace/views.hpp"

#include <fmt/format.h>

#include <bit>

namespace cubist::detail::trace {
namespace {

using ir::Type;
using ir::Value;

/// The value that starts at the bit `shift` of a word, as a float.
Value decode(ir::Builder& out, const QuantizedFormat& format, Value word, Value shift, Scalar to) {
  const Value unsigned_word = out.bitcast(word, ir::integer(out.type(word).bits(), false));
  const ir::Values parts = widened(out, unsigned_word, shift);
  if (!format.real) {
    const u32 spare_bits = out.type(parts[0]).bits() - format.bits;
    const Value rise =
        out.apply(Opcode::sub, {out.constant(out.type(parts[1]), spare_bits), parts[1]});
    const Value high = out.bitcast(out.apply(Opcode::shl, {parts[0], rise}),
                                   ir::integer(out.type(parts[0]).bits(), true));
    return out.convert(out.convert(out.with(Opcode::shr, high, spare_bits), Scalar::i32), to);
  }
  const Value low = out.convert(out.apply(Opcode::shr, parts), Scalar::u32);
  const Value real = out.bitcast(out.convert(low, Scalar::u8), *format.real);
  return format.bits == 8 ? out.convert(real, to) : out.emit(Opcode::unpack, to, {real}, {0});
}

class QuantizedStorage final : public ViewStorage {
 public:
  QuantizedStorage(const StorageTraits& own, Quantization source)
      : ViewStorage(own),
        source_(std::move(source)),
        per_word_(Type(source_.stored).bits() / source_.format.bits) {}

  Handle extent(u32 axis, Scalar type, Site where) const override {
    const Handle words = source_.values->extent(axis, type, where);
    if (axis + 1 < traits.rank || source_.is_vector) return words;
    return saturated_product(words, literal(type, Literal(per_word_), Fit::exact, where), where);
  }

  Handle accepts(const Coordinates& at, Site where) const override {
    const Handle is_stored = source_.values->accepts(word_at(at, where), where);
    if (!source_.scales) return is_stored;
    // A vector's other scales may be missing, and its lanes are then padding.
    return both(is_stored, source_.scales->accepts(scale_at(at, 0, where), where), where);
  }

  Handle read(const Coordinates& at, Guard guard, Site where) const override {
    const std::optional<Handle> holds = condition_of(*this, at, guard, where);
    const Handle words = source_.values->read(word_at(at, where), settled(holds), where);
    const std::vector<Handle> scales = scales_of(at, holds, where);

    Tracer& tracer = Tracer::at(where);
    ir::Builder& out = tracer.out;
    const Value stored = tracer.read(words);
    const Value first = source_.is_vector ? out.constant(Scalar::u32, 0)
                                          : out.convert(tracer.read(at.back()), Scalar::u32);
    ir::Values lanes;
    for (u32 lane = 0; lane < traits.width; ++lane) {
      const Value scale = tracer.read(scales[lane]);
      const bool is_double = source_.result == Scalar::f64 || out.type(scale) == Type(Scalar::f64);
      const Scalar work = is_double ? Scalar::f64 : Scalar::f32;
      const Value place = out.with(Opcode::rem, out.with(Opcode::add, first, lane), per_word_);
      const Value value = decode(out, source_.format, out.extract(stored, lane / per_word_),
                                 out.with(Opcode::mul, place, source_.format.bits), work);
      const Value product = out.apply(Opcode::mul, {value, out.convert(scale, work)});
      lanes.push_back(out.convert(product, source_.result));
    }
    const Value result = out.construct(lanes);
    // Outside, the scales that are read are as finite as the values are zero.
    if (!holds || source_.scales) return tracer.add(result);
    return chosen(*holds, tracer.add(result), tracer.add(out.constant(out.type(result), 0)), where);
  }

 private:
  Coordinates word_at(Coordinates at, Site where) const {
    if (source_.is_vector) return at;
    Tracer& tracer = Tracer::at(where);
    ir::Builder& out = tracer.out;
    const Value index = tracer.read(at.back());
    // A negative one stays negative, and so outside a row of any length.
    const Value word = out.with(Opcode::shr, index, static_cast<u64>(std::countr_zero(per_word_)));
    at.back() = tracer.add(word);
    return at;
  }

  Coordinates scale_at(Coordinates at, u32 lane, Site where) const {
    Tracer& tracer = Tracer::at(where);
    ir::Builder& out = tracer.out;
    for (u32 axis = 0; axis < traits.rank; ++axis) {
      Value index = as_unsigned(out, tracer.read(at[axis]));
      u64 block = source_.block[axis].bits;
      if (axis + 1 == traits.rank && block % traits.width == 0) {
        block /= traits.width;
      } else if (axis + 1 == traits.rank) {
        index = out.with(Opcode::add, out.with(Opcode::mul, index, traits.width), lane);
      }
      at[axis] = tracer.add(out.with(Opcode::div, index, block));
    }
    return at;
  }

  /// One for each lane. Lanes that are always in one block share a read.
  std::vector<Handle> scales_of(const Coordinates& at, std::optional<Handle> holds,
                                Site where) const {
    std::vector<Handle> scales(traits.width, source_.scale);
    if (!source_.scales) return scales;
    const u64 together = ir::align_after(traits.width, source_.block.back().bits);
    for (u32 lane = 0; lane < traits.width; ++lane) {
      const Guard guard{.is_checked = lane != 0, .expects_misses = true, .holds = holds};
      scales[lane] = lane % together == 0
                         ? source_.scales->read(scale_at(at, lane, where), guard, where)
                         : scales[lane - 1];
    }
    return scales;
  }

  Quantization source_;
  u32 per_word_;
};

}  // namespace

StoragePointer quantized_storage(Quantization quantization, Site where) {
  const QuantizedFormat format = quantization.format;
  const Tracer& tracer = Tracer::at(where);
  const Type stored = quantization.stored;
  if (!stored.is_integer() && format.real != quantization.stored) {
    tracer.refuse(fmt::format("{} elements cannot hold {} values; store them in integers{}",
                              ir::to_string(stored), format.name,
                              format.real ? ", or as " + ir::to_string(*format.real) : ""));
  }
  for (const Literal& extent : quantization.block) {
    if (extent.bits >= 1 && extent.bits <= UINT32_MAX) continue;
    tracer.refuse(fmt::format("a block cannot have the extent {}; use 1 up to 2^32 values",
                              to_string(extent)));
  }
  StorageTraits traits = quantization.values->traits;
  traits.width *= quantization.is_vector ? stored.bits() / format.bits : 1;
  if (traits.width > max_vector_width) {
    tracer.refuse(
        fmt::format("an element holds {} values of {}, and a vector at most {}; store them in "
                    "narrower vectors",
                    traits.width, format.name, max_vector_width));
  }
  return std::make_shared<QuantizedStorage>(traits, std::move(quantization));
}

}  // namespace cubist::detail::trace
