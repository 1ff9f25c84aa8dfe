#include "runner/stages.hpp"

#include "ir/fail.hpp"
#include "runtime/config/words.hpp"

namespace cubist::runner {

std::vector<Case> in_stage(const std::vector<Case>& cases, const std::string& stage) {
  // A case is in the first whose filters select it, and needs no op of a later one.
  const std::vector<std::pair<std::string, std::vector<std::string>>> stages{
      {"load", {"[load]"}},
      {"memory", {"[transfers]"}},
      {"first-kernel", {"[abi]"}},
      {"arithmetic",
       {"integer ops", "bool ops", "beside ties", "float mode", "[casts]", "[topology]"}},
      {"control-flow", {"[control]", "[idioms]", "float ops", "[math] - f32", "~skip their right"}},
      {"cooperation", {}}};

  std::string wanted = runtime::normalized(stage);
  std::ranges::replace_if(wanted, [](char letter) { return letter == ' ' || letter == '_'; }, '-');
  std::set<std::string> earlier;
  std::vector<std::string> names;
  for (const auto& [name, filters] : stages) {
    std::vector<Case> own = filtered(cases, filters);
    std::erase_if(own, [&](const Case& one) { return !earlier.insert(one.name).second; });
    if (name == wanted) return own;
    names.push_back(name);
  }
  fail(ErrorCode::invalid_argument, "--stage {}: there is no such stage; {}", stage,
       runtime::suggestion(stage, names));
}

}  // namespace cubist::runner
