#include "runtime/launch/kernel_value.hpp"

#include "ir/fingerprint.hpp"
#include "ir/text.hpp"
#include "trace/literal.hpp"

#include <fmt/ranges.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace cubist::runtime {
namespace {

using ir::ParameterKind;

Kernel::Signature signature_of(const ir::Kernel& kernel) {
  const ir::Interface& interface = *kernel.interface;
  Kernel::Signature signature{.name = kernel.name,
                              .grid = {.cube_dim = kernel.cube_dim,
                                       .cluster_dim = kernel.cluster_dim,
                                       .checked = !interface.is_unchecked},
                              .is_large = interface.is_large};
  if (interface.counts_units) signature.grid.unit_count = 0;
  for (const ir::Parameter& parameter : interface.parameters) {
    signature.parameters.push_back({.kind = static_cast<Kernel::Parameter::Kind>(parameter.kind),
                                    .type = parameter.scalar,
                                    .is_read_only = parameter.is_read_only,
                                    .rank = parameter.tensor.rank,
                                    .is_contiguous = parameter.tensor.is_contiguous,
                                    .width = parameter.is_vector ? parameter.width : 0U,
                                    .struct_size = parameter.struct_size});
  }
  return signature;
}

std::string hash_of(const Variants& variants) {
  std::set<std::string> texts;  // so that the device that traced it does not matter
  for (const ir::Kernel& kernel : variants) texts.insert(ir::print(kernel, false));
  return digest_of(fmt::to_string(fmt::join(texts, "")));
}

std::array<u64, 2> identity_of(const Variants& variants) {
  std::string bytes;
  for (const ir::Kernel& kernel : variants) bytes += ir::fingerprint(kernel);
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

std::string text_of(Dim3 size) { return fmt::format("{} x {} x {}", size.x, size.y, size.z); }

constexpr std::string_view large_cure =
    "trace it with such a launch, or with is_large in its signature";

/// What keeps a kernel for tensors of one kind from taking this one; empty if nothing does.
std::string fault_of(const detail::TensorBytes& tensor, const ir::TensorKind& wanted) {
  const ir::TensorKind given = kind_of(tensor);
  if ((given.is_wide && !wanted.is_wide) || (given.has_huge_count && !wanted.has_huge_count) ||
      (given.huge_extents & ~wanted.huge_extents) != 0 ||
      (given.huge_strides & ~wanted.huge_strides) != 0) {
    return fmt::format(
        "has a size or a stride past those that the kernel was traced for; {}",
        wanted.is_wide
            ? "trace it with such a tensor, and count in 64 bits, as with len64() and stride64()"
            : large_cure);
  }
  const bool has_steps = given.rank > 0 && !given.has_unit_stride &&
                         tensor.shape[given.rank - 1U] > 1 && tensor.count() != 0;
  const bool has_gaps =
      !given.is_contiguous && (wanted.is_contiguous || given.run_count > wanted.run_count);
  if (!has_gaps && !(has_steps && wanted.has_unit_stride)) return "";
  return fmt::format(
      "has the strides {{{}}}, and the kernel was traced for {}; copy the tensor, or trace the "
      "kernel with one like it",
      fmt::join(tensor.strides, ", "),
      wanted.is_contiguous ? "a contiguous tensor"
      : has_gaps           ? fmt::format("one whose axes merge into {}", wanted.run_count)
                           : "one whose last stride is 1");
}

class ValueSource final : public Source {
 public:
  ValueSource(const KernelValue& kernel, std::span<const Kernel::Argument> arguments,
              const OpenDevice& device)
      : kernel_(kernel), arguments_(arguments), refusals_{device, *this} {}

  u64 identity() const override { return kernel_.identity[0]; }
  std::string name() const override { return kernel_.signature.name; }

  void bind(Arguments& to) const override {
    const std::vector<ir::Parameter>& parameters = kernel_.interface().parameters;
    if (arguments_.size() != parameters.size()) refuse_count();
    to.add_to_identity(kernel_.identity[1]);
    for (std::size_t index = 0; index < parameters.size(); ++index) {
      to.next_argument();
      bind(to, parameters[index], arguments_[index]);
    }
  }

  ir::Kernel specialise(const tracing::Signature& signature,
                        tracing::Scrutiny /*scrutiny*/) const override {
    if (signature.shape.is_large && !kernel_.signature.is_large) {
      refuse(fmt::format(
          "it has 2 GiB in a buffer or 2^31 units, and the kernel's indices have 32 bits; {}",
          large_cure));
    }
    ir::Kernel kernel =
        variant_for(kernel_.variants, signature.capabilities, refusals_.device.info.id);
    relax(kernel, signature);
    return kernel;
  }

  /// The grid, with the kernel's own cube where `units(n)` leaves that open.
  Grid fitted(Grid grid) const {
    const Grid& own = kernel_.signature.grid;
    if (grid.unit_count.has_value() != own.unit_count.has_value()) {
      refuse(own.unit_count ? "the kernel was traced for units(n); launch it with that"
                            : fmt::format("the kernel was traced for whole cubes, not for "
                                          "units(n); give a cube_count, and a cube_dim of {}",
                                          text_of(own.cube_dim)));
    }
    if (grid.unit_count && grid.cube_dim.x == 0) grid.cube_dim.x = own.cube_dim.x;
    if (grid.cube_dim != own.cube_dim) refuse_size("cube_dim", grid.cube_dim, own.cube_dim);
    if (grid.cluster_dim != own.cluster_dim)
      refuse_size("cluster_dim", grid.cluster_dim, own.cluster_dim);
    if (grid.checked && !own.checked) {
      refuse(
          "the kernel was traced without bounds checks; launch it with grid.unchecked(), or trace "
          "it with them");
    }
    grid.retraces = grid.warns_of_recompiles = false;
    return grid;
  }

 private:
  [[noreturn]] void refuse(const std::string& message) const {
    refusals_.refuse(ErrorCode::invalid_argument, message);
  }

  [[noreturn]] void refuse_size(std::string_view field, Dim3 given, Dim3 own) const {
    refuse(fmt::format("its {} is {}, and the kernel was traced for {}; give that", field,
                       text_of(given), text_of(own)));
  }

  [[noreturn]] void refuse_count() const {
    std::vector<std::string> names;
    for (const ir::Parameter& parameter : kernel_.interface().parameters)
      names.push_back(to_string(parameter));
    refuse(fmt::format("the kernel takes {} argument{}, and is given {}; pass one for each of ({})",
                       names.size(), names.size() == 1 ? "" : "s", arguments_.size(),
                       fmt::join(names, ", ")));
  }

  [[noreturn]] static void refuse_kind(const Arguments& to, const ir::Parameter& parameter,
                                       std::string_view given,
                                       std::string_view cure = "pass that") {
    to.refuse_argument(
        fmt::format("is {}, and its parameter is a {}; {}", given, to_string(parameter), cure));
  }

  static void require_elements(const Arguments& to, const ir::Parameter& parameter,
                               ElementType type, const detail::Bytes& bytes) {
    const u32 lane_size =
        parameter.struct_size != 0 ? parameter.struct_size : size_of(parameter.scalar);
    if (type != parameter.scalar || bytes.lane_size != lane_size) {
      refuse_kind(to, parameter,
                  bytes.lane_size != size_of(type)
                      ? fmt::format("a buffer of structs of {} bytes", bytes.lane_size)
                      : "a buffer of " + ir::to_string(type));
    }
    if (bytes.width != parameter.width) {
      refuse_kind(to, parameter, fmt::format("a buffer of width {}", bytes.width),
                  fmt::format("pass vectorized({})", parameter.width));
    }
  }

  void bind(Arguments& to, const ir::Parameter& parameter, const Kernel::Argument& argument) const {
    if (const auto* number = std::get_if<detail::Literal>(&argument.held())) {
      if (parameter.has_memory()) refuse_kind(to, parameter, "a number");
      if (ir::Type(parameter.scalar).is_packed() != (number->format == ir::Scalar::e2m1x2)) {
        refuse_kind(to, parameter, "a number of another type");
      }
      return to.add_number(parameter.kind, parameter.scalar, *number);
    }
    if (!parameter.has_memory()) refuse_kind(to, parameter, "a buffer", "pass a number");
    to.next_parameter() = parameter;
    if (const auto* buffer = std::get_if<AnyBuffer>(&argument.held())) {
      require_elements(to, parameter, buffer->type(), buffer->bytes());
      if (parameter.kind == ParameterKind::slice) return to.add_memory(buffer->bytes(), nullptr);
      return bind_tensor(to, parameter, made_.emplace_front(buffer->bytes(), Dims{buffer->size()}));
    }
    const auto& tensor = std::get<AnyTensorBuffer>(argument.held());
    require_elements(to, parameter, tensor.type(), tensor.bytes().bytes);
    if (parameter.kind != ParameterKind::slice) return bind_tensor(to, parameter, tensor.bytes());
    if (!tensor.is_contiguous())
      refuse_kind(to, parameter, "a tensor that is not contiguous", "pass a contiguous copy");
    to.add_memory(tensor.bytes().bytes, nullptr);
  }

  static void bind_tensor(Arguments& to, const ir::Parameter& parameter,
                          const detail::TensorBytes& tensor) {
    if (tensor.shape.size() != parameter.tensor.rank) {
      to.refuse_argument(fmt::format("has rank {}, and its parameter has rank {}; reshape it",
                                     tensor.shape.size(), parameter.tensor.rank));
    }
    if (parameter.kind == ParameterKind::tensor) {
      if (const std::string fault = fault_of(tensor, parameter.tensor); !fault.empty())
        to.refuse_argument(fault);
    }
    to.add_memory(tensor.bytes, &tensor);
  }

  const KernelValue& kernel_;
  std::span<const Kernel::Argument> arguments_;
  Refusals refusals_;
  /// The tensors of one axis that buffers stand for.
  mutable std::forward_list<detail::TensorBytes> made_;
};

}  // namespace

KernelValue::KernelValue(Variants all)
    : variants(std::move(all)),
      signature(signature_of(first())),
      hash(hash_of(variants)),
      identity(identity_of(variants)) {}

void launch(OpenDevice& device, const Grid& grid, const KernelValue& kernel,
            std::span<const Kernel::Argument> arguments) {
  const ValueSource source(kernel, arguments, device);
  launch(device, source.fitted(grid), source);
}

}  // namespace cubist::runtime
