// LLVM must assume that a sum of 32-bit terms wraps, and so extends each index by itself. But an
// active lane's index is below 2^31, so small terms can be added after the extension. Neighbours
// then share the rest, and the small terms become part of their instructions.
#include "emit.hpp"

#include <algorithm>

namespace cubist::cpu {

using namespace sdk;

namespace {

constexpr std::int64_t small_limit = 1 << 20;
/// What may be added after the extension, constants aside. The start of a slice is within this.
constexpr std::uint64_t most_added = 1 << 30;

/// If it is plain to see, the most that lane 0 has.
std::optional<std::uint64_t> highest(const Reader& kernel, Value value, int depth = 5) {
  const Op* op = kernel.maker(value);
  const Type type = kernel.type(value);
  if (op == nullptr || depth == 0 || (type != Type(Scalar::u32) && type != Type(Scalar::u64)))
    return std::nullopt;
  const auto of = [&](std::size_t place) {
    return highest(kernel, op->operands[place], depth - 1);
  };
  switch (code(*op)) {
    case Opcode::constant: return attribute(*op, "bits");
    case Opcode::argument:
      return attribute(*op, "max") != 0 ? std::optional(attribute(*op, "max")) : std::nullopt;
    case Opcode::convert: return of(0);
    case Opcode::min: {
      const auto a = of(0), b = of(1);
      return a && b ? std::min(a, b) : a ? a : b;
    }
    case Opcode::lane_id: return 0;
    case Opcode::plane_id: return kernel->plane_count;
    case Opcode::unit_id: return kernel->plane_count * kernel->plane_dim;
    case Opcode::and_: return kernel.constant(op->operands[1]);
    case Opcode::shr_unchecked: return kernel.constant(op->operands[1]) ? of(0) : std::nullopt;
    case Opcode::mul: {
      const auto a = of(0), b = of(1);
      return a && b && *a < small_limit && *b < small_limit ? std::optional(*a * *b) : std::nullopt;
    }
    default: return std::nullopt;
  }
}

struct Terms {
  std::vector<Value> large, small;
  std::int64_t constant = 0;
  std::uint64_t room = most_added;
};

void collect(const Frame& frame, Value value, Terms& terms, int depth = 5) {
  const Reader& kernel = frame.kernel;
  const Op* op = kernel.maker(value);
  const auto is_word = [&](Value part) {
    return frame.strides.of(part) && kernel.type(part).is_integer() &&
           kernel.type(part).bits() == 32;
  };
  const std::int64_t number =
      static_cast<std::int32_t>(kernel.constant(value).value_or(small_limit));
  if (number > -small_limit && number < small_limit) {
    terms.constant += number;
  } else if (const std::uint64_t most = highest(kernel, value).value_or(UINT64_MAX);
             most <= terms.room) {
    terms.room -= most;
    terms.small.push_back(value);
  } else if (op != nullptr && depth > 0 &&
             (code(*op) == Opcode::add || code(*op) == Opcode::convert) &&
             std::ranges::all_of(operands(*op), is_word) && !frame.is_from_elsewhere(value)) {
    for (const Value part : operands(*op)) collect(frame, part, terms, depth - 1);
  } else {
    terms.large.push_back(value);
  }
}

}  // namespace

llvm::Value* first_index(Frame& frame, const Access& access) {
  Builder& out = frame.out;
  if (frame.kernel.type(access.index).bits() == 64) return frame.get(access.index);
  if (frame.strides.is_for_one_lane)
    return out.CreateZExt(frame.get(access.index), out.getInt64Ty());
  Terms terms;
  collect(frame, access.index, terms);
  // An index of bytes may be near 2^31, so nothing must be taken from it afterwards.
  const std::int64_t bias = access.stride == 1 ? 32 * small_limit : 0;
  llvm::Value* large = out.getInt32(static_cast<std::uint32_t>(-bias));
  for (const Value term : terms.large) large = out.CreateAdd(large, frame.get(term));
  llvm::Value* index = out.CreateSExt(large, out.getInt64Ty());
  for (const Value term : terms.small)
    index = out.CreateAdd(index, out.CreateZExt(frame.get(term), out.getInt64Ty()));
  return out.CreateAdd(index, out.getInt64(static_cast<std::uint64_t>(terms.constant + bias)));
}

// A u32 is extended by its sign: that of an active lane is below 2^31, and lane 0's may lie before
// the root.
llvm::Value* address_of(const Frame& frame, const Access& access, llvm::Value* index) {
  Builder& out = frame.out;
  const auto bytes = [&](std::uint64_t count) {
    return llvm::ArrayType::get(out.getInt8Ty(), count);
  };
  const bool is_local = access.root.space == CUBIST_SPACE_LOCAL;
  const std::uint64_t copies = is_local ? frame.plane_dim : 1;
  llvm::Value* base = frame.inputs.roots[access.root_index];
  if (is_local) base = out.CreateGEP(bytes(frame.local_stride()), base, frame.plane_id());
  base = out.CreateConstGEP1_64(out.getInt8Ty(), base, access.offset * copies);
  return out.CreateGEP(bytes(access.stride * copies), base, index);
}

bool is_adjacent(const Frame& frame, const Access& access, Type type) {
  const auto stride = frame.strides.of(access.index);
  if (access.root.space == CUBIST_SPACE_LOCAL) return stride == 0;
  return static_cast<std::uint64_t>(stride.value_or(0)) * access.stride == type.bytes();
}

}  // namespace cubist::cpu
