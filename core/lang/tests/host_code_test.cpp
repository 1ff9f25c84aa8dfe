// Host code under device control: what is refused, and what only looks like it.
#include "lang/tests/traced.hpp"

#include "ir/text.hpp"

namespace cubist::lang {
namespace {

constexpr std::string_view in_block = "a host variable changes in this block";
constexpr std::string_view in_loop = "a host variable changes in this device loop";
constexpr std::string_view in_plain_loop = "stands in a plain loop";

TEST_CASE("a host variable that a block changes, and later code uses", "[host code]") {
  check_mistake(in_block, [](Words a) {
    float scale = 1;
    If (a[0] == 0) a[1] = 1;
    next_line();
    If (a[1] == 0) {
      a[2] = 1;
      scale = 2;
    }
    a[3] = U32(F32(a[3]) * scale);
  });
  check_mistake(in_block, [](Words a) {
    bool is_hit = false;
    next_line();
    If (a[0] == 0) {
      a[1] = 1;
      is_hit = true;
    } else {
      is_hit = false;
    }
    a[3] = is_hit ? 1 : 0;
  });
  check_mistake(in_block, [](Words a) {
    u32 chosen = 0;
    next_line();
    Switch(a[0]).Case(1, [&] { chosen = 5; }).Default([&] { chosen = 0; });
    a[3] = chosen;
  });
  check_mistake(in_block, [](Words a) {
    u32 index = 0;
    next_line();
    If (a[0] == 0) {
      a[1] = 1;
    } else {
      index = 2;
    }
    a[index] = 3;
  });
  check_mistake(in_block, [](Words a) {
    bool is_seen = false;
    next_line();
    If (a[0] == 0) {
      a[1] = 1;
      is_seen = true;
    } else {
      a[1] = is_seen ? 2 : 3;
    }
  });
  check_mistake(in_block, [](Words a) {
    u32 kept = 0;
    for (u32 i = 0; i < 4; ++i) {
      next_line();
      If (a[i] != 0) a[kept++] = a[i];
    }
  });
  check_mistake(in_block, [](Words a) {
    std::vector<U32> low{a[0]}, high{a[1]};
    next_line();
    cond(low[0] > high[0], [&] { std::swap(low, high); }, [] {});
    a[0] = low[0];
  });
  check_mistake(in_block, [](Words a) {
    u32 size = 1;
    next_line();
    Switch(a[0]).Case(1, [&] { size = 2; });
    println("{}", size);
  });
  check_mistake(in_block, [](Words a) {
    std::vector<u32> table{1, 2};
    next_line();
    with_return([&](auto leave) {
      If (a[0] == 0) leave();
      table[0] = 3;
    });
    a[0] = constant<u32>(table)[a[1]];
  });
  check_mistake(in_block, [](Words a) {
    bool has_run = false;
    next_line();
    for ([[maybe_unused]] auto x : a) has_run = true;
    if (has_run) a[0] = 1;
  });
}

TEST_CASE("a change is seen from any block to any later one", "[host code]") {
  constexpr u32 count = 6;
  for (u32 writer = 0; writer < count; ++writer) {
    for (u32 reader = writer + 1; reader < count; ++reader) {
      check_mistake(in_block, [&](Words a) {
        u32 number = 1;
        While (a[0] != 0) {
          for (u32 i = 0; i < count; ++i) {
            next_line();
            If (a[i] == 0) {
              If (a[1] == 1) a[2] = i == reader ? number : 0;
              if (i == writer) number = 2;
            }
          }
          number = 1;
        }
      });
    }
  }
}

TEST_CASE("host state that goes round a device loop", "[host code]") {
  check_mistake(in_loop, [](Words a) {
    std::vector<U32> now{a[0]}, next(1);
    next_line();
    for ([[maybe_unused]] U32 i : range(a[1])) {
      next[0] = now[0] + 1;
      std::swap(now, next);
    }
  });
  check_mistake(in_loop, [](Words a) {
    U32 even, odd;
    U32* own = &even;
    next_line();
    While (a[0] != 0) {
      *own += 1;
      own = own == &even ? &odd : &even;
    }
  });
  check_mistake(in_loop, [](Words a) {
    for (U32 row : range(4)) {
      bool is_first = true;
      next_line();
      for (auto x : a) {
        a[row] = is_first ? x : a[row] + x;
        is_first = false;
      }
    }
  });
  check_mistake(in_loop, [](Words a) {
    u32 i = 0;
    next_line();
    While (a[i++] != 0) a[9] += 1;
  });
  check_mistake("differently each time", [](Words a) {
    static u32 calls = 0;
    next_line();
    If (a[0] == 0) a[1] = 1;
    a[2] = ++calls;
  });
}

TEST_CASE("host state that no other code sees, and what the tracer makes late", "[host code]") {
  const auto kernel = [](Words a) {
    u32 scratch = 0, stage = 0;
    std::vector<u32> lazy;
    const auto table = [&] {
      if (lazy.empty()) lazy = {4, 5};
      return constant<u32>(lazy);
    };
    Val<Vec<u32>> unsized = 0;
    auto adaptable = select(a[0] == 0, 1U, 2U);
    for (U32 i : range(a[0])) {
      for (scratch = 0; scratch < 2; ++scratch, stage ^= 1) a[stage] += table()[i];
      If (i == 1) {
        unsized = a.vectorized(2)[0];
        adaptable = 3;
        bind_type<AnyFloat<0>>(ElementType::f32);
        shared<u32>(4)[0] = 1;
      }
    }
    with_return([&](auto leave) {
      While (a[1] != 0) {
        If (a[2] == 0) leave();
        Assert(a[3] == 0);
      }
    });
    println("{} {}", unsized + 1, cast<AnyFloat<0>>(adaptable) + 1);
    a[1] = table()[stage];
  };
  CHECK(ir::print(traced(kernel)) == ir::print(traced(kernel, Scrutiny::none)));
}

void stop_if(const Bool& condition) {
  If (condition) Break();
}

TEST_CASE("Break() and Continue() in a plain loop", "[host code]") {
  check_mistake(in_plain_loop, [](Words a) {
    While (a[0] != 0) {
      for (u32 i = 0; i < 4; ++i) {
        next_line();
        If (a[i] == 2) Break();
      }
    }
  });
  check_mistake(in_plain_loop, [](Words a) {
    for (U32 round : range(5)) {
      for (u32 i = 0; i < 4; ++i) {
        next_line();
        if (i == 3) Continue();
        a[0] += round;
      }
    }
  });
  check_mistake(in_plain_loop, [](Words a) {
    for (U32 round : range(5)) {
      for (u32 i = 0; i < 4; ++i) {
        a[0] += round;
        next_line();
        if (i == 0) Break();
      }
    }
  });
  check_mistake(in_plain_loop, [](Words a) {
    While (a[0] != 0) {
      for (u32 i = 0; i < 4; ++i) {
        next_line();
        Switch(a[i]).Case(1, [] { Continue(); });
      }
    }
  });
}

void until_three(Words a, const std::function<void(U32)>& use) {
  for (U32 i : range(4)) {
    const U32 value = a[i + 1];
    If (value == 3) Break();
    use(value);
  }
}

TEST_CASE("a helper with a device loop may be nested in itself", "[host code]") {
  CHECK_NOTHROW(traced([](Words a) {
    until_three(a, [&](U32 x) { until_three(a, [&](U32 y) { a[0] += x * y; }); });
  }));
}

TEST_CASE("exits that only look as if they stood in a plain loop", "[host code]") {
  const ir::Kernel kernel = traced([](Words a) {
    for (u32 copy = 0; copy < 2; ++copy) {
      While (a[0] != 0) {
        for (u32 i = 0; i < 2; ++i) a[i] += 1;
        const auto twice = range(a[1]);
        const auto doubled = map_reads(View<u32, 1>(a), [](const U32& x) { return x * 2; });
        stop_if(a[2] == 0);
        stop_if(a[3] == 0);
        If (a[4] == 0) Continue();
        for (U32 i : twice) a[i] = doubled.read(i);
        for (u32 i = 0; i < 2; ++i)
          If (a[i] == 0) Continue({.past_plain_loops = true});
      }
    }
  });
  CHECK(testing::count_ops(kernel, ir::Opcode::continue_if) == 6);
}

}  // namespace
}  // namespace cubist::lang
