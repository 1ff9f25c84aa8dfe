// The mistakes in kernels with blocks. Each message has the user's line, the cause and the cure.
#include "lang/tests/traced.hpp"

#include <cubist/blocks.hpp>

// A program may keep its own names, as long as it does not ask for those of cubist::blocks.
namespace own_names {

struct Block {};
struct Tiling {};
constexpr int load(Block /*block*/) { return 1; }
constexpr int dot(Block /*block*/, Tiling /*tiling*/) { return 2; }

}  // namespace own_names

namespace program {

using namespace cubist;
using namespace own_names;

static_assert(load(Block()) + dot(Block(), Tiling()) == 3);

}  // namespace program

namespace cubist::blocks {
namespace {

using lang::marked_line;
using lang::next_line;
using Matrix = View<f32, 2>;
using Parts = std::initializer_list<std::string_view>;

Grid one_cube() { return {.cube_count = {1}}; }

Device open(const char* id, const char* config = R"({"cache": false})") {
  return Device::open(id, Config::parse(config));
}

/// The launch must fail with a message that has the marked line, and all the parts.
template <class Body>
void check_refused(Parts parts, const Body& body, const Grid& grid = one_cube(),
                   ErrorCode code = ErrorCode::invalid_kernel,
                   const Device& device = open("reference"), Where where = Where::current()) {
  INFO("from line " << where.line());
  try {
    device.launch(body, grid, device.zeros<f32>(64).tensor({8, 8}));
    FAIL_CHECK("not caught");
  } catch (const Error& error) {
    INFO(error.what());
    CHECK(error.code() == code);
    testing::check_contains(error.what(), {fmt::format("{}:{}: ", where.file_name(), marked_line)});
    testing::check_contains(error.what(), parts);
  }
}

TEST_CASE("blocks whose sizes do not match", "[blocks]") {
  check_refused({"8 x 4 and 4 x 8", "give them one size"}, [](Matrix m) {
    const Block<f32> a(8, 4), b(4, 8);
    next_line();
    store(m, {0, 0}, a + b);
  });
  check_refused({"8 x 1 and 4 x 8", "a size of 1"}, [](Matrix /*m*/) {
    const Block<f32> a(4, 8);
    const Block<bool> is_low = row_numbers(8) < 2;
    next_line();
    select(is_low, a, 0);
  });
  check_refused({"8 x 4 is assigned to one of 8 x 1", "declare that with this size"}, [](Matrix m) {
    Block<f32> sum(8, 1);
    next_line();
    sum += load(m, {0, 0}, {8, 4});
  });
  check_refused({"4 x 8 is assigned to one of 8 x 4", "declare that with this size"}, [](Matrix m) {
    Block<f32> a(8, 4);
    const Block<f32> b = load(m, {0, 0}, {4, 8});
    next_line();
    a = b;
  });
  check_refused({"parts of 3 x 4", "block of 8 x 8", "sizes that divide"}, [](Matrix /*m*/) {
    const Block<f32> a(8, 8);
    next_line();
    a.part(3, 4, 0, 0);
  });
  check_refused({"one axis has no block of 2 x 4", "one row or one column"}, [](Matrix m) {
    next_line();
    load(m.linear(), {0}, {2, 4});
  });
}

TEST_CASE("factors that have no product", "[blocks]") {
  check_refused({"8 x 4 times 16 x 4", "transpose the second"}, [](Matrix /*m*/) {
    const Block<f16> a(8, 4), b(16, 4);
    next_line();
    dot(a, b);
  });
  check_refused({"8 x 4 times 2 x 8", "as many columns as the second has rows"}, [](Matrix /*m*/) {
    const Block<f16> a(8, 4), b(2, 8);
    next_line();
    dot(a, b);
  });
  check_refused({"scales of 8 x 3 and 3 x 8", "where s divides k"}, [](Matrix /*m*/) {
    const Block<f32> a(8, 8), by_row(8, 3), by_column(3, 8);
    next_line();
    dot_scaled(a, by_row, a, by_column);
  });
}

TEST_CASE("blocks that no device can hold", "[blocks]") {
  check_refused({"0 x 8 cannot be held", "use 1 to"}, [](Matrix m) {
    next_line();
    load(m, {0, 0}, {0, 8});
  });
  check_refused({"100000 x 1 cannot be held", "use 1 to"}, [](Matrix /*m*/) {
    next_line();
    const Block<f32> tall(100000, 1);
  });
  check_refused({"0 x 0 cannot be held", "use 1 to"}, [](Matrix m) {
    next_line();
    for (auto [row, column] : blocks_of(m, Tiling())) m[{row, column}] = 1;
  });
  testing::check_error(ErrorCode::invalid_argument, {"grid_of", "two axes", "reshape"},
                       [] { grid_of({8}, {4, 4}); });
}

template <u32 Rows, u32 Depth>
void large_product(Matrix m) {
  next_line();
  const Block<f32> a = load(m, {0, 0}, {Rows, Depth}), product = dot(a, transpose(a));
  store(m, {0, 0}, product);
}

TEST_CASE("blocks that are too large for the device", "[blocks]") {
  const auto check_large = [](Parts parts, const auto& body, const Device& device,
                              Where where = Where::current()) {
    check_refused(parts, body, one_cube(), ErrorCode::unsupported, device, where);
  };
  const auto square = [](Matrix m) { large_product<512, 512>(m); };
  const auto crowded = [](Matrix m) {
    hint({.units = 32});
    large_product<512, 8>(m);
  };
  const auto deep = [](Matrix m) { large_product<32, 4096>(m); };
  check_large({"bytes of a cube's memory", "use smaller blocks", "512 x 512"}, square, open("cpu"));
  // With any op lowered, the checker shares blocks among units, as a GPU does.
  const Device gpu = open("reference", R"({"cache": false, "lower": ["erf"]})");
  check_large({"512 x 512", "units would hold", "use smaller blocks"}, crowded, gpu);
  check_large({"bytes of a cube's memory", "use smaller blocks", "32 x 4096"}, deep, gpu);
}

TEST_CASE("ops for the units of a cube, in a kernel with blocks", "[blocks]") {
  check_refused({"plane_", "runs once for each cube", "use blocks for this too"}, [](Matrix m) {
    const Block<f32> a = load(m, {0, 0}, {8, 8});
    next_line();
    const F32 sum = plane_sum(a[{0, 0}]);
    store(m, {0, 0}, a + sum);
  });
  check_refused({"runs once for each cube", "a kernel of its own"}, [](Matrix m) {
    store(m, {0, 0}, Block<f32>(8, 8));
    next_line();
    Accumulator<f32>(8, 8).store(m, {0, 0});
  });
  check_refused({"runs once for each cube", "a kernel of its own"}, [](Matrix m) {
    store(m, {0, 0}, Block<f32>(8, 8));
    next_line();
    Barrier(1).arrive();
  });
}

TEST_CASE("a launch that picks the units of a kernel with blocks", "[blocks]") {
  const auto clear = [](Matrix m) {
    next_line();
    store(m, {0, 0}, Block<f32>(8, 8));
  };
  for (const Grid& grid : {Grid{.cube_count = {1}, .cube_dim = {64}}, units(64)})
    check_refused({"Cubist picks the units", "only a cube_count"}, clear, grid);
}

TEST_CASE("what the code for a block's element cannot do", "[blocks]") {
  check_refused({"works on a whole block", "compute the block before"}, [](Matrix /*m*/) {
    const Block<f32> a(8, 8);
    a.map([&](const F32& own) {
      next_line();
      return own + row_sum(a)[{0, 0}];
    });
  });
  check_refused({"writes memory", "write in a for_each or a store"}, [](Matrix m) {
    store(m, {0, 0}, Block<f32>(8, 8).map([&](const F32& own) {
      next_line();
      m[{0, 0}] = own;
      return own;
    }));
  });
  check_refused({"cannot leave the code for a block's element", "use If or select"}, [](Matrix m) {
    load(m, {0, 0}, {8, 8}).for_each([](const F32& own) {
      next_line();
      If (own > 0) Terminate();
    });
  });
  check_refused({"writes a local array from outside", "declare the array inside"}, [](Matrix m) {
    const Slice<f32> last = local<f32>(1);
    load(m, {0, 0}, {8, 8}).for_each([&](const F32& own) {
      next_line();
      last[0] = own;
    });
  });
}

TEST_CASE("a variable from outside that the code for a block's element changes", "[blocks]") {
  check_refused({"assigns to a variable from outside", "reduce the block"}, [](Matrix m) {
    F32 total = 0;
    load(m, {0, 0}, {8, 8}).for_each([&](const F32& own) {
      next_line();
      total += own;
    });
    m[{0, 0}] = total;
  });
}

}  // namespace
}  // namespace cubist::blocks
