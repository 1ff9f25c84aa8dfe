// Barrier objects and the copies that run while a unit goes on; groups and clusters.
#pragma once

#include <cubist/lang/slice.hpp>

namespace cubist::lang {
namespace detail {

struct BarrierData {
  /// A slice of the whole array, and a u32 index into it.
  Handle memory, index;
};

BarrierData new_barriers(u32 count, u32 arrivals, Where where);
BarrierData barrier_at(BarrierData barriers, Handle index, Where where);
void apply(Opcode code, const BarrierData& barrier, std::optional<Handle> operand, Where where);
void copy_element(Handle to, Handle from, Where where);
void copy_slice(Handle to, Handle from, Where where);

}  // namespace detail

/// Goes through phases, counted from 0. One ends when it has had its arrivals, and the bytes that
/// it expects have come. A unit that has waited for it sees those bytes, and all that the units
/// that arrived did before.
class Barrier {
  using Opcode = detail::Opcode;

 public:
  /// A new one for each cube, which is ready when the cube starts.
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

  void arrive(Where where = Where::current()) const { arrive_expecting({0, where}); }
  /// Makes the phase under way wait for so many more bytes of a tensor map's loads.
  void expect(detail::Index bytes) const { apply(Opcode::barrier_expect, bytes); }
  void arrive_expecting(detail::Index bytes) const { apply(Opcode::barrier_arrive, bytes); }

  /// Arrives once this unit's `copy_async` calls so far have finished, and does not wait for that.
  void arrive_after_copies(Where where = Where::current()) const {
    detail::apply(Opcode::barrier_arrive_after_copies, data_, std::nullopt, where);
  }

  /// Arrives at this barrier in a cube of the cluster, which is counted as by `cube_pos_cluster`.
  /// That orders the use of shared memory, and not of buffers.
  void arrive_in(detail::Index cube) const { apply(Opcode::barrier_arrive_remote, cube); }

  /// Until the phase of that number has ended. It must be the one under way or the one before, so
  /// at first phase -1 is over.
  void wait(detail::Index phase) const { apply(Opcode::barrier_wait, phase); }

  const detail::BarrierData& data() const { return data_; }

 private:
  void apply(Opcode code, detail::Index operand) const {
    detail::apply(code, data_, operand.handle, operand.where);
  }

  detail::BarrierData data_;
  detail::Name name_;
};

/// One for each stage of a pipeline.
class Barriers {
 public:
  Barriers(u32 count, u32 arrivals, Where where = Where::current())
      : first_(detail::new_barriers(count, arrivals, where)), count_(count), name_(where) {}

  u32 size() const { return count_; }

  /// The index wraps around, below 0 too.
  Barrier operator[](detail::Index index) const {
    return Barrier(detail::barrier_at(first_, index.handle, index.where), index.where);
  }

 private:
  detail::BarrierData first_;
  u32 count_;
  detail::Name name_;
};

/// Starts to copy an element of a buffer to shared memory. Both are checked as any access is.
template <class T, class From>
  requires std::is_same_v<T, std::remove_const_t<From>> && (!StructType<T>)
void copy_async(const Ref<T>& to, const Ref<From>& from, Where where = Where::current()) {
  detail::copy_element(to.handle(), from.handle(), where);
}

/// The same for each element of `to`, all by this unit.
template <class T>
  requires(!StructType<T>)
void copy_async(const Slice<T>& to, const Slice<const std::type_identity_t<T>>& from,
                Where where = Where::current()) {
  detail::copy_slice(to.handle(), from.handle(), where);
}

/// Makes one batch of this unit's `copy_async` calls and tensor map stores since the last batch.
void copy_commit(Where where = Where::current());
/// Waits for this unit's batches, but for the last `pending`. Other units need a barrier too.
void copy_wait(u32 pending = 0, Where where = Where::current());

/// A group is a run of so many units in `unit_pos()`, at any plane size.
inline constexpr u32 group_dim = 128;

/// The group in its cube.
U32 group_pos(Where where = Where::current());
/// The unit in its group.
U32 unit_pos_group(Where where = Where::current());
/// As `sync_cube`, for one group, none of whose units may have terminated.
void sync_group(Where where = Where::current());
/// A hint that each unit of this group needs so many registers from here on: a multiple of 8 from
/// 24 to 256. Each group gives it once, at the start of its own branch.
void set_group_registers(u32 count, Where where = Where::current());

/// The launch's `cluster_dim`.
Dim3 cluster_dim();
/// The cube in its cluster, with x fastest.
U32 cube_pos_cluster(Where where = Where::current());
/// As `sync_cube`, for all the cubes of the cluster.
void sync_cluster(Where where = Where::current());

}  // namespace cubist::lang
