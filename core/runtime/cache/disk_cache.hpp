// Compiled kernels and tuning results that outlast a process. docs/cache.md has the formats.
#pragma once

#include "runtime/config/settings.hpp"

#include <mutex>

namespace cubist::runtime {

/// 32 hexadecimal digits.
std::string digest_of(std::string_view bytes);
std::string digest_of_file(const std::filesystem::path& file);

struct CacheEntry {
  /// A digest of all that it depends on.
  std::string key;
  /// "kernel" or "tuning".
  std::string kind;
  std::string name, device;
  /// A kernel's code and the driver's binary of it; or the fastest candidate, and how all fared.
  std::string value, extra;
};

/// Any number of processes may share the folder. An entry is a file, which appears whole or not at
/// all, and has a checksum.
class DiskCache {
 public:
  /// Null where the cache is off.
  static std::shared_ptr<DiskCache> open(const Settings& settings);

  DiskCache(std::filesystem::path path, u64 limit) : folder(std::move(path)), max_bytes(limit) {}

  const std::filesystem::path folder;
  const u64 max_bytes;

  /// Nothing if it is missing or damaged.
  std::optional<CacheEntry> find(const std::string& key) const;
  /// A failure costs only speed, and earns one warning.
  void keep(const CacheEntry& entry);

  // These throw.
  struct Stored {
    /// Nothing if it is damaged, or of a later format.
    std::optional<CacheEntry> entry;
    u64 bytes;
  };
  std::vector<Stored> list() const;
  /// Each gives the number of entries.
  std::size_t clear() const;
  std::size_t export_to(const std::filesystem::path& bundle) const;
  std::size_t import_from(const std::filesystem::path& bundle);

 private:
  void store(const CacheEntry& entry);
  void evict() const;

  std::mutex mutex_;
  /// Since the folder was last measured.
  std::optional<u64> written_;
  bool has_warned_ = false;
};

}  // namespace cubist::runtime
