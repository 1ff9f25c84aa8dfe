// The untyped calls under slices, references, structs and atomics. Not for users.
#pragma once

#include <cubist/fields.hpp>
#include <cubist/lang/val.hpp>

#include <optional>

namespace cubist::lang::detail {

using cubist::detail::Layout;
using cubist::detail::layout_of;

/// An integer of any type, on the host or the device.
struct Index {
  template <class T>
  Index(const Val<T>& value, Where at = Where::current()) : handle(value.handle()), where(at) {
    static_assert(IntegerType<T> && !is_vec<T>,
                  "an index is a scalar integer; cast it, as in U32(x)");
  }

  template <HostInteger N>
  Index(N number, Where at = Where::current())
      : handle(host_index(Literal(number), at)), where(at) {}

  Handle handle;
  Where where;

 private:
  static Handle host_index(Literal number, Where where);
};

/// What an array holds: vectors, or structs.
struct Element {
  Scalar type = Scalar::u8;
  u32 width = 1;
  u32 struct_size = 0;
  u32 struct_align = 0;
};

/// A width of 0 is that of the kernel's vector parameters.
template <class T>
Element element_of(Where where, u32 width = 0) {
  if constexpr (StructType<T>) {
    return {.struct_size = sizeof(T), .struct_align = alignof(T)};
  } else {
    return {scalar_of<T>(where), is_vec<T> ? width : 1};
  }
}

// Slices
enum class Storage { shared, local };
Handle new_array(Storage storage, Element element, u64 count, Where where);
Handle new_constant(Element element, const void* data, u64 count, Where where);
void fill_shared(Handle array, Literal value, Where where);
Handle subslice(Handle slice, Handle offset, Handle count, Where where);
Handle vectorized(Handle slice, u32 width, Where where);
Handle unchecked(Handle slice, Where where);
u32 slice_width(Handle slice, Where where);
Handle length(Handle slice, Scalar type, Where where);
std::optional<u64> static_length(Handle slice, Where where);

// Elements. A reference is a value that is loaded when it is read, and stored when it is assigned.
Handle reference(Handle slice, Handle index, Where where);
Handle lane_reference(Handle vector, Handle lane, Where where);
/// The value now, which `store` can write back.
Handle snapshot(Handle reference);
/// Refuses every later assignment to the snapshot, other than `store`.
void protect(Handle snapshot);
/// Destroys the object when the trace ends.
void keep(void* object, void (*destroy)(void*));
Handle atomic(Opcode code, Handle reference, std::initializer_list<Handle> operands, u32 order,
              Where where);

// Structs, as a value for each leaf of their layout
using Leaves = std::vector<Handle>;
Leaves struct_literal(Layout layout, const void* data, Where where);
Leaves struct_reference(Layout layout, Handle reference);
Leaves snapshot(Leaves reference);
Leaves copy(Leaves value, Where where);
Leaves take(Leaves value, Where where);
void protect(const Leaves& snapshot);
void assign(const Leaves& variable, const Leaves& value);
void store(const Leaves& element, const Leaves& value);
Leaves select(Handle condition, Leaves a, const Leaves& b, Where where);
/// The value now, which `store` can write back to the variable.
Handle snapshot_of_variable(Handle variable);
Leaves snapshot_of_variable(Leaves variable);
/// Those of a field.
Leaves leaves_at(const Leaves& whole, Layout layout, u64 offset, u64 size);
[[noreturn]] void refuse_item(u64 index, u64 count, Where where);

/// Gives a snapshot to the user. As it is a reference, `auto x` makes a new variable of it and
/// `auto&& x` does not. So an assignment through the latter, which looks like a store, is seen.
template <class T, class Target>
Val<T>&& hand_out(Target snapshot) {
  protect(snapshot);
  auto* value = new Val<T>(std::move(snapshot));
  keep(value, [](void* kept) { delete static_cast<Val<T>*>(kept); });
  return std::move(*value);
}

/// What indexing gives, where T is const for memory that is only read.
template <class T>
using Snapshot =
    std::conditional_t<std::is_const_v<T>, const Val<std::remove_const_t<T>>, Val<T>&&>;

template <class T, class Target>
Snapshot<T> snapshot_of(Target reference) {
  if constexpr (std::is_const_v<T>) {
    return Snapshot<T>(snapshot(std::move(reference)));
  } else {
    return hand_out<T>(snapshot(std::move(reference)));
  }
}

}  // namespace cubist::lang::detail
