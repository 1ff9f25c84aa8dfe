// `cubist check` must report just the lines that say "finds", each with those words.
#include <cubist/cubist.hpp>

#include <algorithm>
#include <array>
#include <memory>

using namespace cubist;

void native_exits(Slice<u32> a, bool is_odd) {
  for (U32 i : range(a.len())) {
    If (a[i] == 0) {
      a[i] = 1;
      continue;  // finds Continue()
    } else {
      if (is_odd) continue;  // finds Continue()
      break;                 // finds Break()
    }
    If (a[i] == 1) {
      for (u32 k = 0; k < 4; ++k) {
        if (k == 1) continue;
        if (k == 3) break;
        a[k] = [&] { return i + k; }();
      }
      return;  // finds Terminate()
    }
    if (is_odd) continue;
    a[i] += 1;
  }
  While (a[0] == 0) break;  // finds Break()
}

void stop_if(const Bool& condition) {
  If (condition) Break();
}

void exits(Slice<u32> a) {
  While (a[0] != 0) {
    for (u32 k = 0; k < 1; ++k) {
      If (a[k] == 1) Break();                    // finds plain loop
      Switch(a[k]).Case(2, [] { Continue(); });  // finds plain loop
      stop_if(a[k] == 3);                        // finds plain loop
      If (a[k] == 4) Break({.past_plain_loops = true});
      for (U32 i : range(4)) stop_if(a[i] == 5);
    }
    stop_if(a[1] == 0);
  }
}

template <class T>
void generic(Slice<T> a) {
  u32 count = 0;
  for (auto x : a) {
    If (x == 0) Break();
    a[0] = x;
    a[++count] = x;  // finds host variable
  }
}

template void generic(Slice<f32>);

struct Stages {
  u32 stage = 0;
  U32 total;
  void advance();
  void add(const U32& amount) { total += amount + stage; }
  U32 next() { return total++; }
  U32 difference() { return next() - next(); }  // finds order
};

void Stages::advance() { stage ^= 1; }

void bump(u32& count) { ++count; }

template <class Visit>
void for_all(Slice<u32> a, const Visit& visit) {
  for (U32 i : range(a.len())) visit(i);  // finds host variable
}

template <class Visit>
void twice(const Visit& visit) {
  for (u32 i = 0; i < 2; ++i) visit(i);
}

void host_state(Slice<u32> a, u32 size) {
  float scale = 1;
  u32 count = 0, other = 0;
  std::vector<U32> now(2), next(2);
  std::vector<u32> numbers(2);
  std::array<U32, 2> pair, copy;
  std::optional<u32> maybe;
  Stages stages;
  const auto tick = [&] { return ++count; };
  If (a[count++] == 0) {
    scale = 2;                       // finds host variable
    a[count++] = 1;                  // finds host variable
    numbers[0] += 1;                 // finds host variable
    numbers.push_back(1);            // finds host variable
    maybe = 1;                       // finds host variable
    std::ranges::reverse(numbers);   // finds host variable
    for (u32& one : numbers) ++one;  // finds host variable
    bump(count);                     // finds host variable
    stages.advance();                // finds host variable
    a[tick()] = 1;                   // finds host variable
  }
  for (U32 i : range(other++)) {
    std::swap(now, next);  // finds host variable
    now.swap(next);        // finds host variable
    std::swap(now[0], next[0]);
    std::swap(pair, copy);
    std::ranges::reverse(pair);
    now = next;
    pair.fill(i);
    stages.add(i);
    stages = Stages(stages);
    u32 own = size;
    bump(own);
    for (U32 j : range(size)) now.back() += select(j > 0, own, count);
    twice([&](u32 k) { own += k; });
  }
  twice([&](u32 k) { other += k; });
  for_all(a, [&](const U32& i) { a[i] = ++other; });
  cond(a[0] == 0, [&] { size = 2; }, [] {});  // finds host variable
  a[0] = U32(a[1] == 0 && ++size > a[2]);     // finds host variable
  a[1] = U32(F32(scale));
}

int factor = 3;
int trace_count = 0;
std::array<int, 2> lines;
const int fixed = 4;
constexpr std::array table{1, 2};

int twice_the_factor() { return 2 * factor; }  // finds global

struct Settings {
  const float* gain;
  const char* name;
  F32 (*function)(F32);
  bool operator==(const Settings&) const = default;
};

struct Own {
  const Settings& settings;
  F32 apply(const F32& x) const { return settings.function(x); }
};

void stale(Slice<f32> a, Settings settings, std::shared_ptr<int> shared) {
  static int calls = 0;
  static const int first = 1;
  ++trace_count;
  lines[0] += 1;
  a[factor] = 1;   // finds global
  a[0] = factor;   // finds global
  a[1] = ++calls;  // finds global
  a[2] = twice_the_factor() + fixed + table[1] + first + settings.name[0];
  if (settings.gain) a[3] = *settings.gain;  // finds pointer
  a[4] = *shared;                            // finds pointer
  a[5] = Own{settings}.apply(a[5]);
}

void launch(const Device& device, const Buffer<u32>& buffer) {
  factor = factor + 1;
  for (int round = 0; round < factor; ++round) {
    const auto kernel = [](Slice<u32> a) {
      const auto stop = [] { Break(); };
      While (a[0] == 0) stop();
    };
    device.launch(kernel, units(1), buffer);
  }
}

U32 ticket(Slice<u32> counter) { return counter.atomic(0).fetch_add(1); }

void order(Slice<u32> a, Slice<u32> b, const std::optional<U32>& limit, bool flag) {
  U32 x, y;
  Stages stages;
  const auto draw = [&] { return x = x * 3 + 1; };
  b[0] = a.atomic(0).fetch_add(1) - a.atomic(0).fetch_add(2);  // finds order
  b[1] = max(x++, x * 2);                                      // finds order
  b[2] = draw() - draw();                                      // finds order
  b[3] = ticket(a) * 2 + a[0];                                 // finds order
  b[4] = stages.next() - stages.next();                        // finds order
  b[5] = x++ + y++;
  b[x++] = x;
  b[6] = U32(++x > 1 && ++x > 2);
  const std::array<U32, 2> both{draw(), draw()};
  b[7] = cond(x > 0, [&] { return ++x; }, [&] { return --x; });
  Bool is_done;
  If (flag && (is_done = x > 0)) b[8] = both[0];  // finds native if
  If (limit.has_value() && x < *limit) b[9] = 1;  // finds native if
  If (flag && ticket(a) == 0) b[9] = 2;
}
