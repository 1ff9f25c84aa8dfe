#include "runner/plan.hpp"

#include "ir/fail.hpp"
#include "runner/stages.hpp"
#include "runtime/config/settings.hpp"
#include "runtime/config/words.hpp"
#include "runtime/os/files.hpp"
#include "runtime/os/process.hpp"
#include "runtime/os/shared_library.hpp"

#include <cubist/sdk/ops.hpp>

#include <fmt/ranges.h>
#include <boost/algorithm/string/replace.hpp>

#include <cmath>

namespace cubist::runner {
namespace {

namespace fs = std::filesystem;
using namespace runtime;

bool is_full(const Options& options) {
  return options.is_full || environment("CUBIST_FULL") == "1";
}

double timeout_of(const Options& options, bool is_hidden) {
  constexpr double usual = 120, full = 1800;
  if (options.timeout_seconds == 0) return HUGE_VAL;
  return options.timeout_seconds.value_or(is_hidden ? HUGE_VAL : is_full(options) ? full : usual);
}

std::string suite_file(const Options& options) {
  if (!options.suite_file.empty()) return options.suite_file;
  const fs::path file = installed_plugin_folder() / "conformance";
  if (exists(file)) return file;
  fail(ErrorCode::unsupported,
       "the conformance suite, {}, is not there. The portable archive lacks it, and so does a "
       "build without Catch2, MPFR or CUBIST_TESTS; `./dev install DIR` in a checkout installs it",
       file.string());
}

Json ask_once(const Command& command, const char* what, const Options& options) {
  Child child(command);
  try {
    return child.ask({{"ask", what}}, timeout_of(options, false));
  } catch (const Error& error) {
    const std::string output = child.take_output();
    fail(error.code(), "finding the {}: {}{}{}", what, error.what(), output.empty() ? "" : "\n",
         output);
  }
}

/// The user's config, with paths that hold wherever it is read.
Json config_of(const Settings& settings) {
  Json config = Json::object();
  if (settings.source.empty()) return config;
  const Document document(read_file(settings.source, ErrorCode::invalid_config, max_config_bytes),
                          settings.source);
  for (const auto& [key, node] : document.root().members("an object")) config[key] = node.json();
  config["plugin_paths"] = settings.plugin_paths;
  if (settings.dump && !settings.dump->empty()) config["dump"] = *settings.dump;
  if (settings.cache_path) {
    config["cache"] = {{"path", *settings.cache_path}};
    if (settings.cache_max_size) config["cache"]["max_size"] = *settings.cache_max_size;
  }
  return config;
}

/// Its folder is searched first, and its name selects the device.
void choose_plugin(const Options& options, Command& command) {
  constexpr std::string_view prefix = "cubist-";
  const fs::path file = fs::absolute(options.plugin_file);
  const std::string stem = file.stem(), folder = file.parent_path();
  if (!is_regular_file(file)) {
    fail(ErrorCode::invalid_argument, "--plugin {}: there is no such file", options.plugin_file);
  }
  if (!stem.starts_with(prefix) || file.extension() != ".so" ||
      file.string().find(':') != std::string::npos) {
    fail(ErrorCode::invalid_argument,
         "--plugin {}: a plugin is called cubist-<name>.so, with no colon in its path; rename it",
         options.plugin_file);
  }
  const std::string name = normalized(stem.substr(prefix.size()));
  if (options.device.empty()) {
    command.variables["CUBIST_DEVICE"] = name;
  } else if (normalized(options.device.substr(0, options.device.find(':'))) != name) {
    fail(ErrorCode::invalid_argument, "--device {} is not of this plugin; write {}:0, or drop it",
         options.device, name);
  }
  command.variables["CUBIST_PLUGIN_PATH"] =
      fmt::format("{}:{}", folder, environment("CUBIST_PLUGIN_PATH").value_or(""));
}

/// Where a plugin does not load, the runtime goes on to the next one of its name.
void require_plugin_in_use(const std::string& file, const Json& device) {
  if (fs::equivalent(file, device.at("plugin_file").get<fs::path>())) return;
  const std::string path = fs::absolute(file);
  fail(ErrorCode::plugin_failure, "--plugin {}: {}", file,
       device.at("rejected_files").value(path, "another plugin of its name is used in its place"));
}

std::set<Mode> modes_of(const Options& options) {
  if (options.modes.empty()) return {Mode::native, Mode::base, Mode::wide};
  std::set<Mode> modes;
  for (const std::string& name : options.modes) {
    const auto mode = find_mode(name);
    if (!mode) {
      fail(ErrorCode::invalid_argument, "--mode {}: the modes are {}", name,
           fmt::join(mode_names, ", "));
    }
    modes.insert(*mode);
  }
  return modes;
}

/// Leaves out a mode where it is the same as another that runs.
std::set<Mode> distinct(std::set<Mode> modes, const Settings& settings, const Json& device) {
  if (settings.mask.is_all && modes.contains(Mode::native)) return {Mode::native};
  const bool base_narrows_planes =
      device.at("plane_dim") != 1 && (device.at("plane_dims").get<u32>() & 1) != 0;
  if (!base_narrows_planes && modes.contains(Mode::base)) modes.erase(Mode::wide);
  return modes;
}

Command in_mode(Command command, Mode mode) {
  Json& config = command.config;
  if (mode == Mode::base) config["lower"] = "all";
  if (mode == Mode::wide) {
    config["lower"] = Json::array();
    for (const sdk::OpInfo& op : sdk::all_ops) {
      if (op.set != CUBIST_SET_HOST) config["lower"].push_back(op.name);
    }
  }
  // A kernel's files have the same names in every mode.
  if (config.contains("dump") && config["dump"].is_string()) {
    config["dump"] = config["dump"].get<fs::path>() / to_string(mode);
  }
  return command;
}

/// The cases are dealt out whatever the filters choose, and each mode starts at another part.
std::size_t part_of(const Case& one, Mode mode, const std::vector<Case>& all, unsigned part_count) {
  const auto index = std::ranges::find(all, one.name, &Case::name) - all.begin();
  return (static_cast<std::size_t>(index) + static_cast<std::size_t>(mode)) % part_count + 1;
}

std::string invocation_of(const Options& options, const Settings& settings, const std::string& id) {
  std::string text = fmt::format("{} conform", shell_word(options.program));
  const auto add = [&](const char* option, const std::string& value) {
    if (!value.empty()) text += fmt::format(" {} {}", option, shell_word(value));
  };
  add("--device", id);
  add("--plugin", options.plugin_file);
  add("--config", settings.source);
  add("--suite", options.suite_file);
  add("--timeout", options.timeout_seconds ? fmt::to_string(*options.timeout_seconds) : "");
  return is_full(options) ? text + " --full" : text;
}

}  // namespace

std::string shell_word(const std::string& text) {
  const auto is_plain = [](char letter) {
    return std::isalnum(letter, std::locale::classic()) ||
           std::string_view("_-./:").find(letter) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
  return fmt::format("'{}'", boost::replace_all_copy(text, "'", R"('\'')"));
}

std::vector<Case> list_cases(const Options& options) {
  const Command command{.suite_file = suite_file(options), .config = Json::object()};
  std::vector<Case> cases;
  for (const Json& one : ask_once(command, "cases", options)) {
    cases.push_back({one.at("name"), one.at("tags"), one.at("is_hidden")});
  }
  return cases;
}

std::vector<Case> chosen_cases(const std::vector<Case>& cases, const Options& options) {
  std::vector<Case> chosen = filtered(cases, options.filters);
  if (options.stage.empty()) return chosen;
  const std::vector<Case> own = in_stage(cases, options.stage);
  std::erase_if(
      chosen, [&](const Case& one) { return std::ranges::count(own, one.name, &Case::name) == 0; });
  if (!chosen.empty()) return chosen;
  fail(ErrorCode::invalid_argument,
       "the filters select no case of the stage {}, so nothing ran; drop --stage", options.stage);
}

Plan make_plan(const Options& options) {
  const std::set<Mode> modes = modes_of(options);
  const auto [part, part_count] = options.shard;
  if (part == 0 || part > part_count) {
    fail(ErrorCode::invalid_argument,
         "--shard {}/{}: the parts count from 1 to their number, as in 1/4", part, part_count);
  }
  const Settings settings = options.config_file.empty()
                                ? find_settings()
                                : load_settings(options.config_file, Trust::chosen);
  Command command{.suite_file = suite_file(options), .config = config_of(settings)};
  if (!options.dump_folder.empty()) command.config["dump"] = fs::absolute(options.dump_folder);
  command.variables["CUBIST_CACHE"] = "off";  // the compiler is under test too
  if (is_full(options)) command.variables["CUBIST_FULL"] = "1";
  if (!options.device.empty()) command.variables["CUBIST_DEVICE"] = options.device;
  if (!options.plugin_file.empty()) choose_plugin(options, command);

  const std::vector<Case> cases = list_cases(options), chosen = chosen_cases(cases, options);
  Plan plan{.device = ask_once(command, "device", options)};
  if (!options.plugin_file.empty()) require_plugin_in_use(options.plugin_file, plan.device);
  const std::string id = plan.device.at("id");
  command.variables["CUBIST_DEVICE"] = id;
  plan.invocation = invocation_of(options, settings, id);
  const auto known = read_known_failures(plan.device.at("plugin_file").get<fs::path>(),
                                         plan.device.at("target"), cases);

  for (const Mode mode : distinct(modes, settings, plan.device)) {
    plan.commands[mode] = in_mode(command, mode);
    for (const Case& one : chosen) {
      if (part_of(one, mode, cases, part_count) != part || !runs_in(one, mode)) continue;
      Job& job = plan.jobs.emplace_back(Job{one, mode, timeout_of(options, one.is_hidden)});
      for (const KnownFailure& entry : known) {
        if (entry.case_name == one.name && (entry.modes.empty() || entry.modes.contains(mode))) {
          job.known_failure = entry.reason;
        }
      }
    }
  }
  return plan;
}

}  // namespace cubist::runner
