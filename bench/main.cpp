// Times Cubist and a peer in turn on each workload. docs/performance.md gives the method.
#include "ours.hpp"
#include "peer.hpp"
#include "runtime.hpp"

#include <fmt/format.h>
#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include <csignal>
#include <cstdlib>
#include <fstream>

namespace cubist::bench {
namespace {

using Json = nlohmann::ordered_json;

constexpr int rounds = 11;

/// The other side. It has no name if it did not start.
struct Rival {
  std::string name;
  std::function<Timer(const Workload&)> timer_for;
};

struct Match {
  std::string rival;
  std::function<Rival()> start;
  std::vector<Workload> workloads;
};

Match against_program(const std::string& file, const std::string& interpreter,
                      const std::vector<Workload>& workloads) {
  const auto start = [=] {
    const auto peer = std::make_shared<Peer>(file, interpreter);
    return Rival{peer->name(), [=](const Workload& work) { return peer->timer_for(work); }};
  };
  return {file, start, workloads};
}

Match against_device(const std::string& id, const std::vector<Workload>& workloads) {
  const auto start = [=] {
    return Rival{"Cubist on " + id, std::bind_front(our_timer, Device::open(id))};
  };
  return {id, start, workloads};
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
  if (device.plugin == "cpu") {
    return {against_program("peer-opencl", "",
                            {gelu, sum, softmax, matmul, round_trip, compile, compile4})};
  }
  if (device.id == "cuda:0") {
    return {against_program("pytorch.py", "python3", {gelu, sum, softmax, matmul16}),
            against_program(
                "peer-cuda", "",
                {matmul, launch, graph, gibibyte("upload"), gibibyte("download"),
                 gibibyte("upload_pinned"), gibibyte("download_pinned"), compile, compile4})};
  }
  if (device.plugin != "vulkan") return {};
  for (const DeviceInfo& native : Device::list()) {
    if (is_same_hardware(device, native)) {
      return {against_device(native.id, {gelu, sum, softmax, matmul, launch, graph})};
    }
  }
  return {};
}

Json compare(const Device& device, const Rival& peer, const Workload& workload) {
  const Timer ours = our_timer(device, workload), theirs = peer.timer_for(workload);
  std::vector<double> our_times, their_times;
  for (int round = 0; round < rounds; ++round) {
    our_times.push_back(ours.measure());
    their_times.push_back(theirs.measure());
  }
  const double time = median(our_times), peer_time = median(their_times);
  const std::string peer_name =
      theirs.choice.empty() ? peer.name : fmt::format("{}, {}", peer.name, theirs.choice);
  fmt::print("{:15} {:8} {:8} {:12.2f} {:12.2f} {:6.2f}  {}\n", workload.name, device.info().id,
             ours.choice, time, peer_time, peer_time / time, peer_name);
  std::fflush(stdout);
  return {{"name", workload.name}, {"device", device.info().id}, {"time_us", time},
          {"peer", peer_name},     {"peer_time_us", peer_time},  {"ratio", peer_time / time}};
}

Json show(const std::string& name, const std::string& id, const Figure& figure) {
  fmt::print("{:15} {:8} {:8} {:12.3f} {:19}  {}\n", name, id, "", figure.microseconds, "",
             figure.remark);
  std::fflush(stdout);
  return {
      {"name", name}, {"device", id}, {"time_us", figure.microseconds}, {"remark", figure.remark}};
}

int run(int argc, char** argv) {
  CLI::App app("Times Cubist beside its peers", "bench");
  std::vector<std::string> names, ids;
  std::string json_file;
  app.add_option("WORKLOAD", names, "Only these")
      ->check(CLI::IsMember({"gelu", "sum", "softmax", "matmul", "matmul16", "launch", "round_trip",
                             "graph", "upload", "download", "upload_pinned", "download_pinned",
                             "compile", "compile4", "alloc", "restart", "threads"}));
  app.add_option("--device", ids, "Only this device")->allow_extra_args(false);
  app.add_option("--json", json_file, "Also write the results to this file");
  CLI11_PARSE(app, argc, argv);

  setenv("CUDA_CACHE_DISABLE", "1", 1);  // or the driver would not compile
  setenv("CUBIST_CACHE", "off", 1);
  std::signal(SIGPIPE, SIG_IGN);  // a peer that has died is reported when it does not answer
  if (ids.empty()) {
    for (const DeviceInfo& device : Device::list()) ids.push_back(device.id);
  }

  const auto is_wanted = [&](const std::string& name) {
    return names.empty() || std::ranges::count(names, name) != 0;
  };
  const std::array figures{std::pair("alloc", &time_allocation),
                           std::pair("restart", &time_restart),
                           std::pair("threads", &time_threads)};
  Json results = Json::array();
  fmt::print("{:15} {:8} {:8} {:>12} {:>12} {:>6}  {}\n", "NAME", "DEVICE", "CHOICE", "TIME (us)",
             "PEER (us)", "RATIO", "PEER");
  for (const std::string& id : ids) {
    const Device device = Device::open(id);
    std::vector<Match> matches = matches_for(device.info());
    for (const auto& [name, measure] : figures) {
      if (!matches.empty() && is_wanted(name)) results.push_back(show(name, id, measure(id)));
    }
    for (Match& match : matches) {
      std::erase_if(match.workloads, [&](const Workload& one) { return !is_wanted(one.name); });
      if (match.workloads.empty()) continue;
      const Rival peer = match.start();
      for (const Workload& workload : match.workloads) {
        if (workload.name == "matmul16" &&
            device.info().capabilities.max_shared_bytes < 209 << 10) {
          fmt::print("{:15} {:8} skipped: its tiles do not fit shared memory\n", workload.name, id);
        } else if (peer.name.empty()) {
          fmt::print("{:15} {:8} skipped: {} did not start\n", workload.name, id, match.rival);
        } else {
          results.push_back(compare(device, peer, workload));
        }
      }
    }
  }
  if (!json_file.empty() && !(std::ofstream(json_file) << results.dump(2) << '\n' << std::flush)) {
    throw std::runtime_error(json_file + " cannot be written");
  }
  return results.empty() ? 1 : 0;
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
