#include "emit.hpp"

#include <cubist/sdk/guard.hpp>

#include <spirv/unified1/GLSL.std.450.h>
#include <spirv/unified1/OpenCL.std.h>

#include <bit>

namespace cubist::spirv {

using enum spv::Op;
using spv::Capability;

namespace {

/// One op, whose operands have been written.
class Pure {
 public:
  Pure(Frame& frame, const sdk::Op& op)
      : frame_(frame),
        op_(op),
        operands_(frame.ids(sdk::operands(op))),
        result_(frame.kernel.type(op.results[0])),
        type_(op.operand_count != 0 ? frame.kernel.type(op.operands[0]) : result_) {}

  Id emit() {
    namespace cl = OpenCLLIB;
    switch (sdk::code(op_)) {
      case Opcode::constant: return constant();
      case Opcode::cube_id:
        return frame_.built_in(spv::BuiltIn::WorkgroupId, sdk::attribute(op_, "axis"));

      case Opcode::add: return arithmetic(by_class(OpFAdd, OpIAdd, OpIAdd));
      case Opcode::sub: return arithmetic(by_class(OpFSub, OpISub, OpISub));
      case Opcode::mul: return arithmetic(by_class(OpFMul, OpIMul, OpIMul));
      case Opcode::fma: return fma();
      case Opcode::neg: return negate();
      case Opcode::fdiv: return quotient();
      case Opcode::div_unchecked: return plain(type_.is_signed() ? OpSDiv : OpUDiv);
      case Opcode::sqrt: return library(GLSLstd450Sqrt, cl::Sqrt);
      case Opcode::abs: return library(GLSLstd450FAbs, cl::Fabs);
      case Opcode::min:
        return library(by_class(GLSLstd450NMin, GLSLstd450SMin, GLSLstd450UMin),
                       by_class(cl::Fmin, cl::SMin, cl::UMin));
      case Opcode::max:
        return library(by_class(GLSLstd450NMax, GLSLstd450SMax, GLSLstd450UMax),
                       by_class(cl::Fmax, cl::SMax, cl::UMax));
      case Opcode::floor: return library(GLSLstd450Floor, cl::Floor);
      case Opcode::ceil: return library(GLSLstd450Ceil, cl::Ceil);
      case Opcode::round: return library(GLSLstd450RoundEven, cl::Rint);
      case Opcode::trunc: return library(GLSLstd450Trunc, cl::Trunc);
      case Opcode::exp2: return library(GLSLstd450Exp2, cl::Exp2);
      case Opcode::log2: return library(GLSLstd450Log2, cl::Log2);
      case Opcode::rsqrt: return library(GLSLstd450InverseSqrt, cl::Rsqrt);
      case Opcode::mul_hi: return high_product();
      case Opcode::dot4: return dot4();

      case Opcode::and_: return plain(type_.is_bool() ? OpLogicalAnd : OpBitwiseAnd);
      case Opcode::or_: return plain(type_.is_bool() ? OpLogicalOr : OpBitwiseOr);
      case Opcode::xor_: return plain(type_.is_bool() ? OpLogicalNotEqual : OpBitwiseXor);
      case Opcode::not_: return type_.is_bool() ? logical_not() : plain(OpNot);
      case Opcode::shl:
      case Opcode::shl_unchecked: return shift(OpShiftLeftLogical);
      case Opcode::shr:
      case Opcode::shr_unchecked:
        return shift(type_.is_signed() ? OpShiftRightArithmetic : OpShiftRightLogical);
      case Opcode::count_ones: return count_ones();
      case Opcode::reverse_bits: return plain(OpBitReverse);
      case Opcode::leading_zeros: return leading_zeros();
      case Opcode::trailing_zeros: return trailing_zeros();

      case Opcode::eq: return plain(by_class(OpFOrdEqual, OpIEqual, OpIEqual));
      case Opcode::ne: return plain(by_class(OpFUnordNotEqual, OpINotEqual, OpINotEqual));
      case Opcode::lt: return order(by_class(OpFOrdLessThan, OpSLessThan, OpULessThan));
      case Opcode::le:
        return order(by_class(OpFOrdLessThanEqual, OpSLessThanEqual, OpULessThanEqual));
      case Opcode::select: return plain(OpSelect);

      case Opcode::convert: return convert();
      case Opcode::to_int_unchecked:
        return plain(result_.is_signed() ? OpConvertFToS : OpConvertFToU);
      case Opcode::bitcast: return bitcast();
      case Opcode::construct: return plain(OpCompositeConstruct);
      case Opcode::extract:
        return frame_.emit(OpCompositeExtract, result_,
                           {operands_[0], sdk::attribute(op_, "lane")});
      default:
        throw sdk::Failure(CUBIST_UNSUPPORTED, "the SPIR-V writer lacks the op " +
                                                   std::string(sdk::info(sdk::code(op_)).name));
    }
  }

 private:
  template <class T>
  T by_class(T for_floats, T for_signed, T for_unsigned) const {
    return type_.is_float() ? for_floats : type_.is_signed() ? for_signed : for_unsigned;
  }

