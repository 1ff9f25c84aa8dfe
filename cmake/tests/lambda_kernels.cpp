// Compiled twice, as the two files of one program. Their lambdas have the same names, so a symbol
// that is made from a lambda's name must stay inside its file.
#include <cubist/cubist.hpp>

using namespace cubist;

u32 other_file();

namespace {

const auto at_file_scope = [](Slice<u32> out) { out[0] += 100 * FILE_NUMBER; };

u32 this_file() {
  const Device device = Device::open("cpu");
  const Buffer<u32> out = device.zeros<u32>(1);
  device.launch([](Slice<u32> sum) { sum[0] += FILE_NUMBER; }, units(1), out);
  device.launch<[](Slice<u32> sum) { sum[0] += 10 * FILE_NUMBER; }>(units(1), out);
  device.launch(at_file_scope, units(1), out);
  return out.read()[0];
}

}  // namespace

#if FILE_NUMBER == 1
u32 other_file() { return this_file(); }
#else
int main() { return other_file() == 111 && this_file() == 222 ? 0 : 1; }
#endif
