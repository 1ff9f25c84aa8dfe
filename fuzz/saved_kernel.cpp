// A saved kernel is refused, or loads, saves as it loaded, and takes or refuses any arguments.
#include "target.hpp"

#include <cubist/kernel.hpp>

namespace cubist::fuzz {
namespace {

using Kind = Kernel::Parameter::Kind;

/// With `is_awkward`, it is as unaligned and as strided as its parameter may allow.
Kernel::Argument argument_for(const Device& device, const Kernel::Parameter& parameter,
                              bool is_awkward) {
  if (parameter.kind < Kind::slice) return 3;
  const u32 width = std::max(parameter.width, 1U);
  const u32 skipped = is_awkward ? 1 : 0;
  Dims shape;
  for (u32 axis = 0; axis < parameter.rank; ++axis)
    shape.push_back(axis + 1 < parameter.rank ? 2 : 16 * width);
  u64 count = 1;
  for (const u64 extent : shape) count *= extent;
  if (parameter.kind == Kind::slice) count = u64{16} * width;
  const AnyBuffer buffer = device.alloc(parameter.type, count + skipped).slice(skipped, count);
  if (parameter.kind == Kind::slice) return buffer.vectorized(width);
  const AnyTensorBuffer tensor =
      width == 1 ? buffer.tensor(shape) : buffer.tensor(shape).vectorized(width);
  return is_awkward && parameter.rank > 1 ? tensor.slice(parameter.rank - 1, 0, 8) : tensor;
}

void check(std::string_view text) {
  std::optional<Kernel> kernel;
  try {
    kernel = Kernel::parse(text);
  } catch (const Error& error) {
    return require(error.code() != ErrorCode::internal, error.what());
  }
  const Kernel again = Kernel::parse(kernel->text());
  require(again == *kernel && again.text() == kernel->text(), "it does not load as it was saved");

  static const Device device = Device::open("cpu", Config::parse(R"({"cache": false})"));
  const Kernel::Signature& signature = kernel->signature();
  // It is compiled, and no cube runs, since a kernel may loop for ever or write anywhere.
  Grid grid = signature.grid;
  if (!grid.unit_count) grid.cube_count = {0, 0, 0};
  for (const bool is_awkward : {false, true}) {
    try {
      std::vector<Kernel::Argument> arguments;
      for (const Kernel::Parameter& parameter : signature.parameters) {
        arguments.push_back(argument_for(device, parameter, is_awkward));
      }
      kernel->launch(device, grid, arguments);
    } catch (const Error& error) {
      require(error.code() != ErrorCode::internal && error.code() != ErrorCode::plugin_failure,
              error.what());
    }
  }
}

}  // namespace
}  // namespace cubist::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  cubist::fuzz::check(cubist::fuzz::text_of(data, size));
  return 0;
}
