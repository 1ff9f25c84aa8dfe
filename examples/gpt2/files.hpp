#pragma once

#include <nlohmann/json.hpp>

#include <filesystem>
#include <fstream>

namespace gpt2 {

inline std::ifstream open(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  if (stream && std::filesystem::is_regular_file(file)) return stream;
  throw std::runtime_error(file.string() +
                           " cannot be read; name a folder with config.json, model.safetensors, "
                           "vocab.json and merges.txt");
}

inline std::runtime_error damaged(const std::filesystem::path& file, const std::string& cause) {
  return std::runtime_error(file.string() + " is not as GPT-2's (" + cause + "); fetch it again");
}

/// Gives what `read` does, and names the file if JSON in it is not as expected.
template <class Read>
auto reading(const std::filesystem::path& file, const Read& read) {
  try {
    return read();
  } catch (const nlohmann::json::exception& error) {
    throw damaged(file, error.what());
  }
}

}  // namespace gpt2
