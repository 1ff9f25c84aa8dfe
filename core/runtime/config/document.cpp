#include "runtime/config/document.hpp"

#include "ir/fail.hpp"
#include "runtime/config/words.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <sstream>

namespace cubist::runtime {
namespace {

/// A config has three levels; this keeps recursion over it shallow.
constexpr int max_depth = 16;
/// In a list or an object. The parser's time grows with the square of this.
constexpr std::size_t max_entries = 1000;

std::string member_path(const std::string& parent, const std::string& key) {
  return parent.empty() ? key : parent + "." + key;
}

std::string item_path(const std::string& parent, std::size_t index) {
  return fmt::format("{}[{}]", parent, index);
}

/// The likeliest cure for a syntax error at `position`.
std::string_view cure_for(std::string_view text, std::size_t position) {
  constexpr std::string_view blanks = " \t\r\n";
  if (text.find('\0') != std::string_view::npos) return "the file is not UTF-8; save it as UTF-8";
  if (text.find_first_not_of(blanks) == std::string_view::npos) return "write {} for the defaults";
  if (position >= text.size()) return "the text ends too early; close each string, { and [";
  const std::size_t before = position == 0 ? 0 : text.find_last_not_of(blanks, position - 1);
  const char found = text[position], previous = before < text.size() ? text[before] : ' ';
  if (previous == ',' && (found == '}' || found == ']')) return "remove the comma before it";
  if (found == '}' || found == ']')
    return "remove any comma after the last entry, and match each { and [";
  if (previous == '\\') return "write / in paths, or double each backslash";
  if (found == '#') return "start a comment with //";
  if (found == '\'' || static_cast<u8>(found) >= 0x80) {
    return "use plain double quotes and plain spaces, and save the file as UTF-8";
  }
  return "put keys and text in double quotes, and a comma between entries";
}

}  // namespace

Document::Document(std::string_view text, std::string source) : source_(std::move(source)) {
  struct Open {
    std::string path;
    bool is_array = false;
    std::size_t items = 0;
    std::set<std::string> keys;
  };
  std::vector<Open> open;
  std::string path;
  std::istringstream stream{std::string(text)};
  std::size_t counted = 0, line = 1;

  const auto note = [&](int depth, Json::parse_event_t event, const Json& value) {
    using Event = Json::parse_event_t;
    if (event == Event::object_end || event == Event::array_end) {
      open.pop_back();
      return true;
    }
    const auto read =
        static_cast<std::size_t>(stream.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in));
    for (; counted + 1 < read; ++counted) line += text[counted] == '\n' ? 1 : 0;
    if (event == Event::key) {
      path = member_path(open.back().path, value.get<std::string>());
      if (!open.back().keys.insert(normalized(value.get<std::string>())).second) {
        fail(ErrorCode::invalid_config, "{}:{}: {}: this key is given twice; keep one", source_,
             line, path);
      }
    } else if (!open.empty() && open.back().is_array) {
      path = item_path(open.back().path, open.back().items++);
    }
    lines_.emplace(path, line);
    if (!open.empty() && open.back().items + open.back().keys.size() > max_entries) {
      fail(ErrorCode::invalid_config,
           "{}:{}: {}: a list or an object holds {} entries at most; keep fewer", source_, line,
           path, max_entries);
    }
    if (depth > max_depth) {
      fail(ErrorCode::invalid_config, "{}:{}: this nests deeper than any setting does; remove it",
           source_, line);
    }
    if (event == Event::object_start || event == Event::array_start) {
      open.push_back({.path = path, .is_array = event == Event::array_start});
    }
    return true;
  };

  try {
    json_ = Json::parse(stream, note, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::parse_error& error) {
    const std::size_t position = std::min(std::max<std::size_t>(error.byte, 1) - 1, text.size());
    const std::string_view before = text.substr(0, position), what = error.what();
    fail(ErrorCode::invalid_config, "{}:{}:{}: {}; {}", source_,
         std::ranges::count(before, '\n') + 1, position - before.rfind('\n'),
         what.substr(what.find(": ") + 2), cure_for(text, position));
  } catch (const Json::out_of_range&) {
    fail(ErrorCode::invalid_config, "{}:{}: a number is too large; use a smaller one", source_,
         line);
  }
}

Node Document::root() const { return {*this, json_, ""}; }

std::string Node::place() const {
  return fmt::format("{}:{}{}{}", document_.source_, document_.lines_.at(path_),
                     path_.empty() ? "" : ": ", path_);
}

void Node::refuse(std::string_view message) const {
  fail(ErrorCode::invalid_config, "{}: {}", place(), message);
}

void Node::expected(std::string_view what) const {
  refuse(fmt::format("expected {}, but found {}", what, json_.dump()));
}

std::string Node::string(std::string_view what) const {
  if (!json_.is_string()) expected(what);
  return json_.get<std::string>();
}

std::vector<Node> Node::items(std::string_view what) const {
  if (!json_.is_array()) expected(what);
  std::vector<Node> nodes;
  for (const Json& item : json_)
    nodes.emplace_back(document_, item, item_path(path_, nodes.size()));
  return nodes;
}

std::vector<std::pair<std::string, Node>> Node::members(std::string_view what) const {
  if (!json_.is_object()) expected(what);
  std::vector<std::pair<std::string, Node>> nodes;
  for (const auto& [key, value] : json_.get_ref<const Json::object_t&>()) {
    nodes.emplace_back(normalized(key), Node(document_, value, member_path(path_, key)));
  }
  return nodes;
}

std::optional<i64> Node::integer() const {
  if (!json_.is_number()) return std::nullopt;
  const auto real = json_.get<double>();
  if (real != std::floor(real) || std::abs(real) >= 0x1p63) return std::nullopt;
  return json_.get<i64>();
}

void Node::read(std::string_view what, const Readers& readers) const {
  for (const auto& [key, node] : members(what)) {
    const auto reader = std::ranges::find(readers, key, &Readers::value_type::first);
    if (reader == readers.end()) {
      std::vector<std::string> known;
      for (const auto& entry : readers) known.push_back(entry.first);
      node.refuse("unknown key; " + suggestion(key, known));
    }
    reader->second(node);
  }
}

}  // namespace cubist::runtime
