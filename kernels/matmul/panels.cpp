// For planes that are a core's SIMD lanes. A cube is one plane, whose units each copy a few columns
// of `b` to their local memory, where they stay in the core's cache. All the units then go down the
// same rows of `a`, a few at a time, with as many sums as there are registers for.
#include "common/numbers.hpp"
#include "matmul/results.hpp"

#include <cubist/kernels/elementwise.hpp>

namespace cubist::kernels::product {
namespace {

/// Of a panel. It then leaves room in the second cache for the rows that pass.
constexpr u32 most_panel_bytes = 512 << 10;
/// Fewer rows would not pay for copying the panel.
constexpr u64 least_block_rows = 192;
/// Where the depth of `b` is last in memory, a unit loads so much of it at once.
constexpr u32 most_lanes = 4;
/// What turns four signed bytes into unsigned ones that are 128 greater.
constexpr u32 sign_bits = 0x80808080;
/// With more stretches, what rounding takes from their sum is kept too.
constexpr u64 most_plain_stretches = 32;

struct Plan {
  ElementType sum_type;
  /// Of the sums that a unit holds, and the most depth that its local memory does.
  u32 rows, columns, depth;
  /// The most words that a sum takes one after another.
  u32 run;
  /// The factors' elements in each word that is multiplied: 1, 2 of bf16, or 4 bytes.
  u32 packed;
  /// The bytes of `a` are unsigned, which signed ones become by a shift.
  bool is_shifted;
  bool has_windows;

  bool operator==(const Plan&) const = default;
};

Val<Sum> multiply_add(const Val<Sum>& a, const Val<Sum>& b, const Val<Sum>& sum, const Plan& plan) {
  if (plan.packed == 1) return a * b + sum;
  if (plan.packed == 2)
    return Val<Sum>(dot2(reinterpret<Vec<bf16>>(a), reinterpret<Vec<bf16>>(b), F32(sum)));
  return Val<Sum>(dot4(reinterpret<Vec<u8>>(a), reinterpret<Vec<i8>>(b), I32(sum)));
}

/// `dot2` may flush subnormal factors and sums. Neither arises unless a bf16 is below 2^-56, since
/// every product is then a multiple of the least normal number.
Bool holds_tiny_value(const U32& pair) {
  constexpr u32 size_bits = 0x7fff, least_safe = (127 - 56) << 7;
  const auto is_tiny = [](const U32& half) { return (half & size_bits) - 1 < least_safe - 1; };
  return is_tiny(pair) | is_tiny(pair >> 16);
}

/// What `multiply_add` does for pairs, with all their subnormals.
Val<Sum> multiply_add_apart(const Val<Sum>& a, const Val<Sum>& b, const Val<Sum>& sum,
                            const Plan& /*plan*/) {
  const auto half = [](const Val<Sum>& pair, u32 lane) {
    return Val<Sum>(reinterpret<Vec<bf16>>(pair).extract(lane));
  };
  return half(a, 1) * half(b, 1) + (half(a, 0) * half(b, 0) + sum);
}

template <class T>
struct Factor {
  View<const Vec<T>, 3> tensor;
  bool is_depth_last;
};

/// The columns of `b` that a unit holds, for a stretch of the depth. They lie a plane apart.
class Panel {
 public:
  explicit Panel(const Plan& plan)
      : plan_(plan),
        first_(cube_pos_x() * (plan.columns * plane_dim()) + unit_pos()),
        memory_(local<Sum>(u64{plan.depth} * plan.columns).unchecked()),
        starts_(plan.columns) {}

  U32 column(const U32& i) const { return first_ + i * plane_dim(); }
  Val<Sum> at(const U32& k, u32 i) const { return memory_[k * plan_.columns + i]; }
  /// What a sum starts with, to make up for the shift of `a`.
  const Val<Sum>& start(u32 i) const { return starts_[i]; }
  /// Of pairs, in any stretch so far.
  const Bool& has_tiny_value() const { return has_tiny_value_; }

