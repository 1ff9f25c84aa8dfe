#include "emit.hpp"

namespace cubist::cpu {

using namespace sdk;

namespace {

llvm::AtomicRMWInst::BinOp update_of(Opcode code, Type type) {
  using Update = llvm::AtomicRMWInst;
  switch (code) {
    case Opcode::atomic_add: return type.is_float() ? Update::FAdd : Update::Add;
    case Opcode::atomic_min: return type.is_signed() ? Update::Min : Update::UMin;
    case Opcode::atomic_max: return type.is_signed() ? Update::Max : Update::UMax;
    case Opcode::atomic_and: return Update::And;
    case Opcode::atomic_or: return Update::Or;
    case Opcode::atomic_xor: return Update::Xor;
    default: return Update::Xchg;
  }
}

/// One atomic op of a whole plane, lane by lane.
class PlaneAtomic {
 public:
  PlaneAtomic(Frame& frame, const Op& op)
      : frame_(frame),
        out_(frame.out),
        op_(op),
        access_(frame.kernel.access(op)),
        is_store_(op.result_count == 0),
        data_(is_store_ ? op.operands[1] : op.results[0]),
        type_(frame.kernel.type(data_)),
        align_(type_.bytes()) {}

  llvm::Value* run() {
    const bool is_shared = access_.root.space == CUBIST_SPACE_SHARED;
    std::vector<LaneReader> readers;
    for (Value operand : operands(op_)) readers.push_back(lane_reader(operand));
    const auto update_lane = [&](llvm::Value* lane) {
      std::vector<llvm::Value*> own;
      for (const auto& read : readers) own.push_back(read(lane));
      llvm::Value* at = address_of(frame_, access_, own[0]);
      return is_shared ? plain_update(at, own) : atomic_update(at, own);
    };
    if (frame_.strides.is_for_one_lane) return update_lane(nullptr);
    const bool is_used = !is_store_ && frame_.schedule.uses_of(data_) != 0;
    llvm::Value* results = frame_.on_stack(llvm::Constant::getNullValue(frame_.wide_type(type_)));
    frame_.for_lanes(frame_.mask, [&](llvm::Value* lane) {
      llvm::Value* old = update_lane(lane);
      if (is_used) out_.CreateStore(old, out_.CreateGEP(frame_.lane_type(type_), results, lane));
    });
    return is_store_ ? nullptr : out_.CreateLoad(frame_.wide_type(type_), results);
  }

 private:
  using LaneReader = std::function<llvm::Value*(llvm::Value* lane)>;

  llvm::Value* start_of(const Access& access) const {
    return address_of(frame_, access, first_index(frame_, access));
  }

  /// Through memory, a lane costs one load and no shuffle. A value that was loaded with no guard,
  /// from memory that never changes, is read there again. That is quicker than the stack.
  LaneReader lane_reader(Value value) const {
    const Reader& kernel = frame_.kernel;
    if (frame_.is_uniform(value)) return [same = frame_.get(value)](llvm::Value*) { return same; };
    const Op* source = kernel.maker(value);
    if (source != nullptr && code(*source) == Opcode::convert)
      source = kernel.maker(source->operands[0]);
    const bool is_in_memory =
        source != nullptr && code(*source) == Opcode::load &&
        never_changes(kernel.access(*source).root) &&
        is_adjacent(frame_, kernel.access(*source), kernel.type(source->results[0]));
    const Type type = kernel.type(value),
               held = is_in_memory ? kernel.type(source->results[0]) : type;
    llvm::Value* first =
        is_in_memory ? start_of(kernel.access(*source)) : frame_.on_stack(frame_.wide(value));
    return [=, this](llvm::Value* lane) {
      llvm::Type* element = frame_.lane_type(held);
      llvm::Value* own = out_.CreateLoad(element, out_.CreateGEP(element, first, lane));
      return emit_arithmetic(out_, Opcode::convert, held, type, frame_.lane_type(type), own);
    };
  }

  /// One thread runs the whole cube, so shared memory needs no atomic instruction.
  llvm::Value* plain_update(llvm::Value* at, const std::vector<llvm::Value*>& own) const {
    llvm::Value* old = out_.CreateLoad(frame_.lane_type(type_), at);
    llvm::Value* next = own.back();
    if (code(op_) == Opcode::atomic_load) return old;
    if (code(op_) == Opcode::atomic_compare_exchange) {
      next = out_.CreateSelect(out_.CreateICmpEQ(old, own[1]), own[2], old);
    } else if (code(op_) != Opcode::atomic_exchange && !is_store_) {
      next =
          emit_arithmetic(out_, applied_by(code(op_)), type_, type_, old->getType(), {old, next});
    }
    out_.CreateStore(next, at);
    return old;
  }

  llvm::Value* atomic_update(llvm::Value* at, const std::vector<llvm::Value*>& own) const {
    constexpr auto relaxed = llvm::AtomicOrdering::Monotonic;
    if (code(op_) == Opcode::atomic_load) {
      llvm::LoadInst* load = out_.CreateAlignedLoad(frame_.lane_type(type_), at, align_);
      load->setAtomic(relaxed);
      return load;
    }
    if (is_store_) {
      out_.CreateAlignedStore(own[1], at, align_)->setAtomic(relaxed);
      return nullptr;
    }
    if (code(op_) == Opcode::atomic_compare_exchange) {
      return out_.CreateExtractValue(
          out_.CreateAtomicCmpXchg(at, own[1], own[2], align_, relaxed, relaxed), 0);
    }
    return out_.CreateAtomicRMW(update_of(code(op_), type_), at, own[1], align_, relaxed);
  }

  Frame& frame_;
  Builder& out_;
  const Op& op_;
  const Access access_;
  const bool is_store_;
  /// What is loaded or stored.
  const Value data_;
  const Type type_;
  const llvm::Align align_;
};

}  // namespace

llvm::Value* emit_atomic(Frame& frame, const Op& op) { return PlaneAtomic(frame, op).run(); }

void emit_fence(Frame& frame, const Op& op) {
  if (attribute(op, "scope") == CUBIST_SCOPE_CUBE) return;  // one thread runs it
  frame.out.CreateFence(llvm::AtomicOrdering::AcquireRelease);
}

}  // namespace cubist::cpu