  Id plain(spv::Op instruction) { return frame_.emit(instruction, result_, operands_); }

  Id library(GLSLstd450 in_shader, OpenCLLIB::Entrypoints in_kernel) {
    const Words function = frame_.is_kernel()
                               ? Words{frame_.module.import("OpenCL.std"), in_kernel}
                               : Words{frame_.module.import("GLSL.std.450"), in_shader};
    return frame_.emit(OpExtInst, result_, function + operands_);
  }

  /// Keeps a rounding from being fused, moved or left out, unless an execution mode does that.
  Id rounded(Id value) {
    if (type_.is_float() && !frame_.is_kernel() && !frame_.traits.has(Trait::float_controls2)) {
      frame_.module.decorate(value, spv::Decoration::NoContraction);
    }
    return value;
  }

  Id constant() {
    const std::uint64_t bits = sdk::attribute(op_, "bits");
    if (!result_.is_base() || result_.is_bool()) return frame_.constant(result_, bits);
    const bool has_16_lanes = (frame_.target.plane_dims & 16) != 0;
    if (result_.is_integer() && has_16_lanes && frame_.has(Quirk::joined_halves)) {
      return frame_.hide(frame_.constant(result_, bits), result_);
    }
    return is_hidden_zero(bits) ? hidden_float(bits) : frame_.constant(result_, bits);
  }

  std::uint64_t sign_bit() const { return std::uint64_t{1} << (result_.bits() - 1); }

  /// Whether a constant of the result's type is hidden wherever it is used.
  bool is_hidden_zero(std::uint64_t bits) const {
    return result_.is_float() && bits == sign_bit() && frame_.has(Quirk::carried_minus_zero);
  }

  Id hidden_float(std::uint64_t bits) {
    const Type word = unsigned_of(result_.bits());
    return frame_.emit(OpBitcast, result_, {frame_.hide(frame_.constant(word, bits), word)});
  }

  Id arithmetic(spv::Op instruction) {
    const bool hides_zeros = type_.is_float() && type_.is_base() && frame_.has(Quirk::zero_operand);
    for (std::uint32_t i = 0; i < 2 && hides_zeros; ++i) {
      const auto bits = frame_.kernel.constant(op_.operands[i]);
      if (bits && (*bits & ~sign_bit()) == 0 && !is_hidden_zero(*bits)) {
        operands_[i] = hidden_float(*bits);
      }
    }
    return rounded(plain(instruction));
  }

  // A compiler finds the sums that saturate by their comparison.
  Id order(spv::Op comparison) {
    if (type_.scalar == Scalar::u64 && frame_.has(Quirk::saturating_u64_sum)) {
      operands_[1] = frame_.hide(operands_[1].bits, type_);
    }
    return plain(comparison);
  }

  Id count_ones() {
    if (frame_.has(Quirk::narrow_bit_count)) operands_[0] = frame_.hide(operands_[0].bits, type_);
    return plain(OpBitCount);
  }

  Id fma() {
    if (frame_.traits.has(Trait::exact_fma)) {
      frame_.module.require("SPV_KHR_fma");
      frame_.module.require(newer::has_fma);
      return rounded(plain(newer::fma));
    }
    // The select hides one of the constants, and changes no result.
    const sdk::Reader& kernel = frame_.kernel;
    if (frame_.has(Quirk::constant_fma) && kernel.constant(op_.operands[0]) &&
        kernel.constant(op_.operands[1])) {
      const Id is_nan = frame_.emit(OpIsNan, Scalar::bool_, {operands_[2]});
      operands_[0] = frame_.emit(OpSelect, type_, {is_nan, operands_[2], operands_[0]});
    }
    return rounded(library(GLSLstd450Fma, OpenCLLIB::Fma));
  }

  Id quotient() {
    const bool is_fast = type_.scalar == Scalar::f32 && (op_.flags & CUBIST_OP_FLAG_FAST) != 0;
    if (!is_fast || !frame_.has(Quirk::slow_division)) return plain(OpFDiv);
    const Id dividend = operands_[0].bits, divisor = operands_[1].bits;
    operands_ = {divisor};
    operands_ = {library(GLSLstd450FAbs, OpenCLLIB::Fabs)};
    const Id factor = library(GLSLstd450InverseSqrt, OpenCLLIB::Rsqrt);

    const Type word = Scalar::u32;
    const auto bits_of = [&](Id value) { return frame_.emit(OpBitcast, word, {value}); };
    const Id sign =
        frame_.emit(OpBitwiseAnd, word, {bits_of(divisor), frame_.constant(word, sign_bit())});
    const Id signed_bits = frame_.emit(OpBitwiseOr, word, {bits_of(factor), sign});
    const bool is_reciprocal =
        frame_.kernel.constant(op_.operands[0]) == std::bit_cast<std::uint32_t>(1.0f);
    const Id halfway = is_reciprocal ? factor : frame_.emit(OpFMul, type_, {dividend, factor});
    return frame_.emit(OpFMul, type_, {halfway, frame_.emit(OpBitcast, type_, {signed_bits})});
  }

