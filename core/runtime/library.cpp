#include "runtime/library.hpp"

#include "ir/fail.hpp"

#include <dlfcn.h>
#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>

namespace cubist::runtime {
namespace {

namespace dll = boost::dll;

/// The loader's path may be relative, so it is read before the program can change directory.
const std::filesystem::path* const own_folder = new std::filesystem::path([] {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(dll::this_line_location(ignored), ignored).parent_path();
}());

}  // namespace

decltype(&cubist_plugin_entry) open_plugin_library(const std::filesystem::path& path) {
  constexpr const char* entry = "cubist_plugin_entry";
  const auto mode = dll::load_mode::rtld_now | dll::load_mode::rtld_local |
                    static_cast<dll::load_mode::type>(RTLD_NODELETE);
  std::error_code error;
  const dll::shared_library library(path, mode, error);
  if (error) {
    const char* reason = dlerror();
    fail(ErrorCode::plugin_failure, "it cannot be loaded: {}",
         reason != nullptr ? reason : error.message());
  }
  if (!library.has(entry)) fail(ErrorCode::plugin_failure, "it does not export {}", entry);
  return &library.get<decltype(cubist_plugin_entry)>(entry);
}

std::filesystem::path installed_plugin_folder() { return *own_folder / "cubist"; }

}  // namespace cubist::runtime
