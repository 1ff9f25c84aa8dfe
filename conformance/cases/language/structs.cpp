// Structs, references and arrays.
#include "harness/harness.hpp"

#include <algorithm>
#include <array>

namespace cubist::conformance {
namespace {

enum class Kind : u8 { dust, rock };

struct Point {
  f32 x, y;
  bool operator==(const Point&) const = default;
};

/// With padding, and each kind of field.
struct Particle {
  u8 age = 7;
  Point place;
  Kind kind;
  bool is_alive;
  f16 mass;
  i16 history[3];
  u64 id;
  std::array<u32, 2> hits;

  bool operator==(const Particle&) const = default;
};

std::vector<Particle> particles(u32 count) {
  std::vector<Particle> all;
  for (u32 i = 0; i < count; ++i) {
    const auto n = static_cast<i16>(i);
    all.push_back({static_cast<u8>(i),
                   {static_cast<f32>(i), -1},
                   Kind::rock,
                   i % 2 == 0,
                   0.5,
                   {n, -2, 3},
                   (u64{1} << 40) + i,
                   {i, 9}});
  }
  return all;
}

TEST_CASE("a struct element is a snapshot, and assigning to it or to a field stores", "[structs]") {
  const auto kernel = [](Slice<const Particle> in, Slice<Particle> out, Val<Point> wind) {
    const U32 i = absolute_pos();
    auto one = in[i];
    const auto before = one;
    If (one.field(&Particle::is_alive)) {
      one.field(&Particle::place).field(&Point::x) += wind.field(&Point::y);
      one.field(&Particle::history).field(1) = one.field(&Particle::history).field(0) * 2;
    } else {
      one.field(&Particle::place) = wind;
    }
    one.field(&Particle::mass) *= 3;
    out[i] = one;
    out[i].field(&Particle::id) = before.field(&Particle::id) + 1;
    out[i].field(&Particle::age)++;
    out[i].field(&Particle::kind) = cast<u8>(!before.field(&Particle::is_alive));
  };
  const std::vector<Particle> in = particles(37);
  const Buffer<Particle> out = device().alloc<Particle>(39, Particle{});
  device().launch(kernel, units(50), device().upload(in), out.slice(1, 37), Point{3, 4});

  std::vector<Particle> expected(1);
  for (Particle one : in) {
    one.place = one.is_alive ? Point{one.place.x + 4, -1} : Point{3, 4};
    if (one.is_alive) one.history[1] = static_cast<i16>(one.history[0] * 2);
    one.mass = 1.5;
    one.kind = one.is_alive ? Kind::dust : Kind::rock;
    ++one.id;
    ++one.age;
    expected.push_back(one);
  }
  expected.emplace_back();
  CHECK(out.read() == expected);
}

TEST_CASE("structs in shared, local and constant memory", "[structs]") {
  const auto kernel = [](Slice<Particle> all) {
    const U32 i = unit_pos();
    const Slice<Particle> staged = shared<Particle>(cube_dim());
    staged[i] = all[i];
    sync_cube();
    const Slice<Particle> own = local<Particle>(3, Particle{});
    own[i % 3] = staged.slice(1, 100)[i];  // the last unit reads outside
    own[i % 3].field(&Particle::place) = constant<Point>({{1, 2}, {3, 4}})[i % 2];
    swap(own[0], own[i % 3]);
    all[i] = own[0];
  };
  std::vector<Particle> expected = particles(20);
  const Buffer<Particle> all = device().upload(expected);
  device().launch(kernel, cubes(1, 20), all);
  expected.erase(expected.begin());
  expected.push_back({.age = 0});
  for (u32 i = 0; i < 20; ++i) expected[i].place = i % 2 == 0 ? Point{1, 2} : Point{3, 4};
  CHECK(all.read() == expected);
}

TEST_CASE("a variable's field is a snapshot too, and structs can be chosen", "[structs]") {
  const auto kernel = [](Slice<const Particle> in, Slice<Point> out) {
    const U32 i = absolute_pos();
    Val<Point> p = cond(i > 0, [] { return Point{1, 2}; }, [] { return Point{3, 4}; });
    auto t = p.field(&Point::x);
    p.field(&Point::x) = p.field(&Point::y);
    p.field(&Point::y) = t;
    auto y = p.ref(&Point::y);
    y *= 10;
    const Bool is_rock = in[i].field(&Particle::kind) == Kind::rock;
    out[i] = select(is_rock, p, in[0].field(&Particle::place));
  };
  const Buffer<Point> out = device().zeros<Point>(3);
  device().launch(kernel, units(3), device().upload(particles(2)), out);
  CHECK(out.read() == std::vector<Point>{{4, 30}, {2, 10}, {0, -1}});
}

TEST_CASE("a buffer of structs is filled whole, whatever their size", "[structs]") {
  using Triple = std::array<u8, 3>;
  CHECK(device().alloc<Triple>(50000, {1, 2, 3}).read() == std::vector<Triple>(50000, {1, 2, 3}));
  CHECK(device().zeros<Particle>(2).read()[1].age == 0);
}

template <class T>
void double_it(Val<T>& x) {
  x = x * 2;
}

TEST_CASE("a reference reads and writes each time that it is used", "[structs]") {
  const auto kernel = [](Slice<u32> a) {
    for (u32 i = 0; i < 8; ++i) a[i] = i;
    auto first = a.ref(0);
    const auto same = first;
    const U32 old = first;
    a[0] = 10;
    a[1] = first + old;
    for (U32 i : range(3)) {
      If (i > 0) same += i;
    }
    auto second = a.ref(2);
    double_it(second);
    a.ref(3) = a.ref(4);
    using std::swap;
    auto left = a.ref(5), right = a.ref(6);
    swap(left, right);
    a[7] = second++ + a.ref(99);
    a.ref(-1) = 5;
  };
  CHECK(run(units(1), 8, kernel) == std::vector<u32>{13, 10, 5, 4, 4, 6, 5, 4});
}

TEST_CASE("a reference to a lane or a field touches that alone", "[structs][atomics]") {
  const auto kernel = [](Slice<Vec<u16>> vectors, Slice<Particle> all) {
    const U32 i = unit_pos();
    vectors.slice(1, 2).ref(i / 8).lane(i % 8) += U16(i + 1);  // lanes 4 to 7 are not there
    all.ref(1).field(&Particle::hits).field(1).atomic().fetch_add(2);
    If (i < 3) all.ref(i).field(&Particle::age) = 50;
  };
  const Buffer<u16> lanes = device().alloc<u16>(16, 100);
  std::vector<Particle> expected = particles(2);
  const Buffer<Particle> all = device().upload(expected);
  device().launch(kernel, cubes(1, 24), lanes.vectorized(4), all);
  check_each(lanes.read(),
             [](u32 i) { return i < 4 || i >= 12 ? 100 : 101 + (i / 4 - 1) * 8 + i % 4; });
  expected[0].age = expected[1].age = 50;
  expected[1].hits[1] += 48;
  CHECK(all.read() == expected);
}

template <class T>
Val<T> total_of(Slice<const T> values) {
  Val<T> total;
  for (auto value : values) total += value;
  return total;
}

Array<u32, 4> reversed(Array<u32, 4> values) {
  for (U32 i : range(2)) swap(values[i], values[3 - i]);
  return values;
}

TEST_CASE("an Array is copied whole, and takes a device index", "[structs]") {
  const auto kernel = [](Slice<u32> out) {
    const U32 i = absolute_pos();
    const Array<u32, 3> numbers{1, 2};
    Array<u32, 4> a{i, numbers[0], numbers[1] + numbers[2]};
    const Array<u32, 4> before = a;
    a[i % 4] += 10;
    If (i % 2 == 1) a = reversed(a);
    Array<u32, 300> large;
    large[i + 290] = 5;
    const Array<u32, 300> copy = large;
    large.fill(1);
    Array<Vec<u32>, 2> pairs{vec(i, 7)};
    pairs.ref(1).lane(i % 2) = 3;
    const Slice<u32> row = out.slice(8 * i, 8);
    for (u32 k = 0; k < a.size(); ++k) row[k] = a[k];
    row[4] = before[i];
    row[5] = total_of(a.as_slice());
    row[6] = total_of(copy.as_slice()) + large[i];
    row[7] = (pairs[0] + pairs[1]).extract(1);
  };
  check_each(run(units(12), 96, kernel), [](u32 at) {
    const u32 i = at / 8;
    std::array<u32, 8> row{i, 1, 2, 0};
    row[4] = i < 4 ? row[i] : 0;
    row[i % 4] += 10;
    if (i % 2 == 1) std::reverse(row.begin(), row.begin() + 4);
    row[5] = i + 13;
    row[6] = i < 10 ? 6 : 1;
    row[7] = i % 2 == 1 ? 10 : 7;
    return row[at % 8];
  });
}

TEST_CASE("a slice of a slice has bounds of its own, and a length that may be known", "[structs]") {
  const auto kernel = [](Slice<u32> out) {
    const Slice<u32> array = local<u32>(16, 1);
    const Slice<u32> inner = array.slice(2, 10).slice(4, 100);
    inner[5] = 7;
    inner[6] = 100;
    u32 next = 0;
    for (const auto length : {array.static_len(), inner.static_len(),
                              array.slice(20, 1).static_len(), array.vectorized(4).static_len(),
                              out.static_len(), array.slice(absolute_pos(), 2).static_len()}) {
      out[next++] = length.value_or(99);
    }
    out[next] = total_of(array) + array[11];
  };
  CHECK(run(units(1), 7, kernel) == std::vector<u32>{16, 6, 0, 4, 99, 99, 29});
}

}  // namespace
}  // namespace cubist::conformance
