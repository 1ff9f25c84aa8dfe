#pragma once

#include "analysis/schedule.hpp"
#include "target.hpp"

#include <llvm/IR/IRBuilder.h>

#include <deque>
#include <functional>
#include <unordered_map>

namespace cubist::cpu {

using Builder = llvm::IRBuilder<>;

inline constexpr std::uint32_t cache_line = 64;

/// What the generated function is given for one cube.
struct Inputs {
  llvm::Value* arguments = nullptr;
  /// The thread's own memory, for values that cross a barrier and for local arrays.
  llvm::Value* context = nullptr;
  std::array<llvm::Value*, 3> cube_id{};
  /// If not null, only this row of the cube runs.
  llvm::Value* row = nullptr;
  llvm::Value* streams = nullptr;
  Isa isa = Isa::baseline;
  /// Whether the processor adds products of bytes in one instruction, for a whole plane.
  bool has_byte_dots = false;
  /// For each root, its address; for a local one, that of the first plane's copy.
  std::vector<llvm::Value*> roots;
};

/// Where the kernel's values live while code is generated.
///
/// A cube runs as a row of loops over its planes, with a barrier between each two. Code is either
/// inside such a sweep, where a plane is the lanes of a vector, or between sweeps, where only
/// cube-uniform values exist. A value that a later sweep needs is computed again or kept in memory.
///
/// A value with a stride is one scalar, that of lane 0. Any other is a vector over the plane; if it
/// is itself a vector, its units follow each other as they would in memory.
class Frame {
 public:
  Frame(const sdk::Reader& source, Builder& builder, Inputs given, Strides& found,
        const Schedule& planned);

  const sdk::Reader& kernel;
  Builder& out;
  const Inputs inputs;
  Strides& strides;
  const Schedule& schedule;
  const std::uint32_t plane_dim;
  /// The active lanes, of which there is always one; null where all are.
  llvm::Value* mask = nullptr;
  /// Whether the code is in a loop that the planes go through in step.
  bool is_in_step = false;
  /// Whether such a loop takes long steps, as the schedule defines them.
  bool takes_long_steps = false;
  /// Whether the code so far has a store.
  bool has_stored = false;

  /// Whether the kernel never reads what it stores through this root.
  bool is_write_only(std::uint32_t root) const { return is_write_only_[root]; }
  bool is_uniform(sdk::Value value) const { return strides.of(value) == 0; }
  llvm::Type* lane_type(sdk::Type type) const;
  /// Of one unit's value.
  llvm::Type* unit_type(sdk::Type type) const;
  llvm::Type* wide_type(sdk::Type type) const;
  llvm::Type* type_of(sdk::Value value) const;

  void define(sdk::Value value, llvm::Value* made);
  /// Whether code before the open sweep made the value, so that its operands may be out of reach.
  bool is_from_elsewhere(sdk::Value value) const {
    return held_[value].made != nullptr && held_[value].sweep != sweep_;
  }
  bool is_defined(sdk::Value value) const { return held_[value].made != nullptr; }
  /// Says whether the op is so cheap that each sweep that needs its result will compute it.
  bool defer(const sdk::Op& op);
  /// As it is held.
  llvm::Value* get(sdk::Value value);
  /// As a vector over the plane.
  llvm::Value* wide(sdk::Value value);
  /// `source`, held as `target` is.
  llvm::Value* get_as(sdk::Value target, sdk::Value source);

  /// 0, stride, 2 * stride, and so on.
  llvm::Constant* steps(llvm::Type* lane, std::int64_t stride) const;
  /// A mask. For the same count, it is the same constant.
  llvm::Value* first_lanes(std::uint32_t count) const;
  /// The lanes of `a` and `b`, where null stands for all.
  llvm::Value* both(llvm::Value* a, llvm::Value* b) const;
  llvm::Value* bits_of(llvm::Value* lanes) const;
  llvm::Value* any(llvm::Value* lanes) const;
  llvm::Value* all(llvm::Value* lanes) const;

