#include "isolation.hpp"

#include "runner/child.hpp"
#include "runtime/os/files.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

namespace cubist {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MatrixShape, a, b, accumulator, rows, columns, depth, is_group,
                                   is_opaque)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Capabilities, plane_dim, preferred_cube_dim, max_cube_dim,
                                   max_shared_bytes, max_local_bytes, max_argument_bytes, features,
                                   keeps_f32_subnormals, keeps_f64_subnormals, has_shared_banks,
                                   matrix_shapes, max_registers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceInfo, id, plugin, index, name, driver, target, type,
                                   compute_units, memory_bytes, max_allocation_bytes, capabilities,
                                   is_integrated, slow_mode, quirks, dlpack_device_type)

namespace runtime {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ListedDevice, info, flags)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Rejection, path, reason)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceKind, type, flags)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Listing, is_plugin, devices, rejections, common_kind)
}  // namespace runtime

namespace cli {
namespace {

using nlohmann::json;

[[noreturn]] void answer(const std::function<runtime::Listing()>& list, const std::string& file) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(STDERR_FILENO, STDOUT_FILENO);  // what a driver prints must not spoil the JSON
  json reply;
  try {
    reply = list();
  } catch (const Error& error) {
    reply = {{"code", error.code()}, {"error", error.what()}};
  } catch (...) {
    std::terminate();
  }
  // CBOR, since a device's name need not be UTF-8.
  std::ofstream out(file, std::ios::binary);
  json::to_cbor(reply, out);
  out.close();
  std::fflush(stdout);
  _exit(0);
}

/// As waitpid gives it; nothing if the time ran out.
std::optional<int> wait_or_kill(pid_t child, double timeout_seconds) {
  using namespace std::chrono;
  const auto start = steady_clock::now();
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (timeout_seconds != 0 && steady_clock::now() - start > duration<double>(timeout_seconds)) {
      kill(child, SIGKILL);  // no wait follows, as a stuck driver can hold it for ever
      return std::nullopt;
    }
    std::this_thread::sleep_for(1ms);
  }
  return status;
}

}  // namespace

runtime::Listing list_in_child(const std::filesystem::path& file,
                               const std::function<runtime::Listing()>& list,
                               double timeout_seconds) {
  const runner::Descriptor memory(memfd_create("listing", MFD_CLOEXEC));
  const std::string reply_file = fmt::format("/proc/self/fd/{}", int{memory});
  std::signal(SIGCHLD, SIG_DFL);  // if it came ignored, there would be no status
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "starting a process");
  if (child == 0) answer(list, reply_file);

  const std::optional<int> status = wait_or_kill(child, timeout_seconds);
  const json reply =
      json::from_cbor(runtime::read_file(reply_file, ErrorCode::internal, UINT64_MAX), true, false);
  if (status != 0 || reply.is_discarded()) {
    const std::string fate =
        status ? runner::ending_of(*status)
               : fmt::format("it gave no answer in {:g} s (--timeout gives it longer)",
                             timeout_seconds);
    return {
        .is_plugin = true,
        .rejections = {{file, fmt::format("asked for its devices, {}. Remove or replace the file; "
                                          "CUBIST_TRACE=abi shows its last call",
                                          fate)}}};
  }
  if (reply.contains("error")) throw Error(reply["code"], reply["error"]);
  return reply;
}

}  // namespace cli
}  // namespace cubist
