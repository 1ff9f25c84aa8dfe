#include "runtime/os/files.hpp"

#include "ir/fail.hpp"

#include <sys/resource.h>

#include <array>
#include <fstream>
#include <random>

namespace cubist::runtime {
namespace {

namespace fs = std::filesystem;

std::error_code write_in_place(const fs::path& path, std::string_view bytes) {
  std::ofstream stream(path, std::ios::binary);
  stream << bytes;
  stream.close();
  return {stream ? 0 : errno, std::generic_category()};
}

std::error_code write_and_rename(const fs::path& path, std::string_view bytes) {
  const fs::path partial =
      fmt::format("{}.{:08x}{}", path.string(), std::random_device()(), partial_suffix);
  std::error_code error = write_in_place(partial, bytes), ignored;
  if (!error) fs::rename(partial, path, error);
  if (error) fs::remove(partial, ignored);
  return error;
}

}  // namespace

std::string read_file(const std::string& path, ErrorCode code, u64 max_bytes) {
  try {
    std::ifstream file(path, std::ios::binary);
    if (!file) throw std::system_error(errno, std::generic_category());
    std::string text;
    std::array<char, 1 << 14> part;
    while (const std::streamsize count = file.rdbuf()->sgetn(part.data(), part.size())) {
      text.append(part.data(), static_cast<std::size_t>(count));
      if (text.size() > max_bytes) {
        fail(code,
             "{}: it is larger than {:g} MiB, the limit for such a file; check that it is the "
             "right one",
             path, static_cast<double>(max_bytes) / (1 << 20));
      }
    }
    return text;
  } catch (const std::system_error& error) {
    fail(code, "{}: it cannot be read ({}); name a file that exists and is readable", path,
         error.code().message());
  }
}

void write_file(const fs::path& path, std::string_view bytes, ErrorCode code) {
  // The system kills a process that passes this.
  if (rlimit most{}; getrlimit(RLIMIT_FSIZE, &most) == 0 && bytes.size() > most.rlim_cur) {
    fail(code, "{} cannot be written (`ulimit -f` is too low)", path.string());
  }
  // Renaming would put a plain file in the place of a link, a pipe or a device.
  std::error_code error;
  const fs::path linked = is_symlink(path, error) ? canonical(path, error) : path;
  const bool is_special = is_other(path, error) || linked.empty();
  error = is_special ? write_in_place(path, bytes) : write_and_rename(linked, bytes);
  if (error) fail(code, "{} cannot be written ({})", path.string(), error.message());
}

}  // namespace cubist::runtime
