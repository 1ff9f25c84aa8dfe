#include "schedule/memory/products.hpp"

namespace cubist::schedule::memory {

using namespace ir;

namespace {

/// The start must already be in the result's home.
void multiply_by_plugin(Writer& out, const Product& product, const Home& a) {
  const auto form = [](const Home& home, Scalar scalar) {
    return tile_attribute(scalar, 4 * home.pitch);
  };
  const auto& [method, b, result] = std::tie(product.method, product.b.home, product.result);
  out.emit_effect(
      Opcode::tile_mma, Values(6, out.number(0)),
      {b.root, form(b, method.b), a.root, form(a, method.a), result.root, form(result, method.sum),
       a.rows, result.columns, product.depth, product.start ? 1U : 0U});
}

class Patches {
 public:
  /// With `splits_pairs`, pairs of bf16 are multiplied as f32, which keeps their subnormals.
  Patches(Writer& out, const Product& product, const RowReader& a, bool splits_pairs = false)
      : out_(out),
        product_(product),
        method_(product.method),
        a_(a),
        splits_pairs_(splits_pairs),
        width_(std::min(method_.columns, product.result.columns)),
        lane_(method_.lanes > 1 ? out.input(Opcode::lane_id) : out.number(0)) {}

  /// A panel stays in the cache while all the rows pass.
  void by_panels() const {
    for_panels([&](const Panel& panel) {
      const Values first = first_sums(panel);
      for_bands([&](Value top, u32 rows) { write(panel, top, rows, first); });
    });
  }

  /// A few rows stay in the cache while all the panels pass.
  void by_rows(const BandVisitor& prepare) const {
    for_bands([&](Value top, u32 rows) {
      if (prepare) prepare(top, rows);
      for_panels([&](const Panel& panel) { write(panel, top, rows, first_sums(panel)); });
    });
  }

 private:
  struct Panel {
    /// Its first column, and where it starts in its home.
    Value left, start;
    u32 columns;
    Value steps;
  };

  void for_bands(const BandVisitor& visit) const {
    for_pieces(out_, product_.result.rows, method_.rows, product_.rows,
               [&](Value down, u32 rows) { visit(out_.times(down, method_.rows), rows); });
  }

  // A panel that is not needed takes no step, but leaves numbers for the maps that follow.
  void for_panels(const std::function<void(const Panel&)>& visit) const {
    const u32 all = product_.depth / method_.packed;
    const u64 distance = method_.is_whole ? width_ : u64{all} * product_.b.home.pitch;
    const Value steps =
        product_.steps ? out_.over(out_.plus(*product_.steps, method_.packed - 1), method_.packed)
                       : out_.number(all);
    for_pieces(out_, product_.result.columns, width_, {}, [&](Value across, u32 columns) {
      const Value left = out_.times(across, width_);
      const Value is_needed =
          product_.columns ? out_.apply(Opcode::lt, {left, *product_.columns}) : out_.truth(true);
      visit({left, out_.times(across, distance), columns,
             out_.select(is_needed, steps, out_.number(0))});
    });
  }

  u32 vectors_in(const Panel& panel) const {
    return (panel.columns + method_.lanes - 1) / method_.lanes;
  }

  std::optional<Value> guard(const Panel& panel, u32 vector) const {
    if ((vector + 1) * method_.lanes <= panel.columns) return std::nullopt;
    return out_.is_below(lane_, panel.columns % method_.lanes);
  }

  Value multiply_add(Value a, Value b, Value sum) const {
    const auto plain = [&](Value x, Value y) {
      return sum = out_.add(out_.apply(Opcode::mul, {x, y}), sum);
    };
    if (method_.packed == 1) return plain(a, b);
    if (method_.packed == 4)
      return out_.emit(Opcode::dot4, method_.sum, {a, b, sum}, {method_.signs()});
    if (!splits_pairs_) return out_.emit(Opcode::dot2, method_.sum, {a, b, sum});
    const auto low = [&](Value pair) {
      return out_.bitcast(out_.with(Opcode::shl_unchecked, pair, 16), Scalar::f32);
    };
    const auto high = [&](Value pair) {
      return out_.bitcast(out_.with(Opcode::and_, pair, 0xffff0000), Scalar::f32);
    };
    plain(low(a), low(b));
    return plain(high(a), high(b));
  }

