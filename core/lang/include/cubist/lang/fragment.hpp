// Matrices in registers, and their products.
#pragma once

#include <cubist/lang/macros.hpp>
#include <cubist/lang/operators.hpp>
#include <cubist/lang/tile.hpp>

#include <vector>

namespace cubist::lang {

/// A fragment's place in `accumulator += a * b`.
enum class MatrixRole : u8 { a, b, accumulator };

/// Which units hold a fragment. All of them make each call on it together, with the same tiles.
enum class HeldBy : u8 { plane, group };

namespace detail {

struct FragmentData {
  u32 rows, columns;
  MatrixRole role;
  HeldBy holder;
  /// The type that it is laid out for.
  Scalar scalar;
  /// This unit's variables.
  std::vector<Handle> elements{};
};

struct ElementPosition {
  Handle row, column;
  /// Where several units hold the element, whether this is the first.
  std::optional<Handle> is_first;
};

FragmentData zeros(FragmentData form, Where where);
FragmentData copy(FragmentData fragment, Where where);
void assign(const FragmentData& fragment, const FragmentData& from, Where where);
ElementPosition position_of(const FragmentData& fragment, u32 element, Where where);
FragmentData cast_elements(FragmentData fragment, Scalar to, Where where);
/// The same values, laid out for their own type and that role.
FragmentData laid_out(const FragmentData& fragment, MatrixRole role, Where where);
/// The values of `other` that belong to each element of `fragment`.
std::vector<Handle> aligned_with(const FragmentData& fragment, const FragmentData& other,
                                 Where where);
FragmentData fragment_part(const FragmentData& fragment, u32 rows, u32 columns, u32 i, u32 j,
                           Where where);
FragmentData reduce_rows(Opcode code, const FragmentData& fragment, Where where);
void load(const FragmentData& fragment, const TileData& tile, Where where);
void store(const FragmentData& fragment, const TileData& tile, Where where);
void mma(const FragmentData& c, const FragmentData& a, const FragmentData& b, Where where);
void group_mma(const FragmentData& c, const TileData& a, const TileData& b, Where where);
void group_mma(const FragmentData& c, const FragmentData& a, const TileData& b, Where where);

template <class C, class A, class B>
constexpr void require_product() {
  static_assert(FloatType<A> == FloatType<C> && FloatType<B> == FloatType<C>,
                "a product is of floats or of integers; cast one side");
}

}  // namespace detail

/// A matrix that is spread over the registers of a plane or a group, in a way that suits the
/// device. Like a Val, it is a variable: a copy is a new one, and assignment stores.
template <class T, MatrixRole Role>
class Fragment {
  static_assert(NumberType<T> && !is_vec<T>, "a fragment holds scalar numbers");
  using Data = detail::FragmentData;

 public:
  /// Zeros. Both sizes are multiples of 8, or there is one column. A group's has 64 rows.
  Fragment(u32 rows, u32 columns, HeldBy holder = HeldBy::plane, Where where = Where::current())
      : data_(detail::zeros({rows, columns, Role, holder, detail::scalar_of<T>(where)}, where)) {}
  Fragment(const Fragment& other, Where where = Where::current())
      : data_(detail::copy(other.data_, where)) {}
  explicit Fragment(Data data) : data_(std::move(data)) {}

  Fragment& operator=(Fragment other) {
    detail::assign(data_, other.data_, {});
    return *this;
  }

  u32 rows() const { return data_.rows; }
  u32 columns() const { return data_.columns; }

  void fill(detail::Operand<T> value) {
    for (const detail::Handle element : data_.elements) {
      detail::assign(element, detail::copy(value.handle, value.where));
    }
  }

  /// The tile has the fragment's size.
  void load(const Tile<T>& tile, Where where = Where::current()) {
    detail::load(data_, tile.data(), where);
  }
  void store(const Tile<T>& tile, Where where = Where::current()) const {
    detail::store(data_, tile.data(), where);
  }

  /// From a view of two axes, starting at a row and a column that are the same in all the units
  /// that hold it. What lies outside the view is 0.
  template <class View>
  void load(const View& view, const detail::Indices<2>& first) {
    const Coords<2> origin = detail::origin_of(first, *view.target(first.where));
    const auto read = [&](const Val<T>& /*old*/, const U32& i, const U32& j) -> Val<T> {
      return view.read_checked({origin[0] + i, origin[1] + j});
    };
    detail::assign(data_, map(read, first.where).data(), first.where);
  }

  /// What lies outside the view is left out.
  template <class View>
  void store(const View& view, const detail::Indices<2>& first) const {
    const Coords<2> origin = detail::origin_of(first, *view.target(first.where));
    const auto write = [&](const Val<T>& value, const U32& i, const U32& j) {
      view.write_checked({origin[0] + i, origin[1] + j}, value);
    };
    for_each(write, first.where);
  }

  /// Calls `visit(value, row, column)` once for each element, in the unit that holds it.
  template <class Visit>
  void for_each(const Visit& visit, Where where = Where::current()) const {
    for (u32 i = 0; i < data_.elements.size(); ++i) {
      const detail::ElementPosition at = detail::position_of(data_, i, where);
      const auto call = [&] { visit(element(i, where), U32(at.row), U32(at.column)); };
      if (at.is_first) {
        CUBIST_IF (Bool(*at.is_first)) {
          call();
        }
      } else {
        call();
      }
    }
  }

  /// A fragment of `change(value)`, or of `change(value, row, column)`. An element may be
  /// held more than once, so `change` must have no side effects.
  template <class Change>
  auto map(const Change& change, Where where = Where::current()) const {
    return collect([&](u32 i) { return call_at(i, where, change, element(i, where)); }, where);
  }

