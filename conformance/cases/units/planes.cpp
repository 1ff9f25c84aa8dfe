#include "harness/op_sets.hpp"

#include <bit>

namespace cubist::conformance {
namespace {

using Type = ElementType;

/// Which units of a plane are active, and why the others are not.
enum class Path { whole, partial, branch, survivors, loop };

/// With any size of plane above 1, an odd cube ends in a partial one.
u32 cube_size(Path path) { return path == Path::whole || path == Path::branch ? 128 : 77; }

constexpr u32 cube_total = 12;
/// In a loop, each unit takes part on one of these turns.
constexpr u32 turn_count = 3;

/// Units of a plane that have the same group are active together, unless it is 0.
std::vector<u32> groups_on(Path path) {
  Random random(10);
  std::vector<u32> groups;
  for (u32 i = 0; i < cube_total * cube_size(path); ++i) {
    const u32 cube = i / cube_size(path);
    const std::array takes_part{random.below(2) == 0, random.below(8) != 0, random.below(8) == 0,
                                i % 16 >= 4, true};
    groups.push_back(path == Path::whole || path == Path::partial ? 1
                     : path == Path::loop                         ? random.below(turn_count + 1)
                     : takes_part[cube % takes_part.size()]       ? 1
                                                                  : 0);
  }
  return groups;
}

void follow(Path path, const U32& group, const std::function<void()>& body) {
  if (path == Path::branch) {
    If (group != 0) {
      body();
    }
  } else if (path == Path::loop) {
    for (U32 turn : range(group)) {
      If (turn + 1 != group) {
        Continue();
      }
      body();
    }
  } else {
    if (path == Path::survivors) {
      If (group == 0) {
        Terminate();
      }
    }
    body();
  }
}

/// The bits that each unit of a plane holds, if it is active.
using Plane = std::vector<std::optional<u64>>;

/// As an OpSet. `pick` is a number that differs between units.
struct PlaneOps {
  std::vector<Words> (*on_device)(const Words& own, const U32& pick);
  std::vector<Expected> (*on_host)(Type type, const Plane& plane, u32 lane, u32 pick);
};

void apply_in_planes(Slice<const Vec<u64>> in, Slice<const u32> groups, Slice<Vec<u64>> out,
                     decltype(PlaneOps::on_device) ops, Type type, Path path) {
  bind_placeholders(type);
  const U32 i = absolute_pos();
  follow(path, groups[i], [&] {
    u32 column = 0;
    for (const Words& result : ops(in[i], i * 5 % 70))
      out[column++ * cube_total * cube_dim() + i] = result;
  });
}

/// Most cubes get values whose sums and products say something: odd integers, and floats near 1.
Patterns plane_values(Type type, std::size_t count) {
  Random random(11);
  const Patterns edges = edge_patterns(type);
  const u64 negative_zero = edges[0];
  Patterns values;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t cube = i * cube_total / count;
    const double size = random.between(0.6, 1.5);
    const u64 any = random_pattern(type, random);
    values.push_back(cube == 0   ? edges[random.below(edges.size())]
                     : cube == 1 ? (random.below(30) == 0 ? any : negative_zero)
                     : cube == 2 ? (random.below(30) == 0 ? any : edges[2 % edges.size()])
                     : cube < 5 || type == Type::bool_ ? any
                     : model_of(type).is_float()       ? nearest(type, any % 2 == 0 ? size : -size)
                                                       : any | 1);
  }
  return values;
}

void check_in_planes(const PlaneOps& ops, Type type, Path path, u32 width = 1) {
  const std::vector<u32> groups = groups_on(path);
  const std::size_t count = groups.size();
  const u32 size = cube_size(path), plane_size = limits().plane_dim;
  const Patterns values = plane_values(type, count * width);
  const std::size_t op_count = ops.on_host(type, Plane(plane_size, 0), 0, 0).size();
  const Output<u64> out(op_count * values.size());
  device().launch<apply_in_planes>(
      cubes(cube_total, size).unchecked(), device().upload(values).vectorized(width),
      device().upload(groups), out.buffer().vectorized(width), ops.on_device, type, path);
  const Patterns results = out.read();

  std::string mismatch;
  for (u32 at = 0; at < values.size() && mismatch.empty(); ++at) {
    const u32 i = at / width, lane = i % size % plane_size;
    Plane plane(plane_size);
    for (u32 k = 0; k < plane_size && i % size - lane + k < size; ++k) {
      if (groups[i - lane + k] == groups[i]) plane[k] = values[(i - lane + k) * width + at % width];
    }
    const auto model = [&] { return ops.on_host(type, plane, lane, i * 5 % 70); };
    const std::vector<Expected> expected = model();
    for (std::size_t op = 0; op < op_count; ++op) {
      const Expected& wanted = expected[op];
      const u64 result = results[op * values.size() + at];
      if (groups[i] == 0 ? result == ~u64{0} / 0xff * poison_byte : wanted.accepts(result))
        continue;
      Patterns operands;
      for (const auto& value : plane) operands.push_back(value.value_or(0));
      if (groups[i] != 0 && is_right_if_flushed(model, op, result, type, operands)) continue;
      mismatch += fmt::format("{} gives {} in unit {} of group {}, and not {}\n", wanted.op,
                              to_text(wanted.type, result), i, groups[i],
                              to_text(wanted.type, wanted.bits));
    }
  }
  CAPTURE(model_of(type).name, width, path);
  INFO(mismatch);
  CHECK(mismatch.empty());
}

constexpr std::array all_paths{Path::whole, Path::partial, Path::branch, Path::survivors,
                               Path::loop};

/// The common types take every path. The others take turns, but for a full run.
void check_on_paths(const PlaneOps& ops, Type type) {
  require_type(type);
  const bool takes_all = testing::is_full() || type == Type::i32 || type == Type::f32;
  for (const Path path : all_paths) {
    if (takes_all || path == all_paths[static_cast<u32>(type) % all_paths.size()])
      check_in_planes(ops, type, path);
  }
}

// Reductions and scans

std::vector<Words> combining_ops(const Words& own, const U32& /*pick*/) {
  const Val<Vec<AnyNumber<>>> x = from_words<AnyNumber<>>(own);
  return list_words(plane_sum(x), plane_prod(x), plane_min(x), plane_max(x), plane_inclusive_sum(x),
                    plane_exclusive_sum(x), plane_inclusive_prod(x), plane_exclusive_prod(x));
}

std::optional<u64> tree(Type type, Combine how, std::span<const std::optional<u64>> units) {
  if (units.size() == 1) return units[0];
  const std::optional<u64> low = tree(type, how, units.first(units.size() / 2));
  const std::optional<u64> high = tree(type, how, units.last(units.size() / 2));
  return low && high ? combined(type, how, *low, *high) : low ? low : high;
}

std::vector<Expected> combining_results(Type type, const Plane& narrow, u32 lane, u32 /*pick*/) {
  const Type wide = is_small(type) ? Type::f32 : type;
  Plane plane = narrow;
  for (std::optional<u64>& bits : plane) {
    if (bits) bits = converted(type, *bits, wide);
  }
  const auto total = [&](const char* op, Combine how) {
    return Expected{op, type, converted(wide, *tree(wide, how, plane), type),
                    how == Combine::min || how == Combine::max};
  };
  const auto scan = [&](const char* op, Combine how, u64 prefix) {
    for (u32 size = 1; size < plane.size(); size *= 2) {
      if ((lane & size) == 0) continue;
      const std::optional<u64> before =
          tree(wide, how, std::span(plane).subspan(lane - lane % (2 * size), size));
      if (before) prefix = combined(wide, how, prefix, *before);
    }
    return Expected{op, type, converted(wide, prefix, type)};
  };
  return {total("plane_sum", Combine::add),
          total("plane_prod", Combine::mul),
          total("plane_min", Combine::min),
          total("plane_max", Combine::max),
          scan("plane_inclusive_sum", Combine::add, *plane[lane]),
          scan("plane_exclusive_sum", Combine::add, 0),
          scan("plane_inclusive_prod", Combine::mul, *plane[lane]),
          scan("plane_exclusive_prod", Combine::mul, nearest(wide, 1))};
}

TEMPLATE_TEST_CASE("reductions and scans combine the active units as a tree", "[planes]", i8, i16,
                   i32, i64, u8, u16, u32, u64, f32, f64, f16, bf16, tf32, e4m3, e5m2, ue8m0, e2m3,
                   e3m2) {
  check_on_paths({combining_ops, combining_results}, element_type<TestType>());
}

// Shuffles

template <class T>
std::vector<Words> shuffle_ops(const Words& own, const U32& pick) {
  const Val<Vec<T>> x = from_words<T>(own);
  return list_words(plane_broadcast(x, 2), plane_shuffle(x, pick), plane_shuffle_xor(x, 3),
                    plane_shuffle_xor(x, pick), plane_shuffle_up(x, 2),
                    plane_shuffle_up(x, pick % 4), plane_shuffle_down(x, 1),
                    plane_shuffle_down(x, ~pick));
}

std::vector<Expected> shuffle_results(Type /*type*/, const Plane& plane, u32 lane, u32 pick) {
  const auto from = [&](const char* op, u64 other) {
    // As an integer, since a NaN keeps its bits too.
    return Expected{op, Type::u64,
                    other < plane.size() && plane[other] ? *plane[other] : *plane[lane]};
  };

  return {from("plane_broadcast(2)", 2),
          from("plane_shuffle", pick),
          from("plane_shuffle_xor(3)", lane ^ 3),
          from("plane_shuffle_xor", lane ^ pick),
          from("plane_shuffle_up(2)", u64{lane} - 2),
          from("plane_shuffle_up", u64{lane} - pick % 4),
          from("plane_shuffle_down(1)", lane + 1),
          from("plane_shuffle_down, far", u64{lane} + ~pick)};
}

TEMPLATE_TEST_CASE("a shuffle from a unit that is not active gives the own value", "[planes]", bool,
                   i8, i16, i32, i64, u8, u16, u32, u64, f32, f64, f16, bf16, tf32, e4m3, e5m2,
                   ue8m0, e2m3, e3m2, e2m1x2) {
  using T = std::conditional_t<NumberType<TestType>, AnyNumber<>, TestType>;
  check_on_paths({shuffle_ops<T>, shuffle_results}, element_type<TestType>());
}

TEST_CASE("plane ops work lane by lane on vectors", "[planes]") {
  check_in_planes({combining_ops, combining_results}, Type::f32, Path::whole, 4);
  check_in_planes({combining_ops, combining_results}, Type::f16, Path::partial, 2);
  check_in_planes({shuffle_ops<AnyNumber<>>, shuffle_results}, Type::u8, Path::branch, 4);
  check_in_planes({shuffle_ops<AnyNumber<>>, shuffle_results}, Type::i64, Path::whole, 2);
}

// Votes

std::vector<Words> vote_ops(const Words& own, const U32& /*pick*/) {
  const Bool holds = own.extract(0) != 0;
  return list_words(vec(plane_elect()), vec(plane_any(holds)), vec(plane_all(holds)),
                    vec(plane_ballot(holds)), vec(plane_ballot(true)), vec(plane_any(false)),
                    vec(plane_all(true)), vec(plane_sum(U32(1))), vec(plane_exclusive_sum(U32(1))));
}

std::vector<Expected> vote_results(Type type, const Plane& plane, u32 lane, u32 /*pick*/) {
  u64 active = 0, votes = 0;
  for (u32 k = 0; k < plane.size(); ++k) {
    if (plane[k]) active |= u64{1} << k;
    votes |= plane[k].value_or(0) << k;
  }
  const auto count = [](u64 bits) { return static_cast<u64>(std::popcount(bits)); };
  const u64 before = count(active % (u64{1} << lane));
  return {{"plane_elect", type, before == 0},
          {"plane_any", type, votes != 0},
          {"plane_all", type, votes == active},
          {"plane_ballot", Type::u64, votes},
          {"plane_ballot(true)", Type::u64, active},
          {"plane_any(false)", type, 0},
          {"plane_all(true)", type, 1},
          {"plane_sum(1)", Type::u32, count(active)},
          {"plane_exclusive_sum(1)", Type::u32, before}};
}

TEST_CASE("elect, any, all and ballot ask the active units", "[planes]") {
  for (const Path path : all_paths) check_in_planes({vote_ops, vote_results}, Type::bool_, path);
}

TEST_CASE("plane ops see one iteration, and planes meet again after a region", "[planes]") {
  const auto kernel = [](Slice<u32> out) {
    U32 seen = 0;
    for (U32 turn : range(unit_pos() % 5)) {
      If (turn == unit_pos() % 2) {
        Continue();
      }
      seen += plane_sum(U32(1));
    }
    out[unit_pos()] = 1000 * seen + plane_sum(U32(1));
  };
  const u32 plane = limits().plane_dim;
  check_each(run(cubes(1, 128), 128, kernel), [&](u32 i) {
    const auto counts = [](u32 unit, u32 turn) { return turn < unit % 5 && turn != unit % 2; };
    u32 seen = 0;
    for (u32 other = i / plane * plane; other < (i / plane + 1) * plane; ++other) {
      for (u32 turn = 0; turn < 5; ++turn) seen += counts(i, turn) && counts(other, turn) ? 1 : 0;
    }
    return 1000 * seen + plane;
  });
}

TEST_CASE("sync_plane orders the accesses of the active units", "[planes]") {
  const auto kernel = [](Slice<u32> out) {
    const U32 i = unit_pos(), other = i ^ (plane_dim() - 1);
    Slice<u32> board = shared<u32>(cube_dim());
    out[i] = i;
    // A unit and the other one take the same number of turns.
    for (U32 turn : range(min(i, other) % 3)) {
      board[i] = 1000 * turn + i;
      sync_plane();
      const U32 sum = board[other] + out[other];
      sync_plane();
      out[i] = sum;
    }
  };
  check_each(run(cubes(1, 128), 128, kernel), [](u32 i) {
    const u32 other = i ^ (limits().plane_dim - 1);
    return std::array{i, 2 * other, 1000 + other + 2 * i}[std::min(i, other) % 3];
  });
}

}  // namespace
}  // namespace cubist::conformance
