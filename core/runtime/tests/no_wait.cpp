// What a kernel says must show even if the program never waits.
#include <cubist/cubist.hpp>

using namespace cubist;

int main() {  // NOLINT(bugprone-exception-escape): that fails the test, with its message
  const auto kernel = [] {
    println("unit {} printed", absolute_pos());
    Assert(absolute_pos() > 0);
  };
  Device::select().launch(kernel, units(1));
}
