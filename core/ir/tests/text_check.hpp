// Tests of passes: IR text in, IR text out.
#pragma once

#include "ir/text.hpp"
#include "ir/verify.hpp"
#include "testing.hpp"

namespace cubist::testing {

/// A kernel of 64 units with a buffer as root 0, from the rest of its text.
inline ir::Kernel kernel_of(std::string_view rest) {
  return ir::parse("cubist-ir 1\nkernel \"test\" cube=64 arguments=64\nroot 0: global align=4\n" +
                   std::string(rest));
}

/// The names of values do not matter.
inline void check_pass(const std::function<void(ir::Kernel&)>& pass, std::string_view before,
                       std::string_view after) {
  ir::Kernel kernel = kernel_of(before);
  pass(kernel);
  ir::verify(kernel);
  kernel.plane_dim = 0;
  CHECK(ir::print(kernel, false) == ir::print(kernel_of(after), false));
}

inline std::size_t count_ops(const ir::Kernel& kernel, ir::Opcode code) {
  std::size_t count = 0;
  ir::walk(kernel.body, [&](const ir::Op& op) { count += op.code == code ? 1 : 0; });
  return count;
}

}  // namespace cubist::testing
