#pragma once

#include <cubist/runtime/buffer.hpp>
#include <cubist/runtime/call.hpp>
#include <cubist/runtime/config.hpp>
#include <cubist/runtime/grid.hpp>
#include <cubist/runtime/tensor_buffer.hpp>
#include <cubist/runtime/tensor_parameters.hpp>

#include <bit>
#include <functional>
#include <string>

namespace cubist {

namespace runtime {
class OpenDevice;
OpenDevice& opened(const Device& device);
}  // namespace runtime

class Graph;
class Queue;

/// The kind of hardware behind a device.
enum class DeviceType { cpu = 1, gpu, accelerator };

/// A description of a device, from `Device::info` or `Device::list`.
struct DeviceInfo {
  /// The plugin's name and the index, such as `"cuda:0"`. `Device::open` takes this.
  std::string id;
  /// The name of the plugin that drives the device, such as `"cuda"`.
  std::string plugin;
  /// The device's position among those of its plugin, from 0.
  u32 index = 0;
  /// The name of the hardware.
  std::string name;
  /// The plugin's description of the driver.
  std::string driver;
  /// The architecture that kernels are compiled for, such as `"sm_90"`.
  std::string target;
  DeviceType type = DeviceType::cpu;
  /// The number of processors that run cubes: a GPU's multiprocessors, or a CPU's threads.
  u32 compute_units = 0;
  /// The size of the device's memory.
  u64 memory_bytes = 0;
  /// The size of the largest buffer that can be allocated.
  u64 max_allocation_bytes = 0;
  /// The limits and the optional features that kernels have on this device.
  Capabilities capabilities;
  /// Whether it is a GPU that is part of the host's processor.
  bool is_integrated = false;
  /// Empty, unless the device runs slower than its hardware allows. Then this says why, and which
  /// driver or setting cures it.
  std::string slow_mode{};
  /// The names of the driver's faults that the plugin works around.
  std::vector<std::string> quirks{};
  /// The `DLDeviceType` of the device's memory: 1 for the host's, and 2 for CUDA's. It is 0 if
  /// other libraries cannot reach that memory.
  u32 dlpack_device_type = 0;
};

/// The state of a device's memory pool. Sizes count whole blocks, which may be larger than their
/// buffers, and leave out pinned memory.
struct MemoryUsage {
  /// `used_bytes` is what buffers occupy now, and `peak_bytes` is the most that they have occupied.
  u64 used_bytes = 0, peak_bytes = 0;
  /// What the pool holds from the driver: the blocks in use, and the idle ones kept for reuse.
  u64 reserved_bytes = 0;
  /// The number of allocations that the pool has made from the driver.
  u64 driver_allocations = 0;
};

/// Counts how a device got its kernels.
struct KernelCounts {
  /// `compiled` kernels were built in this process, and `from_disk` were loaded from the disk
  /// cache.
  u64 compiled = 0, from_disk = 0;
};

/// Tells `Device::wrap` whether a pointer refers to host memory or to device memory.
enum class Pointer : u8 { host, device };

/// One of the implementations that `Device::tune` chooses between.
struct Candidate {
  /// Identifies the candidate in logs and in the cache. It must be unique in its list.
  std::string name;
  /// Queues the candidate's launches and copies. It must not read a buffer or wait.
  std::function<void()> run;
};

/// Rounds a size up to a power of two, and leaves 0 as it is. Use it in the key of `Device::tune`,
/// so that similar sizes share one tuning result.
constexpr u64 bucket(u64 size) {
  return size == 0 ? 0 : std::bit_ceil(size < u64{1} << 63 ? size : u64{1} << 63);
}

/// A GPU or a CPU, on which you allocate buffers and launch kernels.
///
/// Work runs in order on the device's first queue, unless you send it to another `Queue`. Copies of
/// a `Device` refer to the same device, and every call is thread-safe.
class Device {
 public:
  /// Opens the device that `CUBIST_DEVICE` names. Without that variable, it opens the one that the
  /// config's rules select, and without rules the best one available.
  static Device select(const Config& config = Config::standard());
  /// Opens the device with this id, such as `"cpu:0"`.
  static Device open(std::string_view id, const Config& config = Config::standard());
  /// Describes every usable device. This loads all plugins.
  static std::vector<DeviceInfo> list(const Config& config = Config::standard());

  // There is no move, so there is no empty Device.
  Device(const Device&) = default;
  Device& operator=(const Device&) = default;
  bool operator==(const Device&) const = default;

