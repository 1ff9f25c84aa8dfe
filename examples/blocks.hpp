// Five kernels on blocks. Each is written once, and is fast on every device.
#pragma once

#include <cubist/blocks.hpp>

#include <numbers>

namespace example {

using namespace cubist;
using namespace cubist::blocks;

struct In : AnyFloat<> {};

/// GELU in its tanh form.
inline Block<f32> gelu(const Block<f32>& x) {
  const FastMath fast;
  const Block<f32> half = 0.5f * x;
  return half + half * tanh(x * (0.7978846f + 0.0356774f * x * x));
}

/// `c = gelu(a * b + bias)`
inline void biased_matmul(View<const In, 2> a, View<const In, 2> b, View<const In, 1> bias,
                          View<In, 2> c, Tiling t) {
  for (auto [row, column] : blocks_of(c, t)) {
    Block<f32> sum(t.rows, t.columns);
    for (U32 k : range(0, a.shape(1), t.depth)) {
      sum += dot(load(a, {row, k}, {t.rows, t.depth}), load(b, {k, column}, {t.depth, t.columns}));
    }
    sum += cast<f32>(load(bias, {column}, {1, t.columns}));
    store(c, {row, column}, cast<In>(gelu(sum)));
  }
}

/// `out = silu(x * gate) * (x * up)`, where the weights have a row for each column of `out`.
inline void swiglu(View<const In, 2> x, View<const In, 2> gate, View<const In, 2> up,
                   View<In, 2> out, Tiling t) {
  for (auto [row, column] : blocks_of(out, t)) {
    Block<f32> gates(t.rows, t.columns), ups(t.rows, t.columns);
    for (U32 k : range(0, x.shape(1), t.depth)) {
      const Block<In> inputs = load(x, {row, k}, {t.rows, t.depth});
      gates += dot(inputs, transpose(load(gate, {column, k}, {t.columns, t.depth})));
      ups += dot(inputs, transpose(load(up, {column, k}, {t.columns, t.depth})));
    }
    const FastMath fast;
    store(out, {row, column}, cast<In>(gates / (1 + exp(-gates)) * ups));
  }
}

/// The values in a row of 4-bit weights that share a scale.
inline constexpr u32 scale_group = 128;

/// `out = x * weights`, where each word of a row of `packed` has eight weights of one column.
inline void quantized_matmul(View<const In, 2> x, View<const u32, 2> packed,
                             View<const In, 2> scales, View<In, 2> out, Tiling t) {
  const View<const In, 2> weights =
      dequantized<In>(packed, QuantizedType::i4, scales, {1, scale_group});
  for (auto [row, column] : blocks_of(out, t)) {
    Block<f32> sum(t.rows, t.columns);
    for (U32 k : range(0, x.shape(1), t.depth)) {
      sum += dot(load(x, {row, k}, {t.rows, t.depth}),
                 transpose(load(weights, {column, k}, {t.columns, t.depth})));
    }
    store(out, {row, column}, cast<In>(sum));
  }
}

inline constexpr f32 hidden = -std::numeric_limits<f32>::infinity();
inline constexpr f32 log2e = std::numbers::log2e_v<f32>;

/// FlashAttention on {batch, heads, length, head size}, where each query sees the keys up to its
/// own.
inline void causal_attention(View<const In, 4> q, View<const In, 4> k, View<const In, 4> v,
                             View<In, 4> out, F32 scale, Tiling t) {
  const FastMath fast;
  for (auto [batch, head, first, column] : blocks_of(out, t)) {
    const Block<In> queries = load(q, {batch, head, first, 0}, {t.rows, t.columns});
    Block<f32> top(t.rows, 1, hidden), total(t.rows, 1), sum(t.rows, t.columns);
    for (U32 key : range(0, min(first + t.rows, k.shape(2)), t.depth)) {
      const Block<In> keys = load(k, {batch, head, key, 0}, {t.depth, t.columns});
      const Block<bool> is_seen = column_numbers(t.depth) + key <= row_numbers(t.rows) + first;
      const Block<f32> scores = select(is_seen, dot(queries, transpose(keys)), hidden);
      const Block<f32> new_top = max(top, row_max(scores) * (scale * log2e));
      const Block<f32> weights = exp2(scores * (scale * log2e) - new_top);
      const Block<f32> shrink = exp2(top - new_top);
      const Block<In> values = load(v, {batch, head, key, 0}, {t.depth, t.columns});
      total = total * shrink + row_sum(weights);
      sum = sum * shrink + dot(cast<In>(weights), values);
      top = new_top;
    }
    store(out, {batch, head, first, 0}, cast<In>(sum * recip(total)));
  }
}

/// The same, where a query sees only its last `window` keys, and a score is at most `cap` in size.
inline void windowed_attention(View<const In, 4> q, View<const In, 4> k, View<const In, 4> v,
                               View<In, 4> out, F32 scale, U32 window, F32 cap, Tiling t) {
  const FastMath fast;
  for (auto [batch, head, first, column] : blocks_of(out, t)) {
    const Block<In> queries = load(q, {batch, head, first, 0}, {t.rows, t.columns});
    Block<f32> top(t.rows, 1, -cap * log2e), total(t.rows, 1), sum(t.rows, t.columns);
    const U32 oldest = saturating_sub(first + 1, window) / t.depth * t.depth;
    for (U32 key : range(oldest, min(first + t.rows, k.shape(2)), t.depth)) {
      const Block<In> keys = load(k, {batch, head, key, 0}, {t.depth, t.columns});
      const Block<u32> age = row_numbers(t.rows) + first - (column_numbers(t.depth) + key);
      const Block<f32> capped = tanh(dot(queries, transpose(keys)) * (scale / cap));
      const Block<f32> scores = select(age < window, capped, hidden);
      const Block<f32> new_top = max(top, row_max(scores) * (cap * log2e));
      const Block<f32> weights = exp2(scores * (cap * log2e) - new_top);
      const Block<f32> shrink = exp2(top - new_top);
      const Block<In> values = load(v, {batch, head, key, 0}, {t.depth, t.columns});
      total = total * shrink + row_sum(weights);
      sum = sum * shrink + dot(cast<In>(weights), values);
      top = new_top;
    }
    store(out, {batch, head, first, 0}, cast<In>(sum * recip(total)));
  }
}

}  // namespace example
