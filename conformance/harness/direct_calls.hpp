// For the cases that call the selected device's plugin themselves, with no runtime in between.
#pragma once

#include "ir/kernel.hpp"
#include "runtime/plugins/registry.hpp"
#include "testing.hpp"

namespace cubist::conformance::abi {

using Words = std::vector<u32>;

const runtime::ListedDevice& listed();
const runtime::Calls& calls();

/// Cube i turns word i of its memory into `step(word, amount)`.
ir::Kernel step_kernel();
constexpr u32 step(u32 word, u32 amount) { return 3 * word + amount; }

/// Lowers the kernel and has the plugin compile it.
std::string compile(ir::Kernel kernel);

struct Memory {
  cubist_memory* handle = nullptr;
  u64 address = 0;
};

/// One opening of the device, which releases what it still has when it goes. A call that fails
/// throws, since Catch2's checks work on one thread only. Those that add work give its ticket.
class Opening {
 public:
  Opening();
  Opening(const Opening&) = delete;
  Opening& operator=(const Opening&) = delete;
  ~Opening();

  Memory allocate(u64 bytes);
  void free(Memory memory);
  cubist_program* load(const std::string& code);
  void unload(cubist_program* program);

  u64 submit(std::string_view name, const std::function<cubist_status(const cubist_sink*)>& call);
  u64 write(Memory to, u64 offset, const void* from, u64 bytes);
  u64 read(Memory from, u64 offset, void* to, u64 bytes);
  u64 copy(Memory to, u64 to_offset, Memory from, u64 from_offset, u64 bytes);
  /// Of `step_kernel`, on the first `count` words.
  u64 launch(cubist_program* program, Memory memory, u32 count, u32 amount);

  void wait(u64 ticket) const;
  /// Whether the ticket finished in time.
  bool wait_for(u64 ticket, u64 timeout_ns) const;

  // These wait.
  Memory upload(const Words& words);
  Words download(Memory memory, std::size_t count);

  cubist_device* device = nullptr;
  cubist_queue* queue = nullptr;

 private:
  std::mutex queue_mutex_;
  u64 last_ticket_ = 0;
  std::mutex handles_mutex_;
  std::set<cubist_memory*> memories_;
  std::set<cubist_program*> programs_;
};

}  // namespace cubist::conformance::abi
