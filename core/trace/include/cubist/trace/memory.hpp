// Slices, cells, elements and structs.
#pragma once

#include <cubist/fields.hpp>
#include <cubist/trace/values.hpp>

#include <optional>

namespace cubist::detail::trace {

// Slices and cells, whose copies name the same thing
Handle refer(Handle target, Site where);
void rebind(Handle reference, Handle to);
Handle new_cell(Handle value, Site where);
Handle cell_variable(Handle cell, Site where);
/// A reference to nothing, which gives the rules of blocks to whatever holds it.
Handle new_name(Site where);

/// An index that is a host number, and is known as one.
Handle host_index(Literal number, Site where);

/// What an array holds: vectors, or structs.
struct Element {
  Scalar type = Scalar::u8;
  u32 width = 1;
  u32 struct_size = 0;
  u32 struct_align = 0;
};

// Arrays and slices
enum class Storage { shared, local };
Handle new_array(Storage storage, Element element, u64 count, Site where);
Handle new_constant(Element element, const void* data, u64 count, Site where);
void fill_shared(Handle array, Literal value, Site where);
Handle subslice(Handle slice, Handle offset, Handle count, Site where);
Handle vectorized(Handle slice, u32 width, Site where);
Handle unchecked(Handle slice, Site where);
u32 slice_width(Handle slice, Site where);
Handle length(Handle slice, Scalar type, Site where);
std::optional<u64> static_length(Handle slice, Site where);

// Elements. A reference is a value that is loaded when it is read, and stored when it is assigned.
Handle reference(Handle slice, Handle index, Site where);
Handle lane_reference(Handle vector, Handle lane, Site where);
/// The value now, which `store` can write back.
Handle snapshot(Handle reference);
/// Refuses every later assignment to the snapshot, other than `store`.
void protect(Handle snapshot);
/// Destroys the object when the trace ends.
void keep(void* object, void (*destroy)(void*));
Handle atomic(Opcode code, Handle reference, std::initializer_list<Handle> operands, u32 order,
              Site where);
/// These are a cubist_order and a cubist_scope.
void fence(u32 order, u32 scope, Site where);

// Structs, as a value for each leaf of their layout
using Leaves = std::vector<Handle>;
Leaves struct_literal(Layout layout, const void* data, Site where);
Leaves struct_reference(Layout layout, Handle reference);
Leaves snapshot(Leaves reference);
Leaves copy(Leaves value, Site where);
Leaves take(Leaves value, Site where);
void protect(const Leaves& snapshot);
void assign(const Leaves& variable, const Leaves& value);
void store(const Leaves& element, const Leaves& value);
Leaves select(Handle condition, Leaves a, const Leaves& b, Site where);
/// The value now, which `store` can write back to the variable.
Handle snapshot_of_variable(Handle variable);
Leaves snapshot_of_variable(Leaves variable);
/// Those of a field.
Leaves leaves_at(const Leaves& whole, Layout layout, u64 offset, u64 size);
[[noreturn]] void refuse_item(u64 index, u64 count, Site where);

}  // namespace cubist::detail::trace
