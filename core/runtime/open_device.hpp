#pragma once

#include "runtime/cache/kernel_cache.hpp"
#include "runtime/cache/program_loader.hpp"
#include "runtime/os/forks.hpp"
#include "runtime/profile/timeline.hpp"
#include "runtime/queues/message_log.hpp"
#include "runtime/tuning/tuner.hpp"

namespace cubist::runtime {

/// What Device and its buffers share. The last of them to go waits for the work, and closes it.
class OpenDevice {
 public:
  /// It is flushed when the process exits, if it is still open.
  static std::shared_ptr<OpenDevice> open(DeviceInfo described,
                                          std::shared_ptr<const Compiler> compiler,
                                          const Settings& settings);
  ~OpenDevice();
  OpenDevice(const OpenDevice&) = delete;
  OpenDevice& operator=(const OpenDevice&) = delete;

  const DeviceInfo info;

  const Compiler& compiler() const { return *compiler_; }
  const Plugin& plugin() const { return compiler_->plugin(); }
  const Calls& calls() const { return plugin().calls(); }
  const GraphCalls& graphs() const { return graphs_; }
  const HostMemoryCalls& host_memory() const { return host_memory_; }
  cubist_device* handle() const { return opened_.device.get(); }
  bool is_checker() const { return (compiler_->target().flags & CUBIST_TARGET_TRACED_IR) != 0; }
  bool is_profiled() const { return timeline_.has_value(); }

  /// Null where it is off.
  DiskCache* disk_cache() const { return disk_cache_.get(); }
  Loss& loss() { return loss_; }
  Failures& failures() { return failures_; }
  Queues& queues() { return queues_; }
  MemoryPool& pool() { return pool_; }
  /// The other pool again, where the plugin has no such memory.
  MemoryPool& pinned_pool() { return pinned_pool_ ? *pinned_pool_ : pool_; }
  Loader& loader() { return loader_; }
  KernelCache& kernels() { return kernels_; }
  DeviceClock& clock() { return clock_; }
  Tuner& tuner() { return tuner_; }
  Log& log() { return log_; }

  void require_own() const {
    if (has_forked_with_drivers) refuse_after_fork(info.id);
  }

  /// As Queues::submit, for work that a profile shows.
  template <class AbiCall>
  u64 submit(Queue& queue, const Label& label, std::span<const Use> uses, const AbiCall& call) {
    if (!timeline_) return queues_.submit(queue, label.doing, uses, call);
    u64 ticket = 0;
    queues_.prepare(queue, uses);
    timeline_->time(queue, label, [&] { ticket = queues_.submit(queue, label.doing, uses, call); });
    return ticket;
  }

  /// Calls `release` once the work so far has finished.
  void retire(std::function<void()> release);
  /// Waits, if any of those have yet to be called.
  void release_retired();

  /// Shows what was printed, and throws an error that the caller is due.
  void wait(Mark mark, Waiting waiting);
  /// The same for all the work.
  void wait();
  /// For when no wait will follow: shows the prints, and a kernel's fault on the standard error.
  void flush() noexcept;
  void collect_times() {
    if (timeline_) timeline_->collect();
  }

 private:
  struct Opened {
    std::unique_ptr<cubist_device, decltype(Calls::close)> device;
    cubist_queue* first_queue;
  };

  OpenDevice(DeviceInfo described, std::shared_ptr<const Compiler> compiler,
             const Settings& settings);
  Opened open_handle() const;
  void release_finished();

  // Each part releases its handles before those above it do.
  std::shared_ptr<const Compiler> compiler_;
  const GraphCalls graphs_;
  const HostMemoryCalls host_memory_;
  const std::shared_ptr<DiskCache> disk_cache_;
  Opened opened_;
  Loss loss_;
  Failures failures_;
  Queues queues_;
  MemoryPool pool_;
  std::optional<MemoryPool> pinned_pool_;
  Loader loader_;
  KernelCache kernels_;
  DeviceClock clock_{*this};
  std::optional<Timeline> timeline_;
  Tuner tuner_;
  Log log_{*this};

  std::mutex retired_mutex_;
  std::deque<std::pair<std::vector<Mark>, std::function<void()>>> retired_;
};

}  // namespace cubist::runtime
