#include "queue.hpp"

#include "target.hpp"

#include <chrono>

namespace cubist::levelzero {
namespace {

constexpr const char* adding = "adding work";
constexpr const char* running = "running the work";

}  // namespace

template <class Append>
void Queue::append(std::span<const cubist_range> ranges, const Append& call) {
  const std::scoped_lock lock(mutex_);
  try {
    if (hazards_.needs_barrier(ranges)) {
      check(zeCommandListAppendBarrier(list_.get(), nullptr, 0, nullptr), adding);
    }
    check(call(list_.get()), adding);
  } catch (...) {
    hazards_.forget();  // it counts on a barrier that may be missing
    throw;
  }
}

void Queue::take_ticket() {
  const std::scoped_lock lock(mutex_);
  ++last_ticket_;
}

void Queue::append_copy(cubist_memory& to, std::uint64_t to_offset, cubist_memory& from,
                        std::uint64_t from_offset, std::uint64_t bytes, Half* signalled) {
  const std::array<cubist_range, 2> ranges{
      {{&from, from_offset, bytes, 0}, {&to, to_offset, bytes, 1}}};
  append(ranges, [&](ze_command_list_handle_t list) {
    return zeCommandListAppendMemoryCopy(
        list, to.bytes.get() + to_offset, from.bytes.get() + from_offset, bytes,
        signalled != nullptr ? signalled->copied.handle.get() : nullptr, 0, nullptr);
  });
  if (signalled != nullptr) signalled->is_busy = true;
}

std::byte* Queue::staging() {
  if (!staging_.bytes) {
    for (Half& half : halves_) {
      if (!half.copied.handle) half.copied = device_.create_event();
    }
    staging_ = device_.allocate_on_host(sdk::staging_bytes);
  }
  return staging_.bytes.get();
}

void Queue::finish(std::size_t half) {
  auto& [copied, is_busy] = halves_.at(half);
  if (!is_busy) return;
  check(zeEventHostSynchronize(copied.handle.get(), UINT64_MAX), running);
  check(zeEventHostReset(copied.handle.get()), running);
  is_busy = false;
}

void Queue::upload(cubist_memory& to, std::uint64_t offset, const std::byte* from,
                   std::uint64_t bytes) {
  const auto start = [&](const sdk::StagedPart& part) {
    append_copy(to, offset + part.offset, staging_, part.place, part.bytes, &halves_.at(part.half));
  };
  sdk::stage_to_device(staging(), from, bytes, start, [&](std::size_t half) { finish(half); });
}

void Queue::write(cubist_memory& to, std::uint64_t offset, const std::byte* from,
                  std::uint64_t bytes) {
  upload(to, offset, from, bytes);
  take_ticket();
}

void Queue::read(cubist_memory& from, std::uint64_t offset, std::byte* to, std::uint64_t bytes) {
  const auto start = [&](const sdk::StagedPart& part) {
    append_copy(staging_, part.place, from, offset + part.offset, part.bytes,
                &halves_.at(part.half));
  };
  sdk::stage_to_host(staging(), to, bytes, start, [&](std::size_t half) { finish(half); });
  take_ticket();
}

void Queue::copy(cubist_memory& to, std::uint64_t to_offset, cubist_memory& from,
                 std::uint64_t from_offset, std::uint64_t bytes) {
  append_copy(to, to_offset, from, from_offset, bytes);
  take_ticket();
}

void Queue::launch(const cubist_launch& launch) {
  cubist_program& program = *launch.program;
  const spirv::Interface& interface = program.interface;
  if (!interface.tables.empty() && !program.are_tables_filled) {
    upload(program.tables, 0, reinterpret_cast<const std::byte*>(interface.tables.data()),
           interface.tables.size());
    const std::scoped_lock lock(mutex_);
    hazards_.forget();  // they are in no launch's ranges
    program.are_tables_filled = true;
  }
  alignas(8) std::array<std::byte, max_block_bytes> block;
  interface.fill_block(block.data(), launch, program.tables.address);
  append({launch.ranges, launch.range_count}, [&](ze_command_list_handle_t list) {
    check(zeKernelSetArgumentValue(program.kernel.get(), 0, interface.block_bytes, block.data()),
          adding);
    const auto [x, y, z] = launch.cube_count;
    const ze_group_count_t count{x, y, z};
    return zeCommandListAppendLaunchKernel(list, program.kernel.get(), &count, nullptr, 0, nullptr);
  });
  take_ticket();
}

void Queue::record(const cubist_timestamp& timestamp) {
  append({}, [&](ze_command_list_handle_t list) {
    hazards_.forget();
    check(zeCommandListAppendBarrier(list, nullptr, 0, nullptr), adding);
    auto* ticks = reinterpret_cast<std::uint64_t*>(timestamp.ticks.bytes.get());
    return zeCommandListAppendWriteGlobalTimestamp(list, ticks, nullptr, 0, nullptr);
  });
  take_ticket();
}

// Null if the ticket has finished. There is one marker at a time, so it may be an earlier ticket's.
std::shared_ptr<Queue::Marker> Queue::marker_for(std::uint64_t ticket) {
  const std::scoped_lock lock(mutex_);
  if (ticket <= finished_) return nullptr;
  if (marker_ && marker_->ticket > finished_) return marker_;
  if (marker_.use_count() == 1) {
    check(zeEventHostReset(marker_->event.handle.get()), running);
  } else {
    marker_ = std::make_shared<Marker>(Marker{device_.create_event()});
  }
  check(zeCommandListAppendBarrier(list_.get(), marker_->event.handle.get(), 0, nullptr), running);
  marker_->ticket = last_ticket_;
  hazards_ = {};
  return marker_;
}

bool Queue::wait(std::uint64_t ticket, std::uint64_t timeout_ns) {
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    const std::shared_ptr<Marker> marker = marker_for(ticket);
    if (!marker) return true;
    const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
    const std::uint64_t left =
        timeout_ns == CUBIST_WAIT_FOREVER
            ? UINT64_MAX
            : timeout_ns - std::min(timeout_ns, static_cast<std::uint64_t>(waited.count()));
    const ze_result_t result = zeEventHostSynchronize(marker->event.handle.get(), left);
    if (result == ZE_RESULT_NOT_READY) return false;
    check(result, running);
    const std::scoped_lock lock(mutex_);
    finished_ = std::max(finished_, marker->ticket);
  }
}

}  // namespace cubist::levelzero
