#include "attention/attention.hpp"

#include "common/checks.hpp"
#include "common/layout.hpp"
#include "common/numbers.hpp"

#include <cubist/kernels/elementwise.hpp>
#include <cubist/kernels/products.hpp>

namespace cubist::kernels {
namespace {

/// Fewer queries would leave most of a block empty.
constexpr u64 least_block_queries = 8;
/// A unit has code for its share of a head.
constexpr u64 most_head_size = 1024;

void check_arguments(const Checks& check, const flash::Job& job) {
  using Input = std::pair<std::string_view, const AnyTensorBuffer&>;
  for (const auto& [name, tensor] : {Input("q", job.q), Input("k", job.k), Input("v", job.v)}) {
    check.rank(name, tensor, 4, "batch, heads, length, head size");
    check.floats(name, tensor);
    check.length(tensor, tensor.shape()[2]);
    if (tensor.type() == job.q.type()) continue;
    check.refuse("q holds {} and {} holds {}; cast one", text(job.q.type()), name,
                 text(tensor.type()));
  }
  const Dims q = job.q.shape(), k = job.k.shape();
  if (k[0] != q[0] || k[3] != q[3] || (k[1] == 0 ? q[1] : q[1] % k[1]) != 0) {
    check.refuse(
        "q is {} and k is {}; give them the same batch and head size, and q a multiple of "
        "the heads of k",
        text(q), text(k));
  }
  if (q[3] > most_head_size)
    check.refuse("q is {}; keep the head size within {}", text(q), most_head_size);
  check.shape("v", job.v, k);
  check.shape("out", job.out, q);
  check.floats("out", job.out);
  check.writable(job.out);
  const f64 scale = job.given_scale.value_or(1);
  if (!(scale > 0 && std::isfinite(scale))) {
    check.refuse("the scale is {}; pass a finite one above 0", scale);
  }
  if (job.type() == ElementType::f32 && !std::isnormal(static_cast<f32>(scale))) {
    check.refuse("the scale is {}, which f32 does not hold; make out a tensor of f64", scale);
  }
}

}  // namespace

void attention(const TensorArgument& q, const TensorArgument& k, const TensorArgument& v,
               const TensorArgument& out) {
  attention(q, k, v, {}, out);
}

void attention(const TensorArgument& q, const TensorArgument& k, const TensorArgument& v,
               const AttentionOptions& options, const TensorArgument& out) {
  const Checks check("attention");
  check_arguments(check, {q, k, v, out, options.causal, options.scale});
  if (out.empty()) return;
  if (k.empty()) return fill(0, out);
  const std::array inputs{apart_from(out, q), apart_from(out, k), apart_from(out, v)};
  const flash::Job job{inputs[0], inputs[1], inputs[2], out, options.causal, options.scale};

  const Machine machine(out);
  const u64 queries = q.shape()[2], keys = k.shape()[2];
  constexpr u64 products_per_byte = 16;
  Choice choice(machine, q.size() * keys / products_per_byte);
  if (queries >= least_block_queries) flash::offer_blocked(machine, job, choice);
  if (!choice.has_offers()) flash::offer_by_query(machine, job, choice);
  if (choice.has_run()) return;
  choice.tune("kernels::attention",
              {bucket(q.shape()[0] * q.shape()[1]), bucket(queries), bucket(keys), job.head_size(),
               static_cast<u64>(q.type()), static_cast<u64>(out.type()), options.causal});
}

}  // namespace cubist::kernels