  void load(const Factor<B>& b, const U32& begin, const U32& end) {
    const View<const Vec<B>, 2> matrix = b.tensor.at(0, cube_pos_z());
    const auto read = [&](const U32& k, u32 i) -> Val<Vec<B>> {
      return b.is_depth_last ? matrix.read_checked({column(i), k})
                             : matrix.read_checked({k, column(i)});
    };
    // Bytes have been joined already, and pairs are joined here.
    const auto read_words = [&](const U32& k, u32 i) {
      if (plan_.packed != 2) return Val<Vec<Sum>>(read(k, i));
      if (matrix.width() > 1) return reinterpret<Vec<Sum>>(read(k, i));
      Val<Vec<B>> pair = broadcast(read(2 * k, i).extract(0), 2);
      pair.insert(1, read(2 * k + 1, i).extract(0));
      return reinterpret<Vec<Sum>>(pair);
    };
    const u32 width = std::max(matrix.width() / (plan_.packed == 2 ? 2 : 1), 1U);
    std::vector<Val<Sum>> excess(plan_.columns);
    for (const U32& k : range(begin / width, end / width).unroll(1)) {
      for (u32 i = 0; i < plan_.columns; ++i) {
        const Val<Vec<Sum>> values = read_words(k, i);
        for (u32 lane = 0; lane < width; ++lane) {
          memory_[(k * width + lane - begin) * plan_.columns + i] = values.extract(lane);
          if (plan_.packed == 2)
            has_tiny_value_ |= holds_tiny_value(reinterpret<u32>(values.extract(lane)));
          if (!plan_.is_shifted) continue;
          excess[i] =
              multiply_add(Val<Sum>(U32(sign_bits)), values.extract(lane), excess[i], plan_);
        }
      }
    }
    for (u32 i = 0; i < plan_.columns; ++i) starts_[i] = Val<Sum>() - excess[i];
  }

 private:
  const Plan& plan_;
  U32 first_;
  Slice<Sum> memory_;
  std::vector<Val<Sum>> starts_;
  Bool has_tiny_value_ = false;
};

/// Sees `a` as a matrix. It is {batch, images, down, across, taps down, taps across, channels}:
/// three axes for the rows, and three for the depth.
class Rows {
 public:
  Rows(const Tensor<const Sum>& a, const Plan& plan) : a_(a) {
    if (plan.has_windows) offsets_.emplace(shared<u32>(plan.depth).unchecked());
  }

  /// Notes where in a window each element of a stretch lies.
  void prepare(const U32& begin, const U32& end) {
    begin_ = begin;
    if (!offsets_) return;
    sync_plane();
    for (const U32& i : range(unit_pos(), end - begin, plane_dim())) {
      (*offsets_)[i] = U32(offset_of(begin + i, 4));
    }
    sync_plane();
  }

  /// The memory from a row's start on.
  Slice<const Sum> operator[](const U32& row) const {
    const U64 start = U64(cube_pos_z()) * a_.stride64(0) +
                      (offsets_ ? offset_of(row, 1) : U64(row) * a_.stride64(1) + U64(begin_));
    return a_.as_slice().unchecked().slice(start, UINT32_MAX);
  }

  /// In that memory.
  U32 place_of(const U32& k) const { return offsets_ ? U32((*offsets_)[k]) : k; }

 private:
  U64 offset_of(const U32& number, u32 first_axis) const {
    const U32 middle = a_.shape(first_axis + 1), last = a_.shape(first_axis + 2);
    const U32 line = number / last;
    return U64(line / middle) * a_.stride64(first_axis) +
           U64(line % middle) * a_.stride64(first_axis + 1) +
           U64(number % last) * a_.stride64(first_axis + 2);
  }

