#include "runtime/open_device.hpp"

#include "ir/fail.hpp"
#include "ir/text.hpp"
#include "runtime/dump.hpp"
#include "runtime/words.hpp"

#include <cstdio>
#include <cstdlib>

namespace cubist::runtime {
namespace {

constexpr u64 allocation_granule = 256;

}  // namespace

OpenDevice::OpenDevice(DeviceInfo described, std::shared_ptr<const Compiler> compiler,
                       std::optional<std::filesystem::path> dump_folder)
    : info(std::move(described)),
      compiler_(std::move(compiler)),
      dump_folder_(std::move(dump_folder)),
      queue_(calls(), open(), info.id) {}

cubist_queue* OpenDevice::open() {
  cubist_queue* queue = nullptr;
  check("opening " + info.id, [&](const cubist_sink* error) {
    return calls().open(compiler_->plugin().settings(), info.index, &device_, &queue, error);
  });
  return queue;
}

OpenDevice::~OpenDevice() {
  flush();
  queue_.has_finished(queue_.last_ticket(), CUBIST_WAIT_FOREVER);
  if (log_.memory().bytes != 0) calls().free(device_, log_.memory().handle);
  for (const auto& [ticket, memory] : retired_) calls().free(device_, memory.handle);
  for (cubist_program* program : kernels_.programs()) calls().unload(device_, program);
  calls().close(device_);
}

cubist_program* OpenDevice::load(ir::Kernel kernel) {
  queue_.require_alive();
  const auto dump = dump_folder_ ? std::optional(Dump(*dump_folder_, kernel)) : std::nullopt;
  compiler_->lower(kernel);
  if (dump) {
    dump->write(compiler_->target().name + std::string(".lowered"), ir::print(kernel));
    dump->write(compiler_->target().name + std::string(".code"), compiler_->print(kernel));
  }
  const std::string code = compiler_->compile(kernel);
  cubist_program* program = nullptr;
  check(fmt::format("loading {} on {}", kernel.name, info.id), [&](const cubist_sink* error) {
    return calls().load(device_, code.data(), code.size(), &program, error);
  });
  return program;
}

OpenDevice::Memory OpenDevice::allocate(u64 bytes) {
  queue_.require_alive();
  if (bytes > info.max_allocation_bytes) {
    fail(ErrorCode::out_of_memory,
         "allocating {} on {}: its largest allocation is {}; ask for less", size_text(bytes),
         info.id, size_text(info.max_allocation_bytes));
  }
  const auto drain = [&] { queue_.has_finished(queue_.last_ticket(), CUBIST_WAIT_FOREVER); };
  // A system that overcommits never says that it is full, so what waits to be freed is bounded.
  if (retired_bytes_ > info.memory_bytes / 8) drain();

  Memory memory{.bytes = ir::round_up(bytes, allocation_granule)};
  for (bool is_last_try = false;; is_last_try = true) {
    free_finished();
    Sink message;
    const cubist_status status =
        calls().allocate(device_, memory.bytes, &memory.handle, &memory.address, message.get());
    if (status == CUBIST_OK) return memory;
    if (status != CUBIST_OUT_OF_MEMORY || is_last_try) {
      throw error_of(status,
                     fmt::format("allocating {} on {}, which has {}", size_text(bytes), info.id,
                                 size_text(info.memory_bytes)),
                     message);
    }
    drain();
  }
}

void OpenDevice::retire(const Memory& memory) {
  {
    const std::scoped_lock lock(retired_mutex_);
    retired_.emplace_back(queue_.last_ticket(), memory);
    retired_bytes_ += memory.bytes;
  }
  free_finished();
}

void OpenDevice::free_finished() {
  const std::scoped_lock lock(retired_mutex_);
  for (; !retired_.empty() && queue_.has_finished(retired_.front().first); retired_.pop_front()) {
    calls().free(device_, retired_.front().second.handle);
    retired_bytes_ -= retired_.front().second.bytes;
  }
}

void OpenDevice::wait(u64 ticket) {
  queue_.has_finished(ticket, CUBIST_WAIT_FOREVER);  // the transfer's memory is the caller's again
  log_.drain();
  queue_.wait(ticket);
  free_finished();
}

void OpenDevice::flush() noexcept {
  const bool is_checker = (compiler_->target().flags & CUBIST_TARGET_TRACED_IR) != 0;
  if (!is_checker && !log_.may_have_records()) return;
  try {
    wait(queue_.last_ticket());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "cubist: no wait reported this: %s\n", error.what());
  }
}

void flush_at_exit(const std::shared_ptr<OpenDevice>& device) {
  static std::mutex mutex;
  static auto* const devices = new std::vector<std::weak_ptr<OpenDevice>>;
  static auto* const plugins = new std::set<std::string>;
  const std::scoped_lock lock(mutex);
  std::erase_if(*devices, [](const auto& known) { return known.expired(); });
  devices->push_back(device);
  // Registered after each driver has started, so that it runs before that driver shuts down.
  if (!plugins->insert(device->info.plugin).second) return;
  std::atexit([] {
    const std::scoped_lock at_exit(mutex);
    for (const auto& known : *devices) {
      const std::shared_ptr<OpenDevice> open = known.lock();
      if (!open) continue;
      open->log().set_handler({});  // what it refers to may be gone
      open->flush();
    }
  });
}

}  // namespace cubist::runtime
