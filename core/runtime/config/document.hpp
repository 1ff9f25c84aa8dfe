// JSON that knows where each value stands, for messages.
#pragma once

#include <cubist/types.hpp>

#include <nlohmann/json.hpp>

#include <functional>
#include <map>
#include <string>

namespace cubist::runtime {

using Json = nlohmann::ordered_json;

class Node;

class Document {
 public:
  /// Throws `invalid_config` unless the text is JSON, comments aside, with no key given twice.
  Document(std::string_view text, std::string source);

  Node root() const;

 private:
  friend class Node;

  std::string source_;
  Json json_;
  /// By path, such as "devices[1].name".
  std::map<std::string, std::size_t> lines_;
};

/// Each call that expects a kind of value throws `invalid_config` for another.
class Node {
 public:
  Node(const Document& document, const Json& json, std::string path)
      : document_(document), json_(json), path_(std::move(path)) {}

  const Json& json() const { return json_; }
  /// "file:line: path"
  std::string place() const;
  [[noreturn]] void refuse(std::string_view message) const;
  [[noreturn]] void expected(std::string_view what) const;

  std::string string(std::string_view what) const;
  std::vector<Node> items(std::string_view what) const;
  std::vector<std::pair<std::string, Node>> members(std::string_view what) const;
  /// A whole number, however it is written.
  std::optional<i64> integer() const;

  using Readers = std::vector<std::pair<std::string, std::function<void(const Node&)>>>;
  /// Gives each member to the reader of its key, in any letter case.
  void read(std::string_view what, const Readers& readers) const;

 private:
  const Document& document_;
  const Json& json_;
  std::string path_;
};

}  // namespace cubist::runtime
