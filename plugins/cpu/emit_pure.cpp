#include "emit.hpp"

#include <cubist/sdk/guard.hpp>

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/TargetParser/Triple.h>

namespace cubist::cpu {

using namespace sdk;
using llvm::CmpInst;
namespace intrinsic = llvm::Intrinsic;

namespace {

llvm::Value* constant(const Frame& frame, Type type, std::uint64_t bits) {
  return frame.out.CreateBitCast(frame.out.getIntN(type.bits(), bits), frame.lane_type(type));
}

/// Of lane 0, where it differs between lanes.
llvm::Value* input(Frame& frame, const Op& op) {
  Builder& out = frame.out;
  const Type type = frame.kernel.type(op.results[0]);
  switch (code(op)) {
    case Opcode::constant: return constant(frame, type, attribute(op, "bits"));
    case Opcode::argument:
      return out.CreateLoad(
          frame.lane_type(type),
          out.CreateConstGEP1_64(out.getInt8Ty(), frame.inputs.arguments, attribute(op, "offset")));
    case Opcode::cube_id: return frame.inputs.cube_id.at(attribute(op, "axis"));
    case Opcode::plane_id: return frame.plane_id();
    case Opcode::unit_id:
      return out.CreateMul(frame.plane_id(), out.getInt32(frame.plane_dim), "", true, true);
    default: return out.getInt32(0);
  }
}

llvm::Value* construct(Frame& frame, const Op& op) {
  Builder& out = frame.out;
  if (frame.is_uniform(op.results[0])) {
    llvm::Value* vector = llvm::PoisonValue::get(frame.type_of(op.results[0]));
    for (std::uint32_t lane = 0; lane < op.operand_count; ++lane) {
      vector = out.CreateInsertElement(vector, frame.get(op.operands[lane]), lane);
    }
    return vector;
  }
  llvm::SmallVector<llvm::Value*> lanes;
  for (Value operand : operands(op)) lanes.push_back(frame.wide(operand));
  return out.CreateShuffleVector(llvm::concatenateVectors(out, lanes),
                                 llvm::createInterleaveMask(frame.plane_dim, op.operand_count));
}

llvm::Value* extract(Frame& frame, const Op& op) {
  const Value vector = op.operands[0];
  const auto lane = static_cast<unsigned>(attribute(op, "lane"));
  if (frame.is_uniform(op.results[0]))
    return frame.out.CreateExtractElement(frame.get(vector), lane);
  return frame.out.CreateShuffleVector(
      frame.wide(vector),
      llvm::createStrideMask(lane, frame.kernel.type(vector).lanes, frame.plane_dim));
}

/// No processor divides vectors of integers, but doubles hold 32 bits and their quotients exactly.
llvm::Value* divide_lanes(const Frame& frame, Type type, llvm::Value* a, llvm::Value* b,
                          bool is_by_one_number) {
  Builder& out = frame.out;
  if (type.bits() == 64) {  // inactive lanes must not trap
    if (frame.mask != nullptr)
      b = out.CreateSelect(frame.mask, b, llvm::ConstantInt::get(b->getType(), 1));
    return type.is_signed() ? out.CreateSDiv(a, b) : out.CreateUDiv(a, b);
  }
  const auto real = [&](llvm::Value* value) {
    return emit_arithmetic(out, Opcode::convert, type, Scalar::f64, frame.wide_type(Scalar::f64),
                           value);
  };
  llvm::Value* dividend = real(a);
  // A reciprocal can leave a loop. Made a little too large, it never falls short of a whole
  // quotient.
  llvm::Value* over_one = llvm::ConstantFP::get(dividend->getType(), 1 + 0x1p-40);
  llvm::Value* quotient = is_by_one_number
                              ? out.CreateFMul(dividend, out.CreateFDiv(over_one, real(b)))
                              : out.CreateFDiv(dividend, real(b));
  return emit_arithmetic(out, Opcode::to_int_unchecked, Scalar::f64, type, a->getType(), quotient);
}

/// Each word's even and odd bytes become 16-bit lanes. LLVM knows the sum of two neighbours'
/// products as one instruction.
llvm::Value* dot4(Builder& out, std::uint64_t signs, llvm::ArrayRef<llvm::Value*> operands) {
  llvm::Type* type = operands[2]->getType();
  const auto count = static_cast<unsigned>(type->getPrimitiveSizeInBits() / 32);
  llvm::Type* halves = llvm::FixedVectorType::get(out.getInt16Ty(), 2 * count);
  llvm::Value* sum = operands[2];
  for (const std::uint64_t to_top : {8U, 0U}) {
    const auto factor = [&](unsigned side) {
      llvm::Value* on_top = out.CreateShl(out.CreateBitCast(operands[side], halves), to_top);
      llvm::Value* bytes =
          ((signs >> side) & 1) != 0 ? out.CreateAShr(on_top, 8) : out.CreateLShr(on_top, 8);
      return out.CreateSExt(bytes, halves->getWithNewBitWidth(32));
    };
    llvm::Value* left = factor(0);
    llvm::Value* products = out.CreateMul(left, factor(1));
    llvm::Value* even = out.CreateShuffleVector(products, llvm::createStrideMask(0, 2, count));
    llvm::Value* odd = out.CreateShuffleVector(products, llvm::createStrideMask(1, 2, count));
    sum = out.CreateAdd(sum, out.CreateBitCast(out.CreateAdd(even, odd), type));
  }
  return sum;
}

using Vectors = llvm::ArrayRef<llvm::Value*>;

/// Applies an instruction that takes just `lanes` lanes to scalars, or to vectors of any length.
llvm::Value* in_registers(Builder& out, unsigned lanes, Vectors operands,
                          const std::function<llvm::Value*(Vectors)>& apply) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(operands[0]->getType());
  const unsigned count = vector != nullptr ? vector->getNumElements() : 1;
  llvm::SmallVector<llvm::Value*> results;
  for (unsigned first = 0; first < count; first += lanes) {
    llvm::SmallVector<int> picks;
    for (unsigned lane = 0; lane < lanes; ++lane)
      picks.push_back(static_cast<int>((first + lane) % count));
    llvm::SmallVector<llvm::Value*> parts;
    for (llvm::Value* operand : operands)
      parts.push_back(vector != nullptr ? out.CreateShuffleVector(operand, picks)
                                        : out.CreateVectorSplat(lanes, operand));
    results.push_back(apply(parts));
  }
  if (vector == nullptr) return out.CreateExtractElement(results[0], std::uint64_t{0});
  return results.size() > 1
             ? llvm::concatenateVectors(out, results)
             : out.CreateShuffleVector(results[0], llvm::createSequentialMask(0, count, 0));
}

/// By AVX-512 BF16.
llvm::Value* dot2(Builder& out, Vectors operands) {
  llvm::Type* halves = llvm::FixedVectorType::get(out.getBFloatTy(), 32);
  return in_registers(out, 16, operands, [&](Vectors parts) {
    return out.CreateIntrinsic(
        intrinsic::x86_avx512bf16_dpbf16ps_512, {},
        {parts[2], out.CreateBitCast(parts[0], halves), out.CreateBitCast(parts[1], halves)});
  });
}

/// AVX-512 estimates 14 bits, and AVX2 11.
llvm::Value* rough_reciprocal_root(const Frame& frame, Type type, llvm::Value* x) {
  Builder& out = frame.out;
  if (frame.inputs.isa == Isa::avx512) {
    const unsigned lanes = 512 / type.bits();
    return in_registers(out, lanes, x, [&](Vectors part) {
      return out.CreateIntrinsic(
          lanes == 8 ? intrinsic::x86_avx512_rsqrt14_pd_512 : intrinsic::x86_avx512_rsqrt14_ps_512,
          {}, {part[0], part[0], llvm::Constant::getAllOnesValue(out.getIntNTy(lanes))});
    });
  }
  return in_registers(out, 8, x, [&](Vectors part) {
    return out.CreateIntrinsic(intrinsic::x86_avx_rsqrt_ps_256, {}, part);
  });
}

/// With e = 1 - x y^2, it is y (1 + e / 2 + 3 e^2 / 8 + ...). Each term adds as many bits as y has.
llvm::Value* reciprocal_root(const Frame& frame, const Op& op, llvm::Value* x) {
  Builder& out = frame.out;
  const auto number = [&](double value) { return llvm::ConstantFP::get(x->getType(), value); };
  const auto fma = [&](llvm::Value* a, llvm::Value* b, llvm::Value* c) {
    return out.CreateIntrinsic(intrinsic::fma, {x->getType()}, {a, b, c});
  };
  const Type type = frame.kernel.type(op.results[0]);
  const auto exact = [&] {
    return out.CreateFDiv(number(1), out.CreateUnaryIntrinsic(intrinsic::sqrt, x));
  };
  if (frame.is_uniform(op.results[0])) return exact();
  llvm::Value* y = rough_reciprocal_root(frame, type, x);
  llvm::Value* error = fma(out.CreateFNeg(out.CreateFMul(x, y)), y, number(1));
  constexpr std::array series{1.0 / 2, 3.0 / 8, 5.0 / 16};
  std::size_t term = type.scalar == Scalar::f64 ? 2 : frame.inputs.isa == Isa::avx512 ? 0 : 1;
  llvm::Value* sum = number(series.at(term));
  while (term-- > 0) sum = fma(sum, error, number(series.at(term)));
  llvm::Value* better = fma(out.CreateFMul(y, sum), error, y);
  // For 0 and infinity the step gives a NaN, and the estimate is exact. But AVX2's takes a
  // subnormal as 0, and so makes the error infinite.
  if (frame.inputs.isa == Isa::avx512)
    return out.CreateSelect(out.CreateFCmpORD(error, error), better, y);
  llvm::Value* is_rare =
      out.CreateFCmpUGE(out.CreateUnaryIntrinsic(intrinsic::fabs, error), number(1));
  return frame.choose(
      out.CreateNot(frame.any(frame.both(frame.mask, is_rare))), [&] { return better; },
      [&] { return out.CreateSelect(is_rare, exact(), better); }, true);
}

/// On Arm, LLVM takes vectors of 64-bit integers to f32 by way of f64, and so rounds twice. Where
/// f64 would round, this gathers the low bits into one that it keeps, which leaves one rounding.
llvm::Value* rounded_to_odd(Builder& out, Type type, llvm::Value* x) {
  const auto number = [&](std::uint64_t n) { return llvm::ConstantInt::get(x->getType(), n); };
  constexpr std::uint64_t low = 0x7ff, exact = std::uint64_t{1} << 53;
  llvm::Value* carry = out.CreateAdd(out.CreateAnd(x, number(low)), number(low));
  llvm::Value* odd = out.CreateAnd(out.CreateOr(x, carry), number(~low));
  llvm::Value* size =
      type.is_signed() ? out.CreateBinaryIntrinsic(intrinsic::abs, x, out.getFalse()) : x;
  return out.CreateSelect(out.CreateICmpULT(size, number(exact)), x, odd);
}

bool is_for_arm(const Builder& out) {
  return llvm::Triple(out.GetInsertBlock()->getModule()->getTargetTriple()).isAArch64();
}

/// The one of three that goes with floats, signed integers, or the rest.
template <class Choice>
Choice by_type(Type type, Choice for_float, Choice for_signed, Choice for_unsigned) {
  return type.is_float() ? for_float : type.is_signed() ? for_signed : for_unsigned;
}

}  // namespace

