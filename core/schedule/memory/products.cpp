#include "schedule/memory/products.hpp"

namespace cubist::schedule::memory {

using namespace ir;

namespace {

class Product {
 public:
  Product(Writer& out, const Method& method, const Home& a, const Home& b,
          const std::optional<Home>& start, const Home& result)
      : out_(out), method_(method), a_(a), b_(b), start_(start), result_(result) {}

  /// The start must already be in the result's home.
  void by_plugin() const {
    const auto form = [](const Home& home, Scalar scalar) {
      return tile_attribute(scalar, 4 * home.pitch);
    };
    out_.emit_effect(Opcode::tile_mma, Values(6, out_.number(0)),
                     {b_.root, form(b_, method_.b), a_.root, form(a_, method_.a), result_.root,
                      form(result_, method_.sum), a_.rows, result_.columns,
                      u64{a_.columns} * method_.packed, start_ ? 1U : 0U});
  }

  void in_patches(bool splits_pairs) const {
    const u32 columns = std::min(method_.columns, result_.columns);
    const u64 panel_step = method_.is_whole ? columns : u64{a_.columns} * b_.pitch;
    for_pieces(out_, result_.columns, columns, [&](Value across, u32 own_columns) {
      for_pieces(out_, result_.rows, method_.rows, [&](Value down, u32 rows) {
        multiply({out_.times(down, method_.rows), out_.times(across, columns),
                  out_.times(across, panel_step), rows, own_columns, splits_pairs});
      });
    });
  }

 private:
  /// The sums of some rows and columns, through the whole depth.
  struct Patch {
    Value top, left;
    /// Where its panel starts.
    Value panel;
    u32 rows, columns;
    /// Pairs of bf16 are multiplied as f32, which keeps their subnormals.
    bool splits_pairs;
  };

  Value multiply_add(const Patch& patch, Value a, Value b, Value sum) const {
    const auto plain = [&](Value x, Value y) {
      return sum = out_.add(out_.apply(Opcode::mul, {x, y}), sum);
    };
    if (method_.packed == 1) return plain(a, b);
    if (method_.packed == 4)
      return out_.emit(Opcode::dot4, method_.sum, {a, b, sum}, {method_.signs()});
    if (!patch.splits_pairs) return out_.emit(Opcode::dot2, method_.sum, {a, b, sum});
    const auto low = [&](Value pair) {
      return out_.bitcast(out_.with(Opcode::shl_unchecked, pair, 16), Scalar::f32);
    };
    const auto high = [&](Value pair) {
      return out_.bitcast(out_.with(Opcode::and_, pair, 0xffff0000), Scalar::f32);
    };
    plain(low(a), low(b));
    return plain(high(a), high(b));
  }

  /// The start is added last, so that a long sum is rounded as a few short ones are.
  void multiply(const Patch& patch) const {
    const u32 lanes = method_.lanes, vectors = (patch.columns + lanes - 1) / lanes;
    const Value lane = lanes > 1 ? out_.input(Opcode::lane_id) : out_.number(0);
    const auto guard = [&](u32 vector) -> std::optional<Value> {
      if ((vector + 1) * lanes <= patch.columns) return std::nullopt;
      return out_.is_below(lane, patch.columns % lanes);
    };
    std::vector<u32> sums(std::size_t{patch.rows} * vectors);
    for (u32& sum : sums) sum = out_.variable(out_.constant(method_.sum, 0));
    out_.count_to(a_.columns, 1, [&](Value step) {
      const Value in_b = out_.add(out_.add(patch.panel, out_.times(step, b_.pitch)), lane);
      const Value in_a = a_.index(out_, patch.top, step);
      Values right;
      for (u32 i = 0; i < vectors; ++i)
        right.push_back(b_.read(out_, in_b, u64{i} * lanes, guard(i)));
      for (u32 row = 0; row < patch.rows; ++row) {
        const Value left = a_.read(out_, in_a, u64{row} * a_.pitch);
        for (u32 i = 0; i < vectors; ++i) {
          const u32 sum = sums[row * vectors + i];
          out_.set(sum, multiply_add(patch, left, right[i], out_.get(sum)));
        }
      }
    });
    const Value first = result_.index(out_, patch.top, out_.add(patch.left, lane));
    for (u32 i = 0; i < sums.size(); ++i) {
      const u32 distance = i / vectors * result_.pitch + i % vectors * lanes;
      Value sum = out_.get(sums[i]);
      if (start_) sum = out_.add(start_->read(out_, first, distance, guard(i % vectors)), sum);
      result_.write(out_, first, sum, distance, guard(i % vectors));
    }
  }

  Writer& out_;
  const Method& method_;
  const Home &a_, &b_;
  const std::optional<Home>& start_;
  const Home& result_;
};

Value has_tiny_sum(Writer& out, u32 lanes, const Home& sums) {
  const TinyWatch watch = TinyWatch::of_sums(out);
  out.count_to(sums.rows, 0, [&](Value row) {
    for_lanes(out, lanes, sums.columns, [&](Value column) {
      watch.see(out.bitcast(sums.read(out, sums.index(out, row, column)), Scalar::u32));
    });
  });
  return watch.has_seen_one();
}

}  // namespace

void multiply(Writer& out, const Method& method, const Factor& a, const Factor& b,
              const std::optional<Home>& start, const Home& result) {
  const Product product(out, method, a.home, b.home, start, result);
  const auto usual = [&] { method.is_whole ? product.by_plugin() : product.in_patches(false); };
  if (!a.has_tiny_value || !b.has_tiny_value) return usual();
  Value is_tiny = out.apply(Opcode::or_, {*a.has_tiny_value, *b.has_tiny_value});
  if (method.is_whole && start)
    is_tiny = out.apply(Opcode::or_, {is_tiny, has_tiny_sum(out, method.lanes, *start)});
  Region careful = out.region([&] { product.in_patches(true); });
  out.emit_if(is_tiny, std::move(careful), out.region(usual));
}

}  // namespace cubist::schedule::memory
