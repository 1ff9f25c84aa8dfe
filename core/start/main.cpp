// cubist-start FILE [list SETTING...]: starts a plugin, so that a crash ends this process and not
// the user's (runtime/trial_start.hpp). A setting is `-` for none, or `=` and its text. It writes
// one byte as it begins, and one more if it gets to the end, whatever the plugin has answered.
#include <cubist/abi/plugin.h>

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <span>
#include <vector>

namespace {

void start(std::span<char*> arguments) {
  void* library = dlopen(arguments[0], RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, "cubist_plugin_entry") : nullptr;
  if (entry == nullptr) return;
  static constexpr cubist_host host{sizeof host, CUBIST_ABI_MAJOR, CUBIST_ABI_MAJOR, 1,
                                    CUBIST_IR_VERSION};
  const cubist_plugin* table = reinterpret_cast<decltype(&cubist_plugin_entry)>(entry)(&host);
  if (arguments.size() == 1) return;

  std::vector<const char*> settings;
  for (const char* text : arguments.subspan(2))
    settings.push_back(*text == '=' ? text + 1 : nullptr);
  const cubist_device_sink devices{sizeof devices, nullptr,
                                   [](void*, const cubist_device_info*) {}};
  const cubist_sink error{sizeof error, nullptr, [](void*, const void*, uint64_t) {}};
  table->list_devices(settings.data(), &devices, &error);
}

}  // namespace

int main(int count, char** arguments) {
  if (count < 2) return 2;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  // The plugin gets to print when it starts in the user's process.
  const int report = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3),
            nowhere = open("/dev/null", O_WRONLY);
  dup2(nowhere, STDOUT_FILENO);
  dup2(nowhere, STDERR_FILENO);
  if (write(report, "(", 1) != 1) return 1;
  try {
    start({arguments + 1, arguments + count});
  } catch (...) {  // NOLINT(bugprone-empty-catch): the host reports what it throws
  }
  _exit(write(report, ")", 1) == 1 ? 0 : 1);
}
