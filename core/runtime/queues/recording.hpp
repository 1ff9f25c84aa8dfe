#pragma once

#include "runtime/queues/step.hpp"

#include <set>

namespace cubist::runtime {

/// Launches and copies that are kept, to run later and again.
///
/// The caller may keep a buffer that it made meanwhile, such as a table that is set up on first
/// use. So the steps that depend on nothing from outside also run at once, and what the others
/// would fill cannot be read until they have run.
class Recording {
 public:
  explicit Recording(std::shared_ptr<OpenDevice> owner)
      : device(std::move(owner)), outside_(Scope::of(*device)) {}
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  const std::shared_ptr<OpenDevice> device;

  /// Records what this thread adds to the device in `work`.
  void record(detail::Action<> work, bool is_candidate = false);
  void add(const Work& work);
  void note_new(const std::shared_ptr<Allocation>& allocation);
  /// The same, for one that holds values from the host.
  void note_values(const std::shared_ptr<Allocation>& allocation);
  /// Lets the new buffers that have been dropped share memory, where their steps do not interleave.
  void pack_temporaries();
  /// Does that before an allocation, if it is worth the time.
  void make_room(u64 bytes);

  const std::deque<Step>& steps() const { return steps_; }
  /// Where the work would have gone, were it not recorded.
  const Destination& outside() const { return outside_; }
  bool is_new(const Touch& touch) const { return held_.at(touch.allocation->get()).is_new; }
  bool is_upload(const Step& step) const;

  /// Sends the steps outside, once.
  void pass_on();
  /// The same for only those that a second recording of the same function lacks, which are its
  /// set-up on first use.
  /// Without `is_comparable`, the second was cut short and this was not.
  void pass_on_set_up(const Recording& second, bool is_comparable);
  /// Frees the temporaries until a step that needs them is passed on.
  void set_temporaries_aside();

  /// Lets the user drop foreign memory that has no keeper. Gives what shows that they have.
  std::vector<std::weak_ptr<Allocation>> return_loans();
  /// Of the graphs that were launched in it: those loans, and the buffers that they are to fill.
  std::vector<std::weak_ptr<Allocation>> inner_loans;
  std::set<Allocation*> inner_filled;

 private:
  enum class Contents : u8 { unwritten, constant, from_outside };

  struct Held {
    std::shared_ptr<Allocation> allocation;
    bool is_new = false;
    bool holds_values = false;
    Contents contents = Contents::from_outside;
    /// Those that touch it, in order.
    std::vector<std::size_t> steps{};

    /// If it has been set aside, the size that its steps need.
    u64 owed_bytes = 0;

    bool is_dropped() const { return allocation.use_count() == 1; }
    u64 bytes() const { return allocation->block().bytes; }
  };

  bool is_constant(const Step& step) const;
  /// Gives whichever of the two has taken the steps of both. The other is gone.
  Held* merge(Held& earlier, Held& later);
  /// The same with a new allocation of this size, which always takes them.
  Held* replace(Held& held, u64 bytes);
  void move_steps(Held& from, const Held& to);
  /// Which steps the second has no match for; nothing if it has steps of its own.
  std::optional<std::vector<bool>> steps_beyond(const Recording& second,
                                                bool compares_numbers) const;
  void pass_on(const std::vector<bool>& is_chosen);

  const Destination outside_;
  std::deque<Step> steps_;
  std::map<const Allocation*, Held> held_;
  /// The new buffers that the caller still has, and the memory of those that it has dropped.
  std::vector<Held*> in_use_, spares_;
  u64 bytes_at_packing_ = 0, bytes_since_packing_ = 0;
};

}  // namespace cubist::runtime
