#include "runtime/os/shared_library.hpp"

#include "ir/fail.hpp"
#include "runtime/os/exits.hpp"

#include <dlfcn.h>
#include <link.h>
#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>

#include <cstring>
#include <fstream>

// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's name for this library's own header
extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;

namespace cubist::runtime {
namespace {

namespace dll = boost::dll;

/// The loader's path may be relative, so it is read before the program can change directory.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const std::filesystem::path* const own_file = new std::filesystem::path([] {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(dll::this_line_location(ignored), ignored);
}());

}  // namespace

// The loader calls a file of another architecture missing. It maps one that was cut short, and the
// process then dies of SIGBUS.
void require_loadable(const std::filesystem::path& path) {
  if (std::error_code ignored; !is_regular_file(path, ignored)) {
    fail(ErrorCode::plugin_failure, "it is no file, or a link that leads to none; remove it");
  }
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  const auto size = static_cast<std::uint64_t>(file.tellg());
  const auto read = [&](auto& into, std::uint64_t offset) {
    file.seekg(static_cast<std::streamoff>(offset));
    return !file.read(reinterpret_cast<char*>(&into), sizeof into).fail();
  };
  ElfW(Ehdr) header{};
  ElfW(Phdr) segment{};
  if (!file) return require_descriptors(path, {errno, std::generic_category()});
  if (size == 0) fail(ErrorCode::plugin_failure, "it is empty; copy or install it again");
  if (!read(header, 0) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    fail(ErrorCode::plugin_failure, "it cannot be loaded, as it is no shared library; remove it");
  }
  if (header.e_machine != __ehdr_start.e_machine ||
      header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS]) {
    fail(ErrorCode::plugin_failure,
         "it is built for another architecture (ELF machine {}, and not {}); get this one's build",
         header.e_machine, __ehdr_start.e_machine);
  }
  for (std::uint64_t i = 0;
       i < header.e_phnum && read(segment, header.e_phoff + i * sizeof segment); ++i) {
    if (segment.p_type != PT_LOAD || segment.p_offset + segment.p_filesz <= size) continue;
    fail(ErrorCode::plugin_failure, "it is cut short, at {} bytes; copy or install it again", size);
  }
}

void require_descriptors(const std::filesystem::path& path, std::error_code error) {
  if (error != std::errc::too_many_files_open && error != std::errc::too_many_files_open_in_system)
    return;
  fail(ErrorCode::unsupported, "{} cannot be opened ({}); close some files, or raise `ulimit -n`",
       path.string(), error.message());
}

decltype(&cubist_plugin_entry) open_plugin_library(const std::filesystem::path& path) {
  constexpr const char* entry = "cubist_plugin_entry";
  const auto mode = dll::load_mode::rtld_now | dll::load_mode::rtld_local |
                    static_cast<dll::load_mode::type>(RTLD_NODELETE);
  require_loadable(path);
  const LoadingDrivers loading;
  std::error_code error;
  const dll::shared_library library(path, mode, error);
  if (error) {
    const char* reason = dlerror();
    fail(ErrorCode::plugin_failure,
         "it cannot be loaded ({}); install or update the library that this names",
         reason != nullptr ? reason : error.message());
  }
  if (!library.has(entry)) fail(ErrorCode::plugin_failure, "it does not export {}", entry);
  return &library.get<decltype(cubist_plugin_entry)>(entry);
}

const std::filesystem::path& own_library() { return *own_file; }

std::filesystem::path installed_plugin_folder() { return own_file->parent_path() / "cubist"; }

}  // namespace cubist::runtime
