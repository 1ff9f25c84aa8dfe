#include "harness/op_sets.hpp"

#include <algorithm>
#include <utility>

namespace cubist::conformance {
namespace {

struct Plan {
  decltype(OpSet::on_device) ops;
  ElementType type;
  std::vector<Constants> forms;
  bool has_one_row;

  bool operator==(const Plan&) const = default;
};

/// The input has a column for each operand, and the output one for each op of each form.
void apply_ops(Slice<const Vec<u64>> in, Slice<Vec<u64>> out, const Plan& plan) {
  bind_placeholders(plan.type);
  // Hundreds of stores compile quickly only if their places are constants.
  const U32 row = plan.has_one_row ? U32(0) : absolute_pos();
  const U32 count = plan.has_one_row ? U32(1) : cube_count() * cube_dim();
  u32 column = 0;
  for (const Constants& constants : plan.forms) {
    const auto operand = [&](u32 i) {
      return constants[i] ? broadcast(U64(*constants[i]), in.width()) : Words(in[i * count + row]);
    };
    for (const Words& result : plan.ops(operand(0), operand(1), operand(2)))
      out[column++ * count + row] = result;
  }
}

Row with_constants(Row row, const Constants& constants) {
  for (u32 i = 0; i < row.size(); ++i) row[i] = constants[i].value_or(row[i]);
  return row;
}

std::string describe(ElementType type, const Row& row, const Constants& constants) {
  std::string text;
  for (u32 i = 0; i < row.size(); ++i) {
    text += fmt::format(", {} = {}{}", "abc"[i], constants[i] ? "constant " : "",
                        to_text(type, row[i]));
  }
  return text;
}

/// The first few edge values, or all in a full run.
Patterns some_edges(ElementType type, std::size_t by_default) {
  Patterns edges = edge_patterns(type);
  if (!testing::is_full()) edges.resize(std::min(edges.size(), by_default));
  return edges;
}

}  // namespace

bool Expected::accepts(u64 result) const {
  return is_same_value(type, result, bits) || (may_be_either_zero && value_of(type, bits) == 0 &&
                                               result == (bits ^ nearest(type, -0.0L)));
}

bool is_right_if_flushed(const std::function<std::vector<Expected>()>& model, std::size_t op,
                         u64 result, ElementType type, std::span<const u64> operands) {
  const Expected kept = model().at(op);
  const Expected flushed = [&] {
    const Flushing scope;
    return model().at(op);
  }();
  if (flushed.accepts(result)) return true;

  // An op may pass on a subnormal that it took for a zero, and flush before or after it rounds.
  const auto is_tiny = [&](u64 bits) {
    return least_kept(kept.type) != 0 &&
           std::abs(value_of(kept.type, bits)) <= least_kept(kept.type);
  };
  const bool meets_one = (is_tiny(kept.bits) && value_of(kept.type, kept.bits) != 0) ||
                         std::ranges::any_of(operands, [&](u64 bits) {
                           const Exact size = std::abs(value_of(type, bits));
                           return size != 0 && size < least_kept(type);
                         });
  return meets_one && is_tiny(result) && (is_tiny(kept.bits) || is_tiny(flushed.bits));
}

void bind_placeholders(ElementType type) {
  if (type == ElementType::bool_ || type == ElementType::e2m1x2) return;
  bind_type<AnyNumber<>>(type);
  if (model_of(type).is_float()) {
    bind_type<AnyFloat<>>(type);
  } else {
    bind_type<AnyInteger<>>(type);
  }
}

void check_ops(const OpSet& ops, ElementType type, Rows rows, u32 width,
               const std::vector<Constants>& forms) {
  const bool has_one_row = rows.size() == 1 && width == 1;
  const u32 cube_size = has_one_row ? 1 : 64, cube_rows = cube_size * width;
  while (rows.size() % cube_rows != 0) rows.push_back(rows.front());
  const std::size_t count = rows.size(), op_count = ops.on_host(type, rows.at(0)).size();
  Patterns operands;
  for (u32 i = 0; i < 3; ++i) {
    for (const Row& row : rows) operands.push_back(row[i]);
  }
  const Output<u64> out(forms.size() * op_count * count);
  device().launch<apply_ops>(cubes(static_cast<u32>(count / cube_rows), cube_size).unchecked(),
                             device().upload(operands).vectorized(width),
                             out.buffer().vectorized(width),
                             Plan{ops.on_device, type, forms, has_one_row});
  const Patterns results = out.read();

  std::vector<std::string> mismatches(op_count);  // the first of each op
  for (std::size_t form = 0; form < forms.size(); ++form) {
    for (std::size_t i = 0; i < count; ++i) {
      const Row row = with_constants(rows[i], forms[form]);
      const std::vector<Expected> expected = ops.on_host(type, row);
      for (std::size_t op = 0; op < op_count; ++op) {
        const Expected& wanted = expected[op];
        const u64 result = results[(form * op_count + op) * count + i];
        if (wanted.accepts(result) || !mismatches[op].empty()) continue;
        if (is_right_if_flushed([&] { return ops.on_host(type, row); }, op, result, type, row))
          continue;
        mismatches[op] =
            fmt::format("{} gives the {} {}, and not {}, on {} of width {}{}\n", wanted.op,
                        model_of(wanted.type).name, to_text(wanted.type, result),
                        to_text(wanted.type, wanted.bits), model_of(type).name, width,
                        describe(type, row, forms[form]));
      }
    }
  }
  const std::string report = std::accumulate(mismatches.begin(), mismatches.end(), std::string());
  INFO(report);
  CHECK(report.empty());
}

void check_folded(const OpSet& ops, ElementType type, const Rows& rows) {
  // A compiler's time grows with the square of the number of stores.
  const std::size_t rows_per_kernel = 256 / ops.on_host(type, rows.at(0)).size();
  std::vector<Constants> forms;
  for (const Row& row : rows) {
    forms.push_back({row[0], row[1], row[2]});
    if (forms.size() < rows_per_kernel && &row != &rows.back()) continue;
    check_ops(ops, type, {Row{}}, 1, std::exchange(forms, {}));
  }
}

void check_in_every_form(const OpSet& ops, ElementType type) {
  const Rows rows = usual_rows(type);
  for (const u32 width : widths({1, 2})) check_ops(ops, type, rows, width);
  check_folded(ops, type, pairs_of(some_edges(type, 7)));

  std::vector<Constants> forms;
  const std::size_t edge_count = is_small(type) ? 3 : 6;  // their code is the longest
  for (const u64 edge : some_edges(type, edge_count))
    forms.push_back({std::nullopt, edge, std::nullopt});
  for (const u64 edge : some_edges(type, edge_count / 3))
    forms.push_back({edge, std::nullopt, edge});
  // Compilers drop a +0 as they do a -0, though only the second leaves every sum as it is.
  if (type == ElementType::f32) forms.push_back({std::nullopt, 0, std::nullopt});
  check_ops(ops, type, rows, 1, forms);
}

Rows pairs_of(const Patterns& values) {
  Random random(1);
  Rows rows;
  for (const u64 a : values) {
    for (const u64 b : values) rows.push_back({a, b, values[random.below(values.size())]});
  }
  return rows;
}

Rows rows_of(ElementType type, const Patterns& values) {
  Random random(2);
  Rows rows;
  for (const u64 a : values)
    rows.push_back({a, random_pattern(type, random), random_pattern(type, random)});
  return rows;
}

Rows usual_rows(ElementType type) {
  Random random(3);
  const auto next = [&] { return random_pattern(type, random); };
  Rows rows = pairs_of(edge_patterns(type));
  while (rows.size() < (testing::is_full() ? 16384 : 2048))
    rows.push_back({next(), next(), next()});
  return rows;
}

std::vector<u32> widths(std::vector<u32> by_default) {
  if (testing::is_full()) return {1, 2, 4, 8, 16, 32, 64};
  return by_default;
}

}  // namespace cubist::conformance