  const Tensor<const Sum>& a_;
  std::optional<Slice<u32>> offsets_;
  U32 begin_;
};

/// Leaves the sums of some rows in `done`, one row after the other.
void multiply_rows(const Rows& a, const U32& first, const U32& last, const Panel& panel,
                   const U32& depth, const Plan& plan, decltype(multiply_add)& add,
                   const Slice<Sum>& done) {
  std::vector<Slice<const Sum>> rows;
  for (u32 row = 0; row < plan.rows; ++row) rows.push_back(a[lang::min(first + row, last)]);
  for (u32 i = 0; i < plan.rows * plan.columns; ++i) done[i] = panel.start(i % plan.columns);
  for (const U32& start : range(0, depth, plan.run).unroll(1)) {
    std::vector<Val<Sum>> sums(std::size_t{plan.rows} * plan.columns);
    for (const U32& k : range(start, lang::min(start + plan.run, depth)).unroll(1)) {
      std::vector<Val<Sum>> right;
      for (u32 i = 0; i < plan.columns; ++i) right.push_back(panel.at(k, i));
      for (u32 row = 0; row < plan.rows; ++row) {
        const Val<Sum> left = rows[row][a.place_of(k)];
        for (u32 i = 0; i < plan.columns; ++i) {
          Val<Sum>& sum = sums[row * plan.columns + i];
          sum = add(left, right[i], sum, plan);
        }
      }
    }
    for (u32 i = 0; i < sums.size(); ++i) done[i] += sums[i];
  }
}

/// A kernel's parameter for where the sums wait, if the depth takes several stretches.
struct SoFar {
  View<Sum, 3> totals;
  std::optional<View<Sum, 3>> lost;

