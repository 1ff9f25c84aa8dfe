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

/// Where all of a batch shares `b`, the rows of the other tensors may be those of one matrix.
void join_rows(std::span<Strided> others, std::span<Strided> b_parts) {
  const auto is_shared = [](const Strided& b) { return b.strides[0] == 0; };
  if (others[0].shape[0] == 1 || !std::ranges::all_of(b_parts, is_shared)) return;
  std::vector<Strided> joined(others.begin(), others.end());
  merge(joined, 1, 1);
  if (joined[0].shape.size() != 2 || joined[0].shape[0] > INT32_MAX) return;
  for (std::size_t i = 0; i < others.size(); ++i) others[i] = joined[i].add_axis(0);
  for (Strided& b : b_parts) b.shape[0] = 1;
}

/// `b_parts` are {..., n, something}. The first becomes the product's `b`, and `run` gets the last.
void for_each_product(const Checks& check, const AnyTensorBuffer& a,
                      std::initializer_list<Strided> b_parts, const Epilogue& epilogue,
                      const AnyTensorBuffer& out, ElementType sum,
                      const Callback<void(const Product&, const Strided&)>& run) {
  const Dims shape = out.shape();
  const auto put_in_batch = [&](std::string_view name, Strided& factor) {
    const auto batch_of = [](const Dims& all) {
      return Dims(std::span(all.begin(), all.end() - 2));
    };
    if (factor.shape.size() > 2) check.broadcasts(name, batch_of(factor.shape), batch_of(shape));
    factor.keep_apart_from(out);
    if (shape.size() == 2) return;
    factor.broadcast(with_matrix(shape, from_end(factor.shape, 2), from_end(factor.shape, 1)));
  };
  // The batches go in the order of the first.
  std::vector<Strided> all;
  all.reserve(4 + b_parts.size());
  all.emplace_back(out);
  all.emplace_back(a);
  for (const std::optional<TensorArgument>* tensor : tensors_of(epilogue)) {
    if (*tensor) all.push_back(product::fitted(**tensor, out));
  }
  const std::size_t first_b = all.size();
  for (const Strided& part : b_parts) put_in_batch("the batch of b", all.emplace_back(part));
  put_in_batch("the batch of a", all[1]);
  if (out.empty()) return;

  for_each_batch(all, 1, 2, [&](std::span<Strided> batch) {
    join_rows(batch.first(first_b), batch.subspan(first_b));
    std::size_t next = 2;
    const auto in_batch = [&](const AnyTensorBuffer& /*whole*/) { return batch[next++].tensor(); };
    run({batch[1].tensor(), batch[first_b].tensor(), batch[0].tensor(),
         product::with_tensors(epilogue, in_batch), sum},
        batch.back());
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
  product::check_epilogue(check, epilogue, a.type(), b.type(), out);
  for_each_product(check, a, {Strided(b).transpose()}, epilogue, out,
                   product::sum_type_of(a.type(), b.type(), from_end(a.shape(), 1), out),
                   [](const Product& one, const Strided& /*b*/) { product::multiply(one); });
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
  product::check_epilogue(check, epilogue, a.type(), a.type(), out);
  if (out.empty()) return;

  const ElementType sum = sum_type({a.type(), weights.scales.type(), out.type()});
  // With many rows, a pass over the weights is little beside the product.
  if (out.size() / shape[0] > product::most_skinny_rows || shape[1] == 0) {
    return product::multiply_expanded(a, weights, epilogue, out, sum);
  }
  for_each_product(check, a, {weights.values, scales_by_line(weights)}, epilogue, out, sum,
                   [&](const Product& one, const Strided& scales) {
                     product::multiply_quantized(one, scales.tensor(), coding_of(weights));
                   });
}

}  // namespace cubist::kernels
