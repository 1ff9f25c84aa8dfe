#include "analysis/lane_offsets.hpp"
#include "emit.hpp"
#include "target.hpp"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/Module.h>

namespace cubist::cpu {

using namespace sdk;

namespace {

constexpr std::uint32_t prefetch_distance = 16 << 10, page_bytes = 4096;

/// Whether a guard holds in all lanes, found with scalars, which leave the vector units free. Null
/// unless it is made of bounds on rising indices.
llvm::Value* holds_in_all(Frame& frame, Value guard, int depth = 3) {
  if (frame.is_uniform(guard)) return frame.get(guard);
  const Op* op = frame.kernel.maker(guard);
  if (op == nullptr || depth == 0) return nullptr;
  Builder& out = frame.out;
  if (code(*op) == Opcode::and_) {
    llvm::Value* a = holds_in_all(frame, op->operands[0], depth - 1);
    llvm::Value* b = holds_in_all(frame, op->operands[1], depth - 1);
    return a != nullptr && b != nullptr ? out.CreateAnd(a, b) : nullptr;
  }
  if (code(*op) != Opcode::lt) return nullptr;
  const Value index = op->operands[0], bound = op->operands[1];
  const std::int64_t stride = frame.strides.of(index).value_or(0);
  if (frame.kernel.type(index) != Type(Scalar::u32) || stride <= 0 || stride > UINT32_MAX ||
      !frame.is_uniform(bound))
    return nullptr;
  const auto wide = [&](Value value) { return out.CreateZExt(frame.get(value), out.getInt64Ty()); };
  llvm::Value* reach = out.getInt64(static_cast<std::uint64_t>(stride) * (frame.plane_dim - 1));
  return out.CreateICmpULT(out.CreateAdd(wide(index), reach), wide(bound));
}

/// One op's accesses for a whole plane: as one scalar, as one vector, or lane by lane.
class PlaneAccess {
 public:
  PlaneAccess(Frame& frame, const Op& op)
      : frame_(frame),
        out_(frame.out),
        access_(frame.kernel.access(op)),
        is_store_(op.result_count == 0),
        data_(is_store_ ? op.operands[1] : op.results[0]),
        type_(frame.kernel.type(data_)),
        align_(type_.element().bytes()),
        is_local_(access_.root.space == CUBIST_SPACE_LOCAL) {}

  llvm::Value* load_or_store() {
    const bool is_one_place = !is_local_ && frame_.is_uniform(access_.index);
    if (is_one_place && frame_.is_uniform(data_)) return for_all();

    lanes_ = frame_.both(frame_.mask, access_.guard ? frame_.wide(*access_.guard) : nullptr);
    if (frame_.mask == nullptr && access_.guard) is_whole_ = holds_in_all(frame_, *access_.guard);
    if (is_store_) stored_ = frame_.wide(data_);
    if (is_one_place && !is_store_ && !type_.is_vector())
      return spread(for_one(frame_.any(lanes_)));

    if (is_adjacent(frame_, access_, type_)) return adjacent(first_address());
    if (is_backwards()) return backwards();
    if (frame_.strides.of(access_.index)) return scattered();
    if (!is_local_ && access_.stride != type_.bytes()) {
      const bool joins_elements =
          !type_.is_vector() && access_.stride != 0 && type_.bytes() % access_.stride == 0;
      return joins_elements ? in_runs(false) : scattered();
    }

    if (const auto picks = nearby_picks()) return shuffled(*picks);
    const bool is_row =
        !is_store_ && !is_local_ && !type_.is_vector() && frame_.strides.is_row(access_.index);
    return is_row ? from_one_row() : in_runs(!frame_.schedule.is_from_memory(access_.index));
  }

 private:
  /// The lanes whose places follow each other from `start` on.
  struct Run {
    llvm::Value *start, *lanes;
  };

  bool is_backwards() const {
    const auto stride = static_cast<std::uint64_t>(frame_.strides.of(access_.index).value_or(0));
    return stride == frame_.kernel.type(access_.index).mask() && !is_local_ && !type_.is_vector() &&
           access_.stride == type_.bytes();
  }

  bool has_masked_moves() const {
    return frame_.inputs.isa == Isa::avx512 ||
           (frame_.inputs.isa == Isa::avx2 && type_.bytes() >= 4);
  }

