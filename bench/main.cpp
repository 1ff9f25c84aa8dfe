// Times Cubist and a peer in turn on each workload. docs/performance.md gives the method.
#include "blocks.hpp"
#include "everyday/ours.hpp"
#include "library.hpp"
#include "ours.hpp"
#include "peer.hpp"
#include "runtime.hpp"
#include "small/ours.hpp"
#include "small_calls.hpp"

#include <fmt/format.h>
#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include <cmath>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <set>
#include <thread>

namespace cubist::bench {
namespace {

using Json = nlohmann::ordered_json;

/// One row of the table.
struct Contest {
  /// What selects it on the command line.
  std::string name;
  /// What a peer in a program of its own is asked for.
  std::string request;
  std::function<Timer(const Device&, Checks)> ours;
  std::optional<Job> job{};

  Contest(const Workload& work)
      : name(work.name),
        request(fmt::format("{} {} {}", work.name, work.rows, work.columns)),
        ours([=](const Device& device, Checks checks) { return our_timer(device, work, checks); }) {
  }
  Contest(const Job& work)
      : name("kernels::" + work.name),
        request(work.text()),
        ours([=](const Device& device, Checks /*checks*/) { return library_timer(device, work); }),
        job(work) {}
  Contest(const std::string& group, const std::string& problem, bool is_cpu)
      : name(group + "::" + problem),
        request(problem + (group == "compiles" ? " compile"
                           : is_cpu            ? " cpu"
                                               : " gpu")),
        ours([=](const Device& device, Checks checks) {
          const bool compiles = group == "compiles";
          const auto made = everyday::problem_for(problem + (is_cpu || compiles ? " cpu" : " gpu"))
                                .value_or(everyday::Problem());
          return compiles ? everyday::our_compile_timer(device.info().id, made)
                          : everyday::our_timer(device, made, checks);
        }) {}
  Contest(const small::Job& work)
      : name("small::" + work.name + "_" + work.manner),
        request(work.text()),
        ours([=](const Device& device, Checks /*checks*/) {
          return small::our_timer(device, work);
        }) {}
};

using Contests = std::vector<Contest>;

/// The other side. It has no name if it did not start.
struct Rival {
  std::string name;
  std::function<Timer(const Contest&)> timer_for;
};

struct Match {
  std::string rival;
  std::function<Rival()> start;
  Contests contests;
};

Match against_program(const std::vector<std::string>& command, const Contests& contests) {
  const auto start = [=] {
    const auto peer = std::make_shared<Peer>(command);
    return Rival{peer->name(), [=](const Contest& one) { return peer->timer_for(one.request); }};
  };
  return {command[0], start, contests};
}

Match against_device(const std::string& id, const Contests& contests) {
  const auto start = [=] {
    return Rival{"Cubist on " + id, [device = Device::open(id)](const Contest& one) {
                   return one.ours(device, Checks::on);
                 }};
  };
  return {id, start, contests};
}

Match against_unchecked(const std::string& id, Contests contests) {
  const auto start = [=] {
    return Rival{"Cubist without bounds checks", [device = Device::open(id)](const Contest& one) {
                   return one.ours(device, Checks::off);
                 }};
  };
  return {id, start, contests};
}

Contests block_contests(const std::string& type, bool is_cpu, std::size_t count = SIZE_MAX) {
  Contests contests;
  for (const Job& job : block_jobs(type, is_cpu)) {
    if (contests.size() == count) break;
    Contest& contest = contests.emplace_back(job);
    contest.name = "blocks::" + job.name;
    contest.ours = [job](const Device& device, Checks /*checks*/) {
      return block_timer(device, job);
    };
  }
  return contests;
}

/// The groups whose rows are problems, and end with their mean.
constexpr std::array problem_groups{"everyday", "checks", "math", "compiles"};

Contests problems(const std::string& group, bool is_cpu) {
  Contests contests;
  for (const std::string& name :
       group == "math" ? everyday::math_names() : everyday::kernel_names())
    contests.emplace_back(group, name, is_cpu);
  return contests;
}

Contests contests_of(const std::vector<small::Job>& jobs) { return {jobs.begin(), jobs.end()}; }

/// Gives the CPU's peers its threads and its instruction set.
void equip_peers(const DeviceInfo& cpu) {
  setenv("OMP_NUM_THREADS", std::to_string(cpu.compute_units).c_str(), 1);
  if (cpu.target != "avx2") return;
  setenv("ONEDNN_MAX_CPU_ISA", "AVX2", 1);
  setenv("MKL_ENABLE_INSTRUCTIONS", "AVX2", 1);
  setenv("OPENBLAS_CORETYPE", "Haswell", 1);
  setenv("CL_CONFIG_CPU_TARGET_ARCH", "core-avx2", 1);
}

/// What reads and writes each element once is also timed against a copy of the same bytes.
Contests gpu_library_contests() {
  Contests contests;
  for (Job job : library_jobs(false)) {
    contests.emplace_back(job);
    if (job.name != "transpose" && job.name != "softmax" && !job.name.ends_with("_norm")) continue;
    contests.emplace_back(job);
    job.name = "copy";
    contests.back().request = job.text();
  }
  for (const Job& job : language_model_jobs()) contests.emplace_back(job);
  return contests;
}

/// Of a Vulkan device, by the plugin that is made for its hardware.
bool is_same_hardware(const DeviceInfo& device, const DeviceInfo& native) {
  if (device.type == DeviceType::cpu) return native.plugin == "cpu";
  return native.plugin == "cuda" && native.name == device.name;
}

std::vector<Match> matches_for(const DeviceInfo& device) {
  const bool is_cpu = device.type == DeviceType::cpu;
  const Workload gelu{"gelu", 1, is_cpu ? 1U << 24 : 1U << 28};
  const Workload sum{"sum", 1, is_cpu ? 1U << 26 : 1U << 28};
  const Workload softmax{"softmax", is_cpu ? 4096U : 32768U, 4096};
  const Workload matmul{"matmul", is_cpu ? 2048U : 4096U, is_cpu ? 2048U : 4096U};
  const Workload matmul16{"matmul16", 4096, 4096};
  const Workload launch{"launch", 1, 1024};
  const Workload round_trip{"round_trip", 1, 4}, graph{"graph", 1, 1024};
  const auto gibibyte = [](const char* name) { return Workload{name, 1, 1U << 28}; };
  const Workload compile{"compile", 1, 1024}, compile4{"compile4", 1, 1024};
  const Contests everyday = problems("everyday", is_cpu), math = problems("math", is_cpu);
  const Match unchecked = against_unchecked(device.id, problems("checks", is_cpu));
  if (device.plugin == "cpu") {
    equip_peers(device);
    const Contests all{gelu, sum, softmax, matmul, round_trip, compile, compile4};
    std::vector<Job> jobs = library_jobs(true);
    // Without AVX-512, oneDNN has no bf16, and its sums of bytes saturate.
    std::erase_if(jobs,
                  [&](const Job& job) { return job.type != "f32" && device.target != "avx512"; });
    Contests by_pytorch;
    std::ranges::copy_if(jobs, std::back_inserter(by_pytorch),
                         [](const Job& job) { return job.name == "matmul" && job.type == "f32"; });
    for (const small::Job& job : small::cpu_jobs(device.compute_units)) {
      if (job.name == "sum")
        by_pytorch.emplace_back(job).request = Job{"sum", "f32", {job.count}}.text();
    }
    return {against_program({"peer-opencl"}, all),
            against_program({"peer-openmp"}, contests_of(small::cpu_jobs(device.compute_units))),
            against_program({"peer-loops", device.target}, everyday),
            unchecked,
            against_program({"peer-loops", device.target}, math),
            against_program({"peer-libraries"}, Contests(jobs.begin(), jobs.end())),
            against_program({"pytorch_library.py", "cpu"}, by_pytorch),
            against_program({"peer-libraries"}, block_contests("f32", true, 1)),
            against_program({"peer-libraries"},
                            block_contests("bf16", true, device.target == "avx512" ? 1 : 0)),
            against_program({"pytorch_blocks.py", "cpu"}, block_contests("f32", true)),
            against_program({"pytorch_blocks.py", "cpu"}, block_contests("bf16", true, 2))};
  }
  if (device.id == "cuda:0") {
    return {against_program({"pytorch.py"}, {gelu, sum, softmax, matmul16}),
            against_program({"peer-cuda"}, everyday),
            unchecked,
            against_program({"peer-cuda"}, math),
            against_program({"peer-cuda"}, problems("compiles", is_cpu)),
            against_program({"peer-cuda"}, {matmul, launch, graph, gibibyte("upload"),
                                            gibibyte("download"), gibibyte("upload_pinned"),
                                            gibibyte("download_pinned"), compile, compile4}),
            against_program({"pytorch_library.py", "cuda"}, gpu_library_contests()),
            against_program({"pytorch_blocks.py", device.target == "sm_80" ? "sm_80" : "cuda"},
                            block_contests("bf16", false))};
  }
  if (device.plugin != "vulkan") return {};
  const Match by_hand =
      against_program({"peer-vulkan", device.name}, contests_of(small::vulkan_jobs()));
  for (const DeviceInfo& native : Device::list()) {
    if (is_same_hardware(device, native)) {
      Contests contests{gelu, sum, softmax, matmul, launch, graph};
      if (is_cpu) return {against_device(native.id, contests), by_hand};
      Contests products;
      for (const Job& job : library_jobs(false)) {
        if (job.sizes.size() <= 2 && job.name != "scan" && job.name != "sort")
          contests.emplace_back(job);
        if (job.name == "matmul" && job.type != "bf16" && job.sizes[0] == 4096)
          products.emplace_back(job);
      }
      return {against_device(native.id, contests),
              against_device(native.id, everyday),
              unchecked,
              against_device(native.id, math),
              against_program({"pytorch_library.py", "cuda"}, products),
              against_program({"peer-glsl", device.name}, block_contests("f16", false, 1)),
              against_program({"pytorch_blocks.py", "cuda"}, block_contests("f16", false)),
              by_hand};
    }
  }
  return {by_hand};
}

Json compare(const Device& device, const Rival& peer, const Contest& contest, int rounds) {
  const Timer ours = contest.ours(device, Checks::on), theirs = peer.timer_for(contest);
  const auto measure = [&](const Timer& timer) {
    if (device.info().type == DeviceType::cpu) {
      std::this_thread::sleep_for(std::chrono::milliseconds(200));  // the other's threads may spin
      timer.measure();  // cores that have idled are slow at first
    }
    return timer.measure();
  };
  std::vector<double> our_times, their_times;
  for (int round = 0; round < rounds; ++round) {
    our_times.push_back(measure(ours));
    their_times.push_back(measure(theirs));
  }
  const double time = median(our_times), peer_time = median(their_times);
  std::string peer_name = peer.name;
  if (contest.request.starts_with("copy")) peer_name += ", a plain copy";
  if (!theirs.choice.empty()) peer_name += ", " + theirs.choice;
  fmt::print("{:36} {:8} {:8} {:12.2f} {:12.2f} {:6.2f}  {}\n",
             contest.job ? contest.job->text() : contest.name, device.info().id, ours.choice, time,
             peer_time, peer_time / time, peer_name);
  std::fflush(stdout);
  Json row{{"name", contest.name}, {"device", device.info().id}, {"time_us", time},
           {"peer", peer_name},    {"peer_time_us", peer_time},  {"ratio", peer_time / time}};
  if (contest.job) row["job"] = contest.job->text();
  return row;
}

/// Adds the geometric mean of some rows, if all of them were timed. It is like the last of them.
void add_mean(Json& results, const std::string& id, const std::string& title,
              const Contests& contests) {
  double logarithms = 0, worst = INFINITY;
  Json mean;
  for (const Contest& contest : contests) {
    const auto row = std::ranges::find_if(results, [&](const Json& one) {
      return one["device"] == id && one["name"] == contest.name &&
             (!contest.job || one["job"] == contest.request);
    });
    if (row == results.end()) return;
    logarithms += std::log((*row)["ratio"].get<double>());
    worst = std::min(worst, (*row)["ratio"].get<double>());
    mean = *row;
  }
  const double ratio = std::exp(logarithms / static_cast<double>(contests.size()));
  fmt::print("{:36} {:8} {:41.2f}  the worst is {:.2f}\n", title, id, ratio, worst);
  mean.erase("time_us");
  mean.erase("peer_time_us");
  mean["ratio"] = ratio;
  mean["worst"] = worst;
  mean[mean.contains("job") ? "job" : "name"] = title;
  results.push_back(mean);
}

Json show(const std::string& name, const std::string& id, const Figure& figure) {
  fmt::print("{:36} {:8} {:8} {:12.3f} {:19}  {}\n", name, id, "", figure.microseconds, "",
             figure.remark);
  std::fflush(stdout);
  return {
      {"name", name}, {"device", id}, {"time_us", figure.microseconds}, {"remark", figure.remark}};
}

int run(int argc, char** argv) {
  CLI::App app("Times Cubist beside its peers", "bench");
  std::vector<std::string> names, ids;
  std::string json_file;
  int rounds = 11;
  std::set<std::string> known{
      "gelu",       "sum",      "softmax",     "matmul",   "matmul16",      "launch",
      "round_trip", "graph",    "upload",      "download", "upload_pinned", "download_pinned",
      "compile",    "compile4", "alloc",       "restart",  "threads",       "large_kernel",
      "idle",       "kernels",  "small_calls", "small",    "blocks"};
  for (const char* group : problem_groups) {
    known.insert(group);
    for (const Contest& contest : problems(group, false)) known.insert(contest.name);
  }
  for (const Contest& contest : gpu_library_contests()) known.insert(contest.name);
  for (const Contest& contest : block_contests("f32", true)) known.insert(contest.name);
  for (const auto& jobs : {small::cpu_jobs(1), small::vulkan_jobs()}) {
    for (const Contest& contest : contests_of(jobs)) known.insert(contest.name);
  }
  app.add_option(
         "WORKLOAD", names,
         "Only these. The groups are `kernels`, the library; `blocks`, the examples on those; "
         "`everyday`, users' kernels; `checks`, "
         "their bounds checks; `compiles`, their first launches; `math`; and `small`, jobs of a "
         "few microseconds")
      ->check(CLI::IsMember(known));
  app.add_option("--device", ids, "Only this device")->allow_extra_args(false);
  app.add_option("--json", json_file, "Also write the results to this file");
  app.add_option("--rounds", rounds, "How often each side is timed")->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);

