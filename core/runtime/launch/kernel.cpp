// The public Kernel.
#include "ir/fail.hpp"
#include "ir/text.hpp"
#include "runtime/launch/kernel_value.hpp"
#include "runtime/os/files.hpp"
#include "runtime/os/shelter.hpp"
#include "trace/tracer.hpp"

#include <cubist/trace/layouts.hpp>

namespace cubist {
namespace {

using cubist::detail::trace::Tracer;
using ir::ParameterKind;
using runtime::KernelValue;
using runtime::sheltered;
using Kind = Kernel::Parameter::Kind;

static_assert(static_cast<Kind>(ParameterKind::tensor_map) == Kind::tensor_map);

/// The kernel assumes the best of its memory. A launch that has less relaxes it.
std::shared_ptr<const KernelValue> trace_value(runtime::tracing::Signature signature,
                                               const std::function<void()>& body) {
  std::vector<ir::Parameter> parameters(signature.parameters.begin(), signature.parameters.end());
  for (ir::Parameter& parameter : parameters) {
    parameter.regularity = {.is_regular = parameter.kind == ParameterKind::tensor_map};
    if (parameter.has_memory() && parameter.struct_size == 0)
      parameter.align = parameter.best_align();
  }
  signature.parameters = parameters;
  signature.shape.is_unaliased = true;
  return sheltered("tracing", [&] {
    return std::make_shared<const KernelValue>(runtime::trace_variants(signature, body));
  });
}

std::shared_ptr<const KernelValue> parse_value(std::string_view text, const std::string& file) {
  return sheltered("loading a kernel", [&] {
    runtime::Variants variants = runtime::parse_variants(text, file);
    if (!variants[0].interface) {
      fail(
          ErrorCode::invalid_kernel,
          "{}: this IR text has no typed parameters, so it can be compiled but not launched; it is "
          "lowered or of version 1, so trace the kernel again and save that",
          file);
    }
    return std::make_shared<const KernelValue>(std::move(variants));
  });
}

/// One that takes any tensor of its rank, but for what the signature rules out.
ir::TensorKind tensor_kind_of(const Kernel::Parameter& given, bool is_large) {
  const auto rank = static_cast<u8>(given.rank);
  if (given.kind != Kind::tensor) return {.rank = rank, .is_contiguous = given.is_contiguous};
  const bool is_contiguous = given.is_contiguous || rank == 0;
  return {
      .rank = rank,
      .is_contiguous = is_contiguous,
      .has_unit_stride = is_contiguous && rank > 0,
      .run_count = is_contiguous ? u8{0} : rank,
      .is_wide = is_large,
      .has_huge_count = is_large,
      .huge_extents = static_cast<u8>(is_large && rank == 1 ? 1 : 0),
      .huge_strides = static_cast<u8>(is_large ? (1U << std::min<u32>(rank, max_rank)) - 1 : 0)};
}

ir::Parameter parameter_of(const Kernel::Signature& signature, std::size_t index) {
  const Kernel::Parameter& given = signature.parameters[index];
  // A number that does not fit stays too large, and so is refused.
  const auto byte = [](u32 number) { return std::min<u32>(number, UINT8_MAX); };
  Kernel::Parameter clamped = given;
  clamped.rank = byte(given.rank);
  ir::Parameter parameter{.scalar = given.type,
                          .kind = static_cast<ParameterKind>(given.kind),
                          .width = static_cast<u8>(std::max(byte(given.width), 1U)),
                          .is_vector = given.width != 0,
                          .is_read_only = given.is_read_only && given.kind >= Kind::slice,
                          .tensor = tensor_kind_of(clamped, signature.is_large)};
  const std::string fault =
      given.struct_size != 0 ? "only a C++ function can take structs" : ir::fault_of(parameter);
  if (fault.empty()) return parameter;
  fail(ErrorCode::invalid_argument, "the signature of kernel {}: parameter {}: {}", signature.name,
       index, fault);
}

/// Says whether there were any.
bool drop_huge_numbers(std::vector<ir::Parameter>& parameters) {
  bool had_any = false;
  for (ir::Parameter& parameter : parameters) {
    had_any |= std::exchange(parameter.tensor.has_huge_count, false);
    parameter.tensor.huge_extents = parameter.tensor.huge_strides = 0;
  }
  return had_any;
}

struct SignatureName final : runtime::Named {
  explicit SignatureName(const Kernel::Signature& own) : signature(own) {}
  std::string name() const override { return signature.name; }
  const Kernel::Signature& signature;
};

const ir::Parameter& parameter_at(const Tracer& tracer, u32 index) {
  if (index < tracer.signature.parameters.size()) return tracer.signature.parameters[index];
  tracer.refuse(fmt::format("there is no parameter {}; the signature has {}, counted from 0", index,
                            tracer.signature.parameters.size()));
}

}  // namespace

void Kernel::Inputs::require(u32 index, const Parameter& wanted, Where where) {
  const Tracer& tracer = Tracer::at(where);
  const ir::Parameter& own = parameter_at(tracer, index);
  const auto refuse = [&](const std::string& cure) {
    tracer.refuse(fmt::format("parameter {} is a {}; {}", index, to_string(own), cure));
  };
  constexpr std::array types{"a Val", "a Divisor", "a Slice", "a Tensor or a View", "a TensorMap"};
  if (own.kind != static_cast<ParameterKind>(wanted.kind))
    refuse(fmt::format("get it as {}", types.at(static_cast<u8>(own.kind))));
  if (wanted.type != ElementType{} && wanted.type != own.scalar)
    refuse("name that type, or a placeholder");
  if ((wanted.width != 0) != own.is_vector)
    refuse(own.is_vector ? "its elements are Vecs" : "its elements are not Vecs");
  if (own.is_read_only && !wanted.is_read_only)
    refuse("it is read-only, so make its elements const");
  if (wanted.rank != 0 && wanted.rank != own.tensor.rank)
    refuse(fmt::format("its rank is {}", own.tensor.rank));
}

cubist::detail::trace::StoragePointer Kernel::Inputs::storage(u32 index, Parameter wanted,
                                                              ElementType type, Where where) {
  using namespace cubist::detail::trace;
  const ir::Parameter& own = parameter_at(Tracer::at(where), index);
  const bool is_tensor = own.kind == ParameterKind::tensor;
  if (is_tensor) wanted.kind = Kind::tensor;
  wanted.type = own.scalar;
  require(index, wanted, where);
  return converted_storage(is_tensor ? tensor_elements(*tensor_parameter(index))
                                     : slice_storage(slice_parameter(index), where),
                           own.scalar, type);
}

Kernel Kernel::traced(const Device& device, const Grid& grid, const cubist::detail::Call& call) {
  const runtime::FunctionSource source(call);
  const auto example = std::make_unique<runtime::Launch>(runtime::opened(device), grid, source);
  return Kernel(trace_value(example->signature(), [&] { call.trace(); }));
}

Kernel Kernel::trace(const Device& device, const Signature& signature,
                     const std::function<void(const Inputs&)>& body) {
  if (signature.name.empty() || !body) {
    fail(ErrorCode::invalid_argument, "Kernel::trace: the kernel has no {}; give it one",
         body ? "name" : "body");
  }
  std::vector<ir::Parameter> parameters;
  for (std::size_t index = 0; index < signature.parameters.size(); ++index)
    parameters.push_back(parameter_of(signature, index));
  if (const std::string fault = ir::fault_of(parameters); !fault.empty()) {
    fail(ErrorCode::unsupported, "the signature of kernel {}: {}", signature.name, fault);
  }
  // No cubes fill any cluster, and make no launch large.
  Grid grid = signature.grid.unit_count ? units(0) : Grid{.cube_count = {0, 0, 0}};
  grid.cube_dim = signature.grid.cube_dim;
  grid.cluster_dim = signature.grid.cluster_dim;
  grid.checked = signature.grid.checked;
  runtime::tracing::LaunchShape shape =
      runtime::resolve(grid, {runtime::opened(device), SignatureName(signature)}).shape;
  shape.is_large = signature.is_large;
  const auto trace = [&] {
    return Kernel(trace_value({signature.name, shape, parameters, device.info().capabilities},
                              [&] { body(Inputs()); }));
  };
  try {
    return trace();
  } catch (const Error& error) {
    // A body that counts in 32 bits still takes every tensor whose numbers fit those.
    if (error.code() != ErrorCode::invalid_argument || !drop_huge_numbers(parameters)) throw;
  }
  return trace();
}

Kernel Kernel::load(const std::string& path) {
  return Kernel(parse_value(
      runtime::read_file(path, ErrorCode::invalid_argument, runtime::max_ir_bytes), path));
}

Kernel Kernel::parse(std::string_view text) { return Kernel(parse_value(text, "<text>")); }

void Kernel::save(const std::string& path) const {
  const std::string all = text();
  if (all.size() > runtime::max_ir_bytes) {
    fail(ErrorCode::unsupported,
         "saving kernel {}: its text has {} MiB, and a file may have {}; use a device loop, and "
         "unroll less",
         signature().name, all.size() >> 20, runtime::max_ir_bytes >> 20);
  }
  runtime::write_file(path, all, ErrorCode::invalid_argument);
}

std::string Kernel::text() const {
  return sheltered("printing a kernel", [&] {
    std::string all;
    for (const ir::Kernel& variant : value_->variants) all += ir::print(variant);
    return all;
  });
}

const Kernel::Signature& Kernel::signature() const { return value_->signature; }
const std::string& Kernel::hash() const { return value_->hash; }

void Kernel::launch(const Device& device, const Grid& grid,
                    std::span<const Argument> arguments) const {
  runtime::launch(runtime::opened(device), grid, *value_, arguments);
}

}  // namespace cubist
