#include "trace/tracer.hpp"

#include "ir/fail.hpp"
#include "ir/verify.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <ranges>
#include <utility>

namespace cubist::detail::trace {
namespace {

thread_local Tracer* current_tracer = nullptr;
std::atomic<u32> trace_count{0};

std::string made_at(const Slot& slot) {
  if (slot.home.location.line == 0) return "";
  return fmt::format(" (made at {}:{})", slot.home.location.file, slot.home.location.line);
}

void mix(u64& digest, u64 word) {
  digest = (digest ^ word) * 0x9e3779b97f4a7c15;
  digest ^= digest >> 32;
}

void mix(u64& digest, const ir::Kernel& kernel, const ir::Op& op) {
  mix(digest, static_cast<u64>(op.code) << 8 | static_cast<u64>(op.precision));
  for (const ir::Value operand : op.operands) mix(digest, operand);
  for (const ir::Value result : op.results) {
    mix(digest, std::bit_cast<u64>(kernel.types[result]));
  }
  for (const u64 attribute : op.attributes) mix(digest, attribute);
  for (const char letter : std::string_view(op.text)) mix(digest, static_cast<u8>(letter));
  for (const ir::Region& region : op.regions) {
    for (const ir::Op& inner : region.ops) mix(digest, kernel, inner);
  }
}

}  // namespace

Tracer::Tracer(ir::Builder& builder, Signature launch)
    : out(builder),
      signature(std::move(launch)),
      outer_(std::exchange(current_tracer, this)),
      id_(++trace_count),
      base_depth_(builder.depth()) {}

Tracer::~Tracer() { current_tracer = outer_; }

Tracer* Tracer::active() noexcept { return current_tracer; }

Tracer& Tracer::at(Site where) {
  const SourceLine source = where.source();
  ir::Location location{source.file, source.line};
  if (current_tracer == nullptr) {
    fail(ErrorCode::invalid_kernel,
         "{}a device value is used outside a kernel; on the host use plain numbers, and run "
         "kernels through Device::launch",
         ir::message_prefix(location));
  }
  // A polyfill has no name, and its ops keep the location of the op that they stand for.
  if (location.line != 0 && !current_tracer->signature.name.empty()) {
    if (!where.is_in_cpp()) location.file = current_tracer->out.kernel.keep(source.file);
    current_tracer->out.location = location;
  }
  if (location.line != 0 && current_tracer->plain_loops) current_tracer->plain_loops->note(where);
  ++current_tracer->steps_;
  return *current_tracer;
}

void Tracer::refuse(const std::string& message) const {
  fail(ErrorCode::invalid_kernel, "{}{}", ir::message_prefix(out.location), message);
}

void Tracer::refuse_later(Site where, const char* message) noexcept {
  if (deferred_.second == nullptr) deferred_ = {where, message};
}

void Tracer::finish() {
  if (deferred_.second != nullptr) at(deferred_.first).refuse(deferred_.second);
  const std::optional<LostStores::Found> lost = lost_stores.find();
  if (!lost) return;
  out.location = lost->assigned_at;
  refuse(
      fmt::format("this assigns to a copy of an element{} that is never read, and memory does "
                  "not change; to store, write `slice[i] = value`",
                  made_at(slots_[lost->snapshot])));
}

Handle Tracer::add(ir::Value value) {
  const Home home{.depth = static_cast<u32>(blocks_.size()),
                  .block = blocks_.empty() ? 0 : blocks_.back().id,
                  .location = out.location};
  slots_.push_back({.home = home, .binding = {.value = value}});
  return {id_, static_cast<u32>(slots_.size() - 1)};
}

Handle Tracer::derive(ir::Value value, std::span<const Handle> sources) {
  const Handle result = add(value);
  for (const Handle source : sources) lost_stores.note_flow(source.slot, result.slot);
  return result;
}

Handle Tracer::add_reference(u32 target) {
  const Handle handle = add(0);
  slots_.back().target = target;
  if (plain_loops) plain_loops->distrust_last();
  return handle;
}

Handle Tracer::add_span(const Span& span) {
  spans.push_back(span);
  return add_reference(static_cast<u32>(spans.size() - 1));
}

Slot& Tracer::slot(Handle handle) {
  if (handle.trace != id_ || handle.slot >= slots_.size()) {
    refuse(
        "this value belongs to another kernel, or to an earlier trace of this one; keep device "
        "values out of statics and globals, and pass them as parameters");
  }
  mix(digest_, handle.slot);
  Slot& slot = slots_[handle.slot];
  if (slot.home.depth > blocks_.size() ||
      (slot.home.depth > 0 && blocks_[slot.home.depth - 1].id != slot.home.block)) {
    refuse(
        fmt::format("a value{} is used outside its block; declare a variable before the block, "
                    "and assign to it inside",
                    made_at(slot)));
  }
  return slot;
}

u32 Tracer::default_width() const {
  std::set<u32> widths;
  for (const ir::Parameter& parameter : signature.parameters) {
    if (parameter.is_vector) widths.insert(parameter.width);
  }
  if (widths.size() != 1) {
    refuse(
        fmt::format("the width of this vector is unknown, as the kernel has {}; name it with "
                    "broadcast(value, width), or with vectorized(width) on an array of scalars",
                    widths.empty() ? "no vector parameter" : "vectors of several widths"));
  }
  return *widths.begin();
}

template <class Edit>
void Tracer::change(Handle handle, const Edit& edit) {
  Slot& slot = slots_[handle.slot];
  const Binding before = slot.binding;
  edit(slot);
  changes_.push_back({handle.slot, before, slot.binding});
}

void Tracer::give_width(Handle handle, u32 width) {
  if (!slots_[handle.slot].binding.is_unsized) return;
  const u32 lanes = width != 0 ? width : default_width();
  change(handle, [&](Slot& slot) {
    slot.binding.is_unsized = false;
    out.append_at(base_depth_ + slot.home.depth,
                  [&] { slot.binding.value = out.broadcast(slot.binding.value, lanes); });
  });
}

u32 Tracer::variable_of(Handle handle) {
  if (!slots_[handle.slot].binding.variable) {
    change(handle, [&](Slot& slot) {
      slot.binding.variable = out.kernel.add_variable(out.type(slot.binding.value));
      out.append_at(base_depth_ + slot.home.depth,
                    [&] { out.set(*slot.binding.variable, slot.binding.value); });
    });
  }
  return *slots_[handle.slot].binding.variable;
}

ir::Value Tracer::read(Handle handle, u32 width) {
  Slot& source = slot(handle);
  if (source.host.refusal != nullptr) refuse(source.host.refusal);
  lost_stores.note_read(handle.slot);
  if (const Place* place = source.origin.referent()) return emit_load(out, *place);
  give_width(handle, width);
  // A later part of the loop may yet assign it.
  const bool may_change = !blocks_.empty() && blocks_.back().loop_depth > source.home.depth;
  return source.binding.variable || may_change ? out.get(variable_of(handle))
                                               : source.binding.value;
}

ir::Values Tracer::read_all(std::span<const Handle> handles) {
  u32 width = 0;
  for (const Handle handle : handles) {
    const Slot& source = slot(handle);
    if (source.binding.is_unsized) continue;
    const u32 lanes = out.type(source.binding.value).lanes;
    if (width != 0 && lanes != width) {
      refuse(
          fmt::format("vectors of {} and {} lanes meet here; launch with one width, or combine "
                      "their lanes with extract and insert",
                      width, lanes));
    }
    width = lanes;
  }
  ir::Values values;
  for (const Handle handle : handles) values.push_back(read(handle, width));
  return values;
}

void Tracer::write(Handle handle, Handle from) {
  Slot& target = slot(handle);
  const Slot& source = slot(from);
  if (!target.binding.is_unsized && !source.binding.is_unsized &&
      out.type(target.binding.value) != out.type(source.binding.value)) {
    refuse(
        fmt::format("a vector of {} lanes is assigned to one of {}{}; launch with one width, or "
                    "move the lanes with extract and insert",
                    out.type(source.binding.value).lanes, out.type(target.binding.value).lanes,
                    made_at(target)));
  }
  const ir::Value value =
      read(from, target.binding.is_unsized ? 0 : out.type(target.binding.value).lanes);
  if (const Place* place = target.origin.referent()) return emit_store(out, *place, value);
  if (target.home.depth < element_depth) {
    refuse(
        fmt::format("this runs for each element of a block, in any order, and assigns to a "
                    "variable from outside{}; return the value, and reduce the block",
                    made_at(target)));
  }
  lost_stores.note_flow(from.slot, handle.slot);
  give_width(handle, out.type(value).lanes);
  if (target.binding.recipe != nullptr)
    change(handle, [](Slot& slot) { slot.binding.recipe = nullptr; });
  if (target.binding.variable || !is_in_own_block(target)) {
    out.set(variable_of(handle), value);
  } else {
    target.binding.value = value;
  }
}

// What a block adds to a region around it is left out, as the block's own ops stand for that.
void Tracer::digest_ops() {
  if (probes == nullptr) return;
  const std::vector<ir::Op>& ops = out.innermost().ops;
  for (; digested_ops_ < ops.size(); ++digested_ops_) mix(digest_, out.kernel, ops[digested_ops_]);
}

void Tracer::open_region() {
  out.open();
  digested_ops_ = 0;
}

void Tracer::open(std::optional<ir::Value> condition) {
  // Flattening exits nests further, so part of the verifier's allowance is kept for that.
  if (blocks_.size() >= ir::max_depth / 2) {
    fail(ErrorCode::unsupported,
         "{}blocks nest deeper than {}; is a function calling itself under an If?",
         ir::message_prefix(out.location), ir::max_depth / 2);
  }
  const u32 outer_loop = blocks_.empty() ? 0 : blocks_.back().loop_depth;
  blocks_.push_back({.id = ++block_count_,
                     .loop_depth = condition ? outer_loop : static_cast<u32>(blocks_.size() + 1),
                     .location = out.location,
                     .condition = condition});
  digest_ops();
  open_region();
}

void Tracer::open_if(ir::Value condition) { open(condition); }

void Tracer::open_loop(u64 unroll) {
  open(std::nullopt);
  blocks_.back().unroll = unroll;
}

void Tracer::open_scope(Handle has_left) {
  open(std::nullopt);
  blocks_.back().scope = has_left.slot;
}

void Tracer::leave(Handle has_left) {
  const u32 depth = slot(has_left).home.depth;
  if (depth >= blocks_.size() || blocks_[depth].scope != has_left.slot) {
    refuse("this with_return has ended; call its Return inside the body");
  }
  const ir::Value yes = out.constant(Scalar::bool_, 1);
  write(has_left, add(yes));
  out.emit_effect(Opcode::break_if, {yes});
  for (std::size_t inner = depth + 1; inner < blocks_.size(); ++inner) {
    if (!blocks_[inner].condition) left_scopes_.emplace(blocks_[inner].id, has_left.slot);
  }
}

bool Tracer::is_in_loop() const {
  return std::ranges::any_of(
      blocks_, [](const OpenBlock& block) { return !block.condition && !block.scope; });
}

bool Tracer::can_break() const {
  const u32 depth = blocks_.empty() ? 0 : blocks_.back().loop_depth;
  return depth > 0 && !blocks_[depth - 1].scope;
}

void Tracer::open_else() {
  digest_ops();
  blocks_.back().first_branch = out.close();
  blocks_.back().id = ++block_count_;
  open_region();
}

void Tracer::close() {
  OpenBlock block = std::move(blocks_.back());
  blocks_.pop_back();
  digest_ops();
  ir::Region last = out.close();
  out.location = block.location;
  if (!block.condition) {
    out.emit_loop(std::move(last), block.unroll);
    for (auto left = left_scopes_.lower_bound({block.id, 0});
         left != left_scopes_.end() && left->first == block.id; ++left) {
      out.emit_effect(Opcode::break_if, {read({id_, left->second})});
    }
  } else if (block.first_branch) {
    out.emit_if(*block.condition, std::move(*block.first_branch), std::move(last));
  } else {
    out.emit_if(*block.condition, std::move(last));
  }
  digested_ops_ = out.innermost().ops.size();
}

void Tracer::abandon() noexcept {
  blocks_.pop_back();
  out.close();
  digested_ops_ = out.innermost().ops.size();
}

}  // namespace cubist::detail::trace
