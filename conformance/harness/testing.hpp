// Catch2, in version 2 or 3, and what every test program shares.
#pragma once

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_template_test_macros.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/internal/catch_test_failure_exception.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <cubist/error.hpp>

#include <functional>
#include <initializer_list>
#include <string_view>

namespace cubist::testing {

void check_contains(std::string_view text, std::initializer_list<std::string_view> parts);

/// Checks that `action` throws an Error with this code, whose message has all the parts.
void check_error(ErrorCode code, std::initializer_list<std::string_view> parts,
                 const std::function<void()>& action);

/// Ends the case as skipped; checks that failed before still fail it. In the conformance suite, the
/// reason must name a feature that the device lacks.
[[noreturn]] void skip(std::string_view reason);

/// Notes an error that was measured. The report shows the largest for each function and type.
void note_error(std::string_view function, std::string_view type_name, double ulps);

/// Whether a long run was asked for, by `--full` or by CUBIST_FULL=1.
bool is_full();

}  // namespace cubist::testing
