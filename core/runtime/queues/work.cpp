#include "runtime/queues/work.hpp"

#include "ir/fail.hpp"
#include "runtime/launch/precompiler.hpp"
#include "runtime/queues/recording.hpp"

namespace cubist::runtime {
namespace {

bool writes_over(std::span<const Touch> touches, const Touch& read) {
  return std::ranges::any_of(touches, [&](const Touch& touch) {
    return touch.is_written && *touch.allocation == *read.allocation &&
           touch.offset < read.offset + read.bytes && read.offset < touch.offset + touch.bytes;
  });
}

[[noreturn, gnu::noinline]] void refuse_unfilled(const Allocation& allocation) {
  fail(ErrorCode::invalid_argument,
       "a buffer on {} is read, but the work that fills it has not run, since that was inside "
       "record() or compile(); fill the buffer beforehand, or launch that graph first",
       allocation.device->info.id);
}

[[noreturn, gnu::noinline]] void refuse_read_only(const Allocation& allocation) {
  fail(ErrorCode::invalid_argument,
       "a buffer on {} would be written, but its memory was lent as read-only; write to a copy of "
       "it, or if the kernel only reads it, make that parameter's elements const",
       allocation.device->info.id);
}

}  // namespace

Touch reading(const detail::Bytes& bytes, const Spacing* spacing) {
  return {&bytes.allocation, bytes.offset, bytes.size(), spacing, {}, 0, true, false, false};
}

Touch replacing(const detail::Bytes& bytes) {
  return {&bytes.allocation, bytes.offset, bytes.size(), nullptr, {}, 0, false, true, true};
}

u64 number_of(const CompiledKernel* kernel) {
  return kernel != nullptr ? std::hash<std::string>()(kernel->name) : 0;
}

void require_set_up(std::span<const Touch> touches, const CompiledKernel* kernel) {
  using enum FirstWrites::Reader;
  for (const Touch& touch : touches) {
    const FirstWrites& writes = (*touch.allocation)->first_writes;
    if (!touch.is_read || !writes.is_waiting(touch.offset, touch.bytes)) continue;
    if (writes.refuses(writes_over(touches, touch) ? updater : kernel != nullptr ? launch : host))
      refuse_unfilled(**touch.allocation);
  }
}

void require_writable(const Allocation& allocation) {
  if (allocation.is_read_only) refuse_read_only(allocation);
}

void note_writes(std::span<const Touch> touches) {
  for (const Touch& touch : touches) {
    if (!touch.is_written) continue;
    require_writable(**touch.allocation);
    (*touch.allocation)->first_writes.note(touch.offset, touch.bytes);
  }
}

void PutOffWrites::add(std::span<const Touch> touches, bool is_upload) {
  // Set-up is computed from what is there.
  const bool lacks_input = std::ranges::any_of(touches, [](const Touch& touch) {
    const FirstWrites& writes = (*touch.allocation)->first_writes;
    return !touch.is_written && !writes.has_any() && !writes.is_waiting(touch.offset, touch.bytes);
  });
  for (const Touch& touch : touches) {
    if (touch.is_written &&
        (is_upload || !(lacks_input || inputs_.contains(touch.allocation->get())))) {
      (*touch.allocation)->first_writes.put_off(touch.offset, touch.bytes, is_upload);
    } else if (!touch.is_written) {
      inputs_.insert(touch.allocation->get());
    }
  }
}

void require_filled(std::span<const Touch> touches, const CompiledKernel* kernel) {
  require_set_up(touches, kernel);
  for (const Touch& touch : touches) {
    Allocation& allocation = **touch.allocation;
    Unfilled& unfilled = allocation.unfilled;
    if (!unfilled || !unfilled.overlaps(touch.offset, touch.bytes)) continue;
    if (touch.is_written && unfilled.is_workspace_of(number_of(kernel))) {
      unfilled.clear();
    } else if (touch.is_read) {
      refuse_unfilled(allocation);
    } else if (touch.is_written) {
      unfilled.remove(touch.offset, touch.bytes);
    }
  }
}

Mark submit_work(OpenDevice& device, Queue& queue, const Work& work) {
  const cubist_launch& launch = work.launch;
  const Calls& calls = device.calls();
  if (work.kernel != nullptr) {
    const auto call = [&](cubist_queue* own, const cubist_sink* error) {
      return calls.launch(own, &launch, error);
    };
    const Label label{"launching a kernel", "kernel", (*work.kernel)->name};
    return {&queue, device.submit(queue, label, work.uses, call)};
  }
  const cubist_range &from = launch.ranges[0], &to = launch.ranges[1];
  const auto call = [&](cubist_queue* own, const cubist_sink* error) {
    return calls.copy(own, to.memory, to.offset, from.memory, from.offset, from.bytes, error);
  };
  return {&queue, device.submit(queue, {"copying", "copy", "copy", from.bytes}, work.uses, call)};
}

void note_work(OpenDevice& device, std::span<const Touch> touches, Mark mark, bool is_muted) {
  Failures& failures = device.failures();
  const auto fault = device.is_checker() ? mark.queue->take_fault(mark.ticket) : std::nullopt;
  if (is_muted) return;
  if (fault) return failures.settle({{failures.note_suspect(touches, mark), fault}});
  if (failures.is_watching()) failures.note(touches, mark);
}

// A driver's calls go so deep that the processor forgets where ours return to. Each frame that is
// open meanwhile then costs a launch some 12 ns.
[[gnu::flatten]] void add_work(OpenDevice& device, const Destination& destination,
                               const Work& work) {
  if (destination.recording != nullptr) return destination.recording->add(work);
  if (!destination.is_muted) {
    require_filled(work.touches, work.kernel != nullptr ? work.kernel->get() : nullptr);
  }
  note_writes(work.touches);
  Queue& queue = *destination.queue;
  if (work.kernel != nullptr && !(*work.kernel)->messages.empty()) {
    device.log().launch(queue, work, destination.is_muted);
  } else {
    note_work(device, work.touches, submit_work(device, queue, work), destination.is_muted);
  }
  if (device.failures().is_watching()) device.log().bound_journal();
}

void copy(const Destination& destination, const detail::Bytes& to, const detail::Bytes& from) {
  const std::array touches{reading(from), replacing(to)};
  if (destination.precompiler != nullptr && !destination.precompiler->admits(touches)) return;
  const std::array ranges{range_of(from, false), range_of(to, true)};
  const std::array uses{use_of(from, false), use_of(to, true)};
  const cubist_launch launch{.size = sizeof launch, .range_count = 2, .ranges = ranges.data()};
  add_work(*to.allocation->device, destination, {launch, uses, touches});
}

u64 start_read(const Destination& destination, const detail::Bytes& from, void* to,
               const Spacing* spacing) {
  OpenDevice& device = *from.allocation->device;
  const cubist_range range = range_of(from, false);
  const std::array touches{reading(from, spacing)};
  if (destination.precompiler == nullptr && !destination.is_muted) require_filled(touches);
  const u64 ticket = device.submit(
      *destination.queue, {"reading", "copy", "read", range.bytes}, std::array{use_of(from, false)},
      [&](cubist_queue* own, const cubist_sink* error) {
        return device.calls().read(own, range.memory, range.offset, to, range.bytes, error);
      });
  if (device.failures().is_watching() && !destination.is_muted) {
    device.failures().note(touches, {destination.queue, ticket}, true);
  }
  return ticket;
}

u64 start_write(const Destination& destination, const detail::Bytes& to, const void* from) {
  OpenDevice& device = *to.allocation->device;
  const cubist_range range = range_of(to, true);
  const std::array touches{replacing(to)};
  require_filled(touches);
  note_writes(touches);
  const u64 ticket = device.submit(
      *destination.queue, {"writing", "copy", "write", range.bytes}, std::array{use_of(to, true)},
      [&](cubist_queue* own, const cubist_sink* error) {
        return device.calls().write(own, range.memory, range.offset, from, range.bytes, error);
      });
  note_work(device, touches, {destination.queue, ticket});
  return ticket;
}

detail::Bytes part_of(const detail::Bytes& bytes, u64 offset, u64 size) {
  return {.allocation = bytes.allocation, .offset = bytes.offset + offset, .count = size};
}

detail::Bytes new_bytes(const std::shared_ptr<OpenDevice>& device, u64 size) {
  return {.allocation = std::make_shared<Allocation>(device, device->pool(), size), .count = size};
}

Awaited::~Awaited() {
  if (waiting != Waiting::for_work && !has_forked_with_drivers) {
    mark.queue->has_finished(mark.ticket, CUBIST_WAIT_FOREVER);
  }
}

}  // namespace cubist::runtime
