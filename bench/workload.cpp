#include "workload.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <fstream>
#include <iostream>
#include <numeric>
#include <random>
#include <span>
#include <sstream>
#include <utility>

namespace cubist::bench {
namespace {

using Floats = std::span<const float>;

void check_softmax(Floats in, Floats out) {
  std::vector<double> powers;
  for (const double x : in) powers.push_back(std::exp(x));
  const double total = std::reduce(powers.begin(), powers.end());
  for (std::size_t i = 0; i < in.size(); ++i) {
    require_close(out[i], powers[i] / total, 1e-5 * powers[i] / total);
  }
}

/// Every element is in the row sums, and a sample of rows is compared whole. `rounding` is the
/// relative error of the type that the result was stored in.
void check_matmul(Floats a, Floats b, Floats c, std::size_t n, double rounding) {
  const auto row_sum = [&](Floats m, std::size_t row) {
    return std::accumulate(&m[row * n], &m[row * n] + n, 0.0);
  };
  std::vector<double> b_sums;
  for (std::size_t k = 0; k < n; ++k) b_sums.push_back(row_sum(b, k));
  const double tolerance = 1e-6 * static_cast<double>(n);
  for (std::size_t row = 0; row < n; ++row) {
    const Floats own = c.subspan(row * n, n);
    const double norm = std::sqrt(std::inner_product(own.begin(), own.end(), own.begin(), 0.0));
    require_close(row_sum(c, row),
                  std::inner_product(b_sums.begin(), b_sums.end(), &a[row * n], 0.0),
                  10 * tolerance + 3 * rounding * norm);
    if (row % 97 != 0) continue;
    std::vector<double> exact(n);
    for (std::size_t k = 0; k < n; ++k) {
      for (std::size_t j = 0; j < n; ++j) exact[j] += double{a[row * n + k]} * b[k * n + j];
    }
    for (std::size_t j = 0; j < n; ++j) {
      require_close(own[j], exact[j], tolerance + rounding * std::abs(exact[j]));
    }
  }
}

double time_launches(Runner& runner, Variant variant) {
  return time_calls([&] { runner.launch(variant); }, [&] { runner.wait(); });
}

double median_time(std::size_t count, const std::function<void()>& work) {
  std::vector<double> times(count);
  for (double& time : times) time = microseconds(work);
  return median(times);
}

Variant fastest(Runner& runner, const std::vector<Variant>& variants) {
  std::vector<std::pair<double, Variant>> times;
  for (const Variant variant : variants)
    times.emplace_back(time_launches(runner, variant), variant);
  const auto by_time = [](const auto& a, const auto& b) { return a.first < b.first; };
  std::ranges::sort(times, by_time);
  // One measurement is too noisy to choose among the best few.
  times.resize(std::min<std::size_t>(times.size(), 6));
  for (auto& [time, variant] : times) {
    for (int i = 0; i < 4; ++i) time = std::min(time, time_launches(runner, variant));
  }
  return std::ranges::min(times, by_time).second;
}

}  // namespace

Workload Workload::parse(const std::string& text) {
  Workload workload;
  std::istringstream(text) >> workload.name >> workload.rows >> workload.columns;
  return workload;
}

std::vector<Variant> Workload::variants() const {
  if (multiplies()) return {Variant{}};
  if (is_overhead()) return {plain_gelu};
  std::vector<Variant> all;
  for (std::uint32_t width = 1; width <= 16; width *= 2) {
    if (name == "softmax") {
      all.push_back({width, Variant{width, 1}.cubes(columns)});
      continue;
    }
    for (std::uint32_t items = 1; width * items <= (name == "sum" ? 256 : 16); items *= 2) {
      all.push_back({width, items});
    }
  }
  return all;
}

std::vector<float> Workload::input() const {
  std::mt19937 random(std::random_device{}());
  // A sum that cancels could not be told from one that skips values.
  const float limit = multiplies() ? 1 : 4;
  std::uniform_real_distribution<float> uniform(name == "sum" ? 0 : -limit, limit);
  std::vector<float> values(multiplies() ? 2 * count() : count());
  const std::uint32_t kept_bits = name == "matmul16" ? 0xffff0000 : UINT32_MAX;
  std::ranges::generate(values, [&] {
    return std::bit_cast<float>(std::bit_cast<std::uint32_t>(uniform(random)) & kept_bits);
  });
  return values;
}

void Workload::check(const std::vector<float>& input, const std::vector<float>& output) const {
  const Floats in = input, out = output;
  if (name == "sum") {
    const double exact = std::accumulate(in.begin(), in.end(), 0.0);
    require_close(out[0], exact, 1e-6 * exact);
  } else if (name == "softmax") {
    for (std::size_t at = 0; at < count(); at += columns) {
      check_softmax(in.subspan(at, columns), out.subspan(at, columns));
    }
  } else if (multiplies()) {
    check_matmul(in, in.subspan(count()), out, rows, name == "matmul16" ? 0x1p-8 : 0);
  } else {
    for (std::size_t i = 0; i < count(); ++i) {
      require_close(out[i], 0.5 * in[i] * (1 + std::erf(in[i] / std::sqrt(2.0))), 2e-6);
    }
  }
}

Timer fastest(const std::vector<Timer>& timers) {
  std::vector<double> times;
  for (const Timer& timer : timers) {
    times.push_back(std::min({timer.measure(), timer.measure(), timer.measure()}));
  }
  return timers.at(static_cast<std::size_t>(std::ranges::min_element(times) - times.begin()));
}

Timer prepare(const Workload& workload, const MakeRunner& make_runner) {
  const std::vector<float> input = workload.input();
  const std::shared_ptr<Runner> runner = make_runner(input);
  const std::vector<Variant> variants = workload.variants();
  const Variant best = variants.size() == 1 ? variants[0] : fastest(*runner, variants);
  runner->poison();
  runner->launch(best);
  workload.check(input, runner->output());
  if (workload.name == "launch") {
    return {[=] {
      return time_submissions([&] { runner->launch(plain_gelu); }, [&] { runner->wait(); });
    }};
  }
  if (workload.name == "round_trip") {
    return {[=] {
      return median_time(2000, [&] {
        runner->launch(best);
        runner->wait();
      });
    }};
  }
  if (workload.name == "graph") {
    const auto replay = [runner, start = runner->record(1000)] {
      start();
      runner->wait();
    };
    runner->poison();
    replay();
    workload.check(input, runner->output());
    return {[=] { return median_time(11, replay); }};
  }
  return {[=] { return time_launches(*runner, best); },
          variants.size() == 1 ? "" : fmt::format("{} x {}", best.width, best.items)};
}

Timer prepare(const Workload& workload, const Transfer& transfer) {
  const std::vector<float> input = workload.input();
  std::ranges::copy(input, transfer.on_host);
  transfer.upload();
  std::fill_n(transfer.on_host, input.size(), 0);
  transfer.download();
  if (!std::equal(input.begin(), input.end(), transfer.on_host)) {
    throw std::runtime_error("the values that came back are wrong");
  }
  return {[move = workload.name.starts_with("up") ? transfer.upload : transfer.download] {
    return microseconds(move);
  }};
}

double microseconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

void require_close(double value, double exact, double tolerance) {
  if (std::abs(value - exact) <= tolerance) return;
  throw std::runtime_error(fmt::format("a result is {}, and should be {}", value, exact));
}

double time_calls(const std::function<void()>& call, const std::function<void()>& wait) {
  const auto each_of = [&](int count) {
    return microseconds([&] {
             for (int i = 0; i < count; ++i) call();
             wait();
           }) /
           count;
  };
  return each_of(std::clamp(static_cast<int>(30000 / each_of(1)), 1, 1000));
}

double time_submissions(const std::function<void()>& call, const std::function<void()>& wait,
                        std::size_t runs) {
  constexpr int count = 200;  // too few to fill a driver's queue
  std::vector<double> times(runs);
  for (double& time : times) {
    time = microseconds([&] {
             for (int i = 0; i < count; ++i) call();
           }) /
           count;
    wait();
  }
  return median(times);
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

int serve(const std::function<std::string()>& start,
          const std::function<Timer(const std::string&)>& timer_for) {
  try {
    std::cout << start() << '\n' << std::flush;
    std::string prepared;
    Timer timer;
    for (std::string request; std::getline(std::cin, request);) {
      if (std::exchange(prepared, request) != request) {
        timer = {};
        timer = timer_for(request);
      }
      std::cout << timer.measure() << ' ' << timer.choice << '\n' << std::flush;
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

std::filesystem::path beside_program(const std::string& name) {
  return std::filesystem::canonical("/proc/self/exe").parent_path() / name;
}

std::string read_text(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error(fmt::format("{} cannot be read", path.string()));
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace cubist::bench
