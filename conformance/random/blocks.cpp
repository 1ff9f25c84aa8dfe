#include "random/blocks.hpp"

#include "harness/harness.hpp"

#include <cubist/blocks.hpp>

namespace cubist::conformance::random {
namespace {

using blocks::column_numbers;
using blocks::load;
using blocks::row_numbers;
using Floats = blocks::Block<f32>;

/// Of the inputs, whose edges most blocks cross.
constexpr u32 input_rows = 150, input_columns = 144;
constexpr u32 most_side = 128, results = 3, cube_count = 3;

struct Memory {
  View<const f32, 2> floats;
  View<const bf16, 3> batched;
  /// Its first axis has the stride 1.
  View<const bf16, 2> turned;
  /// Its rows are not aligned.
  View<const f16, 2> odd;
  View<const i8, 2> bytes;
  View<const u32, 2> words;
  Slice<const u32> table;
  /// These have a part for each cube.
  View<f32, 3> scratch, out;
  View<bf16, 3> narrow_out;
  Slice<i32> counters;
};

/// Reads another view's rows through a table, as a paged cache does.
struct Paged {
  View<const bf16, 2> rows;
  Slice<const u32> table;

  Coords<2> shape() const { return {table.len(), rows.shape(1)}; }
  Val<bf16> read(const Coords<2>& at) const { return rows.read_checked({table[at[0]], at[1]}); }
};

/// From -4 to 3, which every type holds.
Floats wrapped(const Floats& x) { return x - 8 * floor((x + 4) * 0.125f); }

/// A body gets a writer of its own, since it may be traced any number of times.
class Writer {
 public:
  Writer(const Memory& memory, u32 seed) : memory_(memory), random_(seed) {
    static constexpr std::array<std::array<u32, 6>, 3> families{
        {{64, 64, 64, 128, 32, 64}, {16, 32, 16, 48, 8, 64}, {1, 3, 8, 20, 32, 7}}};
    const auto& family = families.at(seed % families.size());
    for (u32& side : sides_) side = family.at(random_.below(family.size()));
  }

  void write_program() {
    blocks::hint(
        {.stages = random_.below(5), .units = random_.below(3) == 0 ? 32U << random_.below(4) : 0});
    If (cube_pos() == cube_count + random_.below(4) - 1) Terminate();
    std::vector<Floats> variables;
    for (u32 i = 0; i < results; ++i) variables.push_back(expression(side(), side(), 1));
    for (Floats& variable : variables) variables_.push_back(&variable);
    write_statements(2);
    for (u32 i = 0; i < results; ++i) {
      const U32 slot = cube_pos() * results + i;
      const u32 shift = 8 * random_.below(2);
      // Stores that follow each other may touch the same elements, or just miss them.
      for (u32 n = 0, count = 1 + random_.below(3); n < count; ++n) {
        const Floats x = n == 0 ? variables[i] : variables[i] + static_cast<f32>(n);
        const u32 down = n * (x.rows() - random_.below(2)), across = n * 16 * random_.below(5);
        if (random_.below(2) == 0) {
          store(memory_.out, {slot, shift + down, 0}, x);
        } else {
          store(memory_.narrow_out, {slot, 0, shift + across}, cast<bf16>(x));
        }
      }
    }
  }

 private:
  u32 side() { return sides_.at(random_.below(sides_.size())); }
  Floats& variable() { return *variables_[random_.below(variables_.size())]; }
  Writer fork() {
    Writer other = *this;
    other.random_ = Random(random_.bits());
    return other;
  }

  /// Mostly aligned, and sometimes before the start.
  U32 position() {
    const u32 kind = random_.below(8);
    const U32 moving = step_ != nullptr && kind % 2 == 0 ? *step_ : cube_pos();
    return kind == 0 ? moving * 5 - 3 : kind == 1 ? moving * 16 - 16 : moving * (16 << kind % 3);
  }

  U32 count() {
    switch (random_.below(6)) {
      case 0: return U32(variable()[{0, 0}] + 4) / 2;
      case 1: return cube_pos();
      default: return memory_.table[random_.below(9)] % 4 + 2;
    }
  }

