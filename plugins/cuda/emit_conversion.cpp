#include "emit.hpp"
#include "target.hpp"

#include <fmt/ranges.h>

namespace cubist::cuda {

using namespace sdk;

namespace {

using Registers = std::vector<std::string>;

// 8-bit floats convert only in pairs, of which a scalar uses the low one.

void to_fp8(Frame& frame, const Registers& results, const Registers& sources, Type to) {
  const bool is_pair = to.is_vector();
  frame.line("cvt.rn.satfinite.{}x2.f32 {}, {}, {}", suffix(to), results[0],
             is_pair ? sources[1] : "0f00000000", sources[0]);
  if (!is_pair) return;
  frame.line("shr.b16 {}, {}, 8", results[1], results[0]);
  frame.line("and.b16 {0}, {0}, 255", results[0]);
}

void from_fp8(Frame& frame, const Registers& results, const Registers& sources, Type from) {
  const Registers halves{frame.new_register(Scalar::f16), frame.new_register(Scalar::f16)};
  const std::string pair = frame.new_register(Scalar::u32);
  if (from.is_vector()) frame.line("mad.lo.u16 {}, {}, 256, {}", halves[0], sources[1], sources[0]);
  frame.line("cvt.rn.f16x2.{}x2 {}, {}", suffix(from), pair,
             from.is_vector() ? halves[0] : sources[0]);
  split_halves(frame, halves, pair);
  for (std::size_t i = 0; i < results.size(); ++i)
    frame.line("cvt.f32.f16 {}, {}", results[i], halves[i]);
}

std::string instruction(Opcode code, Type from, Type to) {
  if (from.is_integer() && to.is_integer()) {
    if (to.is_narrow()) return fmt::format("cvt.{}32.{}", to.is_signed() ? 's' : 'u', suffix(to));
    if (from.is_narrow() || from.bits() == to.bits()) return fmt::format("mov.{}", bits_suffix(to));
    // The same bits either way; but in a shift, ptxas takes cvt.s64.u32 to extend the sign.
    return fmt::format("cvt.{0}{1}.{0}{2}", from.is_signed() ? 's' : 'u', to.bits(), from.bits());
  }
  if (code == Opcode::bitcast || from == to) {
    if (bits_suffix(from) == bits_suffix(to)) return fmt::format("mov.{}", bits_suffix(to));
    return to.is_float() ? "cvt.u16.u32" : "cvt.u32.u16";
  }
  const bool rounds = to.is_float() && (from.is_integer() || info(to.scalar).fraction_bits <
                                                                 info(from.scalar).fraction_bits);
  const char* mode = code != Opcode::convert ? ".rzi" : rounds ? ".rn" : "";
  return fmt::format("cvt{}.{}.{}", mode, suffix(to), suffix(from));
}

}  // namespace

std::string join_halves(Frame& frame, const Registers& halves) {
  std::string pair = frame.new_register(Scalar::u32);
  frame.line("mov.b32 {}, {{{}}}", pair, fmt::join(halves, ", "));
  return pair;
}

void split_halves(Frame& frame, const Registers& halves, const std::string& pair) {
  frame.line("mov.b32 {{{}}}, {}", fmt::join(halves, ", "), pair);
}

void emit_conversion(Frame& frame, const Op& op) {
  const Type from = frame.kernel.type(op.operands[0]), to = frame.kernel.type(op.results[0]);
  const Registers &sources = frame.registers(op.operands[0]),
                  &results = frame.registers(op.results[0]);
  if (from.is_float() && to.is_float() && from.bits() + to.bits() == 8 + 32) {
    if (details_of(frame.target).architecture < hopper)
      frame.require_version(fp8_conversion_version);
    return to.bits() == 8 ? to_fp8(frame, results, sources, to)
                          : from_fp8(frame, results, sources, from);
  }
  if (!to.is_vector())
    return frame.line("{} {}, {}", instruction(code(op), from, to), results[0], sources[0]);
  const std::string pair = frame.new_register(Scalar::u32);
  frame.line("cvt.rn.{}x2.f32 {}, {}, {}", suffix(to), pair, sources[1], sources[0]);
  split_halves(frame, results, pair);
}

}  // namespace cubist::cuda
