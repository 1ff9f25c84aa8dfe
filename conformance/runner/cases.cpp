#include "runner/cases.hpp"

#include "ir/fail.hpp"
#include "runtime/config/words.hpp"
#include "runtime/os/files.hpp"

#include <fnmatch.h>

#include <algorithm>

namespace cubist::runner {
namespace {

using runtime::Node;
using runtime::normalized;

bool has_case(const std::vector<Case>& cases, const std::string& name) {
  return std::ranges::count(cases, name, &Case::name) != 0;
}

/// A case's whole name; or else tags that a case must all have, and then a part of its name.
class Filter {
 public:
  Filter(const std::string& text, const std::vector<Case>& cases) {
    if (has_case(cases, text)) {
      whole_name_ = text;
      return;
    }
    std::string rest = normalized(text);
    for (std::size_t end = 0; rest.starts_with('[') && (end = rest.find(']')) != rest.npos;) {
      const std::string tag = rest.substr(1, end - 1);
      const auto is_hidden_if_tagged = [&](const Case& one) {
        return one.is_hidden || !one.tags.contains(tag);
      };
      names_hidden_ = names_hidden_ || std::ranges::all_of(cases, is_hidden_if_tagged);
      tags_.insert(tag);
      rest = normalized(rest.substr(end + 1));
    }
    pattern_ = fmt::format("*{}*", rest);
  }

  bool matches(const Case& one) const {
    if (whole_name_) return one.name == *whole_name_;
    return std::ranges::includes(one.tags, tags_) &&
           fnmatch(pattern_.c_str(), normalized(one.name).c_str(), 0) == 0;
  }

  bool selects(const Case& one) const {
    return matches(one) && (!one.is_hidden || whole_name_ || names_hidden_);
  }

 private:
  std::optional<std::string> whole_name_;
  std::set<std::string> tags_;
  std::string pattern_;
  /// Whether it has a tag that only hidden cases have.
  bool names_hidden_ = false;
};

std::optional<KnownFailure> read_entry(const Node& node, const std::string& target,
                                       const std::vector<Case>& cases) {
  KnownFailure entry;
  bool applies = true;
  const auto case_name = [&](const Node& value) {
    entry.case_name = value.string("a case's name, in quotes");
    if (has_case(cases, entry.case_name)) return;
    value.refuse(fmt::format("there is no case {}; `cubist conform --list` has their names",
                             value.json().dump()));
  };
  const auto modes = [&](const Node& value) {
    constexpr std::string_view wanted = R"(a list of some of "native", "base" and "wide")";
    for (const Node& item : value.items(wanted)) {
      const auto mode = find_mode(item.string(wanted));
      if (!mode) item.expected(wanted);
      entry.modes.insert(*mode);
    }
    if (entry.modes.empty()) value.expected(wanted);
  };
  node.read(R"(an entry such as {"case": "...", "reason": "..."})",
            {{"case", case_name},
             {"reason", [&](const Node& value) { entry.reason = value.string("text in quotes"); }},
             {"modes", modes},
             {"target", [&](const Node& value) {
                applies =
                    normalized(value.string("a name such as \"sm_90\"")) == normalized(target);
              }}});
  if (entry.case_name.empty() || normalized(entry.reason).empty()) {
    node.refuse(R"(an entry needs a "case" and a "reason")");
  }
  return applies ? std::optional(entry) : std::nullopt;
}

}  // namespace

std::vector<Case> filtered(const std::vector<Case>& cases,
                           const std::vector<std::string>& filters) {
  std::vector<Filter> wanted, unwanted;
  for (const std::string& text : filters) {
    const bool excludes = text.starts_with('~') && !has_case(cases, text);
    const Filter filter(text.substr(excludes ? 1 : 0), cases);
    const auto finds = [&](const Case& one) {
      return excludes ? filter.matches(one) : filter.selects(one);
    };
    if (std::ranges::none_of(cases, finds)) {
      fail(ErrorCode::invalid_argument,
           "no case matches \"{}\", so nothing ran; --list shows the names and tags", text);
    }
    (excludes ? unwanted : wanted).push_back(filter);
  }
  if (wanted.empty()) wanted.emplace_back("", cases);

  std::vector<Case> chosen;
  for (const Case& one : cases) {
    if (std::ranges::any_of(wanted, [&](const Filter& filter) { return filter.selects(one); }) &&
        std::ranges::none_of(unwanted, [&](const Filter& filter) { return filter.matches(one); })) {
      chosen.push_back(one);
    }
  }
  return chosen;
}

std::optional<Mode> find_mode(std::string_view name) {
  const auto found = std::ranges::find(mode_names, normalized(name));
  if (found == mode_names.end()) return std::nullopt;
  return static_cast<Mode>(found - mode_names.begin());
}

bool runs_in(const Case& one, Mode mode) {
  if (mode == Mode::native) return true;
  // These call the plugin themselves, so no mask reaches them.
  if (one.tags.contains("abi")) return false;
  const auto has = [&](const char* tag) { return one.tags.contains(tag); };
  return mode == Mode::base || has("planes") || has("barriers") || has("atomics") || has("random");
}

std::vector<KnownFailure> read_known_failures(std::filesystem::path plugin_file,
                                              const std::string& target,
                                              const std::vector<Case>& cases) {
  const std::filesystem::path file = plugin_file.replace_extension(".known-failures.json");
  if (!exists(symlink_status(file))) return {};
  const runtime::Document document(
      runtime::read_file(file, ErrorCode::invalid_config, runtime::max_config_bytes), file);
  std::vector<KnownFailure> entries;
  for (const Node& node : document.root().items("a list of known failures")) {
    if (const auto entry = read_entry(node, target, cases)) entries.push_back(*entry);
  }
  return entries;
}

}  // namespace cubist::runner
