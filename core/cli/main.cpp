#include "commands.hpp"
#include "runner/conform.hpp"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <cstdio>
#include <iostream>

namespace {

using namespace cubist;
using namespace std::string_view_literals;

CLI::App* add_conform(CLI::App& app, runner::Options& options) {
  CLI::App* conform = app.add_subcommand("conform", "Run the conformance suite on a device");
  conform->add_option("FILTER", options.filters,
                      "A case's name, a part of one, or tags as in [planes]; ~ in front excludes");
  conform->add_option("--device", options.device, "Such as cuda:0; the selected one by default");
  conform->add_option("--plugin", options.plugin_file, "Test this cubist-<name>.so");
  conform->add_option("--stage", options.stage,
                      "One of load, memory, first-kernel, arithmetic, control-flow, cooperation");
  conform->add_option("--mode", options.modes, "Some of native,base,wide; all by default")
      ->delimiter(',')
      ->allow_extra_args(false);
  conform
      ->add_option("-j,--jobs", options.jobs, "Processes at a time; one for each core by default")
      ->check(CLI::Range(1, 256));
  conform
      ->add_option("--timeout", options.timeout_seconds,
                   "Seconds for a case, or 0 for no limit; 120 by default, 1800 with --full, and "
                   "no limit for hidden cases")
      ->check(CLI::Range(0.0, 1e9));
  conform
      ->add_option("--shard", options.shard,
                   "Such as 1/4: run the first of four parts of the cases")
      ->delimiter('/')
      ->type_name("PART/COUNT");
  conform->add_flag("--full", options.is_full, "Try more values and programs");
  conform->add_flag("--list", options.only_lists, "List the cases, and run none");
  conform->add_option("--json", options.json_file, "Write the results to this file as JSON");
  conform->add_option("--junit", options.junit_file, "The same as JUnit XML");
  conform->add_option("--html", options.html_file, "The same as a page, with ops and errors");
  conform->add_option("--dump", options.dump_folder, "Write each kernel's IR and code under here");
  conform->add_option("--suite", options.suite_file, "Another build of the suite's program");
  return conform;
}

CLI::App* add_run(CLI::App& app, cli::RunOptions& options) {
  CLI::App* run = app.add_subcommand("run", "Launch a saved kernel");
  run->add_option("FILE", options.file, "From Kernel::save, Device::trace or the config's dump")
      ->required();
  run->add_option("ARGUMENT", options.arguments,
                  "For each parameter a number, a .npy file, or a shape such as 64x32 for zeros");
  CLI::Option* units = run->add_option("--units", options.units, "The n of units(n)");
  run->add_option("--cubes", options.cubes, "The number of cubes, such as 16 or 4,4")
      ->excludes(units);
  run->add_option("-o,--output", options.outputs, "A .npy file for the next array that it writes")
      ->allow_extra_args(false);
  run->add_option("--device", options.device, "Such as cuda:0; the selected one by default");
  run->add_flag("--time", options.is_timed, "Launch it many more times, and print what one takes");
  return run;
}

CLI::App* add_cache(CLI::App& app, cli::CacheAction& action, std::string& bundle) {
  using enum cli::CacheAction;
  CLI::App* cache =
      app.add_subcommand("cache", "Show or manage the cache of kernels and tuning results");
  cache->require_subcommand(0, 1);
  const auto add = [&](const char* name, const char* help, cli::CacheAction own) {
    return cache->add_subcommand(name, help)->callback([&action, own] { action = own; });
  };
  add("show", "List the entries, as without an action", show);
  add("clear", "Remove all entries", clear);
  add("export", "Write all entries to one file", export_)->add_option("FILE", bundle)->required();
  add("import", "Add the entries of such a file", import_)->add_option("FILE", bundle)->required();
  return cache;
}

/// As CLI11 takes them: the last first. It would read a tag as a list, unless a blank follows.
std::vector<std::string> arguments_of(int argc, char** argv) {
  std::vector<std::string> arguments;
  for (int i = argc - 1; i > 0; --i) {
    std::string& text = arguments.emplace_back(argv[i]);
    if (text.starts_with('[') && text.ends_with(']')) text += ' ';
    // It would take these numbers for options.
    if (text.starts_with("-.") || text == "-inf" || text == "-nan") text.insert(0, " ");
  }
  return arguments;
}

/// Cuts off what follows `check FILE... --`, which CLI11 would take for more files.
std::vector<std::string> take_compiler_flags(int& argc, char** argv) {
  char** const end = argv + argc;
  char** const mark = std::find(std::find(argv, end, "check"sv), end, "--"sv);
  argc = static_cast<int>(mark - argv);
  return {mark == end ? end : mark + 1, end};
}

int run(int argc, char** argv) {
  CLI::App app("Cubist: portable compute kernels in C++", "cubist");
  app.set_version_flag("--version", CUBIST_VERSION);
  app.require_subcommand(1);
  app.fallthrough();
  std::string config_file;
  app.add_option("--config", config_file, "The config file, in place of the one that is found");

  bool as_json = false;
  CLI::App* devices = app.add_subcommand("devices", "List devices, and say which is selected");
  devices->add_flag("--json", as_json, "Print JSON");
  double timeout_seconds = 60;
  devices
      ->add_option("--timeout", timeout_seconds,
                   "Seconds for each plugin to answer, or 0 for no limit")
      ->check(CLI::Range(0.0, 1e9))
      ->capture_default_str();

  cli::CompileOptions options;
  std::string stage = "code";
  const std::map<std::string, cli::Stage> stages{
      {"ir", cli::Stage::optimized}, {"lowered", cli::Stage::lowered}, {"code", cli::Stage::code}};
  CLI::App* compile = app.add_subcommand("compile", "Print a kernel's IR or a target's code");
  compile->add_option("FILE", options.file, "IR text, from Kernel::save or Device::trace")
      ->required();
  compile->add_option("--target", options.target,
                      "Such as cuda:sm_90, cpu:avx2 or cuda:0; the selected device by default");
  compile->add_option("--emit", stage, "Optimised IR, IR lowered for the target, or its code")
      ->transform(CLI::IsMember(stages, CLI::ignore_case))
      ->capture_default_str();
  compile->add_flag("--locations", options.with_locations, "Show source locations in IR");

  cli::RunOptions launch;
  const CLI::App* run_kernel = add_run(app, launch);

  std::vector<std::string> sources;
  CLI::App* check = app.add_subcommand("check", "Find mistakes in the C++ source of kernels");
  check->add_option("FILE", sources, "C++ files; the compiler's flags follow a --")->required();

  cli::CacheAction action = cli::CacheAction::show;
  std::string bundle;
  const CLI::App* cache = add_cache(app, action, bundle);

  runner::Options suite{.program = argv[0]};
  const CLI::App* conform = add_conform(app, suite);
  const CLI::App* ops = app.add_subcommand("ops", "Print the reference of ops, as Markdown");

  const std::vector<std::string> flags = take_compiler_flags(argc, argv);
  try {
    app.parse(arguments_of(argc, argv));
  } catch (const CLI::ParseError& error) {
    return app.exit(error);
  }
  options.stage = stages.at(stage);
  suite.config_file = config_file;

  const auto settings = [&] {
    return config_file.empty() ? runtime::find_settings()
                               : runtime::load_settings(config_file, runtime::Trust::chosen);
  };
  if (devices->parsed()) cli::devices(settings(), as_json, timeout_seconds);
  if (compile->parsed()) {
    runtime::Registry registry(settings());
    cli::compile(registry, options);
  }
  if (run_kernel->parsed()) {
    cli::run_kernel(config_file.empty() ? Config::standard() : Config::load(config_file), launch);
  }
  if (check->parsed()) cli::check(sources, flags);
  if (cache->parsed()) cli::cache(settings(), action, bundle);
  if (conform->parsed()) runner::conform(suite);
  if (ops->parsed()) cli::ops();
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const int status = run(argc, argv);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0 || !std::cout) {
      throw std::system_error(errno, std::generic_category(), "writing to standard output");
    }
    return status;
  } catch (const std::exception& error) {
    std::cout.flush();
    std::cerr << "cubist: " << error.what() << '\n';
    return 1;
  }
}
