// How Cubist is spelled: a whole program, which exits 0 on every device.
#include <cubist/cubist.hpp>

#include <cmath>
#include <cstdio>
#include <vector>

using namespace cubist;

// A helper is an ordinary function. T is a scalar or a Vec, and literals adopt its type.
template <class T>
Val<T> gelu(Val<T> x) {
  return 0.5f * x * (1.0f + erf(x * 0.70710678f));
}

// A kernel is an ordinary function too. The vector width is chosen at launch.
template <class T>
void gelu_array(Slice<const T> in, Slice<T> out) {
  U32 i = absolute_pos();
  If (i < out.len()) {
    out[i] = gelu(in[i]);
  }
}

// Device types (F32) are run-time arguments. Plain C++ types (bool) specialise the kernel.
void scale(Slice<f32> x, F32 factor, bool negate) {
  auto value = x[absolute_pos()];  // a copy, as `auto` always makes
  value *= factor;
  if (negate) value = -value;
  x[absolute_pos()] = value;
}

void control_flow(Slice<const i32> in, Slice<i32> out) {
  If (absolute_pos() > 0) {
    Terminate();  // ends this unit
  }
  I32 sum = 0;
  for (U32 i : range(in.len())) {  // also range(begin, end) and range(begin, end, step)
    If (in[i] < 0 && i > 0) {      // && and || short-circuit
      Continue();
    } else If (in[i] == 0) {
      Break();
    } else {
      sum += in[i];
    }
  }
  I32 halvings = 0;
  While (sum > 1) {
    sum >>= 1;
    halvings += 1;
  }
  out[0] = select(halvings > 0, halvings, -1);
}

// cube_dim() and plane_dim() are plain numbers while the kernel is traced.
void total(Slice<const u32> in, Slice<u32> out) {
  Slice<u32> partial = shared<u32>(cube_dim() / plane_dim());
  U32 sum = plane_sum(in[absolute_pos()]);  // a read past the end gives 0
  If (unit_pos_plane() == 0) {
    partial[plane_pos()] = sum;
  }
  sync_cube();
  If (unit_pos() < partial.len()) {
    out.atomic(0).fetch_add(partial[unit_pos()]);
  }
}

void cells_and_casts(Slice<u32> out) {
  Cell<u32> cell(1);
  const Cell<u32> alias = cell;  // copies of a Cell share one variable; copies of a Val do not
  U32 before = cell.read();
  alias.store(2);

  Cell<Vec<u8>> bytes(reinterpret<Vec<u8>>(U32(0x04030201)));  // four lanes
  bytes.insert(0, bytes.extract(3));

  Slice<u32> scratch = local<u32>(2);
  Slice<const u32> table = constant<u32>({10, 20, 30});
  scratch[1] = table[cell.read()];

  out[0] = before;
  out[1] = scratch[1];
  out[2] = reinterpret<u32>(bytes.consume());
  out[3] = cast<u32>(cast<f32>(cast<f16>(F32(2049.0f))));
}

void shift_right(Tensor<const f32> in, Tensor<f32> out) {
  View<const f32, 2> from = in.view<2>();
  View<f32, 2> to = out.view<2>();
  U32 row = absolute_pos_y(), column = absolute_pos_x();
  to.write_checked({row, column}, from.read_masked({row, column - 1}, -1.0f));
}

int main() {  // NOLINT(bugprone-exception-escape): that fails the test, with its message
  int failures = 0;
  auto expect = [&](bool holds, const char* what) {
    if (!holds) std::printf("failed: %s\n", what);
    failures += !holds;
  };

  Device device = Device::select();  // as the configuration says; Device::open("cpu:0") names one

  Buffer<f32> x = device.upload<f32>({-1, 0, 1, 5});
  Buffer<f32> y = device.alloc<f32>(x.size());
  device.launch<gelu_array<Vec<f32>>>(units(1), x.vectorized(4), y.vectorized(4));
  expect(std::abs(y.read()[2] - 0.8413447f) < 1e-6f, "gelu");

  device.launch<scale>(units(2), x.slice(2, 2), 2.0f, true);  // slice(offset, count)
  expect(x.read() == std::vector<f32>{-1, 0, -2, -10}, "scale");

  Buffer<i32> steps = device.zeros<i32>(1);
  device.launch<control_flow>(units(8), device.upload<i32>({5, -9, 11, 0, 99}), steps);
  expect(steps.read()[0] == 4, "control flow");

  Buffer<u32> sum = device.zeros<u32>(1);
  Grid grid{.cube_count = {8}, .cube_dim = {128}};
  device.launch<total>(grid, device.upload(std::vector<u32>(1000, 3)), sum);
  expect(sum.read()[0] == 3000, "total");

  Buffer<u32> words = device.zeros<u32>(4);
  device.launch<cells_and_casts>(units(1), words);
  expect(words.read() == std::vector<u32>{1, 30, 0x04030204, 2048}, "cells and casts");

  Buffer<f32> matrix = device.upload<f32>({1, 2, 3, 4, 5, 6});
  Buffer<f32> shifted = device.zeros<f32>(6);
  device.launch<shift_right>(Grid{.cube_count = {1, 1}, .cube_dim = {8, 8}},
                             matrix.tensor({2, 3}).permute({1, 0}), shifted.tensor({3, 2}));
  expect(shifted.read() == std::vector<f32>{-1, 1, -1, 2, -1, 3}, "views");

  try {
    Buffer<u8> too_large = device.alloc<u8>(std::size_t{1} << 50);
    expect(false, "allocation refused");
  } catch (const Error& error) {
    expect(error.code() == ErrorCode::out_of_memory, error.what());
  }
  device.wait();  // the device is still usable
  return failures;
}
