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

// Older headers lack these codes. Cubist's e4m3 is the one with no infinities, "e4m3fn".
inline constexpr unsigned dlpack_bool = 6, dlpack_e4m3 = 10, dlpack_e5m2 = 12;
inline constexpr std::array<DLPackType, 15> dlpack_types{{{ElementType::bool_, dlpack_bool},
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
                                                          {ElementType::bf16, kDLBfloat},
                                                          {ElementType::e4m3, dlpack_e4m3},
                                                          {ElementType::e5m2, dlpack_e5m2}}};

inline constexpr u64 dlpack_read_only = 1;

/// The tensor of DLPack 1.0 and later, which has a version and flags. As a template it also serves
/// a program whose header of DLPack is older, and which declares that struct itself.
template <class Managed>
concept VersionedTensor = requires(Managed managed) {
  managed.version.major;
  managed.flags;
  managed.dl_tensor;
};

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
                                   std::shared_ptr<const void> owner, bool is_read_only = false) {
  const DLDevice place = tensor.device;
  const bool is_on_host = place.device_type == kDLCPU || place.device_type == kDLCUDAHost;
  const auto space =
      static_cast<u32>(place.device_type == kDLCUDAManaged ? kDLCUDA : place.device_type);
  if (!is_on_host && (space == 0 || space != device.info().dlpack_device_type)) {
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
  const Pointer kind = is_on_host ? Pointer::host : Pointer::device;
  const ElementType type = element_type_of(tensor.dtype);
  const std::size_t count = size == 0 ? 0 : static_cast<std::size_t>(last + 1);
  return (is_read_only ? device.wrap_read_only(kind, type, first, count, std::move(owner))
                       : device.wrap(kind, type, first, count, std::move(owner)))
      .tensor(shape, strides);
}

template <class Managed>
std::shared_ptr<Managed> own_dlpack(Managed* tensor) {
  return {tensor, [](Managed* done) {
            if (done->deleter != nullptr) done->deleter(done);
          }};
}

}  // namespace detail

/// The caller keeps the memory alive, as for `Device::wrap` without an owner.
inline AnyTensorBuffer from_dlpack(const Device& device, const DLTensor& tensor) {
  return cubist::detail::wrap_dlpack(device, tensor, nullptr);
}

/// Takes the tensor over, even if it throws, and calls its deleter once no buffer or work uses it.
inline AnyTensorBuffer from_dlpack(const Device& device, DLManagedTensor* tensor) {
  return cubist::detail::wrap_dlpack(device, tensor->dl_tensor, cubist::detail::own_dlpack(tensor));
}

/// The same for a `DLManagedTensorVersioned`. If that is flagged as read-only, so is the result, as
/// by `Device::wrap_read_only`.
template <cubist::detail::VersionedTensor Managed>
AnyTensorBuffer from_dlpack(const Device& device, Managed* tensor) {
  const std::shared_ptr<Managed> owner = cubist::detail::own_dlpack(tensor);
  if (tensor->version.major != 1) {
    throw Error(ErrorCode::unsupported, "from_dlpack: the tensor is of DLPack " +
                                            std::to_string(tensor->version.major) +
                                            "; ask its library for one of version 1");
  }
  return cubist::detail::wrap_dlpack(device, tensor->dl_tensor, owner,
                                     (tensor->flags & cubist::detail::dlpack_read_only) != 0);
}

/// For a tensor of scalars, on a device that has a `dlpack_device_type`, as `cpu` and `cuda` do.
/// The receiver calls its deleter. With the queue of its stream, its work is ordered after
/// Cubist's, and before the memory is used again. Without, this waits for the device, and the
/// receiver's work must end before the deleter is called. `to_dlpack<DLManagedTensorVersioned>`
/// gives the versioned form, which a read-only tensor needs.
template <class Managed = DLManagedTensor>
Managed* to_dlpack(const AnyTensorBuffer& given,
                   const std::optional<Queue>& receiver = std::nullopt) {
  struct Export {
    AnyTensorBuffer tensor;
    std::optional<Queue> receiver;
    std::vector<i64> shape{}, strides{};
    Managed managed{};
  };
  auto own =
      std::make_unique<Export>(Export{given.width() == 1 ? given : given.vectorized(1), receiver});
  const AnyBuffer buffer = own->tensor.buffer();
  const Device device = buffer.device();
  const DeviceInfo& info = device.info();
  if (info.dlpack_device_type == 0) {
    throw Error(ErrorCode::unsupported, "to_dlpack: other libraries cannot reach memory on " +
                                            info.id + "; copy it to cpu or cuda");
  }
  if constexpr (cubist::detail::VersionedTensor<Managed>) {
    own->managed.version = {1, 1};
    own->managed.flags = buffer.is_read_only() ? cubist::detail::dlpack_read_only : 0;
  } else if (buffer.is_read_only()) {
    throw Error(ErrorCode::invalid_argument,
                "to_dlpack: the tensor is read-only, which a DLManagedTensor cannot say; use "
                "to_dlpack<DLManagedTensorVersioned>, or copy it");
  }
  for (const u64 extent : own->tensor.shape()) own->shape.push_back(static_cast<i64>(extent));
  for (const u64 stride : own->tensor.strides()) own->strides.push_back(static_cast<i64>(stride));
  DLTensor& tensor = own->managed.dl_tensor;
  tensor.device = {static_cast<DLDeviceType>(info.dlpack_device_type),
                   static_cast<int>(info.index)};
  tensor.ndim = static_cast<int>(own->shape.size());
  tensor.dtype = cubist::detail::dlpack_type_of(buffer.type());
  tensor.shape = own->shape.data();
  tensor.strides = own->strides.data();
  own->managed.manager_ctx = own.get();
  own->managed.deleter = [](Managed* done) {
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
