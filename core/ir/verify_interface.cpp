// The rules of parameters and messages, and of the roots and ops that name them.
#include "ir/fail.hpp"
#include "ir/kernel.hpp"

#include <algorithm>
#include <bit>

namespace cubist::ir {
namespace {

/// No kernel within `max_ops` uses more.
constexpr std::size_t max_messages = max_ops / 8;

const char* tensor_fault(const Parameter& parameter) {
  const TensorKind& tensor = parameter.tensor;
  const bool is_regular = parameter.regularity.is_regular != 0;
  const bool can_be_regular = parameter.kind == ParameterKind::tensor && !parameter.is_vector &&
                              tensor.rank >= 2 && tensor.rank <= max_tensor_map_rank;
  if (parameter.regularity != Regularity{} && !(can_be_regular && is_regular) &&
      !(parameter.kind == ParameterKind::tensor_map &&
        parameter.regularity == Regularity{.is_regular = 1})) {
    return "only a tensor map, or a tensor of scalars that has 2 to 5 axes, can be regular";
  }
  if (parameter.kind == ParameterKind::tensor_map) {
    if (parameter.is_vector) return "a tensor map holds scalars";
    return tensor == TensorKind{.rank = tensor.rank} && tensor.rank >= 1 &&
                   tensor.rank <= max_tensor_map_rank
               ? ""
               : "a tensor map has 1 to 5 axes, and says nothing of its strides";
  }
  if (parameter.kind != ParameterKind::tensor) {
    return tensor == TensorKind{} ? "" : "only a tensor has a rank and strides";
  }
  if (tensor.rank > max_tensor_rank) return "a tensor has at most 8 axes";
  if (tensor.has_unit_stride && tensor.rank == 0) return "a tensor with no axis has no stride";
  if (tensor.is_contiguous != (tensor.run_count == 0) || tensor.run_count > tensor.rank) {
    return "a tensor is contiguous, or has from one run to one for each axis";
  }
  const bool is_huge =
      tensor.has_huge_count || tensor.huge_extents != 0 || tensor.huge_strides != 0;
  return is_huge && !tensor.is_wide ? "a tensor that has huge numbers must be wide" : "";
}

std::string alignment_fault(const Parameter& parameter) {
  if (!parameter.has_memory()) return parameter.align == 0 ? "" : "a number has no alignment";
  const bool is_known =
      parameter.struct_size != 0
          ? std::has_single_bit(parameter.align) && parameter.align <= max_vector_alignment &&
                parameter.struct_size % parameter.align == 0
          : parameter.align == parameter.best_align() || parameter.align == parameter.least_align();
  if (!is_known) {
    return parameter.struct_size != 0
               ? "its alignment must be a power of two up to 16 that divides its size"
               : fmt::format(
                     "its alignment must be that of a lane, or of an element up to 16; write "
                     "align={}",
                     parameter.best_align());
  }
  return parameter.regularity.is_regular != 0 && parameter.align != parameter.best_align()
             ? "a regular tensor map is aligned to 16"
             : "";
}

class InterfaceVerifier {
 public:
  explicit InterfaceVerifier(const Kernel& kernel)
      : kernel_(kernel), interface_(*kernel.interface) {}

  void run() {
    verify_declarations();
    const Packing packing(interface_);
    std::set<u32> addresses;
    for (const Root& root : kernel_.roots) {
      verify_root(root, packing);
      // A launch marks roots as unaliased by their parameters.
      require(!root.address || addresses.insert(root.address->bits()).second,
              "two roots have one address");
    }
    walk(kernel_.body, [&](const Op& op) {
      if (op.code == CoreOp::parameter) verify_read(op, packing);
      if (sdk::is_tensor_copy(op.code)) verify_tensor_copy(op);
    });
  }

 private:
  void require(bool holds, std::string_view rule, Location location = {}) const {
    if (!holds)
      fail(ErrorCode::invalid_kernel, "{}kernel {}: {}", message_prefix(location), kernel_.name,
           rule);
  }

  void verify_declarations() const {
    const std::vector<Parameter>& parameters = interface_.parameters;
    require(kernel_.argument_bytes == 0, "it has parameters, so it gives no size of its arguments");
    for (std::size_t index = 0; index < parameters.size(); ++index) {
      std::string fault = fault_of(parameters[index]);
      if (fault.empty()) fault = alignment_fault(parameters[index]);
      if (!fault.empty()) require(false, fmt::format("parameter {}: {}", index, fault));
    }
    const std::string fault = fault_of(parameters);
    require(fault.empty(), fault);
    for (const auto& [index, width] : interface_.narrow_forms.lengths) {
      require(index < parameters.size() && parameters[index].has_memory() && width != 0,
              "only memory has a narrow length");
    }
    require(!interface_.counts_units || (kernel_.cube_dim.y == 1 && kernel_.cube_dim.z == 1),
            "with `units`, its cube lies along x");
    require(interface_.messages.size() <= max_messages, "it has too many messages");
    for (const Message& message : interface_.messages) {
      const std::string message_fault = message.fault();
      require(message_fault.empty(), message_fault);
    }
  }