  /// The same, with the other's element after this one's. One column stands for all.
  template <class U, MatrixRole OtherRole, class Change>
  auto map(const Fragment<U, OtherRole>& other, const Change& change,
           Where where = Where::current()) const {
    const auto others = detail::aligned_with(data_, other.data(), where);
    const auto at = [&](u32 i) {
      Val<T> own = element(i, where);
      return call_at(i, where, change, own, Val<U>(detail::copy(others[i], where)));
    };
    return collect(at, where);
  }

  /// Converts each element as `cast` does, and may change the role.
  template <class U, MatrixRole To = Role>
  Fragment<U, To> cast(Where where = Where::current()) const {
    const Data cast = detail::cast_elements(data_, detail::scalar_of<U>(where), where);
    return Fragment<U, To>(detail::laid_out(cast, To, where));
  }

  /// A copy of a part, counted as for a tile. A group's fragment is cut into columns alone.
  Fragment part(u32 rows, u32 columns, u32 i, u32 j, Where where = Where::current()) const {
    return Fragment(detail::fragment_part(data_, rows, columns, i, j, where));
  }

  // Each of these has one column. Small floats are added in f32.
  Fragment row_sum(Where where = Where::current()) const { return reduce(Opcode::add, where); }
  Fragment row_min(Where where = Where::current()) const { return reduce(Opcode::min, where); }
  Fragment row_max(Where where = Where::current()) const { return reduce(Opcode::max, where); }

  const Data& data() const { return data_; }

 private:
  using Opcode = detail::Opcode;

  Val<T> element(u32 i, Where where) const {
    return Val<T>(detail::copy(data_.elements[i], where));
  }

  Fragment reduce(Opcode code, Where where) const {
    return Fragment(detail::reduce_rows(code, data_, where));
  }

  template <class Change, class... Values>
  auto call_at(u32 i, Where where, const Change& change, const Values&... values) const {
    if constexpr (std::is_invocable_v<Change, Values..., U32, U32>) {
      const detail::ElementPosition at = detail::position_of(data_, i, where);
      return change(values..., U32(at.row), U32(at.column));
    } else {
      return change(values...);
    }
  }

  template <class Make>
  auto collect(const Make& make, Where where) const {
    Data made = data_;
    for (u32 i = 0; i < made.elements.size(); ++i) {
      made.elements[i] = detail::copy(make(i).handle(), where);
    }
    using Result = detail::TypeIn<std::invoke_result_t<Make, u32>>;
    return Fragment<Result, Role>(detail::laid_out(made, Role, where));
  }

  Data data_;
};

template <class T>
using FragmentA = Fragment<T, MatrixRole::a>;
template <class T>
using FragmentB = Fragment<T, MatrixRole::b>;
template <class T>
using Accumulator = Fragment<T, MatrixRole::accumulator>;

/// `c += a * b`.
template <class C, class A, class B>
void mma(Accumulator<C>& c, const FragmentA<A>& a, const FragmentB<B>& b,
         Where where = Where::current()) {
  detail::require_product<C, A, B>();
  detail::mma(c.data(), a.data(), b.data(), where);
}

/// The same where each `block` of the depth has scales of its own: views that give
/// `a_scales({row, i})` and `b_scales({i, column})` for block i.
template <FloatType C, class A, class B, class AScales, class BScales>
void mma_scaled(Accumulator<C>& c, const FragmentA<A>& a, const AScales& a_scales,
                const FragmentB<B>& b, const BScales& b_scales, u32 block,
                Where where = Where::current()) {
  using Wide = std::conditional_t<std::is_same_v<C, f64>, f64, f32>;
  using Product = std::conditional_t<FloatType<A>, Wide, i32>;
  Accumulator<Wide> sums = c.template cast<Wide>(where);
  for (u32 i = 0; i == 0 || i * block < a.columns(); ++i) {
    Accumulator<Product> product(c.rows(), c.columns(), c.data().holder, where);
    const FragmentA<A> left = a.part(a.rows(), block, 0, i, where);
    mma(product, left, b.part(block, b.columns(), i, 0, where), where);
    const auto add = [&](const Val<Wide>& sum, const Val<Product>& term, const U32& row,
                         const U32& column) {
      const Val<Wide> left_scale(a_scales.read_checked({row, i}));
      const Val<Wide> right_scale(b_scales.read_checked({i, column}));
      const Val<Wide> scale = left_scale * right_scale;
      return sum + Val<Wide>(term) * scale;
    };
    sums = sums.map(product, add, where);
  }
  c = sums.template cast<C>(where);
}

/// Starts `c += a * b` in a group, which goes on meanwhile. Until `group_wait`, the tiles are in
/// use, and only another `group_mma` may take `c`.
template <class C, class A, class B>
void group_mma(Accumulator<C>& c, const Tile<A>& a, const Tile<B>& b,
               Where where = Where::current()) {
  detail::require_product<C, A, B>();
  detail::group_mma(c.data(), a.data(), b.data(), where);
}

template <class C, class A, class B>
void group_mma(Accumulator<C>& c, const FragmentA<A>& a, const Tile<B>& b,
               Where where = Where::current()) {
  detail::require_product<C, A, B>();
  detail::group_mma(c.data(), a.data(), b.data(), where);
}

/// Waits for this plane's share of its group's `group_mma` calls, but for the last `pending`.
void group_wait(u32 pending = 0, Where where = Where::current());

}  // namespace cubist::lang