  Id negate() {
    if (!frame_.has(Quirk::float_negation)) return plain(OpFNegate);
    const Type bits = unsigned_of(type_.bits());
    const Id sign = frame_.constant(bits, sign_bit());
    const Id flipped =
        frame_.emit(OpBitwiseXor, bits, {frame_.emit(OpBitcast, bits, operands_), sign});
    return frame_.emit(OpBitcast, type_, {flipped});
  }

  Id logical_not() {
    if (!frame_.has(Quirk::logical_not)) return plain(OpLogicalNot);
    operands_.emplace_back(frame_.constant(Scalar::bool_, 1));
    return plain(OpLogicalNotEqual);
  }

  /// A count outside the width would give poison, and not just any value.
  Id shift(spv::Op instruction) {
    operands_[1] =
        frame_.emit(OpBitwiseAnd, type_, {operands_[1], frame_.constant(type_, type_.bits() - 1)});
    return plain(instruction);
  }

  Id high_product() {
    if (frame_.is_kernel()) {
      return library(GLSLstd450Bad, type_.is_signed() ? OpenCLLIB::SMul_hi : OpenCLLIB::UMul_hi);
    }
    const Id half = frame_.type(type_);
    const Id both = frame_.emit(type_.is_signed() ? OpSMulExtended : OpUMulExtended,
                                frame_.module.type(OpTypeStruct, {half, half}), operands_);
    return frame_.emit(OpCompositeExtract, type_, {both, 1});
  }

  Id dot4() {
    frame_.module.require(Capability::DotProduct);
    frame_.module.require(Capability::DotProductInput4x8BitPacked);
    const std::uint64_t signs = sdk::attribute(op_, "signs");
    if (signs == 2) std::swap(operands_[0], operands_[1]);  // the signed one comes first
    const Id products = frame_.emit(
        signs == 0   ? OpUDot
        : signs == 3 ? OpSDot
                     : OpSUDot,
        result_, {operands_[0], operands_[1], spv::PackedVectorFormat::PackedVectorFormat4x8Bit});
    return frame_.emit(OpIAdd, result_, {products, operands_[2]});
  }

  // A shader finds a bit's place, and gives -1 where there is none.
  Id leading_zeros() {
    const Id found = library(GLSLstd450FindUMsb, OpenCLLIB::Clz);
    return frame_.is_kernel() ? found : frame_.emit(OpISub, result_, {frame_.number(31), found});
  }

  Id trailing_zeros() {
    const Id found = library(GLSLstd450FindILsb, OpenCLLIB::Ctz);
    if (frame_.is_kernel()) return found;
    operands_ = {found, frame_.number(32)};
    return library(GLSLstd450UMin, OpenCLLIB::UMin);
  }

  Id convert() {
    if (result_.is_float()) {
      const Id value = rounded(plain(by_class(OpFConvert, OpConvertSToF, OpConvertUToF)));
      if (!result_.is_narrow() || !frame_.has(Quirk::f16_rounding)) return value;
      if (result_.is_vector()) {
        const Id word = frame_.emit(OpBitcast, Scalar::u32, {value});
        return frame_.emit(OpBitcast, result_, {frame_.hide(word, Scalar::u32)});
      }
      return from_bits(frame_.hide(to_bits(value, Scalar::u16), Scalar::u32));
    }
    if (result_.is_narrow()) return frame_.extend(operands_[0].bits, result_);
    if (frame_.type(type_) == frame_.type(result_)) return operands_[0].bits;
    return plain(type_.is_signed() ? OpSConvert : OpUConvert);
  }

  Id bitcast() {
    if (frame_.type(type_) == frame_.type(result_)) return operands_[0].bits;
    if (!type_.is_narrow()) return plain(OpBitcast);
    return result_.is_float() ? from_bits(operands_[0].bits) : to_bits(operands_[0].bits, result_);
  }

  // Between an f16 and the 32 bits that hold a 16-bit integer.
  Id from_bits(Id word) {
    return frame_.emit(OpBitcast, Scalar::f16, {frame_.emit(OpUConvert, short_type(), {word})});
  }

  Id to_bits(Id half, Type integer) {
    return frame_.emit(integer.is_signed() ? OpSConvert : OpUConvert, integer,
                       {frame_.emit(OpBitcast, short_type(), {half})});
  }

  Id short_type() {
    frame_.module.require(Capability::Int16);
    return frame_.exact_type(Scalar::u16);
  }

  Frame& frame_;
  const sdk::Op& op_;
  Words operands_;
  Type result_;
  /// Of the first operand.
  Type type_;
};

}  // namespace

Id emit_pure(Frame& frame, const sdk::Op& op) {
  const std::optional<Id> whole = emit_whole_pair(frame, op);
  return whole ? *whole : Pure(frame, op).emit();
}

}  // namespace cubist::spirv
