// An input is what follows the checksum in a cache entry or in a bundle, as FUZZ_AS says. It is
// refused, or it gives entries that survive an export.
#include "runtime/cache/disk_cache.hpp"
#include "runtime/os/process.hpp"
#include "target.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>

namespace cubist::fuzz {
namespace {

namespace fs = std::filesystem;
using runtime::DiskCache;

void check(std::string_view records, const fs::path& folder) {
  const auto write = [&](const fs::path& file, std::string_view kind) {
    std::ofstream(file, std::ios::binary)
        << fmt::format("cubist-{} 1\n{}{}", kind, runtime::digest_of(records), records);
    return file;
  };
  DiskCache cache(folder, 1 << 24), other(folder / "other", 1 << 24);
  if (runtime::environment("FUZZ_AS") == "entry") {
    const std::string key(32, 'a');
    write(folder / (key + ".entry"), "cache");
    require(cache.find(key).has_value() == cache.list().at(0).entry.has_value(),
            "it is found or listed, and not both");
  } else {
    try {
      cache.import_from(write(folder / "first", "bundle"));
    } catch (const Error& error) {
      require(error.code() == ErrorCode::invalid_argument, error.what());
      require(cache.list().empty(), "a part of a bad bundle was kept");
    }
  }
  const std::size_t count = cache.export_to(folder / "second");
  require(other.import_from(folder / "second") == count, "an export lost entries");
}

}  // namespace
}  // namespace cubist::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace fs = std::filesystem;
  const fs::path folder = fs::temp_directory_path() / fmt::format("cubist-fuzz{}", getpid());
  fs::create_directories(folder);
  cubist::fuzz::check(cubist::fuzz::text_of(data, size), folder);
  fs::remove_all(folder);
  return 0;
}
