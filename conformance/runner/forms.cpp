#include "runner/forms.hpp"

#include "ir/verify.hpp"

#include <cubist/sdk/forms.hpp>

#include <algorithm>

namespace cubist::runner {
namespace {

using namespace ir;

constexpr u32 vector_lanes = 4;

bool has_type(Opcode code) {
  return code == Opcode::construct || info(code).signature.find('T') != std::string_view::npos;
}

Type type_for(char letter, Type type, Scalar other) {
  switch (letter) {
    case 'T': return type;
    case 'E': return type.element();
    case 'B': return type.with(Scalar::bool_);
    case 'P': return type.with(Scalar::e2m1x2);
    case 'b': return Scalar::bool_;
    case 'x':
    case 'u': return Scalar::u32;
    default: return type.with(other);
  }
}

/// The form of a copy or a group's product that hardware is likeliest to take.
Attributes easiest_attributes(Opcode code, const lower::Target& target) {
  constexpr u32 side = 64;
  const u64 tile = sdk::to_attribute(cubist_tile_form{
      .pitch = 128 * side, .scalar = CUBIST_F16, .swizzle = 128, .align_bits = 10});
  if (code == Opcode::copy_async) return {0, 16, 0, 0, 16, 0, CUBIST_U32, 4, 16};
  if (code == Opcode::tile_mma) {
    const auto plain = [](cubist_scalar scalar) {
      return sdk::to_attribute(
          cubist_tile_form{.pitch = 4 * side, .scalar = static_cast<u8>(scalar), .align_bits = 6});
    };
    return {0, plain(CUBIST_BF16), 0, plain(CUBIST_BF16), 0, plain(CUBIST_F32), side, side, side};
  }
  if (code == Opcode::matrix_group_mma) {
    const auto& shapes = target.matrix_shapes;
    const auto first = std::ranges::find(shapes, 1U, &cubist_matrix_shape::is_group);
    return {0, tile, 0, tile, static_cast<u64>(first - shapes.begin()), side, side};
  }
  constexpr u64 second = u64{1} << CUBIST_AXIS_BITS, third = second * second;
  const u64 tensor = sdk::to_attribute(cubist_tensor_form{.rank = 3, .is_regular = 1});
  if (code != Opcode::tensor_im2col) return {0, tile, 0, tensor, 1 + side * second + side * third};
  return {0, tile, 0, tensor, side + second + side * third, 0, 0, 0, second, second};
}

/// A kernel of this op alone, with `other` wherever the signature leaves a second type open.
Kernel build(const Form& form, Scalar other, u32 plane_dim) {
  const Type type(form.scalar.value_or(Scalar::u32), form.is_vector ? vector_lanes : 1);
  Kernel kernel{.plane_dim = plane_dim, .argument_bytes = 8, .roots = {{}}, .variables = {type}};
  Op op{.code = form.code};
  if (is_access(op.code)) op.attributes = {0, type.bytes(), 0, type.bytes()};
  if (op.code == Opcode::fence) op.attributes = {CUBIST_ORDER_ACQUIRE_RELEASE};

  std::string signature(info(op.code).signature);
  if (signature == "*") signature = has_type(op.code) ? std::string(type.lanes, 'E') + ">T" : "";
  Values* values = &op.operands;
  for (const char letter : signature) {
    if (letter == '>') {
      values = &op.results;
    } else {
      values->push_back(kernel.add_value(type_for(letter, type, other)));
    }
  }
  kernel.body.ops.push_back(op);
  return kernel;
}

/// Nothing if the op does not take the type.
std::optional<Kernel> sample(const Form& form, u32 plane_dim) {
  std::vector others{Scalar::i32, Scalar::u32, Scalar::f32, Scalar::i64, Scalar::u64};
  for (const sdk::ScalarInfo& scalar : sdk::all_scalars) others.push_back(scalar.scalar);
  for (const Scalar other : others) {
    Kernel kernel = build(form, other, plane_dim);
    if (!form.scalar || find_op_fault(kernel, kernel.body.ops[0]).empty()) return kernel;
  }
  return std::nullopt;
}

}  // namespace

std::vector<Form> all_forms() {
  std::vector<Form> forms;
  for (const sdk::OpInfo& op : sdk::all_ops) {
    if (!has_type(op.code)) {
      forms.push_back({op.code});
      continue;
    }
    for (const sdk::ScalarInfo& scalar : sdk::all_scalars) {
      if ((scalar.type_class & op.types) == 0) continue;
      for (const bool is_vector : {false, true}) {
        const Form form{op.code, scalar.scalar, is_vector};
        if (sample(form, 1)) forms.push_back(form);
      }
    }
  }
  return forms;
}

Form form_of(const Kernel& kernel, const Op& op) {
  if (!has_type(op.code)) return {op.code};
  const Type type = *type_of(kernel, op);
  return {op.code, type.scalar, type.is_vector()};
}

std::string type_text(const Form& form) {
  return form.scalar ? to_string(*form.scalar) + (form.is_vector ? " vector" : "") : "";
}

std::string_view support_of(const Form& form, const lower::Target& target) {
  const Capabilities& device = target.capabilities;
  Kernel kernel = *sample(form, device.plane_dim);
  Op& op = kernel.body.ops[0];
  const bool is_of_group = op.code == Opcode::matrix_group_mma;
  const auto serves = [&](const auto& shape) { return (shape.is_group != 0) == is_of_group; };
  const bool lacks_shape =
      (is_of_group || op.code == Opcode::matrix_mma || op.code == Opcode::matrix_tile_mma) &&
      std::ranges::none_of(target.matrix_shapes, serves);
  if (lacks_shape || (features_of(kernel, op) & ~device.features) != 0) return "absent";
  if (is_of_group || op.code == Opcode::tile_mma || op.code == Opcode::copy_async ||
      sdk::is_tensor_copy(op.code)) {
    op.attributes = easiest_attributes(op.code, target);
  }
  return target.takes_traced_ir || target.takes(kernel, op) ? "native" : "lowered";
}

}  // namespace cubist::runner
