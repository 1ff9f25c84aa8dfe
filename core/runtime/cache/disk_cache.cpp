#include "runtime/cache/disk_cache.hpp"

#include "ir/fail.hpp"
#include "runtime/config/words.hpp"
#include "runtime/os/files.hpp"
#include "runtime/os/process.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace cubist::runtime {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr std::string_view entry_format = "cubist-cache 1\n", bundle_format = "cubist-bundle 1\n";
constexpr std::string_view entry_suffix = ".entry";
constexpr std::size_t digest_length = 32;

bool is_digest(std::string_view text) {
  return text.size() == digest_length && text.find_first_not_of("0123456789abcdef") == text.npos;
}

/// A line of JSON, and then the bytes that it counts. Parsers of binary JSON recurse without bound.
std::string record_of(const CacheEntry& entry) {
  const Json head{
      {"key", entry.key},       {"kind", entry.kind},          {"name", entry.name},
      {"device", entry.device}, {"value", entry.value.size()}, {"extra", entry.extra.size()}};
  return head.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n' + entry.value +
         entry.extra;
}

std::string sealed(std::string_view format, std::string_view records) {
  return fmt::format("{}{}{}", format, digest_of(records), records);
}

/// Nothing unless the text is whole.
std::optional<std::vector<CacheEntry>> unsealed(std::string_view format,
                                                std::string_view text) try {
  const auto take = [&](std::size_t count) {
    const std::string_view rest = text.substr(count);  // throws if there are fewer
    return std::string(std::exchange(text, rest).substr(0, count));
  };
  if (take(format.size()) != format) return std::nullopt;
  if (const std::string digest = take(digest_length); digest != digest_of(text))
    return std::nullopt;
  std::vector<CacheEntry> entries;
  while (!text.empty()) {
    const Json head = Json::parse(take(text.find('\n')));
    take(1);
    const auto bytes = [&](const char* name) {
      return take(head.at(name).get_ref<const Json::number_unsigned_t&>());
    };
    entries.push_back({head.at("key"), head.at("kind"), head.at("name"), head.at("device"),
                       bytes("value"), bytes("extra")});
  }
  return entries;
} catch (const Json::exception&) {
  return std::nullopt;
} catch (const std::out_of_range&) {
  return std::nullopt;
}

std::optional<CacheEntry> read_entry(const fs::path& file, u64 max_bytes) try {
  auto entries = unsealed(entry_format, read_file(file, ErrorCode::invalid_argument, max_bytes));
  if (!entries || entries->size() != 1 || entries->front().key != file.stem()) return std::nullopt;
  return std::move(entries->front());
} catch (const std::exception&) {
  return std::nullopt;
}

struct File {
  fs::path path;
  u64 bytes;
  fs::file_time_type used;
  bool is_partial;
};

/// The cache's own, whatever else is in the folder.
std::vector<File> files_in(const fs::path& folder) {
  std::vector<File> files;
  if (!fs::exists(folder)) return files;
  for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
    const std::string name = file.path().filename();
    const bool is_partial = name.ends_with(partial_suffix);
    if (!is_digest(name.substr(0, digest_length)) ||
        !(is_partial || name.ends_with(entry_suffix))) {
      continue;
    }
    std::error_code gone, gone_since;
    const File own{file.path(), file.file_size(gone), file.last_write_time(gone_since), is_partial};
    if (!gone && !gone_since) files.push_back(own);
  }
  return files;
}

fs::path default_folder() {
  // The XDG specification says to ignore a relative path.
  fs::path folder = environment("XDG_CACHE_HOME").value_or("");
  if (!folder.is_absolute()) folder = fs::path(environment("HOME").value_or("")) / ".cache";
  return folder.is_absolute() ? folder / "cubist" : fs::path();
}

}  // namespace

std::string digest_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string digest_of_file(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string part(1 << 18, '\0'), digests;
  while (stream.read(part.data(), std::ssize(part)).gcount() > 0) {
    digests += digest_of({part.data(), static_cast<std::size_t>(stream.gcount())});
  }
  return stream.eof() ? digest_of(digests) : "";
}

