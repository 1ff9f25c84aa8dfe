#include "commands.hpp"
#include "ir/fail.hpp"
#include "runtime/cache/disk_cache.hpp"
#include "runtime/config/words.hpp"

#include <algorithm>

namespace cubist::cli {
namespace {

using runtime::DiskCache;
using runtime::size_text;

void show(const DiskCache& cache) {
  std::vector<std::string> lines;
  std::map<std::string, std::size_t> counts;
  u64 total = 0;
  for (const auto& [entry, bytes] : cache.list()) {
    total += bytes;
    ++counts[entry ? entry->kind : ""];
    if (!entry) continue;
    const std::string outcome =
        entry->kind == "tuning" ? fmt::format(": {} wins{}", entry->value, entry->extra) : "";
    lines.push_back(fmt::format("{} {} on {}{}", entry->kind, entry->name, entry->device, outcome));
  }
  std::ranges::sort(lines);
  for (const std::string& line : lines) fmt::print("{}\n", line);
  fmt::print("{}: {} kernels and {} tuning results, in {} of at most {}\n", cache.folder.string(),
             counts["kernel"], counts["tuning"], size_text(total), size_text(cache.max_bytes));
  if (counts[""] != 0) fmt::print("{} more are damaged, or of a later format\n", counts[""]);
}

}  // namespace

void cache(const runtime::Settings& settings, CacheAction action, const std::string& bundle) {
  const std::shared_ptr<DiskCache> cache = DiskCache::open(settings);
  if (!cache) {
    fail(ErrorCode::invalid_config,
         "the cache is off, or there is no home folder; name a folder in the config's cache.path "
         "or in CUBIST_CACHE");
  }
  const std::string folder = cache->folder;
  switch (action) {
    case CacheAction::show: return show(*cache);
    case CacheAction::clear:
      return fmt::print("removed {} entries from {}\n", cache->clear(), folder);
    case CacheAction::export_:
      return fmt::print("wrote {} entries to {}\n", cache->export_to(bundle), bundle);
    case CacheAction::import_:
      return fmt::print("added {} entries to {}\n", cache->import_from(bundle), folder);
  }
}

}  // namespace cubist::cli
