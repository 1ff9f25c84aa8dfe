#include "ir/export.hpp"

#include "ir/fail.hpp"
#include "ir/uniformity.hpp"

namespace cubist::ir {
namespace {

constexpr Value unnumbered = ~Value{0};

template <class List>
u32 count(const List& list) {
  return static_cast<u32>(list.size());
}

cubist_root to_abi(const Root& root) {
  const bool is_read_only = root.is_read_only || root.space == Space::constant;
  const bool is_unaliased = root.is_unaliased || root.space == Space::constant;
  return {.space = static_cast<u32>(root.space),
          .flags = (is_read_only ? u32{CUBIST_ROOT_READ_ONLY} : 0) |
                   (is_unaliased ? u32{CUBIST_ROOT_UNALIASED} : 0),
          .align = root.align,
          .offset = root.offset,
          .size = root.size,
          .data = root.data.data()};
}

}  // namespace

Export::Export(const Kernel& kernel, bool is_as_traced)
    : numbers_(kernel.types.size(), unnumbered) {
  body_ = region(kernel.body);
  const auto uniformity = is_as_traced ? std::nullopt : std::optional<Uniformity>(kernel);
  for (Value value : originals_) {
    values_.push_back({to_abi(kernel.types[value]),
                       static_cast<u32>(uniformity ? uniformity->of(value) : CUBIST_VARYING)});
  }
  for (const Root& root : kernel.roots) roots_.push_back(to_abi(root));
  exported_ = {.size = sizeof exported_,
               .ir_version = CUBIST_IR_VERSION,
               .name = kernel.name.c_str(),
               .plane_dim = kernel.plane_dim,
               .plane_count = (kernel.unit_count() - 1) / kernel.plane_dim + 1,
               .argument_bytes = kernel.argument_bytes,
               .shared_bytes = static_cast<u32>(kernel.bytes_in(Space::shared)),
               .local_bytes = static_cast<u32>(kernel.bytes_in(Space::local)),
               .root_count = count(roots_),
               .value_count = count(values_),
               .roots = roots_.data(),
               .values = values_.data(),
               .body = &body_,
               .flags = is_as_traced ? u32{CUBIST_KERNEL_TRACED} : 0,
               .cube_dim = {kernel.cube_dim.x, kernel.cube_dim.y, kernel.cube_dim.z},
               .cluster_dim = {kernel.cluster_dim.x, kernel.cluster_dim.y, kernel.cluster_dim.z}};
}

const cubist_value* Export::renumber(const Values& values) {
  auto& list = value_lists_.emplace_back();
  for (Value value : values) {
    if (numbers_[value] == unnumbered) {
      numbers_[value] = count(originals_);
      originals_.push_back(value);
    }
    list.push_back(numbers_[value]);
  }
  return list.data();
}

cubist_region Export::region(const Region& region) {
  const cubist_value* parameters = renumber(region.parameters);
  auto& ops = op_lists_.emplace_back();
  for (const Op& inner : region.ops) ops.push_back(op(inner));
  return {.parameter_count = count(region.parameters),
          .op_count = count(ops),
          .yield_count = count(region.yields),
          .parameters = parameters,
          .ops = ops.data(),
          .yields = renumber(region.yields)};
}

cubist_op Export::op(const Op& op) {
  if (is_core_op(op.code)) {
    fail(ErrorCode::unsupported, "{}{} is one of Cubist's own ops, which no plugin can be given",
         message_prefix(op.location), info(op.code).name);
  }
  auto& regions = region_lists_.emplace_back();
  for (const Region& inner : op.regions) regions.push_back(region(inner));
  return {.code = static_cast<u32>(op.code),
          .operand_count = count(op.operands),
          .result_count = count(op.results),
          .attribute_count = count(attribute_names(op.code)),
          .region_count = count(regions),
          .line = op.location.line,
          .operands = renumber(op.operands),
          .results = renumber(op.results),
          .attributes = op.attributes.data(),
          .regions = regions.data(),
          .file = op.location.file,
          .text = op.text,
          .flags = flags_of(op)};
}

}  // namespace cubist::ir
