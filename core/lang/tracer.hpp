#pragma once

#include "ir/builder.hpp"
#include "lang/literal.hpp"
#include "lang/messages.hpp"
#include "lang/plain_loops.hpp"
#include "lang/signature.hpp"

#include <cubist/lang/trace.hpp>

#include <deque>
#include <functional>

namespace cubist::lang {

struct Traced {
  ir::Kernel kernel;
  NarrowForms narrow_forms;
  /// If there are any, the argument block ends with a LogArgument.
  std::vector<Message> messages;
};

/// Whether a trace looks for host code that device control cannot govern. The kernel is the same
/// either way, so once is enough.
enum class Scrutiny { full, none };

/// Runs `body`, which takes its parameters by `next_parameter`, and gives the verified kernel. With
/// full scrutiny, a body that has blocks runs several times.
Traced trace(const Signature& signature, const std::function<void()>& body,
             Scrutiny scrutiny = Scrutiny::full);

namespace detail {

class Probes;

/// What a Slice names.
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
  ir::Attributes attributes{};
  /// As for `read_checked`, so that the checker reports none.
  bool expects_misses = false;
};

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

/// How to make a value of host numbers again, in another type.
struct Recipe {
  /// A number, twice; or the first and last values of a counter.
  std::array<Literal, 2> extremes;
  std::optional<Handle> counter;
  /// Where it is a choice between two other such values.
  std::optional<Handle> condition;
  std::array<Handle, 2> choices;
};

/// What a Handle names.
struct Slot {
  u32 depth = 0;
  u32 block = 0;
  ir::Location location;

  /// A value needs no IR variable until a deeper block assigns it, or a deeper loop reads it.
  ir::Value value = 0;
  std::optional<u32> variable;
  /// A vector that is still a scalar, and waits to learn its width.
  bool is_unsized = false;
  /// Until it is assigned.
  const Recipe* recipe = nullptr;
  /// Why the value cannot be used, if it cannot.
  const char* refusal = nullptr;

  /// An index that is a host number.
  std::optional<u64> known_index;

  /// Where a snapshot came from, or what a reference names.
  std::optional<Place> place;
  bool is_reference = false;
  /// For a snapshot of a variable's field, that field.
  std::optional<Handle> origin;
  /// A snapshot as indexing gave it, and not the user's copy of one.
  bool is_protected = false;
  /// The slots of the whole struct, if this is a leaf of a snapshot.
  u32 first_leaf = 0;
  u32 leaf_count = 0;

  // To find a snapshot that is assigned in vain.
  std::optional<ir::Location> assigned_at;
  u32 read_count = 0;
  /// The slots that reads of this one went to.
  std::vector<u32> readers;
  bool may_be_dropped = false;

  /// For a slice, its span; for a cell, its variable's slot.
  u32 target = 0;
};

/// The state of one trace. While it exists, the language's calls on this thread go to it.
class Tracer {
 public:
  /// Appends to the builder's open region.
  Tracer(ir::Builder& builder, Signature launch);
  ~Tracer();
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;

  /// This thread's tracer, which from now on places ops and errors at `where` if that is known.
  static Tracer& at(Where where = {});
  static Tracer* active() noexcept;

  ir::Builder& out;
  const Signature signature;
  NarrowForms narrow_forms;
  std::deque<Span> spans;
  std::deque<Recipe> recipes;
  u32 parameters_taken = 0;
  Bindings bindings{};
  std::vector<Message> messages;
  /// The condition on which each `Assert` ends its unit.
  std::vector<ir::Value> failed_assertions;
  /// For `sync_group`: a root with a barrier for each group, and a variable with its phase.
  std::optional<std::pair<u32, u32>> group_barriers;
  /// What the user holds by reference.
  std::vector<std::unique_ptr<void, void (*)(void*)>> kept_objects;
  std::optional<PlainLoops> plain_loops;
  Probes* probes = nullptr;

  [[noreturn]] void refuse(const std::string& message) const;
  /// For destructors: `finish` throws the first of these.
  void refuse_later(Where where, const char* message) noexcept;
  void finish();

  /// How many calls the language has made; a block that adds none is empty.
  u64 steps() const { return steps_; }

  Handle add(ir::Value value);
  /// A value that one read of each source made, and nothing else did with those reads.
  Handle derive(ir::Value value, std::span<const Handle> sources);
  Handle add_reference(u32 target);
  const Span& span(Handle slice) { return spans[slot(slice).target]; }
  /// Refuses a handle of another kernel, or of a block that has ended.
  Slot& slot(Handle handle);
  bool is_in_own_block(const Slot& slot) const { return slot.depth == blocks_.size(); }

  /// An unsized vector takes `width`, or with 0 that of the kernel's vector parameters.
  ir::Value read(Handle handle, u32 width = 0);
  /// Reads values that must have one width.
  ir::Values read_all(std::span<const Handle> handles);
  void write(Handle handle, Handle from);
  u32 default_width() const;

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

  /// What a deeper block can change in a slot.
  struct Binding {
    ir::Value value = 0;
    std::optional<u32> variable;
    bool is_unsized = false;
    const Recipe* recipe = nullptr;
  };
  struct Change {
    u32 slot = 0;
    Binding before, after;
  };

  void open(std::optional<ir::Value> condition);
  bool is_used(u32 snapshot) const;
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
  std::pair<Where, const char*> deferred_{};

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
                           Where where);

/// Ends the units of `units(n)` from n on.
void terminate_surplus_units(Tracer& tracer);

}  // namespace detail
}  // namespace cubist::lang
