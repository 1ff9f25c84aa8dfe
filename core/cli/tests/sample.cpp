// Prints the IR of a kernel that has an op of every family.
#include <cubist/cubist.hpp>

#include <cstdio>

using namespace cubist;

namespace {

template <class T>
void mix(const U32& i, Slice<f32> out) {
  Slice<T> tile = shared<T>(64), own = local<T>(8, 1);
  tile[i] = Val<T>(out[i]) / own[i] % constant<T>({3, 5})[i];
  sync_cube();
  If (tile[i ^ 1] > 2) {
    out.atomic(0).fetch_max(F32(plane_sum(abs(tile[i])) + plane_shuffle_up(min(tile[i], 9), 1)));
  }
}

void sample(Slice<const Vec<f32>> in, Slice<f32> out) {
  for (U32 i : range(unit_pos(), in.len(), cube_dim())) {
    out.vectorized(4)[i] = erf(in[i]) * log(in[i]) + sqrt(tanh(in[i]));
    mix<i8>(i, out);
    mix<u64>(i, out);
    mix<f64>(i, out);
  }
}

}  // namespace

int main() {
  try {
    const Buffer<f32> none;
    const Grid grid{.cube_dim = {64}};
    std::puts(Device::open("cpu").trace<sample>(grid, none.vectorized(4), none).c_str());
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
