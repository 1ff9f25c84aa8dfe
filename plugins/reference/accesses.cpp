#include "accesses.hpp"

#include "evaluate.hpp"

#include <algorithm>
#include <span>

namespace cubist::reference {
namespace {

Use use_of(Opcode code) {
  switch (code) {
    case Opcode::load:
    case Opcode::load_if: return Use::read;
    case Opcode::store:
    case Opcode::store_if: return Use::write;
    case Opcode::atomic_load: return Use::atomic_read;
    default: return Use::atomic_write;
  }
}

/// What an op that writes leaves in memory.
u64 stored_by(const Instruction& op, u64 old, u64 first, u64 second) {
  if (op.code == Opcode::atomic_compare_exchange) return second;
  const Opcode applied = sdk::applied_by(op.code);
  return applied == op.code ? first : apply(applied, op.operand_type, old, first);
}

}  // namespace

Accesses::Accesses(const Program& program, const cubist_launch& launch, Order& order,
                   Faults& faults)
    : layout_(program.layout),
      order_(order),
      faults_(faults),
      shared_(layout_.shared_bytes),
      local_(u64{layout_.local_bytes} * layout_.unit_count()),
      constants_(program.constants.size()) {
  for (const Memory* fresh : {&shared_, &local_}) {
    std::memset(fresh->data(), static_cast<u8>(junk), fresh->size());
  }
  constants_.write(0, program.constants.data(), program.constants.size());
  for (const Root& root : program.roots) {
    Window window{root.space, &constants_, root.offset, root.offset, root.size};
    if (root.space == CUBIST_SPACE_GLOBAL) {
      window = global_window(root, launch);
    } else if (root.space == CUBIST_SPACE_SHARED) {
      window.memory = &shared_;
      window.shadow = shadow_of(shared_, root);
    } else if (root.space == CUBIST_SPACE_LOCAL) {
      window.memory = &local_;
      window.unit_stride = layout_.local_bytes;
    }
    windows_.push_back(window);
  }
}

Accesses::Window Accesses::global_window(const Root& root, const cubist_launch& launch) {
  u64 address = 0;
  std::memcpy(&address, static_cast<const u8*>(launch.arguments) + root.offset, sizeof address);
  Window window{root.space};
  for (const cubist_range& range : std::span(launch.ranges, launch.range_count)) {
    cubist_memory& memory = *range.memory;
    if (address - memory.address >= memory.size()) continue;
    window.origin = address - memory.address;
    if (layout_.is_traced != 0) {
      window.size = memory.size();
    } else if (window.origin - range.offset < range.bytes) {
      const u64 end = std::max(window.first + window.size, range.offset + range.bytes);
      window.first = window.size == 0 ? range.offset : std::min(window.first, range.offset);
      window.size = end - window.first;
    }
    window.memory = &memory;
    if (range.is_written != 0) window.shadow = shadow_of(memory, root);
  }
  return window;
}

Shadow* Accesses::shadow_of(const Memory& memory, const Root& root) {
  if (layout_.is_traced == 0) return nullptr;
  Shadow& shadow = shadows_.try_emplace(&memory, order_, layout_.plane_dim).first->second;
  shadow.refine(root.grain);
  return &shadow;
}

void Accesses::start_cube() {
  shared_.forget();
  local_.forget();
  if (const auto found = shadows_.find(&shared_); found != shadows_.end()) found->second.clear();
}

u64 Accesses::locate(Bytes bytes, Use use, const Event& event) const {
  const Window& window = windows_[bytes.root];
  const u64 at = window.origin + bytes.offset;
  if (window.size < bytes.count || at - window.first > window.size - bytes.count) {
    faults_.outside_memory(window.space, static_cast<i64>(bytes.offset), event, use);
  }
  return at;
}

void Accesses::note(Bytes bytes, u64 at, Use use, const Event& event) {
  const Window& window = windows_[bytes.root];
  if (window.shadow == nullptr) return;
  if (const auto race = window.shadow->note(at, bytes.count, use, event)) {
    faults_.race(window.space, static_cast<i64>(bytes.offset), event, use, *race);
  }
}

u64 Accesses::load(Bytes bytes, const Event& event) {
  const Window& window = windows_[bytes.root];
  const u64 at = locate(bytes, Use::read, event);
  note(bytes, at, Use::read, event);
  if (layout_.is_traced != 0 && !window.memory->is_written(at, bytes.count)) {
    faults_.unwritten(window.space, static_cast<i64>(bytes.offset), event);
  }
  return window.memory->load(at, bytes.count);
}

void Accesses::store(Bytes bytes, u64 bits, const Event& event) {
  const u64 at = locate(bytes, Use::write, event);
  note(bytes, at, Use::write, event);
  windows_[bytes.root].memory->store(at, bytes.count, bits);
}

void Accesses::run(const Instruction& op, const Operands& operands, u32 first_unit) {
  const u32 bytes = Type(op.operand_type).bytes();
  const u64 root = sdk::attribute(op, "root"), stride = sdk::attribute(op, "stride");
  const u64 offset = sdk::attribute(op, "offset"), align = sdk::attribute(op, "align");
  const u64 order =
      sdk::is_atomic(op.code) ? sdk::attribute(op, "order") : u64{CUBIST_ORDER_RELAXED};
  const Window& window = windows_[root];
  const Use op_use = use_of(op.code);
  const bool reads = op_use != Use::write && op.code != Opcode::atomic_store;

  for_each_unit(operands.active, [&](u32 lane) {
    const u32 unit = first_unit + lane;
    const Event event = order_.event(unit, op.place);
    const auto byte = static_cast<i64>(operands.a[lane] * stride + offset);
    const Bytes place{root, static_cast<u64>(byte), bytes};
    u64 at = locate(place, op_use, event);
    if ((at & (align - 1)) != 0) {
      faults_.broken_promise(event, "an access is less aligned than it says");
    }
    at += unit * window.unit_stride;

    Memory& memory = *window.memory;
    const u64 old = memory.load(at, bytes);
    const bool is_refused = op.code == Opcode::atomic_compare_exchange && old != operands.b[lane];
    const Use use = is_refused ? Use::atomic_read : op_use;
    if (window.shadow != nullptr) {
      const u8* address = memory.data() + at;
      if (op_use >= Use::atomic_read && reads) order_.atomic_read(unit, address, order);
      note(place, at, use, event);
      if (use == Use::atomic_write) {
        order_.atomic_write(unit, address, order, reads, window.space == CUBIST_SPACE_SHARED);
      }
    }
    if (reads) {
      if (layout_.is_traced != 0 && !memory.is_written(at, bytes)) {
        faults_.unwritten(window.space, byte, event);
      }
      operands.result[lane] = old;
    }
    if (use == Use::write || use == Use::atomic_write) {
      memory.store(at, bytes, stored_by(op, old, operands.b[lane], operands.c[lane]));
    }
  });
}

}  // namespace cubist::reference
