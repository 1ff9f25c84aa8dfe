// Finds the mistakes in kernels that no trace can show. check.query says what each fact is.
#include "commands.hpp"
#include "facts.hpp"
#include "ir/fail.hpp"

#include <algorithm>
#include <iostream>
#include <ranges>
#include <set>

namespace cubist::cli {
namespace {

/// For each line and message, the first column. One mistake can match more than once.
using Findings = std::map<std::tuple<std::string, u32, std::string>, u32>;

/// Repeats `step` until it adds nothing to `known`.
void until_settled(const auto& known, const auto& step) {
  for (std::size_t size = SIZE_MAX; std::exchange(size, known.size()) != known.size();) step();
}

class Analysis {
 public:
  Analysis(const std::vector<Fact>& facts, Findings& findings)
      : facts_(facts), findings_(findings) {}

  void find_all() {
    find_by_pattern();
    find_exits_in_plain_loops();
    find_stale_reads();
    follow_changes("host change", [&](const Fact& fact, const Node& variable) {
      return report_if(
          outlives(variable, fact), fact,
          fmt::format(
              "a host variable (of {}:{}) changes here under device control, so it changes once, "
              "while tracing, however often the block runs; make it a device value such "
              "as U32, swap values and not their containers, or declare it in the block",
              variable.file, variable.line));
    });
    follow_changes("device change", [&](const Fact& fact, const Node& /*variable*/) {
      report_if(fact.contains("rival"), fact,
                "this changes what another operand uses, and C++ leaves their order to the "
                "compiler; give the change a statement of its own");
      report_if(fact.contains("flag"), fact,
                "this change happens whatever the host value before the && or || is, as the right "
                "side names a variable; put it under a native if");
      return false;
    });
  }

 private:
  auto all(std::string_view kind) const {
    return std::views::filter(facts_, [kind](const Fact& fact) { return fact.contains(kind); });
  }

  bool report_if(bool is_mistake, const Fact& fact, std::string_view message) {
    const Node at = fact.at("at");
    if (is_mistake) findings_.try_emplace({at.file, at.line, std::string(message)}, at.column);
    return is_mistake;
  }

  void find_by_pattern() {
    const std::pair<std::string_view, std::string_view> messages[]{
        {"continue",
         "a native continue in an If skips only the rest of that block; write Continue(), or in a "
         "plain loop put the rest of its body in an else"},
        {"break", "a native break leaves a device block while it is traced; write Break()"},
        {"return",
         "a native return leaves a device block while it is traced; write Terminate(), or use "
         "with_return"},
        {"guard",
         "beside a device value, C++ evaluates the right side even if the pointer or optional on "
         "the left is empty; test that in a native if"}};
    for (const auto& [kind, message] : messages) {
      for (const Fact& fact : all(kind)) report_if(true, fact, message);
    }
  }

  void find_exits_in_plain_loops() {
    std::set<Node> exiting;
    const auto follow = [&](const Fact& fact) {
      report_if(fact.contains("plain loop"), fact,
                "a Break() or Continue() here acts on a device loop, and not on the plain loop "
                "around it; make that a `for` over range(n), or pass {.past_plain_loops = true}");
      if (!fact.contains("nearest")) exiting.insert(fact.at("function"));
    };
    std::ranges::for_each(all("exit"), follow);
    until_settled(exiting, [&] {
      for (const Fact& call : all("call")) {
        if (exiting.contains(call.at("callee"))) follow(call);
      }
    });
  }

  void find_stale_reads() {
    std::set<Node> traced, pointers;
    for (const Fact& fact : all("traced")) traced.insert(fact.at("function"));
    for (const Fact& fact : all("pointer")) pointers.insert(fact.at("pointer"));
    until_settled(traced, [&] {
      for (const Fact& use : all("callee")) {
        if (traced.contains(use.at("function"))) traced.insert(use.at("callee"));
      }
    });
    for (const Fact& read : all("global")) {
      report_if(traced.contains(read.at("function")), read,
                "a kernel reads global or static state that can change, and would keep the value "
                "of its first trace; pass the value as a parameter, or make it const");
    }
    for (const Fact& read : all("indirect read")) {
      report_if(traced.contains(read.at("function")) && pointers.contains(read.at("variable")),
                read,
                "a kernel reads through a pointer in a parameter, and would keep the value of its "
                "first trace; put the value itself in the parameter, or pass a Buffer");
    }
  }

  /// A block's own variable is declared between its start and the place where it is used.
  static bool outlives(const Node& variable, const Fact& fact) {
    return fact.contains("block") && (variable < fact.at("block") || fact.at("at") < variable);
  }

  /// Calls `judge(fact, variable)` for each change of that kind, and again wherever it happens by a
  /// reference or by a lambda, until `judge` has reported it.
  void follow_changes(std::string_view kind, const auto& judge) {
    // A function, a variable that it changes, and the function that declares that.
    std::set<std::tuple<Node, Node, Node>> changes;
    std::set<Node> changed;
    const auto note = [&](const Fact& fact, const Node& variable, const Node& owner) {
      if (judge(fact, variable)) return;
      changed.insert(variable);
      changes.emplace(fact.at("function"), variable, owner);
    };
    const auto note_own = [&](const Fact& fact) {
      note(fact, fact.at("variable"), fact.at("owner"));
    };
    std::ranges::for_each(all(kind), note_own);
    until_settled(changes, [&] {
      for (const Fact& pass : all("pass")) {
        if (changed.contains(pass.at("parameter"))) note_own(pass);
      }
      for (const Fact& mention : all("mention")) {
        const Node lambda = mention.at("callee");
        for (auto change = changes.lower_bound({lambda, {}, {}});
             change != changes.end() && std::get<0>(*change) == lambda; ++change) {
          const auto& [function, variable, owner] = *change;
          if (owner != lambda) note(mention, variable, owner);
        }
      }
    });
  }

  const std::vector<Fact>& facts_;
  Findings& findings_;
};

}  // namespace

void check(const std::vector<std::string>& files, const std::vector<std::string>& flags) {
  Findings findings;
  for (const std::string& file : files) {
    const std::vector<Fact> facts = facts_of(file, flags);
    Analysis(facts, findings).find_all();
  }
  for (const auto& [finding, column] : findings) {
    const auto& [file, line, message] = finding;
    std::cout << fmt::format("{}:{}:{}: error: {}\n", file, line, column, message);
  }
  if (!findings.empty()) {
    fail(ErrorCode::invalid_kernel, "the check found {} mistake{}", findings.size(),
         findings.size() == 1 ? "" : "s");
  }
}

}  // namespace cubist::cli
