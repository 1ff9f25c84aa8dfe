#pragma once

#include "device.hpp"

#include <cubist/sdk/hazards.hpp>
#include <cubist/sdk/staging.hpp>

#include <mutex>

namespace cubist::levelzero {

/// An immediate command list, which barriers keep in order. A ticket is only a count until someone
/// waits for it. Transfers to and from the host are done with its memory when they return.
class Queue {
 public:
  explicit Queue(const Device& device) : device_(device), list_(device.create_immediate_list()) {}

  void write(cubist_memory& to, std::uint64_t offset, const std::byte* from, std::uint64_t bytes);
  void read(cubist_memory& from, std::uint64_t offset, std::byte* to, std::uint64_t bytes);
  void copy(cubist_memory& to, std::uint64_t to_offset, cubist_memory& from,
            std::uint64_t from_offset, std::uint64_t bytes);
  void launch(const cubist_launch& launch);
  void record(const cubist_timestamp& timestamp);

  std::uint64_t last_ticket() {
    const std::scoped_lock lock(mutex_);
    return last_ticket_;
  }
  /// Says whether the ticket finished in time.
  bool wait(std::uint64_t ticket, std::uint64_t timeout_ns);

 private:
  /// A barrier that signals, after the work up to a ticket.
  struct Marker {
    Event event;
    std::uint64_t ticket = 0;
  };

  struct Half {
    Event copied;
    bool is_busy = false;
  };

  template <class Append>
  void append(std::span<const cubist_range> ranges, const Append& call);
  void append_copy(cubist_memory& to, std::uint64_t to_offset, cubist_memory& from,
                   std::uint64_t from_offset, std::uint64_t bytes, Half* signalled = nullptr);
  void upload(cubist_memory& to, std::uint64_t offset, const std::byte* from, std::uint64_t bytes);
  std::byte* staging();
  void finish(std::size_t half);
  void take_ticket();
  std::shared_ptr<Marker> marker_for(std::uint64_t ticket);

  const Device& device_;
  cubist_memory staging_;
  std::array<Half, 2> halves_;

  /// Guards the rest, since a wait appends too.
  std::mutex mutex_;
  /// A thread that waits for it holds it, so that it is not reset under that thread.
  std::shared_ptr<Marker> marker_;
  CommandList list_;
  sdk::Hazards hazards_;
  std::uint64_t last_ticket_ = 0;
  std::uint64_t finished_ = 0;
};

}  // namespace cubist::levelzero
