#include "problem.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>
#include <utility>

namespace cubist::bench {
namespace {

using std::uint32_t;

constexpr uint32_t not_a_number = 0x7fc00000;

uint32_t random_word() {
  static std::mt19937 engine(std::random_device{}());
  return static_cast<uint32_t>(engine());
}

Words generated(std::size_t count, const std::function<uint32_t()>& next) {
  Words words(count);
  std::ranges::generate(words, next);
  return words;
}

/// From 0 up to 1.
Words random_floats(std::size_t count) {
  return generated(count, [] {
    return std::bit_cast<uint32_t>(static_cast<float>(random_word() >> 8) * 0x1p-24f);
  });
}

double real(uint32_t word) { return std::bit_cast<float>(word); }

/// A unit for each pixel of a square.
Problem on_image(uint32_t side, uint32_t number) {
  return {.start = Words(std::size_t{side} * side, not_a_number),
          .cubes = {side / 16, side / 16},
          .cube = {16, 16},
          .numbers = {{side, number}}};
}

Problem stencil() {
  constexpr uint32_t side = 4096;
  Problem made = on_image(side, side);
  made.inputs = {random_floats(made.start.size())};
  made.check = [](const Problem& problem, const Words& out) {
    const Words& in = problem.inputs[0];
    for (uint32_t i = 0; i < out.size(); ++i) {
      const uint32_t x = i % side, y = i / side;
      double exact = real(in[i]);
      if (x > 0 && y > 0 && x + 1 < side && y + 1 < side) {
        exact = 0.2 * (exact + real(in[i - 1]) + real(in[i + 1]) + real(in[i - side]) +
                       real(in[i + side]));
      }
      require_close(real(out[i]), exact, 1e-6);
    }
  };
  return made;
}

Problem mandelbrot() {
  constexpr uint32_t side = 1024, limit = 256;
  Problem made = on_image(side, limit);
  made.check = [](const Problem& /*problem*/, const Words& out) {
    double wrong = 0;
    for (uint32_t i = 0; i < out.size(); ++i) {
      const uint32_t column = i % side, row = i / side;
      const double cx = 3.0 * column / side - 2, cy = 3.0 * row / side - 1.5;
      uint32_t steps = 0;
      for (double x = 0, y = 0; steps < limit && x * x + y * y <= 4; ++steps) {
        y = 2 * std::exchange(x, x * x - y * y + cx) * y + cy;
      }
      wrong += out[i] != steps ? 1 : 0;
    }
    require_close(wrong / side / side, 0, 0.005);  // rounding decides some pixels at the edge
  };
  return made;
}

/// The inputs are x, y, z and the mass of each body, and the output is x, y and z of each force.
Problem nbody() {
  constexpr uint32_t count = 8192;
  const auto check = [](const Problem& problem, const Words& out) {
    const auto of = [&](uint32_t body, uint32_t i) {
      return real(problem.inputs[0][4 * body + i]);
    };
    for (uint32_t i = 0; i < 3 * count; i += 7) {
      double force = 0, size = 0;
      for (uint32_t other = 0; other < count; ++other) {
        const auto apart = [&](uint32_t axis) { return of(other, axis) - of(i / 3, axis); };
        const double square =
            apart(0) * apart(0) + apart(1) * apart(1) + apart(2) * apart(2) + 0.01;
        const double term = apart(i % 3) * of(other, 3) / (square * std::sqrt(square));
        force += term;
        size += std::abs(term);
      }
      require_close(real(out[i]), force, 2e-5 * size);
    }
  };
  return {.inputs = {random_floats(std::size_t{4} * count)},
          .start = Words(std::size_t{3} * count, not_a_number),
          .cubes = {count / cube_size, 1},
          .numbers = {{count, 0}},
          .check = check};
}

Problem histogram() {
  constexpr uint32_t count = 1 << 24, items = 64;
  const auto check = [](const Problem& problem, const Words& out) {
    Words exact = problem.start;
    for (const uint32_t word : problem.inputs[0]) ++exact[word % exact.size()];
    for (std::size_t bin = 0; bin < exact.size(); ++bin) require_close(out[bin], exact[bin], 0);
  };
  return {.inputs = {generated(count, random_word)},
          .start = Words(cube_size),
          .works_in_place = true,
          .cubes = {count / items / cube_size, 1},
          .numbers = {{count, items}},
          .check = check};
}

/// The inputs are the rows' starts, the columns, the values and the vector. A row has 1 to 31.
Problem spmv() {
  constexpr uint32_t rows = 1 << 18;
  Words starts{0};
  while (starts.size() <= rows) starts.push_back(starts.back() + 1 + random_word() % 31);
  const auto check = [](const Problem& problem, const Words& out) {
    const std::vector<Words>& in = problem.inputs;
    for (uint32_t row = 0; row < rows; ++row) {
      double exact = 0;
      for (uint32_t i = in[0][row]; i < in[0][row + 1]; ++i) {
        exact += real(in[2][i]) * real(in[3][in[1][i]]);
      }
      require_close(real(out[row]), exact, 1e-5 * exact);
    }
  };
  return {.inputs = {starts, generated(starts.back(), [] { return random_word() % rows; }),
                     random_floats(starts.back()), random_floats(rows)},
          .start = Words(rows, not_a_number),
          .cubes = {rows / cube_size, 1},
          .numbers = {{rows, 0}},
          .check = check};
}

Problem bitonic() {
  constexpr uint32_t count = 1 << 19;
  Problem made{.start = generated(count, random_word),
               .works_in_place = true,
               .cubes = {count / cube_size, 1}};
  for (uint32_t run = 2; run <= count; run *= 2) {
    for (uint32_t distance = run / 2; distance > 0; distance /= 2) {
      made.numbers.push_back({run, distance});
    }
  }
  made.check = [](const Problem& problem, const Words& out) {
    Words exact = problem.start;
    std::ranges::sort(exact);
    for (uint32_t i = 0; i < count; ++i) require_close(out[i], exact[i], 0);
  };
  return made;
}

}  // namespace

std::optional<Problem> problem_named(const std::string& name) {
  constexpr std::array makers{stencil, mandelbrot, nbody, histogram, spmv, bitonic};
  for (std::size_t i = 0; i < makers.size(); ++i) {
    if (name == problem_names.at(i)) return makers.at(i)();
  }
  return std::nullopt;
}

Timer prepare(const Problem& problem, const std::function<void()>& run,
              const std::function<void()>& wait, const std::function<Words()>& output) {
  run();
  problem.check(problem, output());
  return {[=] { return time_calls(run, wait); }};
}

}  // namespace cubist::bench
