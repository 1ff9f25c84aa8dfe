// What a Handle names.
#pragma once

#include "ir/builder.hpp"

#include <cubist/trace/values.hpp>

namespace cubist::detail::trace {

/// What a slice names.
struct Span {
  u32 root = 0;
  /// A bool is stored as a u8.
  ir::Type element;
  /// If the elements are structs; `element` then means nothing.
  u32 struct_size = 0;
  /// In scalars or structs from the root's start. It has the type of `length`: u32, or u64 if
  /// large.
  std::optional<ir::Value> start;
  ir::Value length = 0;
  /// Of the first element's address.
  u64 align = 1;
  bool is_checked = true;
  std::optional<u64> static_length;
  /// The parameter whose length it has, if that may pass 32 bits.
  std::optional<u32> large_parameter;

  u32 element_size() const { return struct_size != 0 ? struct_size : element.bytes(); }
};

/// An element in memory.
struct Place {
  ir::Type type;
  ir::Value index = 0;
  ir::Value is_inside = 0;
  bool is_checked = true;
  /// As for `read_checked`, so that the checker reports none.
  bool expects_misses = false;
  // The attributes of an access.
  u64 root = 0, stride = 0, offset = 0, align = 0;

  ir::Attributes attributes(u64 order = 0) const { return {root, stride, offset, align, order}; }
};

/// How to make a value of host numbers again, in another type.
struct Recipe {
  /// A number, twice; or the first and last values of a counter.
  std::array<Literal, 2> extremes;
  std::optional<Handle> counter;
  /// Where it is a choice between two other such values.
  std::optional<Handle> condition;
  std::array<Handle, 2> choices;
};

/// The block in which a slot was made, and outside which it means nothing.
struct Home {
  u32 depth = 0;
  u32 block = 0;
  ir::Location location;
};

/// What a variable holds. It is all of a slot that a deeper block can change.
struct Binding {
  /// A value needs no IR variable until a deeper block assigns it, or a deeper loop reads it.
  ir::Value value = 0;
  std::optional<u32> variable;
  /// A vector that is still a scalar, and waits to learn its width.
  bool is_unsized = false;
  /// Until it is assigned.
  const Recipe* recipe = nullptr;
};

/// What a reference names, or where a snapshot came from.
struct Origin {
  std::optional<Place> place;
  bool is_reference = false;
  /// For a snapshot of a variable's field, that field.
  std::optional<Handle> field;
  /// A snapshot as indexing gave it, and not the user's copy of one.
  bool is_protected = false;

  const Place* referent() const { return is_reference && place ? &*place : nullptr; }
};

/// What is known of a value that is made of host numbers.
struct HostFacts {
  /// For an index, the number itself.
  std::optional<u64> index;
  /// Why the value cannot be used in the type that it has, if it cannot.
  const char* refusal = nullptr;
};

struct Slot {
  Home home;
  Binding binding;
  Origin origin;
  HostFacts host;
  /// For a slice, its span; for a cell, its variable's slot.
  u32 target = 0;
};

}  // namespace cubist::detail::trace
