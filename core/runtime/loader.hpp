#pragma once

#include "runtime/compiler.hpp"
#include "runtime/disk_cache.hpp"

#include <atomic>

namespace cubist::runtime {

/// Turns traced kernels into a device's programs, by way of the disk cache.
class Loader {
 public:
  Loader(OpenDevice& device, const Settings& settings);
  /// The device's work has ended.
  ~Loader();
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;

  cubist_program* load(ir::Kernel kernel);
  KernelCounts counts() const { return {compiled_, cached_}; }

 private:
  /// Null if the entry is of no use.
  cubist_program* load_cached(const CacheEntry& entry) const;
  std::string compile(ir::Kernel& kernel) const;
  std::string binary_of(cubist_program* program) const;
  cubist_program* keep(cubist_program* program);

  OpenDevice& device_;
  const BinaryCalls binaries_;
  const std::optional<std::filesystem::path> dump_folder_;
  /// All but the kernel that its code depends on. Empty where the cache is not used.
  std::string identity_;
  std::atomic<u64> compiled_ = 0, cached_ = 0;
  std::mutex mutex_;
  std::vector<cubist_program*> programs_;
};

}  // namespace cubist::runtime