  /// Whether these include all lanes that take part.
  llvm::Value* covers(llvm::Value* lanes) const {
    return out_.CreateNot(frame_.any(frame_.both(lanes_, out_.CreateNot(lanes))));
  }

  llvm::Value* address(llvm::Value* index) const { return address_of(frame_, access_, index); }

  /// Of lane 0.
  llvm::Value* first_address() const { return address(first_index(frame_, access_)); }

  llvm::Value* is_whole() const { return is_whole_ != nullptr ? is_whole_ : frame_.all(lanes_); }

  llvm::Value* move(llvm::Type* type, llvm::Value* at, llvm::Value* stored) const {
    if (!is_store_) return out_.CreateAlignedLoad(type, at, align_);
    out_.CreateAlignedStore(stored, at, align_);
    return nullptr;
  }

  llvm::Value* zero(llvm::Type* type) const {
    return is_store_ ? nullptr : llvm::Constant::getNullValue(type);
  }

  llvm::Value* for_one(llvm::Value* condition) {
    llvm::Type* type = frame_.unit_type(type_);
    llvm::Value* at = first_address();
    if (is_store_) {
      llvm::Value* stored = frame_.get(data_);
      return frame_.choose(
          condition, [&] { return move(type, at, stored); }, [] { return nullptr; });
    }
    if (frame_.strides.is_for_one_lane) {
      return frame_.choose(
          condition, [&] { return move(type, at, nullptr); }, [&] { return zero(type); }, true);
    }
    // Without a branch, the load can be part of the instruction that uses it.
    llvm::LoadInst* load =
        out_.CreateAlignedLoad(type, out_.CreateSelect(condition, at, zeros()), align_);
    // A store to what a whole plane has just read would be a race, so a row reads it only once.
    if (frame_.inputs.row != nullptr && frame_.plane_dim > 1 && frame_.mask == nullptr &&
        !access_.guard && !frame_.has_stored)
      load->setMetadata(llvm::LLVMContext::MD_invariant_load,
                        llvm::MDNode::get(out_.getContext(), {}));
    return load;
  }

  /// Enough for any one unit's value.
  llvm::Value* zeros() const {
    llvm::Module& module = *out_.GetInsertBlock()->getModule();
    llvm::Type* type = llvm::ArrayType::get(out_.getInt64Ty(), max_access_lanes);
    return module.getOrInsertGlobal("zeros", type, [&] {
      // The module owns it.
      return new llvm::GlobalVariable(module, type, true, llvm::GlobalValue::PrivateLinkage,
                                      llvm::Constant::getNullValue(type), "zeros");
    });
  }

  llvm::Value* for_all() {
    if (!access_.guard) return for_one(out_.getTrue());
    if (frame_.is_uniform(*access_.guard)) return for_one(frame_.get(*access_.guard));
    return for_one(frame_.any(frame_.both(frame_.mask, frame_.wide(*access_.guard))));
  }

  llvm::Value* spread(llvm::Value* one) const {
    llvm::Value* all = out_.CreateVectorSplat(frame_.plane_dim, one);
    return lanes_ == nullptr ? all : out_.CreateSelect(lanes_, all, zero(all->getType()));
  }

  llvm::Value* backwards() {
    const auto reversed = [&](llvm::Value* lanes) {
      return lanes != nullptr ? out_.CreateVectorReverse(lanes) : nullptr;
    };
    lanes_ = reversed(lanes_);
    stored_ = reversed(stored_);
    llvm::Value* last = out_.getInt64(frame_.plane_dim - 1);
    return reversed(cached(address(out_.CreateSub(first_index(frame_, access_), last))));
  }

  /// Most planes lie within one row, and so load one element.
  llvm::Value* from_one_row() {
    llvm::Value* indices = frame_.wide(access_.index);
    llvm::Value* first = out_.CreateExtractElement(indices, std::uint64_t{0});
    llvm::Value* same = out_.CreateICmpEQ(indices, out_.CreateVectorSplat(frame_.plane_dim, first));
    const auto once = [&] {
      return spread(move(frame_.lane_type(type_), address(first), nullptr));
    };
    return frame_.choose(out_.CreateAnd(covers(same), frame_.any(lanes_)), once,
                         [&] { return in_runs(false); });
  }

