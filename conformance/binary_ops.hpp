// Checks a set of ops on two operands, with each operand from a buffer and as a constant.
//
// `Ops::on_device(a, b)` and `Ops::on_host(a, b)` give the same list of results.
#pragma once

#include "harness.hpp"

namespace cubist::conformance {

enum class Constants { none, right, both };

/// Thousands of narrow stores would take long to compile on a device that lacks them.
template <class T>
using Stored = std::conditional_t<IntegerType<T>, Like<T, u64>, T>;

template <class Ops, class T>
void apply_ops(Slice<const T> left, Slice<const T> right, Slice<Stored<T>> out,
               Constants constants) {
  const auto write = [&](const U32& pair, const Val<T>& a, const Val<T>& b) {
    u32 op = 0;
    const std::vector<Val<T>> results = Ops::on_device(a, b);
    for (const Val<T>& result : results)
      out.unchecked()[pair * results.size() + op++] = cast<Stored<T>>(result);
  };
  const U32 unit = absolute_pos();
  if (constants == Constants::none) return write(unit, left[unit], right[unit]);

  const std::vector<Lane<T>> edges = edge_values<Lane<T>>();
  for (u32 j = 0; j < edges.size(); ++j) {
    if (constants == Constants::right) {
      write(unit * edges.size() + j, left[unit * edges.size()], edges[j]);
      continue;
    }
    for (u32 i = 0; i < edges.size(); ++i) write(i * edges.size() + j, edges[i], edges[j]);
  }
}

template <class Ops, class T>
void check_binary_ops() {
  const std::vector<T> edges = edge_values<T>();
  std::vector<T> left, right;
  for (const T a : edges) {
    left.insert(left.end(), edges.size(), a);
    right.insert(right.end(), edges.begin(), edges.end());
  }
  const std::size_t op_count = Ops::on_host(T{}, T{}).size();
  const auto check = [&](const char* form, const auto& launch, std::size_t width = 1) {
    const Buffer<Stored<T>> out = device().alloc<Stored<T>>(op_count * left.size(), 99);
    launch(device().upload(left), device().upload(right), out);
    const std::vector<Stored<T>> results = out.read();
    std::string mismatch;
    for (std::size_t pair = 0; pair < left.size() && mismatch.empty(); ++pair) {
      const auto expected = Ops::on_host(left[pair], right[pair]);
      for (std::size_t op = 0; op < op_count; ++op) {
        const Stored<T> result = results[(pair / width * op_count + op) * width + pair % width];
        if (is_same_number(result, static_cast<Stored<T>>(expected[op]))) continue;
        mismatch += fmt::format("{}: op {} of {} and {} is {}, and not {}\n", form, op, left[pair],
                                right[pair], result, expected[op]);
      }
    }
    INFO(mismatch);
    CHECK(mismatch.empty());
  };
  const auto with = [](Constants constants, std::size_t count) {
    return [=](const Buffer<T>& a, const Buffer<T>& b, const Buffer<Stored<T>>& out) {
      device().launch<apply_ops<Ops, T>>(units(count), a, b, out, constants);
    };
  };
  check("two constants", with(Constants::both, 1));
  check("a constant on the right", with(Constants::right, edges.size()));

  for (Random random(1); left.size() < 2048;) {
    left.push_back(random.any<T>());
    right.push_back(left.size() % 2 == 0 ? random.any<T>() : static_cast<T>(random.below(100)));
  }
  check("from buffers", with(Constants::none, left.size()));
  check(
      "as vectors",
      [&](const Buffer<T>& a, const Buffer<T>& b, const Buffer<Stored<T>>& out) {
        device().launch<apply_ops<Ops, Vec<T>>>(units(left.size() / 2), a.vectorized(2),
                                                b.vectorized(2), out.vectorized(2),
                                                Constants::none);
      },
      2);
}

}  // namespace cubist::conformance
