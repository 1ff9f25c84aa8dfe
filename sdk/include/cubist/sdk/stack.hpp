// A call may come from a thread or a fiber with little stack, and a compiler or a long kernel needs
// a lot. So they move to another stack, and stay on the thread, whose own variables they may use.
#pragma once

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <new>
#include <utility>

namespace cubist::sdk {

class Stack {
 public:
  /// The system provides the pages only as they are touched. Throws std::bad_alloc.
  explicit Stack(std::size_t bytes) : bytes_((bytes / guard_bytes + 1) * guard_bytes) {
    void* mapped = mmap(nullptr, guard_bytes + bytes_, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (mapped == MAP_FAILED) throw std::bad_alloc();
    bottom_ = static_cast<std::byte*>(mapped) + guard_bytes;
    if (mprotect(bottom_, bytes_, PROT_READ | PROT_WRITE) == 0) return;
    unmap();
    throw std::bad_alloc();
  }
  ~Stack() { unmap(); }
  Stack(const Stack&) = delete;
  Stack& operator=(const Stack&) = delete;

  std::size_t bytes() const { return bytes_; }

  /// Of the stack that the caller is on; 0 where that is unknown, as in a fiber.
  static std::size_t bytes_left() {
    const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    const auto [bottom, size] = current();
    return here - bottom < size ? here - bottom : 0;
  }

  /// Calls `body` on this stack, and passes on what it throws.
  void run(const std::function<void()>& body) {
    Visit visit{&body};
    ucontext_t caller{}, callee{};
    getcontext(&callee);
    callee.uc_stack = {.ss_sp = bottom_, .ss_flags = 0, .ss_size = bytes_};
    callee.uc_link = &caller;
    makecontext(&callee, enter, 0);
    const Extent outer =
        std::exchange(current(), {reinterpret_cast<std::uintptr_t>(bottom_), bytes_});
    arriving = &visit;
    swapcontext(&caller, &callee);
    arriving = nullptr;
    current() = outer;
    if (visit.thrown) std::rethrow_exception(visit.thrown);
  }

 private:
  /// A multiple of every page size.
  static constexpr std::size_t guard_bytes = 64 << 10;

  struct Extent {
    std::uintptr_t bottom;
    std::size_t bytes;
  };

  struct Visit {
    const std::function<void()>* body;
    std::exception_ptr thrown{};
  };

  static Extent of_thread() {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
    void* bottom = nullptr;
    std::size_t size = 0;
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);
    return {reinterpret_cast<std::uintptr_t>(bottom), size};
  }

  static Extent& current() {
    thread_local Extent extent = of_thread();
    return extent;
  }

  static void enter() {
    Visit& visit = *arriving;
    try {
      (*visit.body)();
    } catch (...) {
      visit.thrown = std::current_exception();
    }
  }

  void unmap() { munmap(bottom_ - guard_bytes, guard_bytes + bytes_); }

  /// makecontext cannot pass a pointer.
  static inline thread_local Visit* arriving = nullptr;

  std::size_t bytes_;
  std::byte* bottom_ = nullptr;
};

/// Calls `body` with at least so many bytes of stack.
template <class Body>
void with_stack(std::size_t bytes, const Body& body) {
  if (Stack::bytes_left() >= bytes) return body();
  Stack(2 * bytes).run(std::cref(body));
}

}  // namespace cubist::sdk
