// What the library lacks. These kernels read the position in the text from a buffer, so that one
// recorded graph serves every step.
#pragma once

#include <cubist/cubist.hpp>

#include <cmath>

namespace gpt2 {

using namespace cubist;

/// The rows of `out` are the last tokens of the text.
inline void embed(Slice<const u32> text, Slice<const u32> length, View<const f32, 2> of_tokens,
                  View<const f32, 2> of_positions, View<f32, 2> out) {
  const U32 row = absolute_pos() / out.shape(1), column = absolute_pos() % out.shape(1);
  const U32 position = length[0] - out.shape(0) + row;
  out.write({row, column},
            of_tokens.read({text[position], column}) + of_positions.read({position, column}));
}

inline void append(Slice<const u32> token, Slice<u32> text, Slice<u32> length) {
  text[length[0]] = token[0];
  length[0] += 1;
}

/// Attention for the last token, whose key and value join the cache. A cube takes a head, and is as
/// wide as that.
///
/// `own` is {query or key or value, head, channel}. `keys` is {head, channel, position} and
/// `values` is {head, position, channel}, so that neighbouring units read neighbouring memory in
/// both.
inline void attend_to_cache(View<const f32, 3> own, Slice<const u32> length, View<f32, 3> keys,
                            View<f32, 3> values, View<f32, 2> out, u32 context) {
  const u32 head_size = cube_dim_x();
  const U32 head = cube_pos(), channel = unit_pos_x(), count = length[0];
  // Tested once here, the heads and the channels need no check at each access.
  const u32 last = head_size - 1;
  If (!own.is_in_bounds({2, head, last}) || !keys.is_in_bounds({head, last, 0}) ||
      !values.is_in_bounds({head, 0, last})) {
    Terminate();
  }
  If (unit_pos_y() == 0) {
    keys.write({head, channel, count - 1}, own.read({1, head, channel}));
    values.write({head, count - 1, channel}, own.read({2, head, channel}));
  }
  sync_cube();

  const Slice<f32> scores = shared<f32>(context);
  F32 highest = lowest_value<f32>();
  for (const U32& position : range(unit_pos(), count, cube_dim())) {
    F32 product;
    for (u32 i = 0; i < head_size; ++i) {
      product += own.read({0, head, i}) * keys.read({head, i, position});
    }
    scores[position] = product / std::sqrt(static_cast<f32>(head_size));
    highest = max(highest, scores[position]);
  }
  highest = cube_max(highest);

  F32 total;
  for (const U32& position : range(unit_pos(), count, cube_dim())) {
    scores[position] = exp(scores[position] - highest);
    total += scores[position];
  }
  total = cube_sum(total);
  sync_cube();

  // Each row of the cube takes a share of the positions.
  const View<f32, 2> shares = shared<f32>({cube_dim_y(), head_size});
  F32 share;
  for (const U32& position : range(unit_pos_y(), count, cube_dim_y()).unroll(4)) {
    share += scores[position] * values.read({head, position, channel});
  }
  shares.write({unit_pos_y(), channel}, share);
  sync_cube();
  If (unit_pos_y() == 0) {
    for (u32 row = 1; row < cube_dim_y(); ++row) share += shares.read({row, channel});
    out.write({head, channel}, share / total);
  }
}

}  // namespace gpt2
