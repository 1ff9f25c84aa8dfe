#pragma once

#include "tokenizer.hpp"
#include "weights.hpp"

namespace gpt2 {

/// Continues a text, always with the likeliest token.
class Model {
 public:
  Model(const cubist::Device& device, const std::filesystem::path& folder);

  /// The most tokens that the next one can depend on.
  std::size_t context() const { return weights_.context(); }

  /// Starts a text of 1 to `context()` tokens, and gives the one that follows.
  Token start(const std::vector<Token>& prompt);
  /// Gives one more, while the text so far fits the context.
  Token next();

 private:
  /// Takes a block's number and its {token, query or key or value, head, channel}, and fills the
  /// {token, head, channel} that it is given last.
  using Attention = void (Model::*)(std::size_t, const Floats&, const Floats&) const;

  void attend_to_prompt(std::size_t block, const Floats& own, const Floats& out) const;
  void attend_to_earlier(std::size_t block, const Floats& own, const Floats& out) const;
  /// Runs so many tokens at the end of the text through the network, and appends one.
  void advance(cubist::u64 count, Attention attend) const;

  cubist::Device device_;
  Weights weights_;
  /// For each block.
  Floats keys_, values_;
  cubist::Buffer<Token> text_, newest_;
  cubist::Buffer<cubist::u32> length_;
  cubist::Graph step_;
};

}  // namespace gpt2
