// What clang-query finds with the matchers of check.query.
#pragma once

#include <cubist/types.hpp>

#include <map>
#include <string>
#include <vector>

namespace cubist::cli {

/// A node of the syntax tree. The instances of a template share theirs.
struct Node {
  std::string file;
  u32 line = 0, column = 0;
  /// As Clang prints it. It tells apart nodes that start in one place.
  std::string range;

  auto operator<=>(const Node&) const = default;
};

/// The nodes that one match binds, by their names.
struct Fact {
  std::map<std::string, Node, std::less<>> nodes;

  bool contains(std::string_view name) const { return nodes.contains(name); }
  /// A node that is not bound, or that the compiler made, is in no file.
  Node at(std::string_view name) const {
    const auto found = nodes.find(name);
    return found == nodes.end() ? Node() : found->second;
  }
};

/// Throws if clang-query is missing, or the file does not compile with these flags.
std::vector<Fact> facts_of(const std::string& file, const std::vector<std::string>& flags);

}  // namespace cubist::cli
