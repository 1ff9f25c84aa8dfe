// Barrier objects and the copies that run while a unit goes on; groups and clusters.
#pragma once

#include <cubist/lang/slice.hpp>
#include <cubist/trace/tiles.hpp>

namespace cubist::lang {

/// A barrier in shared memory at which arriving and waiting are separate steps, like CUDA's
/// `mbarrier`. Copies of the object name the same barrier.
///
/// It goes through phases, numbered from 0. A phase ends once it has had all its arrivals and all
/// the bytes that it expects have been loaded. A unit that has waited for a phase sees those bytes,
/// and everything that the arriving units did before they arrived.
class Barrier {
  using Opcode = detail::Opcode;

 public:
  /// Declares a barrier for each cube, whose phases each take `arrivals` arrivals, from 1 to 1024.
  /// It is ready when the cube starts. Declare it outside device loops.
  explicit Barrier(u32 arrivals, Where where = Where::current())
      : data_(detail::new_barriers(1, arrivals, where)), name_(where) {}
  Barrier(const detail::BarrierData& data, Where where) : data_(data), name_(where) {}
  Barrier(const Barrier& other, Where where = Where::current())
      : data_(other.data_), name_(other.name_, where) {}
  Barrier& operator=(Barrier other) {
    name_ = other.name_;
    data_ = other.data_;
    return *this;
  }

  /// Counts one arrival in the current phase, and does not wait.
  void arrive(Where where = Where::current()) const { arrive_expecting({0, where}); }
  /// Makes the current phase also wait for `bytes` more bytes of `TensorMap` loads.
  void expect(detail::Index bytes) const { apply(Opcode::barrier_expect, bytes); }
  /// Does `expect(bytes)` and `arrive()` in one step.
  void arrive_expecting(detail::Index bytes) const { apply(Opcode::barrier_arrive, bytes); }

  /// Counts one arrival once this unit's earlier `copy_async` calls have finished. The call itself
  /// does not wait for them.
  void arrive_after_copies(Where where = Where::current()) const {
    detail::apply(Opcode::barrier_arrive_after_copies, data_, std::nullopt, where);
  }

  /// Arrives at this barrier in the cube of the cluster whose `cube_pos_cluster()` is `cube`. That
  /// orders accesses to shared memory, but not to buffers.
  void arrive_in(detail::Index cube) const { apply(Opcode::barrier_arrive_remote, cube); }

  /// Waits until the phase with this number has ended. You can wait for the current phase or the
  /// previous one. `wait(-1)` on a new barrier returns at once, so a producer's first wait needs no
  /// special case.
  void wait(detail::Index phase) const { apply(Opcode::barrier_wait, phase); }

  const detail::BarrierData& data() const { return data_; }

 private:
  void apply(Opcode code, detail::Index operand) const {
    detail::apply(code, data_, operand.handle, operand.where);
  }

  detail::BarrierData data_;
  detail::Name name_;
};

/// A ring of barriers, one for each stage of a pipeline.
class Barriers {
 public:
  /// Declares `count` barriers, each like `Barrier(arrivals)`.
  Barriers(u32 count, u32 arrivals, Where where = Where::current())
      : first_(detail::new_barriers(count, arrivals, where)), count_(count), name_(where) {}

  u32 size() const { return count_; }

  /// Returns the barrier at `index` modulo `size()`, so that -1 is the last.
  Barrier operator[](detail::Index index) const {
    return Barrier(detail::barrier_at(first_, index.handle, index.where), index.where);
  }

 private:
  detail::BarrierData first_;
  u32 count_;
  detail::Name name_;
};

/// Starts to copy one element from a buffer to shared memory, like CUDA's `cp.async`. Both sides
/// are bounds-checked as any access is. Wait for it with `copy_commit` and `copy_wait`, or with
/// `Barrier::arrive_after_copies`.
template <class T, class From>
  requires std::is_same_v<T, std::remove_const_t<From>> && (!StructType<T>)
void copy_async(const Ref<T>& to, const Ref<From>& from, Where where = Where::current()) {
  detail::copy_element(to.handle(), from.handle(), where);
}

/// Starts to fill all of `to` from the start of `from`. The calling unit copies every element.
template <class T>
  requires(!StructType<T>)
void copy_async(const Slice<T>& to, const Slice<const std::type_identity_t<T>>& from,
                Where where = Where::current()) {
  detail::copy_slice(to.handle(), from.handle(), where);
}

/// Closes a batch of this unit's `copy_async` calls and `TensorMap` stores: all those since the
/// previous batch.
void copy_commit(Where where = Where::current());
/// Waits until at most the newest `pending` of this unit's batches are unfinished. Other units need
/// a barrier after this before they use the data.
void copy_wait(u32 pending = 0, Where where = Where::current());

/// The number of units in a group (CUDA's warpgroup), at any plane size. A group's units are
/// consecutive in `unit_pos()`.
inline constexpr u32 group_dim = 128;

/// Returns the group's index in its cube.
U32 group_pos(Where where = Where::current());
/// Returns the unit's index in its group.
U32 unit_pos_group(Where where = Where::current());
/// A barrier like `sync_cube`, for one group. None of the group's units may have terminated.
void sync_group(Where where = Where::current());
/// Hints that each unit of this group needs `count` registers from here on, like PTX's
/// `setmaxnreg`. The count is a multiple of 8 from 24 to 256. If one group calls this, each must
/// call it once, at the start of its own branch.
void set_group_registers(u32 count, Where where = Where::current());

/// Returns the size of a cluster in cubes, as the launch gave it in `Grid::cluster_dim`.
Dim3 cluster_dim();
/// Returns the cube's index in its cluster, with x changing fastest.
U32 cube_pos_cluster(Where where = Where::current());
/// A barrier like `sync_cube`, for all the cubes of the cluster.
void sync_cluster(Where where = Where::current());

}  // namespace cubist::lang
