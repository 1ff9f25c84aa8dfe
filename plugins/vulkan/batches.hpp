// Commands gather in a command buffer and are submitted together, since a submit costs as much as
// dozens of them.
#pragma once

#include "commands.hpp"

#include <array>
#include <mutex>
#include <optional>

namespace cubist::vulkan {

/// The most commands in one batch.
inline constexpr std::uint32_t max_batch_length = 64;

/// A system may take a long submission for a hang.
inline constexpr double max_batch_units = 1 << 26;

struct Batch : Commands {
  /// Of the first work in it.
  std::uint64_t first_ticket = 0;
  std::uint32_t length = 0;
  /// Of all its launches.
  double units = 0;
};

/// Batches count from 1, and a timeline semaphore holds the number of the last that has finished.
/// One thread at a time adds commands, while any may wait.
class Batches {
 public:
  explicit Batches(const Device& device);

  /// Has `record` add one command, which is part of the ticket's work, to the open batch.
  template <class Record>
  void add(std::uint64_t ticket, const Record& record) {
    std::unique_lock lock(mutex_);
    if (!is_open_) open(ticket, lock);
    Batch& batch = numbered(submitted_ + 1);
    record(batch);
    if (++batch.length < length_limit_ && batch.units < max_batch_units) return;
    length_limit_ = std::min(4 * length_limit_, max_batch_length);
    submit();
  }

  /// Submits the open batch, and gives the number of the last.
  std::uint64_t flush();

  /// These say whether it finished in time.
  bool wait_for_batch(std::uint64_t number, std::uint64_t timeout_ns = CUBIST_WAIT_FOREVER);
  bool wait_for_ticket(std::uint64_t ticket, std::uint64_t timeout_ns);

 private:
  Batch& numbered(std::uint64_t number) { return ring_[number % ring_.size()]; }
  void open(std::uint64_t ticket, std::unique_lock<std::mutex>& lock);
  void submit();

  const Device& device_;
  VkQueue queue_ = nullptr;
  Owned<VkSemaphore> timeline_;

  std::mutex mutex_;
  std::array<Batch, 16> ring_;
  bool is_open_ = false;
  /// Work on an idle device starts at once, and then the batches grow.
  std::uint32_t length_limit_ = 1;
  std::uint64_t submitted_ = 0;
  std::uint64_t finished_ = 0;
  /// Why work that had been accepted could not be submitted.
  std::optional<std::string> loss_;
};

}  // namespace cubist::vulkan
