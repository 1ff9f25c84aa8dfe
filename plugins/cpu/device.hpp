#pragma once

#include "compile.hpp"

#include <memory>
#include <string_view>

struct cubist_memory {
  std::byte* bytes = nullptr;
  bool is_own = true;
};

struct cubist_program {
  cubist::cpu::RunCubes run = nullptr;
  std::uint64_t scratch_bytes = 0;
  /// Keeps the code mapped.
  std::shared_ptr<void> library;
};

namespace cubist::cpu {

/// Aligned to 256 bytes or more. Throws if there is none.
std::byte* allocate_memory(std::uint64_t bytes, std::size_t alignment = 256);

struct FreeMemory {
  void operator()(std::byte* memory) const;
};

std::uint64_t physical_memory();
/// Of the last level; the largest number where that is unknown.
std::uint64_t last_cache_bytes();
std::string processor_name();

/// Links object files into this process. It must outlive its programs.
class Linker {
 public:
  /// `tells_perf` writes the files from which perf learns the code and its lines.
  explicit Linker(bool tells_perf);
  ~Linker();

  std::unique_ptr<cubist_program> load(std::string_view object);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cubist::cpu
