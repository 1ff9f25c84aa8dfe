// Tensors to and from other libraries, without a copy. It needs DLPack's own header.
#pragma once

#include <cubist/host.hpp>

#include <dlpack/dlpack.h>

#include <array>
#include <cstdio>

namespace cubist {
namespace detail {

struct DLPackType {
  ElementType type;
  unsigned code;
};

inline constexpr unsigned dlpack_bool = 6;  // older headers lack it
inline constexpr std::array<DLPackType, 13> dlpack_types{{{ElementType::bool_, dlpack_bool},
                                                          {ElementType::i8, kDLInt},
                                                          {ElementType::i16, kDLInt},
                                                          {ElementType::i32, kDLInt},
                                                          {ElementType::i64, kDLInt},
                                                          {ElementType::u8, kDLUInt},
                                                          {ElementType::u16, kDLUInt},
                                                          {ElementType::u32, kDLUInt},
                                                          {ElementType::u64, kDLUInt},
                                                          {ElementType::f16, kDLFloat},
                                                          {ElementType::f32, kDLFloat},
                                                          {ElementType::f64, kDLFloat},
                                                          {ElementType::bf16, kDLBfloat}}};

inline ElementType element_type_of(DLDataType given) {
  for (const auto [type, code] : dlpack_types) {
    if (given.code == code && given.bits == 8 * size_of(type) && given.lanes == 1) return type;
  }
  throw Error(ErrorCode::unsupported,
              "from_dlpack: Cubist has no type of code " + std::to_string(given.code) + " with " +
                  std::to_string(given.bits) + " bits and " + std::to_string(given.lanes) +
                  " lanes; view the tensor as integers first");
}

inline DLDataType dlpack_type_of(ElementType given) {
  for (const auto [type, code] : dlpack_types) {
    if (type == given) return {static_cast<u8>(code), static_cast<u8>(8 * size_of(type)), 1};
  }
  throw Error(ErrorCode::unsupported,
              "to_dlpack: DLPack has no such element type; cast the tensor first");
}

inline AnyTensorBuffer wrap_dlpack(const Device& device, const DLTensor& tensor,
                                   std::shared_ptr<const void> owner) {
  const DLDevice place = tensor.device;
  const bool is_on_host = place.device_type == kDLCPU || place.device_type == kDLCUDAHost;
  const bool is_on_cuda = place.device_type == kDLCUDA || place.device_type == kDLCUDAManaged;
  if (!is_on_host && !(is_on_cuda && device.info().plugin == "cuda")) {
    throw Error(ErrorCode::invalid_argument,
                "from_dlpack: the tensor is on a device of type " +
                    std::to_string(place.device_type) + ", which " + device.info().id +
                    " cannot reach; open that device, or move the tensor");
  }
  const std::vector<i64> shape(tensor.shape, tensor.shape + tensor.ndim);
  std::vector<i64> strides(shape.size());
  i64 size = 1, last = 0;
  for (std::size_t axis = shape.size(); axis-- > 0; size *= shape[axis]) {
    if (shape[axis] > 1) strides[axis] = tensor.strides != nullptr ? tensor.strides[axis] : size;
    if (strides[axis] < 0) {
      throw Error(ErrorCode::unsupported,
                  "from_dlpack: a stride is negative; make the tensor contiguous first");
    }
    last += (shape[axis] - 1) * strides[axis];
  }
  void* const first = static_cast<char*>(tensor.data) + tensor.byte_offset;
  return device
      .wrap(is_on_host ? Pointer::host : Pointer::device, element_type_of(tensor.dtype), first,
            size == 0 ? 0 : static_cast<std::size_t>(last + 1), std::move(owner))
      .tensor(shape, strides);
}

}  // namespace detail

/// The caller keeps the memory alive, as for `Device::wrap` without an owner.
inline AnyTensorBuffer from_dlpack(const Device& device, const DLTensor& tensor) {
  return cubist::detail::wrap_dlpack(device, tensor, nullptr);
}

/// Takes the tensor over, even if it throws, and calls its deleter once no buffer or work uses it.
inline AnyTensorBuffer from_dlpack(const Device& device, DLManagedTensor* tensor) {
  const auto release = [](DLManagedTensor* done) {
    if (done->deleter != nullptr) done->deleter(done);
  };
  return cubist::detail::wrap_dlpack(device, tensor->dl_tensor,
                                     std::shared_ptr<DLManagedTensor>(tensor, release));
}

/// For a tensor of scalars on `cpu` or `cuda`. The receiver calls its deleter. With the queue of
/// its stream, its work is ordered after Cubist's, and before the memory is used again. Without,
/// this waits for the device, and the receiver's work must end before the deleter is called.
inline DLManagedTensor* to_dlpack(const AnyTensorBuffer& given,
                                  const std::optional<Queue>& receiver = std::nullopt) {
  struct Export {
    AnyTensorBuffer tensor;
    std::optional<Queue> receiver;
    std::vector<i64> shape{}, strides{};
    DLManagedTensor managed{};
  };
  auto own =
      std::make_unique<Export>(Export{given.width() == 1 ? given : given.vectorized(1), receiver});
  const AnyBuffer buffer = own->tensor.buffer();
  const Device device = buffer.device();
  const DeviceInfo& info = device.info();
  if (info.plugin != "cpu" && info.plugin != "cuda") {
    throw Error(ErrorCode::unsupported, "to_dlpack: other libraries cannot reach memory on " +
                                            info.id + "; copy it to cpu or cuda");
  }
  for (const u64 extent : own->tensor.shape()) own->shape.push_back(static_cast<i64>(extent));
  for (const u64 stride : own->tensor.strides()) own->strides.push_back(static_cast<i64>(stride));
  DLTensor& tensor = own->managed.dl_tensor;
  tensor.device = {info.plugin == "cuda" ? kDLCUDA : kDLCPU, static_cast<int>(info.index)};
  tensor.ndim = static_cast<int>(own->shape.size());
  tensor.dtype = cubist::detail::dlpack_type_of(buffer.type());
  tensor.shape = own->shape.data();
  tensor.strides = own->strides.data();
  own->managed.manager_ctx = own.get();
  own->managed.deleter = [](DLManagedTensor* done) {
    const std::unique_ptr<Export> last(static_cast<Export*>(done->manager_ctx));
    try {
      if (last->receiver) last->receiver->run_native({last->tensor.buffer()}, [] {});
    } catch (const Error& error) {
      std::fprintf(stderr, "cubist: releasing a DLPack tensor: %s\n", error.what());
    }
  };
  if (receiver) {
    receiver->run_native({buffer}, [&] { tensor.data = buffer.address(); });
  } else {
    device.wait();
    tensor.data = buffer.address();
  }
  return &own.release()->managed;
}

}  // namespace cubist
