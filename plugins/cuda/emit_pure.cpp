#include "emit.hpp"

#include <cubist/sdk/guard.hpp>

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

namespace cubist::cuda {

using namespace sdk;

namespace {

/// An instruction holds only the high word of an f64. The assembler would build any other anew at
/// each use, by two moves, whereas it loads one from constant memory once, or by one instruction.
bool load_from_pool(Frame& frame, const std::string& result, std::uint64_t bits) {
  constexpr std::size_t most_constants = 512;  // they fit the cache
  std::vector<std::uint64_t>& pool = frame.constants;
  const auto place = static_cast<std::size_t>(std::ranges::find(pool, bits) - pool.begin());
  if ((bits & UINT32_MAX) == 0 || place == most_constants) return false;
  if (place == pool.size()) pool.push_back(bits);
  frame.line("ld.const.b64 {}, [{}+{}]", result, constant_pool, place * sizeof bits);
  return true;
}

void input(Frame& frame, const Op& op) {
  const std::string& result = frame[op.results[0]];
  const Type type = frame.kernel.type(op.results[0]);
  switch (code(op)) {
    case Opcode::constant: {
      const auto extended = static_cast<std::uint64_t>(type.extend(attribute(op, "bits")));
      if (type == Type(Scalar::f64) && load_from_pool(frame, result, extended)) return;
      return frame.line("mov.{} {}, {:#x}", bits_suffix(type), result,
                        type.bits() == 64 ? extended : extended & UINT32_MAX);
    }
    case Opcode::argument:
      return frame.line("ld.param.{} {}, [{}+{}]", bits_suffix(type), result, argument_block,
                        attribute(op, "offset"));
    case Opcode::cube_id:
      return frame.line("mov.u32 {}, %ctaid.{}", result, "xyz"[attribute(op, "axis")]);
    default: break;
  }
  frame.line("mov.u32 {}, %tid.x", result);
  if (code(op) == Opcode::plane_id) frame.line("shr.u32 {0}, {0}, 5", result);
  if (code(op) == Opcode::lane_id) frame.line("and.b32 {0}, {0}, 31", result);
}

bool is_number(const Frame& frame, Value value, float number) {
  const Type type = frame.kernel.type(value);
  const auto bits = frame.kernel.constant(value);
  return (type == Type(Scalar::f32) && bits == std::bit_cast<std::uint32_t>(number)) ||
         (type == Type(Scalar::f64) && bits == std::bit_cast<std::uint64_t>(double{number}));
}

bool is_fast(const Op& op, Type type) {
  return (op.flags & CUBIST_OP_FLAG_FAST) != 0 && type == Type(Scalar::f32);
}

std::string approximation(Opcode code) {
  switch (code) {
    case Opcode::fdiv: return "div.full.ftz.f32";  // div.approx fails for huge divisors
    case Opcode::exp2: return "ex2.approx.ftz.f32";
    case Opcode::log2: return "lg2.approx.ftz.f32";
    case Opcode::tanh: return "tanh.approx.f32";
    default: return fmt::format("{}.approx.ftz.f32", info(code).name);
  }
}

/// The instructions give 32 bits, whatever they count in.
void count_bits(Frame& frame, const Op& op) {
  const Type type = frame.kernel.type(op.results[0]);
  const std::string &result = frame[op.results[0]], count = frame.new_register(Scalar::u32);
  const bool is_reversed = code(op) == Opcode::trailing_zeros;
  if (is_reversed) frame.line("brev.{} {}, {}", bits_suffix(type), result, frame[op.operands[0]]);
  frame.line("{}.{} {}, {}", code(op) == Opcode::count_ones ? "popc" : "clz", bits_suffix(type),
             count, is_reversed ? result : frame[op.operands[0]]);
  frame.line("cvt.u{}.u32 {}, {}", type.bits(), result, count);
}

/// For an op that is one instruction on its operands, in their order.
std::string instruction(const Op& op, Type type) {
  const Opcode code = sdk::code(op);
  if (is_fast(op, type)) return approximation(code);
  const auto typed = [&](std::string_view name) {
    return fmt::format("{}.{}", name, suffix(type));
  };
  const auto untyped = [&](std::string_view name) {
    return fmt::format("{}.{}", name, bits_suffix(type));
  };
  // A stated rounding mode keeps the assembler from fusing.
  switch (code) {
    case Opcode::add: return typed(type.is_float() ? "add.rn" : "add");
    case Opcode::sub: return typed(type.is_float() ? "sub.rn" : "sub");
    case Opcode::mul: return typed(type.is_float() ? "mul.rn" : "mul.lo");
    case Opcode::fdiv: return typed("div.rn");
    case Opcode::fma: return typed("fma.rn");
    case Opcode::sqrt: return typed("sqrt.rn");
    case Opcode::rsqrt: return typed("rsqrt.approx");
    case Opcode::div_unchecked: return typed("div");
    case Opcode::neg:
    case Opcode::abs:
    case Opcode::min:
    case Opcode::max: return typed(info(code).name);
    case Opcode::minimum: return typed("min.NaN");
    case Opcode::maximum: return typed("max.NaN");
    case Opcode::floor: return typed(typed("cvt.rmi"));
    case Opcode::ceil: return typed(typed("cvt.rpi"));
    case Opcode::round: return typed(typed("cvt.rni"));
    case Opcode::trunc: return typed(typed("cvt.rzi"));
    case Opcode::mul_hi: return typed("mul.hi");
    case Opcode::saturating_add: return typed("add.sat");
    case Opcode::saturating_sub: return typed("sub.sat");
    case Opcode::dot4:
      return fmt::format("dp4a.{}32.{}32", "us"[attribute(op, "signs") & 1],
                         "us"[attribute(op, "signs") >> 1]);
    case Opcode::reverse_bits: return untyped("brev");
    case Opcode::rotate_left: return untyped("shf.l.wrap");
    case Opcode::and_:
    case Opcode::or_:
    case Opcode::xor_:
    case Opcode::not_: return untyped(info(code).name);
    case Opcode::shl_unchecked: return untyped("shl");
    case Opcode::shr_unchecked: return typed("shr");
    case Opcode::eq: return typed("setp.eq");
    case Opcode::ne: return typed(type.is_float() ? "setp.neu" : "setp.ne");
    case Opcode::lt: return typed("setp.lt");
    case Opcode::le: return typed("setp.le");
    default: throw Failure(CUBIST_UNSUPPORTED, fmt::format("no PTX for {}", info(code).name));
  }
}

/// Arithmetic on two 16-bit floats at once.
void on_pairs(Frame& frame, const Op& op, Type type) {
  std::vector<std::string> sources;
  for (Value operand : operands(op))
    sources.push_back(join_halves(frame, frame.registers(operand)));
  const std::string pair = frame.new_register(Scalar::u32);
  frame.line("{}x2 {}, {}", instruction(op, type), pair, fmt::join(sources, ", "));
  split_halves(frame, frame.registers(op.results[0]), pair);
}

/// The two 16-bit floats whose bits an `or` puts in one word, the low one first. As a pair they
/// cost nothing where a conversion has just made them.
std::optional<std::vector<std::string>> halves_of(Frame& frame, const Op& op) {
  const Reader& kernel = frame.kernel;
  const auto made_by = [&](Value value, Opcode wanted) {
    const Op* maker = kernel.maker(value);
    return maker != nullptr && code(*maker) == wanted ? maker : nullptr;
  };
  const auto float_behind = [&](Value word) -> std::optional<Value> {
    const Op* widening = made_by(word, Opcode::convert);
    if (widening == nullptr || kernel.type(widening->operands[0]) != Type(Scalar::u16)) return {};
    const Op* cast = made_by(widening->operands[0], Opcode::bitcast);
    if (cast == nullptr || !kernel.type(cast->operands[0]).is_float()) return {};
    return cast->operands[0];
  };
  if (kernel.type(op.results[0]) != Type(Scalar::u32)) return std::nullopt;
  for (const std::size_t side : {0U, 1U}) {
    const Op* shift = made_by(op.operands[side], Opcode::shl_unchecked);
    if (shift == nullptr || kernel.constant(shift->operands[1]) != 16U) continue;
    const auto low = float_behind(op.operands[1 - side]), high = float_behind(shift->operands[0]);
    if (low && high) return std::vector{frame[*low], frame[*high]};
  }
  return std::nullopt;
}

/// The assembler takes two branches for one if they compare the same register in the same way,
/// whatever the types. It does not if a comparison is joined with a predicate, or has 64 bits.
bool is_typed_test(const Op& op, Type type) {
  const bool orders = code(op) == Opcode::lt || code(op) == Opcode::le;
  const bool compares = orders || code(op) == Opcode::eq || code(op) == Opcode::ne;
  return type.bits() < 64 && (type.is_float() ? compares : orders && type.is_signed());
}

}  // namespace

void emit_pure(Frame& frame, const Op& op) {
  if (op.operand_count == 0) return input(frame, op);
  const Value result = op.results[0];
  const Type type = frame.kernel.type(operands(op).back());
  std::vector<std::string> sources;
  for (Value operand : operands(op)) sources.push_back(frame[operand]);

  switch (code(op)) {
    case Opcode::construct: frame.registers(result) = sources; return;
    case Opcode::extract:
      frame.registers(result) = {frame.registers(op.operands[0])[attribute(op, "lane")]};
      return;
    case Opcode::select:
      if (!type.is_bool()) {
        return frame.line("selp.{} {}, {}, {}, {}", bits_suffix(type), frame[result], sources[1],
                          sources[2], sources[0]);
      }
      frame.line("mov.pred {}, {}", frame[result], sources[2]);
      return frame.line("@{} mov.pred {}, {}", sources[0], frame[result], sources[1]);
    case Opcode::bitcast:
    case Opcode::convert:
    case Opcode::to_int:
    case Opcode::to_int_unchecked: return emit_conversion(frame, op);
    case Opcode::trailing_zeros:
    case Opcode::leading_zeros:
    case Opcode::count_ones: return count_bits(frame, op);
    case Opcode::rotate_left: sources = {sources[0], sources[0], sources[1]}; break;
    case Opcode::fdiv:
      if (!is_number(frame, op.operands[0], 1)) break;
      return frame.line("rcp.{}.{} {}, {}", is_fast(op, type) ? "approx.ftz" : "rn", suffix(type),
                        frame[result], sources[1]);
    case Opcode::or_:
      if (const auto halves = halves_of(frame, op)) {
        return frame.move(type, frame[result], join_halves(frame, *halves));
      }
      break;
    case Opcode::shl_unchecked:
    case Opcode::shr_unchecked:
      if (type.bits() == 64) {  // a count always has 32 bits
        sources[1] = frame.new_register(Scalar::u32);
        frame.line("cvt.u32.u64 {}, {}", sources[1], frame[op.operands[1]]);
      }
      break;
    default: break;
  }
  if (type.is_vector()) return on_pairs(frame, op, type);
  std::string name = instruction(op, type);
  if (is_typed_test(op, type)) {
    name.insert(name.rfind('.'), ".and");
    sources.emplace_back("1");
  }
  frame.line("{} {}, {}", name, frame[result], fmt::join(sources, ", "));
}

}  // namespace cubist::cuda
