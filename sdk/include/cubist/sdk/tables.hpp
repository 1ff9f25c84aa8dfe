// Builds a plugin's tables over C++ classes that throw. The plugin defines the ABI's handles:
//
//   cubist_device   allocate(bytes) and load(code, binary) give a cubist_memory, which has an
//                   `address`, and a cubist_program. save(program) gives its binary.
//                   create_timestamp() and nanoseconds(from, to) are for the clock.
//   cubist_queue    write, read, copy, launch and record, and a wait that says if it was in time.
//
// With these, it has more extensions:
//
//   cubist_device   allocate_on_host(bytes) and on_host(memory), with the queue's publish().
//                   native_handle(type). create_graph(steps), with the queue's launch(graph).
#pragma once

#include <cubist/abi/ext/binaries.h>
#include <cubist/abi/ext/graphs.h>
#include <cubist/abi/ext/host_memory.h>
#include <cubist/abi/ext/interop.h>
#include <cubist/abi/ext/targets.h>
#include <cubist/abi/ext/timestamps.h>
#include <cubist/sdk/exit.hpp>
#include <cubist/sdk/extensions.hpp>

#include <cstddef>
#include <span>

namespace cubist::sdk {

/// The handles are parameters only so that they need not be complete before this is used.
template <auto find_target, class Device = cubist_device, class Queue = cubist_queue,
          class Memory = cubist_memory, class Program = cubist_program,
          class Timestamp = cubist_timestamp, class Graph = cubist_graph>
class Tables {
 public:
  /// Fills in all but the version, the options, `list_devices`, `open`, `supports` and `compile`.
  static constexpr cubist_plugin complete(cubist_plugin table) {
    table.size = sizeof table;
    table.abi_major = CUBIST_ABI_MAJOR;
    table.abi_minor = CUBIST_ABI_MINOR;
    table.ir_version = CUBIST_IR_VERSION;
    table.close = close;
    table.allocate = allocate;
    table.free = release<Memory>;
    table.write = write;
    table.read = read;
    table.copy = copy;
    table.load = load;
    table.unload = release<Program>;
    table.launch = launch;
    table.wait = wait;
    table.extension = extension;
    return table;
  }

 private:
  using Size = std::uint64_t;
  using Sink = const cubist_sink*;

  template <class Handle>
  static void release(Device* /*device*/, Handle* handle) {
    release_to_driver([&] { delete handle; });
  }

  static void close(Device* device) { release(device, device); }

  static cubist_status allocate(Device* device, Size bytes, Memory** memory, Size* address,
                                Sink error) {
    return guard_driver(error, [&] {
      *memory = new Memory(device->allocate(bytes));
      *address = (*memory)->address;
    });
  }

  static cubist_status write(Queue* queue, Memory* to, Size offset, const void* from, Size bytes,
                             Sink error) {
    return guard_driver(
        error, [&] { queue->write(*to, offset, static_cast<const std::byte*>(from), bytes); });
  }

  static cubist_status read(Queue* queue, Memory* from, Size offset, void* to, Size bytes,
                            Sink error) {
    return guard_driver(error,
                        [&] { queue->read(*from, offset, static_cast<std::byte*>(to), bytes); });
  }

  static cubist_status copy(Queue* queue, Memory* to, Size to_offset, Memory* from,
                            Size from_offset, Size bytes, Sink error) {
    return guard_driver(error, [&] { queue->copy(*to, to_offset, *from, from_offset, bytes); });
  }

  static cubist_status load_binary(Device* device, const void* code, Size code_bytes,
                                   const void* binary, Size binary_bytes, Program** program,
                                   Sink error) {
    return guard_driver(error, [&] {
      *program = new Program(device->load({static_cast<const char*>(code), code_bytes},
                                          {static_cast<const char*>(binary), binary_bytes}));
    });
  }

  static cubist_status load(Device* device, const void* code, Size bytes, Program** program,
                            Sink error) {
    return load_binary(device, code, bytes, nullptr, 0, program, error);
  }