  /// Indices that come from a division or a cast are often adjacent all the same, and finding that
  /// out costs far less than a gather.
  llvm::Value* in_runs(bool may_have_two) {
    const Run head = run_through(0);
    const bool tries_two = may_have_two && has_masked_moves() && !is_local_ && !type_.is_vector();
    return frame_.choose(
        covers(head.lanes), [&] { return adjacent(head.start); },
        [&] { return tries_two ? in_two_runs(head) : scattered(); });
  }

  Run run_through(std::uint32_t lane) const {
    llvm::Value* indices = frame_.wide(access_.index);
    llvm::Value* starts = out_.CreateSub(
        indices,
        frame_.steps(indices->getType()->getScalarType(),
                     is_local_ ? 0 : static_cast<std::int64_t>(type_.bytes() / access_.stride)));
    llvm::Value* start = out_.CreateExtractElement(starts, lane);
    return {address(start),
            out_.CreateICmpEQ(starts, out_.CreateVectorSplat(frame_.plane_dim, start))};
  }

  /// A plane has two where it goes on into the next row of a tile, or where it wraps round an edge.
  llvm::Value* in_two_runs(const Run& head) {
    const Run tail = run_through(frame_.plane_dim - 1);
    const auto part = [&](const Run& run) {
      PlaneAccess some = *this;
      some.lanes_ = frame_.both(lanes_, run.lanes);
      some.is_whole_ = nullptr;
      return some.cached(run.start);
    };
    const auto both = [&] {
      llvm::Value *first = part(head), *second = part(tail);
      return is_store_ ? nullptr : out_.CreateSelect(head.lanes, first, second);
    };
    return frame_.choose(covers(out_.CreateOr(head.lanes, tail.lanes)), both,
                         [&] { return scattered(); });
  }

  /// One vector access from lane 0's address on.
  llvm::Value* adjacent(llvm::Value* at) {
    if (access_.root.space != CUBIST_SPACE_GLOBAL) return cached(at);
    const std::uint32_t size = type_.bytes() * frame_.plane_dim;
    if (!is_store_) prefetch(at, size);
    if (!is_store_ || size < cache_line || !frame_.is_write_only(access_.root_index))
      return cached(at);
    // An ordinary store first reads the line that it is about to overwrite. To stream a part of a
    // line is slower still.
    llvm::Value* is_aligned = out_.CreateIsNull(
        out_.CreateAnd(out_.CreatePtrToInt(at, out_.getInt64Ty()), cache_line - 1));
    const auto stream = [&] {
      llvm::Metadata* yes = llvm::ConstantAsMetadata::get(out_.getInt32(1));
      out_.CreateAlignedStore(stored_, at, llvm::Align(cache_line))
          ->setMetadata(llvm::LLVMContext::MD_nontemporal,
                        llvm::MDNode::get(out_.getContext(), yes));
      return nullptr;
    };
    return frame_.choose(out_.CreateAnd({frame_.inputs.streams, is_aligned, is_whole()}), stream,
                         [&] { return cached(at); });
  }

  /// Planes and cubes run in order, so a later one is likely to read what lies ahead. The hardware
  /// sees only short runs in several places. Asking for level 2 alone slows a Xeon's own
  /// prefetcher.
  void prefetch(llvm::Value* at, std::uint32_t size) const {
    // A stencil's centre asks for its neighbours' lines too.
    const std::int32_t shift = std::abs(split_constant(frame_.kernel, access_.index).second);
    if (frame_.takes_long_steps || !frame_.schedule.differs_by_plane(access_.index) ||
        (shift != 0 && std::cmp_less(shift, frame_.plane_dim)))
      return;
    for (std::uint32_t offset = 0; offset < size; offset += cache_line) {
      llvm::Value* ahead =
          out_.CreateConstGEP1_64(out_.getInt8Ty(), at, prefetch_distance + offset);
      llvm::Value *read = out_.getInt32(0), *level_1 = out_.getInt32(3), *data = out_.getInt32(1);
      out_.CreateIntrinsic(llvm::Intrinsic::prefetch, {at->getType()},
                           {ahead, read, level_1, data});
    }
  }

