#include "harness/direct_calls.hpp"

#include "runtime/os/exits.hpp"

#include "ir/fail.hpp"
#include "ir/text.hpp"
#include "runtime/plugins/selection.hpp"

namespace cubist::conformance::abi {

using runtime::check;

const runtime::ListedDevice& listed() {
  // Never destroyed, since some cases go on while the process exits.
  static const auto* const device =
      new runtime::ListedDevice(runtime::select_device(Config::standard().registry()).device);
  return *device;
}

const runtime::Calls& calls() { return listed().compiler->plugin().calls(); }

// A plugin must not take a kernel's name for an identifier.
ir::Kernel step_kernel() {
  return ir::parse(R"(cubist-ir 1
kernel "1 step<\22é\22>\0a*/ %s" cube=1,1,1 arguments=48
root 0: global align=4 offset=32
{
  %i: u32 = cube_id axis=0
  %three: u32 = constant 3
  %amount: u32 = argument offset=40
  %word: u32 = load %i root=0 stride=4 align=4
  %tripled: u32 = mul %word, %three
  %next: u32 = add %tripled, %amount
  store %i, %next root=0 stride=4 align=4
}
)");
}

std::string compile(ir::Kernel kernel) {
  listed().compiler->lower(kernel);
  return listed().compiler->compile(kernel);
}

Opening::Opening() {
  const cubist_settings settings = listed().compiler->plugin().settings();
  check("open", [&](const cubist_sink* error) {
    return calls().open(settings, listed().info.index, &device, &queue, error);
  });
}

Opening::~Opening() {
  const runtime::Sink ignored;
  calls().wait(queue, last_ticket_, CUBIST_WAIT_FOREVER, ignored.get());
  for (cubist_memory* memory : memories_) calls().free(device, memory);
  for (cubist_program* program : programs_) calls().unload(device, program);
  calls().close(device);
}

Memory Opening::allocate(u64 bytes) {
  Memory memory;
  check("allocate", [&](const cubist_sink* error) {
    return calls().allocate(device, ir::round_up(bytes, 256), &memory.handle, &memory.address,
                            error);
  });
  const std::scoped_lock lock(handles_mutex_);
  memories_.insert(memory.handle);
  return memory;
}

void Opening::free(Memory memory) {
  {
    const std::scoped_lock lock(handles_mutex_);
    memories_.erase(memory.handle);
  }
  calls().free(device, memory.handle);
}

cubist_program* Opening::load(const std::string& code) {
  const runtime::LoadingDrivers as_the_host_does;
  cubist_program* program = nullptr;
  check("load", [&](const cubist_sink* error) {
    return calls().load(device, code.data(), code.size(), &program, error);
  });
  const std::scoped_lock lock(handles_mutex_);
  programs_.insert(program);
  return program;
}

void Opening::unload(cubist_program* program) {
  {
    const std::scoped_lock lock(handles_mutex_);
    programs_.erase(program);
  }
  calls().unload(device, program);
}

u64 Opening::submit(std::string_view name,
                    const std::function<cubist_status(const cubist_sink*)>& call) {
  const std::scoped_lock lock(queue_mutex_);
  check(name, call);
  return ++last_ticket_;
}

u64 Opening::write(Memory to, u64 offset, const void* from, u64 bytes) {
  return submit("write", [&](const cubist_sink* error) {
    return calls().write(queue, to.handle, offset, from, bytes, error);
  });
}

u64 Opening::read(Memory from, u64 offset, void* to, u64 bytes) {
  return submit("read", [&](const cubist_sink* error) {
    return calls().read(queue, from.handle, offset, to, bytes, error);
  });
}

u64 Opening::copy(Memory to, u64 to_offset, Memory from, u64 from_offset, u64 bytes) {
  return submit("copy", [&](const cubist_sink* error) {
    return calls().copy(queue, to.handle, to_offset, from.handle, from_offset, bytes, error);
  });
}

u64 Opening::launch(cubist_program* program, Memory memory, u32 count, u32 amount) {
  std::array<u64, 6> arguments{0, 0, 0, 0, memory.address, amount};
  cubist_range range{.memory = memory.handle, .bytes = count * sizeof(u32), .is_written = 1};
  cubist_launch work{.size = sizeof work,
                     .cube_count = {count, 1, 1},
                     .program = program,
                     .arguments = arguments.data(),
                     .argument_bytes = sizeof arguments,
                     .range_count = 1,
                     .ranges = &range};
  const u64 ticket = submit(
      "launch", [&](const cubist_sink* error) { return calls().launch(queue, &work, error); });
  // They were valid during the call alone.
  explicit_bzero(&arguments, sizeof arguments);
  explicit_bzero(&range, sizeof range);
  explicit_bzero(&work, sizeof work);
  return ticket;
}

void Opening::wait(u64 ticket) const {
  if (!wait_for(ticket, CUBIST_WAIT_FOREVER)) {
    fail(ErrorCode::plugin_failure, "a wait without a limit timed out");
  }
}

bool Opening::wait_for(u64 ticket, u64 timeout_ns) const {
  const runtime::Sink message;
  const cubist_status status = calls().wait(queue, ticket, timeout_ns, message.get());
  if ((status != CUBIST_OK && status != CUBIST_NOT_READY) || !message.text.empty()) {
    throw error_of(status, "wait", message);
  }
  return status == CUBIST_OK;
}

Memory Opening::upload(const Words& words) {
  const Memory memory = allocate(words.size() * sizeof(u32));
  wait(write(memory, 0, words.data(), words.size() * sizeof(u32)));
  return memory;
}

Words Opening::download(Memory memory, std::size_t count) {
  Words words(count, 0xdeadbeef);
  wait(read(memory, 0, words.data(), count * sizeof(u32)));
  return words;
}

}  // namespace cubist::conformance::abi
