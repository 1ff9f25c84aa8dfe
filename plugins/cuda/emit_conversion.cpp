#include "emit.hpp"

namespace cubist::cuda {

using namespace sdk;

namespace {

/// 8-bit floats convert in pairs, of which this uses the low one.
void convert_fp8(Frame& frame, const std::string& result, const std::string& source, Type from,
                 Type to) {
  if (to.bits() == 8) {
    return frame.line("cvt.rn.satfinite.{}x2.f32 {}, 0f00000000, {}", suffix(to), result, source);
  }
  const std::string pair = frame.new_register(Scalar::u32), half = frame.new_register(Scalar::f16);
  frame.line("cvt.rn.f16x2.{}x2 {}, {}", suffix(from), pair, source);
  frame.line("cvt.u16.u32 {}, {}", half, pair);
  frame.line("cvt.f32.f16 {}, {}", result, half);
}

std::string instruction(Opcode code, Type from, Type to) {
  if (from.is_integer() && to.is_integer()) {
    if (to.is_narrow()) return fmt::format("cvt.{}32.{}", to.is_signed() ? 's' : 'u', suffix(to));
    if (from.is_narrow() || from.bits() == to.bits()) return fmt::format("mov.{}", bits_suffix(to));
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

void emit_conversion(Frame& frame, const Op& op) {
  const Type from = frame.kernel.type(op.operands[0]), to = frame.kernel.type(op.results[0]);
  const std::string &source = frame[op.operands[0]], &result = frame[op.results[0]];
  if (from.is_float() && to.is_float() && from.bits() + to.bits() == 8 + 32) {
    return convert_fp8(frame, result, source, from, to);
  }
  frame.line("{} {}, {}", instruction(code(op), from, to), result, source);
}

}  // namespace cubist::cuda
