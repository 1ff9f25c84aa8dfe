#pragma once

#include "device.hpp"

#include <cubist/sdk/stack.hpp>

#include <optional>

namespace cubist::cpu {

/// What one thread needs to run cubes: their shared and local memory, and room for their frame.
class Scratch {
 public:
  /// Calls `body` with the memory, on a stack that the program fits.
  template <class Body>
  void lend(const cubist_program& program, const Body& body) {
    if (program.scratch_bytes > bytes_) {
      release();
      memory_.reset(allocate_memory(program.scratch_bytes, scratch_alignment));
      bytes_ = program.scratch_bytes;
    }
    const std::size_t needed = program.stack_bytes + spare_stack_bytes;
    if (program.stack_bytes <= small_frame_bytes || needed <= sdk::Stack::bytes_left()) {
      return body(memory_.get());
    }
    if (!stack_ || stack_->bytes() < needed) stack_.emplace(needed);
    stack_->run([&] { body(memory_.get()); });
  }

  /// For an idle thread: keeps only what is small.
  void trim() {
    if (bytes_ + (stack_ ? stack_->bytes() : 0) > most_idle_bytes) release();
  }

  void release() {
    memory_.reset();
    bytes_ = 0;
    stack_.reset();
  }

 private:
  /// Any call may take this much.
  static constexpr std::size_t small_frame_bytes = 4 << 10;
  /// For the C library's functions, and for signal handlers.
  static constexpr std::size_t spare_stack_bytes = 64 << 10;
  static constexpr std::size_t most_idle_bytes = 4 << 20;

  std::unique_ptr<std::byte, FreeMemory> memory_;
  std::uint64_t bytes_ = 0;
  std::optional<sdk::Stack> stack_;
};

}  // namespace cubist::cpu
