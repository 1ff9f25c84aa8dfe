// What a traced kernel takes from a launch, and asks of it.
#pragma once

#include "ir/messages.hpp"
#include "ir/parameters.hpp"

#include <map>
#include <optional>
#include <unordered_map>

namespace cubist::ir {

/// The 32-bit forms that a kernel uses, and that a large launch might overflow.
struct NarrowForms {
  bool absolute_pos = false;
  std::array<bool, 3> absolute_pos_axis{};
  bool cube_pos = false;
  bool cube_count = false;
  /// The parameters whose `len()` is taken, each with the least width that it is taken at.
  std::map<u32, u32> lengths;
};

struct Interface {
  std::vector<Parameter> parameters;
  /// It is launched with `units(n)`.
  bool counts_units = false;
  bool is_unchecked = false;
  /// Indices into global memory have 64 bits.
  bool is_large = false;
  /// Only where it is large.
  NarrowForms narrow_forms;
  // It has asked whether the device keeps subnormals, and counts on a yes.
  bool needs_f32_subnormals = false;
  bool needs_f64_subnormals = false;
  std::vector<Message> messages;
};

/// Where each field of an interface lies in the argument block.
class Packing {
 public:
  struct Place {
    u32 offset;
    Scalar type;
    /// If it is not 0, the field may be read as a u32 too, and is at most this.
    u64 max = 0;
  };

  explicit Packing(const Interface& interface);

  /// Null if there is no such field.
  const Place* find(Field field) const;
  u32 bytes() const { return bytes_; }

 private:
  void add(Field field, Scalar type, u64 max = 0);

  std::unordered_map<u32, Place> places_;
  u32 bytes_ = 0;
};

struct Kernel;

/// Puts offsets in the argument block, which is what plugins get, in place of the kernel's
/// parameters. It then has no interface. One that has none stays as it is.
void pack_parameters(Kernel& kernel);

/// Refuses a kernel that does not keep to its interface, or whose interface makes no sense.
void verify_interface(const Kernel& kernel);

}  // namespace cubist::ir