  llvm::BasicBlock* block() const;
  llvm::AllocaInst* stack_slot(llvm::Type* type) const;
  /// A new slot that holds a plane's scalars.
  llvm::Value* on_stack(llvm::Value* wide) const;
  /// Branches on a scalar. Each side gives a value, or both give null. A usual condition nearly
  /// always holds.
  llvm::Value* choose(llvm::Value* condition, const std::function<llvm::Value*()>& then,
                      const std::function<llvm::Value*()>& otherwise, bool is_usual = false) const;
  void when(llvm::Value* condition, const std::function<void()>& then) const;
  /// Runs `body` for each lane of a mask that has one.
  void for_lanes(llvm::Value* lanes, const std::function<void(llvm::Value* lane)>& body) const;

  /// Runs an op for each active lane in turn, where `build` sees all values as uniform.
  void for_each_lane_of(const sdk::Op& op, const std::function<void()>& build);

  // Sweeps. Entering and leaving do nothing where that is so already.
  /// The limit is of the planes that run, and at least 1.
  void enter_sweep(llvm::Value* plane_limit = nullptr);
  bool is_in_sweep() const { return sweep_ != nullptr; }
  void leave_sweep();
  llvm::Value* plane_id() const { return sweep_->plane_id; }
  /// Whether the op needs nothing from any sweep.
  bool can_run_between_sweeps(const sdk::Op& op) const;
  /// Builds before the open sweep, if there is one.
  void between_sweeps(const std::function<void()>& build);
  /// Ends some lanes for good. If a barrier follows, `cube_end` is where to go once none is left.
  void terminate(llvm::Value* lanes, llvm::BasicBlock* cube_end);
  /// Leaves out the rest of this sweep for the plane. A later sweep would run it again.
  void skip_plane_if(llvm::Value* condition);

  /// For the results and parameters of control flow that holds a barrier, between sweeps.
  void assign(std::span<const sdk::Value> targets, std::span<const sdk::Value> sources);
  /// Lets `target` take over the memory of `source`, which is not read after `target` is assigned.
  void share_home(sdk::Value target, sdk::Value source);
  void receive(std::span<const sdk::Value> targets);

  /// How far apart the planes' copies of local memory are. Unless they take turns, they share one.
  std::uint64_t local_stride() const;
  std::uint64_t context_bytes() const { return context_bytes_; }

 private:
  struct Sweep {
    llvm::Value* plane_count = nullptr;
    llvm::BasicBlock* before = nullptr;
    llvm::PHINode* plane = nullptr;
    llvm::Value* plane_id = nullptr;
    llvm::BasicBlock* next_plane = nullptr;
    /// Values from outside are fetched before the first, and kept before the second.
    llvm::Instruction* start = nullptr;
    llvm::Instruction* end = nullptr;
    std::unordered_map<sdk::Value, llvm::Value*> fetched;
    /// Set where units terminate in it.
    llvm::BasicBlock* cube_end = nullptr;
    llvm::AllocaInst* has_survivor = nullptr;
  };

  struct Held {
    llvm::Value* made = nullptr;
    /// Null if it was made between sweeps.
    Sweep* sweep = nullptr;
    /// In memory: one for the cube, or the first of one for each plane.
    llvm::Value* home = nullptr;
    /// How many ops it takes to make it again in another sweep.
    std::optional<std::uint32_t> remake_cost;
  };

  llvm::Value* fetch(sdk::Value value);
  llvm::Value* add_to_context(llvm::Type* type);
  llvm::Value* address_of(sdk::Value value, llvm::Value* plane);
  llvm::Value* live_lanes_address();

  std::vector<bool> is_write_only_;
  std::vector<Held> held_;
  std::deque<Sweep> sweeps_;
  Sweep* sweep_ = nullptr;
  /// Each plane's lanes that have not terminated, once any may have.
  llvm::Value* live_lanes_ = nullptr;
  std::uint64_t context_bytes_;
};

}  // namespace cubist::cpu
