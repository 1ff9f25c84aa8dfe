#include "runtime/config/settings.hpp"

#include "ir/fail.hpp"
#include "ir/kernel.hpp"
#include "runtime/config/document.hpp"
#include "runtime/config/words.hpp"
#include "runtime/os/files.hpp"
#include "runtime/os/process.hpp"

#include <algorithm>
#include <ranges>

namespace cubist::runtime {
namespace {

namespace fs = std::filesystem;

/// The value whose name the node gives, from pairs of names and values.
auto read_choice(const Node& node, std::string_view what, const auto& choices,
                 std::string_view hint = "") {
  const std::string name = normalized(node.string(fmt::format("the name of {}, in quotes", what)));
  std::vector<std::string> known;
  for (const auto& [other, value] : choices) {
    if (other == name) return value;
    known.emplace_back(other);
  }
  node.refuse(
      fmt::format("{} is not {}; {}{}", node.json().dump(), what, suggestion(name, known), hint));
}

bool read_flag(const Node& node) {
  if (!node.json().is_boolean()) node.expected("true or false, without quotes");
  return node.json().get<bool>();
}

u64 read_size(const Node& node) {
  const Json& json = node.json();
  const auto size = parse_size(json.is_string() ? json.get<std::string>() : json.dump());
  if (!size) node.expected("a size such as \"8 GiB\" or \"1.5 GB\", or a number of bytes");
  if (json.is_number() && *size != 0 && *size < 1024) {
    node.refuse(
        fmt::format("this would be {0} bytes; give the unit, as in \"{0} GiB\"", json.dump()));
  }
  return *size;
}

Rule read_rule(const Node& node) {
  Rule rule{.text = node.json().dump()};
  const auto plugin = [&](const Node& value) {
    rule.plugin = normalized(value.string("a plugin's name, such as \"cuda\""));
    rule.plugin_place = value.place();
    if (rule.plugin->find(':') != std::string::npos) {
      value.refuse(R"(give the plugin and the index apart, as in {"plugin": "cuda", "index": 0})");
    }
  };
  const auto index = [&](const Node& value) {
    rule.index_place = value.place();
    rule.is_by_local_rank =
        value.json().is_string() && normalized(value.string("")) == "local_rank";
    if (rule.is_by_local_rank) return;
    const i64 number = value.integer().value_or(-1);
    if (number < 0 || number > INT32_MAX)
      value.expected("a whole number from 0 up, without quotes, or \"local_rank\"");
    rule.index = static_cast<u32>(number);
  };
  const auto features = [&](const Node& value) {
    for (const Node& item : value.items("a list such as [\"f64\"]")) {
      rule.features |= static_cast<u64>(read_choice(item, "a feature", ir::feature_names));
    }
  };
  node.read(
      R"(a rule such as {"plugin": "cuda"})",
      {{"plugin", plugin},
       {"index", index},
       {"type",
        [&](const Node& value) {
          rule.type = read_choice(
              value, "a type", device_type_names,
              R"(. For a discrete GPU or an integrated one, add "integrated": false or true)");
        }},
       {"integrated", [&](const Node& value) { rule.is_integrated = read_flag(value); }},
       {"name",
        [&](const Node& value) { rule.name = value.string("a pattern such as \"*Arc*\""); }},
       {"min_memory", [&](const Node& value) { rule.min_memory = read_size(value); }},
       {"features", features}});
  return rule;
}

PluginSettings read_plugin(const Node& node) {
  PluginSettings settings{.place = node.place()};
  for (const auto& [key, member] : node.members(R"(options such as {"threads": 8})")) {
    PluginSetting setting{.key = key, .text = member.json().dump(), .place = member.place()};
    if (member.json().is_string()) setting.value = member.json().get<std::string>();
    if (member.json().is_boolean()) setting.value = member.json().get<bool>();
    if (const auto number = member.integer()) setting.value = *number;
    if (member.json().is_object()) setting.value = read_plugin(member).keys;
    settings.keys.push_back(std::move(setting));
  }
  return settings;
}

Mask read_mask(const Node& node) {
  using enum sdk::Opcode;
  constexpr std::array foundations{constant, convert, bitcast, construct, extract, load, store};
  if (node.json().is_string() && normalized(node.string("")) == "all") return {.is_all = true};
  std::vector<std::pair<std::string_view, sdk::Opcode>> ops;
  for (const sdk::OpInfo& op : sdk::all_ops) {
    if (op.set != CUBIST_SET_HOST) ops.emplace_back(op.name, op.code);
  }
  Mask mask;
  const auto items = node.items(R"("all", or a list of ops such as ["plane_sum"])");
  for (const Node& item : items) mask.ops.push_back(read_choice(item, "an op", ops));
  const auto is_listed = [&](sdk::Opcode code) { return std::ranges::count(mask.ops, code) != 0; };
  const auto found = std::ranges::find_first_of(mask.ops, foundations);
  if (found != mask.ops.end() && !std::ranges::all_of(ops | std::views::values, is_listed)) {
    items[static_cast<std::size_t>(found - mask.ops.begin())].refuse(
        R"(other ops rest on this one, so it cannot be lowered without them; use "all")");
  }
  return mask;
}

fs::path read_path(const Node& node, const fs::path& folder, Trust trust) {
  if (trust == Trust::found) {
    node.refuse(
        "a cubist.json that is found in the working directory may not set paths, since "
        "entering a folder must not run its code; if you trust it, name it in "
        "CUBIST_CONFIG");
  }
  const std::string path = node.string("a folder's path, in quotes");
  if (path.empty()) node.expected("a folder's path");
  const auto home = environment("HOME");
  if (home && (path == "~" || path.starts_with("~/"))) return *home + path.substr(1);
  return (folder / path).lexically_normal();
}

}  // namespace

Settings parse_settings(std::string_view text, const std::string& source, const fs::path& folder,
                        Trust trust) {
  Settings settings{.source = source};
  const auto devices = [&](const Node& node) {
    for (const Node& rule : node.items(R"(a list of rules such as [{"plugin": "cuda"}])")) {
      settings.rules.push_back(read_rule(rule));
    }
  };
  const auto plugin_paths = [&](const Node& node) {
    for (const Node& path : node.items("a list of folders such as [\"plugins\"]")) {
      settings.plugin_paths.push_back(read_path(path, folder, trust));
    }
  };
  const auto plugins = [&](const Node& node) {
    for (const auto& [name, options] : node.members(R"(options by plugin, as in {"cpu": {}})")) {
      settings.plugins[name] = read_plugin(options);
    }
  };
  const auto memory = [&](const Node& node) {
    const auto limit = [&](const Node& size) {
      settings.memory_limit = read_size(size);
      if (settings.memory_limit == 0)
        size.refuse("this would allow no buffer; for no limit, leave it out");
    };
    const auto kernels = [&](const Node& count) {
      const i64 number = count.integer().value_or(0);
      if (number < 1) count.expected("a whole number from 1 up, without quotes");
      settings.most_kernels = static_cast<u64>(number);
    };
    node.read(R"(settings such as {"limit": "2 GiB"})", {{"limit", limit}, {"kernels", kernels}});
  };
  const auto tuning = [&](const Node& node) {
    const auto check = [&](const Node& flag) { settings.checks_tuning = read_flag(flag); };
    node.read(R"(settings such as {"check": true})", {{"check", check}});
  };
  const auto cache = [&](const Node& node) {
    if (node.json().is_boolean()) {
      if (!node.json().get<bool>()) settings.cache_max_size = 0;
      return;
    }
    node.read(
        R"(false, or settings such as {"max_size": "2 GiB"})",
        {{"path", [&](const Node& path) { settings.cache_path = read_path(path, folder, trust); }},
         {"max_size", [&](const Node& size) { settings.cache_max_size = read_size(size); }}});
  };
  const auto dump = [&](const Node& node) {
    if (node.json().is_string()) {
      settings.dump = read_path(node, folder, trust);
    } else if (!node.json().is_boolean()) {
      node.expected("true, false, or a folder's path in quotes");
    } else if (node.json().get<bool>()) {
      settings.dump.emplace();
    }
  };
  Document(text, source)
      .root()
      .read(R"(an object such as {"devices": []})",
            {{"devices", devices},
             {"plugin_paths", plugin_paths},
             {"plugins", plugins},
             {"cache", cache},
             {"memory", memory},
             {"tuning", tuning},
             {"dump", dump},
             {"lower", [&](const Node& node) { settings.mask = read_mask(node); }},
             {"$schema", [](const Node& node) { node.string("the schema's address"); }}});
  return settings;
}

Settings load_settings(const std::string& path, Trust trust) {
  const std::string text = read_file(path, ErrorCode::invalid_config, max_config_bytes);
  return parse_settings(text, path, fs::absolute(path).parent_path(), trust);
}

Settings find_settings() {
  if (const auto named = environment("CUBIST_CONFIG")) return load_settings(*named, Trust::chosen);

  std::error_code absent;
  const auto is_there = [&](const fs::path& path) {
    return fs::exists(fs::symlink_status(path, absent));  // a broken link is an error to report
  };
  if (is_there("cubist.json")) return load_settings("./cubist.json", Trust::found);

  // The XDG specification says to ignore a relative path.
  fs::path folder = environment("XDG_CONFIG_HOME").value_or("");
  if (!folder.is_absolute()) folder = fs::path(environment("HOME").value_or("")) / ".config";
  const fs::path own = folder / "cubist" / "config.json";
  return own.is_absolute() && is_there(own) ? load_settings(own.string(), Trust::chosen)
                                            : Settings{};
}

std::string_view to_string(DeviceType type) {
  return device_type_names.at(static_cast<std::size_t>(type) - 1).first;
}

}  // namespace cubist::runtime
