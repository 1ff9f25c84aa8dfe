// Random nests of divergent control flow, barriers and plane ops, against a model on the host that
// runs the whole cube in lockstep. Unlike a comparison with `reference`, that tests tracing too.
#include "harness/harness.hpp"

#include <algorithm>
#include <array>

namespace cubist::conformance {
namespace {

constexpr u32 variable_count = 5;

/// `target = a op b` for the first kinds. `a` and `b` also make a statement's condition.
struct Statement {
  enum Kind : u8 {
    add,
    multiply,
    divide,
    shift,
    smaller,
    constant,
    plane_sum,
    shuffle,
    exchange,
    branch,
    loop,
    break_if,
    continue_if,
    terminate_if
  };
  Kind kind{};
  u32 target = 0, a = 0, b = 0, number = 0;
  /// Then its condition is the same for the whole cube, and its body may hold barriers.
  bool is_uniform = false;
  std::vector<Statement> body, otherwise;
};

using Block = std::vector<Statement>;

struct Scope {
  u32 depth = 0;
  bool is_in_loop = false;
  /// Whether all units that have not terminated are here together.
  bool is_converged = true;
};

Block generate(Random& random, Scope scope) {
  Block block(1 + random.below(scope.depth == 0 ? 10 : 4));
  for (Statement& s : block) {
    s = {static_cast<Statement::Kind>(random.below(Statement::terminate_if + 1)),
         random.below(variable_count),
         random.below(variable_count),
         random.below(variable_count),
         random.below(9),
         random.below(2) == 0};
    if (scope.depth < 3 && random.below(4) == 0)
      s.kind = random.below(2) == 0 ? Statement::branch : Statement::loop;
    const bool nests = s.kind == Statement::branch || s.kind == Statement::loop;
    const bool leaves = s.kind == Statement::break_if || s.kind == Statement::continue_if;
    if ((nests && scope.depth > 3) || (leaves && !scope.is_in_loop) ||
        (s.kind == Statement::exchange && !scope.is_converged)) {
      s.kind = Statement::add;
    } else if (nests) {
      const bool is_converged = scope.is_converged && s.is_uniform;
      // Leaving a loop alone is only safe where the loop can hold no barrier.
      const bool may_leave = s.kind == Statement::loop ? !is_converged : scope.is_in_loop;
      s.body = generate(random, {scope.depth + 1, may_leave, is_converged});
      if (s.kind == Statement::branch)
        s.otherwise = generate(random, {scope.depth + 1, may_leave, is_converged});
    }
  }
  return block;
}

Block program(u32 seed) {
  Random random(seed);
  return generate(random, {});
}

struct OnDevice {
  Slice<u32> ring, out;
  std::array<U32, variable_count> v;
  /// The same for the whole cube. Only sometimes can a compiler see that.
  U32 uniform;

  U32 choice(const Statement& s) const { return (s.is_uniform ? uniform : v[s.a] >> 3) + s.number; }

  void run(const Block& block) {
    for (const Statement& s : block) run(s);
  }

  void run(const Statement& s) {
    const U32 &a = v[s.a], &b = v[s.b];
    U32& target = v[s.target];
    switch (s.kind) {
      case Statement::add: target = a + b + s.number; break;
      case Statement::multiply: target = a * (b | 1); break;
      case Statement::divide: target = a / (b % 16) + a % s.number; break;
      case Statement::shift: target = a ^ (b >> s.number) ^ (a << b); break;
      case Statement::smaller: target = select(a < b, min(a, 200) - s.number, b & 63); break;
      case Statement::constant: target = s.number; break;
      case Statement::plane_sum: target = plane_sum(a); break;
      case Statement::shuffle: target = plane_shuffle(a, b % 40); break;
      case Statement::exchange: {
        ring[unit_pos()] = a;
        sync_cube();
        target = ring[(unit_pos() + s.number) % cube_dim()];
        sync_cube();
        break;
      }
      default: control(s);
    }
    out[absolute_pos()] = out[absolute_pos()] * 31 + target;
  }

  void control(const Statement& s) {
    if (s.kind == Statement::loop) {
      for (U32 i : range(choice(s) % 4)) {
        v[s.target] += i;
        run(s.body);
      }
      return;
    }
    If (choice(s) % (s.kind == Statement::terminate_if ? 7 : 2) == 0) {
      if (s.kind == Statement::break_if) Break({.past_plain_loops = true});
      if (s.kind == Statement::continue_if) Continue({.past_plain_loops = true});
      if (s.kind == Statement::terminate_if) Terminate();
      run(s.body);
    } else {
      run(s.otherwise);
    }
  }
};

void random_kernel(Slice<const u32> zeros, Slice<u32> out, u32 seed) {
  const U32 uniform = cube_pos() + zeros[seed % 2 == 0 ? unit_pos() : U32(0)];
  OnDevice{shared<u32>(cube_dim(), 0),
           out,
           {unit_pos(), absolute_pos() * 2654435761U, cube_pos(), 7, plane_pos()},
           uniform}
      .run(program(seed));
}

class OnHost {
 public:
  OnHost(u32 cube, u32 size) : cube_(cube), plane_(limits().plane_dim), units_(size), ring_(size) {
    for (u32 i = 0; i < size; ++i)
      units_[i].v = {i, (cube * size + i) * 2654435761U, cube, 7, i / plane_};
  }