// Where LLVM would make poison of an operand out of range, the result is frozen: an inactive lane
// may hold anything, and must not spoil a mask.
llvm::Value* emit_arithmetic(Builder& out, Opcode code, Type type, Type result,
                             llvm::Type* result_type, llvm::ArrayRef<llvm::Value*> operands) {
  llvm::Value *a = operands.front(), *b = operands.back();
  // LLVM would turn a comparison and a choice into Arm's minimum, and so keep a signalling NaN.
  const auto hidden = [&](llvm::Value* x) {
    const bool hides = type.is_float() && !llvm::isa<llvm::Constant>(x) && is_for_arm(out);
    return hides ? out.CreateArithmeticFence(x, x->getType()) : x;
  };
  const auto compare = [&](auto... choices) {
    llvm::Value* left = hidden(a);
    return out.CreateCmp(by_type(type, choices...), left, hidden(b));
  };
  const auto binary = [&](auto... choices) {
    return out.CreateBinaryIntrinsic(by_type<intrinsic::ID>(type, choices...), a, b);
  };
  switch (code) {
    case Opcode::add: return type.is_float() ? out.CreateFAdd(a, b) : out.CreateAdd(a, b);
    case Opcode::sub: return type.is_float() ? out.CreateFSub(a, b) : out.CreateSub(a, b);
    case Opcode::mul: return type.is_float() ? out.CreateFMul(a, b) : out.CreateMul(a, b);
    case Opcode::neg: return out.CreateFNeg(a);
    case Opcode::fdiv: return out.CreateFDiv(a, b);
    case Opcode::fma: return out.CreateIntrinsic(intrinsic::fma, {result_type}, operands);
    case Opcode::sqrt: return out.CreateUnaryIntrinsic(intrinsic::sqrt, a);
    case Opcode::div_unchecked:
      return type.is_signed() ? out.CreateSDiv(a, b) : out.CreateUDiv(a, b);
    case Opcode::abs:
      if (type.is_float()) return out.CreateUnaryIntrinsic(intrinsic::fabs, a);
      return type.is_signed() ? out.CreateBinaryIntrinsic(intrinsic::abs, a, out.getFalse()) : a;
    case Opcode::floor: return out.CreateUnaryIntrinsic(intrinsic::floor, a);
    case Opcode::ceil: return out.CreateUnaryIntrinsic(intrinsic::ceil, a);
    case Opcode::round: return out.CreateUnaryIntrinsic(intrinsic::roundeven, a);
    case Opcode::trunc: return out.CreateUnaryIntrinsic(intrinsic::trunc, a);
    case Opcode::saturating_add:
      return binary(intrinsic::not_intrinsic, intrinsic::sadd_sat, intrinsic::uadd_sat);
    case Opcode::saturating_sub:
      return binary(intrinsic::not_intrinsic, intrinsic::ssub_sat, intrinsic::usub_sat);
    case Opcode::min: return binary(intrinsic::minnum, intrinsic::smin, intrinsic::umin);
    case Opcode::max: return binary(intrinsic::maxnum, intrinsic::smax, intrinsic::umax);
    case Opcode::and_: return out.CreateAnd(a, b);
    case Opcode::or_: return out.CreateOr(a, b);
    case Opcode::xor_: return out.CreateXor(a, b);
    case Opcode::not_: return out.CreateNot(a);
    case Opcode::shl_unchecked: return out.CreateFreeze(out.CreateShl(a, b));
    case Opcode::shr_unchecked:
      return out.CreateFreeze(type.is_signed() ? out.CreateAShr(a, b) : out.CreateLShr(a, b));
    case Opcode::trailing_zeros:
      return out.CreateBinaryIntrinsic(intrinsic::cttz, a, out.getFalse());
    case Opcode::leading_zeros:
      return out.CreateBinaryIntrinsic(intrinsic::ctlz, a, out.getFalse());
    case Opcode::count_ones: return out.CreateUnaryIntrinsic(intrinsic::ctpop, a);
    case Opcode::reverse_bits: return out.CreateUnaryIntrinsic(intrinsic::bitreverse, a);
    case Opcode::rotate_left: return out.CreateIntrinsic(intrinsic::fshl, {result_type}, {a, a, b});
    case Opcode::eq: return compare(CmpInst::FCMP_OEQ, CmpInst::ICMP_EQ, CmpInst::ICMP_EQ);
    case Opcode::ne: return compare(CmpInst::FCMP_UNE, CmpInst::ICMP_NE, CmpInst::ICMP_NE);
    case Opcode::lt: return compare(CmpInst::FCMP_OLT, CmpInst::ICMP_SLT, CmpInst::ICMP_ULT);
    case Opcode::le: return compare(CmpInst::FCMP_OLE, CmpInst::ICMP_SLE, CmpInst::ICMP_ULE);
    case Opcode::select: return out.CreateSelect(a, operands[1], b);
    case Opcode::bitcast: return out.CreateBitCast(a, result_type);
    case Opcode::convert:
    case Opcode::to_int_unchecked: {
      if (type.is_integer() && type.bits() == 64 && result.scalar == Scalar::f32 &&
          is_for_arm(out)) {
        a = rounded_to_odd(out, type, a);
      }
      // LLVM takes an integer of few bits to be exact in f16, however large it is.
      if (result.scalar == Scalar::f16) a = out.CreateArithmeticFence(a, a->getType());
      llvm::Value* converted = out.CreateCast(
          llvm::CastInst::getCastOpcode(a, type.is_signed(), result_type, result.is_signed()), a,
          result_type);
      return code == Opcode::convert ? converted : out.CreateFreeze(converted);
    }
    default: throw Failure(CUBIST_UNSUPPORTED, "no code for " + std::string(info(code).name));
  }
}

