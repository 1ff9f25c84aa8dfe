// Launches and copies on their way to a queue or a recording.
#pragma once

#include "runtime/memory/allocation.hpp"
#include "runtime/queues/scope.hpp"

#include <set>

namespace cubist::runtime {

/// What a piece of work does with a part of an allocation.
struct Touch {
  const std::shared_ptr<Allocation>* allocation;
  u64 offset;
  u64 bytes;
  /// Null where there are no gaps.
  const Spacing* spacing;
  /// Of its elements, where that is known.
  ir::Scalar scalar;
  /// The place of its address in a launch's argument block.
  u16 argument;
  bool is_read, is_written;
  /// Each of the bytes is written.
  bool is_replaced;

  u64 address() const { return (*allocation)->block().address + offset; }
};

Touch reading(const detail::Bytes& bytes, const Spacing* spacing = nullptr);
Touch replacing(const detail::Bytes& bytes);

/// A launch, or without a kernel a copy from its first range to its second. The spans go with those
/// ranges.
struct Work {
  const cubist_launch& launch;
  std::span<const Use> uses;
  std::span<const Touch> touches;
  const std::shared_ptr<const CompiledKernel>* kernel = nullptr;
};

void add_work(OpenDevice& device, const Destination& destination, const Work& work);

// The two halves of that, for a queue.
Mark submit_work(OpenDevice& device, Queue& queue, const Work& work);
void note_work(OpenDevice& device, std::span<const Touch> touches, Mark mark,
               bool is_muted = false);

/// Refuses to read a buffer whose set-up has not run, and notes what is written.
void require_filled(std::span<const Touch> touches, const CompiledKernel* kernel = nullptr);
/// The part of that which is about older buffers. It changes nothing.
void require_set_up(std::span<const Touch> touches, const CompiledKernel* kernel = nullptr);
void require_writable(const Allocation& allocation);
/// Refuses a write to read-only memory, too.
void note_writes(std::span<const Touch> touches);

/// Takes the work that a recording or a compile does not run, in order.
class PutOffWrites {
 public:
  void add(std::span<const Touch> touches, bool is_upload);

 private:
  /// What is read first and computed later, as in a ping-pong, is no set-up.
  std::set<const Allocation*> inputs_;
};

/// For `Unfilled`; 0 for a transfer.
u64 number_of(const CompiledKernel* kernel);

/// They are of one size and on one device, and do not overlap.
void copy(const Destination& destination, const detail::Bytes& to, const detail::Bytes& from);

// These give their tickets. The bytes are not empty.
u64 start_read(const Destination& destination, const detail::Bytes& from, void* to,
               const Spacing* spacing = nullptr);
u64 start_write(const Destination& destination, const detail::Bytes& to, const void* from);

/// Bytes of their own, whatever the elements.
detail::Bytes part_of(const detail::Bytes& bytes, u64 offset, u64 size);
detail::Bytes new_bytes(const std::shared_ptr<OpenDevice>& device, u64 size);

/// What an Event stands for.
struct Awaited {
  Awaited(std::shared_ptr<OpenDevice> owner, Mark last, Waiting kind)
      : device(std::move(owner)), mark(last), waiting(kind) {
    mark.queue->pin(mark.ticket);
  }
  /// Waits for a transfer, whose host memory may be about to go.
  ~Awaited();
  Awaited(const Awaited&) = delete;
  Awaited& operator=(const Awaited&) = delete;

  const std::shared_ptr<OpenDevice> device;
  const Mark mark;
  const Waiting waiting;
};

}  // namespace cubist::runtime
