#include "ir/ops.hpp"
#include "commands.hpp"
#include "runner/forms.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace cubist::cli {
namespace {

using runner::Form;

constexpr std::string_view introduction = R"(# Ops

`cubist ops` writes this page from [ops.def](../sdk/include/cubist/abi/ops.def) and
[scalars.def](../sdk/include/cubist/abi/scalars.def). See [the IR](ir.md) for how ops are written,
and [the semantics](semantics.md) for the rules that they share.
)";

constexpr std::string_view legend = R"(
A signature has the operands, `>`, and the results; where it is `*`, the meaning gives the rule.

| Letter | Type |
|---|---|
| `T`, `E` | The op's type, and one lane of it. An op that takes vectors works lane by lane. |
| `N`, `I`, `D` | Any number, any integer, and anything but bool, with as many lanes as `T`. |
| `B`, `P` | bool and e2m1x2, with as many lanes as `T`. |
| `b`, `u`, `x` | bool; u32; u32 or u64. |

| Set | Who implements the op |
|---|---|
| base | Every plugin, on scalars of bool, 32- and 64-bit integers and f32; on f64 if it has that feature. |
| planes | Every plugin whose planes are wider than one unit. |
| optional | A plugin that claims it. For the others, Cubist lowers it. |
| host | Nobody: Cubist always rewrites it. |
| feature | Every plugin that has the feature. |
)";

constexpr std::string_view about_core_ops = R"(
## The core's own ops

These are in [core/ir/ops.def](../core/ir/ops.def), outside the ABI. Lowering removes them, so no
plugin meets one, and they may change in any release.

| Op | Signature | Attributes | Effect | Meaning |
|---|---|---|---|---|
)";

constexpr std::array set_names{"base", "planes", "optional", "host", "feature"};
constexpr std::array effect_names{"pure", "partial", "read", "plane", "write", "control"};
constexpr std::array specials_names{"none", "one NaN of each sign", "infinities and NaNs"};

std::string_view class_name(cubist_type_class types) {
  switch (types) {
    case CUBIST_CLASS_BOOL: return "bool";
    case CUBIST_CLASS_INTEGER: return "integer";
    case CUBIST_CLASS_FLOAT: return "float";
    case CUBIST_CLASS_PACKED: return "packed";
    case CUBIST_CLASS_BITS: return "bool, integer";
    case CUBIST_CLASS_NUMBER: return "integer, float";
    case CUBIST_CLASS_DATA: return "all but bool";
    default: return "all";
  }
}

void print_types() {
  fmt::print("\n## Types\n\n| Number | Type | Class | Bits | Exponent | Fraction | Not finite |\n");
  fmt::print("|---|---|---|---|---|---|---|\n");
  for (const sdk::ScalarInfo& type : sdk::all_scalars) {
    const std::string format =
        type.exponent_bits == 0 ? "| |"
                                : fmt::format("{} | {} | {}", type.exponent_bits,
                                              type.fraction_bits, specials_names.at(type.specials));
    fmt::print("| {} | `{}` | {} | {} | {} |\n", static_cast<u32>(type.scalar), type.name,
               class_name(type.type_class), type.bits, format);
  }
}

/// What T may be: the op's class, or a list where it takes less than that.
std::string types_of(const sdk::OpInfo& op, const std::vector<Form>& forms) {
  std::vector<std::string_view> names;
  bool takes_scalars = false, takes_vectors = false;
  for (const Form& form : forms) {
    if (form.code != op.code || !form.scalar) continue;
    (form.is_vector ? takes_vectors : takes_scalars) = true;
    const std::string_view name = info(*form.scalar).name;
    if (names.empty() || names.back() != name) names.push_back(name);
  }
  if (names.empty()) return "";
  const auto in_class = [&](const auto& type) { return (type.type_class & op.types) != 0; };
  const bool is_whole = std::ssize(names) == std::ranges::count_if(sdk::all_scalars, in_class);
  return (is_whole ? std::string(class_name(op.types)) : fmt::to_string(fmt::join(names, ", "))) +
         (!takes_vectors  ? "; scalars only"
          : takes_scalars ? ""
                          : "; vectors only");
}

}  // namespace

void ops() {
  fmt::print("{}", introduction);
  print_types();
  fmt::print("\n## Ops\n{}\n", legend);
  fmt::print("| Number | Op | Signature | `T` | Attributes | Effect | Set | Meaning |\n");
  fmt::print("|---|---|---|---|---|---|---|---|\n");
  const std::vector<Form> forms = runner::all_forms();
  for (const sdk::OpInfo& op : sdk::all_ops) {
    fmt::print("| {} | `{}` | `{}` | {} | {} | {} | {} | {} |\n", static_cast<u32>(op.code),
               op.name, op.signature, types_of(op, forms), op.attributes,
               effect_names.at(op.effect), set_names.at(op.set), op.meaning);
  }
  fmt::print("{}", about_core_ops);
  for (const sdk::OpInfo& op : ir::core_ops) {
    fmt::print("| `{}` | `{}` | {} | {} | {} |\n", op.name, op.signature, op.attributes,
               effect_names.at(op.effect), op.meaning);
  }
}

}  // namespace cubist::cli