  llvm::Value* cached(llvm::Value* at) {
    llvm::Type* type = frame_.wide_type(type_);
    const auto whole = [&] { return move(type, at, stored_); };
    if (lanes_ == nullptr) return whole();
    if (type_.is_vector()) return frame_.choose(is_whole(), whole, [&] { return scattered(); });
    for (std::uint32_t count = 1; count < frame_.plane_dim; count *= 2) {
      if (lanes_ == frame_.first_lanes(count)) return narrow(at, count);
    }

    const bool saves_mask = is_whole_ != nullptr && access_.root.space == CUBIST_SPACE_GLOBAL;
    const auto masked = [&]() -> llvm::Value* {
      // Even with no lane, an access to a page that is not there takes hundreds of cycles.
      llvm::Value* mapped =
          saves_mask ? out_.CreateSelect(frame_.any(lanes_), at, frame_.stack_slot(type)) : at;
      if (!is_store_) return out_.CreateMaskedLoad(type, mapped, align_, lanes_, zero(type));
      out_.CreateMaskedStore(stored_, mapped, align_, lanes_);
      return nullptr;
    };
    // A mask that has been computed is free with AVX-512, and nearly so for AVX2's loads of words.
    const bool is_free = frame_.inputs.isa == Isa::avx512 ||
                         (frame_.inputs.isa == Isa::avx2 && !is_store_ && type_.bytes() >= 4);
    if (frame_.inputs.isa == Isa::avx2 && !is_store_ && !is_free)
      return frame_.choose(is_whole(), whole, [&] { return blended(at, masked); });
    return is_free && !saves_mask ? masked() : frame_.choose(is_whole(), whole, masked);
  }

  /// AVX2 cannot mask a load of bytes, and a branch for each lane is slow. But all of a page can be
  /// read if any of it can.
  llvm::Value* blended(llvm::Value* at, const std::function<llvm::Value*()>& masked) const {
    llvm::Type* type = frame_.wide_type(type_);
    llvm::Value* offset =
        out_.CreateAnd(out_.CreatePtrToInt(at, out_.getInt32Ty()), page_bytes - 1);
    llvm::Value* is_in_one_page =
        out_.CreateICmpULE(offset, out_.getInt32(page_bytes - type_.bytes() * frame_.plane_dim));
    return frame_.choose(
        out_.CreateAnd(is_in_one_page, frame_.any(lanes_)),
        [&] { return out_.CreateSelect(lanes_, move(type, at, nullptr), zero(type)); }, masked,
        true);
  }

  /// Of the first lanes alone. In the last steps of a tree, a load can then take its data straight
  /// from the store before it, where it would wait for a masked store to reach the cache.
  llvm::Value* narrow(llvm::Value* at, std::uint32_t count) const {
    llvm::Type* type = llvm::FixedVectorType::get(frame_.lane_type(type_), count);
    if (is_store_)
      return move(type, at,
                  out_.CreateShuffleVector(stored_, llvm::createSequentialMask(0, count, 0)));
    llvm::SmallVector<int> picks = llvm::createSequentialMask(0, count, 0);
    picks.resize(frame_.plane_dim, static_cast<int>(count));
    return out_.CreateShuffleVector(move(type, at, nullptr), zero(type), picks);
  }

  /// For a load whose lanes lie within one vector, though not in its order: each one's place there.
  std::optional<std::vector<int>> nearby_picks() const {
    if (is_store_ || is_local_ || type_.is_vector()) return std::nullopt;
    auto picks = lane_offsets(frame_.kernel, access_.index);
    if (!picks) return std::nullopt;
    const auto [low, high] = std::ranges::minmax(*picks);
    const bool are_in_order =
        std::ranges::equal(*picks, llvm::createSequentialMask(0, frame_.plane_dim, 0));
    if (are_in_order || std::int64_t{high} - low >= frame_.plane_dim) return std::nullopt;
    for (int& pick : *picks) pick -= low;
    return picks;
  }

  /// If all lanes take part, then all that lies between their places is in range too.
  llvm::Value* shuffled(const std::vector<int>& picks) {
    const auto whole = [&] {
      const auto lowest = std::ranges::find(picks, 0) - picks.begin();
      llvm::Value* at = address(out_.CreateExtractElement(frame_.wide(access_.index),
                                                          static_cast<std::uint64_t>(lowest)));
      llvm::Type* span = llvm::FixedVectorType::get(
          frame_.lane_type(type_), static_cast<unsigned>(std::ranges::max(picks)) + 1);
      return out_.CreateShuffleVector(move(span, at, nullptr), picks);
    };
    return lanes_ == nullptr ? whole()
                             : frame_.choose(is_whole(), whole, [&] { return scattered(); });
  }

