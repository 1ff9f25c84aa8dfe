#include "emit.hpp"

#include <fmt/ranges.h>

#include <bit>

namespace cubist::cuda {

using namespace sdk;

namespace {

/// Tables are in global memory too: the constant bank is slow where lanes read different places.
std::string_view space_of(const cubist_root& root) {
  return root.space == CUBIST_SPACE_SHARED  ? "shared"
         : root.space == CUBIST_SPACE_LOCAL ? "local"
                                            : "global";
}

std::string address(Frame& frame, const Access& access) {
  if (access.root.space == CUBIST_SPACE_SHARED || frame.kernel.type(access.index).bits() == 64) {
    return fmt::format("[{}+{}]", address_in(frame, access.root_index, access.index, access.stride),
                       access.offset);
  }
  const auto advance = [&](const std::string& from, Value steps, bool is_signed) {
    std::string to = frame.new_register(Scalar::u64);
    const char sign = is_signed ? 's' : 'u';
    // The assembler makes one instruction of a product and this sum, but two of a `mad`. Without a
    // product, the root's address needs no registers.
    access.stride == 1
        ? frame.line("cvt.{0}64.{0}32 {1}, {2}", sign, to, frame[steps])
        : frame.line("mul.wide.{}32 {}, {}, {}", sign, to, frame[steps], access.stride);
    frame.line("add.s64 {0}, {1}, {0}", to, from);
    return to;
  };
  const auto [at, offset] = frame.addresses.of(access, frame.roots[access.root_index], advance);
  return fmt::format("[{}+{}]", at, offset);
}

void load_or_store(Frame& frame, const Op& op, const Access& access) {
  const bool is_store = op.result_count == 0;
  const Value data = is_store ? op.operands[1] : op.results[0];
  const Type type = frame.kernel.type(data);
  const std::string at = address(frame, access);
  const std::string guard = access.guard ? fmt::format("@{} ", frame[*access.guard]) : "";
  const std::string shape =
      type.is_vector() ? fmt::format("v{}.{}", type.lanes, suffix(type)) : suffix(type);
  const std::string lanes = type.is_vector()
                                ? fmt::format("{{{}}}", fmt::join(frame.registers(data), ", "))
                                : frame[data];
  if (is_store)
    return frame.line("{}st.{}.{} {}, {}", guard, space_of(access.root), shape, at, lanes);

  for (const std::string& lane : frame.registers(data)) {
    if (access.guard) frame.line("mov.{} {}, 0", bits_suffix(type), lane);
  }
  const bool is_fixed = space_of(access.root) == "global" && never_changes(access.root);
  frame.line("{}ld.{}{}.{} {}, {}", guard, space_of(access.root), is_fixed ? ".nc" : "", shape,
             lanes, at);
}

std::string atomic_operation(Opcode code, Type type) {
  switch (code) {
    case Opcode::atomic_compare_exchange: return fmt::format("cas.{}", bits_suffix(type));
    case Opcode::atomic_exchange: return fmt::format("exch.{}", bits_suffix(type));
    case Opcode::atomic_add:
      return fmt::format("add.{}{}", type.is_float() ? 'f' : 'u', type.bits());
    case Opcode::atomic_min:
    case Opcode::atomic_max: return fmt::format("{}.{}", info(applied_by(code)).name, suffix(type));
    default: return fmt::format("{}.{}", info(applied_by(code)).name, bits_suffix(type));
  }
}

void atomic(Frame& frame, const Op& op, const Access& access) {
  constexpr std::array orders{"relaxed", "acquire", "release", "acq_rel"};
  const Value data = op.result_count != 0 ? op.results[0] : op.operands[1];
  const Type type = frame.kernel.type(data);
  const std::string where =
      fmt::format("{}.{}.{}", orders.at(access.order),
                  access.root.space == CUBIST_SPACE_SHARED ? "cta" : "gpu", space_of(access.root));
  std::vector<std::string> sources{address(frame, access)};
  for (Value operand : operands(op).subspan(1)) sources.push_back(frame[operand]);
  if (code(op) == Opcode::atomic_store) {
    return frame.line("st.{}.{} {}", where, suffix(type), fmt::join(sources, ", "));
  }
  const bool is_load = code(op) == Opcode::atomic_load;
  frame.line("{}.{}.{} {}, {}", is_load ? "ld" : "atom", where,
             is_load ? suffix(type) : atomic_operation(code(op), type), frame[data],
             fmt::join(sources, ", "));
}

}  // namespace

std::string address_in(Frame& frame, std::uint64_t root, Value index, std::uint64_t stride) {
  const bool is_wide_index = frame.kernel.type(index).bits() == 64;
  const bool is_shared = frame.kernel.roots()[root].space == CUBIST_SPACE_SHARED;
  std::string at = frame.new_register(is_shared ? Scalar::u32 : Scalar::u64), steps = frame[index];
  if (is_shared && is_wide_index) {
    frame.line("cvt.u32.u64 {}, {}", at, steps);
    steps = at;
  }
  frame.line("mad.{} {}, {}, {}, {}",
             is_shared       ? "lo.u32"
             : is_wide_index ? "lo.u64"
                             : "wide.u32",
             at, steps, stride, frame.roots[root]);
  return at;
}

std::string tile_address(Frame& frame, std::uint64_t root, cubist_tile_form tile,
                         const Value* first, std::uint32_t more_columns) {
  std::string at = address_in(frame, root, first[0], 1);
  const std::string byte = frame.new_register(Scalar::u32), panel = frame.new_register(Scalar::u32);
  const std::uint32_t size = element_of(tile).bytes();
  frame.line("mad.lo.u32 {}, {}, {}, {}", byte, frame[first[1]], size, more_columns * size);
  if (tile.swizzle != 0) {
    frame.line("shr.u32 {}, {}, {}", panel, byte, std::countr_zero(tile.swizzle));
    frame.line("mad.lo.u32 {0}, {1}, {2}, {0}", byte, panel, tile.pitch - tile.swizzle);
  }
  frame.line("add.u32 {0}, {0}, {1}", at, byte);
  return at;
}

void emit_fence(Frame& frame, const Op& op) {
  frame.line("fence.acq_rel.{}", attribute(op, "scope") == CUBIST_SCOPE_CUBE ? "cta" : "gpu");
}

void emit_access(Frame& frame, const Op& op) {
  const Access access = frame.kernel.access(op);
  is_atomic(code(op)) ? atomic(frame, op, access) : load_or_store(frame, op, access);
}

}  // namespace cubist::cuda
