// All the ops of the IR: those of the ABI, and then the core's own from ir/ops.def.
#pragma once

#include <cubist/sdk/ops.hpp>

#include <algorithm>

namespace cubist::ir {

using sdk::Family;
using sdk::info;
using sdk::Opcode;
using sdk::OpInfo;

enum class CoreOp : std::uint16_t {
  before_first = sdk::opcode_limit - 1,
#define CUBIST_CORE_OP(name, ...) name,
#include "ir/ops.def"
  limit
};

constexpr Opcode opcode(CoreOp op) { return static_cast<Opcode>(op); }
constexpr bool operator==(Opcode code, CoreOp op) { return code == opcode(op); }

inline constexpr auto core_ops = std::to_array({
#define CUBIST_CORE_OP(name, family, signature, types, attributes, effect, meaning)               \
  OpInfo{                                                                                         \
      opcode(CoreOp::name),   sdk::text_name(#name), signature, CUBIST_CLASS_##types, attributes, \
      CUBIST_EFFECT_##effect, CUBIST_SET_HOST,       meaning,   {Family::family}},
#include "ir/ops.def"
});

inline constexpr auto all_ops = [] {
  std::array<OpInfo, sdk::all_ops.size() + core_ops.size()> both{};
  std::ranges::copy(core_ops, std::ranges::copy(sdk::all_ops, both.begin()).out);
  return both;
}();

inline constexpr auto opcode_limit = static_cast<std::size_t>(CoreOp::limit);

constexpr const OpInfo& info(Opcode code) {
  return all_ops[sdk::op_rows<all_ops, opcode_limit>[static_cast<std::size_t>(code)]];
}

/// The SDK's tests, such as `is_tile_op`, are all false for such an op. Ask for its family instead.
constexpr bool is_core_op(Opcode code) { return !sdk::is_known(code); }

using AttributeName = sdk::BasicAttributeName<all_ops, opcode_limit>;

}  // namespace cubist::ir
