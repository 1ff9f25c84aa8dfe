#include "matmul/product.hpp"

#include "common/numbers.hpp"

#include <cmath>

namespace cubist::kernels::product {
namespace {

/// Kernels write along the rows of `out`, and the skinny ones want few rows.
bool is_better_transposed(const Product& product) {
  if (product.windows) return false;
  if (std::min(product.rows(), product.columns()) <= most_skinny_rows) {
    return product.columns() < product.rows();
  }
  return product.out.strides()[1] < product.out.strides()[2];
}

f64 greatest_size(ElementType integer) {
  const sdk::Type type(integer);
  return type.is_signed() ? std::exp2(type.bits() - 1) : std::exp2(type.bits()) - 1;
}

}  // namespace

void multiply(const Product& product) {
  if (is_better_transposed(product)) {
    return multiply({product.b, product.a, transposed(product.out),
                     with_tensors(product.epilogue, transposed), product.sum_type});
  }
  const Machine machine(product.out);
  constexpr u64 products_per_byte = 32;
  Choice choice(machine, std::max<u64>(product.b.size() * size_of(product.b.type()),
                                       product.out.size() * product.depth() / products_per_byte));
  const bool is_skinny = !product.windows && product.rows() <= most_skinny_rows;
  if (is_skinny) offer_skinny(machine, product, choice);
  const bool has_unit =
      machine.shape_for(product.a.type(), product.b.type(), product.sum_type, false) != nullptr;
  if (!choice.has_run() && (!is_skinny || has_unit)) offer_blocked(machine, product, choice);
  if (choice.has_run()) return;

  const u64 taps = product.windows ? u64{product.windows->size[0]} * product.windows->size[1] : 0;
  choice.tune("kernels::matmul",
              {bucket(product.batches()), bucket(product.rows()), bucket(product.columns()),
               bucket(product.depth()), static_cast<u64>(product.a.type()),
               static_cast<u64>(product.out.type()), taps != 0 || is_depth_last(product.a),
               is_depth_last(product.b), taps});
}

ElementType sum_type_of(ElementType a, ElementType b, u64 depth, const AnyTensorBuffer& out) {
  using E = ElementType;
  if (is_float(a)) return sum_type({a, b, out.type()});
  if (is_float(out.type())) {
    const f64 reach = greatest_size(a) * greatest_size(b) * static_cast<f64>(depth);
    if (reach < 0x1p63) return reach < 0x1p31 ? E::i32 : E::i64;
    return Machine(out).limits.has(Feature::float64) ? E::f64 : E::f32;
  }
  // Matrix units add bytes as i32. Where that wraps, its bits are those of a u32 too.
  const bool is_signed = sdk::Type(a).is_signed() || sdk::Type(b).is_signed() || size_of(a) == 1;
  return sum_type({is_signed ? E::i32 : a, a, b, out.type()});
}

void check_epilogue(const Checks& check, const Epilogue& epilogue, ElementType a, ElementType b,
                    const AnyTensorBuffer& out) {
  if (!(is_float(a) && is_float(b)) && !(is_integer(a) && is_integer(b))) {
    check.refuse("the factors hold {} and {}; make both floats, or both integers", text(a),
                 text(b));
  }
  is_float(a) ? check.floats("out", out) : check.numbers("out", out);
  check.writable(out);
  if (!std::isfinite(epilogue.scale))
    check.refuse("the scale is {}; pass a finite one", epilogue.scale);
  if (epilogue.activation != nullptr && out.type() == ElementType::f64) {
    check.refuse("an activation is computed in f32, and out holds f64; apply it with map");
  }
  constexpr std::array names{"a_scales", "b_scales", "bias", "residual"};
  bool has_work = epilogue.scale != 1 || epilogue.activation != nullptr;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::optional<TensorArgument>& tensor = *tensors_of(epilogue).at(i);
    if (!tensor) continue;
    has_work = true;
    i < 2 ? check.floats(names.at(i), *tensor) : check.numbers(names.at(i), *tensor);
    check.broadcasts(names.at(i), tensor->shape(), out.shape());
  }
  if (has_work && !is_float(out.type())) {
    check.refuse("an epilogue gives floats, and out holds {}; pass floats, or no epilogue",
                 text(out.type()));
  }
}

Strided fitted(const AnyTensorBuffer& tensor, const AnyTensorBuffer& out) {
  return Strided(tensor).broadcast(out.shape()).keep_same_as_or_apart_from(out);
}

}  // namespace cubist::kernels::product
