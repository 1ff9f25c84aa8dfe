// Which cases run, in which modes, and which are known to fail.
#pragma once

#include "runner/child.hpp"

#include <filesystem>
#include <set>

namespace cubist::runner {

struct Case {
  std::string name;
  std::set<std::string> tags;
  bool is_hidden = false;
};

/// Throws if a filter matches nothing.
std::vector<Case> filtered(const std::vector<Case>& cases, const std::vector<std::string>& filters);

enum class Mode {
  native,  ///< the device as it is
  base,    ///< masked down to the base set
  wide,    ///< every op masked, but the planes as wide as they are
};

inline constexpr std::array<std::string_view, 3> mode_names{"native", "base", "wide"};

inline std::string_view to_string(Mode mode) { return mode_names[static_cast<std::size_t>(mode)]; }

/// Nothing for an unknown name.
std::optional<Mode> find_mode(std::string_view name);

bool runs_in(const Case& one, Mode mode);

struct KnownFailure {
  std::string case_name;
  std::string reason;
  /// If empty, all.
  std::set<Mode> modes;
};

/// Those for this target, from the file beside the plugin, if there is one. Throws if it is
/// malformed, or an entry names none of the cases.
std::vector<KnownFailure> read_known_failures(std::filesystem::path plugin_file,
                                              const std::string& target,
                                              const std::vector<Case>& cases);

}  // namespace cubist::runner