  /// Returns the device's name, limits and features.
  const DeviceInfo& info() const;

  /// Allocates `count` uninitialised elements. `T` is a scalar type or a plain struct.
  template <class T>
  Buffer<T> alloc(std::size_t count) const {
    static_assert(!is_vec<T>, "allocate scalars, and call vectorized on the buffer");
    if constexpr (!StructType<T>) static_cast<void>(detail::scalar_of<T>());
    return Buffer<T>(allocate(count, sizeof(T)));
  }

  /// Allocates `count` elements, and sets each to `fill`.
  template <class T>
  Buffer<T> alloc(std::size_t count, std::type_identity_t<T> fill) const {
    Buffer<T> buffer = alloc<T>(count);
    buffer.fill(fill);
    return buffer;
  }

  /// Allocates `count` uninitialised elements of a type that is chosen at run time.
  AnyBuffer alloc(ElementType type, std::size_t count) const;

  /// Allocates `count` elements with every bit set to 0.
  template <class T>
  Buffer<T> zeros(std::size_t count) const {
    Buffer<T> buffer = alloc<T>(count);
    buffer.bytes().clear();
    return buffer;
  }

  /// Allocates `count` zeroed elements of a type that is chosen at run time.
  AnyBuffer zeros(ElementType type, std::size_t count) const;

  /// Allocates an uninitialised, contiguous, row-major tensor.
  template <class T>
  TensorBuffer<T> alloc_tensor(const Dims& shape) const {
    static_assert(!is_vec<T>, "allocate scalars, and call vectorized on the tensor");
    return alloc_tensor(detail::scalar_of<T>(), shape).template as<T>();
  }
  /// Allocates an uninitialised row-major tensor of a type that is chosen at run time.
  AnyTensorBuffer alloc_tensor(ElementType type, const Dims& shape) const;

  /// Allocates an uninitialised row-major tensor with padded rows, like `cudaMallocPitch`. Each row
  /// starts at a multiple of 16 bytes, as tensor maps need, and touches as few 128-byte cache lines
  /// as it can.
  template <class T>
  TensorBuffer<T> alloc_pitched(const Dims& shape) const {
    static_assert(!is_vec<T>, "allocate scalars, and call vectorized on the tensor");
    return alloc_pitched(detail::scalar_of<T>(), shape).template as<T>();
  }
  /// Allocates a tensor with padded rows, of a type that is chosen at run time.
  AnyTensorBuffer alloc_pitched(ElementType type, const Dims& shape) const;

  /// Allocates a buffer, and copies the listed values into it.
  template <class T>
  Buffer<T> upload(std::initializer_list<T> values) const {
    return upload(std::span(values.begin(), values.size()));
  }

  /// Allocates a buffer, and copies a `std::vector`, a `std::span`, an array or any other
  /// contiguous range into it. Returns a `Buffer` of the range's element type.
  template <class Given = void, class Range>
  auto upload(const Range& values) const {
    using T = std::remove_cvref_t<std::iter_value_t<decltype(std::begin(values))>>;
    static_assert(std::is_void_v<Given> || std::is_same_v<Given, T>,
                  "upload does not convert elements; make the host data of the buffer's type");
    Buffer<T> buffer = alloc<T>(std::size(values));
    buffer.write(values);
    return buffer;
  }

  /// Allocates a buffer in pinned host memory. `Buffer::map` reaches it without a copy, and the
  /// device copies to and from it at full speed. On a device without such memory, this allocates an
  /// ordinary buffer.
  template <class T>
  Buffer<T> alloc_pinned(std::size_t count) const {
    static_assert(!is_vec<T>, "allocate scalars, and call vectorized on the buffer");
    return Buffer<T>(allocate(count, sizeof(T), true));
  }

  /// Returns a buffer over `count` elements of existing memory, without copying them. `owner` is
  /// released once no buffer or queued work uses the memory.
  ///
  /// Without an owner, the memory must outlive the buffer. Destroying the buffer's last copy then
  /// waits for the device's work, and a graph that used the buffer refuses to launch afterwards.
  template <class T>
  Buffer<T> wrap(Pointer kind, T* first, std::size_t count,
                 std::shared_ptr<const void> owner = {}) const {
    static_assert(!std::is_const_v<T>, "a buffer may be written; use wrap_read_only");
    return Buffer<T>(borrow(kind, first, count, sizeof(T), alignof(T), std::move(owner)));
  }
  /// Wraps existing memory whose element type is known only at run time.
  AnyBuffer wrap(Pointer kind, ElementType type, void* first, std::size_t count,
                 std::shared_ptr<const void> owner = {}) const;

