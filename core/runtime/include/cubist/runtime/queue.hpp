// Queues beside a device's first, and work that is recorded once and replayed.
#pragma once

#include <cubist/runtime/device.hpp>

namespace cubist {

namespace runtime {
class Queue;
class RecordedGraph;
}  // namespace runtime

/// Runs its work in order, and perhaps at the same time as that of other queues. Where two use one
/// buffer and either writes to it, the work that was added later waits. Copies name the same queue.
class Queue {
 public:
  // There is no move, so there is no empty Queue.
  Queue(const Queue&) = default;
  Queue& operator=(const Queue&) = default;

  const Device& device() const { return device_; }

  /// Calls `work`. All that this thread adds to the device meanwhile goes to this queue.
  void run(detail::Action<> work) const;

  template <auto Kernel, class... Args>
  void launch(const Grid& grid, const Args&... args) const {
    run([&] { device_.launch<Kernel>(grid, args...); });
  }
  template <class Lambda, class... Args>
    requires std::is_class_v<Lambda> && (!std::is_same_v<Lambda, Grid>)
  void launch(const Lambda& kernel, const Grid& grid, const Args&... args) const {
    run([&] { device_.launch(kernel, grid, args...); });
  }

  /// For the work so far.
  Event event() const;
  /// Makes later work wait for the event. For one of another device, this thread waits.
  void follow(const Event& event) const;
  void wait() const;

  /// The driver's handle of the type that has this name, such as "CUstream" or "CUcontext".
  void* native_handle(const std::string& type) const;

  /// Calls `work`, in which another library may read and write these buffers by their addresses. It
  /// does so on this queue's stream; on a device without streams, it must finish before it returns.
  void run_native(const std::vector<AnyBuffer>& buffers, detail::Action<> work) const;

 private:
  friend class Device;
  Queue(const Device& device, std::shared_ptr<runtime::Queue> queue)
      : device_(device), queue_(std::move(queue)) {}

  Device device_;
  std::shared_ptr<runtime::Queue> queue_;
};

/// What `Device::record` saw. It keeps its buffers alive, but for memory that was wrapped with no
/// owner. Copies name the same graph.
class Graph {
 public:
  /// One that does nothing.
  Graph() = default;

  /// Queues it all again, with the same arguments, on what its buffers hold by then.
  void launch() const;

 private:
  friend class Device;
  explicit Graph(std::shared_ptr<runtime::RecordedGraph> graph) : graph_(std::move(graph)) {}

  std::shared_ptr<runtime::RecordedGraph> graph_;
};

enum class Combine : u8 { sum, prod, min, max };

/// Combines buffers of one type and length, on any devices, and leaves the result in each.
void all_reduce(const std::vector<AnyBuffer>& buffers, Combine reduction = Combine::sum);

template <class T>
void all_reduce(const std::vector<Buffer<T>>& buffers, Combine reduction = Combine::sum) {
  all_reduce(std::vector<AnyBuffer>(buffers.begin(), buffers.end()), reduction);
}

}  // namespace cubist
