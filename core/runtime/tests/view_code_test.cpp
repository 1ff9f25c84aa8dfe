// A view costs the index arithmetic that one would write by hand, and the checks that may fail.
#include "ir/tests/text_check.hpp"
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

template <auto Kernel, class... Args>
ir::Kernel optimized(const Grid& grid, const Args&... args) {
  ir::Kernel kernel = ir::parse(device().trace<Kernel>(grid, args...));
  ir::pack_parameters(kernel);
  opt::optimize(kernel);
  return kernel;
}

/// Each op as the whole expression that it computes, in an order that the trace's does not affect.
template <auto Kernel, class... Args>
std::vector<std::string> ops_of(const Grid& grid, const Args&... args) {
  const ir::Kernel kernel = optimized<Kernel>(grid, args...);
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
void check_same_code(std::initializer_list<bool> checks, const Args&... args) {
  for (const bool is_checked : checks) {
    const Grid grid{.cube_dim = {32, 8}}, launch = is_checked ? grid : grid.unchecked();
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
  check_same_code<transpose_with_views, transpose_by_hand>({false}, matrix().buffer(),
                                                           matrix().buffer(), 3, 4);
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
  check_same_code<copy_with_views, copy_by_hand>({false}, matrix().permute({1, 0}), matrix());
  check_same_code<linear_with_views, linear_by_hand>({true, false}, matrix(), matrix());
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
  check_same_code<tile_with_views, tile_by_hand>({true, false}, matrix().buffer());
}

using ir::Opcode;
using testing::count_ops;

template <auto Kernel>
ir::Kernel checked_code() {
  return optimized<Kernel>({.cube_dim = {32, 8}}, matrix());
}

std::size_t guarded_accesses(const ir::Kernel& kernel) {
  return count_ops(kernel, Opcode::load_if) + count_ops(kernel, Opcode::store_if);
}

void by_loops(View<f32, 2> m) {
  const View<f32, 2> turned = m.permute({1, 0});
  for (const U32& row : range(cube_pos(), m.shape(0), cube_count())) {
    for (const U32& column : range(m.shape(1))) m.at(0, row)[column] += turned[{column, row}];
    for (const U32& column : range(min(m.shape(1), 8))) m[{row, column}] += 1;
  }
}

void by_conditions(View<f32, 2> m) {
  const U32 row = absolute_pos_y(), column = absolute_pos_x();
  If (row < m.shape(0) && column < m.shape(1)) m[{row, column}] += 1;
  If (m.is_in_bounds({column, row})) m[{column, row}] += 1;
}

void by_division(View<f32, 2> m) {
  const U32 i = absolute_pos();
  If (i < m.len()) m[{i / m.shape(1), i % m.shape(1)}] += 1;
}

void by_sizes(View<f32, 2> m) {
  const View<f32, 2> common = shared<f32>({8, 32}), own = local<f32>({2, 3}, 1);
  const Tile<f32> tile(8, 32);
  const U32 x = unit_pos_x(), y = unit_pos_y();
  common[{y, x}] = own[{1, 2}];
  tile.view()[{y, x}] = common[{cube_pos() % 8, unit_pos() % 32}];
  m.write_unchecked({y, x}, tile.view().permute({1, 0})[{x, y}]);
}

TEST_CASE("loops, conditions and sizes leave a view no check") {
  CHECK(guarded_accesses(checked_code<by_loops>()) == 0);
  CHECK(guarded_accesses(checked_code<by_conditions>()) == 0);
  CHECK(guarded_accesses(checked_code<by_division>()) == 0);
  const ir::Kernel sized = checked_code<by_sizes>();
  CHECK(guarded_accesses(sized) == 0);
  CHECK(count_ops(sized, Opcode::load) == 2);  // the local array is in registers
}

void anywhere(View<f32, 2> m) { m.at(0, cube_pos_y())[cube_pos_x()] = 1; }

void anywhere_in_shared(View<f32, 2> m) {
  m.write_unchecked({0, 0}, shared<f32>({8, 32})[{cube_pos_y(), cube_pos_x()}]);
}

TEST_CASE("an access has one comparison for each axis, and none for its storage") {
  for (const ir::Kernel& kernel : {checked_code<anywhere>(), checked_code<anywhere_in_shared>()}) {
    CHECK(count_ops(kernel, Opcode::lt) + count_ops(kernel, Opcode::le) == 2);
    CHECK(count_ops(kernel, Opcode::and_) == 1);
  }
}

template <bool IsSliced>
void store_tile(TensorMap<f32, 3> map) {
  const View<f32, 2> image = map.view().at(0, cube_pos_z());
  const View<f32, 2> view = IsSliced ? image.slice({1, 0}, {20, 20}) : image;
  view.tensor_map_store(Tile<f32>(8, 8), {cube_pos_y() * 8, cube_pos_x() * 8});
}

TEST_CASE("a tensor map copies alone, unless a view may clip its box") {
  const TensorBuffer<f32> images = device().alloc_tensor<f32>({2, 32, 32});
  const ir::Kernel whole = optimized<store_tile<false>>({}, images);
  CHECK(count_ops(whole, Opcode::tensor_store) == 1);
  CHECK(count_ops(whole, Opcode::if_) + guarded_accesses(whole) == 0);
  const ir::Kernel sliced = optimized<store_tile<true>>({}, images);
  CHECK(count_ops(sliced, Opcode::tensor_store) == 1);
  CHECK(count_ops(sliced, Opcode::store_if) == 1);
}

}  // namespace
}  // namespace cubist
