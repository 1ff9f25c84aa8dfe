#include "oracle.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <random>

namespace cubist::oracle {
namespace {

using Line = std::vector<f64>;
using Results = std::vector<Exact>;

/// Half of the last bit of 1; and 0 for integers.
f64 rounding_of(ElementType type) {
  const int bits = static_cast<int>(sdk::info(type).fraction_bits);
  return sdk::Type(type).is_float() ? std::ldexp(1.0, -bits - 1) : 0;
}

/// Of a sum, as a share of its terms' sizes.
f64 sum_error(ElementType type) {
  return 32 * std::min(rounding_of(type), rounding_of(ElementType::f32));
}

bool agrees(f64 given, Exact exact, ElementType type) {
  if (!std::isfinite(exact.value)) {
    return std::isnan(exact.value) ? std::isnan(given) : given == exact.value;
  }
  // A device may flush what is below the normal numbers of f32.
  const int least_exponent = 2 - (1 << sdk::info(type).exponent_bits) / 2;
  const f64 size = std::max(std::abs(exact.value) + exact.slack, std::ldexp(1.0, least_exponent));
  return std::abs(given - exact.value) <= exact.slack + rounding_of(type) * size + 0x1p-126;
}

/// A sum whose error does not grow with its length, so that it can judge one in f64.
class Total {
 public:
  /// Gives the sum so far.
  f64 add(f64 term) {
    const f64 next = sum_ + term, taken = next - sum_;
    if (std::isfinite(next)) lost_ += (sum_ - (next - taken)) + (term - taken);
    sum_ = next;
    return sum_ + lost_;
  }