  /// Gives the total with a stretch's sum, and keeps it unless that stretch is the last.
  Val<Sum> add(Val<Sum> sum, const Coords<3>& at, const Bool& is_first, const Bool& is_last) const {
    Val<Sum> total;
    If (!is_first) {
      total = totals.read_checked(at);
      if (lost) sum += lost->read_checked(at);
    }
    end_run(total, sum);
    If (!is_last) {
      totals.write_checked(at, total);
      if (lost) lost->write_checked(at, sum);
    }
    return total;
  }
};

/// With pairs, `a_has_tiny_value` holds what its name says.
void multiply_panels(Tensor<const Sum> a, std::optional<Slice<const u32>> a_has_tiny_value,
                     Factor<B> b, std::optional<SoFar> so_far, View<Out, 3> out, Finish finish,
                     U32 block_rows, U32 depth, U32 stretch, Plan plan) {
  const U32 batch = cube_pos_z(), top = cube_pos_y() * block_rows;
  const U32 bottom = lang::min(top + block_rows, out.shape(1));
  const Slice<Sum> done = local<Sum>(u64{plan.rows} * plan.columns).unchecked();
  Rows rows(a, plan);
  Panel panel(plan);
  for (const U32& begin : range(0, depth, stretch)) {
    const U32 end = lang::min(begin + stretch, depth);
    rows.prepare(begin, end);
    panel.load(b, begin, end);
    for (const U32& first : range(top, bottom, plan.rows)) {
      const auto multiply = [&](decltype(multiply_add)& add) {
        multiply_rows(rows, first, bottom - 1, panel, end - begin, plan, add, done);
      };
      if (a_has_tiny_value) {
        If (plane_any(panel.has_tiny_value()) | ((*a_has_tiny_value)[0] != 0)) {
          multiply(multiply_add_apart);
        } else {
          multiply(multiply_add);
        }
      } else {
        multiply(multiply_add);
      }

      // A loop finishes them, so that the epilogue's code is there once.
      for (const U32& i : range(lang::min(bottom - first, plan.rows) * plan.columns).unroll(1)) {
        const Coords<3> at{batch, first + i / plan.columns, panel.column(i % plan.columns)};
        Val<Sum> sum = done[i];
        if (so_far) {
          sum = so_far->add(sum, at, begin == 0, end == depth);
          If (end < depth) {
            Continue();
          }
        }
        out.write_checked(at, finish(sum, at));
      }
    }
  }
}

/// In that type, with its last axis in one run, and with zeros around it to fill `shape`.
AnyTensorBuffer staged(const AnyTensorBuffer& x, ElementType type, const Dims& shape,
                       const Dims& origin) {
  if (x.type() == type && x.shape() == shape && x.strides()[3] == 1) return x;
  const AnyTensorBuffer made = x.device().alloc_tensor(type, shape);
  if (x.shape() != shape) fill(0, made);
  cast(x, made.slice(origin, x.shape()));
  return made;
}

void join(Slice<const Vec<A>> parts, Slice<Sum> words, U32 flipped,
          std::optional<Slice<u32>> has_tiny_value) {
  const U32 word = reinterpret<u32>(parts[absolute_pos64()]) ^ flipped;
  words[absolute_pos64()] = reinterpret<Sum>(word);
  if (!has_tiny_value) return;
  If (holds_tiny_value(word)) {
    has_tiny_value->atomic(0).store(1);
  }
}

AnyTensorBuffer words_of(const AnyTensorBuffer& parts, const Plan& plan, u32 flipped,
                         const std::optional<Buffer<u32>>& has_tiny_value = {}) {
  const AnyTensorBuffer vectors = contiguous(parts).vectorized(plan.packed);
  const Device device = parts.device();
  const AnyTensorBuffer words = device.alloc_tensor(plan.sum_type, vectors.shape());
  launch_own<join>(device, units(words.size()), vectors.buffer(), words.buffer(), flipped,
                   has_tiny_value);
  return words;
}

/// As the kernel takes them.
struct Factors {
  AnyTensorBuffer a, b;
};

Factors factors_of(const Product& product, const Plan& plan,
                   const std::optional<Buffer<u32>>& a_has_tiny_value) {
  const auto once = [](const AnyTensorBuffer& factor) {
    return factor.strides()[0] == 0 ? factor.slice(0, 0, 1) : factor;
  };
  const Windows<2> windows = product.windows.value_or(Windows<2>{.size = {1, 1}});
  AnyTensorBuffer a = product.windows ? product.a : with_new_axis(once(product.a), 2),
                  b = product.b;
  const u64 channels = a.shape()[3], taps = product.depth() / channels;
  const u64 padded = round_up(channels, plan.packed);
  const auto [above, beside] = windows.padding;
  a = staged(a, plan.packed > 1 ? a.type() : plan.sum_type,
             {a.shape()[0], a.shape()[1] + 2ULL * above, a.shape()[2] + 2ULL * beside, padded},
             {0, above, beside, 0});
  if (plan.packed > 1) a = words_of(a, plan, plan.is_shifted ? sign_bits : 0, a_has_tiny_value);
  if (plan.packed == 4) {
    const u64 count = once(b).shape()[0], columns = product.columns();
    b = staged(once(b).reshape({count, columns, taps, channels}), b.type(),
               {count, columns, taps, padded}, {0, 0, 0, 0});
    b = words_of(b, plan, 0).reshape({count, columns, taps * padded / 4});
    b = b.broadcast({product.batches(), columns, b.shape()[2]});
  }

  const Dims shape = a.shape(), steps = a.strides();
  if (!product.windows) {
    return {AnyTensorBuffer(a, {product.batches(), shape[1], 1, 1, 1, 1, shape[3]},
                            {shape[0] == 1 ? 0 : steps[0], steps[1], 0, 0, 0, 0, 1}),
            b};
  }
  const Dims own = product.a.shape();
  return {AnyTensorBuffer(
              a,
              {1, shape[0], window_count(windows, 0, own[1]), window_count(windows, 1, own[2]),
               windows.size[0], windows.size[1], shape[3]},
              {0, steps[0], windows.stride[0] * steps[1], windows.stride[1] * steps[2],
               windows.dilation[0] * steps[1], windows.dilation[1] * steps[2], 1}),
          b};
}

void launch(const Machine& machine, const Product& product, const Plan& plan) {
  std::optional<Buffer<u32>> a_has_tiny_value;
  if (plan.packed == 2) fill(0, a_has_tiny_value.emplace(machine.device.alloc<u32>(1)));
  const auto [a, b] = factors_of(product, plan, a_has_tiny_value);
  const std::tuple right(
      is_depth_last(b) ? b.vectorized(common_width({b}, most_lanes)) : transposed(b),
      is_depth_last(b));
  const u64 depth = a.shape()[4] * a.shape()[5] * a.shape()[6],
            stretches = ceil_div(depth, plan.depth);
  const u64 panels = ceil_div(product.columns(), u64{plan.columns} * machine.limits.plane_dim);
  const u64 blocks = ceil_div(4ULL * machine.info.compute_units, panels * product.batches());
  const u64 block_rows =
      round_up(std::max(ceil_div(product.rows(), blocks), least_block_rows), plan.rows);
  const Grid grid{.cube_count = {panels, ceil_div(product.rows(), block_rows), product.batches()},
                  .cube_dim = {machine.limits.plane_dim}};
  const auto alloc_sums = [&] {
    return machine.device.alloc_tensor(plan.sum_type, product.out.shape());
  };
  std::optional<std::tuple<AnyTensorBuffer, std::optional<AnyTensorBuffer>>> so_far;
  if (stretches > 1) {
    const bool keeps_lost = stretches > most_plain_stretches && product.depth() > product.run();
    so_far.emplace(alloc_sums(), keeps_lost ? std::optional(alloc_sums()) : std::nullopt);
  }
  run_in_parts(product, 1, [&, &left = a](const auto& out, const auto& finish) {
    launch_own<multiply_panels>(machine.device, grid, left, a_has_tiny_value, right, so_far, out,
                                finish, block_rows, depth,
                                round_up(ceil_div(depth, stretches), most_lanes), plan);
  });
}

}  // namespace

void offer_panels(const Machine& machine, const Product& product, Choice& choice) {
  const ElementType sum = product.sum_type, a = product.a.type();
  if (!machine.is_cpu() || product.a.empty() || product.depth() == 0) return;
  const ElementType b = product.b.type();
  const u32 plane = machine.limits.plane_dim, size = size_of(sum);
  std::vector<u32> packings{
      size_of(a) == 1 && b == ElementType::i8 && sum == ElementType::i32 ? 4U : 1U};
  // Pairs are faster only where the processor has an instruction for them, which the trials show.
  if (a == ElementType::bf16 && b == a && sum == ElementType::f32 && plane >= 16 &&
      (!product.windows || product.a.shape()[3] % 2 == 0)) {
    packings.push_back(2);
  }
  // Planes of 16 come with 32 registers, and smaller ones with 16.
  using Sizes = std::vector<std::pair<u32, u32>>;
  for (const u32 packed : packings) {
    for (const auto& [rows, registers] :
         plane >= 16 ? Sizes{{6, 4}, {8, 3}} : Sizes{{6, 2}, {4, 3}}) {
      const u32 columns = std::max(registers * 4 / size, 1U);
      const u32 room = std::min(most_panel_bytes / plane, machine.limits.max_local_bytes - 1024);
      const Plan plan{sum,
                      rows,
                      columns,
                      room / (columns * size) / most_lanes * most_lanes,
                      product.run() / packed,
                      packed,
                      packed == 4 && a == ElementType::i8,
                      product.windows.has_value()};
      const auto run = [&, plan] { launch(machine, product, plan); };
      if (choice.offer(run, "panels {} x {} x {}", rows, columns * plane, packed)) return;
    }
  }
}

}  // namespace cubist::kernels::product
