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
}

class Graph;
class Queue;

enum class DeviceType { cpu = 1, gpu, accelerator };

struct DeviceInfo {
  std::string id;  ///< such as "cuda:0"
  std::string plugin;
  u32 index = 0;
  std::string name;
  std::string driver;
  std::string target;  ///< what code is compiled for, such as "sm_90"
  DeviceType type = DeviceType::cpu;
  u32 compute_units = 0;
  u64 memory_bytes = 0;
  u64 max_allocation_bytes = 0;
  Capabilities capabilities;
};

/// Of a device's own memory, in whole blocks.
struct MemoryUsage {
  /// By buffers: now, and at most so far.
  u64 used_bytes = 0, peak_bytes = 0;
  /// From the driver, for those and for later ones.
  u64 reserved_bytes = 0;
  /// How often the driver has been asked for some.
  u64 driver_allocations = 0;
};

/// Where a device's kernels have come from.
struct KernelCounts {
  u64 compiled = 0, from_disk = 0;
};

/// Whose memory a pointer leads to.
enum class Pointer : u8 { host, device };

/// One way to do a job: a function that queues launches and copies, and does not wait.
struct Candidate {
  std::string name;
  std::function<void()> run;
};

/// For a tuning key: the power of two that a size rounds up to, so that like sizes share a result.
constexpr u64 bucket(u64 size) {
  return size == 0 ? 0 : std::bit_ceil(size < u64{1} << 63 ? size : u64{1} << 63);
}

/// A device, with a first queue that runs work in order. Copies name the same device, and every
/// call is safe from many threads.
class Device {
 public:
  /// As CUBIST_DEVICE says, else by the config's rules, else the best there is.
  static Device select(const Config& config = Config::standard());
  /// By id, such as "cpu:0".
  static Device open(std::string_view id, const Config& config = Config::standard());
  /// Every usable device. This loads all plugins.
  static std::vector<DeviceInfo> list(const Config& config = Config::standard());

  // There is no move, so there is no empty Device.
  Device(const Device&) = default;
  Device& operator=(const Device&) = default;
  bool operator==(const Device&) const = default;

  const DeviceInfo& info() const;

  /// With any contents.
  template <class T>
  Buffer<T> alloc(std::size_t count) const {
    static_assert(!is_vec<T>, "allocate scalars, and call vectorized on the buffer");
    if constexpr (!StructType<T>) static_cast<void>(detail::scalar_of<T>());
    return Buffer<T>(allocate(count, sizeof(T)));
  }

  template <class T>
  Buffer<T> alloc(std::size_t count, std::type_identity_t<T> fill) const {
    Buffer<T> buffer = alloc<T>(count);
    buffer.fill(fill);
    return buffer;
  }

  /// Of a type that is picked at run time.
  AnyBuffer alloc(ElementType type, std::size_t count) const;

  /// With every bit 0.
  template <class T>
  Buffer<T> zeros(std::size_t count) const {
    Buffer<T> buffer = alloc<T>(count);
    buffer.bytes().clear();
    return buffer;
  }

  AnyBuffer zeros(ElementType type, std::size_t count) const;

  /// A row-major tensor, with any contents.
  template <class T>
  TensorBuffer<T> alloc_tensor(const Dims& shape) const {
    static_assert(!is_vec<T>, "allocate scalars, and call vectorized on the tensor");
    return alloc_tensor(detail::scalar_of<T>(), shape).template as<T>();
  }
  AnyTensorBuffer alloc_tensor(ElementType type, const Dims& shape) const;

  /// The same with padded rows. Each starts at a multiple of 16 bytes, and touches as few lines of
  /// 128 bytes as it can.
  template <class T>
  TensorBuffer<T> alloc_pitched(const Dims& shape) const {
    static_assert(!is_vec<T>, "allocate scalars, and call vectorized on the tensor");
    return alloc_pitched(detail::scalar_of<T>(), shape).template as<T>();
  }
  AnyTensorBuffer alloc_pitched(ElementType type, const Dims& shape) const;

  template <class T>
  Buffer<T> upload(std::initializer_list<T> values) const {
    return upload(std::span(values.begin(), values.size()));
  }

