#include "ir/kernel.hpp"

#include "ir/fail.hpp"

#include <cubist/abi/plugin.h>

#include <algorithm>

namespace cubist::ir {

u64 Kernel::bytes_in(Space space) const {
  u64 end = 0;
  for (const Root& root : roots) {
    if (root.space == space) end = std::max(end, root.offset + root.size);
  }
  return end;
}

Value Kernel::add_value(Type type) {
  types.push_back(type);
  return static_cast<Value>(types.size() - 1);
}

u32 Kernel::add_variable(Type type) {
  variables.push_back(type);
  return static_cast<u32>(variables.size() - 1);
}

u32 Kernel::add_root(Root root) {
  roots.push_back(std::move(root));
  return static_cast<u32>(roots.size() - 1);
}

std::vector<std::string_view> names_of_features(u64 features) {
  std::vector<std::string_view> names;
  for (const auto& [name, feature] : feature_names) {
    if ((features & static_cast<u64>(feature)) != 0) names.push_back(name);
  }
  return names;
}

u64 features_of(const Kernel& kernel, const Op& op) {
  const auto is_f64 = [&](Value value) { return kernel.types[value].scalar == Scalar::f64; };
  u64 features = info(op.code).facts.features;
  if (std::ranges::any_of(op.operands, is_f64) || std::ranges::any_of(op.results, is_f64)) {
    features |= CUBIST_FEATURE_F64;
  }
  if (is_atomic(op.code) && type_of(kernel, op)->bits() == 64) {
    const bool is_shared = kernel.roots[op.root()].space == Space::shared;
    features |= is_shared ? CUBIST_FEATURE_SHARED_ATOMIC64 : CUBIST_FEATURE_GLOBAL_ATOMIC64;
  }
  return features;
}

bool can_have(Precision precision, Opcode code, Type result) {
  if (precision == Precision::standard) return true;
  if (precision == Precision::strict) {
    return result.is_float() && (code == Opcode::add || code == Opcode::sub || code == Opcode::mul);
  }
  return code == Opcode::fdiv || code == Opcode::sqrt || is_math(code) || code == CoreOp::block_dot;
}

std::optional<Type> type_of(const Kernel& kernel, const Op& op) {
  const std::string_view signature = info(op.code).signature;
  const std::size_t position = signature.find('T');
  if (position < signature.find('>')) return kernel.types[op.operands[position]];
  if (op.results.empty()) return std::nullopt;
  return kernel.types[op.result()];
}

const sdk::AttributeNames& attribute_names(Opcode code) {
  static constexpr auto names = [] {
    std::array<sdk::AttributeNames, opcode_limit> by_code;
    for (const OpInfo& op : all_ops) {
      by_code[static_cast<std::size_t>(op.code)] = sdk::AttributeNames(op.attributes);
    }
    return by_code;
  }();
  return names[static_cast<std::size_t>(code)];
}

std::span<const u8> root_attributes(Opcode code) {
  struct Places {
    std::array<u8, sdk::max_attributes> list;
    u8 count;
  };
  static constexpr auto places = [] {
    std::array<Places, opcode_limit> by_code{};
    for (const OpInfo& op : all_ops) {
      const sdk::AttributeNames names(op.attributes);
      auto& [list, count] = by_code[static_cast<std::size_t>(op.code)];
      for (std::size_t place = 0; place < names.size(); ++place) {
        if (names[place].ends_with("root"))
          list[count++] = static_cast<u8>(place);  // the rule of ops.def
      }
    }
    return by_code;
  }();
  const auto& [list, count] = places[static_cast<std::size_t>(code)];
  return {list.data(), count};
}

std::string to_string(Type type) {
  const std::string_view name = info(type.scalar).name;
  if (type.is_block()) return fmt::format("{}[{}x{}]", name, type.rows, type.columns);
  return type.is_vector() ? fmt::format("{}x{}", name, type.lanes) : std::string(name);
}

std::string_view to_string(Space space) {
  constexpr std::array<std::string_view, 4> names{"global", "shared", "local", "constant"};
  return names.at(static_cast<std::size_t>(space) - 1);
}

void refuse_op_count(Location location) {
  fail(ErrorCode::unsupported,
       "{}the kernel has more than {} ops; make a long C++ loop, which is unrolled, a device loop "
       "with range(n), or split the kernel",
       message_prefix(location), max_ops);
}

std::string message_prefix(Location location) {
  return location.line == 0 ? "" : fmt::format("{}:{}: ", location.file, location.line);
}

bool contains(const Op& op, Opcode code) {
  return op.code == code || std::ranges::any_of(op.regions, [&](const Region& region) {
           return std::ranges::any_of(region.ops,
                                      [&](const Op& inner) { return contains(inner, code); });
         });
}

bool has_blocks(const Kernel& kernel) {
  bool found = false;
  walk(kernel.body, [&](const Op& op) { found |= op.family() == Family::block; });
  return found;
}

void erase_ops(Kernel& kernel, Opcode code) {
  const auto erase_in = [&](Region& region) {
    std::erase_if(region.ops, [&](const Op& op) { return op.code == code; });
  };
  erase_in(kernel.body);
  walk(kernel.body, [&](Op& op) { std::ranges::for_each(op.regions, erase_in); });
}

std::vector<u32> count_uses(const Kernel& kernel) {
  std::vector<u32> uses(kernel.types.size());
  walk(kernel.body, [&](const Op& op) {
    for (Value operand : op.operands) ++uses[operand];
    for (const Region& region : op.regions) {
      for (Value yielded : region.yields) ++uses[yielded];
    }
  });
  return uses;
}

std::vector<std::optional<u64>> find_constants(const Kernel& kernel) {
  std::vector<std::optional<u64>> constants(kernel.types.size());
  walk(kernel.body, [&](const Op& op) {
    if (op.code == Opcode::constant) constants[op.result()] = op.attribute("bits");
  });
  return constants;
}

}  // namespace cubist::ir
