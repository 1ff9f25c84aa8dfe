#include "handles.hpp"

#include "foreign.hpp"

#include <cubist/sdk/guard.hpp>

#include <algorithm>

using namespace cubist;
using namespace cubist::cuda;

void cubist_queue::write(const cubist_memory& to, Size offset, const std::byte* from, Size bytes) {
  submit([&](CUstream own) {
    return driver().cuMemcpyHtoDAsync_v2(to.address + offset, from, bytes, own);
  });
}

void cubist_queue::read(const cubist_memory& from, Size offset, std::byte* to, Size bytes) {
  submit([&](CUstream own) {
    return driver().cuMemcpyDtoHAsync_v2(to, from.address + offset, bytes, own);
  });
}

void cubist_queue::copy(cubist_memory& to, Size to_offset, cubist_memory& from, Size from_offset,
                        Size bytes) {
  submit([&](CUstream own) {
    return cuda::copy({&from, from_offset, bytes}, {&to, to_offset, bytes}, own);
  });
}

void cubist_queue::record(const cubist_timestamp& timestamp) {
  submit([&](CUstream own) { return driver().cuEventRecord(timestamp.event, own); });
}

void cubist_queue::launch(const cubist_graph& graph) {
  submit([&](CUstream own) { return driver().cuGraphLaunch(graph.runnable, own); });
}

cubist_timestamp cubist_device::create_timestamp() const {
  const Scope scope(*this);
  cubist_timestamp timestamp;
  check(driver().cuEventCreate(&timestamp.event, CU_EVENT_DEFAULT));
  return timestamp;
}

void cubist_device::release(const cubist_timestamp& timestamp) const {
  const Scope scope(*this);
  driver().cuEventDestroy_v2(timestamp.event);
}

std::uint64_t cubist_device::nanoseconds(const cubist_timestamp& from,
                                         const cubist_timestamp& to) const {
  const Scope scope(*this);
  float milliseconds = 0;
  check(driver().cuEventElapsedTime(&milliseconds, from.event, to.event));
  return static_cast<std::uint64_t>(std::max(milliseconds, 0.0F) * 1e6);
}

cubist_queue cubist_device::adopt_queue(void* stream) const {
  if (reinterpret_cast<std::uintptr_t>(stream) == CU_STREAM_PER_THREAD) {
    throw sdk::Failure(CUBIST_UNSUPPORTED,
                       "cudaStreamPerThread is another stream in each thread; create one");
  }
  return cubist_queue(*this, static_cast<CUstream>(stream));
}

cubist_graph cubist_device::create_graph(std::span<const cubist_launch* const> steps) const {
  const Scope scope(*this);
  const Queue capturing(*this);
  CUstream stream = capturing.stream();
  const auto end_capture = [&] {
    CUgraph captured = nullptr;
    driver().cuStreamEndCapture(stream, &captured);  // if this fails, so does the instantiation
    return std::unique_ptr<CUgraph_st, decltype(Driver::cuGraphDestroy)>(captured,
                                                                         driver().cuGraphDestroy);
  };
  check(driver().cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  try {
    for (const cubist_launch* step : steps) {
      check(step->program != nullptr ? step->program->launch(*step, stream)
                                     : copy(step->ranges[0], step->ranges[1], stream));
    }
  } catch (...) {
    end_capture();
    throw;
  }
  cubist_graph graph;
  check(driver().cuGraphInstantiateWithFlags(&graph.runnable, end_capture().get(), 0));
  return graph;
}

void cubist_device::release(const cubist_graph& graph) const {
  const Scope scope(*this);
  driver().cuGraphExecDestroy(graph.runnable);
}

void* cubist_device::native_handle(const cubist_queue& asked, std::string_view type) const {
  if (type == "CUcontext") return handle();
  if (type == "CUstream" || type == "cudaStream_t") return asked.stream();
  throw sdk::Failure(CUBIST_UNSUPPORTED, "ask for CUstream, cudaStream_t or CUcontext");
}

cubist_memory cubist_device::wrap(cubist_pointer_kind kind, void* pointer,
                                  std::uint64_t bytes) const {
  return cuda::wrap(*this, pointer, bytes, kind == CUBIST_POINTER_HOST);
}
