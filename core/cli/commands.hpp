// The subcommands of `cubist`. Each prints to standard output, and throws to fail.
#pragma once

#include "runtime/plugins/registry.hpp"

#include <string>

namespace cubist::cli {

/// Prints what there is even where no device can be selected, and then throws.
void devices(runtime::Settings settings, bool as_json, double timeout_seconds);

enum class Stage { optimized, lowered, code };

struct CompileOptions {
  std::string file;
  /// "cuda:sm_90" or "cuda:0"; if empty, the selected device.
  std::string target;
  Stage stage = Stage::code;
  bool with_locations = false;
};

void compile(runtime::Registry& registry, const CompileOptions& options);

struct RunOptions {
  std::string file;
  /// A number, a .npy file or a shape for each parameter.
  std::vector<std::string> arguments;
  /// For the arrays that the kernel writes, in order.
  std::vector<std::string> outputs;
  /// If empty, the selected one.
  std::string device;
  /// One of the two is given.
  std::string units, cubes;
  bool is_timed = false;
};

void run_kernel(const Config& config, const RunOptions& options);

/// Prints the mistakes that Clang's syntax tree shows in the files' kernels, and throws if there
/// are any.
void check(const std::vector<std::string>& files, const std::vector<std::string>& flags);

enum class CacheAction { show, clear, export_, import_ };

void cache(const runtime::Settings& settings, CacheAction action, const std::string& bundle);

/// Prints docs/ops.md.
void ops();

}  // namespace cubist::cli
