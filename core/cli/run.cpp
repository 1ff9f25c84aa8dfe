// `cubist run`: launches a saved kernel on .npy files.
#include "commands.hpp"
#include "ir/builder.hpp"
#include "ir/fail.hpp"
#include "ir/scanner.hpp"
#include "npy.hpp"

#include <cubist/kernel.hpp>

#include <fmt/ranges.h>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>

#include <algorithm>
#include <chrono>
#include <cstring>

namespace cubist::cli {
namespace {

using ir::Scanner;
using Kind = Kernel::Parameter::Kind;
constexpr ErrorCode invalid = ErrorCode::invalid_argument;

bool has_memory(const Kernel::Parameter& parameter) { return parameter.kind >= Kind::slice; }
bool is_written(const Kernel::Parameter& parameter) {
  return has_memory(parameter) && !parameter.is_read_only;
}
Item item_of(const Kernel::Parameter& parameter) { return {parameter.type, parameter.struct_size}; }

std::string describe(const Kernel::Parameter& parameter) {
  const std::string type = parameter.struct_size != 0
                               ? fmt::format("structs of {} bytes", parameter.struct_size)
                               : ir::to_string(parameter.type);
  if (!has_memory(parameter)) return "a number of type " + type;
  return fmt::format(
      "an array of {}{}{}, which it {}", type,
      parameter.width > 1 ? fmt::format(" in vectors of {}", parameter.width) : "",
      parameter.kind == Kind::slice ? "" : fmt::format(" with {} axes", parameter.rank),
      parameter.is_read_only ? "reads" : "may write");
}

std::string usage_of(const Kernel::Signature& signature) {
  std::string text;
  for (u32 position = 1; const Kernel::Parameter& parameter : signature.parameters) {
    text += fmt::format("\n  {}: {}", position++, describe(parameter));
  }
  return text;
}

/// Such as "64x32".
std::optional<Dims> shape_in(const std::string& text) {
  std::vector<std::string> extents;
  boost::split(extents, text, boost::is_any_of("x,"));
  Dims shape;
  for (const std::string& extent : extents) {
    const auto number = Scanner::to_number<u64>(extent, 10);
    if (!number) return std::nullopt;
    shape.push_back(*number);
  }
  return shape;
}

Grid grid_of(const Kernel::Signature& signature, const RunOptions& options) {
  Grid grid = signature.grid;
  std::optional<Dims> counts = shape_in(grid.unit_count ? options.units : options.cubes);
  if (!counts || counts->size() > (grid.unit_count ? 1 : 3)) {
    fail(invalid, "kernel {} is launched by its number of {}; give {}, in digits", signature.name,
         grid.unit_count ? "units" : "cubes", grid.unit_count ? "--units N" : "--cubes X[,Y[,Z]]");
  }
  if (grid.unit_count) {
    grid.unit_count = (*counts)[0];
    return grid;
  }
  while (counts->size() < 3) counts->push_back(1);
  grid.cube_count = {(*counts)[0], (*counts)[1], (*counts)[2]};
  return grid;
}

std::optional<Kernel::Argument> number_in(std::string_view text, ElementType type) {
  if (text.starts_with(' ')) text.remove_prefix(1);
  if (type == ElementType::bool_ && (text == "true" || text == "false")) return text == "true";
  if (text.starts_with('+')) text.remove_prefix(1);
  if (type == ElementType::e2m1x2) {
    const auto bits = Scanner::to_number<u8>(text, 10);
    return bits ? std::optional<Kernel::Argument>(std::bit_cast<e2m1x2>(*bits)) : std::nullopt;
  }
  if (text.starts_with("0x")) return Scanner::to_number<u64>(text.substr(2), 16);
  if (ir::Type(type).is_float()) return Scanner::to_number<f64>(text, std::chars_format::general);
  if (text.starts_with('-')) return Scanner::to_number<i64>(text, 10);
  return Scanner::to_number<u64>(text, 10);
}

/// An array on the device, as bytes.
struct Loaded {
  Kernel::Parameter parameter;
  Dims shape;
  AnyBuffer bytes;

  /// A slice is cut into vectors whatever its shape, and a tensor along its last axis.
  bool fills_vectors() const {
    if (parameter.width <= 1) return true;
    if (parameter.kind != Kind::slice)
      return !shape.empty() && shape[shape.size() - 1] % parameter.width == 0;
    return bytes.size() / item_of(parameter).bytes() % parameter.width == 0;
  }

  Kernel::Argument argument() const {
    const Item item = item_of(parameter);
    const AnyBuffer buffer(item.type, {.allocation = bytes.bytes().allocation,
                                       .count = bytes.size() / item.bytes(),
                                       .lane_size = item.bytes()});
    const u32 width = std::max(parameter.width, 1U);
    if (parameter.kind == Kind::slice)
      return item.struct_size != 0 ? buffer : buffer.vectorized(width);
    return width == 1 ? buffer.tensor(shape) : buffer.tensor(shape).vectorized(width);
  }

