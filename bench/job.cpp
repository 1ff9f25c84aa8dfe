#include "job.hpp"

#include <fmt/ranges.h>

#include <iterator>
#include <sstream>

namespace cubist::bench {

std::string Job::text() const { return fmt::format("{} {} {}", name, type, fmt::join(sizes, " ")); }

Job Job::parse(const std::string& text) {
  Job job;
  std::istringstream words(text);
  words >> job.name >> job.type;
  job.sizes.assign(std::istream_iterator<std::uint64_t>(words), {});
  return job;
}

std::vector<Job> language_model_jobs() {
  const auto linear = [](std::uint64_t m, std::uint64_t n, std::uint64_t k) {
    return Job{"linear", "bf16", {m, n, k}};
  };
  return {linear(1, 14336, 4096),   linear(1, 4096, 14336),    linear(7, 128256, 4096),
          linear(16, 6144, 4096),   linear(64, 4096, 14336),   linear(128, 14336, 4096),
          linear(333, 4096, 4096),  linear(1000, 50257, 768),  linear(1024, 3072, 768),
          linear(2048, 6144, 4096), linear(4099, 4096, 14336), linear(8192, 14336, 4096)};
}

std::vector<Job> block_jobs(const std::string& type, bool is_cpu) {
  const std::uint64_t n = is_cpu ? 1024 : 4096;
  const std::vector<std::uint64_t> heads{is_cpu ? 1U : 4U, 32, n, 128};
  return {{"biased_matmul", type, {n, n, n}},
          {"flash_attention", type, heads},
          {"swiglu", type, {n, n, n}},
          {"windowed_attention", type, heads},
          {"quantized_matmul", type, {n, n, n}}};
}

std::vector<Job> library_jobs(bool is_cpu) {
  if (is_cpu) {
    return {{"gelu", "f32", {1 << 24}},
            {"sum", "f32", {1 << 26}},
            {"softmax", "f32", {4096, 4096}},
            {"layer_norm", "f32", {4096, 4096}},
            {"matmul", "f32", {1024, 1024, 1024}},
            {"matmul", "f32", {2048, 2048, 2048}},
            {"linear", "f32", {1, 8192, 8192}},
            {"matmul", "bf16", {2048, 2048, 2048}},
            {"linear", "i8", {2048, 2048, 2048}},
            {"conv2d", "f32", {2, 56, 256}}};
  }
  std::vector<Job> jobs{
      {"gelu", "f32", {1 << 28}}, {"add", "bf16", {16384, 16384}}, {"sum", "f32", {1 << 28}}};
  for (const char* name :
       {"sum_rows", "sum_columns", "argmax_rows", "argmax_columns", "transpose"}) {
    jobs.push_back({name, "f32", {16384, 16384}});
  }
  for (const char* name : {"softmax", "layer_norm", "rms_norm"}) {
    for (const char* type : {"f32", "bf16"}) jobs.push_back({name, type, {32768, 4096}});
  }
  for (const char* type : {"bf16", "f16"}) {
    for (const std::uint64_t n : {4096U, 8192U}) jobs.push_back({"matmul", type, {n, n, n}});
  }
  jobs.insert(jobs.end(), {{"linear", "e4m3", {4096, 4096, 4096}},
                           {"matmul", "f32", {4096, 4096, 4096}},
                           {"attention", "bf16", {4, 32, 4096, 128}},
                           {"causal_attention", "bf16", {4, 32, 4096, 128}},
                           {"attention", "f16", {4, 32, 4096, 64}},
                           {"causal_attention", "bf16", {1, 16, 4096, 256}},
                           {"softmax", "f32", {8, 128256}},
                           {"conv2d", "f16", {64, 56, 256}},
                           {"scan", "f32", {1 << 28}},
                           {"sort", "f32", {1 << 24}}});
  return jobs;
}

}  // namespace cubist::bench
