#pragma once

#include "batches.hpp"
#include "graph.hpp"

#include <cubist/sdk/hazards.hpp>
#include <cubist/sdk/staging.hpp>

namespace cubist::vulkan {

/// The ABI's queue. Transfers to and from the host are done with its memory when they return.
class Queue {
 public:
  explicit Queue(const Device& device) : device_(device), batches_(device) {}

  void write(cubist_memory& to, std::uint64_t offset, const std::byte* from, std::uint64_t bytes);
  void read(cubist_memory& from, std::uint64_t offset, std::byte* to, std::uint64_t bytes);
  void copy(cubist_memory& to, std::uint64_t to_offset, cubist_memory& from,
            std::uint64_t from_offset, std::uint64_t bytes);
  void launch(const cubist_launch& launch);
  void launch(const cubist_graph& graph);
  void publish();
  void record(const cubist_timestamp& timestamp);

  /// Says whether the ticket finished in time.
  bool wait(std::uint64_t ticket, std::uint64_t timeout_ns) {
    return batches_.wait_for_ticket(ticket, timeout_ns);
  }

 private:
  std::byte* staging();
  void finish(std::size_t half) { batches_.wait_for_batch(staging_batches_.at(half)); }
  void add_copy(cubist_memory& to, std::uint64_t to_offset, cubist_memory& from,
                std::uint64_t from_offset, std::uint64_t bytes, bool is_for_host);

  const Device& device_;
  Batches batches_;
  sdk::Hazards hazards_;
  std::uint64_t next_ticket_ = 1;
  cubist_memory staging_;
  /// The last to use each half of it.
  std::array<std::uint64_t, 2> staging_batches_{};
};

}  // namespace cubist::vulkan
