// The mistakes that are caught while tracing.
#include "lang/tests/traced.hpp"
#include "opt/passes.hpp"

// These mistakes are made on purpose.
#if __GNUC__ >= 13
#pragma GCC diagnostic ignored "-Wdangling-reference"
#endif

namespace cubist::lang {
namespace {

TEST_CASE("native control flow out of a block") {
  check_mistake("write Break()", [](Words a) {
    for (U32 i : range(4)) {
      next_line();
      If (a[i] == 0) {
        break;
      }
    }
  });
  check_mistake("Terminate()", [](Words a) {
    next_line();
    While (a[0] == 0) {
      return;
    }
  });
  check_mistake("write Break()", [](Words a) {
    next_line();
    for (U32 i : range(a.len())) {
      a[i] = 0;
      break;
    }
  });
  check_mistake("write Continue()", [](Words a) {
    for (U32 i : range(4)) {
      next_line();
      If (a[i] == 0) {
        continue;
      }
      a[i] = 1;
    }
  });
  check_mistake("need a device loop", [](Words /*a*/) {
    next_line();
    Break();
  });
}

TEST_CASE("a value outside its block or its kernel") {
  check_mistake("declare a variable before the block", [](Words a) {
    std::vector<U32> kept;
    If (a[0] == 0) {
      kept.push_back(a[1]);
    }
    next_line();
    a[0] = 1 + kept[0];
  });
  std::vector<U32> stale;
  traced([&](Words a) { stale.push_back(a[0]); });
  check_mistake("another kernel", [&](Words a) {
    next_line();
    a[0] = stale[0];
  });
  testing::check_error(ErrorCode::invalid_kernel, {__FILE__, "outside a kernel"},
                       [] { return F32(1); });
}

TEST_CASE("mismatched widths") {
  check_mistake("vectors of 4 and 2 lanes", [](Words a) {
    next_line();
    return a.vectorized(4)[0] + a.vectorized(2)[0];
  });
  check_mistake("2 lanes is assigned to one of 4", [](Words a) {
    next_line();
    a.vectorized(4)[0] = a.vectorized(2)[0];
  });
  check_mistake("broadcast(value, width)", [](Words /*a*/) {
    next_line();
    return Val<Vec<f32>>(1) + 1;
  });
  check_mistake("no lane 4", [](Words a) {
    next_line();
    return a.vectorized(4)[0].extract(4);
  });
}

TEST_CASE("a slice or a cell rebound in a deeper block") {
  check_mistake("select an offset", [](Words a) {
    Words other = local<u32>(4);
    other = a.slice(1, 2);
    If (a[0] == 0) {
      next_line();
      other = a;
    }
  });
  check_mistake("rebound", [](Words a) {
    Cell<u32> cell(1);
    for (auto x : a) {
      next_line();
      cell = Cell<u32>(x);
    }
  });
}

TEST_CASE("a named snapshot that is assigned in vain") {
  check_mistake("write `slice[i] = value`", [](Words a) {
    auto&& element = a[0];
    next_line();
    element = 1;
  });
  check_mistake("memory does not change", [](Words a) {
    for (auto&& element : a) {
      next_line();
      element *= 2;
    }
  });
  check_mistake("memory does not change", [](Words a) {
    next_line();
    for (auto&& element : a) element++;
  });
  check_mistake("memory does not change", [](Words a) {
    next_line();
    for (auto&& element : a) element = element * element + 1;
  });
  using Two = std::array<u32, 2>;
  check_mistake("memory does not change", [](Words /*a*/) {
    next_line();
    for (auto&& element : local<Two>(2)) element = Two{1, 2};
  });
  check_mistake("memory does not change", [](Words /*a*/) {
    next_line();
    for (auto&& element : local<Two>(2)) element.field(1) += 1;
  });
  check_mistake("assigns to a temporary", [](Words a) {
    next_line();
    a.vectorized(2)[0].extract(0) = 1;
  });
}

TEST_CASE("an assignment through a C++ reference to a snapshot") {
  const auto refuses = [](const auto& element_of) {
    check_mistake("name the element with `ref`", [&](Words a) {
      const auto relu = [&](auto&& x) {
        next_line();
        If (x > 9) x -= 9;
        a[1] = x;
      };
      element_of(a, relu);
    });
  };
  using Two = std::array<u32, 2>;
  refuses([](Words a, auto use) {
    for (auto&& x : a) use(x);
  });
  refuses([](Words a, auto use) { use(a[0]); });
  refuses([](Words a, auto use) { use(View<u32, 1>(a)[0]); });
  refuses([](Words /*a*/, auto use) { use(Array<u32, 2>()[0]); });
  refuses([](Words /*a*/, auto use) { use(Tile<u32>(8, 8)[{0, 0}]); });
  refuses([](Words /*a*/, auto use) { use(local<Two>(2)[0].field(1)); });
  refuses([](Words /*a*/, auto use) {
    Val<Two> pair;
    use(pair.field(1));
  });
  refuses([](Words a, auto use) {
    auto&& [first, second] = std::forward_as_tuple(a[0], a[1]);
    use(second);
  });
  check_mistake("for a copy write `auto`", [](Words a) {
    auto&& lanes = a.vectorized(2)[0];
    next_line();
    lanes.insert(0, lanes.extract(1));
    a[2] = lanes.sum();
  });
  check_mistake("for a copy write `auto`", [](Words a) {
    auto&& pair = local<Two>(2)[0];
    next_line();
    pair.field(0) = 1;
    a[0] = pair.field(0);
  });
  check_mistake("never read", [](Words a) {
    auto copy = a[0];
    next_line();
    copy = 1;
  });
}

TEST_CASE("an integer that does not fit") {
  check_mistake("256 does not fit u8", [](Words a) {
    next_line();
    return U8(a[0]) + 256;
  });
  check_mistake("write 4294967292", [](Words a) {
    next_line();
    a[0] &= ~3;
  });
  check_mistake("for (I32 i", [](Words a) {
    next_line();
    for (auto i : range(-3, 3)) a[0] = i;
  });
}

TEST_CASE("mistakes in branches") {
  check_mistake("the case 2 stands twice", [](Words a) {
    next_line();
    Switch(a[0]).Case({1, 2}, [] {}).Case(2, [] {});
  });
  check_mistake("put that last", [](Words a) {
    Switch cases(a[0]);
    cases.Default([] {});
    next_line();
    cases.Case(1, [] {});
  });
  check_mistake("cannot leave a with_return", [](Words a) {
    While (a[0] == 0) {
      next_line();
      with_return([](auto /*leave*/) { Break(); });
    }
  });
  check_mistake("has ended", [](Words /*a*/) {
    std::optional<Return<void>> kept;
    with_return([&](auto leave) { kept = leave; });
    next_line();
    if (kept) (*kept)();
  });
}

TEST_CASE("mistakes with types") {
  check_mistake("reinterpret it as a Vec", [](Words a) {
    next_line();
    return reinterpret<u8>(a[0]);
  });
  check_mistake("call bind_type<AnyFloat<2>>", [](Words a) {
    next_line();
    return cast<AnyFloat<2>>(a[0]);
  });
  check_mistake("the float 0.5 cannot stand beside i8", [](Words a) {
    bind_type<AnyNumber<>>(ElementType::i8);
    next_line();
    return cast<AnyNumber<>>(a[0]) * 0.5;
  });
  check_mistake("name one, as in `I32 x", [](Words a) {
    const auto either = select(a[0] == 0, 1U, -1);
    next_line();
    a[0] = either;
  });
  check_mistake("a load can only acquire", [](Words a) {
    next_line();
    a[1] = a.atomic(0).load(MemoryOrder::release);
  });
}

TEST_CASE("a struct with bit-fields") {
  struct Flags {
    u32 low : 4, high : 12;
  };
  testing::check_error(ErrorCode::invalid_kernel, {"bit-fields"},
                       [] { traced([](Words /*a*/) { return Val<Flags>(); }); });
}

TEST_CASE("a format that does not suit its arguments") {
  for (const char* format : {"{} {}", "{:.2f}", "{"}) {
    check_mistake("does not suit its 1 arguments", [&](Words a) {
      next_line();
      print(format, a[0]);
    });
  }
}

TEST_CASE("an Array with constant indices needs no memory") {
  ir::Kernel kernel = traced([](Words a) {
    Array<u32, 3> values{a[0], a[1]};
    const Array<u32, 3> copy = values;
    for (U32 i : range(a[2])) values[1] += i;
    a[0] = values[1] + copy[1];
  });
  opt::optimize(kernel);
  opt::pack_memory(kernel);
  CHECK(kernel.roots.size() == 1);
}

TEST_CASE("a store leaves no load, and every op has the user's line") {
  const ir::Kernel kernel = traced([](Words a) {
    next_line();
    a[0] = a[1] * 3;
  });
  CHECK(testing::count_ops(kernel, ir::Opcode::load_if) == 1);
  ir::walk(kernel.body, [](const ir::Op& op) {
    if (op.code != ir::CoreOp::parameter) CHECK(op.location.line == marked_line);
  });
}

}  // namespace
}  // namespace cubist::lang
