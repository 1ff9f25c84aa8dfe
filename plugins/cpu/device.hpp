#pragma once

#include "compile.hpp"

#include <memory>
#include <mutex>
#include <string_view>

struct cubist_memory {
  std::uint64_t address = 0;
  bool is_own = true;

  std::byte* bytes() const { return reinterpret_cast<std::byte*>(address); }
};

struct cubist_program {
  cubist::cpu::RunCubes run = nullptr;
  std::uint64_t scratch_bytes = 0;
  std::uint64_t stack_bytes = 0;
  /// By these the linker finds the code again.
  void* library = nullptr;
  std::uint64_t session = 0;
};

namespace cubist::cpu {

/// Aligned to 256 bytes or more. Throws if there is none.
std::byte* allocate_memory(std::uint64_t bytes, std::size_t alignment = 256);

struct FreeMemory {
  void operator()(std::byte* memory) const;
};

/// Of the last level; the largest number where that is unknown.
std::uint64_t last_cache_bytes();
std::string processor_name();

/// Links what `compile` gave into this process. It must outlive its programs.
class Linker {
 public:
  /// `tells_perf` writes the files from which perf learns the code and its lines.
  explicit Linker(bool tells_perf);
  ~Linker();

  std::unique_ptr<cubist_program> load(std::string_view code);
  void unload(const cubist_program& program) noexcept;

 private:
  struct Session;

  void link(std::string_view object, cubist_program& program);
  void abandon_session();

  bool tells_perf_;
  std::mutex mutex_;
  std::unique_ptr<Session> session_;
  /// How many sessions LLVM has broken off in. Their code stays mapped for good.
  std::uint64_t lost_count_ = 0;
};

}  // namespace cubist::cpu
