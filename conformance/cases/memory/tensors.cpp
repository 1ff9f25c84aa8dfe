// Tensors, on the host and as parameters.
#include "harness/harness.hpp"

namespace cubist::conformance {
namespace {

using Words = std::vector<u32>;

constexpr ErrorCode invalid = ErrorCode::invalid_argument;

TensorBuffer<u32> counted(const Dims& shape) {
  const u64 count = std::accumulate(shape.begin(), shape.end(), u64{1}, std::multiplies());
  return device().upload(counting(count)).tensor(shape);
}

template <class T>
void copy_linear(Tensor<const T> in, Tensor<T> out) {
  out.linear()[absolute_pos()] = in.linear()[absolute_pos()];
}

/// At any rank, by the shape and the strides alone.
void gather_by_strides(Tensor<const u32> in, Slice<u32> out) {
  U32 rest = absolute_pos(), position;
  for (u32 axis = in.rank(); axis-- > 0;) {
    position += rest % in.shape(axis) * in.stride(axis);
    rest /= in.shape(axis);
  }
  If (absolute_pos() < in.len()) out[absolute_pos()] = in.as_slice()[position];
}

/// Checks what the host and two kinds of kernel find in a tensor.
void check_elements(const TensorBuffer<u32>& tensor, const Dims& shape, const Words& elements) {
  CHECK(tensor.shape() == shape);
  CHECK(tensor.size() == elements.size());
  CHECK(tensor.read() == elements);
  const Output<u32> linear(elements.size() + 3), strided(elements.size());
  const Grid grid = units(elements.size() + 3);
  device().launch<copy_linear<u32>>(grid, tensor, linear.buffer());
  device().launch<gather_by_strides>(grid, tensor, strided.buffer());
  Words padded = elements;
  padded.resize(elements.size() + 3);
  CHECK(linear.read() == padded);
  CHECK(strided.read() == elements);
}

TEST_CASE("tensors are permuted, sliced and broadcast in place", "[tensors]") {
  const TensorBuffer<u32> matrix = counted({2, 3}), cube = counted({2, 3, 4});
  CHECK(cube.rank() == 3);
  CHECK(cube.strides() == Dims{12, 4, 1});
  CHECK(cube.is_contiguous());
  CHECK_FALSE(matrix.permute({1, 0}).is_contiguous());
  CHECK(cube.slice(0, 1, 1).permute({1, 0, 2}).is_contiguous());
  CHECK(cube.slice({1, 1, 1}, {1, 2, 2}).buffer().read() == counting(6, 17U));

  check_elements(matrix, {2, 3}, counting(6));
  check_elements(matrix.permute({1, 0}), {3, 2}, {0, 3, 1, 4, 2, 5});
  check_elements(cube.slice({1, 1, 1}, {1, 2, 2}), {1, 2, 2}, {17, 18, 21, 22});
  check_elements(cube.slice(2, 1, 2, 2).slice(1, 0, 2).permute({2, 0, 1}), {2, 2, 2},
                 {1, 5, 13, 17, 3, 7, 15, 19});
  check_elements(counted({2, 1}).broadcast({2, 2, 3}), {2, 2, 3},
                 {0, 0, 0, 1, 1, 1, 0, 0, 0, 1, 1, 1});
  check_elements(matrix.buffer().tensor({3, 3}, {1, 1}), {3, 3}, {0, 1, 2, 1, 2, 3, 2, 3, 4});
}

TEST_CASE("tensors of rank 0 and 8, and empty ones, work", "[tensors]") {
  check_elements(device().upload<u32>({7}).tensor({}), {}, {7});
  check_elements(counted({2, 3}).slice(1, 3, 0), {2, 0}, {});
  check_elements(TensorBuffer<u32>(), {0}, {});
  const Dims twos = Words(max_rank, 2);
  Words reversed(256);
  for (u32 i = 0; i < 256; ++i) {
    for (u32 bit = 0; bit < 8; ++bit) reversed[i] |= (i >> bit & 1) << (7 - bit);
  }
  check_elements(counted(twos).permute({7, 6, 5, 4, 3, 2, 1, 0}), twos, reversed);
}

TEST_CASE("a tensor is reshaped wherever strides can say it", "[tensors]") {
  const TensorBuffer<u32> rows = counted({2, 3, 6}).slice(2, 1, 4);
  for (const Dims& shape : {Dims{6, 4}, Dims{1, 3, 2, 1, 2, 2, 1}}) {
    check_elements(rows.reshape(shape), shape, rows.read());
  }
  CHECK(rows.reshape({3, 2, 2, 2}).strides() == Dims{12, 6, 2, 1});
  CHECK(counted({1}).broadcast({4, 6}).reshape({3, 8}).strides() == Dims{0, 0});
  for (const Dims& shape : {Dims{24}, Dims{8, 3}, Dims{3, 8}}) {
    check_error(invalid, {"no strides", "copy it"}, [&] { rows.reshape(shape); });
  }
  check_error(invalid, {"reshape({5, 5})", "24 elements"}, [&] { rows.reshape({5, 5}); });
}

TEST_CASE("a write to a tensor leaves its gaps alone", "[tensors]") {
  const Buffer<u32> memory = device().alloc<u32>(12, 9);
  const TensorBuffer<u32> box = memory.tensor({3, 4}).slice({1, 1}, {2, 2}).permute({1, 0});
  box.write({1, 2, 3, 4});
  CHECK(memory.read() == Words{9, 9, 9, 9, 9, 1, 3, 9, 9, 2, 4, 9});
  device().launch<copy_linear<u32>>(units(50), device().upload(counting(50, 5U)), box);
  CHECK(memory.read() == Words{9, 9, 9, 9, 9, 5, 7, 9, 9, 6, 8, 9});

  const TensorBuffer<bool> flags = device().alloc_pitched<bool>({2, 2});
  flags.write(std::vector{true, false, false, true});
  CHECK(flags.read() == std::vector{true, false, false, true});
}

TEST_CASE("a pitched tensor has aligned rows", "[tensors]") {
  CHECK(device().alloc_pitched<u8>({4, 3}).strides() == Dims{16, 1});
  CHECK(device().alloc_pitched<f32>({4, 9}).strides() == Dims{16, 1});
  CHECK(device().alloc_pitched(ElementType::f16, {2, 3, 130}).strides() == Dims{576, 192, 1});
  CHECK(device().alloc_pitched<f32>({4, 64}).is_contiguous());
  CHECK(device().alloc_pitched<f32>({0, 5}).empty());
  CHECK(device().alloc_tensor<f32>({4, 9}).strides() == Dims{9, 1});

  const TensorBuffer<u32> pitched = device().alloc_pitched<u32>({3, 5, 37});
  device().launch<copy_linear<u32>>(units(pitched.size()), counted({555}), pitched);
  check_elements(pitched, {3, 5, 37}, counting(555));
}

TEST_CASE("a tensor takes the widest vectors that its layout allows", "[tensors]") {
  const TensorBuffer<u32> whole = counted({3, 24});
  CHECK(whole.widest_vector() == 8);
  CHECK(whole.widest_vector(6) == 4);
  CHECK(whole.slice(1, 0, 16).widest_vector() == 8);
  CHECK(whole.slice({0, 0}, {1, 16}).widest_vector() == 16);
  CHECK(whole.slice(1, 0, 6).widest_vector() == 2);
  CHECK(whole.permute({1, 0}).widest_vector() == 1);
  CHECK(counted({1}).broadcast({8}).widest_vector() == 1);
  CHECK(counted({4}).broadcast({3, 4}).widest_vector() == 4);

  const TensorBuffer<u32> unaligned = whole.slice(1, 1, 12);
  const TensorBuffer<Vec<u32>> vectors = unaligned.vectorized(unaligned.widest_vector());
  CHECK(vectors.shape() == Dims{3, 3});
  CHECK(vectors.strides() == Dims{6, 1});
  CHECK(vectors.vectorized(2).strides() == Dims{12, 1});
  CHECK(vectors.permute({1, 0}).slice(0, 0, 1).read() ==
        Words{1, 2, 3, 4, 25, 26, 27, 28, 49, 50, 51, 52});
  const Output<u32> out(36);
  device().launch<copy_linear<Vec<u32>>>(units(9), vectors, out.buffer().vectorized(4));
  CHECK(out.read() == unaligned.read());

  check_error(invalid, {"extent 12", "use width 4"}, [&] { unaligned.vectorized(8); });
  check_error(invalid, {"stride 24 of axis 0", "use width 8"},
              [&] { whole.slice(1, 0, 16).vectorized(16); });
  check_error(invalid, {"stride 24, and not 1"}, [&] { whole.permute({1, 0}).vectorized(2); });
  check_error(invalid, {"power of two"}, [&] { whole.vectorized(3); });
}

TEST_CASE("a tensor's element type may be picked at run time", "[tensors]") {
  const AnyTensorBuffer in = device().upload<i16>({1, 2, 3, 4, 5, 6}).tensor({2, 3});
  const AnyTensorBuffer out = device().alloc_pitched(in.type(), {3, 2});
  device().launch<copy_linear<AnyNumber<>>>(units(6), in.permute({1, 0}), out);
  CHECK(out.as<i16>().read() == std::vector<i16>{1, 4, 2, 5, 3, 6});
  CHECK(out.vectorized(2).as<i16>().shape() == Dims{3, 2});
  check_error(invalid, {"f32 is needed", "i16"}, [&] { out.as<f32>(); });
  check_error(invalid, {"argument 1 holds i16"},
              [&] { device().launch<copy_linear<f32>>(units(1), in, out); });
}

TEST_CASE("a tensor's shape does not specialise a kernel, and its rank does", "[tensors]") {
  const auto loaded = [] {
    return device().kernel_counts().compiled + device().kernel_counts().from_disk;
  };
  const auto kernel = [](Tensor<const u32> in, Slice<u32> out) {
    out[0] = in.shape(0) * 100 + in.rank();
  };
  const Output<u32> out(1);
  const u64 before = loaded();
  for (const Dims& shape : {Dims{2, 3}, Dims{7, 5}, Dims{4, 2, 2}, Dims{9, 1}}) {
    device().launch(kernel, units(1), counted(shape), out.buffer());
    CHECK(out.read()[0] == shape[0] * 100 + shape.size());
  }
  CHECK(loaded() == before + 2);
}

TEST_CASE("a device value may name a tensor's axis", "[tensors]") {
  const auto kernel = [](Tensor<const u32> in, Slice<u32> out) {
    const I32 axis = I32(absolute_pos()) - 1;
    out[absolute_pos()] = in.shape(axis) * 100 + in.stride(axis);
  };
  const Output<u32> out(5);
  device().launch(kernel, units(5), counted({2, 3, 4}), out.buffer());
  CHECK(out.read() == Words{0, 212, 304, 401, 0});
}

TEST_CASE("a tensor may have more than 2^32 elements", "[tensors]") {
  constexpr u64 rows = (u64{1} << 32) + 7;
  const TensorBuffer<u32> huge = counted({3}).broadcast({rows, 3});
  const auto kernel = [](Tensor<const u32> in, Slice<u64> out) {
    const View<const u32, 2> view = in.view<2>();
    out[0] = in.len64();
    out[1] = view.len64();
    out[2] = U64(in.linear().read(in.len64() - 2));
    out[3] = U64(view.read_masked({in.shape64(0) - 1, in.shape(1) - 1}, 9));
    out[4] = U64(view.read_masked({in.shape64(0), 2}, 9));
    out[5] = U64(view.read_masked({I32(-1), 2}, 9));
  };
  const Output<u64> out(6);
  device().launch(kernel, units(1), huge, out.buffer());
  CHECK(out.read() == std::vector<u64>{3 * rows, 3 * rows, 1, 2, 9, 9});

  const auto check_refused = [&](std::string_view cure, auto narrow) {
    check_error(invalid, {"tensors.cpp", cure}, [&] { device().launch(narrow, units(1), huge); });
  };
  check_refused("shape64()", [](Tensor<const u32> in) { in.shape(0); });
  check_refused("len64()", [](Tensor<const u32> in) { in.len(); });
  check_refused("len64()", [](View<const u32, 2> in) { in.len(); });
  check_refused("on the host", [](View<const u32, 2> in) { in.slice({0, 0}, {1, 1}); });
}

TEST_CASE("a tensor may reach over more than 4 GiB", "[tensors]") {
  constexpr u64 far = (u64{1} << 32) + 8;
  if (device().info().max_allocation_bytes < far + 4) {
    check_error(ErrorCode::out_of_memory, {"allocating"}, [] { device().alloc<u8>(far + 4); });
    return;
  }
  const Buffer<u8> large = device().alloc<u8>(far + 4);
  large.slice(0, 12).fill(0);
  const auto kernel = [](Tensor<u8> bytes) {
    const U32 i = absolute_pos();
    bytes.linear()[i] = U8(i);
    bytes.view<2>().permute({1, 0})[{i % 4, i / 4}] += 10;
  };
  const TensorBuffer<u8> tensor = large.tensor({2, 4}, {far, 1});
  device().launch(kernel, units(8), tensor);
  CHECK(large.slice(0, 12).read() == std::vector<u8>{10, 11, 12, 13, 0, 0, 0, 0, 0, 0, 0, 0});
  CHECK(large.slice(far, 4).read() == std::vector<u8>{14, 15, 16, 17});
  check_error(invalid, {"stride64()"}, [&] {
    device().launch([](Tensor<u8> bytes) { bytes.stride(0); }, units(1), tensor);
  });
}

TEST_CASE("bad shapes, strides and axes are refused", "[tensors]") {
  const TensorBuffer<u32> matrix = counted({2, 3});
  const Buffer<u32> memory = matrix.buffer();
  constexpr u64 half = u64{1} << 63;
  check_error(invalid, {"tensor({2, 2})", "buffer 6"}, [&] { memory.tensor({2, 2}); });
  check_error(invalid, {"0 or more", "-2"}, [&] { memory.tensor({-2, -3}); });
  check_error(invalid, {"at most 8 axes"}, [&] { memory.tensor({1, 1, 1, 1, 1, 1, 1, 2, 3}); });
  check_error(invalid, {"too large"}, [&] { memory.tensor({half + 3, 2}); });
  check_error(invalid, {"a stride for each"}, [&] { memory.tensor({2, 3}, {1}); });
  check_error(invalid, {"over 7 elements"}, [&] { memory.tensor({2, 3}, {4, 1}); });
  check_error(invalid, {"reaches over"}, [&] { memory.tensor({3}, {half}); });
  for (const Dims& axes : {Dims{0}, Dims{1, 1}, Dims{0, 2}, Dims{2, 0}, Dims{0, 1, 2}}) {
    check_error(invalid, {"permute(", "once"}, [&] { matrix.permute(axes); });
  }
  check_error(invalid, {"shape {2, 3}"}, [&] { matrix.slice({1, 1}, {1, 3}); });
  check_error(invalid, {"shape {2, 3}"}, [&] { matrix.slice(Dims{0}, Dims{1}); });
  check_error(invalid, {"no axis 2"}, [&] { matrix.slice(2, 0, 1); });
  check_error(invalid, {"has 3 elements"}, [&] { matrix.slice(1, 1, 2, 2); });
  check_error(invalid, {"has 3 elements"}, [&] { matrix.slice(1, 0, 3, half); });
  check_error(invalid, {"step of 1"}, [&] { matrix.slice(1, 0, 2, 0); });
  check_error(invalid, {"extents of 1"}, [&] { matrix.broadcast({4, 3}); });
  check_error(invalid, {"extents of 1"}, [&] { matrix.broadcast({3}); });
  check_error(invalid, {"has 6 values", "other side 2"}, [&] { matrix.write({1, 2}); });
  check_error(invalid, {"too large"}, [&] { device().alloc_pitched<u8>({half, half}); });
  check_error(invalid, {"argument 1 has rank 2", "reshape it"},
              [&] { device().launch([](View<u32, 3>) {}, units(1), matrix); });
  check_error(ErrorCode::invalid_kernel, {"tensors.cpp", "view<3>() of a tensor of rank 2"},
              [&] { device().launch([](Tensor<u32> t) { t.view<3>(); }, units(1), matrix); });
  check_error(ErrorCode::invalid_kernel, {"tensors.cpp", "no axis -1"},
              [&] { device().launch([](Tensor<u32> t) { t.shape(-1); }, units(1), matrix); });
}

}  // namespace
}  // namespace cubist::conformance
