// Builds a plugin's tables over C++ classes that throw. The plugin defines the ABI's handles:
//
//   cubist_device   allocate(bytes) gives a cubist_memory, which has an `address`. load(code) gives
//                   a cubist_program.
//   cubist_queue    write, read, copy and launch, and a wait that says if it was in time.
//
// A handle that the host gives back is deleted, after the device's release(handle) if it has that.
// Calls are guarded against the process's exit, unless the device's `static constexpr bool
// has_driver` is false.
//
// The plugin has those extensions whose members it defines. One in brackets is optional.
//
//   Extension     cubist_device                                     cubist_queue
//   binaries      save(program), and load(code, binary) for load
//   timestamps    create_timestamp(), nanoseconds(from, to)         record(timestamp)
//   queues        create_queue(), [adopt_queue(native)]             follow(other, ticket)
//   graphs        create_graph(steps)                               launch(graph)
//   host_memory   on_host(memory), [allocate_on_host(bytes)]        [publish()]
//   interop       [native_handle(type) or native_handle(queue, type)], [wrap(kind, pointer, bytes)]
//   collectives   static can_reduce(scalar), static all_reduce(queues, ranges, scalar, op)
#pragma once

#include <cubist/abi/ext/binaries.h>
#include <cubist/abi/ext/collectives.h>
#include <cubist/abi/ext/graphs.h>
#include <cubist/abi/ext/host_memory.h>
#include <cubist/abi/ext/interop.h>
#include <cubist/abi/ext/queues.h>
#include <cubist/abi/ext/targets.h>
#include <cubist/abi/ext/timestamps.h>
#include <cubist/sdk/exit.hpp>
#include <cubist/sdk/extensions.hpp>

#include <cstddef>
#include <span>

namespace cubist::sdk {

/// A table's `supports`, over `bool claims(target, op)`.
template <auto claims>
std::uint32_t supports_by(const cubist_target* target, const cubist_op_query* op) {
  return claims(*target, *op) ? 1 : 0;
}

/// A table's `compile` or `print`, over `std::string generate(target, kernel)`.
template <auto generate>
cubist_status compile_by(const cubist_target* target, const cubist_kernel* kernel,
                         const cubist_sink* code, const cubist_sink* error) {
  return guard(error, [&] { write(code, generate(*target, *kernel)); });
}

/// A table's `find`, over `named(name)`, whose result has `cubist_target describe()`.
template <auto named>
cubist_status find_by(const char* name, const cubist_target_sink* sink, const cubist_sink* error) {
  return guard(error, [&] {
    const auto owner = named(name);
    const cubist_target target = owner.describe();
    sink->set(sink->context, &target);
  });
}

/// `find_target` and `print` are the calls of ext/targets.h, if the plugin has them. The handles
/// are parameters only so that they need not be complete before this is used.
template <auto find_target = nullptr, auto print = nullptr, class Device = cubist_device,
          class Queue = cubist_queue, class Memory = cubist_memory, class Program = cubist_program,
          class Timestamp = cubist_timestamp, class Graph = cubist_graph>
class Tables {
 public:
  /// Fills in all but the version, the options, `list_devices`, `open`, `supports`, `compile`, and
  /// what the devices have in common.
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
    if (lacks_driver) table.device_flags |= CUBIST_DEVICE_NO_DRIVER;
    return table;
  }

 private:
  using Size = std::uint64_t;
  using Sink = const cubist_sink*;

  static constexpr bool lacks_driver = requires { requires !Device::has_driver; };
  static constexpr bool has_binaries =
      requires(Device device, Program program) { device.save(program); };

  template <class Body>
  static cubist_status run(Sink error, const Body& body) noexcept {
    if constexpr (lacks_driver) {
      return guard(error, body);
    } else {
      return guard_driver(error, body);
    }
  }

  template <class Handle>
  static void release(Device* device, Handle* handle) {
    const auto body = [&] {
      if constexpr (requires { device->release(*handle); }) device->release(*handle);
      delete handle;
    };
    if constexpr (lacks_driver) {
      body();
    } else {
      release_to_driver(body);
    }
  }

  template <class Make>
  static cubist_status give_memory(Memory** memory, Size* address, Sink error, const Make& make) {
    return run(error, [&] {
      *memory = new Memory(make());
      *address = (*memory)->address;
    });
  }