  llvm::Value* scattered() {
    llvm::Value* indices = frame_.wide(access_.index);
    if (type_.is_vector()) return lane_by_lane(indices);
    // Where scalars give the addresses, loads beat a gather.
    if (!is_store_ && !is_local_ && lanes_ == nullptr && frame_.strides.of(access_.index))
      return load_rows(frame_, access_, type_, 0, 1)[0];
    const auto pitch = small_pitch(frame_, access_, type_);
    if (pitch && has_masked_moves() && !is_local_) return with_gaps(*pitch);
    llvm::Type* type = frame_.wide_type(type_);
    llvm::Value* at = address(indices);
    if (is_local_)
      at = out_.CreateGEP(frame_.lane_type(type_), at, frame_.steps(out_.getInt32Ty(), 1));
    if (!is_store_) return out_.CreateMaskedGather(type, at, align_, lanes_, zero(type));
    out_.CreateMaskedScatter(stored_, at, align_, lanes_);
    return nullptr;
  }

  /// One long masked access, in which each `pitch`th element is a lane's.
  llvm::Value* with_gaps(std::uint32_t pitch) const {
    const std::uint32_t lanes = frame_.plane_dim;
    llvm::SmallVector<int> places;
    for (std::uint32_t i = 0; i < pitch * lanes; ++i)
      places.push_back(static_cast<int>(i % pitch == 0 ? i / pitch : lanes));
    llvm::Value* active = lanes_ != nullptr ? lanes_ : frame_.first_lanes(lanes);
    llvm::Value* mask =
        out_.CreateShuffleVector(active, llvm::Constant::getNullValue(active->getType()), places);
    if (is_store_) {
      // A masked store that misses the cache holds up the next ones.
      if (access_.root.space == CUBIST_SPACE_GLOBAL)
        prefetch(first_address(), pitch * lanes * type_.bytes());
      out_.CreateMaskedStore(out_.CreateShuffleVector(stored_, places), first_address(), align_,
                             mask);
      return nullptr;
    }
    llvm::Type* type = llvm::FixedVectorType::get(frame_.lane_type(type_), pitch * lanes);
    return out_.CreateShuffleVector(
        out_.CreateMaskedLoad(type, first_address(), align_, mask, zero(type)),
        llvm::createStrideMask(0, pitch, lanes));
  }

  /// Copies each unit's vector between its place and the stack.
  llvm::Value* lane_by_lane(llvm::Value* indices) {
    llvm::Type *type = frame_.wide_type(type_), *unit = frame_.unit_type(type_);
    llvm::Value* staged = frame_.stack_slot(type);
    out_.CreateStore(is_store_ ? stored_ : zero(type), staged);
    const auto copy = [&](llvm::Value* lane) {
      llvm::Value* from = address(out_.CreateExtractElement(indices, lane));
      llvm::Value* to = out_.CreateGEP(unit, staged, lane);
      if (is_store_) std::swap(from, to);
      out_.CreateAlignedStore(out_.CreateAlignedLoad(unit, from, align_), to, align_);
    };
    frame_.choose(
        frame_.any(lanes_),
        [&] {
          frame_.for_lanes(lanes_, copy);
          return nullptr;
        },
        [] { return nullptr; });
    return is_store_ ? nullptr : out_.CreateLoad(type, staged);
  }

  Frame& frame_;
  Builder& out_;
  const Access access_;
  const bool is_store_;
  /// What is loaded or stored.
  const Value data_;
  const Type type_;
  const llvm::Align align_;
  const bool is_local_;
  /// The lanes that take part; null if all do.
  llvm::Value* lanes_ = nullptr;
  /// If not null, a quicker test for whether all do.
  llvm::Value* is_whole_ = nullptr;
  llvm::Value* stored_ = nullptr;
};

}  // namespace

llvm::Value* emit_access(Frame& frame, const Op& op) {
  frame.has_stored |= op.result_count == 0;
  return is_atomic(code(op)) ? emit_atomic(frame, op) : PlaneAccess(frame, op).load_or_store();
}

}  // namespace cubist::cpu
