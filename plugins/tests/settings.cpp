// The program's locale and float environment change no result, and stay as they were.
#include "scenario.hpp"

#include <bit>
#include <cfenv>
#include <clocale>
#include <cmath>
#include <locale>
#include <random>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace cubist::scenarios {
namespace {

struct FrenchNumbers : std::numpunct<char> {
  char do_decimal_point() const override { return ','; }
  char do_thousands_sep() const override { return ' '; }
  std::string do_grouping() const override { return "\3"; }
};

void become_french() {
  std::locale::global(std::locale(std::locale::classic(), new FrenchNumbers));
  if (std::setlocale(LC_ALL, "fr_FR.UTF-8") == nullptr) std::puts("the C locale is not French");
}

void report(Slice<f32> x) {
  const Slice<f32> staged = shared<f32>(2048, 0.25F);
  If (absolute_pos() == 0) println("{} and {}", staged[7] + 1234.25F, 1234567);
  x[absolute_pos()] = 1000.5F;
}

void french(const std::string& id) {
  become_french();
  const std::string point = std::localeconv()->decimal_point;
  const Device device = Device::open(id, Config::parse(R"({"memory": {"limit": "1.5 GiB"}})"));
  const Buffer<f32> x = device.zeros<f32>(1024);
  require(device.trace<report>(units(1024), x).find("1000.5") != std::string::npos);
  device.launch<report>(units(1024), x);
  require(x.read().back() == 1000.5F && std::localeconv()->decimal_point == point);
}

void french_launch(const std::string& id) {
  become_french();
  const Device device = Device::open(id);
  device.launch<add>(units(4), device.alloc<u32>(4), 1U);
}

/// The compiler must not do the arithmetic.
template <class T>
T hidden(T value) {
  const volatile T kept = value;
  return kept;
}

constexpr f32 tiny = 0x1p-130F;

void constants(Slice<f32> x, F32 inexact, F32 small, F32 huge, F32 nan) {
  x[0] = F32(hidden(0.7));
  x[1] = F32(0.1F) / 3.0F;
  x[2] = x[2] / 3.0F;
  x[3] = F32(hidden(tiny));
  x[4] = F32(1.0F) / 0.0F;
  x[5] = x[5] / x[5];
  x[6] = inexact;
  x[7] = small;
  x[8] = huge;
  x[9] = nan;
  println("tiny is {}", F32(x[10]));
}

std::vector<f32> results_on(const Device& device) {
  const Buffer<f32> x = device.upload<f32>({0, 0, 0.1F, 0, 0, 0, 0, 0, 0, 0, tiny});
  device.launch<constants>(units(1), x, hidden(0.7), hidden(tiny), hidden(1e300), hidden(NAN));
  return x.read();
}

/// Two candidates whose results, which are NaNs and infinities, the host compares.
void tune_with_check(const std::string& id) {
  const Device device = Device::open(
      id, Config::parse(R"({"tuning": {"check": true}, "memory": {"limit": "1.1 GB"}})"));
  const Buffer<f32> x = device.upload<f32>({INFINITY, NAN, tiny, 0x1p127F});
  const auto twice = [&] {
    device.launch([](Slice<f32> y) { y[absolute_pos()] *= 2.0F; }, units(4), x);
  };
  device.tune("twice", {}, {{"one", twice}, {"other", twice}});
}

u32 control_word() {
#ifdef __x86_64__
  return _mm_getcsr();
#else
  return static_cast<u32>(std::fegetround());
#endif
}

void odd_floats(const std::string& id) {
  // The standard library lengthens such a path with float arithmetic.
  setenv("XDG_CONFIG_HOME", "/nonexistent/folder", 1);
  std::fesetround(FE_UPWARD);
#ifdef __x86_64__
  _mm_setcsr(_mm_getcsr() | 0x8040);  // flushes subnormals, as -ffast-math does
#endif
  std::feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW);
  const u32 before = control_word();
  const std::vector<f32> odd = results_on(Device::open(id));
  tune_with_check(id);
  const bf16 narrow = hidden(tiny);
  const f32 wide = bf16::from_bits(hidden(u16{8}));
  require(control_word() == before && std::fetestexcept(FE_ALL_EXCEPT) == 0);

  std::fesetenv(FE_DFL_ENV);
  require(narrow.bits() == 8 && wide == tiny);
  const std::vector<f32> plain = results_on(Device::open(id, Config::parse("{}")));
  require(plain[0] == 0.7F && plain[6] == 0.7F);
  for (std::size_t i = 0; i < plain.size(); ++i) {
    std::fprintf(stderr, "%zu: %a, and then %a\n", i, odd[i], plain[i]);
    require(std::bit_cast<u32>(odd[i]) == std::bit_cast<u32>(plain[i]));
  }
}

/// Cubist's own conversions, which no mode affects, against the processor's.
void conversions(const std::string& /*id*/) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int i = 0; i < 200'000; ++i) {
    // Clearing bits makes ties, zeros, subnormals and infinities common.
    const u64 bits = random() & ~u64{0} << random() % 64;
    const auto single = std::bit_cast<f32>(static_cast<u32>(bits >> 32));
    require(std::bit_cast<u64>(sdk::to_double(single)) == std::bit_cast<u64>(f64{single}));
    const u64 near = std::bit_cast<u64>(f64{single}) ^ (random() >> 34 & ~u64{0} << random() % 30);
    for (const f64 wide : {std::bit_cast<f64>(bits), std::bit_cast<f64>(near)}) {
      require(std::bit_cast<u32>(sdk::to_float(wide)) ==
              std::bit_cast<u32>(static_cast<f32>(wide)));
    }
  }
}

constexpr std::array all{
    Scenario{"french", french, "1234.5 and 1234567"},
    Scenario{"conversions", conversions, "", "reference"},
    Scenario{"french_launch", french_launch, "", "cuda"},
    Scenario{"odd_floats", odd_floats, "tiny is 7.34684e-40\ntiny is 7.34684e-40"}};

}  // namespace

std::span<const Scenario> settings() { return all; }

}  // namespace cubist::scenarios
