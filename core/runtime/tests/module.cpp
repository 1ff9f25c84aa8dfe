// Built twice, so that two modules give the same names to different things.
#include <cubist/cubist.hpp>

using namespace cubist;

struct Amounts {
  u32 each[NUMBER];
};

void step(Slice<u32> x, Val<Amounts> amounts) {
  x[0] = 10 * NUMBER + amounts.field(&Amounts::each).field(NUMBER - 1);
}

U32 own_number() { return NUMBER; }

struct Amount : AnyFloat<> {};

void add_number(Slice<Amount> x) { x[0] += NUMBER; }

extern "C" {

void* own_kernel() { return reinterpret_cast<void*>(add_number); }

u32 run_step(const Device& device) {
  const Buffer<u32> x = device.zeros<u32>(1);
  Amounts amounts{};
  amounts.each[NUMBER - 1] = NUMBER;
  device.launch<step>(units(1), x, amounts);
  return x.read()[0];
}

void* own_function() { return reinterpret_cast<void*>(own_number); }
}