  /// The sums of some rows through a panel's whole depth, row after row.
  Values sums_of(const Panel& panel, const std::vector<std::function<Value(Value)>>& rows,
                 const Values& first) const {
    const Home& b = product_.b.home;
    std::vector<u32> sums;
    while (sums.size() < rows.size() * first.size())
      sums.push_back(out_.variable(first[sums.size() % first.size()]));
    out_.count_to_value(panel.steps, 1, [&](Value step) {
      const Value in_b = out_.add(out_.add(panel.start, out_.times(step, b.pitch)), lane_);
      Values right;
      for (u32 i = 0; i < first.size(); ++i)
        right.push_back(b.read(out_, in_b, u64{i} * method_.lanes, guard(panel, i)));
      auto sum = sums.begin();
      for (const auto& row : rows) {
        const Value left = row(step);
        for (const Value factor : right) {
          out_.set(*sum, multiply_add(left, factor, out_.get(*sum)));
          ++sum;
        }
      }
    });
    Values values;
    for (const u32 sum : sums) values.push_back(out_.get(sum));
    return values;
  }

  /// What each row's sums start as, to make up for any flipped bits.
  Values first_sums(const Panel& panel) const {
    Values first(vectors_in(panel), out_.constant(method_.sum, 0));
    if (method_.flipped_bits == 0) return first;
    const Values excess =
        sums_of(panel, {[&](Value /*step*/) { return out_.number(method_.flipped_bits); }}, first);
    for (std::size_t i = 0; i < first.size(); ++i)
      first[i] = out_.apply(Opcode::sub, {first[i], excess[i]});
    return first;
  }

  /// The start is added last, so that a long sum is rounded as a few short ones are.
  void write(const Panel& panel, Value top, u32 row_count, const Values& first) const {
    std::vector<std::function<Value(Value)>> rows;
    while (rows.size() < row_count) rows.push_back(a_(top, static_cast<u32>(rows.size())));
    const Values sums = sums_of(panel, rows, first);
    const Home& result = product_.result;
    const Value corner = result.index(out_, top, out_.add(panel.left, lane_));
    for (u32 i = 0; i < sums.size(); ++i) {
      const u32 vector = i % vectors_in(panel);
      const u32 distance = i / vectors_in(panel) * result.pitch + vector * method_.lanes;
      const Value sum =
          product_.start
              ? out_.add(product_.start->read(out_, corner, distance, guard(panel, vector)),
                         sums[i])
              : sums[i];
      result.write(out_, corner, sum, distance, guard(panel, vector));
    }
  }

  Writer& out_;
  const Product& product_;
  const Method& method_;
  const RowReader& a_;
  bool splits_pairs_;
  u32 width_;
  Value lane_;
};

Value has_tiny_sum(Writer& out, u32 lanes, const Home& sums, Count rows) {
  const TinyWatch watch = TinyWatch::of_sums(out);
  for_rows(out, sums.rows, rows, [&](Value row) {
    for_lanes(out, lanes, sums.columns, [&](Value column) {
      watch.see(out.bitcast(sums.read(out, sums.index(out, row, column)), Scalar::u32));
    });
  });
  return watch.has_seen_one();
}

}  // namespace

void multiply(Writer& out, const Product& product, const Factor& a) {
  const Method& method = product.method;
  const RowReader rows = [&](Value top, u32 row) {
    return [&, top, row](Value step) {
      if (a.is_transposed) return a.home.read(out, a.home.index(out, step, top), row);
      return a.home.read(out, a.home.index(out, top, step), u64{row} * a.home.pitch);
    };
  };
  const auto usual = [&] {
    method.is_whole ? multiply_by_plugin(out, product, a.home)
                    : Patches(out, product, rows).by_panels();
  };
  if (!a.has_tiny_value || !product.b.has_tiny_value) return usual();
  Value is_tiny = out.apply(Opcode::or_, {*a.has_tiny_value, *product.b.has_tiny_value});
  if (method.is_whole && product.start)
    is_tiny = out.apply(Opcode::or_,
                        {is_tiny, has_tiny_sum(out, method.lanes, *product.start, product.rows)});
  Region careful = out.region([&] { Patches(out, product, rows, true).by_panels(); });
  out.emit_if(is_tiny, std::move(careful), out.region(usual));
}

void multiply(Writer& out, const Product& product, const RowReader& a, const BandVisitor& prepare) {
  Patches(out, product, a).by_rows(prepare);
}

}  // namespace cubist::schedule::memory
