#include "common/numbers.hpp"
#include "matmul/product.hpp"

namespace cubist::kernels {
namespace {

using product::Product;
using product::tensors_of;

Dims with_matrix(Dims shape, u64 rows, u64 columns) {
  shape[shape.size() - 2] = rows;
  shape[shape.size() - 1] = columns;
  return shape;
}

u64 from_end(const Dims& shape, u32 back) { return shape[shape.size() - back]; }

/// `b` is given as {..., k, n}.
void check_shapes(const Checks& check, const Dims& a, const Dims& b, const Dims& out) {
  if (std::min({a.size(), b.size(), out.size()}) < 2 || from_end(a, 1) != from_end(b, 2) ||
      from_end(a, 2) != from_end(out, 2) || from_end(b, 1) != from_end(out, 1)) {
    check.refuse(
        "{} times {} does not give {}; pass {{..., m, k}}, {{..., k, n}} and {{..., m, n}}",
        text(a), text(b), text(out));
  }
  if (std::max({from_end(a, 2), from_end(a, 1), from_end(b, 1)}) > INT32_MAX) {
    check.refuse("{} times {} has an axis of 2^31 or more; multiply it in parts", text(a), text(b));
  }
}

/// Where all of a batch shares `b`, its rows may be those of one matrix.
void join_rows(Tensors& batch, std::size_t b_count) {
  const Tensors rest(batch.begin() + static_cast<std::ptrdiff_t>(b_count), batch.end());
  const auto is_shared = [](const AnyTensorBuffer& b) { return b.strides()[0] == 0; };
  if (rest[0].shape()[0] == 1 || !std::ranges::all_of(std::span(batch).first(b_count), is_shared))
    return;
  const Tensors joined = merged(rest, 1);
  if (joined[0].rank() != 2 || joined[0].shape()[0] > INT32_MAX) return;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    batch[i] = i < b_count ? batch[i].slice(0, 0, 1) : with_new_axis(joined[i - b_count], 0);
  }
}

/// `b_parts` are {..., n, something}; the first becomes the product's `b`, and all go to `run`.
void for_each_product(const Checks& check, const AnyTensorBuffer& a, const Tensors& b_parts,
                      Epilogue epilogue, const AnyTensorBuffer& out, ElementType sum,
                      const std::function<void(const Product&, const Tensors&)>& run) {
  const auto in_batch = [&](std::string_view name, const AnyTensorBuffer& factor) {
    const auto batch_of = [](const Dims& all) {
      return Dims(std::span(all.begin(), all.end() - 2));
    };
    check.broadcasts(name, batch_of(factor.shape()), batch_of(out.shape()));
    return apart_from(out, factor)
        .broadcast(
            with_matrix(out.shape(), from_end(factor.shape(), 2), from_end(factor.shape(), 1)));
  };
  Tensors all;
  for (const AnyTensorBuffer& part : b_parts) all.push_back(in_batch("the batch of b", part));
  all.insert(all.end(), {out, in_batch("the batch of a", a)});
  for (const std::optional<TensorArgument>* tensor : tensors_of(epilogue)) {
    if (*tensor) all.push_back(**tensor);
  }
  if (out.empty()) return;

  std::swap(all[0], all[b_parts.size()]);  // the batches go in the order of `out`
  for_each_batch(all, 1, 2, [&](Tensors batch) {
    std::swap(batch[0], batch[b_parts.size()]);
    join_rows(batch, b_parts.size());
    std::size_t next = b_parts.size() + 2;
    for (std::optional<TensorArgument>* tensor : tensors_of(epilogue)) {
      if (*tensor) *tensor = batch[next++];
    }
    run({batch[b_parts.size() + 1], batch[0], batch[b_parts.size()], epilogue, sum}, batch);
  });
}

}  // namespace

void matmul(const TensorArgument& a, const TensorArgument& b, const TensorArgument& out) {
  matmul(a, b, {}, out);
}

void matmul(const TensorArgument& a, const TensorArgument& b, const Epilogue& epilogue,
            const TensorArgument& out) {
  const Checks check("matmul");
  check_shapes(check, a.shape(), b.shape(), out.shape());
  for_each_product(check, a, {transposed(b)},
                   product::checked_epilogue(check, epilogue, a.type(), b.type(), out), out,
                   product::sum_type_of(a.type(), b.type(), from_end(a.shape(), 1), out),
                   [](const Product& one, const Tensors& /*batch*/) { product::multiply(one); });
}

void matmul(const TensorArgument& a, const Quantized& weights, const TensorArgument& out) {
  matmul(a, weights, {}, out);
}

void matmul(const TensorArgument& a, const Quantized& weights, const Epilogue& epilogue,
            const TensorArgument& out) {
  const Checks check("matmul");
  check_parts(check, weights);
  check.floats("a", a);
  const Dims& shape = weights.shape;
  if (shape.size() != 2) check.refuse("the weights have the shape {}; pass {{n, k}}", text(shape));
  check_shapes(check, a.shape(), {shape[1], shape[0]}, out.shape());
  const Epilogue checked = product::checked_epilogue(check, epilogue, a.type(), a.type(), out);
  if (out.empty()) return;

  const ElementType sum = sum_type({a.type(), weights.scales.type(), out.type()});
  // With many rows, a pass over the weights is little beside the product.
  if (out.size() / shape[0] > product::most_skinny_rows || shape[1] == 0) {
    return product::multiply_expanded(a, weights, checked, out, sum);
  }
  for_each_product(check, a, {weights.values, scales_by_line(weights)}, checked, out, sum,
                   [&](const Product& one, const Tensors& batch) {
                     product::multiply_quantized(one, batch[1], coding_of(weights));
                   });
}

}  // namespace cubist::kernels
