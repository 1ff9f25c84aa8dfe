// The ABI's tables as the host calls them. A call that a plugin lacks is false.
#pragma once

#include "runtime/profile/trace_lines.hpp"

#include <cubist/abi/ext/binaries.h>
#include <cubist/abi/ext/collectives.h>
#include <cubist/abi/ext/graphs.h>
#include <cubist/abi/ext/host_memory.h>
#include <cubist/abi/ext/interop.h>
#include <cubist/abi/ext/queues.h>
#include <cubist/abi/ext/targets.h>
#include <cubist/abi/ext/timestamps.h>

namespace cubist::runtime {

template <class Function>
class Call;

template <class Result, class... Parameters>
class Call<Result (*)(Parameters...)> {
 public:
  Call() = default;
  Call(Result (*function)(Parameters...), std::string signature, bool is_traced)
      : function_(function),
        is_plain_(!is_traced && trace::watcher == nullptr),
        is_traced_(is_traced),
        signature_(std::move(signature)) {}

  explicit operator bool() const { return function_ != nullptr; }

  Result operator()(Parameters... arguments) const {
    return is_plain_ ? function_(arguments...) : observed(arguments...);
  }

 private:
  [[gnu::cold]] Result observed(Parameters... arguments) const {
    const trace::Watched watched(signature_);
    if (!is_traced_) return function_(arguments...);
    const trace::Lines lines(signature_, {trace::show(arguments)...});
    if constexpr (std::is_void_v<Result>) {
      function_(arguments...);
      lines.end();
    } else {
      const Result result = function_(arguments...);
      lines.end(result);
      return result;
    }
  }

  Result (*function_)(Parameters...) = nullptr;
  bool is_plain_ = true;
  bool is_traced_ = false;
  std::string signature_;
};

struct Calls {
  Call<decltype(cubist_plugin::list_devices)> list_devices;
  Call<decltype(cubist_plugin::open)> open;
  Call<decltype(cubist_plugin::close)> close;
  Call<decltype(cubist_plugin::allocate)> allocate;
  Call<decltype(cubist_plugin::free)> free;
  Call<decltype(cubist_plugin::write)> write;
  Call<decltype(cubist_plugin::read)> read;
  Call<decltype(cubist_plugin::copy)> copy;
  Call<decltype(cubist_plugin::supports)> supports;
  Call<decltype(cubist_plugin::compile)> compile;
  Call<decltype(cubist_plugin::load)> load;
  Call<decltype(cubist_plugin::unload)> unload;
  Call<decltype(cubist_plugin::launch)> launch;
  Call<decltype(cubist_plugin::wait)> wait;
  Call<decltype(cubist_plugin::extension)> extension;
};

struct TargetCalls {
  Call<decltype(cubist_ext_targets::find)> find;
  Call<decltype(cubist_ext_targets::print)> print;
};

struct BinaryCalls {
  Call<decltype(cubist_ext_binaries::save)> save;
  Call<decltype(cubist_ext_binaries::load)> load;
};

struct TimestampCalls {
  Call<decltype(cubist_ext_timestamps::create)> create;
  Call<decltype(cubist_ext_timestamps::destroy)> destroy;
  Call<decltype(cubist_ext_timestamps::record)> record;
  Call<decltype(cubist_ext_timestamps::elapsed)> elapsed;
};

struct QueueCalls {
  Call<decltype(cubist_ext_queues::create)> create;
  Call<decltype(cubist_ext_queues::destroy)> destroy;
  Call<decltype(cubist_ext_queues::follow)> follow;
  Call<decltype(cubist_ext_queues::adopt)> adopt;
};

struct GraphCalls {
  Call<decltype(cubist_ext_graphs::create)> create;
  Call<decltype(cubist_ext_graphs::destroy)> destroy;
  Call<decltype(cubist_ext_graphs::launch)> launch;
};

struct HostMemoryCalls {
  Call<decltype(cubist_ext_host_memory::find)> find;
  Call<decltype(cubist_ext_host_memory::allocate)> allocate;
  Call<decltype(cubist_ext_host_memory::publish)> publish;
};

struct InteropCalls {
  Call<decltype(cubist_ext_interop::handle)> handle;
  Call<decltype(cubist_ext_interop::wrap)> wrap;
};

struct CollectiveCalls {
  Call<decltype(cubist_ext_collectives::supports)> supports;
  Call<decltype(cubist_ext_collectives::all_reduce)> all_reduce;
};

}  // namespace cubist::runtime
