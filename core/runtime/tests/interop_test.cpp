#include "testing.hpp"

#include <cubist/cubist.hpp>
#include <cubist/dlpack.hpp>

namespace cubist {
namespace {

using testing::check_error;

Device cpu() { return Device::open("cpu", Config::parse("{}")); }

void number(View<f32, 2> out) { out[{unit_pos_y(), unit_pos_x()}] = F32(unit_pos()); }

TEST_CASE("a DLPack tensor is used in place, and its deleter is called once") {
  std::vector<f32> values(9, -1);
  std::array<i64, 2> shape{2, 3}, strides{1, 3};
  int deletions = 0;
  DLManagedTensor given{
      {values.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape.data(), strides.data(), 4},
      &deletions,
      [](DLManagedTensor* done) { ++*static_cast<int*>(done->manager_ctx); }};
  const Device device = cpu();
  device.launch<number>({.cube_dim = {3, 2}}, from_dlpack(device, &given).as<f32>());
  device.wait();
  CHECK(values == std::vector<f32>{-1, 0, 3, -1, 1, 4, -1, 2, 5});
  CHECK(deletions == 1);

  given.dl_tensor.strides = nullptr;
  CHECK(from_dlpack(device, given.dl_tensor).as<f32>().read() ==
        std::vector<f32>{0, 3, -1, 1, 4, -1});
  given.dl_tensor.device.device_type = kDLCUDA;
  check_error(ErrorCode::invalid_argument, {"cannot reach"}, [&] { from_dlpack(device, &given); });
  CHECK(deletions == 2);
}

TEST_CASE("an exported tensor keeps its memory") {
  const Device device = cpu();
  DLManagedTensor* exported = to_dlpack(
      device.upload<i16>({1, 2, 3, 4, 5, 6}).tensor({2, 3}).permute({1, 0}).slice(0, 1, 2));
  device.alloc<i16>(6, 0);
  const DLTensor& tensor = exported->dl_tensor;
  CHECK((tensor.dtype.code == kDLInt && tensor.dtype.bits == 16 && tensor.ndim == 2));
  CHECK(static_cast<const i16*>(tensor.data)[tensor.strides[0] + tensor.strides[1]] == 6);
  CHECK(from_dlpack(device, exported).as<i16>().read() == std::vector<i16>{2, 5, 3, 6});
  CHECK(device.memory_usage().used_bytes == 0);
}

TEST_CASE("memory that is wrapped twice is known to overlap") {
  std::array<u32, 2> words{1, 1};
  const Device device = cpu();
  const auto kernel = [](Slice<u32> a, Slice<u32> b) {
    a[0] = 2;
    b[0] = 3;
    a[1] = a[0];
  };
  device.launch(kernel, units(1), device.wrap(Pointer::host, words.data(), 2),
                device.wrap(Pointer::host, words.data(), 2));
  CHECK(words[1] == 3);  // without an owner, the buffers have waited
}

TEST_CASE("all_reduce goes between the devices of different plugins") {
  const std::vector<Buffer<f32>> buffers{
      cpu().upload<f32>({1, 2}),
      Device::open("reference", Config::parse("{}")).upload<f32>({10, 20})};
  all_reduce(buffers);
  for (const Buffer<f32>& buffer : buffers) CHECK(buffer.read() == std::vector<f32>{11, 22});
}

}  // namespace
}  // namespace cubist
