#include "frame.hpp"

#include "target.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace cubist::cuda {
namespace {

constexpr std::array<std::string_view, 4> register_types{"pred", "b32", "b64", "b16"};
constexpr std::array<std::string_view, 4> register_prefixes{"%p", "%r", "%d", "%h"};

std::size_t kind_of(sdk::Type type) {
  if (type.is_float() && type.is_narrow()) return 3;
  return type.is_bool() ? 0 : type.bits() <= 32 ? 1 : 2;
}

}  // namespace

Frame::Frame(const cubist_target& for_target, const sdk::Reader& source)
    : target(for_target), kernel(source), registers_(source->value_count) {
  sdk::walk(kernel.body(), [&](const sdk::Op& op) { codes_.insert(sdk::code(op)); });
}

std::string Frame::new_register(sdk::Type type) {
  const std::size_t kind = kind_of(type);
  return fmt::format("{}{}", register_prefixes.at(kind), counts_.at(kind)++);
}

std::vector<std::string>& Frame::registers(sdk::Value value) {
  std::vector<std::string>& lanes = registers_[value];
  while (lanes.size() < kernel.type(value).lanes) lanes.push_back(new_register(kernel.type(value)));
  return lanes;
}

void Frame::move(sdk::Type type, const std::string& to, const std::string& from) {
  if (to != from) line("mov.{} {}, {}", bits_suffix(type), to, from);
}

std::string Frame::list(std::span<const sdk::Value> scalars) {
  std::vector<std::string> names;
  for (const sdk::Value scalar : scalars) names.push_back((*this)[scalar]);
  return fmt::format("{{{}}}", fmt::join(names, ", "));
}

void Frame::note_location(const sdk::Op& op) {
  if (op.line == 0 || details_of(target).has_lines == 0) return;
  if (std::ranges::count(source_files, op.file) == 0) source_files.emplace_back(op.file);
  body_ +=
      fmt::format("  .loc {} {} 0\n",
                  std::ranges::find(source_files, op.file) - source_files.begin() + 1, op.line);
}

std::string Frame::body() const {
  std::string declarations;
  for (std::size_t kind = 0; kind < counts_.size(); ++kind) {
    if (counts_[kind] == 0) continue;
    declarations += fmt::format("  .reg .{} {}<{}>;\n", register_types[kind],
                                register_prefixes[kind], counts_[kind]);
  }
  return declarations + body_;
}

std::string suffix(sdk::Type type) {
  if (type.is_bool()) return "pred";
  if (type.is_float()) return std::string(sdk::info(type.scalar).name);
  return fmt::format("{}{}", type.is_signed() ? 's' : 'u', type.bits());
}

std::string_view bits_suffix(sdk::Type type) { return register_types.at(kind_of(type)); }

}  // namespace cubist::cuda
