#include "model.hpp"

#include "kernels.hpp"

#include <cubist/kernels.hpp>

namespace gpt2 {

Model::Model(const Device& device, const std::filesystem::path& folder)
    : device_(device),
      weights_(load_weights(device, folder)),
      keys_(device.alloc_pitched<f32>(
          {weights_.blocks.size(), weights_.heads, weights_.head_size(), context()})),
      values_(device.alloc_tensor<f32>(
          {weights_.blocks.size(), weights_.heads, context(), weights_.head_size()})),
      text_(device.zeros<Token>(context() + 1)),
      newest_(device.alloc<Token>(1)),
      length_(device.zeros<u32>(1)),
      step_(device.record([&] { advance(1, &Model::attend_to_earlier); })) {}

Token Model::start(const std::vector<Token>& prompt) {
  text_.slice(0, prompt.size()).write(prompt);
  length_.fill(static_cast<u32>(prompt.size()));
  advance(prompt.size(), &Model::attend_to_prompt);
  return newest_.read()[0];
}

Token Model::next() {
  step_.launch();
  return newest_.read()[0];
}

void Model::advance(u64 count, Attention attend) const {
  const auto rows_of = [&](u64 width) { return device_.alloc_tensor<f32>({count, width}); };
  const auto normalize = [&](const Floats& in, const Affine& norm, const Floats& out) {
    kernels::layer_norm(in, {.weight = norm.weight, .bias = norm.bias, .epsilon = weights_.epsilon},
                        out);
  };
  const u64 width = weights_.width(), heads = weights_.heads, head_size = weights_.head_size();
  const Floats x = rows_of(width), normed = rows_of(width), attended = rows_of(width),
               own = rows_of(3 * width);

  device_.launch<embed>(units(x.size()), text_, length_, weights_.of_tokens, weights_.of_positions,
                        x);
  for (std::size_t i = 0; i < weights_.blocks.size(); ++i) {
    const Block& block = weights_.blocks[i];
    normalize(x, block.attention_norm, normed);
    kernels::matmul(normed, block.attention_in.weight, {.bias = block.attention_in.bias}, own);
    (this->*attend)(i, own.reshape({count, 3, heads, head_size}),
                    attended.reshape({count, heads, head_size}));
    kernels::matmul(attended, block.attention_out.weight,
                    {.bias = block.attention_out.bias, .residual = x}, x);

    const Floats hidden = rows_of(block.mlp_in.bias.size());
    normalize(x, block.mlp_norm, normed);
    kernels::matmul(normed, block.mlp_in.weight,
                    {.bias = block.mlp_in.bias, .activation = kernels::gelu_tanh}, hidden);
    kernels::matmul(hidden, block.mlp_out.weight, {.bias = block.mlp_out.bias, .residual = x}, x);
  }

  const Floats last = x.slice(0, count - 1, 1),
               scores = device_.alloc_tensor<f32>({1, weights_.of_tokens.shape()[0]});
  normalize(last, weights_.final_norm, last);
  kernels::matmul(last, weights_.of_tokens.permute({1, 0}), scores);
  kernels::argmax(scores, newest_);
  device_.launch<append>(units(1), newest_, text_, length_);
}

void Model::attend_to_prompt(std::size_t block, const Floats& own, const Floats& out) const {
  const u64 count = own.shape()[0];
  const auto by_head = [&](const Floats& by_token) {
    return by_token.permute({1, 0, 2}).reshape({1, weights_.heads, count, weights_.head_size()});
  };
  const Floats queries = by_head(own.at(1, 0)), keys = by_head(own.at(1, 1)),
               values = by_head(own.at(1, 2));
  kernels::attention(queries, keys, values, {.causal = true}, by_head(out));
  kernels::transpose(keys.at(0, 0), keys_.at(0, block).slice(2, 0, count));
  kernels::copy(values.at(0, 0), values_.at(0, block).slice(1, 0, count));
}

void Model::attend_to_earlier(std::size_t block, const Floats& own, const Floats& out) const {
  const DeviceInfo& info = device_.info();
  const u64 size = weights_.head_size();
  // A GPU hides the wait for memory behind many units. A core runs them one after another.
  const u64 rows = info.type == DeviceType::cpu ? 1 : info.capabilities.max_cube_dim / size;
  device_.launch<attend_to_cache>(Grid{.cube_count = {weights_.heads}, .cube_dim = {size, rows}},
                                  own.at(0, 0), length_, keys_.at(0, block), values_.at(0, block),
                                  out.at(0, 0), static_cast<u32>(context()));
}

}  // namespace gpt2
