#include "harness/op_sets.hpp"

#include <algorithm>

namespace cubist::conformance {
namespace {

constexpr u32 cube_size = 100;

using Type = ElementType;

constexpr std::array all_orders{MemoryOrder::relaxed, MemoryOrder::acquire, MemoryOrder::release,
                                MemoryOrder::acq_rel};

/// Each op has a cell of its own that starts as `a`, and gives the old value and the new one. The
/// ops take the orders in turn.
template <class T>
void apply_atomics(Slice<const Vec<u64>> in, Slice<T> global, Slice<Vec<u64>> out, bool is_shared,
                   u32 first_order) {
  const U32 i = absolute_pos();
  const auto operand = [&](u32 k) { return from_words<T>(in[3 * i + k]).extract(0); };
  const Val<T> a = operand(0), b = operand(1), c = operand(2);
  const u32 op_count = IntegerType<T> ? 12 : 9;
  const Slice<T> cells =
      is_shared ? shared<T>(op_count * cube_dim()).slice(op_count * unit_pos(), op_count)
                : global.slice(op_count * i, op_count);
  u32 op = 0;
  const auto apply = [&](const std::function<Val<T>(const Atomic<T>&, MemoryOrder)>& update) {
    cells[op] = a;
    const Val<T> old = update(cells.atomic(op), all_orders[(first_order + op) % all_orders.size()]);
    out[2 * (op_count * i + op)] = words_of(vec(old));
    out[2 * (op_count * i + op) + 1] = words_of(vec(cells[op]));
    ++op;
  };
  using Target = const Atomic<T>&;
  const auto or_relaxed = [](MemoryOrder order, MemoryOrder allowed) {
    return order == allowed ? order : MemoryOrder::relaxed;
  };
  apply([&](Target cell, MemoryOrder order) {
    return cell.load(or_relaxed(order, MemoryOrder::acquire));
  });
  apply([&](Target cell, MemoryOrder order) {
    cell.store(b, or_relaxed(order, MemoryOrder::release));
    return Val<T>(a);
  });
  apply([&](Target cell, MemoryOrder order) { return cell.exchange(b, order); });
  apply([&](Target cell, MemoryOrder order) { return cell.compare_exchange(b, c, order); });
  apply([&](Target cell, MemoryOrder order) { return cell.compare_exchange(a, c, order); });
  apply([&](Target cell, MemoryOrder order) { return cell.fetch_add(b, order); });
  apply([&](Target cell, MemoryOrder order) { return cell.fetch_sub(b, order); });
  apply([&](Target cell, MemoryOrder order) { return cell.fetch_min(b, order); });
  apply([&](Target cell, MemoryOrder order) { return cell.fetch_max(b, order); });
  if constexpr (IntegerType<T>) {
    apply([&](Target cell, MemoryOrder order) { return cell.fetch_and(b, order); });
    apply([&](Target cell, MemoryOrder order) { return cell.fetch_or(b, order); });
    apply([&](Target cell, MemoryOrder order) { return cell.fetch_xor(b, order); });
  }
}

/// What each cell holds afterwards.
std::vector<Expected> atomic_results(Type type, const Row& row) {
  const auto [a, b, c] = row;
  const bool is_float = model_of(type).is_float();
  const u64 negated = is_float ? b ^ nearest(type, -0.0L) : (0 - b) & model_of(type).mask();
  std::vector<Expected> results{{"load", Type::u64, a},
                                {"store", Type::u64, b},
                                {"exchange", Type::u64, b},
                                {"compare_exchange(b, c)", Type::u64, a == b ? c : a},
                                {"compare_exchange(a, c)", Type::u64, c},
                                {"fetch_add", type, combined(type, Combine::add, a, b)},
                                {"fetch_sub", type, combined(type, Combine::add, a, negated)},
                                {"fetch_min", type, combined(type, Combine::min, a, b), true},
                                {"fetch_max", type, combined(type, Combine::max, a, b), true}};
  if (is_float) return results;
  results.insert(
      results.end(),
      {{"fetch_and", type, a & b}, {"fetch_or", type, a | b}, {"fetch_xor", type, a ^ b}});
  return results;
}

/// A float atomic may take a subnormal operand or result as a zero.
bool is_flushed(Type type, const Row& row, std::size_t op, u64 result) {
  if (!model_of(type).is_float() || atomic_results(type, row)[op].type != type) return false;
  const Exact least = type == Type::f32 ? 0x1p-126L : 0x1p-1022L;
  const auto flush = [&](u64 bits) {
    return std::abs(value_of(type, bits)) < least ? bits & nearest(type, -0.0L) : bits;
  };
  Expected wanted = atomic_results(type, {flush(row[0]), flush(row[1]), row[2]})[op];
  wanted.bits = flush(wanted.bits);
  return wanted.accepts(result);
}

/// Where the device lacks them, checks that they are refused, and skips the case.
void require_atomics(Type type, bool is_shared) {
  require_type(type);
  const Feature feature = is_shared ? Feature::shared_atomic64 : Feature::global_atomic64;
  if (model_of(type).bits != 64 || limits().has(feature)) return;
  const std::string name = is_shared ? "shared_atomic64" : "global_atomic64";
  const auto kernel = [](Slice<u64> out, bool in_shared) {
    out[1] = (in_shared ? shared<u64>(1, 0) : out).atomic(0).fetch_add(1);
  };
  check_error(ErrorCode::unsupported, {name},
              [&] { device().launch(kernel, units(1), device().zeros<u64>(2), is_shared); });
  testing::skip("the device lacks " + name);
}

void check_atomics(Type type, bool is_shared, u32 first_order) {
  const Rows rows = usual_rows(type);
  const std::size_t op_count = atomic_results(type, rows[0]).size();
  Patterns in;
  for (const Row& row : rows) in.insert(in.end(), row.begin(), row.end());
  const Output<u64> out(2 * op_count * rows.size());
  const auto launch = [&]<class T>(T /*type*/) {
    device().launch<apply_atomics<T>>(cubes(static_cast<u32>(rows.size() / 64), 64),
                                      device().upload(in).vectorized(1),
                                      device().alloc(type, op_count * rows.size()),
                                      out.buffer().vectorized(1), is_shared, first_order);
  };
  model_of(type).is_float() ? launch(AnyFloat<>()) : launch(AnyInteger<>());
  const Patterns results = out.read();

  std::string mismatch;
  for (std::size_t i = 0; i < rows.size() && mismatch.empty(); ++i) {
    const std::vector<Expected> expected = atomic_results(type, rows[i]);
    for (std::size_t op = 0; op < op_count; ++op) {
      const u64 old = results[2 * (op_count * i + op)], now = results[2 * (op_count * i + op) + 1];
      const auto model = [&] { return atomic_results(type, rows[i]); };
      if (old == rows[i][0] && (expected[op].accepts(now) || is_flushed(type, rows[i], op, now) ||
                                is_right_if_flushed(model, op, now, type, rows[i])))
        continue;
      mismatch +=
          fmt::format("{} of {} on {} gives {} and leaves {}; it should leave {}\n",
                      expected[op].op, to_text(type, rows[i][1]), to_text(type, rows[i][0]),
                      to_text(type, old), to_text(type, now), to_text(type, expected[op].bits));
    }
  }
  CAPTURE(is_shared, first_order);
  INFO(mismatch);
  CHECK(mismatch.empty());
}

TEMPLATE_TEST_CASE("each atomic gives the old value and leaves the new one", "[atomics]", u32, i32,
                   f32, u64, i64, f64) {
  const Type type = element_type<TestType>();
  const bool is_shared = GENERATE(false, true);
  require_atomics(type, is_shared);
  // Between them, the four integer types give each op each order that it can have.
  const u32 usual_order = (IntegerType<TestType> && std::is_signed_v<TestType> ? 1 : 0) +
                          (sizeof(TestType) == 8 ? 2 : 0);
  for (u32 first_order = 0; first_order < all_orders.size(); ++first_order) {
    if (first_order != usual_order && !testing::is_full()) continue;
    check_atomics(type, is_shared, first_order);
  }
}

template <class T>
void update_all(Slice<T> cells, Slice<T> olds) {
  const U32 i = absolute_pos();
  const Val<T> centred(I32(i) - 30);
  olds[3 * i] = cells.atomic(0).fetch_add(1);
  olds[3 * i + 1] = cells.atomic(1).exchange(Val<T>(i + 1));
  Val<T> seen = cells.atomic(2).load();
  While (true) {
    const Val<T> found = cells.atomic(2).compare_exchange(seen, seen + 2);
    If (found == seen) {
      Break();
    }
    seen = found;
  }
  cells.atomic(3).fetch_sub(3);
  cells.atomic(4).fetch_min(centred);
  cells.atomic(5).fetch_max(centred);
  cells.atomic(6).store(5);
  if constexpr (IntegerType<T>) {
    cells.atomic(7).fetch_or(Val<T>(1) << (i % 20));
    cells.atomic(8).fetch_xor(Val<T>(i * i));
    cells.atomic(9).fetch_and(~(Val<T>(1) << (i % 3)));
  }
  olds[3 * i + 2] = cells.atomic(10 + i).fetch_add(1);
}

template <class T>
void update_in_shared(Slice<T> cells, Slice<T> olds) {
  Slice<T> copy = shared<T>(10);
  copy[unit_pos()] = cells[unit_pos()];
  sync_cube();
  update_all(copy, olds);
  sync_cube();
  cells[unit_pos()] = copy[unit_pos()];
}

// Units that are in step could pass without ever meeting between a read and a write.
TEST_CASE("atomic additions at uneven moments all count", "[atomics]") {
  const auto kernel = [](Slice<u32> counts) {
    for (U32 turn : range(40)) {
      for ([[maybe_unused]] U32 again : range((absolute_pos() + turn) % 4)) {
        counts.atomic(0).fetch_add(1);
      }
    }
  };
  const Buffer<u32> counts = device().zeros<u32>(1);
  device().launch(kernel, cubes(20, cube_size), counts);
  const u32 additions_that_counted = counts.read()[0];
  CHECK(additions_that_counted == 20 * cube_size * 60);
}

TEMPLATE_TEST_CASE("atomics lose no update", "[atomics]", u32, i32, f32, u64, i64, f64) {
  using T = TestType;
  const bool is_shared = GENERATE(false, true);
  require_atomics(element_type<T>(), is_shared);
  CAPTURE(is_shared);
  const u32 count = is_shared ? cube_size : 200 * cube_size;
  const Buffer<T> all = device().upload<T>({0, 0, 0, 100000, 9, 9, 0, 0, 0, 255, 77});
  const Output<T> olds(std::size_t{3} * count);
  if (is_shared) {
    device().launch<update_in_shared<T>>(cubes(1, cube_size), all.slice(0, 10), olds.buffer());
  } else {
    device().launch<update_all<T>>(cubes(200, cube_size), all.slice(0, 10), olds.buffer());
  }

  const std::vector<T> cells = all.read(), seen = olds.read();
  std::vector<T> tickets, exchanged{cells[1]}, outside;
  T lowest = 9, highest = 9;
  u32 squares = 0;
  for (u32 i = 0; i < count; ++i) {
    tickets.push_back(seen[std::size_t{3} * i]);
    exchanged.push_back(seen[3 * i + 1]);
    outside.push_back(seen[3 * i + 2]);
    lowest = std::min(lowest, static_cast<T>(static_cast<i32>(i) - 30));
    highest = std::max(highest, static_cast<T>(static_cast<i32>(i) - 30));
    squares ^= i * i;
  }
  for (std::vector<T>* each_once : {&tickets, &exchanged}) {
    std::ranges::sort(*each_once);
    check_each(*each_once, [](u32 i) { return i; });
  }
  check_each(outside, [](u32 /*i*/) { return 0; });
  const auto t = [](u32 value) { return static_cast<T>(value); };
  CHECK(cells == std::vector<T>{t(count), cells[1], t(2 * count), t(100000 - 3 * count), lowest,
                                highest, 5, t(IntegerType<T> ? 0xfffff : 0),
                                t(IntegerType<T> ? squares : 0), t(IntegerType<T> ? 248 : 255),
                                77});
}

/// How a message is published and received: by the order of an atomic, or by a fence beside it.
class Channel {
 public:
  Channel(bool uses_fences, MemoryScope scope) : uses_fences_(uses_fences), scope_(scope) {}