  std::vector<u32> checksums(const Block& block) {
    run(block, counting(units_.size()));
    std::vector<u32> all;
    for (const Unit& unit : units_) all.push_back(unit.checksum);
    return all;
  }

 private:
  struct Unit {
    std::array<u32, variable_count> v{};
    u32 checksum = 0;
    /// The exit that it has taken, until that reaches its end.
    std::optional<Statement::Kind> exit;
  };
  using Active = std::vector<u32>;

  u32 choice(const Statement& s, u32 i) const {
    return (s.is_uniform ? cube_ : units_[i].v[s.a] >> 3) + s.number;
  }

  void run(const Block& block, Active active) {
    for (const Statement& s : block) {
      if (s.kind == Statement::loop) {
        loop(s, active);
      } else if (s.kind >= Statement::branch) {
        branch(s, active);
      } else {
        assign(s, active);
      }
      std::erase_if(active, [&](u32 i) { return units_[i].exit.has_value(); });
      for (u32 i : active) units_[i].checksum = units_[i].checksum * 31 + units_[i].v[s.target];
    }
  }

  void assign(const Statement& s, const Active& active) {
    for (u32 i : active) {
      if (s.kind == Statement::exchange) ring_[i] = units_[i].v[s.a];
    }
    std::vector<u32> values;
    for (u32 i : active) values.push_back(value(s, i, active));
    for (std::size_t k = 0; k < active.size(); ++k) units_[active[k]].v[s.target] = values[k];
  }

  u32 value(const Statement& s, u32 i, const Active& active) const {
    const u32 a = units_[i].v[s.a], b = units_[i].v[s.b];
    switch (s.kind) {
      case Statement::add: return a + b + s.number;
      case Statement::multiply: return a * (b | 1);
      case Statement::divide:
        return (b % 16 == 0 ? 0 : a / (b % 16)) + (s.number == 0 ? a : a % s.number);
      case Statement::shift: return a ^ (b >> s.number) ^ (a << (b % 32));
      case Statement::smaller: return a < b ? std::min(a, 200U) - s.number : b & 63;
      case Statement::constant: return s.number;
      case Statement::exchange: return ring_[(i + s.number) % ring_.size()];
      default: break;
    }
    u32 sum = 0, shuffled = a;
    for (u32 other : active) {
      if (other / plane_ != i / plane_) continue;
      sum += units_[other].v[s.a];
      if (other % plane_ == b % 40) shuffled = units_[other].v[s.a];
    }
    return s.kind == Statement::plane_sum ? sum : shuffled;
  }

  void branch(const Statement& s, const Active& active) {
    Active taken, others;
    for (u32 i : active) {
      (choice(s, i) % (s.kind == Statement::terminate_if ? 7 : 2) == 0 ? taken : others)
          .push_back(i);
    }
    for (u32 i : taken) {
      if (s.kind != Statement::branch) units_[i].exit = s.kind;
    }
    run(s.body, taken);
    run(s.otherwise, others);
  }

  void loop(const Statement& s, Active active) {
    std::vector<u32> trips(units_.size());
    for (u32 i : active) trips[i] = choice(s, i) % 4;
    for (u32 trip = 0; !active.empty(); ++trip) {
      std::erase_if(active, [&](u32 i) { return trip >= trips[i] || units_[i].exit; });
      for (u32 i : active) units_[i].v[s.target] += trip;
      run(s.body, active);
      for (u32 i : active) {
        if (units_[i].exit == Statement::break_if) trips[i] = 0;
        if (units_[i].exit != Statement::terminate_if) units_[i].exit.reset();
      }
    }
  }

  u32 cube_, plane_;
  std::vector<Unit> units_;
  std::vector<u32> ring_;
};

void check_program(u32 seed) {
  CAPTURE(seed);
  constexpr u32 cube_count = 5;
  const u32 size = seed % 3 == 0 ? 70 : 64;
  std::vector<u32> expected;
  for (u32 cube = 0; cube < cube_count; ++cube) {
    std::ranges::copy(OnHost(cube, size).checksums(program(seed)), std::back_inserter(expected));
  }
  const Buffer<u32> out = device().zeros<u32>(expected.size());
  device().launch<random_kernel>(cubes(cube_count, size), device().zeros<u32>(size), out, seed);
  check_each(out.read(), [&](u32 i) { return expected[i]; });
}

TEST_CASE("random control flow", "[random]") {
  check_program(GENERATE(Catch::Generators::range(0U, 12U)));
}

TEST_CASE("much random control flow", "[.][long]") {
  check_program(GENERATE(Catch::Generators::range(12U, 2000U)));
}

}  // namespace
}  // namespace cubist::conformance
