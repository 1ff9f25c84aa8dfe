#include "memory.hpp"

#include <bit>
#include <utility>

namespace cubist::spirv {

using enum spv::Op;
using spv::Capability;
using spv::Decoration;
using spv::StorageClass;

namespace {

/// The widest access.
constexpr std::uint32_t max_access_bytes = 16;
/// Up to this size, selects are quicker than a local array in memory.
constexpr std::uint64_t max_select_bytes = 16;
/// An array of this size stays in memory. Each takes room for all the units that a device can run.
constexpr std::uint64_t padded_array_bytes = 256, max_padded_arrays = 8;

std::uint64_t round_up(std::uint64_t value, std::uint64_t step) {
  return (value + step - 1) / step * step;
}

}  // namespace

Memory::Memory(Frame& frame, Id function) : frame_(frame) {
  Interface& interface = frame.interface;
  std::vector<std::size_t> table_offsets;
  for (const cubist_root& root : frame.kernel.roots()) {
    table_offsets.push_back(round_up(interface.tables.size(), root.align));
    if (root.space != CUBIST_SPACE_CONSTANT) continue;
    interface.tables.resize(table_offsets.back());
    interface.tables.append(static_cast<const char*>(root.data), root.size);
    interface.tables.resize(round_up(interface.tables.size() + 1, 8));  // so that there are some
  }
  const std::uint64_t zero_at = round_up(frame.kernel->argument_bytes, 4);
  const std::uint64_t bytes = round_up(zero_at + 4, 8) + (interface.tables.empty() ? 0 : 8);
  interface.block_bytes = static_cast<std::uint32_t>(bytes);
  interface.is_spilled =
      !frame.is_kernel() && bytes > (frame.traits.has(Trait::large_push) ? 256 : 128);
  open_function(function);
  frame.hidden_zero = argument(Scalar::u32, zero_at);

  for (const cubist_root& root : frame.kernel.roots()) {
    const Id offset = frame.constant(Scalar::u64, table_offsets[addresses_.size()]);
    Id& address = addresses_.emplace_back();
    if (root.space == CUBIST_SPACE_GLOBAL) address = argument(Scalar::u64, root.offset);
    if (root.space != CUBIST_SPACE_CONSTANT) continue;
    address =
        frame.emit(OpIAdd, Scalar::u64, {argument(Scalar::u64, interface.tables_at()), offset});
  }
}

void Memory::open_function(Id function) {
  Module& module = frame_.module;
  const bool is_spilled = frame_.interface.is_spilled;
  const Id nothing = module.type(OpTypeVoid);
  const Id words = is_spilled
                       ? frame_.type(Scalar::u64)
                       : array(Scalar::u32, frame_.interface.block_bytes, !frame_.is_kernel());
  Words parameters;
  if (frame_.is_kernel()) {
    parameters = {frame_.pointer(StorageClass::Function, module.type(OpTypeStruct, {words}))};
  }
  module.add(Section::prologue, OpFunction,
             {nothing, function, spv::FunctionControlMask::MaskNone,
              module.type(OpTypeFunction, Words{nothing} + parameters)});
  if (frame_.is_kernel()) {
    block_ = module.new_id();
    module.add(Section::prologue, OpFunctionParameter, parameters + Words{block_});
    module.decorate(block_, Decoration::FuncParamAttr, {spv::FunctionParameterAttribute::ByVal});
    frame_.name(block_, "arguments");
  } else {
    block_ = frame_.variable(StorageClass::PushConstant, wrapped(words), "arguments");
  }
  frame_.place(module.new_id(), Section::prologue);
  if (!is_spilled) return;
  const Id place = frame_.emit(OpAccessChain, frame_.pointer(StorageClass::PushConstant, words),
                               {block_, frame_.number(0)});
  block_ = frame_.emit(OpLoad, words, {place});
}

Id Memory::argument(Scalar type, std::uint64_t offset) {
  if (frame_.interface.is_spilled) {
    const Id address =
        frame_.emit(OpIAdd, Scalar::u64, {block_, frame_.constant(Scalar::u64, offset)});
    return frame_.emit(
        OpLoad, type,
        {at_address(address, type, true), spv::MemoryAccessMask::Aligned, Type(type).bytes()});
  }
  if (type == Scalar::u64) {
    const Words halves{argument(Scalar::u32, offset), argument(Scalar::u32, offset + 4)};
    return frame_.emit(OpBitcast, type,
                       {frame_.emit(OpCompositeConstruct, Type(Scalar::u32, 2), halves)});
  }
  const StorageClass storage =
      frame_.is_kernel() ? StorageClass::Function : StorageClass::PushConstant;
  const Id place = frame_.emit(OpAccessChain, frame_.pointer(storage, frame_.type(type)),
                               {block_, frame_.number(0), frame_.number(offset / 4)});
  return frame_.emit(OpLoad, type, {place});
}

Id Memory::pointer(const sdk::Access& access, Type element, std::uint64_t skip) {
  if (element.is_narrow() && frame_.is_kernel()) {
    frame_.module.require(element.bits() == 8 ? Capability::Int8 : Capability::Int16);
  }
  if (access.root.space == CUBIST_SPACE_SHARED) return in_shared(access, element, skip);
  if (access.root.space == CUBIST_SPACE_LOCAL) return in_local(access, element);

  // In 64 bits, since an access chain may add in 32.
  const auto apply = [&](spv::Op op, Id value, Id other) {
    return frame_.emit(op, Scalar::u64, {value, other});
  };
  const auto advance = [&](Id from, Value steps, bool is_signed) {
    Id count = frame_[steps];
    if (frame_.kernel.type(steps).bits() == 32)
      count = frame_.emit(is_signed ? OpSConvert : OpUConvert, Scalar::u64, {count});
    return apply(OpIAdd, from, apply(OpIMul, count, frame_.constant(Scalar::u64, access.stride)));
  };
  if (std::exchange(recent_block_, frame_.block()) != frame_.block()) recent_.forget();
  const auto [start, offset] = recent_.of(access, addresses_[access.root_index], advance);
  const Id address =
      apply(OpIAdd, start, frame_.constant(Scalar::u64, static_cast<std::uint64_t>(offset) + skip));
  return at_address(address, element, sdk::never_changes(access.root));
}

// Nothing says that these pointers are apart, so a driver must take them to overlap.
Id Memory::at_address(Id address, Type element, bool is_constant) {
  const Id type = frame_.exact_type(element);
  if (frame_.is_kernel()) {
    return frame_.emit(OpConvertUToPtr, frame_.pointer(StorageClass::CrossWorkgroup, type),
                       {address});
  }
  if (element.is_narrow()) {
    frame_.module.require(element.bits() == 8 ? Capability::StorageBuffer8BitAccess
                                              : Capability::StorageBuffer16BitAccess);
  }
  Id& view = global_views_[{type, is_constant}];
  if (view == 0) {
    view = wrapped(type);
    if (is_constant) {
      frame_.module.add(Section::decorations, OpMemberDecorate, {view, 0, Decoration::NonWritable});
    }
  }
  constexpr StorageClass storage = StorageClass::PhysicalStorageBuffer;
  const Id whole = frame_.emit(OpConvertUToPtr, frame_.pointer(storage, view), {address});
  return frame_.emit(OpAccessChain, frame_.pointer(storage, type), {whole, frame_.number(0)});
}

Id Memory::in_shared(const sdk::Access& access, Type element, std::uint64_t skip) {
  Module& module = frame_.module;
  constexpr StorageClass storage = StorageClass::Workgroup;
  const std::uint64_t bytes = round_up(frame_.kernel->shared_bytes, max_access_bytes);
  const Id type = frame_.exact_type(element), result = frame_.pointer(storage, type);
  const Id index = position(access, access.root.offset + skip, element.bytes());

  if (frame_.is_kernel()) {
    Id& all = shared_views_[0];
    if (all == 0) {
      all = frame_.variable(storage, array(Scalar::u32, bytes, false), "shared");
      module.decorate(all, Decoration::Alignment, {max_access_bytes});
    }
    return frame_.emit(OpInBoundsPtrAccessChain, result,
                       {frame_.emit(OpBitcast, result, {all}), index});
  }
  Id& view = shared_views_[type];
  if (!frame_.traits.has(Trait::shared_views)) {
    if (view == 0) view = frame_.variable(storage, array(element, bytes, false), "shared");
    return frame_.emit(OpAccessChain, result, {view, index});
  }
  if (view == 0) {
    module.require("SPV_KHR_workgroup_memory_explicit_layout");
    module.require(Capability::WorkgroupMemoryExplicitLayoutKHR);
    if (element.is_narrow()) {
      module.require(element.bits() == 8 ? Capability::WorkgroupMemoryExplicitLayout8BitAccessKHR
                                         : Capability::WorkgroupMemoryExplicitLayout16BitAccessKHR);
    }
    view = frame_.variable(storage, wrapped(array(element, bytes, true)), "shared");
    for (const auto& [other_type, other] : shared_views_) {
      if (shared_views_.size() > 1) module.decorate(other, Decoration::Aliased);
    }
  }
  return frame_.emit(OpAccessChain, result, {view, frame_.number(0), index});
}

// A byte belongs to scalars of one size, so each size can have an array of its own.
Id Memory::in_local(const sdk::Access& access, Type element) {
  constexpr StorageClass storage = StorageClass::Function;
  const Id type = frame_.exact_type(element);
  Id& variable = local_arrays_[{access.root_index, type}];
  if (variable == 0) {
    const bool is_padded = frame_.has(Quirk::local_selects) &&
                           access.root.size > max_select_bytes &&
                           local_arrays_.size() <= max_padded_arrays;
    const std::uint64_t bytes = std::max(access.root.size, is_padded ? padded_array_bytes : 0);
    variable = frame_.variable(storage, array(element, bytes, false), "local");
  }
  Id index = position(access, 0, element.bytes());
  if (frame_.has(Quirk::wrapping_local_index) && !frame_.kernel.constant(access.index))
    index = frame_.hide(index, Scalar::u32);
  const Id result = frame_.pointer(storage, type);
  if (!frame_.has(Quirk::early_local_load)) {
    return frame_.emit(OpAccessChain, result, {variable, index});
  }
  // The compiler moves a load only if it knows the array, which an integer address hides.
  const Id offset = frame_.emit(OpIMul, Scalar::u32, {index, frame_.number(element.bytes())});
  const Id address = frame_.emit(OpIAdd, Scalar::u64,
                                 {frame_.emit(OpConvertPtrToU, Scalar::u64, {variable}),
                                  frame_.emit(OpUConvert, Scalar::u64, {offset})});
  return frame_.emit(OpConvertUToPtr, result, {address});
}

Id Memory::position(const sdk::Access& access, std::uint64_t start, std::uint32_t size) {
  const auto apply = [&](spv::Op op, Id value, std::uint64_t amount) {
    return frame_.emit(op, Scalar::u32, {value, frame_.number(amount)});
  };
  Id index = frame_[access.index];
  if (frame_.kernel.type(access.index).bits() == 64) {
    index = frame_.emit(OpUConvert, Scalar::u32, {index});
  }
  const std::uint64_t offset = start + access.offset;
  if (access.stride % size == 0) {
    index = apply(OpIMul, index, access.stride / size);
  } else {
    index = apply(OpShiftRightLogical,
                  apply(OpIAdd, apply(OpIMul, index, access.stride), offset % size),
                  static_cast<std::uint64_t>(std::countr_zero(size)));
    if (frame_.has(Quirk::shifted_index)) index = frame_.hide(index, Scalar::u32);
  }
  return apply(OpIAdd, index, offset / size);  // last, so that the access itself can add it
}

Id Memory::array(Type element, std::uint64_t bytes, bool has_layout) {
  const std::uint64_t count =
      std::max<std::uint64_t>((bytes + element.bytes() - 1) / element.bytes(), 1);
  const Words operands{frame_.exact_type(element), frame_.number(count)};
  if (!has_layout) return frame_.module.type(OpTypeArray, operands);
  const Id type = frame_.module.distinct_type(OpTypeArray, operands);
  frame_.module.decorate(type, Decoration::ArrayStride, {element.bytes()});
  return type;
}

Id Memory::wrapped(Id member) {
  const Id type = frame_.module.distinct_type(OpTypeStruct, {member});
  frame_.module.decorate(type, Decoration::Block);
  frame_.module.add(Section::decorations, OpMemberDecorate, {type, 0, Decoration::Offset, 0});
  return type;
}

}  // namespace cubist::spirv
