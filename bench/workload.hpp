// What Cubist and its peers in C++ share: the work, its data, its checks and its clock.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace cubist::bench {

inline constexpr std::uint32_t cube_size = 256;

/// What is chosen at launch.
struct Variant {
  std::uint32_t width = 1;
  std::uint32_t items = 1;

  /// For this many floats.
  std::uint32_t cubes(std::uint64_t count) const {
    return static_cast<std::uint32_t>((count - 1) / (std::uint64_t{cube_size} * width * items) + 1);
  }
};

/// For the further launches of a sum, on the cubes' sums.
inline constexpr Variant sum_of_sums{1, 16};
/// For the workloads about overheads.
inline constexpr Variant plain_gelu{4, 1};

struct Workload {
  std::string name;
  std::uint32_t rows = 1;
  std::uint32_t columns = 1;

  /// From "name rows columns".
  static Workload parse(const std::string& text);

  std::uint64_t count() const { return std::uint64_t{rows} * columns; }
  /// "compile" is about GELU on scalars, and "compile4" on vectors of 4.
  bool compiles() const { return name.starts_with("compile"); }
  /// "matmul" is in f32, and "matmul16" in bf16.
  bool multiplies() const { return name.starts_with("matmul"); }
  /// "upload" or "download", perhaps with "_pinned" after it.
  bool transfers() const { return name.find("load") != std::string::npos; }
  bool is_pinned() const { return name.ends_with("_pinned"); }
  /// "launch", "round_trip" and "graph" time what surrounds a small GELU.
  bool is_overhead() const { return name == "launch" || name == "round_trip" || name == "graph"; }
  Variant compiled() const { return {name == "compile4" ? 4U : 1U, 1}; }
  std::uint64_t output_count() const { return name == "sum" ? 1 : count(); }
  std::vector<Variant> variants() const;
  /// Random, and fresh in each run. For matmul, both matrices.
  std::vector<float> input() const;
  /// Against double precision. Throws if it is wrong.
  void check(const std::vector<float>& input, const std::vector<float>& output) const;
};

/// One side's way to run a workload, whose input it holds.
class Runner {
 public:
  virtual ~Runner() = default;
  virtual void launch(Variant variant) = 0;
  /// Gives a function that starts so many launches as one graph.
  virtual std::function<void()> record(int /*count*/) { return {}; }
  virtual void wait() = 0;
  /// Overwrites the output with NaNs.
  virtual void poison() = 0;
  virtual std::vector<float> output() = 0;
};

struct Timer {
  /// One measurement, in microseconds.
  std::function<double()> measure;
  std::string choice;
};

/// The one that is fastest in a few trials.
Timer fastest(const std::vector<Timer>& timers);

using MakeRunner = std::function<std::shared_ptr<Runner>(const std::vector<float>& input)>;

/// Finds the fastest variant and checks its result. For "launch", it times only the host's part.
Timer prepare(const Workload& workload, const MakeRunner& make_runner);

/// One side's buffers for a transfer, on the host and on the device.
struct Transfer {
  float* on_host;
  /// Both wait.
  std::function<void()> upload, download;
};

/// Checks that random values come back, and times the workload's direction.
Timer prepare(const Workload& workload, const Transfer& transfer);

/// Throws otherwise.
void require_close(double value, double exact, double tolerance);

double microseconds(const std::function<void()>& work);
/// Of one call, in a run of them that is long enough for the clock.
double time_calls(const std::function<void()>& call, const std::function<void()>& wait);
/// Of the host's part of one call.
double time_submissions(const std::function<void()>& call, const std::function<void()>& wait,
                        std::size_t runs = 100);
double median(std::vector<double> values);

/// The `main` of a peer. It prints its name, and answers each request, a workload or a job, with a
/// line "microseconds choice".
int serve(const std::function<std::string()>& start,
          const std::function<Timer(const std::string&)>& timer_for);

/// A file in the program's own folder.
std::filesystem::path beside_program(const std::string& name);
std::string read_text(const std::filesystem::path& path);

}  // namespace cubist::bench
