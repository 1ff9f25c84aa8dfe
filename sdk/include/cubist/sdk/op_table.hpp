// Finds an op's row by its opcode, and an attribute by its name, in a table such as ops.def.
#pragma once

#include <cubist/sdk/families.hpp>

#include <cassert>

namespace cubist::sdk {

/// The most that an op has.
inline constexpr std::size_t max_attributes = 10;

/// The names of an op's attributes, in order.
class AttributeNames {
 public:
  constexpr AttributeNames() = default;
  constexpr explicit AttributeNames(std::string_view spaced) {
    while (!spaced.empty()) {
      const std::size_t end = spaced.find(' ');
      names_[count_++] = spaced.substr(0, end);
      spaced = end == spaced.npos ? "" : spaced.substr(end + 1);
    }
  }

  constexpr std::size_t size() const { return count_; }
  constexpr const std::string_view* begin() const { return names_.data(); }
  constexpr const std::string_view* end() const { return begin() + count_; }
  constexpr std::string_view operator[](std::size_t place) const { return names_[place]; }

 private:
  std::array<std::string_view, max_attributes> names_{};
  std::size_t count_ = 0;
};

struct OpInfo {
  Opcode code;
  std::string_view name;
  std::string_view signature;
  cubist_type_class types;
  std::string_view attributes;
  cubist_effect effect;
  cubist_op_set set;
  std::string_view meaning;
  OpFacts facts{};
};

/// For each opcode below `limit`, its row in `ops`.
template <const auto& ops, std::size_t limit>
inline constexpr auto op_rows = [] {
  std::array<std::uint16_t, limit> rows{};
  for (std::size_t row = 0; row < ops.size(); ++row) {
    rows[static_cast<std::size_t>(ops[row].code)] = static_cast<std::uint16_t>(row);
  }
  return rows;
}();

/// It is not constexpr, so a misspelt name is an error that names this function.
void no_op_has_an_attribute_of_this_name();

/// A string literal that the compiler looks up among the attributes of `ops`. If the name has the
/// same place in every op, as most have, that place is a constant; if not, it takes one load.
template <const auto& ops, std::size_t limit>
class BasicAttributeName {
 public:
  consteval BasicAttributeName(const char* name) {
    const Column* column = table.columns.data();
    while (column != table.end() && column->name != name) ++column;
    if (column == table.end()) no_op_has_an_attribute_of_this_name();
    column_ = static_cast<std::uint8_t>(column - table.columns.data());
    only_ordinal_ = column->only_ordinal;
  }

  constexpr bool is_in(Opcode code) const { return ordinal_in(code) != 0; }

  /// The op must have the attribute.
  constexpr std::size_t place_in(Opcode code) const {
    assert(is_in(code));
    return (only_ordinal_ != 0 ? only_ordinal_ : ordinal_in(code)) - 1U;
  }

 private:
  // An ordinal is a place that counts from 1, so that 0 stands for none.
  struct Column {
    std::string_view name;
    std::uint8_t only_ordinal = 0;
    std::array<std::uint8_t, limit> ordinals{};
  };

  struct Table {
    std::array<Column, 96> columns{};
    std::size_t count = 0;

    constexpr const Column* end() const { return columns.data() + count; }
  };

  static constexpr Table table = [] {
    Table made;
    for (const OpInfo& op : ops) {
      if (op.attributes.empty()) continue;
      std::uint8_t ordinal = 0;
      for (const std::string_view name : AttributeNames(op.attributes)) {
        ++ordinal;
        Column* column = made.columns.data();
        while (column != made.end() && column->name != name) ++column;
        if (column == made.end()) made.columns[made.count++] = {name, ordinal};
        if (column->only_ordinal != ordinal) column->only_ordinal = 0;
        column->ordinals[static_cast<std::size_t>(op.code)] = ordinal;
      }
    }
    return made;
  }();

  constexpr std::uint8_t ordinal_in(Opcode code) const {
    return table.columns[column_].ordinals[static_cast<std::size_t>(code)];
  }

  std::uint8_t column_ = 0;
  std::uint8_t only_ordinal_ = 0;
};

}  // namespace cubist::sdk
