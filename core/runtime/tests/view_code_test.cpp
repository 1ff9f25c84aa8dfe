// A view costs nothing: it optimises to the same ops as the index arithmetic written by hand.
#include "ir/text.hpp"
#include "opt/passes.hpp"
#include "testing.hpp"

#include <cubist/cubist.hpp>
#include <cubist/sdk/ops.hpp>

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

namespace cubist {
namespace {

const Device& device() {
  static const Device reference = Device::open("reference:0");
  return reference;
}

/// Each op as the whole expression that it computes, in an order that the trace's does not affect.
template <auto Kernel, class... Args>
std::vector<std::string> ops_of(const Grid& grid, const Args&... args) {
  ir::Kernel kernel = ir::parse(device().trace<Kernel>(grid, args...));
  ir::erase_ops(kernel, ir::Opcode::note_bounds);
  opt::optimize(kernel);
  std::map<ir::Value, std::string> expressions;
  std::vector<std::string> ops;
  ir::walk(kernel.body, [&](const ir::Op& op) {
    std::vector<std::string> operands;
    for (const ir::Value operand : op.operands) operands.push_back(expressions.at(operand));
    const std::string type = op.results.empty() ? "" : ir::to_string(kernel.types[op.result()]);
    ops.push_back(fmt::format("{}<{} {}>({})", ir::info(op.code).name, type,
                              fmt::join(op.attributes, " "), fmt::join(operands, ", ")));
    for (const ir::Value result : op.results) expressions[result] = ops.back();
  });
  std::ranges::sort(ops);
  return ops;
}

template <auto WithViews, auto ByHand, class... Args>
void check_same_code(const Args&... args) {
  const Grid grid{.cube_dim = {32, 8}};
  for (const Grid& launch : {grid, grid.unchecked()}) {
    const std::vector<std::string> ops = ops_of<WithViews>(launch, args...);
    std::vector<std::string> in_one_only;
    std::ranges::set_symmetric_difference(ops, ops_of<ByHand>(launch, args...),
                                          std::back_inserter(in_one_only));
    std::ranges::sort(in_one_only, {}, &std::string::size);
    INFO((in_one_only.empty() ? "" : in_one_only.front()));
    CHECK(in_one_only.empty());
    CHECK(std::ranges::any_of(ops, [](const std::string& op) { return op.starts_with("store"); }));
  }
}

TensorBuffer<f32> matrix() { return device().zeros<f32>(12).tensor({3, 4}); }

void transpose_with_views(Slice<const f32> in, Slice<f32> out, U32 rows, U32 columns) {
  const U32 y = absolute_pos_y(), x = absolute_pos_x();
  const F32 value = in.view(PlainLayout<2>{{rows, columns}})[{y, x}];
  out.view(StridedLayout<2>{{rows, columns}, {1, rows}})[{y, x}] = value;
}

void transpose_by_hand(Slice<const f32> in, Slice<f32> out, U32 rows, U32 columns) {
  const U32 y = absolute_pos_y(), x = absolute_pos_x();
  const F32 value = in[y * columns + x];
  out[y + x * rows] = value;
}

TEST_CASE("a view of a slice is its index arithmetic") {
  check_same_code<transpose_with_views, transpose_by_hand>(matrix().buffer(), matrix().buffer(), 3,
                                                           4);
}

void copy_with_views(View<const f32, 2> in, View<f32, 2> out) {
  const U32 y = absolute_pos_y(), x = absolute_pos_x();
  out.write({y, x}, in.read({y, x}));
}

void copy_by_hand(Tensor<const f32> in, Tensor<f32> out) {
  const U32 y = absolute_pos_y(), x = absolute_pos_x();
  const F32 value = in.as_slice()[y * in.stride(0) + x * in.stride(1)];
  out.as_slice()[y * out.stride(0) + x] = value;
}

void linear_with_views(Tensor<const f32> in, View<f32, 2> out) {
  const U32 i = absolute_pos();
  out.linear().write(i, in.linear()[i]);
}

void linear_by_hand(Tensor<const f32> in, Tensor<f32> out) {
  const U32 i = absolute_pos();
  const F32 value = in.as_slice()[i];
  out.as_slice()[i] = value;
}

TEST_CASE("a view of a tensor is its index arithmetic") {
  check_same_code<copy_with_views, copy_by_hand>(matrix().permute({1, 0}), matrix());
  check_same_code<linear_with_views, linear_by_hand>(matrix(), matrix());
}

TEST_CASE("a tensor's linear view merges the axes between gaps, and never divides") {
  const TensorBuffer<f32> rows = device().alloc_pitched<f32>({2, 3, 4, 5});
  const std::vector<std::string> ops = ops_of<linear_with_views>({}, rows, matrix());
  const auto count = [&](std::string_view name) {
    return std::ranges::count_if(ops, [&](const std::string& op) { return op.starts_with(name); });
  };
  CHECK(count("div<") + count("rem<") == 0);
  CHECK(count("mul_hi<") == 1);
}

void tile_with_views(Slice<f32> out) {
  const U32 y = unit_pos_y(), x = unit_pos_x();
  const View<f32, 2> tile = shared<f32>({40, 32}).swizzled(128);
  const View<const f32, 2> box = tile.slice({8, 0}, {32, 8}).permute({1, 0});
  out[0] = map_reads(box, [](const F32& value) { return value * 2; }).read_checked({y, x});
}

void tile_by_hand(Slice<f32> out) {
  const U32 y = unit_pos_y(), x = unit_pos_x();
  const Slice<f32> tile = shared<f32>(1280);
  const U32 position = (8 + x) * 32 + y;
  out[0] = tile.unchecked()[position ^ ((position >> 3) & 28)] * 2;
}

TEST_CASE("nested views of shared memory leave no check and no branch") {
  check_same_code<tile_with_views, tile_by_hand>(matrix().buffer());
}

}  // namespace
}  // namespace cubist
