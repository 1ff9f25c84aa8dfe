#pragma once

#include "trace/literal.hpp"
#include "trace/lost_stores.hpp"
#include "trace/placeholders.hpp"
#include "trace/plain_loops.hpp"
#include "trace/signature.hpp"
#include "trace/slot.hpp"

#include <cubist/trace/control.hpp>
#include <cubist/trace/parameters.hpp>
#include <cubist/trace/units.hpp>

#include <deque>
#include <functional>

namespace cubist::detail::trace {

class Probes;

ir::Value emit_load(ir::Builder& out, const Place& place);
void emit_store(ir::Builder& out, const Place& place, ir::Value value);

/// Converts as `cast` does.
ir::Value convert(ir::Builder& out, ir::Value value, Scalar to);
/// The same bits in lanes of another type, of which they must fill a whole number.
ir::Values regroup(ir::Builder& out, ir::Value value, Scalar to);
/// Both in an unsigned type that holds them. A negative index becomes too large for any length.
ir::Values widened(ir::Builder& out, ir::Value index, ir::Value length);
/// Where an element starts, in the steps of the span's `start`.
ir::Value start_of(ir::Builder& out, const Span& span, ir::Value index);

ir::Value read_field(ir::Builder& out, ir::Field field, Scalar type);
Handle parameter_field(u32 index, ir::Part part, u32 axis, Scalar type);
/// `value` is the part that holds the divisor itself.
DivisorData divisor_of(u32 index, ir::Part value, u32 run, Scalar type);
/// Adds the root, unless there is one of that address.
u32 global_root(ir::Kernel& kernel, ir::Root root);

/// The state of one trace. While it exists, the language's calls on this thread go to it.
class Tracer {
 public:
  /// Appends to the builder's open region.
  Tracer(ir::Builder& builder, Signature launch);
  ~Tracer();
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;

  /// This thread's tracer, which from now on places ops and errors at `where` if that is known.
  static Tracer& at(Site where = {});
  static Tracer* active() noexcept;

  ir::Builder& out;
  const Signature signature;
  ir::NarrowForms narrow_forms;
  std::deque<Span> spans;
  std::deque<Recipe> recipes;
  u32 parameters_taken = 0;
  Bindings bindings;
  Questions questions;
  LostStores lost_stores;
  std::vector<ir::Message> messages;
  /// The condition on which each `Assert` ends its unit.
  std::vector<ir::Value> failed_assertions;
  /// For `sync_group`: a root with a barrier for each group, and a variable with its phase.
  std::optional<std::pair<u32, u32>> group_barriers;
  /// What the user holds by reference.
  std::vector<std::unique_ptr<void, void (*)(void*)>> kept_objects;
  std::optional<PlainLoops> plain_loops;
  /// The depth of the code for a block's elements, while that is traced; else 0.
  u32 element_depth = 0;
  bool has_blocks = false;
  Probes* probes = nullptr;

  [[noreturn]] void refuse(const std::string& message) const;
  /// For destructors: `finish` throws the first of these.
  void refuse_later(Site where, const char* message) noexcept;
  void finish();

  /// The kernel depends on it from now on.
  u32 plane_dim() { return out.kernel.plane_dim = signature.capabilities.plane_dim; }
  u32 plane_count() { return (out.kernel.unit_count() - 1) / plane_dim() + 1; }

  /// How many calls the language has made; a block that adds none is empty.
  u64 steps() const { return steps_; }

  Handle add(ir::Value value);
  /// A value that one read of each source made, and nothing else did with those reads.
  Handle derive(ir::Value value, std::span<const Handle> sources);
  Handle add_reference(u32 target);
  Handle add_span(const Span& span);
  const Span& span(Handle slice) { return spans[slot(slice).target]; }
  /// Refuses a handle of another kernel, or of a block that has ended.
  Slot& slot(Handle handle);
  ir::Type type(Handle handle) { return out.type(slot(handle).binding.value); }
  bool is_in_own_block(const Slot& slot) const { return slot.home.depth == blocks_.size(); }

  /// An unsized vector takes `width`, or with 0 that of the kernel's vector parameters.
  ir::Value read(Handle handle, u32 width = 0);
  /// Reads values that must have one width.
  ir::Values read_all(std::span<const Handle> handles);
  void write(Handle handle, Handle from);
  u32 default_width() const;

  u32 depth() const { return static_cast<u32>(blocks_.size()); }
  void open_if(ir::Value condition);
  void open_else();
  void open_loop(u64 unroll);
  /// A loop that runs once, and that `leave` leaves. The handle is a false bool in the open block.
  void open_scope(Handle has_left);
  void leave(Handle has_left);
  void close();
  /// Drops the innermost block.
  void abandon() noexcept;
  bool is_in_loop() const;
  /// Whether there is a loop to break, with no scope in the way.
  bool can_break() const;

 private:
  // It takes a tracer to another point of the same kernel. State that one block makes and a later
  // one uses must so be a part of its Moment.
  friend class Probes;

  struct OpenBlock {
    u32 id = 0;
    /// The depth of the innermost loop's body; 0 outside any.
    u32 loop_depth = 0;
    ir::Location location;
    std::optional<ir::Value> condition;
    std::optional<ir::Region> first_branch;
    u64 unroll = 0;
    /// If it is a scope, the slot of its flag.
    std::optional<u32> scope;
    /// Whether Probes knows it as the user's.
    bool is_body = false;
  };

  struct Change {
    u32 slot = 0;
    Binding before, after;
  };

  void open(std::optional<ir::Value> condition);
  void give_width(Handle handle, u32 width);
  u32 variable_of(Handle handle);
  template <class Edit>
  void change(Handle handle, const Edit& edit);
  /// Adds the open region's newest ops to the digest.
  void digest_ops();
  void open_region();

  Tracer* outer_;
  u32 id_;
  std::size_t base_depth_;
  u32 block_count_ = 0;
  u64 steps_ = 0;
  std::deque<Slot> slots_;
  std::vector<OpenBlock> blocks_;
  /// Pairs of a loop, and the flag of a scope around it that is left from inside it.
  std::set<std::pair<u32, u32>> left_scopes_;
  std::pair<Site, const char*> deferred_{};

  // These are kept for Probes.
  std::vector<Change> changes_;
  /// Of the ops so far, and of the slots that they used.
  u64 digest_ = 0;
  std::size_t digested_ops_ = 0;
};

Handle add_reference_to(Tracer& tracer, const Place& place);
/// Refuses a value that is no reference to memory.
Place place_of(Tracer& tracer, Handle reference);

/// Fills a shared array with the scalar that `make_lane` traces.
void fill_when_cube_starts(Tracer& tracer, Handle array, const std::function<Handle()>& make_lane,
                           Site where);

/// Ends the units of `units(n)` from n on.
void terminate_surplus_units(Tracer& tracer);

}  // namespace cubist::detail::trace
