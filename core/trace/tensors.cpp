// Tensor parameters, and their views.

#include "trace/term.hpp"
#include "trace/views.hpp"

#include <fmt/format.h>

namespace cubist::detail::trace {

struct TensorData {
  u32 parameter;
  ir::TensorKind kind;
  Handle slice;
  Coordinates shape{}, strides{};
  StoragePointer linear{};
};

namespace {

using ir::Part;

bool has_bit(u32 bits, u32 axis) { return (bits >> axis) % 2 != 0; }

Scalar number_type(ir::TensorKind kind) { return kind.is_wide ? Scalar::u64 : Scalar::u32; }

Handle narrowed(Handle number, bool is_huge, Scalar type, const std::string& name,
                std::string_view cure, Site where) {
  if (is_huge && type == Scalar::u32) {
    refuse_narrow_form(fmt::format("this tensor's {} is past 32 bits; {}", name, cure), where);
  }
  return cast(number, type, where);
}

Handle extent_at(const TensorData& tensor, u32 axis, Scalar type, Site where) {
  return narrowed(tensor.shape[axis], has_bit(tensor.kind.huge_extents, axis), type,
                  fmt::format("extent on axis {}", axis),
                  "use shape64(), and permute or slice it on the host", where);
}

Handle stride_at(const TensorData& tensor, u32 axis, Scalar type, Site where) {
  return narrowed(tensor.strides[axis], has_bit(tensor.kind.huge_strides, axis), type,
                  fmt::format("stride on axis {}", axis), "use stride64()", where);
}

/// What `number_at` gives for an axis that is a host number or a device value.
Handle of_axis(const TensorData& tensor, Handle axis, Scalar type, Site where,
               decltype(extent_at)* number_at) {
  Tracer& tracer = Tracer::at(where);
  if (const std::optional<u64> known = tracer.slot(axis).host.index) {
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
  TensorStorage(std::shared_ptr<const TensorData> tensor, Site where)
      : MappedStorage(slice_storage(tensor->slice, where), tensor->kind.rank, Reach::inside,
                      tensor->kind.has_huge_count),
        tensor_(std::move(tensor)) {}

  Handle extent(u32 axis, Scalar type, Site where) const override {
    return extent_at(*tensor_, axis, type, where);
  }
  /// The launch has seen that it fits.
  Handle count(Scalar type, Site where) const override {
    Handle product = extent(0, type, where);
    for (u32 axis = 1; axis < traits.rank; ++axis)
      product = apply(Opcode::mul, {product, extent(axis, type, where)}, where);
    return product;
  }
  StoragePointer linear(Site /*where*/) const override { return tensor_->linear; }

 private:
  Coordinates map(const Coordinates& at, Site where) const override {
    const Scalar type = number_type(tensor_->kind);
    Handle position = literal(type, {}, Fit::exact, where);
    for (u32 axis = 0; axis < traits.rank; ++axis) {
      const Handle index = coordinate(at[axis], type, where);
      const Handle step = apply(Opcode::mul, {index, tensor_->strides[axis]}, where);
      position = apply(Opcode::add, {position, step}, where);
    }
    return {position};
  }
  Handle contains(const Coordinates& at, Site where) const override {
    return is_within(at, tensor_->shape, where);
  }

  std::shared_ptr<const TensorData> tensor_;
};

/// The elements of a tensor that is not contiguous, in row-major order.
class RunStorage final : public MappedStorage {
 public:
  explicit RunStorage(const TensorData& tensor)
      : MappedStorage(slice_storage(tensor.slice, {}), 1, Reach::inside,
                      tensor.kind.has_huge_count),
        type_(number_type(tensor.kind)) {
    Term count = Term::of(type_, 1);
    for (const Handle extent : tensor.shape) count = count * Term(extent);
    count_ = count.handle();
    for (u32 run = tensor.kind.run_count; run-- > 0;) {
      strides_.push_back(parameter_field(tensor.parameter, Part::run_stride, run, type_));
      if (run > 0) lengths_.push_back(divisor_of(tensor.parameter, Part::run_length, run, type_));
    }
  }

  Handle extent(u32 /*axis*/, Scalar type, Site where) const override {
    return narrowed(count_, traits.is_huge, type, "element count", "use len64()", where);
  }

 private:
  Coordinates map(const Coordinates& at, Site where) const override {
    Term rest(coordinate(at[0], type_, where)), position = rest.like(0);
    for (std::size_t run = 0; run < lengths_.size(); ++run) {
      const Term outer(quotient(rest.handle(), lengths_[run]));
      position = position + (rest - outer * Term(lengths_[run].value)) * Term(strides_[run]);
      rest = outer;
    }
    return {(position + rest * Term(strides_.back())).handle()};
  }
  Handle contains(const Coordinates& at, Site where) const override {
    return is_within(at, {count_}, where);
  }

  Scalar type_;
  Handle count_;
  // From the last run on.
  std::vector<Handle> strides_;
  std::vector<DivisorData> lengths_;
};

}  // namespace

std::shared_ptr<const TensorData> tensor_parameter(u32 index) {
  const ir::TensorKind kind = Tracer::at().signature.parameters[index].tensor;
  TensorData tensor{index, kind, slice_parameter(index)};
  for (u32 axis = 0; axis < kind.rank; ++axis) {
    tensor.shape.push_back(parameter_field(index, Part::extent, axis, number_type(kind)));
    tensor.strides.push_back(parameter_field(index, Part::stride, axis, number_type(kind)));
  }
  if (kind.has_unit_stride) tensor.strides.back() = Term::of(number_type(kind), 1).handle();
  tensor.linear =
      kind.is_contiguous ? slice_storage(tensor.slice, {}) : std::make_shared<RunStorage>(tensor);
  return std::make_shared<TensorData>(std::move(tensor));
}

u32 tensor_rank(const TensorData& tensor) { return tensor.kind.rank; }
bool tensor_is_contiguous(const TensorData& tensor) { return tensor.kind.is_contiguous; }
Handle tensor_slice(const TensorData& tensor, Site where) { return refer(tensor.slice, where); }
StoragePointer tensor_elements(const TensorData& tensor) { return tensor.linear; }

Handle tensor_extent(const TensorData& tensor, Handle axis, Scalar type, Site where) {
  return of_axis(tensor, axis, type, where, extent_at);
}

Handle tensor_stride(const TensorData& tensor, Handle axis, Scalar type, Site where) {
  return of_axis(tensor, axis, type, where, stride_at);
}

StoragePointer tensor_storage(std::shared_ptr<const TensorData> tensor, u32 rank, Site where) {
  if (rank != tensor->kind.rank) {
    Tracer::at(where).refuse(
        fmt::format("view<{}>() of a tensor of rank {}; reshape it on the host, ask its rank() "
                    "first, or call linear()",
                    rank, tensor->kind.rank));
  }
  if (rank == 1) return tensor->linear;
  return std::make_shared<TensorStorage>(std::move(tensor), where);
}

}  // namespace cubist::detail::trace
