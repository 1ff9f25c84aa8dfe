// The state of writing one kernel: its module, and the ids of the IR's types and values.
#pragma once

#include "module.hpp"

#include <cubist/sdk/reader.hpp>
#include <cubist/spirv/writer.hpp>

namespace cubist::spirv {

using sdk::Opcode;
using sdk::Scalar;
using sdk::Type;
using sdk::Value;

constexpr Scalar unsigned_of(std::uint32_t bits) {
  return bits == 8 ? Scalar::u8 : bits == 16 ? Scalar::u16 : bits == 32 ? Scalar::u32 : Scalar::u64;
}

/// Integer types have no sign here, and narrow integers are held in 32 bits, extended by theirs.
class Frame {
 public:
  Frame(const cubist_target& compiled_for, const sdk::Reader& reader);

  bool is_kernel() const { return traits.has(Trait::kernel); }
  bool has(Quirk quirk) const { return traits.has(quirk); }

  /// Of a value.
  Id type(Type type);
  /// The same, but a narrow integer has its own width. The caller sees to its capability.
  Id exact_type(Type type);
  Id pointer(spv::StorageClass storage, Id pointee);
  Id constant(Type type, std::uint64_t bits);
  Id number(Word value) { return constant(Scalar::u32, value.bits); }
  Id scope(spv::Scope scope);

  Id& operator[](Value value) { return ids_[value]; }
  Words ids(std::span<const Value> values);

  /// Adds an instruction that has a result.
  Id emit(spv::Op op, Id result_type, const Words& operands);
  Id emit(spv::Op op, Type result, const Words& operands) {
    return emit(op, type(result), operands);
  }
  void emit_effect(spv::Op op, const Words& operands = {}) {
    module.add(Section::code, op, operands);
  }

  /// Starts a block.
  void place(Id label, Section section = Section::code);
  Id block() const { return block_; }

  /// Declares a variable in its place, with a name for debuggers.
  Id variable(spv::StorageClass storage, Id pointee, std::string_view name);
  void name(Id id, std::string_view name);
  /// Reads an input that is a u32, or with an axis a vector.
  Id built_in(spv::BuiltIn which, std::optional<std::uint64_t> axis = {});

  /// The lowest bits of a u32, extended as a value of that type is.
  Id extend(Id bits, Type narrow);

  /// The same integer, though no compiler can tell.
  Id hide(Id value, Type type);

  const cubist_target& target;
  const Traits traits;
  const sdk::Reader& kernel;
  Module module;
  Interface interface;
  /// What the entry point lists.
  Words globals;
  /// Of the float types in use, or-ed together.
  std::uint32_t float_widths = 0;
  /// A u32 from the block of arguments.
  Id hidden_zero = 0;

 private:
  std::vector<Id> ids_;
  std::map<spv::BuiltIn, Id> built_ins_;
  Id block_ = 0;
};

}  // namespace cubist::spirv
