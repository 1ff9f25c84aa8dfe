#include "runtime/open_device.hpp"

#include "ir/fail.hpp"
#include "runtime/os/exits.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <set>

namespace cubist::runtime {
namespace {

void flush_at_exit(const std::shared_ptr<OpenDevice>& device) {
  static std::mutex mutex;
  static auto* const devices = new std::vector<std::weak_ptr<OpenDevice>>;
  static auto* const plugins = new std::set<std::string>;
  const std::scoped_lock lock(mutex);
  std::erase_if(*devices, [](const auto& known) { return known.expired(); });
  devices->push_back(device);
  // Registered after each driver has started, so that it runs before that driver shuts down.
  if (!plugins->insert(device->info.plugin).second) return;
  static constexpr auto flush_all = [](bool is_late) {
    if (has_forked_with_drivers) return;
    const std::scoped_lock at_exit(mutex);
    for (const auto& known : *devices) {
      const std::shared_ptr<OpenDevice> open = known.lock();
      if (!open) continue;
      const bool has_driver = (open->plugin().common_kind().flags & CUBIST_DEVICE_NO_DRIVER) == 0;
      if (is_late && has_driver && !drivers_outlive_globals()) continue;
      open->log().set_handler({});  // what it refers to may be gone
      open->flush();
    }
  };
  std::atexit([] { flush_all(false); });
  after_globals([] { flush_all(true); });  // for what their destructors launch
}

}  // namespace

std::shared_ptr<OpenDevice> OpenDevice::open(DeviceInfo described,
                                             std::shared_ptr<const Compiler> compiler,
                                             const Settings& settings) {
  const auto close = [](const OpenDevice* device) {
    if (!has_forked_with_drivers) delete device;
  };
  std::shared_ptr<OpenDevice> device(
      new OpenDevice(std::move(described), std::move(compiler), settings), close);
  flush_at_exit(device);
  return device;
}

OpenDevice::OpenDevice(DeviceInfo described, std::shared_ptr<const Compiler> compiler,
                       const Settings& settings)
    : info(std::move(described)),
      compiler_(std::move(compiler)),
      graphs_(plugin().graphs()),
      host_memory_(plugin().host_memory()),
      disk_cache_(DiskCache::open(settings)),
      opened_(open_handle()),
      queues_(*this, opened_.first_queue),
      pool_(*this, {calls().allocate, settings.memory_limit, !is_checker()}),
      loader_(*this, settings),
      kernels_(settings.most_kernels),
      tuner_(settings.checks_tuning) {
  if (host_memory_.allocate) {
    pinned_pool_.emplace(*this, MemoryPool::Options{host_memory_.allocate, {}, !is_checker()});
  }
  if (Profile* profile = Profile::find()) timeline_.emplace(*this, *profile);
}

OpenDevice::Opened OpenDevice::open_handle() const {
  cubist_device* device = nullptr;
  cubist_queue* queue = nullptr;
  check("opening " + info.id, [&](const cubist_sink* error) {
    return calls().open(plugin().settings(), info.index, &device, &queue, error);
  });
  return {{device, calls().close}, queue};
}

OpenDevice::~OpenDevice() {
  flush();
  log_.clear();
  kernels_.clear();
  queues_.finish();
  for (const auto& [marks, release] : retired_) release();
}

void OpenDevice::retire(std::function<void()> release) {
  {
    const std::scoped_lock lock(retired_mutex_);
    retired_.emplace_back(queues_.marks(), std::move(release));
  }
  release_finished();
}

void OpenDevice::release_retired() {
  if (const std::scoped_lock lock(retired_mutex_); retired_.empty()) return;
  queues_.finish();
  release_finished();
}

void OpenDevice::release_finished() {
  const auto is_done = [](Mark mark) { return mark.queue->has_finished(mark.ticket); };
  for (;;) {
    std::unique_lock lock(retired_mutex_);
    if (retired_.empty() || !std::ranges::all_of(retired_.front().first, is_done)) return;
    const std::function<void()> release = std::move(retired_.front().second);
    retired_.pop_front();
    lock.unlock();  // it may run the user's code
    release();
  }
}

void OpenDevice::wait(Mark mark, Waiting waiting) {
  // This comes first, so that a transfer's memory is the caller's again whatever is thrown.
  mark.queue->has_finished(mark.ticket, CUBIST_WAIT_FOREVER);
  log_.drain(mark);
  if (failures_.is_watching()) {
    for (Queue* other : failures_.suspected_queues(mark)) log_.drain({other, other->last_ticket()});
  }
  pool_.sweep();
  pinned_pool().sweep();
  release_finished();
  loss_.require_alive();
  failures_.deliver(mark, waiting);
}

void OpenDevice::wait() {
  const std::vector<Mark> marks = queues_.marks();
  for (const auto [queue, ticket] : marks) queue->has_finished(ticket, CUBIST_WAIT_FOREVER);
  collect_times();
  for (const Mark mark : marks) log_.drain(mark);
  for (const Mark mark : marks) wait(mark, Waiting::for_work);
}

void OpenDevice::flush() noexcept {
  collect_times();
  if (!failures_.is_watching() && !log_.may_have_records()) return;
  // A wait throws one error at a time, and a broken plugin might never run out of them.
  constexpr int most_shown = 10;
  for (int shown = 0; shown < most_shown && !loss_.was_thrown(); ++shown) {
    try {
      return wait();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "cubist: no wait reported this: %s\n", error.what());
    }
  }
}

}  // namespace cubist::runtime
