#pragma once

#include "runtime/cache/disk_cache.hpp"
#include "runtime/plugins/compiler.hpp"

#include <atomic>
#include <unordered_map>

namespace cubist::runtime {

/// Turns traced kernels into a device's programs, by way of the disk cache.
class Loader {
 public:
  Loader(OpenDevice& device, const Settings& settings);
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;

  /// `digest` is that of its IR. A program is made once, however many threads ask for it, and is
  /// unloaded when its last holder has gone and its work has finished.
  std::shared_ptr<cubist_program> load(ir::Kernel kernel, const std::string& digest);
  KernelCounts counts() const { return {compiled_, cached_}; }

 private:
  struct Program;

  void build(Program& program, ir::Kernel kernel);
  /// Null if the entry is of no use.
  cubist_program* load_cached(const CacheEntry& entry) const;
  std::string compile(ir::Kernel& kernel) const;
  std::string binary_of(cubist_program* program) const;

  OpenDevice& device_;
  const BinaryCalls binaries_;
  const std::optional<std::filesystem::path> dump_folder_;
  /// All but the kernel that its code depends on. Empty where the cache is not used.
  std::string identity_;
  std::atomic<u64> compiled_ = 0, cached_ = 0;
  std::mutex mutex_;
  /// By their digests.
  std::unordered_map<std::string, std::weak_ptr<Program>> programs_;
};

}  // namespace cubist::runtime