  static std::string_view view(const void* bytes, Size count) {
    return {static_cast<const char*>(bytes), count};
  }

  static void close(Device* device) { release(device, device); }

  static cubist_status allocate(Device* device, Size bytes, Memory** memory, Size* address,
                                Sink error) {
    return give_memory(memory, address, error, [&] { return device->allocate(bytes); });
  }

  static cubist_status write(Queue* queue, Memory* to, Size offset, const void* from, Size bytes,
                             Sink error) {
    return run(error,
               [&] { queue->write(*to, offset, static_cast<const std::byte*>(from), bytes); });
  }

  static cubist_status read(Queue* queue, Memory* from, Size offset, void* to, Size bytes,
                            Sink error) {
    return run(error, [&] { queue->read(*from, offset, static_cast<std::byte*>(to), bytes); });
  }

  static cubist_status copy(Queue* queue, Memory* to, Size to_offset, Memory* from,
                            Size from_offset, Size bytes, Sink error) {
    return run(error, [&] { queue->copy(*to, to_offset, *from, from_offset, bytes); });
  }

  static cubist_status load_binary(Device* device, const void* code, Size code_bytes,
                                   const void* binary, Size binary_bytes, Program** program,
                                   Sink error) {
    return run(error, [&] {
      *program = new Program(device->load(view(code, code_bytes), view(binary, binary_bytes)));
    });
  }

  static cubist_status load(Device* device, const void* code, Size bytes, Program** program,
                            Sink error) {
    if constexpr (has_binaries) {
      return load_binary(device, code, bytes, nullptr, 0, program, error);
    } else {
      return run(error, [&] { *program = new Program(device->load(view(code, bytes))); });
    }
  }

  // Each frame that is open while a driver runs adds to the time of a launch.
  [[gnu::flatten]] static cubist_status launch(Queue* queue, const cubist_launch* work,
                                               Sink error) {
    return run(error, [&] { queue->launch(*work); });
  }

  static cubist_status wait(Queue* queue, Size ticket, Size timeout_ns, Sink error) {
    return run(error,
               [&] { return queue->wait(ticket, timeout_ns) ? CUBIST_OK : CUBIST_NOT_READY; });
  }

  // Each of these gives a table of size 0 where the plugin lacks the extension.

  static constexpr cubist_ext_targets targets() {
    if (std::is_null_pointer_v<decltype(find_target)>) return {};
    return {sizeof(cubist_ext_targets), find_target, print};
  }

  static constexpr cubist_ext_binaries binaries() {
    if constexpr (has_binaries) {
      return {sizeof(cubist_ext_binaries),
              [](Device* device, Program* program, Sink binary, Sink error) {
                return run(error, [&] { sdk::write(binary, device->save(*program)); });
              },
              load_binary};
    }
    return {};
  }

  static constexpr cubist_ext_timestamps timestamps() {
    if constexpr (requires(Device device) { device.create_timestamp(); }) {
      return {sizeof(cubist_ext_timestamps),
              [](Device* device, Timestamp** timestamp, Sink error) {
                return run(error, [&] { *timestamp = new Timestamp(device->create_timestamp()); });
              },
              release<Timestamp>,
              [](Queue* queue, Timestamp* timestamp, Sink error) {
                return run(error, [&] { queue->record(*timestamp); });
              },
              [](Device* device, Timestamp* from, Timestamp* to, Size* nanoseconds, Sink error) {
                return run(error, [&] { *nanoseconds = device->nanoseconds(*from, *to); });
              }};
    }
    return {};
  }

  static constexpr cubist_ext_queues queues() {
    cubist_ext_queues table{};
    if constexpr (requires(Device device) { device.create_queue(); }) {
      table.size = sizeof table;
      table.create = [](Device* device, Queue** queue, Sink error) {
        return run(error, [&] { *queue = new Queue(device->create_queue()); });
      };
      table.destroy = release<Queue>;
      table.follow = [](Queue* queue, Queue* other, Size ticket, Sink error) {
        return run(error, [&] { queue->follow(*other, ticket); });
      };
    }
    if constexpr (requires(Device device) { device.adopt_queue(nullptr); }) {
      table.adopt = [](Device* device, void* native, Queue** queue, Sink error) {
        return run(error, [&] { *queue = new Queue(device->adopt_queue(native)); });
      };
    }
    return table;
  }