  static cubist_status save(Device* device, Program* program, Sink binary, Sink error) {
    return guard_driver(error, [&] { sdk::write(binary, device->save(*program)); });
  }

  static cubist_status launch(Queue* queue, const cubist_launch* work, Sink error) {
    return guard_driver(error, [&] { queue->launch(*work); });
  }

  static cubist_status wait(Queue* queue, Size ticket, Size timeout_ns, Sink error) {
    return guard_driver(
        error, [&] { return queue->wait(ticket, timeout_ns) ? CUBIST_OK : CUBIST_NOT_READY; });
  }

  static cubist_status create_timestamp(Device* device, Timestamp** timestamp, Sink error) {
    return guard_driver(error, [&] { *timestamp = new Timestamp(device->create_timestamp()); });
  }

  static cubist_status record(Queue* queue, Timestamp* timestamp, Sink error) {
    return guard_driver(error, [&] { queue->record(*timestamp); });
  }

  static cubist_status elapsed(Device* device, Timestamp* from, Timestamp* to, Size* nanoseconds,
                               Sink error) {
    return guard_driver(error, [&] { *nanoseconds = device->nanoseconds(*from, *to); });
  }

  static const void* host_memory() {
    if constexpr (requires(Queue queue) { queue.publish(); }) {
      static constexpr cubist_ext_host_memory table{
          sizeof table,
          [](Device* device, Memory* memory) -> void* { return device->on_host(*memory); },
          [](Device* device, Size bytes, Memory** memory, Size* address, Sink error) {
            return guard_driver(error, [&] {
              *memory = new Memory(device->allocate_on_host(bytes));
              *address = (*memory)->address;
            });
          },
          [](Queue* queue, Sink error) { return guard_driver(error, [&] { queue->publish(); }); }};
      return &table;
    }
    return nullptr;
  }

  static const void* interop() {
    if constexpr (requires(Device device) { device.native_handle(""); }) {
      static constexpr cubist_ext_interop table{
          sizeof table,
          [](Device* device, Queue* /*queue*/, const char* type, void** handle, Sink error) {
            return guard_driver(error, [&] { *handle = device->native_handle(type); });
          },
          nullptr};
      return &table;
    }
    return nullptr;
  }

  static const void* graphs() {
    if constexpr (requires(Device device) { device.create_graph({}); }) {
      static constexpr cubist_ext_graphs table{
          sizeof table,
          [](Device* device, const cubist_launch* const* steps, Size count, Graph** graph,
             Sink error) {
            return guard_driver(error,
                                [&] { *graph = new Graph(device->create_graph({steps, count})); });
          },
          release<Graph>,
          [](Queue* queue, Graph* graph, Sink error) {
            return guard_driver(error, [&] { queue->launch(*graph); });
          }};
      return &table;
    }
    return nullptr;
  }

  static const void* extension(const char* name, std::uint32_t version) {
    static constexpr cubist_ext_targets targets{sizeof targets, find_target, nullptr};
    static constexpr cubist_ext_binaries binaries{sizeof binaries, save, load_binary};
    static constexpr cubist_ext_timestamps timestamps{sizeof timestamps, create_timestamp,
                                                      release<Timestamp>, record, elapsed};
    return find_extension(name, version,
                          {{CUBIST_EXT_TARGETS, CUBIST_EXT_TARGETS_VERSION, &targets},
                           {CUBIST_EXT_BINARIES, CUBIST_EXT_BINARIES_VERSION, &binaries},
                           {CUBIST_EXT_TIMESTAMPS, CUBIST_EXT_TIMESTAMPS_VERSION, &timestamps},
                           {CUBIST_EXT_HOST_MEMORY, CUBIST_EXT_HOST_MEMORY_VERSION, host_memory()},
                           {CUBIST_EXT_INTEROP, CUBIST_EXT_INTEROP_VERSION, interop()},
                           {CUBIST_EXT_GRAPHS, CUBIST_EXT_GRAPHS_VERSION, graphs()}});
  }
};

}  // namespace cubist::sdk
