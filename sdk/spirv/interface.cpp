#include "interface.hpp"

#include <cubist/sdk/guard.hpp>

#include <algorithm>
#include <cstring>
#include <sstream>

namespace cubist::spirv {
namespace {

constexpr std::string_view launch_mark = "cubist.launch", tables_mark = "cubist.tables";
/// Keeps a string within SPIR-V's limit of 65,535 characters.
constexpr std::size_t words_in_string = 2048;

/// The user's locale might group digits.
std::stringstream plain_stream(const std::string& text = {}) {
  std::stringstream stream(text);
  stream.imbue(std::locale::classic());
  return stream;
}

}  // namespace

void embed(Module& module, const Interface& interface) {
  std::stringstream line = plain_stream();
  line << launch_mark << ' ' << interface.entry << ' ' << interface.cube_dim << ' '
       << interface.subgroup_size << ' ' << interface.block_bytes << ' ' << interface.is_spilled;
  module.string(line.str());

  std::vector<std::uint64_t> words((interface.tables.size() + 7) / 8);
  interface.tables.copy(reinterpret_cast<char*>(words.data()), words.size() * 8);
  for (std::size_t first = 0; first < words.size(); first += words_in_string) {
    line = plain_stream();
    line << tables_mark << std::hex;
    for (std::size_t i = first; i < std::min(first + words_in_string, words.size()); ++i) {
      line << ' ' << words[i];
    }
    module.add(Section::strings, spv::Op::OpString, Words{module.new_id()} + text(line.str()));
  }
}

void Interface::fill_block(std::byte* block, const cubist_launch& launch,
                           std::uint64_t tables_address) const {
  std::memset(block, 0, block_bytes);
  std::copy_n(static_cast<const std::byte*>(launch.arguments),
              std::min(launch.argument_bytes, block_bytes), block);
  if (!tables.empty()) std::memcpy(block + tables_at(), &tables_address, sizeof tables_address);
}

Interface interface_of(std::string_view module) {
  Interface interface;
  for (const std::string& string : strings_in(module)) {
    std::stringstream line = plain_stream(string);
    std::string mark;
    line >> mark;
    if (mark == launch_mark) {
      line >> interface.entry >> interface.cube_dim >> interface.subgroup_size >>
          interface.block_bytes >> interface.is_spilled;
    }
    for (std::uint64_t word = 0; mark == tables_mark && line >> std::hex >> word;) {
      interface.tables.append(reinterpret_cast<const char*>(&word), sizeof word);
    }
  }
  if (interface.block_bytes == 0) {
    throw sdk::Failure(CUBIST_FAILED, "this code is not SPIR-V that Cubist wrote");
  }
  return interface;
}

}  // namespace cubist::spirv
