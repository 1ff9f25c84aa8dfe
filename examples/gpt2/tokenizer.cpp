#include "tokenizer.hpp"

#include "files.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

namespace gpt2 {
namespace {

constexpr std::string_view end_marker = "<|endoftext|>";

std::uint64_t pair_of(Token left, Token right) { return std::uint64_t{left} << 32 | right; }

/// The files show a byte as that Latin-1 character if it is visible. The others take the characters
/// from 256 on, in order. All of these have one or two bytes in UTF-8.
std::string from_visible(std::string_view text) {
  static const std::string hidden = [] {
    std::string bytes;
    for (int byte = 0; byte < 256; ++byte) {
      if (byte <= 32 || (byte >= 127 && byte <= 160) || byte == 173)
        bytes += static_cast<char>(byte);
    }
    return bytes;
  }();
  std::string bytes;
  for (std::size_t i = 0; i < text.size(); ++i) {
    unsigned code = static_cast<unsigned char>(text[i]);
    if (code >= 128 && ++i < text.size())
      code = (code & 31) << 6 | (static_cast<unsigned>(text[i]) & 63);
    bytes += code - 256 < hidden.size() ? hidden[code - 256] : static_cast<char>(code);
  }
  return bytes;
}

/// Runs of letters, of digits or of other signs, each with the blank before it.
std::vector<std::string_view> words_of(std::string_view text) {
  constexpr const char* word =
      R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
  int fault = 0;
  PCRE2_SIZE fault_offset = 0;
  const std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> pattern(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(word), PCRE2_ZERO_TERMINATED,
                    PCRE2_UTF | PCRE2_UCP, &fault, &fault_offset, nullptr),
      pcre2_code_free);
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  std::vector<std::string_view> words;
  for (; !text.empty(); text.remove_prefix(words.back().size())) {
    if (pcre2_match(pattern.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), 0,
                    PCRE2_ANCHORED, match.get(), nullptr) < 0) {
      throw std::runtime_error("the prompt is not UTF-8; convert it, say with iconv");
    }
    words.push_back(text.substr(0, pcre2_get_ovector_pointer(match.get())[1]));
  }
  return words;
}

}  // namespace

Tokenizer::Tokenizer(const std::filesystem::path& folder) {
  reading(folder / "vocab.json", [&] {
    const auto vocabulary = nlohmann::json::parse(open(folder / "vocab.json"));
    for (const auto& entry : vocabulary.items()) {
      const auto token = entry.value().get<Token>();
      tokens_[bytes_[token] = from_visible(entry.key())] = token;
    }
  });
  std::ifstream merges = open(folder / "merges.txt");
  std::string left, right;
  std::getline(merges, left);  // its version
  while (merges >> left >> right) {
    ranks_.emplace(pair_of(token_of(from_visible(left)), token_of(from_visible(right))),
                   ranks_.size());
  }
  // Each token is a byte, a pair or the end marker.
  if (256 + ranks_.size() + 1 != tokens_.size())
    throw damaged(folder / "merges.txt", "it does not go with vocab.json");
}

std::vector<Token> Tokenizer::encode(std::string_view text) const {
  std::vector<Token> tokens;
  for (;;) {
    const std::size_t end = text.find(end_marker);
    for (const std::string_view word : words_of(text.substr(0, end))) encode_word(word, tokens);
    if (end == text.npos) return tokens;
    tokens.push_back(end_of_text());
    text.remove_prefix(end + end_marker.size());
  }
}

void Tokenizer::encode_word(std::string_view word, std::vector<Token>& to) const {
  std::vector<Token> parts;
  for (const char byte : word) parts.push_back(token_of({byte}));
  for (;;) {
    auto first = parts.end();
    std::size_t lowest = SIZE_MAX;
    for (auto part = parts.begin(); part + 1 != parts.end(); ++part) {
      const auto rank = ranks_.find(pair_of(part[0], part[1]));
      if (rank == ranks_.end() || rank->second >= lowest) continue;
      lowest = rank->second;
      first = part;
    }
    if (first == parts.end()) break;
    first[0] = token_of(bytes_of(first[0]) + bytes_of(first[1]));
    parts.erase(first + 1);
  }
  to.insert(to.end(), parts.begin(), parts.end());
}

Token Tokenizer::token_of(const std::string& bytes) const {
  const auto found = tokens_.find(bytes);
  if (found == tokens_.end()) throw damaged("vocab.json", "it has no token for \"" + bytes + '"');
  return found->second;
}

const std::string& Tokenizer::bytes_of(Token token) const {
  const auto found = bytes_.find(token);
  if (found == bytes_.end())
    throw damaged("vocab.json", "it has no token " + std::to_string(token));
  return found->second;
}

Token Tokenizer::end_of_text() const { return token_of(std::string(end_marker)); }

}  // namespace gpt2
