#include "flaky.hpp"

#include <cubist/abi/ext/binaries.h>
#include <cubist/abi/ext/graphs.h>
#include <cubist/abi/ext/host_memory.h>
#include <cubist/abi/ext/queues.h>
#include <cubist/abi/ext/timestamps.h>

#include <dlfcn.h>

#include <cstring>
#include <map>
#include <mutex>
#include <string_view>
#include <tuple>

Flakiness flakiness;

namespace {

enum class Kind { creates, releases, queues, other, needs_no_device };

template <class Table>
Table sound;

std::mutex mutex;
std::map<cubist_queue*, uint64_t> tickets;

/// A device that is lost runs nothing more, and a wait that fails has still waited.
void finish_work() {
  const cubist_sink ignored{sizeof ignored, nullptr, [](void*, const void*, uint64_t) {}};
  const std::scoped_lock lock(mutex);
  for (const auto& [queue, ticket] : tickets) {
    sound<cubist_plugin>.wait(queue, ticket, CUBIST_WAIT_FOREVER, &ignored);
  }
}

template <auto Member, Kind What>
struct Flaky;

template <class Table, class Result, class... Parameters, Result (*Table::*Member)(Parameters...),
          Kind What>
struct Flaky<Member, What> {
  static void wrap(Table& table) {
    if (table.*Member != nullptr) table.*Member = call;
  }

  static Result call(Parameters... arguments) {
    if constexpr (What == Kind::releases) {
      if (--flakiness.live_handles == 0) tickets.clear();
      return (sound<Table>.*Member)(arguments...);
    } else {
      const std::tuple all(arguments...);
      if (flakiness.is_lost) ++flakiness.calls_after_loss;
      if (--flakiness.calls_to_go == 0) {
        finish_work();
        flakiness.is_lost = flakiness.status == CUBIST_DEVICE_LOST && flakiness.live_handles > 0 &&
                            What != Kind::needs_no_device;
        const cubist_sink* error = std::get<sizeof...(arguments) - 1>(all);
        error->write(error->context, flaky_message, std::strlen(flaky_message));
        return flakiness.status;
      }
      const cubist_status status = (sound<Table>.*Member)(arguments...);
      if (status != CUBIST_OK) return status;
      if constexpr (What == Kind::creates) ++flakiness.live_handles;
      if constexpr (What == Kind::queues) {
        const std::scoped_lock lock(mutex);
        ++tickets[std::get<0>(all)];
      }
      return status;
    }
  }
};

template <Kind What, auto... Members, class Table>
void wrap(Table& table) {
  (Flaky<Members, What>::wrap(table), ...);
}

template <class Table>
Table& copy_of(const void* theirs) {
  static Table table;
  return table = sound<Table> = *static_cast<const Table*>(theirs);
}

const void* extension(const char* id, uint32_t version) {
  const void* theirs = sound<cubist_plugin>.extension(id, version);
  const std::string_view name = theirs != nullptr ? id : "";
  if (name == CUBIST_EXT_BINARIES) {
    using T = cubist_ext_binaries;
    T& table = copy_of<T>(theirs);
    wrap<Kind::creates, &T::load>(table);
    wrap<Kind::other, &T::save>(table);
    return &table;
  }
  if (name == CUBIST_EXT_GRAPHS) {
    using T = cubist_ext_graphs;
    T& table = copy_of<T>(theirs);
    wrap<Kind::creates, &T::create>(table);
    wrap<Kind::releases, &T::destroy>(table);
    wrap<Kind::queues, &T::launch>(table);
    return &table;
  }
  if (name == CUBIST_EXT_HOST_MEMORY) {
    using T = cubist_ext_host_memory;
    T& table = copy_of<T>(theirs);
    wrap<Kind::creates, &T::allocate>(table);
    wrap<Kind::queues, &T::publish>(table);
    return &table;
  }
  if (name == CUBIST_EXT_QUEUES) {
    using T = cubist_ext_queues;
    T& table = copy_of<T>(theirs);
    wrap<Kind::creates, &T::create>(table);
    wrap<Kind::releases, &T::destroy>(table);
    wrap<Kind::queues, &T::follow>(table);
    return &table;
  }
  if (name == CUBIST_EXT_TIMESTAMPS) {
    using T = cubist_ext_timestamps;
    T& table = copy_of<T>(theirs);
    wrap<Kind::creates, &T::create>(table);
    wrap<Kind::releases, &T::destroy>(table);
    wrap<Kind::queues, &T::record>(table);
    wrap<Kind::other, &T::elapsed>(table);
    return &table;
  }
  return nullptr;
}

}  // namespace

const cubist_plugin* cubist_plugin_entry(const cubist_host* host) {
  using T = cubist_plugin;
  void* entry = dlsym(dlopen(flakiness.sound_plugin, RTLD_NOW | RTLD_LOCAL), "cubist_plugin_entry");
  T& table = copy_of<T>(reinterpret_cast<decltype(&cubist_plugin_entry)>(entry)(host));
  wrap<Kind::creates, &T::open, &T::allocate, &T::load>(table);
  wrap<Kind::releases, &T::close, &T::free, &T::unload>(table);
  wrap<Kind::queues, &T::write, &T::read, &T::copy, &T::launch>(table);
  wrap<Kind::other, &T::wait>(table);
  wrap<Kind::needs_no_device, &T::list_devices, &T::compile>(table);
  if (table.extension != nullptr) table.extension = extension;
  return &table;
}