  /// As `wrap`, for memory that must not change. A launch, a copy or a `map` that would write to
  /// the buffer is refused.
  AnyBuffer wrap_read_only(Pointer kind, ElementType type, const void* first, std::size_t count,
                           std::shared_ptr<const void> owner = {}) const;

  /// Returns how much memory the device's buffers use, and how much its pool holds.
  MemoryUsage memory_usage() const;
  /// Gives the pool's idle memory back to the driver. This may wait for the work queued so far.
  void trim_memory() const;

  /// Queues the function `Kernel` with one argument for each of its parameters, and returns without
  /// waiting for it. The first launch of each specialisation traces and compiles the kernel.
  template <auto Kernel, class... Args>
  void launch(const Grid& grid, const Args&... args) const {
    run(grid, detail::call_of<Kernel>(detail::function_of<Kernel>(), args...));
  }

  /// Queues a lambda that captures nothing as a kernel.
  template <class Lambda, class... Args>
    requires std::is_class_v<Lambda> && (!std::is_same_v<Lambda, Grid>)
  void launch(const Lambda& /*kernel*/, const Grid& grid, const Args&... args) const {
    static_assert(std::is_empty_v<Lambda>,
                  "a kernel must not capture, since it is traced once and would go stale; pass "
                  "the values as parameters");
    if constexpr (std::is_empty_v<Lambda>) launch<Lambda{}>(grid, args...);
  }

  /// Returns the IR text that this launch would compile, which `cubist compile` and `cubist run`
  /// accept. The kernel does not run.
  template <auto Kernel, class... Args>
  std::string trace(const Grid& grid, const Args&... args) const {
    return ir_text(grid, detail::call_of<Kernel>(detail::function_of<Kernel>(), args...));
  }

  /// Compiles kernels ahead of their use. It calls `launches()`, and compiles the kernels launched
  /// there in parallel, without running them.
  ///
  /// If all of a launch's buffers are empty, it compiles a general kernel. Later launches use that
  /// one whatever the alignment of their buffers, and even if they overlap.
  void compile(detail::Action<> launches) const;
  /// Returns how many kernels this device has compiled, and how many it has loaded from disk.
  KernelCounts kernel_counts() const;

  /// Runs the fastest candidate, and returns its index. Candidates that fail to compile or to
  /// allocate are passed over.
  ///
  /// The first call for a name, a key and a list of candidates times them on copies of the buffers
  /// that they write. The result is kept in memory and in the disk cache.
  std::size_t tune(std::string_view name, const std::vector<u64>& key,
                   const std::vector<Candidate>& candidates) const;

  /// Returns the device's first queue, to which work goes by default.
  Queue queue() const;
  /// Returns an additional queue. If the plugin has only one, the result refers to the first.
  Queue new_queue() const;
  /// Returns a queue that submits to your own stream, such as a `cudaStream_t`. The stream must
  /// outlive the queue. Destroying the queue's last copy waits for its work.
  Queue adopt_queue(void* stream) const;

  /// Calls `work()`, and captures the launches and copies that this thread makes in it as a graph,
  /// instead of running them. `work` must not read a buffer or wait.
  Graph record(detail::Action<> work) const;

  /// Blocks until the work on all of the device's queues has finished. Throws an error from that
  /// work if this thread launched it and has not yet been told, or if no thread has been told.
  void wait() const;

  /// Sends the text that kernels print to `handler` instead of the standard output. An empty
  /// function restores the default. The handler runs on the thread that waits for the work.
  void on_print(std::function<void(std::string_view)> handler) const;

 private:
  friend class Queue;
  friend runtime::OpenDevice& runtime::opened(const Device& device);
  friend struct detail::Bytes;
  explicit Device(std::shared_ptr<runtime::OpenDevice> device) : device_(std::move(device)) {}

  detail::Bytes allocate(u64 count, u32 lane_size, bool is_pinned = false) const;
  detail::Bytes borrow(Pointer kind, void* first, u64 count, u32 lane_size, u32 alignment,
                       std::shared_ptr<const void> owner) const;
  void run(const Grid& grid, const detail::Call& call) const;
  std::string ir_text(const Grid& grid, const detail::Call& call) const;

  std::shared_ptr<runtime::OpenDevice> device_;
};

template <class T>
Device Buffer<T>::device() const {
  return bytes_.device();
}

inline Device AnyBuffer::device() const { return bytes_.device(); }

}  // namespace cubist