 private:
  f64 sum_ = 0, lost_ = 0;
};

f64 sum_of(const Line& line, const std::function<f64(f64)>& term = std::identity()) {
  Total total;
  f64 sum = 0;
  for (const f64 x : line) sum = total.add(term(x));
  return sum;
}

/// It keeps the last line that it was asked about.
Oracle by_lines(u32 axis, const std::function<Results(const Dims& start)>& line_at) {
  return {[=, start = Dims(), results = Results()](Dims at) mutable {
            const u64 along = std::exchange(at[axis], 0);
            if (std::exchange(start, at) != at) results = line_at(at);
            return results.at(along);
          },
          axis};
}

Exact identity_of(Combine combine) {
  if (combine == Combine::min) return {HUGE_VAL};
  if (combine == Combine::max) return {-HUGE_VAL};
  return {combine == Combine::prod ? 1.0 : 0.0};
}

Exact combined(Combine combine, Exact so_far, Total& total, f64 x, ElementType type) {
  const f64 error = sum_error(type);
  if (combine == Combine::sum) return {total.add(x), so_far.slack + error * std::abs(x)};
  if (combine == Combine::prod) {
    return {so_far.value * x, std::abs(x) * (so_far.slack + error / 8 * std::abs(so_far.value))};
  }
  const bool wins = combine == Combine::min ? x < so_far.value : x > so_far.value;
  return {wins || std::isnan(x) ? x : so_far.value};
}

/// The result before each value, and then that for all of them.
Results running_results(Combine combine, const Line& line, ElementType type) {
  Results results{identity_of(combine)};
  Total total;
  for (const f64 x : line) results.push_back(combined(combine, results.back(), total, x, type));
  return results;
}

Line softmax_of(Line line) {
  const f64 highest = line.empty() ? 0 : std::ranges::max(line);
  for (f64& x : line) x = std::exp(x - highest);
  const f64 total = sum_of(line);
  for (f64& x : line) x /= total;
  return line;
}

Exact dot(const Line& a, const Line& b, ElementType type) {
  // Matrix units add 8-bit floats with 14 bits.
  const f64 error = size_of(type) == 1 && sdk::Type(type).is_float() ? 0x1p-13 : sum_error(type);
  Exact sum{0};
  Total total;
  for (std::size_t i = 0; i < a.size(); ++i) {
    sum.value = total.add(a[i] * b[i]);
    sum.slack += error * std::abs(a[i] * b[i]);
  }
  return sum;
}

using OptionalTensor = std::optional<HostTensor>;

OptionalTensor on_host(const std::optional<kernels::TensorArgument>& tensor) {
  return tensor ? OptionalTensor(*tensor) : std::nullopt;
}

f64 value_or(const OptionalTensor& tensor, const Dims& at, f64 otherwise) {
  return tensor ? tensor->at(at) : otherwise;
}

}  // namespace

std::string mismatch(const HostTensor& out, const Oracle& oracle, u64 most) {
  const u64 run = oracle.axis ? 16 : 1;  // single elements reach the most blocks
  const u32 rank = out.shape().size(), axis = oracle.axis.value_or(rank - 1);
  Dims walked = out.shape();
  if (rank > 0) std::swap(walked[axis], walked[rank - 1]);

  std::mt19937_64 random(std::random_device{}());
  const bool samples = out.size() > most;
  for (u64 count = 0, position = 0; count < std::min(out.size(), most); ++count, ++position) {
    if (samples && count == run) position = out.size() - run;
    if (samples && count > run && count % run == 0) position = random() % (out.size() - run);
    Dims at = coordinates_of(position, walked);
    if (rank > 0) std::swap(at[axis], at[rank - 1]);
    const Exact exact = oracle.at(at);
    if (agrees(out.at(at), exact, out.type())) continue;
    return fmt::format("at {{{}}} of {{{}}} stands {}, for {} within {:.3}", fmt::join(at, ", "),
                       fmt::join(out.shape(), ", "), out.at(at), exact.value, exact.slack);
  }
  return {};
}

Oracle reduced(const HostTensor& x, u32 axis, Reduction reduction) {
  constexpr std::array combines{Combine::sum, Combine::sum, Combine::prod, Combine::min,
                                Combine::max, Combine::min, Combine::max};
  const Combine combine = combines.at(static_cast<std::size_t>(reduction));
  return {[=](const Dims& at) {
    const Line line = x.line(axis, at);
    const Exact result = running_results(combine, line, x.type()).back();
    if (reduction == Reduction::mean) {
      const auto count = static_cast<f64>(line.size());
      const f64 error = sum_error(x.type() == ElementType::f64 ? x.type() : ElementType::f32);
      return Exact{result.value / count, (result.slack + error * std::abs(result.value)) / count};
    }
    if (reduction != Reduction::argmin && reduction != Reduction::argmax) return result;
    const auto wins = [&](f64 value) { return value == result.value || std::isnan(value); };
    return Exact{static_cast<f64>(std::ranges::find_if(line, wins) - line.begin())};
  }};
}

Oracle scanned(const HostTensor& x, u32 axis, kernels::ScanOptions options) {
  return by_lines(axis, [=](const Dims& start) {
    Results results = running_results(options.combine, x.line(axis, start), x.type());
    if (!options.exclusive) results.erase(results.begin());
    return results;
  });
}

Oracle sorted(const HostTensor& keys, const HostTensor& values, u32 axis, bool descending) {
  return by_lines(axis, [=](const Dims& start) {
    std::vector<std::tuple<bool, f64, std::size_t>> order;
    for (const f64 key : keys.line(axis, start)) {
      const f64 number = std::isnan(key) ? 0 : key;
      order.emplace_back(std::isnan(key) != descending, descending ? -number : number,
                         order.size());
    }
    std::ranges::sort(order);
    const Line line = values.line(axis, start);
    Results results;
    for (const auto& entry : order) results.push_back({line[std::get<2>(entry)]});
    return results;
  });
}

Oracle softmax(const HostTensor& x, u32 axis) {
  return by_lines(axis, [=](const Dims& start) {
    Results results;
    for (const f64 share : softmax_of(x.line(axis, start))) {
      results.push_back({share, 4 * sum_error(x.type()) * share});
    }
    return results;
  });
}

Oracle normalized(const HostTensor& x, const kernels::NormOptions& options, bool centres) {
  const auto rank = static_cast<int>(x.shape().size());
  const auto axis = static_cast<u32>((options.axis + rank) % rank);
  const OptionalTensor weight = on_host(options.weight), bias = on_host(options.bias);
  return by_lines(axis, [=, epsilon = options.epsilon](const Dims& start) {
    Line line = x.line(axis, start);
    const auto count = static_cast<f64>(line.size());
    // The second time takes away what rounding left of the mean.
    for (int pass = 0; centres && pass < 2; ++pass) {
      const f64 mean = sum_of(line, [&](f64 value) { return value / count; });
      for (f64& value : line) value -= mean;
    }
    const f64 spread = std::sqrt(dot(line, line, x.type()).value / count + epsilon);
    // The mean may stray by a share of the values' distance from it, however large it is itself.
    const f64 distance =
        centres ? sum_of(line, [](f64 value) { return std::abs(value); }) / count : 0;
    Results results;
    for (const f64 value : line) {
      const f64 scale = value_or(weight, {results.size()}, 1) / spread;
      results.push_back({value * scale + value_or(bias, {results.size()}, 0),
                         sum_error(x.type()) * std::abs(scale) * (std::abs(value) + distance)});
    }
    return results;
  });
}

Oracle product(const HostTensor& a, const HostTensor& b) {
  return {[=](const Dims& at) {
    return dot(a.line(a.shape().size() - 1, at), b.line(b.shape().size() - 2, at), a.type());
  }};
}

Oracle convolved(const HostTensor& images, const HostTensor& filters,
                 const kernels::ConvolutionOptions& options) {
  return {[=](const Dims& at) {
    Exact sum{0};
    for (u64 tap = 0; tap < filters.shape()[1] * filters.shape()[2]; ++tap) {
      const Dims weights{at[3], tap / filters.shape()[2], tap % filters.shape()[2], 0};
      Dims pixel = at;
      for (u32 i = 0; i < 2; ++i) {
        pixel[i + 1] = at[i + 1] * options.stride.at(i) + weights[i + 1] * options.dilation.at(i) -
                       options.padding.at(i);
      }
      if (pixel[1] >= images.shape()[1] || pixel[2] >= images.shape()[2]) continue;
      const Exact term = dot(images.line(3, pixel), filters.line(3, weights), images.type());
      sum = {sum.value + term.value, sum.slack + term.slack};
    }
    return sum;
  }};
}

Oracle finished(const Oracle& sums, const kernels::Epilogue& epilogue, f64 (*activation)(f64)) {
  const OptionalTensor a_scales = on_host(epilogue.a_scales), b_scales = on_host(epilogue.b_scales),
                       bias = on_host(epilogue.bias), residual = on_host(epilogue.residual);
  return {[=, scale = epilogue.scale](const Dims& at) {
    const Exact sum = sums.at(at);
    const f64 factor = scale * value_or(a_scales, at, 1) * value_or(b_scales, at, 1);
    const f64 inner = sum.value * factor + value_or(bias, at, 0);
    constexpr f64 steepest = 1.2;  // of the activations
    return Exact{
        (activation != nullptr ? activation(inner) : inner) + value_or(residual, at, 0),
        steepest * sum.slack * std::abs(factor) +
            sum_error(ElementType::f32) * (std::abs(inner) + std::abs(sum.value * factor))};
  }};
}

Oracle attended(const HostTensor& q, const HostTensor& k, const HostTensor& v,
                const kernels::AttentionOptions& options, Variant variant) {
  const f64 scale = options.scale ? f64{*options.scale} : 1 / std::sqrt(q.shape()[3]);
  return by_lines(3, [=](const Dims& start) {
    const u64 keys = k.shape()[2], later_queries = q.shape()[2] - 1 - start[2];
    const u64 seen = options.causal ? keys - std::min(later_queries, keys) : keys;
    const auto row = [&](const HostTensor& tensor, u64 key) {
      return tensor.line(3, {start[0], start[1] / (q.shape()[1] / k.shape()[1]), key, 0});
    };
    const Line query = q.line(3, start);
    Line scores;
    f64 score_slack = 0;
    const u64 oldest = seen - std::min(seen, variant.window);
    for (u64 key = oldest; key < seen; ++key) {
      const Exact product = dot(query, row(k, key), q.type());
      const f64 score = product.value * scale, cap = variant.cap;
      scores.push_back(cap != 0 ? cap * std::tanh(score / cap) : score);
      score_slack =
          std::max(score_slack, product.slack * scale +
                                    (cap != 0 ? variant.function_error * std::abs(score) : 0));
    }
    // A matrix unit takes the weights in the type of the values.
    const f64 error =
        2 * score_slack + sum_error(v.type()) + rounding_of(v.type()) + 2 * variant.function_error;
    const Line weights = softmax_of(scores);
    Results results(query.size(), {0});
    for (u64 key = 0; key < weights.size(); ++key) {
      const Line values = row(v, oldest + key);
      for (std::size_t i = 0; i < values.size(); ++i) {
        results[i].value += weights[key] * values[i];
        results[i].slack += error * std::abs(weights[key] * values[i]);
      }
    }
    return results;
  });
}

f64 gelu(f64 x) { return 0.5 * x * (1 + std::erf(x / std::sqrt(2.0))); }

}  // namespace cubist::oracle
