#include "frame.hpp"

namespace cubist::spirv {

using enum spv::Op;

Frame::Frame(const cubist_target& compiled_for, const sdk::Reader& reader)
    : target(compiled_for), traits(target), kernel(reader), ids_(reader->value_count) {}

Id Frame::type(Type type) {
  return exact_type(type.is_narrow() && type.is_integer() ? type.with(Scalar::u32) : type);
}

Id Frame::exact_type(Type type) {
  if (type.is_vector()) return module.type(OpTypeVector, {exact_type(type.element()), type.lanes});
  if (type.is_bool()) return module.type(OpTypeBool);
  if (type.is_integer()) return module.type(OpTypeInt, {type.bits(), 0});
  if (type.bits() == 16) module.require(spv::Capability::Float16);
  if (type.bits() == 64) module.require(spv::Capability::Float64);
  float_widths |= type.bits();
  return module.type(OpTypeFloat, {type.bits()});
}

Id Frame::pointer(spv::StorageClass storage, Id pointee) {
  return module.type(OpTypePointer, {storage, pointee});
}

Id Frame::constant(Type type, std::uint64_t bits) {
  const Id id = this->type(type);
  if (type.is_bool()) return module.constant(bits != 0 ? OpConstantTrue : OpConstantFalse, id);
  if (type.bits() == 64) return module.constant(OpConstant, id, {bits, bits >> 32});
  return module.constant(OpConstant, id, {type.extend(bits)});
}

Id Frame::scope(spv::Scope scope) {
  if (scope == spv::Scope::Device && !is_kernel()) {
    module.require(spv::Capability::VulkanMemoryModelDeviceScope);
  }
  return number(scope);
}

Words Frame::ids(std::span<const Value> values) {
  Words words;
  for (const Value value : values) words.emplace_back(ids_[value]);
  return words;
}

Id Frame::emit(spv::Op op, Id result_type, const Words& operands) {
  const Id id = module.new_id();
  emit_effect(op, Words{result_type, id} + operands);
  return id;
}

void Frame::place(Id label, Section section) {
  module.add(section, OpLabel, {label});
  block_ = label;
}

Id Frame::variable(spv::StorageClass storage, Id pointee, std::string_view name) {
  const bool is_local = storage == spv::StorageClass::Function;
  const Id id = module.new_id();
  module.add(is_local ? Section::prologue : Section::declarations, OpVariable,
             {pointer(storage, pointee), id, storage});
  // Before SPIR-V 1.4, only inputs are listed.
  if (is_kernel() ? storage == spv::StorageClass::Input : !is_local) globals.emplace_back(id);
  this->name(id, name);
  return id;
}

void Frame::name(Id id, std::string_view name) {
  if (name.empty() || !traits.has(Trait::debug_info)) return;
  module.add(Section::names, OpName, Words{id} + text(name));
}

Id Frame::built_in(spv::BuiltIn which, std::optional<std::uint64_t> axis) {
  const Type whole = axis ? Type(is_kernel() ? Scalar::u64 : Scalar::u32, 3) : Scalar::u32;
  Id& input = built_ins_[which];
  if (input == 0) {
    input = variable(spv::StorageClass::Input, type(whole), "");
    module.decorate(input, spv::Decoration::BuiltIn, {which});
    if (is_kernel()) module.decorate(input, spv::Decoration::Constant);
  }
  const Id value = emit(OpLoad, whole, {input});
  if (!axis) return value;
  const Id lane = emit(OpCompositeExtract, whole.element(), {value, *axis});
  return is_kernel() ? emit(OpUConvert, Scalar::u32, {lane}) : lane;
}

Id Frame::hide(Id value, Type type) {
  const Id zero = type.bits() == 64 ? emit(OpUConvert, type, {hidden_zero}) : hidden_zero;
  return emit(OpBitwiseXor, type, {value, zero});
}

Id Frame::extend(Id bits, Type narrow) {
  if (!narrow.is_signed()) return emit(OpBitwiseAnd, narrow, {bits, number(narrow.mask())});
  const Id spare = number(32 - narrow.bits());
  return emit(OpShiftRightArithmetic, narrow,
              {emit(OpShiftLeftLogical, narrow, {bits, spare}), spare});
}

}  // namespace cubist::spirv