llvm::Value* emit_pure(Frame& frame, const Op& op) {
  if (op.operand_count == 0) return input(frame, op);
  if (code(op) == Opcode::construct) return construct(frame, op);
  if (code(op) == Opcode::extract) return extract(frame, op);
  if (code(op) == Opcode::rsqrt)
    return reciprocal_root(frame, op, frame.get_as(op.results[0], op.operands[0]));

  // An op that keeps a stride is linear, so it can act on lane 0 alone.
  const Value result = op.results[0];
  llvm::SmallVector<llvm::Value*, 3> values;
  for (Value operand : operands(op)) {
    const bool picks_for_all =
        code(op) == Opcode::select && values.empty() && frame.is_uniform(operand);
    values.push_back(picks_for_all ? frame.get(operand) : frame.get_as(result, operand));
  }
  if (code(op) == Opcode::dot2) return dot2(frame.out, values);
  if (code(op) == Opcode::dot4) {
    const std::uint64_t signs = attribute(op, "signs");
    if (!frame.inputs.has_byte_dots || frame.is_uniform(result) || (signs != 1 && signs != 2)) {
      return dot4(frame.out, signs, values);
    }
    // The unsigned factor comes first. LLVM 22 takes the factors as bytes, and 19 as words.
    constexpr intrinsic::ID id = intrinsic::x86_avx512_vpdpbusd_512;
    llvm::Type* factor = intrinsic::getType(frame.out.getContext(), id)->getParamType(1);
    return in_registers(frame.out, 16, values, [&](Vectors parts) {
      return frame.out.CreateIntrinsic(id, {},
                                       {parts[2], frame.out.CreateBitCast(parts[2 - signs], factor),
                                        frame.out.CreateBitCast(parts[signs - 1], factor)});
    });
  }
  const Type type = frame.kernel.type(operands(op).back());
  if (code(op) == Opcode::div_unchecked && !frame.is_uniform(result) &&
      !frame.kernel.constant(op.operands[1])) {
    return divide_lanes(frame, type, values[0], values[1], frame.is_uniform(op.operands[1]));
  }
  return emit_arithmetic(frame.out, code(op), type, frame.kernel.type(result),
                         frame.type_of(result), values);
}

}  // namespace cubist::cpu
