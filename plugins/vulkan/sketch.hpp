// The plugin's own small kernels, which are written op by op and run once.
#pragma once

#include "device.hpp"

#include <cubist/sdk/ops.hpp>

#include <deque>
#include <span>

namespace cubist::vulkan {

/// Holds the arrays of a kernel for one plane. Root 0 is the memory at its first argument, and
/// root 1 is shared.
class Sketch {
 public:
  using Values = std::vector<cubist_value>;
  struct Attribute {
    sdk::AttributeName name;
    std::uint64_t value;
  };
  /// Those that are left out are 0.
  using Attributes = std::initializer_list<Attribute>;

  cubist_value new_value(cubist_scalar type);
  cubist_op& add(cubist_opcode code, const Values& operands, const Values& results,
                 const Attributes& attributes = {});
  cubist_value compute(cubist_opcode code, cubist_scalar type, const Values& operands,
                       const Attributes& attributes = {});

  std::string write(const spirv::Target& target, std::uint32_t argument_bytes) const;

  std::vector<cubist_op> ops;
  std::uint32_t shared_bytes = 0;

 private:
  std::vector<cubist_value_info> values_;
  std::deque<Values> lists_;
  std::deque<std::array<std::uint64_t, sdk::max_attributes>> attributes_;
};

/// Runs it on a copy of `memory`, whose address it puts first in `arguments`, and copies that back.
void run_once(const Device& device, std::string_view shader, std::uint32_t cube_count,
              std::span<std::byte> arguments, std::span<std::byte> memory);

}  // namespace cubist::vulkan