  HostArray read() const {
    HostArray array{shape, std::string(bytes.size(), '\0')};
    bytes.read(std::as_writable_bytes(std::span(array.bytes)));
    return array;
  }
};

Loaded load(const Device& device, const Kernel::Parameter& parameter, const std::string& text) {
  if (const std::optional<Dims> shape = shape_in(text)) {
    u64 count = item_of(parameter).bytes();
    for (const u64 extent : *shape) {
      if (__builtin_mul_overflow(count, extent, &count))
        fail(invalid, "{}: no memory is that large", text);
    }
    return {parameter, *shape, device.zeros(ElementType::u8, count)};
  }
  const HostArray array = read_npy(text, item_of(parameter));
  const AnyBuffer bytes = device.alloc(ElementType::u8, array.bytes.size());
  bytes.write(std::as_bytes(std::span(array.bytes)));
  return {parameter, array.shape, bytes};
}

void print_first_values(std::size_t position, const Loaded& loaded) {
  constexpr std::size_t most_shown = 8;
  const Item item = item_of(loaded.parameter);
  const ir::Type type = item.type;
  const HostArray array = loaded.read();
  std::vector<std::string> values;
  for (std::size_t at = 0; at < array.bytes.size() && values.size() < most_shown;
       at += type.bytes()) {
    u64 bits = 0;
    std::memcpy(&bits, &array.bytes[at], type.bytes());
    const double real = type.is_float() ? ir::float_value(type, bits) : 0;
    values.push_back(type.is_signed()    ? fmt::to_string(type.extend(bits))
                     : !type.is_float()  ? fmt::to_string(bits)
                     : type.bits() == 64 ? fmt::to_string(real)
                                         : fmt::to_string(static_cast<float>(real)));
  }
  if (array.bytes.size() > most_shown * type.bytes()) values.emplace_back("...");
  fmt::print("argument {}: {}[{}] = {}{}\n", position,
             item.struct_size != 0 ? "struct" : ir::to_string(type), fmt::join(array.shape, ", "),
             item.struct_size != 0 ? "the bytes " : "", fmt::join(values, " "));
}

/// In graphs, so that a short kernel is not timed by the host's launches.
void print_time(const Device& device, const std::function<void()>& launch) {
  constexpr double least_seconds = 0.02;
  constexpr u32 most_launches = 1024, rounds = 9;
  device.on_print([](std::string_view /*text*/) {});
  const auto seconds_of = [&](const Graph& graph) {
    const auto start = std::chrono::steady_clock::now();
    graph.launch();
    device.wait();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  const double once = seconds_of(device.record(launch));
  const auto count = static_cast<u32>(std::clamp<double>(least_seconds / once, 1, most_launches));
  const Graph graph = device.record([&] {
    for (u32 i = 0; i < count; ++i) launch();
  });
  seconds_of(graph);
  std::array<double, rounds> micros{};
  for (double& time : micros) time = seconds_of(graph) / count * 1e6;
  std::ranges::sort(micros);
  fmt::print(
      "{:.2f} us for each launch on {} (the median of {} rounds of {}; from {:.2f} to {:.2f})\n",
      micros[rounds / 2], device.info().id, rounds, count, micros.front(), micros.back());
}

}  // namespace

void run_kernel(const Config& config, const RunOptions& options) {
  const Kernel kernel = Kernel::load(options.file);
  const Kernel::Signature& signature = kernel.signature();
  const std::vector<Kernel::Parameter>& parameters = signature.parameters;
  if (options.arguments.size() != parameters.size()) {
    fail(invalid,
         "kernel {} takes {} arguments, and has been given {}. An array is a .npy file, or a shape "
         "such as 64x32 for zeros:{}",
         signature.name, parameters.size(), options.arguments.size(), usage_of(signature));
  }
  const auto written_count =
      static_cast<std::size_t>(std::ranges::count_if(parameters, is_written));
  if (options.outputs.size() > written_count) {
    fail(invalid, "--output is given {} times, and kernel {} writes {} arrays:{}",
         options.outputs.size(), signature.name, written_count, usage_of(signature));
  }
  const Grid grid = grid_of(signature, options);
  const Device device =
      options.device.empty() ? Device::select(config) : Device::open(options.device, config);

  std::vector<Kernel::Argument> arguments;
  std::vector<std::pair<std::size_t, Loaded>> written;
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    const std::string& text = options.arguments[index];
    if (has_memory(parameters[index])) {
      const Loaded loaded = load(device, parameters[index], text);
      if (!loaded.fills_vectors()) {
        fail(invalid,
             "argument {} has the shape [{}], which is no whole number of vectors of {}; pad it",
             index + 1, fmt::join(loaded.shape, ", "), parameters[index].width);
      }
      arguments.push_back(loaded.argument());
      if (is_written(parameters[index])) written.emplace_back(index + 1, loaded);
    } else if (const auto number = number_in(text, parameters[index].type)) {
      arguments.push_back(*number);
    } else {
      fail(invalid, "argument {} is {:?}; give {}", index + 1, text, describe(parameters[index]));
    }
  }

  const auto launch = [&] { kernel.launch(device, grid, arguments); };
  launch();
  device.wait();
  for (std::size_t i = 0; i < written.size(); ++i) {
    const auto& [position, loaded] = written[i];
    if (i < options.outputs.size()) {
      write_npy(options.outputs[i], item_of(loaded.parameter), loaded.read());
    } else {
      print_first_values(position, loaded);
    }
  }
  if (!options.is_timed) return;
  try {
    print_time(device, launch);
  } catch (const Error& error) {
    fail(error.code(),
         "--time launches the kernel again on the arrays that it has written, and one of those "
         "launches failed: {}",
         error.what());
  }
}

}  // namespace cubist::cli
