#include "product/results.hpp"

#include "numbers.hpp"

namespace cubist::kernels::product {
namespace {

/// Shares go down a band of so many blocks before they go across, so that those that run together
/// read the same few rows and columns, from the cache.
constexpr u32 band_blocks = 8;
/// A part of fewer steps would cost more to add up than it saves.
constexpr u64 least_steps = 4;

void add_parts(View<const Sum, 3> parts, View<Out, 3> out, Finish finish, Divisor<u32> columns) {
  const Coords<3> at{cube_pos_y(), absolute_pos_x() / columns, absolute_pos_x() % columns};
  const U32 count = parts.shape(0) / out.shape(0);
  Val<Sum> sum;
  for (const U32& part : range(count).unroll(4)) {
    sum += parts.read_checked({at[0] * count + part, at[1], at[2]});
  }
  out.write_checked(at, finish(sum, at));
}

}  // namespace

Val<Finish::Result> Finish::before_cast(const Val<Sum>& sum, const Coords<3>& at) const {
  const bool has_work = scale || a_scales || b_scales || bias || activation != nullptr || residual;
  const ElementType plain = is_unsigned ? ElementType::u32 : element_type<Sum>();
  bind_type<Result>(has_work ? sum_type({ElementType::f32, element_type<Out>()}) : plain);
  Val<Result> value = is_unsigned ? Val<Result>(U32(sum)) : Val<Result>(sum);
  if (scale) value *= Val<Result>(*scale);
  if (a_scales) value *= Val<Result>(a_scales->read_checked(at));
  if (b_scales) value *= Val<Result>(b_scales->read_checked(at));
  if (bias) value += Val<Result>(bias->read_checked(at));
  if (activation != nullptr) value = Val<Result>(activation(F32(value)));
  if (residual) value += Val<Result>(residual->read_checked(at));
  return value;
}

void run_in_parts(const Product& product, u64 parts, const LaunchParts& launch) {
  const Epilogue& epilogue = product.epilogue;
  const FinishArgument finish{
      epilogue.scale != 1 ? std::optional(epilogue.scale) : std::nullopt,
      epilogue.a_scales,
      epilogue.b_scales,
      epilogue.bias,
      epilogue.activation,
      epilogue.residual,
      product.sum_type == ElementType::i32 && is_float(product.out.type()) &&
          !sdk::Type(product.a.type()).is_signed() && !sdk::Type(product.b.type()).is_signed()};
  if (parts == 1) return launch(product.out, finish);
  const Machine machine(product.out);
  const AnyTensorBuffer sums = machine.device.alloc_pitched(
      product.sum_type, {product.batches() * parts, product.rows(), product.columns()});
  launch(sums, {});
  const u32 cube = machine.usual_cube();
  const Grid grid{
      .cube_count = {ceil_div(product.rows() * product.columns(), cube), product.batches()},
      .cube_dim = {cube}};
  machine.device.launch<add_parts>(grid, sums, product.out, finish, product.columns());
}

Share Shares::operator[](const U32& number) const {
  const U32 slot = number / per_slot, block = number % per_slot, in_band = block % per_band;
  const U32 top = block / per_band * band_blocks,
            height = lang::min(blocks_down - top, band_blocks);
  const U32 first_step = slot % parts * steps_per_part;
  return {slot,
          slot / parts,
          (top + in_band % height) * rows,
          in_band / height * columns,
          first_step,
          lang::min(first_step + steps_per_part, steps)};
}

SharesArgument shares_of(const Product& product, u32 rows, u32 columns, u64 steps, u64 wanted) {
  const u64 down = ceil_div(product.rows(), rows), across = ceil_div(product.columns(), columns);
  const u64 blocks = product.batches() * down * across;
  const u64 steps_per_part =
      std::max(ceil_div(steps, std::max<u64>(wanted / blocks, 1)), least_steps);
  const u64 parts = std::max<u64>(ceil_div(steps, steps_per_part), 1);
  return {down * across, band_blocks * across, parts, blocks * parts, down,
          steps,         steps_per_part,       rows,  columns};
}

}  // namespace cubist::kernels::product
