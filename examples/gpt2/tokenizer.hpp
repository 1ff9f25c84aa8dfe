#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <unordered_map>
#include <vector>

namespace gpt2 {

using Token = std::uint32_t;

/// Byte-pair encoding, from a folder's vocab.json and merges.txt.
class Tokenizer {
 public:
  explicit Tokenizer(const std::filesystem::path& folder);

  /// Of UTF-8 text.
  std::vector<Token> encode(std::string_view text) const;
  /// They may be part of a character.
  const std::string& bytes_of(Token token) const;
  Token end_of_text() const;

 private:
  void encode_word(std::string_view word, std::vector<Token>& to) const;
  Token token_of(const std::string& bytes) const;

  std::unordered_map<std::string, Token> tokens_;
  std::unordered_map<Token, std::string> bytes_;
  /// By the two tokens of a pair. The lowest is joined first.
  std::unordered_map<std::uint64_t, std::size_t> ranks_;
};

}  // namespace gpt2
