// Immediate command lists and events. A command runs only once the host waits for something that
// the specification orders after it.
#include "driver.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <list>
#include <span>
#include <utility>

namespace cubist::test_driver {
namespace {

struct List;

struct EventPool : Object {
  std::shared_ptr<Context> context;
  bool is_host_visible = false;
  std::vector<std::weak_ptr<Object>> events;
};

struct Event : Object {
  std::shared_ptr<EventPool> pool;
  bool is_signalled = false;
  bool was_polled = false;
  /// The list with the command that will signal it.
  std::weak_ptr<List> source;
};

struct Command {
  /// Empty for a barrier.
  std::function<void()> work;
  /// What must not be released before it has run.
  std::vector<std::shared_ptr<void>> uses;
  std::shared_ptr<Event> signal;
  std::vector<std::shared_ptr<Event>> waits;
};

struct List : Object {
  std::shared_ptr<Context> context;
  bool can_compute = false;
  std::list<Command> pending;
};

void complete(Event& event);

void run(List& list, std::list<Command>::iterator place) {
  const Command command = std::move(*place);
  list.pending.erase(place);
  for (const auto& event : command.waits) complete(*event);
  if (command.work) command.work();
  if (command.signal) command.signal->is_signalled = true;
}

/// Runs what the event needs, and nothing else: the latest first, where no barrier is between.
void complete(Event& event) {
  while (!event.is_signalled) {
    const std::shared_ptr<List> list = event.source.lock();
    require(list != nullptr, ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
            "a wait for an event that nothing will signal");
    auto next = std::ranges::find_if(list->pending, [&](const Command& command) {
      return !command.work || command.signal.get() == &event;
    });
    // A barrier with events waits for those alone.
    if (!next->work && next->waits.empty() && next != list->pending.begin()) --next;
    run(*list, next);
  }
}

void append(ze_command_list_handle_t handle, Command command, ze_event_handle_t signal,
            std::uint32_t wait_count, ze_event_handle_t* waits) {
  const auto list = find<List>(handle);
  require_device();
  const auto own_event = [&](ze_event_handle_t event) {
    const auto found = find<Event>(event);
    require(found->pool->context == list->context, ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
            "an event is of another context");
    return found;
  };
  for (ze_event_handle_t event : std::span(waits, wait_count))
    command.waits.push_back(own_event(event));
  if (signal != nullptr) {
    command.signal = own_event(signal);
    require(!command.signal->is_signalled && command.signal->source.expired(),
            ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
            "an event is used again without a reset");
    command.signal->source = list;
  }
  list->pending.push_back(std::move(command));
}

std::shared_ptr<Allocation> reach(ze_command_list_handle_t list, const void* start,
                                  std::size_t bytes) {
  const std::shared_ptr<Allocation> found = allocation_at(start);
  require(found && found->context == find<List>(list)->context &&
              bytes <= static_cast<std::size_t>(found->start + found->bytes -
                                                static_cast<const std::byte*>(start)),
          ZE_RESULT_ERROR_INVALID_ARGUMENT, "a command reaches outside its context's allocations");
  return found;
}

void append_barrier(ze_command_list_handle_t list, ze_event_handle_t signal,
                    std::uint32_t wait_count, ze_event_handle_t* waits) {
  append(list, {}, signal, wait_count, waits);
}

void append_copy(ze_command_list_handle_t list, void* to, const void* from, std::size_t bytes,
                 ze_event_handle_t signal, std::uint32_t wait_count, ze_event_handle_t* waits) {
  const auto first = reinterpret_cast<std::uintptr_t>(to),
             second = reinterpret_cast<std::uintptr_t>(from);
  require(std::max(first, second) - std::min(first, second) >= bytes,
          ZE_RESULT_ERROR_OVERLAPPING_REGIONS, "the ranges of a copy overlap");
  append(
      list,
      {[=] { std::memcpy(to, from, bytes); }, {reach(list, to, bytes), reach(list, from, bytes)}},
      signal, wait_count, waits);
}

void append_timestamp(ze_command_list_handle_t list, std::uint64_t* to, ze_event_handle_t signal,
                      std::uint32_t wait_count, ze_event_handle_t* waits) {
  const auto note = [=] {
    const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
    *to = static_cast<std::uint64_t>(now.count()) / tick_nanoseconds %
          (std::uint64_t{1} << timestamp_bits);
  };
  append(list, {note, {reach(list, to, sizeof *to)}}, signal, wait_count, waits);
}

/// Any aligned word of the arguments that lies in an allocation is taken for an address.
std::vector<std::shared_ptr<void>> memory_of(ze_command_list_handle_t list, const Kernel& kernel) {
  std::vector<std::shared_ptr<void>> uses;
  for (const std::string& argument : kernel.arguments) {
    require(!argument.empty(), ZE_RESULT_ERROR_INVALID_ARGUMENT, "an argument was never set");
    for (std::size_t at = 0; at + sizeof(void*) <= argument.size(); at += sizeof(void*)) {
      const void* address = nullptr;
      std::memcpy(static_cast<void*>(&address), &argument[at], sizeof address);
      if (!allocation_at(address)) continue;
      const std::shared_ptr<Allocation> memory = reach(list, address, 0);
      const ze_kernel_indirect_access_flags_t needed = memory->is_on_host
                                                           ? ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST
                                                           : ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE;
      require((kernel.indirect_access & needed) != 0, ZE_RESULT_ERROR_INVALID_ARGUMENT,
              "a kernel is given an address by value, without indirect access");
      require(memory->bytes >> 32 == 0 || kernel.module->has_long_offsets,
              ZE_RESULT_ERROR_INVALID_ARGUMENT, "a module was not built for buffers above 4 GiB");
      uses.push_back(memory);
    }
  }
  return uses;
}

void append_launch(ze_command_list_handle_t list, ze_kernel_handle_t handle,
                   const ze_group_count_t* count, ze_event_handle_t signal,
                   std::uint32_t wait_count, ze_event_handle_t* waits) {
  const auto kernel = find<Kernel>(handle);
  require(find<List>(list)->can_compute && find<List>(list)->context == kernel->module->context,
          ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE, "this list cannot run the kernel");
  require(kernel->group_size[0] != 0, ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION,
          "a group's size was never set");
  std::array<std::size_t, 3> units{count->groupCountX, count->groupCountY, count->groupCountZ};
  require(std::ranges::min(units) != 0 && std::ranges::max(units) <= max_group_count,
          ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION,
          "a count of groups is 0, or past the limit");
  std::ranges::transform(units, kernel->group_size, units.begin(), std::multiplies());

  const auto launch = [=, size = kernel->group_size, arguments = kernel->arguments] {
    for (cl_uint i = 0; i < arguments.size(); ++i) {
      clSetKernelArg(kernel->handle, i, arguments[i].size(), arguments[i].data());
    }
    if (clEnqueueNDRangeKernel(state().queue, kernel->handle, 3, nullptr, units.data(), size.data(),
                               0, nullptr, nullptr) != CL_SUCCESS ||
        clFinish(state().queue) != CL_SUCCESS) {
      throw Refusal{ZE_RESULT_ERROR_DEVICE_LOST};
    }
  };
  append(list, {launch, memory_of(list, *kernel)}, signal, wait_count, waits);
}

void create_list(ze_context_handle_t context, ze_device_handle_t device,
                 const ze_command_queue_desc_t* description, ze_command_list_handle_t* handle) {
  require_own(device);
  require_type(description, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
  require(description->ordinal <= compute_group && description->index == 0 &&
              description->mode == ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
          ZE_RESULT_ERROR_INVALID_ARGUMENT, "there is no such queue");
  const auto list = std::make_shared<List>();
  list->context = find<Context>(context);
  list->can_compute = description->ordinal == compute_group;
  publish(list, handle);
}

void destroy_list(ze_command_list_handle_t list) {
  require(find<List>(list)->pending.empty() || is_lost(), ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
          "a list is destroyed with unfinished work");
  destroy<List>(list);
}

void create_pool(ze_context_handle_t context, const ze_event_pool_desc_t* description,
                 std::uint32_t device_count, ze_device_handle_t* devices,
                 ze_event_pool_handle_t* handle) {
  require_type(description, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC);
  for (ze_device_handle_t device : std::span(devices, device_count)) require_own(device);
  const auto pool = std::make_shared<EventPool>();
  pool->context = find<Context>(context);
  pool->is_host_visible = (description->flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE) != 0;
  pool->events.resize(description->count);
  publish(pool, handle);
}

void create_event(ze_event_pool_handle_t pool, const ze_event_desc_t* description,
                  ze_event_handle_t* handle) {
  require_type(description, ZE_STRUCTURE_TYPE_EVENT_DESC);
  const auto event = std::make_shared<Event>();
  event->pool = find<EventPool>(pool);
  auto& events = event->pool->events;
  require(description->index < events.size() && events[description->index].expired(),
          ZE_RESULT_ERROR_INVALID_ARGUMENT, "an event's index is taken, or outside its pool");
  events[description->index] = event;
  publish(event, handle);
}

void synchronize(ze_event_handle_t handle, std::uint64_t timeout_ns) {
  const auto event = find<Event>(handle);
  require(event->pool->is_host_visible, ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
          "the host waits for an event that it cannot see");
  require_device();
  const bool is_patient = timeout_ns == UINT64_MAX || std::exchange(event->was_polled, true);
  if (!event->is_signalled && !is_patient) throw Refusal{ZE_RESULT_NOT_READY};
  complete(*event);
}

void reset(ze_event_handle_t handle) {
  const auto event = find<Event>(handle);
  require(event.use_count() == 2, ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
          "an event is reset while unfinished work uses it");
  event->is_signalled = event->was_polled = false;
  event->source.reset();
}

}  // namespace
}  // namespace cubist::test_driver

using namespace cubist::test_driver;

ze_result_t zeGetCommandListProcAddrTable(ze_api_version_t /*version*/,
                                          ze_command_list_dditable_t* table) {
  table->pfnCreateImmediate = entry<create_list>;
  table->pfnDestroy = exclusive_entry<destroy_list>;
  table->pfnAppendBarrier = exclusive_entry<append_barrier>;
  table->pfnAppendMemoryCopy = exclusive_entry<append_copy>;
  table->pfnAppendWriteGlobalTimestamp = exclusive_entry<append_timestamp>;
  table->pfnAppendLaunchKernel = exclusive_entry<append_launch>;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetEventPoolProcAddrTable(ze_api_version_t /*version*/,
                                        ze_event_pool_dditable_t* table) {
  table->pfnCreate = entry<create_pool>;
  table->pfnDestroy = exclusive_entry<destroy<EventPool, ze_event_pool_handle_t>>;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetEventProcAddrTable(ze_api_version_t /*version*/, ze_event_dditable_t* table) {
  table->pfnCreate = entry<create_event>;
  table->pfnDestroy = exclusive_entry<destroy<Event, ze_event_handle_t>>;
  table->pfnHostSynchronize = entry<synchronize>;
  table->pfnHostReset = entry<reset>;
  return ZE_RESULT_SUCCESS;
}
