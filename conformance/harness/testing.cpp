#include "testing.hpp"

#include "cases.hpp"

#include <cstdlib>
#include <limits>
#include <mutex>
#include <utility>

namespace cubist::testing {
namespace {

std::mutex notes_mutex;
Notes notes;

}  // namespace

Notes take_notes() {
  const std::scoped_lock lock(notes_mutex);
  return std::exchange(notes, {});
}

void check_contains(std::string_view text, std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    INFO("looking for: " << part << "\nin: " << text);
    CHECK(text.find(part) != std::string_view::npos);
  }
}

void check_error(ErrorCode code, std::initializer_list<std::string_view> parts,
                 const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    check_contains(error.what(), parts);
    INFO(error.what());
    CHECK(error.code() == code);
    return;
  }
  FAIL_CHECK("no error, where one was to say: " << *parts.begin());
}

void skip(std::string_view reason) {
  {
    const std::scoped_lock lock(notes_mutex);
    notes.skips.emplace_back(reason);
  }
#ifdef SKIP
  SKIP(reason);
#endif
  // Catch2 2 has no skips, but this ends a case without a failure.
  throw Catch::TestFailureException{};
}

void note_error(std::string_view function, std::string_view type_name, double ulps) {
  // JSON has neither infinity nor NaN.
  constexpr double limit = std::numeric_limits<double>::max();
  const std::scoped_lock lock(notes_mutex);
  double& largest = notes.errors[{std::string(function), std::string(type_name)}];
  largest = std::max(largest, ulps < limit ? ulps : limit);
}

bool is_full() {
  const char* value = std::getenv("CUBIST_FULL");
  return value != nullptr && std::string_view(value) == "1";
}

}  // namespace cubist::testing
