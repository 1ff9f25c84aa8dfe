// Runs a kernel whose name and format would break out of any quotes, and writes its IR to a file.
#include <cubist/cubist.hpp>

#include <cstdio>
#include <fstream>

using namespace cubist;

namespace {

template <char... Name>
void odd(Slice<u32> x) {
  println("\"); trap; // %s %n \\ </pre> {{}} {}", x[0]);
}

}  // namespace

int main() try {
  const Device device = Device::select();
  const Buffer<u32> x = device.upload<u32>({7});
  constexpr auto kernel = odd<'"', '\\', '<', '&', '{'>;
  std::ofstream("odd.ir") << device.trace<kernel>(units(1), x);
  device.launch<kernel>(units(1), x);
  device.wait();
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
