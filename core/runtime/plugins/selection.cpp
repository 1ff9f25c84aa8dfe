#include "runtime/plugins/selection.hpp"

#include "ir/fail.hpp"
#include "runtime/config/words.hpp"
#include "runtime/os/process.hpp"
#include "runtime/os/shelter.hpp"

#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <charconv>

namespace cubist::runtime {
namespace {

enum class Rank {
  emulated,
  portable_cpu,
  cpu,
  portable_integrated_gpu,
  integrated_gpu,
  portable_gpu,
  native_gpu
};

/// What is not known of the kind counts in its favour.
Rank rank_of_kind(DeviceKind kind) {
  using enum Rank;
  const bool is_portable = (kind.flags & CUBIST_DEVICE_PORTABLE_API) != 0;
  if ((kind.flags & CUBIST_DEVICE_EMULATED) != 0) return emulated;
  if (kind.type == CUBIST_DEVICE_CPU) return is_portable ? portable_cpu : cpu;
  if ((kind.flags & CUBIST_DEVICE_INTEGRATED) != 0) {
    return is_portable ? portable_integrated_gpu : integrated_gpu;
  }
  return is_portable ? portable_gpu : native_gpu;
}

Rank rank_of(const ListedDevice& device) {
  return rank_of_kind({static_cast<u32>(device.info.type), device.flags});
}

/// The best that a plugin can offer, known without starting it.
Rank best_rank_of(Registry& registry, const std::string& plugin) {
  return rank_of_kind(registry.common_kind_of(plugin));
}

/// As the launcher of a parallel job gives it.
u32 local_rank(const Rule& rule) {
  constexpr std::array variables{
      "LOCAL_RANK",      "OMPI_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK",
      "MPI_LOCALRANKID", "PALS_LOCAL_RANKID",          "SLURM_LOCALID"};
  for (const char* variable : variables) {
    const std::optional<std::string> text = environment(variable);
    if (!text) continue;
    u32 rank = 0;
    const char* end = text->data() + text->size();
    if (const auto [stop, error] = std::from_chars(text->data(), end, rank);
        error == std::errc() && stop == end)
      return rank;
    fail(ErrorCode::invalid_config, "{}: {} is \"{}\"; set it to a whole number from 0 up",
         rule.index_place, variable, *text);
  }
  fail(ErrorCode::invalid_config,
       "{}: no launcher has set a local rank; start the program with mpirun, srun or torchrun, or "
       "set LOCAL_RANK=0",
       rule.index_place);
}

/// Why the device fails the rule; empty if it matches.
std::string mismatch(const ListedDevice& device, const Rule& rule) {
  const DeviceInfo& info = device.info;
  if (rule.index && info.index != *rule.index)
    return fmt::format("its index is not {}", *rule.index);
  if (rule.type && info.type != *rule.type) {
    return fmt::format("its type is {}, not {}", to_string(info.type), to_string(*rule.type));
  }
  if (rule.is_integrated && info.is_integrated != *rule.is_integrated) {
    return info.is_integrated ? "it is integrated" : "it is not integrated";
  }
  const auto has_name = [&] {
    return fnmatch(normalized(*rule.name).c_str(), normalized(info.name).c_str(), 0) == 0;
  };
  if (rule.name && !sheltered("selecting a device", has_name)) {
    return fmt::format("its whole name does not match \"{}\" (* matches any text)", *rule.name);
  }
  if (info.memory_bytes < rule.min_memory) {
    return fmt::format("it has {} of memory, less than {}", size_text(info.memory_bytes),
                       size_text(rule.min_memory));
  }
  if (const u64 missing = rule.features & ~info.capabilities.features; missing != 0) {
    return fmt::format("it lacks {}", fmt::join(ir::names_of_features(missing), ", "));
  }
  if (rank_of(device) == Rank::emulated && !rule.plugin && !rule.name) {
    return "it is emulated, and so is only selected by its plugin or its name";
  }
  return "";
}

/// The best device that matches. If there is none, `reasons` gains a line for each that does not.
std::optional<ListedDevice> best_match(Registry& registry, const Rule& rule, std::string& reasons) {
  std::optional<ListedDevice> best;
  const auto is_settled = [&](Rank at_best) { return best && rank_of(*best) >= at_best; };
  const auto start = [&](const std::string& plugin) {
    std::vector<ListedDevice> matches;
    for (const ListedDevice& device : registry.devices_of(plugin)) {
      if (const std::string why = mismatch(device, rule); !why.empty()) {
        reasons += fmt::format("\n    {} ({}): {}", device.info.id, device.info.name, why);
      } else {
        matches.push_back(device);
      }
    }
    if (!matches.empty()) {
      // Ranks of a parallel job share the discrete GPUs, rather than one get the integrated GPU.
      const Rank top = rank_of(*std::ranges::max_element(matches, {}, rank_of));
      std::erase_if(matches, [&](const ListedDevice& device) { return rank_of(device) < top; });
      const u32 turn = rule.is_by_local_rank ? local_rank(rule) : 0;
      if (!best || top > rank_of(*best)) best = matches[turn % matches.size()];
    }
    for (const auto& [path, reason] : registry.rejections_of(plugin)) {
      reasons += fmt::format("\n    {}: {}", path, reason);
    }
  };
  // The most promising plugins start first. Once one has a device of the top rank, the rest need
  // not even be loaded.
  std::multimap<Rank, std::string, std::greater<>> lesser;
  for (const std::string& plugin :
       rule.plugin ? std::vector{*rule.plugin} : registry.plugin_names()) {
    if (is_settled(Rank::native_gpu)) break;
    if (const Rank at_best = best_rank_of(registry, plugin); at_best == Rank::native_gpu) {
      start(plugin);
    } else {
      lesser.emplace(at_best, plugin);
    }
  }
  for (const auto& [at_best, plugin] : lesser) {
    if (!is_settled(at_best)) start(plugin);
  }
  return best;
}

[[noreturn]] void refuse(const Registry& registry, std::string_view what, std::string reasons) {
  for (const auto& [path, reason] : registry.passed_over()) {
    reasons += fmt::format("\n  passed over {}: {}", path, reason);
  }
  fail(ErrorCode::no_device, "{}; `cubist devices` lists what there is{}", what, reasons);
}

/// An option must not move a program to a lesser plugin without a word. A rejection names the
/// option that caused it in quotes.
void require_fitting_options(Registry& registry, const ListedDevice& selected) {
  for (const auto& [plugin, options] : registry.settings.plugins) {
    if (plugin == selected.info.plugin || best_rank_of(registry, plugin) <= rank_of(selected)) {
      continue;
    }
    for (const Rejection& rejection : registry.rejections_of(plugin)) {
      for (const PluginSetting& option : options.keys) {
        if (rejection.reason.find('"' + option.key + '"') == std::string::npos) continue;
        fail(ErrorCode::invalid_config, "{}: this rules out {}", option.place, rejection.reason);
      }
    }
  }
}

ListedDevice find_device(Registry& registry, std::string_view id, std::string_view origin) {
  const std::size_t colon = id.find(':');
  Rule rule{.plugin = normalized(id.substr(0, colon))};
  if (colon != std::string_view::npos) {
    const std::string digits = normalized(id.substr(colon + 1));
    const char* end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, rule.index.emplace());
    if (error != std::errc() || stop != end) {
      fail(ErrorCode::no_device,
           "{}\"{}\" is no device id; write a plugin and an index, as in cpu:0", origin, id);
    }
  }
  std::string reasons;
  if (auto device = best_match(registry, rule, reasons)) return *device;
  refuse(registry, fmt::format("{}there is no device \"{}\"", origin, id), reasons);
}

}  // namespace

ListedDevice find_device(Registry& registry, std::string_view id) {
  return find_device(registry, id, "");
}

Selection select_device(Registry& registry) {
  if (const auto id = environment("CUBIST_DEVICE")) {
    return {find_device(registry, *id, "CUBIST_DEVICE: "), "CUBIST_DEVICE names it"};
  }
  const Settings& settings = registry.settings;
  std::string reasons;
  if (settings.rules.empty()) {
    if (auto device = best_match(registry, {}, reasons)) {
      require_fitting_options(registry, *device);
      return {*device, "it is the best device, and no rule asks for another"};
    }
    refuse(registry, "there is no usable device", reasons);
  }
  for (std::size_t i = 0; i < settings.rules.size(); ++i) {
    const Rule& rule = settings.rules[i];
    reasons += fmt::format("\n  devices[{}] {}:", i, rule.text);
    if (auto device = best_match(registry, rule, reasons)) {
      return {*device,
              fmt::format("it matches devices[{}] {} in {}", i, rule.text, settings.source)};
    }
  }
  refuse(registry, fmt::format("{}: no device matches a rule; change or add one", settings.source),
         reasons);
}

}  // namespace cubist::runtime
