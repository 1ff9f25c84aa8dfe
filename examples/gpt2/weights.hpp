#pragma once

#include <cubist/host.hpp>

#include <filesystem>

namespace gpt2 {

using Floats = cubist::TensorBuffer<cubist::f32>;

/// Of a layer norm, or of a linear layer, whose weight is {inputs, outputs}.
struct Affine {
  Floats weight, bias;
};

struct Block {
  Affine attention_norm, attention_in, attention_out, mlp_norm, mlp_in, mlp_out;
};

struct Weights {
  cubist::u32 heads = 0;
  cubist::f32 epsilon = 0;
  /// With a row for each token of the vocabulary, and for each position of the context.
  Floats of_tokens, of_positions;
  std::vector<Block> blocks;
  Affine final_norm;

  cubist::u64 width() const { return of_tokens.shape()[1]; }
  cubist::u64 head_size() const { return width() / heads; }
  cubist::u64 context() const { return of_positions.shape()[0]; }
};

/// From a folder's config.json and model.safetensors.
Weights load_weights(const cubist::Device& device, const std::filesystem::path& folder);

}  // namespace gpt2
