#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_all.hpp>
#include <catch2/interfaces/catch_interfaces_testcase.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

#include "cases.hpp"
#include "runner/protocol.hpp"

#include <cstdio>

namespace cubist::testing {
namespace {

#if CATCH_VERSION_MAJOR >= 3
using Listener = Catch::EventListenerBase;
const Catch::TestCaseInfo& info_of(const Catch::TestCaseHandle& one) {
  return one.getTestCaseInfo();
}
std::string text_of(const Catch::Tag& tag) { return std::string(tag.original); }
#else
using Listener = Catch::TestEventListenerBase;
const Catch::TestCaseInfo& info_of(const Catch::TestCase& one) { return one; }
std::string text_of(const std::string& tag) { return tag; }
#endif

Catch::Session* session = nullptr;
Checks last_checks;
std::string case_name;

struct Counter : Listener {
  using Listener::Listener;

  void testCaseStarting(const Catch::TestCaseInfo& info) override {
    Listener::testCaseStarting(info);
    case_name = info.name;
  }

  void testRunEnded(const Catch::TestRunStats& stats) override {
    last_checks = {stats.totals.assertions.passed, stats.totals.assertions.failed};
  }
};

CATCH_REGISTER_LISTENER(Counter)

void print_notes() {
  const Notes notes = take_notes();
  for (const auto& [key, ulps] : notes.errors) {
    std::printf("%s on %s: %.3g ULP\n", key.first.c_str(), key.second.c_str(), ulps);
  }
  for (const std::string& reason : notes.skips) {
    std::printf("skipped, and not passed: %s\n", reason.c_str());
  }
}

}  // namespace

const std::string& current_case() { return case_name; }

std::vector<CaseInfo> list_cases() {
  std::vector<CaseInfo> cases;
  for (const auto& one : Catch::getAllTestCasesSorted(session->config())) {
    const Catch::TestCaseInfo& info = info_of(one);
    cases.push_back({.name = info.name, .is_hidden = info.isHidden()});
    for (const auto& tag : info.tags) {
      const std::string text = Catch::toLower(text_of(tag));
      if (text != "." && text != "!hide") cases.back().tags.push_back(text);
    }
  }
  return cases;
}

Checks run_case(const std::string& name) {
  std::string escaped;
  for (const char letter : name) {
    if (std::string_view("\\,[]~\"").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  Catch::ConfigData settings = session->configData();
  settings.processName = "The suite";
  settings.testsOrTags = {escaped};
  session->useConfigData(settings);
  last_checks = {};
  session->run();
  return last_checks;
}

}  // namespace cubist::testing

int main(int argc, char** argv) {
  using namespace cubist;
  try {
    Catch::Session session;
    testing::session = &session;
    // Shards need one order in every process, and Catch2 shuffles from 3.9 on. The first order of
    // each version is that of the declarations.
    session.configData().runOrder = {};
    if (argc == 2 && argv[1] == runner::serve_flag) {
      testing::serve();
      return 0;
    }
    const int status = session.run(argc, argv);
    testing::print_notes();
    return status;
  } catch (const std::exception& error) {
    std::puts(error.what());
    return 1;
  }
}