  static constexpr cubist_ext_graphs graphs() {
    if constexpr (requires(Device device) { device.create_graph({}); }) {
      return {sizeof(cubist_ext_graphs),
              [](Device* device, const cubist_launch* const* steps, Size count, Graph** graph,
                 Sink error) {
                return run(error,
                           [&] { *graph = new Graph(device->create_graph({steps, count})); });
              },
              release<Graph>,
              [](Queue* queue, Graph* graph, Sink error) {
                return run(error, [&] { queue->launch(*graph); });
              }};
    }
    return {};
  }

  static constexpr cubist_ext_host_memory host_memory() {
    cubist_ext_host_memory table{};
    if constexpr (requires(Device device, Memory memory) { device.on_host(memory); }) {
      table.size = sizeof table;
      table.find = [](Device* device, Memory* memory) -> void* { return device->on_host(*memory); };
    }
    if constexpr (requires(Device device) { device.allocate_on_host(Size{}); }) {
      table.allocate = [](Device* device, Size bytes, Memory** memory, Size* address, Sink error) {
        return give_memory(memory, address, error, [&] { return device->allocate_on_host(bytes); });
      };
    }
    if constexpr (requires(Queue queue) { queue.publish(); }) {
      table.publish = [](Queue* queue, Sink error) {
        return run(error, [&] { queue->publish(); });
      };
    }
    return table;
  }

  static constexpr cubist_ext_interop interop() {
    cubist_ext_interop table{};
    if constexpr (requires(Device device, Queue queue) { device.native_handle(queue, ""); }) {
      table.size = sizeof table;
      table.handle = [](Device* device, Queue* queue, const char* type, void** handle, Sink error) {
        return run(error, [&] { *handle = device->native_handle(*queue, type); });
      };
    } else if constexpr (requires(Device device) { device.native_handle(""); }) {
      table.size = sizeof table;
      table.handle = [](Device* device, Queue*, const char* type, void** handle, Sink error) {
        return run(error, [&] { *handle = device->native_handle(type); });
      };
    }
    if constexpr (requires(Device device) { device.wrap(CUBIST_POINTER_HOST, nullptr, Size{}); }) {
      table.size = sizeof table;
      table.wrap = [](Device* device, std::uint32_t kind, void* pointer, Size bytes,
                      Memory** memory, Size* address, Sink error) {
        return give_memory(memory, address, error, [&] {
          return device->wrap(static_cast<cubist_pointer_kind>(kind), pointer, bytes);
        });
      };
    }
    return table;
  }

  static constexpr cubist_ext_collectives collectives() {
    if constexpr (requires { Device::can_reduce(CUBIST_F32); }) {
      return {sizeof(cubist_ext_collectives),
              [](std::uint32_t scalar) -> std::uint32_t { return Device::can_reduce(scalar); },
              [](Queue* const* members, const cubist_range* ranges, std::uint32_t count,
                 std::uint32_t scalar, std::uint32_t op, Sink error) {
                return run(error,
                           [&] { Device::all_reduce({members, count}, ranges, scalar, op); });
              }};
    }
    return {};
  }

  template <auto make>
  static const void* kept() {
    static constexpr auto table = make();
    return table.size != 0 ? &table : nullptr;
  }

  static const void* extension(const char* name, std::uint32_t version) {
    return find_extension(
        name, version,
        {{CUBIST_EXT_TARGETS, CUBIST_EXT_TARGETS_VERSION, kept<targets>()},
         {CUBIST_EXT_BINARIES, CUBIST_EXT_BINARIES_VERSION, kept<binaries>()},
         {CUBIST_EXT_TIMESTAMPS, CUBIST_EXT_TIMESTAMPS_VERSION, kept<timestamps>()},
         {CUBIST_EXT_QUEUES, CUBIST_EXT_QUEUES_VERSION, kept<queues>()},
         {CUBIST_EXT_GRAPHS, CUBIST_EXT_GRAPHS_VERSION, kept<graphs>()},
         {CUBIST_EXT_HOST_MEMORY, CUBIST_EXT_HOST_MEMORY_VERSION, kept<host_memory>()},
         {CUBIST_EXT_INTEROP, CUBIST_EXT_INTEROP_VERSION, kept<interop>()},
         {CUBIST_EXT_COLLECTIVES, CUBIST_EXT_COLLECTIVES_VERSION, kept<collectives>()}});
  }
};

}  // namespace cubist::sdk
