// The collectives, by way of NCCL.
#include "handles.hpp"

#include <cubist/sdk/guard.hpp>
#include <cubist/sdk/ops.hpp>

#include <dlfcn.h>

#include <algorithm>
#include <map>

namespace cubist::cuda::nccl {
namespace {

// In the order of NCCL's own numbers.
constexpr std::array<std::uint32_t, 10> types{CUBIST_I8,  CUBIST_U8,  CUBIST_I32, CUBIST_U32,
                                              CUBIST_I64, CUBIST_U64, CUBIST_F16, CUBIST_F32,
                                              CUBIST_F64, CUBIST_BF16};
constexpr std::array<std::uint32_t, 4> ops{CUBIST_OP_ADD, CUBIST_OP_MUL, CUBIST_OP_MAX,
                                           CUBIST_OP_MIN};

int number_in(const auto& list, std::uint32_t item) {
  return static_cast<int>(std::ranges::find(list, item) - list.begin());
}

void* library() {
  static void* const opened = dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
  return opened;
}

template <class Result = int, class... Arguments>
Result call(const char* name, Arguments... arguments) {
  void* function = dlsym(library(), name);
  if (function == nullptr) throw sdk::Failure(CUBIST_FAILED, std::string("NCCL lacks ") + name);
  return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

void require(int result) {
  if (result == 0) return;
  throw sdk::Failure(CUBIST_FAILED, std::string("NCCL: ") +
                                        call<const char*>("ncclGetErrorString", result) +
                                        "; NCCL_DEBUG=WARN says more");
}

/// They take a second to make, and are kept for good.
const std::vector<void*>& communicators(const std::vector<int>& devices) {
  static auto* const known = new std::map<std::vector<int>, std::vector<void*>>;
  if (!known->contains(devices)) {
    std::vector<void*> made(devices.size());
    require(call("ncclCommInitAll", made.data(), static_cast<int>(devices.size()), devices.data()));
    known->emplace(devices, std::move(made));
  }
  return known->at(devices);
}

}  // namespace
}  // namespace cubist::cuda::nccl

using namespace cubist;
using namespace cubist::cuda;
using namespace cubist::cuda::nccl;

bool cubist_device::can_reduce(std::uint32_t scalar) {
  return std::ranges::count(types, scalar) != 0 && library() != nullptr;
}

void cubist_device::all_reduce(std::span<cubist_queue* const> queues, const cubist_range* ranges,
                               std::uint32_t scalar, std::uint32_t op) {
  std::vector<int> devices;
  for (const cubist_queue* member : queues) devices.push_back(member->context.device());
  const Scope scope(queues[0]->context);  // so that the caller's comes back
  const std::vector<void*>& peers = communicators(devices);
  const std::size_t count = ranges[0].bytes / sdk::Type(static_cast<sdk::Scalar>(scalar)).bytes();
  require(call("ncclGroupStart"));
  int result = 0;
  for (std::size_t i = 0; i < queues.size() && result == 0; ++i) {
    const CUdeviceptr data = ranges[i].memory->address + ranges[i].offset;
    result = call("ncclAllReduce", data, data, count, number_in(types, scalar),
                  number_in(nccl::ops, op), peers[i], queues[i]->stream());
  }
  const int ended = call("ncclGroupEnd");
  require(result != 0 ? result : ended);
  for (cubist_queue* member : queues) member->take_ticket();
}
