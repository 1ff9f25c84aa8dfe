// A SPIR-V module under construction. It knows the binary's layout, and nothing of the IR.
#pragma once

#include <spirv/unified1/spirv.hpp11>

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace cubist::spirv {

using Id = std::uint32_t;

/// An id, a number or an enumerator.
struct Word {
  template <class T>
  Word(T operand) : bits(static_cast<std::uint32_t>(operand)) {}

  auto operator<=>(const Word&) const = default;

  std::uint32_t bits;
};

using Words = std::vector<Word>;

Words operator+(Words first, const Words& second);

/// A literal string.
Words text(std::string_view characters);

/// In the order that the specification demands.
enum class Section {
  capabilities,
  extensions,
  imports,
  entry,
  modes,
  strings,
  names,
  decorations,
  declarations,
  prototypes,
  prologue,  ///< the function, up to its variables
  code,
};

class Module {
 public:
  Id new_id() { return next_id_++; }

  void add(Section section, spv::Op op, const Words& operands = {});

  // These add an instruction only if it is not there yet.
  void require(spv::Capability capability);
  void require(std::string_view extension);
  Id import(std::string_view instruction_set);
  Id string(std::string_view characters);
  Id type(spv::Op op, const Words& operands = {});
  Id constant(spv::Op op, Id type, const Words& operands = {});

  /// A function that the driver supplies.
  Id built_in_function(const std::string& name, Id result, const Words& parameters);

  /// A type apart from all that look the same, so that it can have decorations.
  Id distinct_type(spv::Op op, const Words& operands);
  void decorate(Id target, spv::Decoration decoration, const Words& operands = {});

  /// The section's length in words, and one of those words, to fill in later.
  std::size_t size(Section section) { return words(section).size(); }
  Word& at(Section section, std::size_t position) { return words(section).at(position); }

  std::string bytes(std::uint32_t major, std::uint32_t minor) const;

 private:
  static constexpr std::size_t no_id = SIZE_MAX;

  Words& words(Section section) { return sections_.at(static_cast<std::size_t>(section)); }
  Id add_once(Section section, spv::Op op, Words operands, std::size_t id_position);

  std::array<Words, static_cast<std::size_t>(Section::code) + 1> sections_;
  std::map<Words, Id> added_;
  std::map<std::string, Id> functions_;
  Id next_id_ = 1;
};

/// The text of each OpString; none if the bytes are no module.
std::vector<std::string> strings_in(std::string_view module);

}  // namespace cubist::spirv
