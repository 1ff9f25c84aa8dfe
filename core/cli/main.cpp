#include "commands.hpp"

#include <CLI/CLI.hpp>

#include <iostream>

namespace {

using namespace cubist;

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

  cli::CompileOptions options;
  std::string stage = "code";
  const std::map<std::string, cli::Stage> stages{
      {"ir", cli::Stage::optimized}, {"lowered", cli::Stage::lowered}, {"code", cli::Stage::code}};
  CLI::App* compile = app.add_subcommand("compile", "Print a kernel's IR or a target's code");
  compile->add_option("FILE", options.file, "IR text, as Device::trace gives it")->required();
  compile->add_option("--target", options.target,
                      "Such as cuda:sm_90, cpu:avx2 or cuda:0; the selected device by default");
  compile->add_option("--emit", stage, "Optimised IR, IR lowered for the target, or its code")
      ->transform(CLI::IsMember(stages, CLI::ignore_case))
      ->capture_default_str();
  compile->add_flag("--locations", options.with_locations, "Show source locations in IR");

  CLI11_PARSE(app, argc, argv);
  options.stage = stages.at(stage);

  const Config config = config_file.empty() ? Config::standard() : Config::load(config_file);
  if (devices->parsed()) cli::devices(config.registry(), as_json);
  if (compile->parsed()) cli::compile(config.registry(), options);
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    std::cout.flush();
    std::cerr << "cubist: " << error.what() << '\n';
    return 1;
  }
}