  /// From a std::vector, a std::span, an array, or any other contiguous range.
  template <class Given = void, class Range>
  auto upload(const Range& values) const {
    using T = std::remove_cvref_t<std::iter_value_t<decltype(std::begin(values))>>;
    static_assert(std::is_void_v<Given> || std::is_same_v<Given, T>,
                  "upload does not convert elements; make the host data of the buffer's type");
    Buffer<T> buffer = alloc<T>(std::size(values));
    buffer.write(values);
    return buffer;
  }

  /// In the host's memory, which `map` reaches without a copy, and which the device copies to and
  /// from at its full speed. Where a device has no such memory, it is an ordinary buffer.
  template <class T>
  Buffer<T> alloc_pinned(std::size_t count) const {
    static_assert(!is_vec<T>, "allocate scalars, and call vectorized on the buffer");
    return Buffer<T>(allocate(count, sizeof(T), true));
  }

  /// A buffer over memory that is there already. `owner` is released once no buffer or work uses
  /// it. Without one, the memory must outlive the buffer, whose last copy waits for the device's
  /// work; a graph that used it then refuses to launch.
  template <class T>
  Buffer<T> wrap(Pointer kind, T* first, std::size_t count,
                 std::shared_ptr<const void> owner = {}) const {
    static_assert(!std::is_const_v<T>,
                  "a buffer may be written; cast the const away to promise otherwise");
    return Buffer<T>(borrow(kind, first, count, sizeof(T), alignof(T), std::move(owner)));
  }
  AnyBuffer wrap(Pointer kind, ElementType type, void* first, std::size_t count,
                 std::shared_ptr<const void> owner = {}) const;

  MemoryUsage memory_usage() const;
  /// Gives the memory that no buffer uses back to the driver. It may wait for the work so far.
  void trim_memory() const;

  /// Queues a kernel and returns. The first launch of each specialisation traces and compiles it.
  template <auto Kernel, class... Args>
  void launch(const Grid& grid, const Args&... args) const {
    run(grid, detail::call_of<Kernel>(detail::function_of<Kernel>(), args...));
  }

  /// The same for a lambda.
  template <class Lambda, class... Args>
    requires std::is_class_v<Lambda> && (!std::is_same_v<Lambda, Grid>)
  void launch(const Lambda& /*kernel*/, const Grid& grid, const Args&... args) const {
    static_assert(std::is_empty_v<Lambda>,
                  "a kernel must not capture, since it is traced once and would go stale; pass "
                  "the values as parameters");
    if constexpr (std::is_empty_v<Lambda>) launch<Lambda{}>(grid, args...);
  }

  /// The IR text that this launch would compile, for `cubist compile`. Nothing runs.
  template <auto Kernel, class... Args>
  std::string trace(const Grid& grid, const Args&... args) const {
    return ir_text(grid, detail::call_of<Kernel>(detail::function_of<Kernel>(), args...));
  }

  /// Calls `launches`, whose kernels are compiled, side by side, and not run. Where all of a
  /// launch's buffers are empty, its kernel then serves any, at any alignment and overlapping.
  void compile(detail::Action<> launches) const;
  KernelCounts kernel_counts() const;

  /// Runs the fastest of the candidates that can run, and gives its index. The first call for a
  /// name and a key times them all, on copies of what they write.
  std::size_t tune(std::string_view name, const std::vector<u64>& key,
                   const std::vector<Candidate>& candidates) const;

  /// The first.
  Queue queue() const;
  Queue new_queue() const;
  /// On a stream of the caller's, such as a `cudaStream_t`. That must outlive the Queue, whose last
  /// copy waits for its work.
  Queue adopt_queue(void* stream) const;

  /// Calls `work`, and keeps the launches and copies that this thread makes in it, which do not
  /// run.
  Graph record(detail::Action<> work) const;

  /// Until the work on all its queues has finished. Throws an error in that work that this
  /// thread is owed, or that no thread has had.
  void wait() const;

  /// Takes what kernels print, in place of the standard output, which an empty function restores.
  /// It is called by the thread that waits.
  void on_print(std::function<void(std::string_view)> handler) const;

 private:
  friend class Queue;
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
