#include "matmul/results.hpp"

#include "common/formats.hpp"
#include "common/numbers.hpp"

#include <cubist/kernels/reductions.hpp>

#include <cmath>

namespace cubist::kernels::product {
namespace {

/// Parts that only keep the runs short get at most this share of the factors' bytes for their sums.
/// A run then grows with the breadth of the result, and still not with the depth.
constexpr u64 factor_bytes_per_sum_byte = 8;

void add_parts(View<const Sum, 3> parts, View<Out, 3> out, Finish finish, Divisor<u32> columns) {
  const Coords<3> at{cube_pos_y(), absolute_pos_x() / columns, absolute_pos_x() % columns};
  const U32 count = parts.shape(0) / out.shape(0);
  Val<Sum> sum;
  for (const U32& part : range(count).unroll(4)) {
    sum += parts.read_checked({at[0] * count + part, at[1], at[2]});
  }
  out.write_checked(at, finish(sum, at));
}

FinishArgument finish_of(const Product& product) {
  const Epilogue& epilogue = product.epilogue;
  const auto is_there = [](const auto* tensor) { return tensor->has_value(); };
  if (epilogue.scale == 1 && epilogue.activation == nullptr &&
      std::ranges::none_of(tensors_of(epilogue), is_there))
    return {};
  const bool fits_f32 = epilogue.scale == 0 || std::isnormal(static_cast<f32>(epilogue.scale));
  ElementType type = sum_type(
      {fits_f32 ? ElementType::f32 : ElementType::f64, product.sum_type, product.out.type()});
  for (const std::optional<TensorArgument>* tensor : tensors_of(epilogue)) {
    if (*tensor) type = sum_type({type, (*tensor)->type()});
  }
  return {epilogue.scale != 1 ? std::optional(bits_in(type, epilogue.scale)) : std::nullopt,
          epilogue.a_scales,
          epilogue.b_scales,
          epilogue.bias,
          epilogue.activation,
          epilogue.residual,
          type};
}

/// Gives one matrix for each batch. `add_parts` would take so many parts slowly, and in one run.
AnyTensorBuffer summed(const AnyTensorBuffer& sums, const Product& product, u64 parts) {
  const AnyTensorBuffer totals = sums.device().alloc_tensor(sums.type(), product.out.shape());
  sum(sums.reshape({product.batches(), parts, product.rows(), product.columns()}), 1,
      with_new_axis(totals, 1));
  return totals;
}

}  // namespace

u64 parts_for_short_runs(const Product& product) {
  if (product.depth() <= product.run()) return 1;
  const auto bytes = [](const AnyTensorBuffer& tensor) {
    return tensor.size() * size_of(tensor.type());
  };
  const u64 room = (bytes(product.a) + bytes(product.b)) / factor_bytes_per_sum_byte;
  return std::clamp<u64>(room / (product.out.size() * size_of(product.sum_type)), 1,
                         ceil_div(product.depth(), product.run()));
}

Val<Out> Finish::operator()(const Val<Sum>& sum, const Coords<3>& at) const {
  bind_type<Result>(type.value_or(element_type<Sum>()));
  Val<Result> value(sum);
  if (scale) value *= real_from_bits<Result>(*scale);
  if (a_scales) value *= Val<Result>(a_scales->read_checked(at));
  if (b_scales) value *= Val<Result>(b_scales->read_checked(at));
  if (bias) value += Val<Result>(bias->read_checked(at));
  if (activation != nullptr) value = Val<Result>(activation(F32(value)));
  if (residual) value += Val<Result>(residual->read_checked(at));
  return Val<Out>(value);
}

void run_in_parts(const Product& product, u64 parts, const LaunchParts& launch) {
  const FinishArgument finish = finish_of(product);
  if (parts == 1) return launch(product.out, finish);
  const Machine machine(product.out);
  const AnyTensorBuffer sums = machine.device.alloc_pitched(
      product.sum_type, {product.batches() * parts, product.rows(), product.columns()});
  launch(sums, {});
  const u32 cube = machine.usual_cube();
  const Grid grid{
      .cube_count = {ceil_div(product.rows() * product.columns(), cube), product.batches()},
      .cube_dim = {cube}};
  launch_own<add_parts>(machine.device, grid,
                        parts > short_run ? summed(sums, product, parts) : sums, product.out,
                        finish, product.columns());
}

}  // namespace cubist::kernels::product
