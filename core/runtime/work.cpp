#include "runtime/work.hpp"

#include "runtime/kernels.hpp"
#include "runtime/recording.hpp"

namespace cubist::runtime {

void add_work(OpenDevice& device, const Destination& destination, const Work& work) {
  if (destination.recording != nullptr) return destination.recording->add(work);
  const cubist_launch& launch = work.launch;
  const Calls& calls = device.calls();
  if (launch.program != nullptr) {
    device.submit(*destination.queue, {"launching a kernel", "kernel", work.name}, work.uses,
                  [&](cubist_queue* queue, const cubist_sink* error) {
                    return calls.launch(queue, &launch, error);
                  });
    return;
  }
  const cubist_range &from = launch.ranges[0], &to = launch.ranges[1];
  device.submit(*destination.queue, {"copying", "copy", work.name, from.bytes}, work.uses,
                [&](cubist_queue* queue, const cubist_sink* error) {
                  return calls.copy(queue, to.memory, to.offset, from.memory, from.offset,
                                    from.bytes, error);
                });
}

bool is_spared(const Destination& destination, const detail::Bytes& bytes) {
  return destination.precompiler != nullptr && !destination.precompiler->is_new(bytes.allocation);
}

void copy(const Destination& destination, const detail::Bytes& to, const detail::Bytes& from) {
  if (is_spared(destination, to)) return;
  const std::array ranges{range_of(from, false), range_of(to, true)};
  const std::array uses{use_of(from, false), use_of(to, true)};
  const std::array<Touch, 2> touches{
      {{&from.allocation, from.offset, {}}, {&to.allocation, to.offset, {}}}};
  const cubist_launch launch{.size = sizeof launch, .range_count = 2, .ranges = ranges.data()};
  add_work(*to.allocation->device, destination, {launch, uses, touches, "copy"});
}

u64 start_read(Queue& queue, const detail::Bytes& from, void* to) {
  OpenDevice& device = *from.allocation->device;
  const cubist_range range = range_of(from, false);
  return device.submit(
      queue, {"reading", "copy", "read", range.bytes}, std::array{use_of(from, false)},
      [&](cubist_queue* own, const cubist_sink* error) {
        return device.calls().read(own, range.memory, range.offset, to, range.bytes, error);
      });
}

u64 start_write(Queue& queue, const detail::Bytes& to, const void* from) {
  OpenDevice& device = *to.allocation->device;
  const cubist_range range = range_of(to, true);
  return device.submit(
      queue, {"writing", "copy", "write", range.bytes}, std::array{use_of(to, true)},
      [&](cubist_queue* own, const cubist_sink* error) {
        return device.calls().write(own, range.memory, range.offset, from, range.bytes, error);
      });
}

detail::Bytes part_of(const detail::Bytes& bytes, u64 offset, u64 size) {
  return {.allocation = bytes.allocation, .offset = bytes.offset + offset, .count = size};
}

detail::Bytes new_bytes(const std::shared_ptr<OpenDevice>& device, u64 size) {
  return {.allocation = std::make_shared<Allocation>(device, device->pool(), size), .count = size};
}

}  // namespace cubist::runtime
