// The tracer by itself, as a language other than C++ uses it.
#include "ir/text.hpp"
#include "testing.hpp"
#include "trace/trace.hpp"

#include <cubist/trace/control.hpp>
#include <cubist/trace/layouts.hpp>
#include <cubist/trace/parameters.hpp>
#include <cubist/trace/units.hpp>

namespace cubist::detail::trace {
namespace {

ir::Kernel traced(const std::function<void()>& body) {
  const ir::Parameter tensor{.scalar = Scalar::f32,
                             .kind = ir::ParameterKind::tensor,
                             .width = 1,
                             .align = 4,
                             .tensor = {.rank = 2, .run_count = 2}};
  return trace_kernel({.name = "turn", .parameters = {&tensor, 1}}, body).kernel;
}

TEST_CASE("the tracer has views, layouts and source locations of its own") {
  const ir::Kernel kernel = traced([] {
    const std::string file = "turn.py";
    const SourceLine line{.file = file.c_str(), .line = 12};
    const Site where(&line);
    const StoragePointer matrix = tensor_storage(tensor_parameter(0), 2, where);
    const StoragePointer turned = linear_of(permuted(matrix, std::array{1U, 0U}, where), where);
    const Handle i = position(Position::unit_in_grid, std::nullopt, Scalar::u32, where);
    const auto negate = [&] {
      const Handle value = turned->read({i}, turned->usual_guard(), where);
      turned->write({i}, apply(Opcode::neg, {value}, where), turned->usual_guard(), where);
    };
    branch(turned->accepts({i}, where), where, negate, [] {});
  });
  testing::check_contains(ir::print(kernel),
                          {"parameter 0.stride.1", " = rem %", " = neg %", "at \"turn.py\":12"});
}

TEST_CASE("the tracer's refusals name the line of any language") {
  testing::check_error(ErrorCode::invalid_kernel, {"turn.py:7: ", "no permutation"}, [] {
    traced([] {
      const SourceLine line{.file = "turn.py", .line = 7};
      permuted(tensor_storage(tensor_parameter(0), 2, {}), std::array{1U, 1U}, Site(&line));
    });
  });
}

}  // namespace
}  // namespace cubist::detail::trace
