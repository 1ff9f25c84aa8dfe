#include "cases.hpp"
#include "ir/fail.hpp"
#include "runner/forms.hpp"
#include "runner/protocol.hpp"
#include "runtime/config/document.hpp"
#include "runtime/config/words.hpp"
#include "runtime/plugins/selection.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <atomic>
#include <csignal>
#include <cstdio>

namespace cubist::testing {
namespace {

using runtime::Json;

Json describe_cases() {
  Json cases = Json::array();
  for (const auto& [name, tags, is_hidden] : list_cases()) {
    cases.push_back({{"name", name}, {"tags", tags}, {"is_hidden", is_hidden}});
  }
  return cases;
}

/// By its name, since a plugin's calls may be those of a library that it loads.
std::string loaded_file(const std::string& plugin, const Json& rejected) {
  link_map* library = nullptr;
  dlinfo(dlopen(nullptr, RTLD_LAZY), RTLD_DI_LINKMAP, static_cast<void*>(&library));
  for (; library != nullptr; library = library->l_next) {
    const std::string file = library->l_name;
    const bool has_name = runtime::normalized(file).ends_with(fmt::format("/cubist-{}.so", plugin));
    if (has_name && !rejected.contains(file)) return file;
  }
  fail(ErrorCode::plugin_failure, "the file of the plugin {} cannot be found", plugin);
}

Json describe_device() {
  const auto [info, flags, compiler] = select_device(Config::standard().registry()).device;
  Json rejected = Json::object();
  for (const auto& [path, reason] : Config::standard().registry().rejections_of(info.plugin)) {
    // The plugin in use is listed too, if it has rejected a device of its own.
    if (!reason.starts_with(info.plugin + ':')) rejected[path] = reason;
  }
  Json ops = Json::object();
  for (const runner::Form& form : runner::all_forms()) {
    ops[sdk::info(form.code).name][type_text(form)] = support_of(form, compiler->lowering());
  }
  return {{"id", info.id},
          {"name", info.name},
          {"driver", info.driver},
          {"target", info.target},
          {"plugin_file", loaded_file(info.plugin, rejected)},
          {"rejected_files", rejected},
          {"plane_dim", info.capabilities.plane_dim},
          {"plane_dims", compiler->target().plane_dims},
          {"features", ir::names_of_features(info.capabilities.features)},
          {"ops", ops}};
}

Json run(const std::string& name) {
  const Device device = Device::select();
  const Checks checks = run_case(name);
  // An error that is still in the queue, or a lost device, is this case's and not the next one's.
  if (checks.failed == 0) device.wait();

  const Notes notes = take_notes();
  Json errors = Json::array();
  for (const auto& [key, ulps] : notes.errors) errors.push_back({key.first, key.second, ulps});
  return {{"passed", checks.passed},
          {"failed", checks.failed},
          {"skips", notes.skips},
          {"features", ir::names_of_features(device.info().capabilities.features)},
          {"errors", errors}};
}

Json answer(const Json& request) {
  try {
    if (request.at("ask") == "cases") return describe_cases();
    return request.at("ask") == "device" ? describe_device() : run(request.at("name"));
  } catch (const std::exception& error) {
    return {{"error", error.what()}};
  }
}

void note_call(std::string_view signature) {
  static auto* const calls = static_cast<runner::OpenCalls*>(mmap(
      nullptr, sizeof(runner::OpenCalls), PROT_WRITE, MAP_SHARED, runner::calls_descriptor, 0));
  static std::atomic<std::size_t> thread_count = 0;
  thread_local const std::size_t thread = thread_count++;
  if (calls == MAP_FAILED) return;
  auto& name = calls->at(thread % calls->size());
  name.at(signature.substr(0, signature.find('(')).copy(name.data(), name.size() - 1)) = '\0';
}

}  // namespace

void serve() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // a case that hangs must not outlive the runner
  fcntl(runner::socket_descriptor, F_SETFD, FD_CLOEXEC);
  std::FILE* requests = fdopen(runner::socket_descriptor, "r");
  if (requests == nullptr) {
    fail(ErrorCode::invalid_argument, "{} is for `cubist conform`", runner::serve_flag);
  }
  runtime::trace::watcher = note_call;
  // What a case prints must be out before it crashes.
  std::setvbuf(stdout, nullptr, _IONBF, 0);

  std::string line;
  for (int letter = 0; (letter = std::fgetc(requests)) != EOF;) {
    line += static_cast<char>(letter);
    if (letter != '\n') continue;
    const Json reply = answer(Json::parse(std::exchange(line, "")));
    const std::string text = reply.dump(-1, ' ', false, Json::error_handler_t::replace);
    dprintf(runner::socket_descriptor, "%s\n", text.c_str());
  }
}

}  // namespace cubist::testing
