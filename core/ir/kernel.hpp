// The IR in memory: typed SSA with structured regions.
#pragma once

#include "ir/interface.hpp"
#include "ir/ops.hpp"
#include "ir/type.hpp"

#include <cubist/sdk/forms.hpp>
#include <cubist/types.hpp>

#include <array>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace cubist::ir {

using sdk::element_of;
using sdk::form_in;
using sdk::is_access;
using sdk::is_atomic;
using sdk::is_math;
using sdk::Scalar;
using sdk::to_attribute;

/// An index into Kernel::types.
using Value = u32;
using Values = std::vector<Value>;
using Attributes = std::array<u64, sdk::max_attributes>;

struct Location {
  const char* file = "";
  u32 line = 0;
};

enum class Precision : u8 {
  standard,
  strict,  ///< it is not fused with another op
  fast,    ///< see CUBIST_OP_FLAG_FAST
};

struct Op;

struct Region {
  Values parameters;
  std::vector<Op> ops;
  Values yields;
};

struct Op {
  Opcode code{};
  Values operands;
  Values results;
  Attributes attributes{};
  std::vector<Region> regions;
  Location location;
  Precision precision = Precision::standard;
  /// Of inline assembly. The kernel keeps it.
  const char* text = "";

  Value result() const { return results.front(); }
  cubist_effect effect() const { return info(code).effect; }
  Family family() const { return info(code).facts.family; }

  /// The op must have that attribute. A name that no op has does not compile.
  u64& attribute(AttributeName name) { return attributes[name.place_in(code)]; }
  u64 attribute(AttributeName name) const { return attributes[name.place_in(code)]; }

  // These are for accesses.
  u64 root() const { return attribute("root"); }
  u64 stride() const { return attribute("stride"); }
  u64 offset() const { return attribute("offset"); }
  u64 align() const { return attribute("align"); }
  u64 order() const { return attribute("order"); }
};

enum class Space : u8 {
  global = CUBIST_SPACE_GLOBAL,
  shared = CUBIST_SPACE_SHARED,
  local = CUBIST_SPACE_LOCAL,
  constant = CUBIST_SPACE_CONSTANT,
};

/// See cubist_root.
struct Root {
  Space space = Space::global;
  u64 size = 0;
  u32 align = 1;
  u32 offset = 0;
  /// For a global root, in place of `offset`, until the parameters are packed.
  std::optional<Field> address;
  bool is_read_only = false;
  bool is_unaliased = false;
  std::vector<u8> data;

  /// Whether nothing changes its bytes while the kernel runs.
  bool is_invariant() const { return space == Space::constant || (is_read_only && is_unaliased); }
};

/// Whether two of a kernel's roots may share bytes. Those of shared arrays do so only across a
/// barrier.
inline bool may_overlap(const Root& a, const Root& b) {
  return &a == &b || (a.space == Space::global && b.space == Space::global && !a.is_unaliased &&
                      !b.is_unaliased);
}

inline constexpr u32 max_cluster_dim = 8;

/// In a kernel, as it is traced or parsed and after each pass. It bounds the compiler's memory.
inline constexpr u32 max_ops = 1'000'000;
[[noreturn]] void refuse_op_count(Location location);

struct Kernel {
  std::string name;
  Dim3 cube_dim;
  Dim3 cluster_dim{};
  /// 0 while the kernel works with any plane size.
  u32 plane_dim = 0;
  /// It has one of the two: an interface as it is traced, and a size once that is packed.
  std::optional<Interface> interface;
  u32 argument_bytes = 0;
  /// The features that it needs, besides those that its ops show.
  u64 features = 0;
  std::vector<Root> roots;
  std::vector<Type> variables;
  std::vector<Type> types;
  Region body;
  std::shared_ptr<std::set<std::string>> strings = std::make_shared<std::set<std::string>>();

  u32 unit_count() const { return cube_dim.x * cube_dim.y * cube_dim.z; }
  /// The end of the last root in shared or local memory, once they have been placed.
  u64 bytes_in(Space space) const;

  Value add_value(Type type);
  u32 add_variable(Type type);
  u32 add_root(Root root);
  /// A copy that lives as long as this kernel and its copies.
  const char* keep(const std::string& text) const { return strings->insert(text).first->c_str(); }
};

inline constexpr std::array<std::pair<std::string_view, Feature>, 6> feature_names{
    {{"f64", Feature::float64},
     {"cube_progress", Feature::cube_progress},
     {"ptx", Feature::ptx},
     {"global_atomic64", Feature::global_atomic64},
     {"shared_atomic64", Feature::shared_atomic64},
     {"clusters", Feature::clusters}}};

std::vector<std::string_view> names_of_features(u64 features);

/// Those that the op itself needs, its regions aside.
u64 features_of(const Kernel& kernel, const Op& op);

/// Whether the precision means anything for an op with this result.
bool can_have(Precision precision, Opcode code, Type result);

/// T in the op's signature, or else its result's type.
std::optional<Type> type_of(const Kernel& kernel, const Op& op);

const sdk::AttributeNames& attribute_names(Opcode code);
/// Where the op's attributes name roots.
std::span<const u8> root_attributes(Opcode code);

/// Visits each attribute of the op that names a root, by reference.
template <class AnyOp, class Visit>
void for_each_root(AnyOp& op, const Visit& visit) {
  for (const u32 place : root_attributes(op.code)) visit(op.attributes[place]);
}

std::string to_string(Type type);
std::string_view to_string(Space space);
/// "file:line: ", or nothing where that is unknown.
std::string message_prefix(Location location);

constexpr Scalar integer(u32 bits, bool is_signed) {
  if (bits <= 8) return is_signed ? Scalar::i8 : Scalar::u8;
  if (bits == 16) return is_signed ? Scalar::i16 : Scalar::u16;
  if (bits == 32) return is_signed ? Scalar::i32 : Scalar::u32;
  return is_signed ? Scalar::i64 : Scalar::u64;
}

constexpr u64 round_up(u64 value, u64 step) { return (value + step - 1) / step * step; }

/// The alignment of an address that lies `offset` bytes past one aligned to `align`.
constexpr u64 align_after(u64 align, u64 offset) {
  const u64 both = align | offset;
  return both & (0 - both);
}

/// Visits every op in program order, an op before those in its regions.
template <class AnyRegion, class Visit>
void walk(AnyRegion& region, const Visit& visit) {
  for (auto& op : region.ops) {
    visit(op);
    for (auto& inner : op.regions) walk(inner, visit);
  }
}

/// Whether the op, or one nested in it, has this code.
bool contains(const Op& op, Opcode code);

/// What a `block_dot` of these factors adds in, and gives.
Scalar product_type(Type a, Type b);

/// Whether it has an op on blocks, and so must be scheduled before it is lowered.
bool has_blocks(const Kernel& kernel);

/// Removes every op with this code, which has no results.
void erase_ops(Kernel& kernel, Opcode code);

/// How often each value is an operand or yielded.
std::vector<u32> count_uses(const Kernel& kernel);

/// For each value, its bits if a `constant` op makes it.
std::vector<std::optional<u64>> find_constants(const Kernel& kernel);

}  // namespace cubist::ir