  template <class T>
  blocks::Block<T> loaded_from(const View<const T, 2>& whole, u32 rows, u32 columns) {
    const u32 kind = random_.below(8);
    const View<const T, 2> view = kind == 0 ? whole.slice({16, 16}, {100, 104}) : whole;
    const U32 row = position(), column = position();
    if (kind == 1) return load(view, {row, column}, {rows, columns}, 2);
    if (kind == 2) return load(view.permute({1, 0}), {row, column}, {rows, columns});
    if (kind == 3) return transpose(load(view, {row, column}, {columns, rows}));
    return load(view, {row, column}, {rows, columns});
  }

  blocks::Block<bf16> loaded_narrow(u32 rows, u32 columns) {
    const View<const bf16, 2> matrix = memory_.batched.at(0, cube_pos() % 2);
    switch (random_.below(7)) {
      case 0:
        return loaded_from(virtual_view<const bf16>(Paged{matrix, memory_.table}), rows, columns);
      case 1: {
        const View<const f32, 2> ones =
            View<const f32, 1>(constant<f32>({1})).broadcast({input_rows, 99});
        return loaded_from(dequantized<bf16>(memory_.words, QuantizedType::i2, ones, {1, 32}), rows,
                           columns);
      }
      case 2:
      case 3: return loaded_from(memory_.turned, rows, columns);
      default: return loaded_from(matrix, rows, columns);
    }
  }

  Floats loaded(u32 rows, u32 columns) {
    switch (random_.below(4)) {
      case 0: return loaded_from(memory_.floats, rows, columns);
      case 1: return cast<f32>(loaded_from(memory_.odd, rows, columns));
      case 2: return cast<f32>(loaded_from(memory_.bytes, rows, columns));
      default: return cast<f32>(loaded_narrow(rows, columns));
    }
  }

  template <class T>
  blocks::Block<T> factor(u32 rows, u32 columns, u32 depth) {
    const bool is_loaded = random_.below(4) != 0;
    if constexpr (std::is_same_v<T, bf16>) {
      if (is_loaded) return loaded_narrow(rows, columns);
    }
    return cast<T>(is_loaded ? loaded(rows, columns) : expression(rows, columns, depth));
  }

  template <class T>
  Floats product_in(u32 rows, u32 columns, u32 depth) {
    const u32 steps = side();
    const blocks::Block<T> a = factor<T>(rows, steps, depth), b = factor<T>(steps, columns, depth);
    if (steps % 16 != 0 || random_.below(8) != 0) return dot<f32>(a, b);
    const Floats by_row = expression(rows, 2, 0);
    return cast<f32>(dot_scaled(a, by_row, b, expression(2, columns, 0)));
  }

  Floats product(u32 rows, u32 columns, u32 depth) {
    switch (random_.below(12)) {
      case 0: return product_in<f32>(rows, columns, depth);
      case 1: return product_in<f16>(rows, columns, depth);
      case 2: return product_in<i8>(rows, columns, depth);
      case 3: return product_in<e4m3>(rows, columns, depth);
      case 4: return product_in<tf32>(rows, columns, depth);
      default: return product_in<bf16>(rows, columns, depth);
    }
  }

  Floats reduction(u32 rows, u32 columns, u32 depth) {
    const u32 kind = random_.below(6);
    const Floats x =
        kind < 3 ? expression(rows, side(), depth) : expression(side(), columns, depth);
    const Floats line = kind == 0   ? row_sum(x)
                        : kind == 1 ? row_max(x)
                        : kind == 2 ? row_min(x + cast<f32>(column_numbers(x.columns()) % 3))
                        : kind == 3 ? column_sum(x)
                        : kind == 4 ? column_max(x - cast<f32>(row_numbers(x.rows()) % 5))
                                    : column_min(x);
    return wrapped(line + loaded(rows, columns));
  }

  Floats masked(const Floats& x) {
    const U32 row = position(), column = position();
    const blocks::Block<u32> rows = row_numbers(x.rows()) + row,
                             columns = column_numbers(x.columns()) + column;
    switch (random_.below(3)) {
      case 0: return select(columns <= rows, x, -4);
      case 1: return select(rows - columns < 70, x, 1);
      default: return select(cast<i32>(columns) > 40 && rows < 100, 2, x);
    }
  }

