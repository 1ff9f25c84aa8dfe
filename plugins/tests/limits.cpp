// At a limit of the system, a program runs or gets a cubist::Error.
#include "scenario.hpp"

#include <cubist/kernel.hpp>
#include <cubist/sdk/memory_ledger.hpp>

#include <pthread.h>
#include <sys/resource.h>

#include <climits>
#include <cstring>
#include <filesystem>
#include <fstream>

namespace cubist::scenarios {
namespace {

namespace fs = std::filesystem;

constexpr u64 mebibyte = 1 << 20;

void set_limit(decltype(RLIMIT_AS) resource, rlim_t value) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = std::min(value, limit.rlim_max);
  require(setrlimit(resource, &limit) == 0);
}

bool is_refused(const std::function<void()>& work) try {
  work();
  return false;
} catch (const Error& error) {
  std::puts(error.what());
  return true;
}

void on_small_stack(std::function<void()> work) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small,
                            static_cast<std::size_t>(std::max<long>(64 << 10, PTHREAD_STACK_MIN)));
  const auto enter = [](void* given) -> void* {
    (*static_cast<std::function<void()>*>(given))();
    return nullptr;
  };
  pthread_t thread{};
  require(pthread_create(&thread, &small, enter, &work) == 0);
  pthread_join(thread, nullptr);
}

/// A folder that is removed at the end.
struct Folder {
  const fs::path path = fs::temp_directory_path() / ("cubist limits " + std::to_string(getpid()));

  ~Folder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  void write(const std::string& name, const std::string& text) const {
    fs::create_directories((path / name).parent_path());
    std::ofstream(path / name) << text << '\n';
  }
};

void nest(Slice<u32> x, u32 depth) {
  If (x[0] < 1000) {
    x[0] += 1;
    if (depth > 1) nest(x, depth - 1);
  }
}

void count_often(Slice<u32> counts, u32 times) {
  const U32 i = absolute_pos();
  for (u32 k = 0; k < times; ++k) counts.atomic((i + k) % 64).fetch_add(i % 2);
}

void large_array(Slice<u32> x) {
  const Slice<u32> own = local<u32>(3000, 1);
  own[x[absolute_pos()]] = 5;
  x[absolute_pos()] = own[absolute_pos() % 2];
}

/// As under a library's frames.
void with_less_stack(const std::function<void()>& work) {
  std::array<volatile char, 32 << 10> taken{};
  work();
  require(taken[0] == 0);
}

void small_stack(const std::string& id) {
  on_small_stack([&] {
    const Device device = Device::open(id);
    // Drivers take long over deep kernels.
    const u32 depth = id.starts_with("cpu") || id.starts_with("reference") ? 200 : 20;
    const Buffer<u32> x = device.zeros<u32>(2);
    device.launch<large_array>(units(2), x);
    device.launch<nest>(units(1), x, depth);
    require(x.read() == std::vector<u32>{5 + depth, 1});
    with_less_stack([&] { device.launch<nest>(units(1), x, 2U); });
    require(x.read()[0] == 7 + depth);
    require(!device.trace<nest>(units(1), x, 250U).empty());
    const Kernel deep = Kernel::parse(Kernel::trace<nest>(device, units(1), x, 250U).text());
    require(!deep.hash().empty());
    with_less_stack(
        [&] { Kernel::trace<nest>(device, units(1), x, 2U).launch(device, units(1), {x}); });
    require(x.read()[0] == 9 + depth);
  });
}

void large_frame(const std::string& id) {
  constexpr u32 times = 1500;
  const Device device = Device::open(id);
  const Buffer<u32> counts = device.zeros<u32>(64);
  const auto count = [&] {
    for (const u32 unit_count : {16U, 1024U}) {
      device.launch<count_often>(units(unit_count), counts, times);
      device.wait();
    }
  };
  count();
  on_small_stack([&] {
    for (int i = 0; i < 9; ++i) count();
  });
  u32 total = 0;
  for (const u32 one : counts.read()) total += one;
  require(total == 10 * times * (8 + 512));
}

void little_memory(const std::string& id) {
  const Device device = Device::open(id);
  const Buffer<u32> x = device.zeros<u32>(64);
  device.launch<add>(units(64), x, 1U);
  device.wait();
  u32 refusals = 0;
  for (const u64 room : {0U, 1U, 4U, 12U, 24U, 48U}) {
    set_limit(RLIMIT_AS, (process_status("VmSize:") << 10) + room * mebibyte);
    refusals += is_refused([&] { device.launch<count_often>(units(0), x, 8000U); }) ? 1 : 0;
    set_limit(RLIMIT_AS, RLIM_INFINITY);
  }
  require(refusals > 0);
  device.launch<add>(units(64), x, 2U);
  require(x.read()[0] == 3);
}

template <rlim_t most>
void few_threads(const std::string& id) {
  const Device device = Device::open(id, Config::parse(R"({"plugins": {"cpu": {"threads": 16}}})"));
  // The limit does not bind root, and counts all the threads of a user.
  if (getuid() == 0 && setuid(54321 + most) != 0) skip("root cannot become another user");
  set_limit(RLIMIT_NPROC, most);
  const Buffer<u32> x = device.zeros<u32>(1 << 14);
  device.compile([&] {
    for (const u32 amount : {1U, 2U}) device.launch<add>(units(x.size()), x, amount);
  });
  const Queue other = device.new_queue();
  for (int i = 0; i < 1100; ++i) {
    device.launch<add>(units(x.size()), x, 1U);
    other.launch<add>(units(x.size()), x, 2U);
  }
  for (const Event done = other.event(); !done.is_done();) sched_yield();
  require(x.read() == std::vector<u32>(x.size(), 3300));
}

