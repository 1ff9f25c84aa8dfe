#include "module.hpp"

#include <cubist/sdk/guard.hpp>

#include <cstring>

namespace cubist::spirv {
namespace {

constexpr std::size_t header_words = 5;

}  // namespace

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Words text(std::string_view characters) {
  Words words(characters.size() / 4 + 1, 0);
  for (std::size_t i = 0; i < characters.size(); ++i) {
    words[i / 4].bits |= std::uint32_t{static_cast<std::uint8_t>(characters[i])} << (i % 4 * 8);
  }
  return words;
}

void Module::add(Section section, spv::Op op, const Words& operands) {
  const std::size_t length = operands.size() + 1;
  if (length > UINT16_MAX) {
    throw sdk::Failure(CUBIST_UNSUPPORTED,
                       "an instruction is too long for SPIR-V; use a device loop, and unroll less");
  }
  Words& all = words(section);
  all.emplace_back(length << spv::WordCountShift | static_cast<std::size_t>(op));
  all.insert(all.end(), operands.begin(), operands.end());
}

Id Module::add_once(Section section, spv::Op op, Words operands, std::size_t id_position) {
  const auto [entry, is_new] = added_.try_emplace(Words{op} + operands);
  if (!is_new) return entry->second;
  if (id_position != no_id) {
    entry->second = new_id();
    operands.insert(operands.begin() + static_cast<std::ptrdiff_t>(id_position), entry->second);
  }
  add(section, op, operands);
  return entry->second;
}

void Module::require(spv::Capability capability) {
  add_once(Section::capabilities, spv::Op::OpCapability, {capability}, no_id);
}

void Module::require(std::string_view extension) {
  add_once(Section::extensions, spv::Op::OpExtension, text(extension), no_id);
}

Id Module::import(std::string_view instruction_set) {
  return add_once(Section::imports, spv::Op::OpExtInstImport, text(instruction_set), 0);
}

Id Module::string(std::string_view characters) {
  return add_once(Section::strings, spv::Op::OpString, text(characters), 0);
}

Id Module::type(spv::Op op, const Words& operands) {
  return add_once(Section::declarations, op, operands, 0);
}

Id Module::constant(spv::Op op, Id type, const Words& operands) {
  return add_once(Section::declarations, op, Words{type} + operands, 1);
}

Id Module::built_in_function(const std::string& name, Id result, const Words& parameters) {
  Id& id = functions_[name];
  if (id != 0) return id;
  id = new_id();
  require(spv::Capability::Linkage);
  decorate(id, spv::Decoration::LinkageAttributes, text(name) + Words{spv::LinkageType::Import});
  const Id signature = type(spv::Op::OpTypeFunction, Words{result} + parameters);
  add(Section::prototypes, spv::Op::OpFunction,
      {result, id, spv::FunctionControlMask::MaskNone, signature});
  for (const Word parameter : parameters) {
    add(Section::prototypes, spv::Op::OpFunctionParameter, {parameter, new_id()});
  }
  add(Section::prototypes, spv::Op::OpFunctionEnd);
  return id;
}

Id Module::distinct_type(spv::Op op, const Words& operands) {
  const Id id = new_id();
  add(Section::declarations, op, Words{id} + operands);
  return id;
}

void Module::decorate(Id target, spv::Decoration decoration, const Words& operands) {
  add_once(Section::decorations, spv::Op::OpDecorate, Words{target, decoration} + operands, no_id);
}

std::string Module::bytes(std::uint32_t major, std::uint32_t minor) const {
  Words all{spv::MagicNumber, major << 16 | minor << 8, 0, next_id_, 0};
  for (const Words& section : sections_) all = std::move(all) + section;
  return {reinterpret_cast<const char*>(all.data()), all.size() * sizeof(Word)};
}

std::vector<std::string> strings_in(std::string_view module) {
  const std::size_t count = module.size() / sizeof(Word);
  const auto word = [&](std::size_t position) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, &module[position * sizeof bits], sizeof bits);
    return bits;
  };
  if (count < header_words || word(0) != spv::MagicNumber) return {};
  std::vector<std::string> strings;
  for (std::size_t at = header_words, length = 0; at < count; at += length) {
    length = word(at) >> spv::WordCountShift;
    if (length == 0 || length > count - at) return {};
    if (static_cast<spv::Op>(word(at) & spv::OpCodeMask) != spv::Op::OpString || length < 3)
      continue;
    const std::string_view padded = module.substr((at + 2) * 4, (length - 2) * 4);
    strings.emplace_back(padded.substr(0, padded.find('\0')));
  }
  return strings;
}

}  // namespace cubist::spirv