  Floats expression(u32 rows, u32 columns, u32 depth) {
    if (depth == 0) {
      const auto has_size = [&](const Floats* own) {
        return own->rows() == rows && own->columns() == columns;
      };
      const auto found = std::ranges::find_if(variables_, has_size);
      return found != variables_.end() && random_.below(3) != 0 ? **found : loaded(rows, columns);
    }
    --depth;
    const u32 kind = random_.below(12);
    if (kind < 2) return wrapped(product(rows, columns, depth));
    if (kind == 2) return reduction(rows, columns, depth);
    if (kind == 3) return transpose(expression(columns, rows, depth));
    if (kind == 4 && columns < most_side) {
      const Floats whole = expression(rows, 2 * columns, depth);
      if (random_.below(2) == 0) return whole.part(rows, columns, 0, cube_pos());
      return wrapped(whole.part(rows, columns, 0, 1) * 2 + whole.part(rows, columns, 0, 0));
    }
    if (kind == 11 && rows < most_side && random_.below(2) == 0)
      return expression(2 * rows, columns, depth).part(rows, columns, random_.below(2), 0);
    const Floats x = expression(rows, columns, depth);
    if (kind == 5) return wrapped(random_.below(2) == 0 ? row_scan_sum(x) : column_scan_max(x));
    if (kind == 6) return masked(x);
    const u32 shape = random_.below(4);
    const Floats y = expression(shape == 0 ? 1 : rows, shape == 1 ? 1 : columns, depth);
    switch (kind) {
      case 7: return select(x < y, x, y);
      case 8:
        return x.map([&](const F32& own, const U32& i, const U32& j) {
          return y[{i + U32(own + 4) - 4, j}];
        });
      case 9:
        return x.map(y, [&](F32 own, const F32& other) {
          for (U32 i : range(U32(other + 4) / 3)) own = select(i == 1, other, -1 - own);
          If (own > other) own = memory_.floats.read_checked({U32(own + 4), 3});
          return own;
        });
      default: return wrapped(x * y + x);
    }
  }

  template <class Body>
  void write_loop(const Body& body) {
    const U32 steps = count();
    const Writer model = fork();
    for (U32 step : range(steps)) {
      Writer inner = model;
      inner.step_ = &step;
      body(inner);
    }
  }

  /// Two loops with nothing between them, of which the inner one may be equally long each time.
  template <class Body>
  void write_nest(const Body& body) {
    const U32 even = count();
    const bool is_even = random_.below(4) != 0;
    write_loop([&](const Writer& outer) {
      const U32 place = memory_.table[*outer.step_] % 3;
      for (U32 step : range(is_even ? even : place)) {
        Writer inner = outer;
        const U32 position = place + step;
        inner.step_ = &position;
        body(inner);
      }
    });
  }

  /// As attention has it: a product, work on its rows, and a second product.
  void write_attention(Floats& sum) {
    const u32 rows = sum.rows(), keys = side(), size = side();
    const blocks::Block<bf16> queries = loaded_narrow(rows, size);
    Floats top(rows, 1, -4);
    write_loop([&](Writer& inner) {
      const Floats scores = inner.masked(wrapped(dot(queries, inner.loaded_narrow(size, keys))));
      const Floats new_top = max(top, row_max(scores)), weights = scores - new_top;
      sum = sum * (1 - 2 * cast<f32>(new_top > top)) +
            dot(cast<bf16>(weights), inner.loaded_narrow(keys, sum.columns()));
      top = wrapped(new_top + row_sum(weights));
    });
    sum = wrapped(sum + top);
  }

  void write_through_memory(Floats& x) {
    const View<f32, 2> own = memory_.scratch.at(0, cube_pos());
    switch (random_.below(3)) {
      case 0:
        store(own, {1, 0}, x);
        own[{1, 0}] = 3;
        x = load(own, {0, 0}, {x.rows(), x.columns()});
        return;
      case 1: {
        const View<f32, 2> array = shared<f32>({x.columns(), 1});
        store(array, {0, 0}, transpose(column_max(x)));
        x = min(x, transpose(load(array, {0, 0}, {x.columns(), 1})) - 1 + cast<f32>(x < -2));
        x = wrapped(x);
        return;
      }
      default: {
        const Atomic<i32> counter = memory_.counters.atomic(cube_pos());
        x.for_each([&](const F32& value) { counter.fetch_add(I32(value)); });
        x = wrapped(x + F32(counter.fetch_add(1) % 8));
      }
    }
  }