void no_descriptors(const std::string& id) {
  set_limit(RLIMIT_NOFILE, 0);
  require(is_refused([&] { Device::open(id); }));
  set_limit(RLIMIT_NOFILE, 1024);
  const Device device = Device::open(id);
  const Buffer<u32> x = device.zeros<u32>(1024);
  set_limit(RLIMIT_NOFILE, 0);
  device.launch<add>(units(x.size()), x, 1U);
  require(x.read().back() == 1);
}

void small_files(const std::string& id) {
  const Folder cache;
  setenv("CUBIST_CACHE", cache.path.c_str(), 1);
  const Device device = Device::open(id);
  const Buffer<u32> x = device.zeros<u32>(1);
  set_limit(RLIMIT_FSIZE, 100);
  device.launch<add>(units(1), x, 1U);
  require(x.read()[0] == 1);
}

void unified_groups(const std::string& /*id*/) {
  const Folder root;
  root.write("proc/self/cgroup", "0::/jobs/my job/step");
  root.write("proc/self/mountinfo", R"(30 1 0:26 / /c\040groups rw shared:4 - cgroup2 cgroup2 rw)");
  root.write("c groups/jobs/cpu.max", "250000 100000");
  root.write("c groups/jobs/my job/step/cpu.max", "max 100000");
  root.write("c groups/jobs/my job/step/memory.max", "max");
  root.write("c groups/jobs/my job/memory.max", std::to_string(256 * mebibyte));
  const auto set_use = [&](u64 all, u64 files) {
    root.write("c groups/jobs/my job/memory.current", std::to_string(all * mebibyte));
    root.write("c groups/jobs/my job/memory.stat",
               "anon 1\nactive_file 0\ninactive_file " + std::to_string(files * mebibyte));
  };
  const sdk::HostLimits limits(root.path);
  require(limits.memory_bytes() == 256 * mebibyte && limits.quota() == 3);

  sdk::MemoryLedger ledger(limits);
  const auto fits = [&](void* start, u64 size) {
    try {
      ledger.add(start, size * mebibyte);
      return true;
    } catch (const sdk::Failure& failure) {
      require(failure.status() == CUBIST_OUT_OF_MEMORY);
      return false;
    }
  };
  const std::unique_ptr<char[]> first(new char[100 * mebibyte]), second(new char[100 * mebibyte]);
  set_use(250, 200);  // cached files make way
  require(fits(first.get(), 100));
  require(!fits(second.get(), 100));  // the first is promised, though the group does not count it
  std::memset(first.get(), 1, 100 * mebibyte);
  set_use(150, 0);
  require(!fits(second.get(), 100) && fits(second.get(), 50));
  ledger.remove(second.get());
  require(fits(second.get(), 60));
}

void separate_groups(const std::string& /*id*/) {
  const Folder root;
  // As in a container, which mounts only its own part of the tree.
  root.write("proc/self/cgroup", "5:cpuset:/\n4:memory:/box/7/app\n3:cpuacct,cpu:/box/7\n0::/");
  root.write("proc/self/mountinfo",
             "30 1 0:26 / /set rw - cgroup cgroup rw,cpuset\n"
             "31 1 0:27 /box/7 /memory rw - cgroup cgroup rw,memory\n"
             "32 1 0:28 /box/7 /cpu rw - cgroup cgroup rw,cpuacct,cpu\n"
             "33 1 0:29 / /unified rw - cgroup2 cgroup2 rw");
  root.write("cpu/cpu.cfs_quota_us", "-1");
  root.write("cpu/cpu.cfs_period_us", "100000");
  root.write("memory/app/memory.limit_in_bytes", "9223372036854771712");
  sdk::HostLimits limits(root.path);
  const sdk::HostLimits none(root.path / "nothing");
  require(limits.quota() == UINT64_MAX && limits.memory_bytes() == none.memory_bytes());

  root.write("cpu/cpu.cfs_quota_us", "50000");
  root.write("memory/memory.limit_in_bytes", std::to_string(200 * mebibyte));
  root.write("memory/memory.usage_in_bytes", std::to_string(150 * mebibyte));
  limits = sdk::HostLimits(root.path);
  require(limits.core_count() == 1 && limits.memory_bytes() == 200 * mebibyte);
  require(limits.has_room_for(50 * mebibyte) && !limits.has_room_for(51 * mebibyte));
  root.write("memory/memory.stat", "hierarchical_memory_limit " + std::to_string(160 * mebibyte));
  require(sdk::HostLimits(root.path).memory_bytes() == 160 * mebibyte);
}

constexpr std::array all{Scenario{"small_stack", small_stack},
                         Scenario{"large_frame", large_frame, "", "cpu"},
                         Scenario{"little_memory", little_memory, "out of memory", "cpu"},
                         Scenario{"no_threads", few_threads<0>, "refused a thread", "cpu"},
                         Scenario{"few_threads", few_threads<8>, "refused a thread", "cpu"},
                         Scenario{"no_descriptors", no_descriptors, "ulimit -n", "cpu"},
                         Scenario{"small_files", small_files, "ulimit -f", "cpu"},
                         Scenario{"unified_groups", unified_groups, "", "cpu"},
                         Scenario{"separate_groups", separate_groups, "", "cpu"}};

}  // namespace

std::span<const Scenario> limits() { return all; }

}  // namespace cubist::scenarios