  setenv("CUDA_CACHE_DISABLE", "1", 1);  // or the driver would not compile
  setenv("CUBIST_CACHE", "off", 1);
  std::signal(SIGPIPE, SIG_IGN);  // a peer that has died is reported when it does not answer
  if (ids.empty()) {
    for (const DeviceInfo& device : Device::list()) ids.push_back(device.id);
  }

  const auto is_wanted = [&](const std::string& name) {
    return names.empty() || std::ranges::count(names, name) != 0 ||
           std::ranges::count(names, name.substr(0, name.find("::"))) != 0;
  };
  const std::array figures{std::pair("alloc", &time_allocation),
                           std::pair("restart", &time_restart), std::pair("threads", &time_threads),
                           std::pair("large_kernel", &time_large_kernel),
                           std::pair("idle", &time_idle)};
  Json results = Json::array();
  bool has_failed = false;
  fmt::print("{:36} {:8} {:8} {:>12} {:>12} {:>6}  {}\n", "NAME", "DEVICE", "CHOICE", "TIME (us)",
             "PEER (us)", "RATIO", "PEER");
  for (const std::string& id : ids) {
    const Device device = Device::open(id);
    std::vector<Match> matches = matches_for(device.info());
    for (const auto& [name, measure] : figures) {
      if (!matches.empty() && is_wanted(name)) results.push_back(show(name, id, measure(id)));
    }
    if (names.empty() ? !matches.empty() : is_wanted("small_calls")) {
      for (const auto& [name, figure] : time_small_calls(id))
        results.push_back(show(name, id, figure));
    }
    for (Match& match : matches) {
      std::erase_if(match.contests, [&](const Contest& one) { return !is_wanted(one.name); });
      if (match.contests.empty()) continue;
      Rival peer = match.start();
      for (const Contest& contest : match.contests) {
        if (contest.name == "matmul16" && device.info().capabilities.max_shared_bytes < 209 << 10) {
          fmt::print("{:36} {:8} skipped: its tiles do not fit shared memory\n", contest.name, id);
        } else if (peer.name.empty()) {
          fmt::print("{:36} {:8} skipped: {} did not start\n", contest.name, id, match.rival);
        } else {
          try {
            results.push_back(compare(device, peer, contest, rounds));
          } catch (const std::exception& error) {  // the other rows are still worth having
            fmt::print("{:36} {:8} failed: {}\n", contest.request, id, error.what());
            has_failed = true;
            peer = match.start();
          }
        }
      }
    }
    const std::vector<Job> linears = language_model_jobs();
    add_mean(results, id, "linear bf16, mean of 12 shapes",
             Contests(linears.begin(), linears.end()));
    for (const std::string group : problem_groups)
      add_mean(results, id, group + ", mean", problems(group, false));
  }
  if (!json_file.empty() && !(std::ofstream(json_file) << results.dump(2) << '\n' << std::flush)) {
    throw std::runtime_error(json_file + " cannot be written");
  }
  return has_failed || results.empty() ? 1 : 0;
}

}  // namespace
}  // namespace cubist::bench

int main(int argc, char** argv) {
  try {
    return cubist::bench::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "bench: %s\n", error.what());
    return 1;
  }
}