std::shared_ptr<DiskCache> DiskCache::open(const Settings& settings) {
  const std::optional<std::string> named = environment("CUBIST_CACHE");
  const u64 limit = settings.cache_max_size.value_or(u64{1} << 30);
  if (limit == 0 || (named && normalized(*named) == "off")) return nullptr;
  const fs::path folder =
      named ? fs::absolute(*named) : settings.cache_path.value_or(default_folder());
  return folder.empty() ? nullptr : std::make_shared<DiskCache>(folder, limit);
}

std::optional<CacheEntry> DiskCache::find(const std::string& key) const {
  const fs::path file = folder / (key + std::string(entry_suffix));
  std::optional<CacheEntry> entry = read_entry(file, max_bytes);
  std::error_code read_only;
  if (entry) fs::last_write_time(file, fs::file_time_type::clock::now(), read_only);
  return entry;
}

void DiskCache::keep(const CacheEntry& entry) {
  try {
    store(entry);
  } catch (const std::exception& error) {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(has_warned_, true)) return;
    std::fprintf(stderr,
                 "cubist: %s, so the next start is slower; set the config's cache.path, or turn "
                 "the cache off\n",
                 error.what());
  }
}

void DiskCache::store(const CacheEntry& entry) {
  const std::string text = sealed(entry_format, record_of(entry));
  // Its code is run, so nobody else may put any there.
  if (fs::create_directories(folder)) fs::permissions(folder, fs::perms::owner_all);
  write_file(folder / (entry.key + std::string(entry_suffix)), text, ErrorCode::invalid_config);

  const std::scoped_lock lock(mutex_);
  if (written_) *written_ += text.size();
  if (written_ && *written_ < max_bytes / 8) return;
  written_ = 0;
  evict();
}

// It leaves room for what this process writes before it looks again.
void DiskCache::evict() const {
  std::vector<File> files = files_in(folder);
  std::ranges::sort(files, std::greater(), &File::used);
  const auto abandoned = fs::file_time_type::clock::now() - std::chrono::hours(1);
  u64 total = 0;
  for (const File& file : files) {
    if (!file.is_partial) total += file.bytes;
    std::error_code gone;
    if (file.is_partial ? file.used < abandoned : total > max_bytes - max_bytes / 8) {
      fs::remove(file.path, gone);
    }
  }
}

std::vector<DiskCache::Stored> DiskCache::list() const {
  std::vector<Stored> all;
  for (const File& file : files_in(folder)) {
    if (!file.is_partial) all.push_back({read_entry(file.path, file.bytes), file.bytes});
  }
  return all;
}

std::size_t DiskCache::clear() const {
  std::size_t count = 0;
  for (const File& file : files_in(folder))
    count += fs::remove(file.path) && !file.is_partial ? 1 : 0;
  return count;
}

std::size_t DiskCache::export_to(const fs::path& bundle) const {
  std::string records;
  std::size_t count = 0;
  for (const Stored& stored : list()) {
    if (!stored.entry) continue;
    records += record_of(*stored.entry);
    ++count;
  }
  write_file(bundle, sealed(bundle_format, records), ErrorCode::invalid_config);
  return count;
}

std::size_t DiskCache::import_from(const fs::path& bundle) {
  const auto refuse = [&](std::string_view fault) {
    return Error(ErrorCode::invalid_argument, fmt::format("{} {}", bundle.string(), fault));
  };
  const auto require_room = [&](u64 bytes) {
    if (bytes <= max_bytes - max_bytes / 8) return;
    throw refuse(
        fmt::format("needs a cache of {}, and this has {}; raise the config's cache.max_size",
                    size_text(bytes / 7 * 8 + 8), size_text(max_bytes)));
  };
  std::error_code no_plain_file;
  if (const u64 size = fs::file_size(bundle, no_plain_file); !no_plain_file) require_room(size);
  const std::string text = read_file(bundle, ErrorCode::invalid_argument, max_bytes);
  if (!text.starts_with("cubist-bundle ")) {
    throw refuse("is no bundle; make one with `cubist cache export`");
  }
  if (!text.starts_with(bundle_format)) throw refuse("is of a later format; update Cubist");
  const auto entries = unsealed(bundle_format, text);
  if (!entries) throw refuse("is damaged; copy or export it again");
  if (!std::ranges::all_of(*entries, is_digest, &CacheEntry::key)) {
    throw refuse("has a key that is none");
  }
  require_room(text.size() + 64 * entries->size());
  for (const CacheEntry& entry : *entries) store(entry);
  return entries->size();
}

}  // namespace cubist::runtime
