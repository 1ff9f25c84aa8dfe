// Tensor parameters, and their views.
#include <cubist/lang/divisor.hpp>
#include <cubist/lang/tensor.hpp>

#include "lang/views.hpp"

#include <fmt/format.h>

namespace cubist::lang::detail {
namespace {

bool has_bit(u32 bits, u32 axis) { return (bits >> axis) % 2 != 0; }

Scalar number_type(TensorKind kind) { return kind.is_wide ? Scalar::u64 : Scalar::u32; }

Handle narrowed(Handle number, bool is_huge, Scalar type, const std::string& name,
                std::string_view cure, Where where) {
  if (is_huge && type == Scalar::u32) {
    refuse_narrow_form(fmt::format("this tensor's {} is past 32 bits; {}", name, cure), where);
  }
  return cast(number, type, where);
}

Handle extent_at(const TensorData& tensor, u32 axis, Scalar type, Where where) {
  return narrowed(tensor.shape[axis], has_bit(tensor.kind.huge_extents, axis), type,
                  fmt::format("extent on axis {}", axis),
                  "use shape64(), and permute or slice it on the host", where);
}

Handle stride_at(const TensorData& tensor, u32 axis, Scalar type, Where where) {
  return narrowed(tensor.strides[axis], has_bit(tensor.kind.huge_strides, axis), type,
                  fmt::format("stride on axis {}", axis), "use stride64()", where);
}

/// What `number_at` gives for an axis that is a host number or a device value.
Handle of_axis(const TensorData& tensor, Handle axis, Scalar type, Where where,
               decltype(extent_at)* number_at) {
  Tracer& tracer = Tracer::at(where);
  if (const std::optional<u64> known = tracer.slot(axis).known_index) {
    const u32 index = checked_axis(Literal(static_cast<i64>(*known)), tensor.kind.rank, where);
    return number_at(tensor, index, type, where);
  }
  const Handle wanted = coordinate(axis, Scalar::u32, where);
  Handle result = literal(type, {}, Fit::exact, where);
  for (u32 index = 0; index < tensor.kind.rank; ++index) {
    const Handle is_wanted = tracer.add(tracer.out.with(Opcode::eq, tracer.read(wanted), index));
    result = chosen(is_wanted, number_at(tensor, index, type, where), result, where);
  }
  return result;
}

/// A tensor at its own rank.
class TensorStorage final : public MappedStorage {
 public:
  TensorStorage(std::shared_ptr<const TensorData> tensor, Where where)
      : MappedStorage(slice_storage(tensor->slice, where), tensor->kind.rank, Reach::inside,
                      tensor->kind.has_huge_count),
        tensor_(std::move(tensor)) {}

  Handle extent(u32 axis, Scalar type, Where where) const override {
    return extent_at(*tensor_, axis, type, where);
  }
  /// The launch has seen that it fits.
  Handle count(Scalar type, Where where) const override {
    Handle product = extent(0, type, where);
    for (u32 axis = 1; axis < traits.rank; ++axis)
      product = apply(Opcode::mul, {product, extent(axis, type, where)}, where);
    return product;
  }
  StoragePointer linear(Where /*where*/) const override { return tensor_->linear; }

 private:
  Coordinates map(const Coordinates& at, Where where) const override {
    const Scalar type = number_type(tensor_->kind);
    Handle position = literal(type, {}, Fit::exact, where);
    for (u32 axis = 0; axis < traits.rank; ++axis) {
      const Handle index = coordinate(at[axis], type, where);
      const Handle step = apply(Opcode::mul, {index, tensor_->strides[axis]}, where);
      position = apply(Opcode::add, {position, step}, where);
    }
    return {position};
  }
  Handle contains(const Coordinates& at, Where where) const override {
    return is_within(at, tensor_->shape, where);
  }

  std::shared_ptr<const TensorData> tensor_;
};

/// The elements of a tensor that is not contiguous, in row-major order.
template <class I>
class RunStorage final : public MappedStorage {
 public:
  /// Takes the parameters of the runs.
  explicit RunStorage(const TensorData& tensor)
      : MappedStorage(slice_storage(tensor.slice, {}), 1, Reach::inside,
                      tensor.kind.has_huge_count) {
    for (const Handle extent : tensor.shape) count_ *= Val<I>(extent);
    for (u32 run = 1; run < tensor.kind.run_count; ++run) {
      strides_.push_back(next_parameter());
      lengths_.emplace_back(next_parameter());
    }
    strides_.push_back(next_parameter());
  }

  Handle extent(u32 /*axis*/, Scalar type, Where where) const override {
    return narrowed(count_.handle(), traits.is_huge, type, "element count", "use len64()", where);
  }

 private:
  Coordinates map(const Coordinates& at, Where where) const override {
    Val<I> rest(coordinate(at[0], scalar_of<I>(), where)), position;
    for (std::size_t run = 0; run < lengths_.size(); ++run) {
      const Val<I> outer = rest / lengths_[run];
      position += (rest - outer * lengths_[run].value()) * Val<I>(strides_[run]);
      rest = outer;
    }
    return {(position + rest * Val<I>(strides_.back())).handle()};
  }
  Handle contains(const Coordinates& at, Where where) const override {
    return is_within(at, {count_.handle()}, where);
  }

  Val<I> count_ = 1;
  // From the last run on.
  std::vector<Handle> strides_;
  std::vector<Divisor<I>> lengths_;
};

}  // namespace

std::shared_ptr<const TensorData> next_tensor(Handle slice, TensorKind kind) {
  TensorData tensor{.kind = kind, .slice = slice};
  for (u32 axis = 0; axis < kind.rank; ++axis) {
    tensor.shape.push_back(next_parameter());
    tensor.strides.push_back(next_parameter());
  }
  if (kind.has_unit_stride) {
    tensor.strides.back() = literal(number_type(kind), Literal(1), Fit::exact, {});
  }
  if (kind.is_contiguous) {
    tensor.linear = slice_storage(slice, {});
  } else if (kind.is_wide) {
    tensor.linear = std::make_shared<RunStorage<u64>>(tensor);
  } else {
    tensor.linear = std::make_shared<RunStorage<u32>>(tensor);
  }
  return std::make_shared<TensorData>(std::move(tensor));
}

Handle tensor_extent(const TensorData& tensor, Handle axis, Scalar type, Where where) {
  return of_axis(tensor, axis, type, where, extent_at);
}

Handle tensor_stride(const TensorData& tensor, Handle axis, Scalar type, Where where) {
  return of_axis(tensor, axis, type, where, stride_at);
}

StoragePointer tensor_storage(std::shared_ptr<const TensorData> tensor, u32 rank, Where where) {
  if (rank != tensor->kind.rank) {
    Tracer::at(where).refuse(
        fmt::format("view<{}>() of a tensor of rank {}; reshape it on the host, ask its rank() "
                    "first, or call linear()",
                    rank, tensor->kind.rank));
  }
  if (rank == 1) return tensor->linear;
  return std::make_shared<TensorStorage>(std::move(tensor), where);
}

}  // namespace cubist::lang::detail
