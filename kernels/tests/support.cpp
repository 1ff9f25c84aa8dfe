#include "support.hpp"

#include "candidates.hpp"
#include "cases.hpp"

#include <fmt/ranges.h>

#include <cmath>
#include <map>
#include <random>

namespace cubist::kernels::test {
namespace {

constexpr u8 pattern = 0x7b;

std::vector<u8> memory_of(const AnyTensorBuffer& tensor) {
  return tensor.buffer().reinterpret(E::u8).as<u8>().read();
}

bool has_clean_gaps(const AnyTensorBuffer& tensor) {
  std::vector<u8> bytes = memory_of(tensor);
  const Dims shape = tensor.shape(), strides = tensor.strides();
  for (u64 i = 0; i < tensor.size(); ++i) {
    const Dims at = oracle::coordinates_of(i, shape);
    const u64 position = std::inner_product(at.begin(), at.end(), strides.begin(), u64{0});
    std::fill_n(&bytes[position * size_of(tensor.type())], size_of(tensor.type()), pattern);
  }
  return bytes == std::vector(bytes.size(), pattern);
}

}  // namespace

const Device& device() {
  static const Device selected = Device::select();
  return selected;
}

bool has(ElementType type) {
  return type != E::f64 || device().info().capabilities.has(Feature::float64);
}

std::string text(const Sample& sample) {
  constexpr std::array orders{"rows", "columns", "gaps"};
  return fmt::format("{} {{{}}} in {}", sdk::info(sample.type).name, fmt::join(sample.shape, ", "),
                     orders.at(static_cast<std::size_t>(sample.order)));
}

AnyTensorBuffer blank(const Sample& sample) {
  const u32 rank = sample.shape.size();
  const bool has_gaps = sample.order == Order::gaps;
  Dims strides = sample.shape;
  u64 count = has_gaps ? 2 : 1;
  for (u32 back = 1; back <= rank; ++back) {
    const bool swaps = sample.order == Order::columns && rank > 1 && back <= 2;
    const u32 axis = rank - (swaps ? 3 - back : back);
    strides[axis] = count;
    count = count * sample.shape[axis] + has_gaps;
  }
  const AnyBuffer memory = device().alloc(sample.type, count + has_gaps);
  const std::vector<u8> bytes(memory.size() * size_of(sample.type), pattern);
  memory.write(std::as_bytes(std::span(bytes)));
  return memory.slice(has_gaps, count).tensor(sample.shape, strides);
}

AnyTensorBuffer random(const Sample& sample, f64 low, f64 high) {
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a failure must come again
  static std::mt19937_64 engine(1);
  const bool is_float = sdk::Type(sample.type).is_float();
  std::uniform_real_distribution<f64> uniform(low, is_float ? high : high + 1);
  const AnyTensorBuffer made = blank(sample);
  oracle::write(made, [&] { return is_float ? uniform(engine) : std::floor(uniform(engine)); });
  return made;
}

AnyTensorBuffer tensor_of(const Sample& sample, const std::vector<f64>& values) {
  const AnyTensorBuffer made = blank(sample);
  REQUIRE(made.size() == values.size());
  oracle::write(made, [next = values.begin()]() mutable { return *next++; });
  return made;
}

void check(const AnyTensorBuffer& out, const oracle::Oracle& oracle) {
  const std::string wrong = oracle::mismatch(out, oracle);
  INFO(wrong);
  CHECK(wrong.empty());
  if (out.buffer().size() > out.size()) CHECK(has_clean_gaps(out));
}

void for_each_kernel(const std::function<void()>& work) {
  static std::size_t number = 0;
  const auto run = [&] {
    INFO("candidate " << number++);
    CHECK_NOTHROW(work());
  };
  const char* period = std::getenv("CUBIST_SAMPLE");
  if (period == nullptr) {
    number = 0;
    return for_each_candidate(run);
  }
  static std::map<std::string, u64> jobs_by_case;
  if (jobs_by_case[testing::current_case()]++ % std::stoul(period) == 0) {
    with_candidate(number, run);
  }
}

void check(const Sample& out, const oracle::Oracle& oracle,
           const std::function<void(const AnyTensorBuffer&)>& run) {
  INFO("out is " << text(out));
  for_each_kernel([&] {
    const AnyTensorBuffer made = blank(out);
    run(made);
    check(made, oracle);
  });
}

void check_refused(std::initializer_list<std::string_view> parts,
                   const std::function<void()>& action) {
  testing::check_error(ErrorCode::invalid_argument, parts, action);
}

}  // namespace cubist::kernels::test