  void verify_root(const Root& root, const Packing& packing) const {
    require(root.address.has_value() == (root.space == Space::global),
            "a global root, and no other, names its address");
    if (!root.address) return;
    const Field field = *root.address;
    require(field.is_address() && packing.find(field) != nullptr && root.offset == 0,
            "a root's address must be that of a parameter's memory, or of the log");
    if (field.is_of_log()) {
      const auto is_kept_there = [&](const Message& message) {
        return message.assertion.empty() == (field.part == Part::prints);
      };
      return require(std::ranges::any_of(interface_.messages, is_kept_there) && root.align <= 4,
                     "a root of the log needs a message of its kind, and is aligned to 4");
    }
    const Parameter& parameter = interface_.parameters[field.parameter];
    require(root.is_read_only == parameter.is_read_only && root.align <= parameter.align,
            "a root is read-only just if its parameter is, and is no more aligned");
  }

  void verify_read(const Op& op, const Packing& packing) const {
    const Field field = Field::from(op.attribute("field"));
    const Packing::Place* place = packing.find(field);
    require(place != nullptr && !field.is_address(), "no parameter has this field", op.location);
    const Type type = kernel_.types[op.result()];
    if (type == Type(place->type) || (type == Type(Scalar::u32) && place->max != 0)) return;
    require(false,
            fmt::format("this field is read as {}, and its type is {}", to_string(type),
                        to_string(place->type)),
            op.location);
  }

  void verify_tensor_copy(const Op& op) const {
    const auto form = form_in<cubist_tensor_form>(op.attribute("tensor"));
    const std::optional<Field> address = kernel_.roots[op.attribute("tensor_root")].address;
    require(address && !address->is_of_log(), "a tensor copy needs a tensor map", op.location);
    const Parameter& parameter = interface_.parameters[address->parameter];
    require((parameter.regularity.is_regular != 0 ||
             (parameter.kind == ParameterKind::tensor_map && form.is_regular == 0)) &&
                parameter.tensor.rank == form.rank && form.axes == 0,
            "a tensor copy must agree with its tensor map", op.location);
  }

  const Kernel& kernel_;
  const Interface& interface_;
};

}  // namespace

std::string fault_of(const Parameter& parameter) {
  if (parameter.kind > ParameterKind::tensor_map) return "its kind is unknown";
  if (parameter.scalar < Scalar::bool_ || parameter.scalar > sdk::all_scalars.back().scalar) {
    return fmt::format("{} is no ElementType", static_cast<int>(parameter.scalar));
  }
  if (!std::has_single_bit(parameter.width) ||
      parameter.width > (parameter.is_vector ? max_vector_width : 1)) {
    return fmt::format("the width of a vector must be a power of two from 1 to {}",
                       max_vector_width);
  }
  if (!parameter.has_memory() && (parameter.is_vector || parameter.is_read_only)) {
    return "a number is neither a vector nor read-only";
  }
  const Type type = parameter.scalar;
  if (parameter.kind == ParameterKind::divisor && (!type.is_integer() || type.is_narrow())) {
    return "a divisor is a 32- or 64-bit integer";
  }
  if (parameter.struct_size != 0 &&
      (parameter.kind != ParameterKind::slice || parameter.is_vector ||
       parameter.scalar != Scalar::u8 || parameter.struct_size > 1U << 30)) {
    return "only a slice holds structs, of at most 1 GiB each";
  }
  return tensor_fault(parameter);
}

std::string fault_of(const std::vector<Parameter>& parameters) {
  if (parameters.size() > max_parameters) {
    return fmt::format("it has more than {} parameters; pass some in a buffer", max_parameters);
  }
  if (Packing({.parameters = parameters}).bytes() <= max_block_bytes) return "";
  return fmt::format("its arguments take more than {} bytes; pass some in a buffer",
                     max_block_bytes);
}

void verify_interface(const Kernel& kernel) {
  if (kernel.interface) return InterfaceVerifier(kernel).run();
  walk(kernel.body, [&](const Op& op) {
    if (op.code != CoreOp::parameter) return;
    fail(ErrorCode::invalid_kernel,
         "{}parameter: the kernel has none; IR text with parameters has the version 2",
         message_prefix(op.location));
  });
  if (std::ranges::any_of(kernel.roots,
                          [](const Root& root) { return root.address.has_value(); })) {
    fail(ErrorCode::invalid_kernel, "kernel {}: a root names a parameter, and it has none",
         kernel.name);
  }
}

}  // namespace cubist::ir
