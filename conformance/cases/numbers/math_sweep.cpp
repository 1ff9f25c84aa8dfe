// Every function of one f32, on every f32. MPFR would take days, so the device finds the worst
// input of each block by comparing with the f64 function. MPFR then measures those inputs, and must
// agree.
#include "harness/math_errors.hpp"

#include <bit>
#include <cstdlib>

namespace cubist::conformance::math {
namespace {

constexpr u64 float_count = u64{1} << 32;
constexpr u32 block_size = 1U << 20;
constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double smallest_normal = std::numeric_limits<f32>::min();
constexpr double overflow = 0x1p128;

/// As `error_in_ulp`.
F64 estimate_in_ulp(const F64& value, const F64& exact) {
  const F64 size = abs(exact);
  const F64 got = select(abs(value) == infinity, max(size, overflow), abs(value));
  const F64 binade = reinterpret<f64>(reinterpret<u64>(size) >> 52 << 52);
  const F64 error = abs(got - size) / clamp(binade, smallest_normal, overflow / 2) * 0x1p23;

  const Bool signs_differ = (reinterpret<i64>(value) ^ reinterpret<i64>(exact)) < 0;
  const Bool are_nans = is_nan(value) & is_nan(exact);
  const Bool is_right = are_nans | ((value == exact) & !signs_differ);
  return select(is_right, 0, select(signs_differ | is_nan(error), infinity, error));
}

/// As `fast_error`.
F64 estimate_fast(Takes takes, const F64& x, const F64& value, const F64& exact) {
  constexpr double largest = std::numeric_limits<f32>::max();
  const auto is_within = [](const F64& number, double limit) {
    return (abs(number) >= smallest_normal) & (abs(number) <= limit);
  };
  const Bool is_bounded =
      is_within(x, takes == Takes::angle ? widest_fast_angle : largest) & is_within(exact, largest);
  const F64 error = abs(clamp(value, -overflow, overflow) - exact) / max(abs(exact), 1);
  return select(is_bounded, select(is_nan(error), infinity, error), 0);
}

/// A record has an input in its low half, and above it 1 plus the bits of its error.
void find_worst(u32 function, Mode mode, U32 step, Slice<u64> records) {
  const U32 bits = absolute_pos() * step;
  const F32 x = reinterpret<f32>(bits);
  const F64 value(call<f32>(function, mode, {x, 0, 0}));
  const F64 exact = call<f64>(function, Mode::accurate, {F64(x), 0, 0});
  const F32 error(mode == Mode::fast
                      ? estimate_fast(functions()[function].takes, F64(x), value, exact)
                      : estimate_in_ulp(value, exact));
  if (!capabilities().keeps_f32_subnormals) {
    // The cases with chosen values cover what may be flushed.
    If ((bits & 0x7f80'0000) == 0 || abs(exact) < smallest_normal * 1.001) Terminate();
  }
  const U64 score(reinterpret<u32>(error) + 1);
  const auto record = records.atomic(bits / block_size);
  If (score > record.load() >> 32) {
    record.fetch_max(score << 32 | U64(bits));
  }
}

/// With CUBIST_SWEEP_STEP=n, only every nth f32 is tried.
u32 sweep_step() {
  const char* text = std::getenv("CUBIST_SWEEP_STEP");
  const u64 step = text == nullptr ? 1 : std::strtoull(text, nullptr, 10);
  INFO("CUBIST_SWEEP_STEP must be a whole number from 1 to " << block_size);
  REQUIRE((step >= 1 && step <= block_size));
  return static_cast<u32>(step);
}

Worst sweep(const Function& function, Mode mode, double limit) {
  const u32 step = sweep_step();
  const Buffer<u64> found = device().zeros<u64>(float_count / block_size);
  device().launch<find_worst>(units((float_count + step - 1) / step), number_of(function), mode,
                              step, found);
  std::vector<u64> records = found.read();
  if (!limits().keeps_f32_subnormals) std::erase(records, 0);
  REQUIRE(!records.empty());
  std::vector<Sample> samples;
  for (const u64 record : records) {
    samples.push_back({std::bit_cast<f32>(static_cast<u32>(record))});
  }

  constexpr Format format = format_of<f32>();
  const std::vector<double> values = evaluate<f32>(function, mode, samples);
  const std::vector<long double> exact = exact_values(function, format, samples);
  Worst worst;
  u32 blocks_in_doubt = 0;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const double error = mode == Mode::fast ? fast_error(function, samples[i], values[i], exact[i])
                                            : error_in_ulp(format, values[i], exact[i]);
    worst.consider({error, samples[i], values[i], exact[i]});
    const auto estimate = std::bit_cast<f32>(static_cast<u32>(records[i] >> 32) - 1);
    if (estimate != error && !(std::abs(estimate - error) < limit / 1000)) ++blocks_in_doubt;
  }
  INFO(worst.describe(function));
  CHECK(blocks_in_doubt == 0);
  CHECK(worst.error <= limit);
  return worst;
}

TEST_CASE("math functions on every f32", "[.][sweep]") {
  require_type<f64>();
  for (const Function& function : functions()) {
    if (!function.is_unary()) continue;
    const Worst worst = sweep(function, Mode::accurate, bound);
    testing::note_error(function.name, "f32", worst.error);
    fmt::print("{:.3f} ULP: {}\n", worst.error, worst.describe(function));
  }
}

TEST_CASE("fast math functions on every f32", "[.][sweep]") {
  require_type<f64>();
  for (const Function& function : functions()) {
    if (!function.is_unary()) continue;
    const Worst worst = sweep(function, Mode::fast, fast_bound);
    fmt::print("{:.4f} of the fast bound: {}\n", worst.error / fast_bound,
               worst.describe(function));
  }
}

}  // namespace
}  // namespace cubist::conformance::math
