// The work that the kernel library is timed on.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cubist::bench {

/// library.cpp says what each name's sizes are.
struct Job {
  std::string name, type;
  std::vector<std::uint64_t> sizes;

  /// As a peer is asked for it, such as "softmax bf16 32768 4096".
  std::string text() const;
  static Job parse(const std::string& text);
};

/// Matmuls of Llama 3 8B and GPT-2, whose weights are {n, k}: from one token to a long prompt.
std::vector<Job> language_model_jobs();
/// The examples on blocks. On a CPU, each length is a quarter.
std::vector<Job> block_jobs(const std::string& type, bool is_cpu);
/// All others, at sizes for a GPU or a CPU.
std::vector<Job> library_jobs(bool is_cpu);

}  // namespace cubist::bench
