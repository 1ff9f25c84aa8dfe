// Past each limit of docs/runtime.md comes an error, and not a crash.
#include "ir/text.hpp"
#include "runtime/os/files.hpp"
#include "testing.hpp"

#include <cubist/cubist.hpp>

namespace cubist {
namespace {

using testing::check_error;

template <auto Kernel>
u32 result_of(u32 size) {
  const Device device = Device::open("cpu", Config::parse(R"({"cache": false})"));
  const Buffer<u32> x = device.upload<u32>({1});
  device.launch<Kernel>(units(1), x, size);
  return x.read()[0];
}

void count_up(Slice<u32> x, u32 count) {
  U32 sum = x[0];
  for (u32 i = 0; i < count; ++i) sum += 1;
  x[0] = sum;
}

void nest(Slice<u32> x, u32 depth) {
  If (x[0] < 1000) {
    x[0] += 1;
    if (depth > 1) nest(x, depth - 1);
  }
}

void skip_often(Slice<u32> x, u32 count) {
  for (const U32& turn : range(x[0])) {
    for (u32 i = 0; i < count; ++i) {
      If (x[0] == turn) {
        Continue({.past_plain_loops = true});
      }
      x[0] += 1;
    }
  }
}

TEST_CASE("the limit on ops") {
  CHECK(result_of<count_up>(20'000) == 20'001);
  check_error(ErrorCode::unsupported, {__FILE__, "more than 1000000 ops", "range(n)"},
              [] { result_of<count_up>(UINT32_MAX); });
  std::string text = "cubist-ir 1\nkernel \"long\" cube=1\n{\n";
  for (u32 i = 0; i <= ir::max_ops; ++i) text += "sync_cube\n";
  check_error(ErrorCode::unsupported, {"long.ir:1000004", "more than 1000000 ops"},
              [&] { ir::parse(text, "long.ir"); });
}

TEST_CASE("the limit on nesting") {
  CHECK(result_of<nest>(250) == 251);
  check_error(ErrorCode::unsupported, {__FILE__, "nest deeper than 256"},
              [] { result_of<nest>(UINT32_MAX); });
  CHECK(result_of<skip_often>(250) == 251);
  check_error(ErrorCode::unsupported, {__FILE__, "nest deeper than 512", "Continue()"},
              [] { result_of<skip_often>(20'000); });
}

TEST_CASE("the limits on files") {
  check_error(ErrorCode::invalid_config, {"/dev/zero", "larger than 1 MiB"},
              [] { Config::load("/dev/zero"); });
  check_error(ErrorCode::invalid_argument, {"/dev/zero", "larger than 256 MiB"}, [] {
    runtime::read_file("/dev/zero", ErrorCode::invalid_argument, runtime::max_ir_bytes);
  });
}

}  // namespace
}  // namespace cubist