  U32 with_order(MemoryOrder order, const std::function<U32(MemoryOrder)>& access) const {
    if (!uses_fences_) return access(order);
    if (order != MemoryOrder::acquire) fence(order, scope_);
    const U32 old = access(MemoryOrder::relaxed);
    if (order != MemoryOrder::release) fence(order, scope_);
    return old;
  }

 private:
  bool uses_fences_;
  MemoryScope scope_;
};

/// Nobody waits: the unit that takes the last ticket adds up what all the others wrote.
void sum_by_last(Slice<u32> tickets, Slice<u32> parts, Slice<u32> out, bool uses_fences,
                 MemoryScope scope) {
  const bool is_shared = scope == MemoryScope::cube;
  const Slice<u32> counter = is_shared ? shared<u32>(1, 0) : tickets;
  const Slice<u32> board = is_shared ? shared<u32>(cube_dim()) : parts;
  board[absolute_pos()] = absolute_pos() + 1;
  const U32 ticket =
      Channel(uses_fences, scope).with_order(MemoryOrder::acq_rel, [&](MemoryOrder order) {
        return counter.atomic(0).fetch_add(1, order);
      });
  If (ticket == board.len() - 1) {
    U32 sum = 0;
    for (const U32 part : board) sum += part;
    out[0] = sum;
  }
}

TEST_CASE("the last unit to arrive sees what the others released", "[atomics]") {
  const bool uses_fences = GENERATE(false, true);
  const MemoryScope scope = GENERATE(MemoryScope::cube, MemoryScope::device);
  CAPTURE(uses_fences, scope);
  const u32 count = scope == MemoryScope::cube ? cube_size : 10 * cube_size;
  const Output<u32> parts(count), out(1);
  device().launch<sum_by_last>(cubes(count / cube_size, cube_size), device().zeros<u32>(1),
                               parts.buffer(), out.buffer(), uses_fences, scope);
  CHECK(out.read()[0] == count * (count + 1) / 2);
}

/// Cubes line up in the order in which they start, and each waits for the one before it.
void relay(Slice<u32> next_place, Slice<u32> is_ready, Slice<u32> messages, bool uses_fences) {
  require_feature(Feature::cube_progress);
  const Channel channel(uses_fences, MemoryScope::device);
  Slice<u32> own_place = shared<u32>(1);
  If (unit_pos() == 0) {
    const U32 place = next_place.atomic(0).fetch_add(1);
    own_place[0] = place;
    While (place > 0 && channel.with_order(MemoryOrder::acquire, [&](MemoryOrder order) {
      return is_ready.atomic(place - 1).load(order);
    }) == 0) {
    }
  }
  sync_cube();
  const U32 place = own_place[0], first = place * cube_dim();
  U32 received = 0;
  If (place > 0) {
    received = messages[first - 1 - unit_pos()];
  }
  messages[first + unit_pos()] = received + unit_pos() + 1;
  sync_cube();
  If (unit_pos() == 0) {
    channel.with_order(MemoryOrder::release, [&](MemoryOrder order) {
      is_ready.atomic(place).store(1, order);
      return U32();
    });
  }
}

TEST_CASE("a cube waits for another's message", "[atomics]") {
  constexpr u32 count = 200;
  const bool uses_fences = GENERATE(false, true);
  CAPTURE(uses_fences);
  const Output<u32> messages(std::size_t{count} * cube_size);
  const auto launch = [&] {
    device().launch<relay>(cubes(count, cube_size), device().zeros<u32>(1),
                           device().zeros<u32>(count), messages.buffer(), uses_fences);
  };
  if (!limits().has(Feature::cube_progress)) {
    check_error(ErrorCode::unsupported, {"cube_progress"}, launch);
    testing::skip("the device lacks cube_progress");
  }
  launch();
  check_each(messages.read(), [](u32 i) {
    const u32 steps = i / cube_size + 1;
    return steps / 2 * (cube_size + 1) + steps % 2 * (i % cube_size + 1);
  });
}

}  // namespace
}  // namespace cubist::conformance