  void write_statement(u32 depth) {
    Floats &x = variable(), &y = variable();
    switch (random_.below(depth == 0 ? 4 : 11)) {
      case 0: return write_through_memory(x);
      case 1:
        if (x.rows() != y.rows() || x.columns() != y.columns()) return;
        return [&](const Floats old) { x = y, y = old; }(x);
      case 4:
      case 5: {
        const auto add_products = [&](Writer& inner) {
          x += inner.product(x.rows(), x.columns(), 0);
          if (&x != &y && inner.random_.below(2) == 0) y += inner.product(y.rows(), y.columns(), 0);
        };
        Writer other = without({&x, &y});
        random_.below(2) == 0 ? other.write_loop(add_products) : other.write_nest(add_products);
        x = wrapped(x), y = wrapped(y);
        return;
      }
      case 6:
      case 7: return without({&x}).write_attention(x);
      case 8:
        return write_loop([&](Writer& inner) {
          inner.write_statements(depth - 1);
          if (inner.random_.below(3) != 0) return;
          If (inner.count() == 2) Break();
          inner.write_statement(0);
        });
      case 9: {
        const Bool is_taken = count() % 2 == 0;
        const Writer then = fork(), otherwise = fork();
        If (is_taken) {
          Writer(then).write_statements(depth - 1);
        } else {
          Writer(otherwise).write_statement(0);
        }
        return;
      }
      default: x = expression(x.rows(), x.columns(), 2);
    }
  }

  /// One that reads none of these variables, whose numbers are about to grow.
  Writer without(const std::vector<Floats*>& growing) {
    Writer other = fork();
    std::erase_if(other.variables_,
                  [&](Floats* own) { return std::ranges::count(growing, own) != 0; });
    return other;
  }

  void write_statements(u32 depth) {
    for (u32 left = 1 + random_.below(2); left > 0; --left) write_statement(depth);
  }

  const Memory& memory_;
  Random random_;
  std::array<u32, 3> sides_{};
  std::vector<Floats*> variables_;
  /// The innermost loop's counter.
  const U32* step_ = nullptr;
};

template <class T>
TensorBuffer<T> small_numbers(const Device& device, const Dims& shape) {
  Random random(shape.size());
  std::vector<T> values(std::accumulate(shape.begin(), shape.end(), u64{1}, std::multiplies()));
  for (T& value : values) value = static_cast<T>(static_cast<f32>(random.below(8)) - 4);
  return device.upload(values).tensor(shape);
}

template <class T>
TensorBuffer<T> zeros(const Device& device, u64 count) {
  return device.upload(std::vector<T>(count * most_side * most_side))
      .tensor({count, most_side, most_side});
}

struct Arguments {
  TensorBuffer<f32> floats;
  TensorBuffer<bf16> batched, turned;
  TensorBuffer<f16> odd;
  TensorBuffer<i8> bytes;
  TensorBuffer<u32> words;
  Buffer<u32> table;
  TensorBuffer<f32> scratch, out;
  TensorBuffer<bf16> narrow_out;
  Buffer<i32> counters;
};

void block_program(Memory memory, u32 seed) { Writer(memory, seed).write_program(); }

}  // namespace

std::vector<f32> run_block_program(const Device& device, u32 seed) {
  Random random(0);
  std::vector<u32> words(std::size_t{input_rows} * 12), table(input_rows);
  for (u32& word : words) word = random.any<u32>();
  for (u32& row : table) row = random.below(input_rows + 5);
  const Arguments given{small_numbers<f32>(device, {input_rows, input_columns}),
                        small_numbers<bf16>(device, {2, input_rows, input_columns}),
                        small_numbers<bf16>(device, {input_rows, input_columns}).permute({1, 0}),
                        small_numbers<f16>(device, {input_rows, input_columns - 1}),
                        small_numbers<i8>(device, {input_rows, input_columns}),
                        device.upload(words).tensor({input_rows, 12}),
                        device.upload(table),
                        zeros<f32>(device, cube_count),
                        zeros<f32>(device, u64{cube_count} * results),
                        zeros<bf16>(device, u64{cube_count} * results),
                        device.upload(std::vector<i32>(cube_count))};
  device.launch<block_program>(Grid{.cube_count = {cube_count}, .warns_of_recompiles = false},
                               given, seed);
  std::vector<f32> all = given.out.read();
  for (const bf16 value : given.narrow_out.read()) all.push_back(value);
  for (const i32 value : given.counters.read()) all.push_back(static_cast<f32>(value));
  return all;
}

}  // namespace cubist::conformance::random
