#include "testing.hpp"

#include <cstdlib>

namespace cubist::testing {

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
  WARN("skipped: " << reason);
  throw Catch::TestFailureException{};
}

void note_error(std::string_view function, std::string_view type_name, double ulps) {
  WARN(function << " on " << type_name << ": " << ulps << " ULP");
}

bool is_full() {
  const char* value = std::getenv("CUBIST_FULL");
  return value != nullptr && std::string_view(value) == "1";
}

}  // namespace cubist::testing
