// Matrices in registers, and their products.
#pragma once

#include <cubist/lang/macros.hpp>
#include <cubist/lang/operators.hpp>
#include <cubist/lang/tile.hpp>

#include <vector>

namespace cubist::lang {

/// The operand of `accumulator += a * b` for which a fragment is laid out.
enum class MatrixRole : u8 { a = CUBIST_ROLE_A, b = CUBIST_ROLE_B, accumulator = CUBIST_ROLE_C };

/// Which units hold a fragment: a plane, or a group of 128. All of them must make each call on the
/// fragment together, and pass the same tiles.
enum class HeldBy : u8 { plane, group };

namespace detail {

template <class C, class A, class B>
constexpr void require_product() {
  static_assert(FloatType<A> == FloatType<C> && FloatType<B> == FloatType<C>,
                "a product is of floats or of integers; cast one side");
}

}  // namespace detail

/// A matrix that is spread over the registers of a plane or a group, like CUDA's `wmma::fragment`.
/// Which unit holds which element depends on the device. Like a `Val`, it is a variable, and a copy
/// is a new one. Use it through `FragmentA`, `FragmentB` and `Accumulator`.
template <class T, MatrixRole Role>
class Fragment {
  static_assert(NumberType<T> && !is_vec<T>, "a fragment holds scalar numbers");
  using Data = detail::FragmentData;

 public:
  /// Starts as zeros. Both sizes are multiples of 8, except that `columns` may be 1, and there are
  /// at most 16,384 elements. A group's fragment has 64 rows.
  Fragment(u32 rows, u32 columns, HeldBy holder = HeldBy::plane, Where where = Where::current())
      : data_(detail::zeros({rows, columns, static_cast<u32>(Role), holder == HeldBy::group,
                             detail::scalar_of<T>(where)},
                            where)) {}
  Fragment(const Fragment& other, Where where = Where::current())
      : data_(detail::copy(other.data_, where)) {}
  explicit Fragment(Data data) : data_(std::move(data)) {}

  Fragment& operator=(Fragment other) {
    detail::assign(data_, other.data_, {});
    return *this;
  }

  u32 rows() const { return data_.rows; }
  u32 columns() const { return data_.columns; }

  /// Sets every element to `value`.
  void fill(detail::Operand<T> value) {
    for (const detail::Handle element : data_.elements) {
      detail::assign(element, detail::copy(value.handle, value.where));
    }
  }

  /// Loads from a tile of the same size. For a larger tile, pass a `Tile::part`.
  void load(const Tile<T>& tile, Where where = Where::current()) {
    detail::load(data_, tile.data(), where);
  }
  /// Stores to a tile of the same size.
  void store(const Tile<T>& tile, Where where = Where::current()) const {
    detail::store(data_, tile.data(), where);
  }

  /// Loads from a view of two axes, starting at `first`. That is a `{row, column}`, and must be the
  /// same in all the units that hold the fragment. Elements outside the view load as 0.
  template <class View>
  void load(const View& view, const detail::Indices<2>& first) {
    const Coords<2> origin = detail::origin_of(first, *view.target(first.where));
    const auto read = [&](const Val<T>& /*old*/, const U32& i, const U32& j) -> Val<T> {
      return view.read_checked({origin[0] + i, origin[1] + j});
    };
    detail::assign(data_, map(read, first.where).data(), first.where);
  }

  /// Stores to a view of two axes, starting at `first`. Elements outside the view are skipped.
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

  /// Returns a fragment with `change(value)` or `change(value, row, column)` for each element.
  /// Several units may hold the same element, so `change` must have no side effects.
  template <class Change>
  auto map(const Change& change, Where where = Where::current()) const {
    return collect([&](u32 i) { return call_at(i, where, change, element(i, where)); }, where);
  }

  /// Combines two fragments element by element, with `change(own, other)` or
  /// `change(own, other, row, column)`. `other` has the same size, or has one column, which is then
  /// broadcast across the columns.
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

  /// Returns a copy with each element converted to `U`, and laid out for the role `To`. That is how
  /// one product's accumulator becomes a factor of the next.
  template <class U, MatrixRole To = Role>
  Fragment<U, To> cast(Where where = Where::current()) const {
    const Data cast = detail::cast_elements(data_, detail::scalar_of<U>(where), where);
    return Fragment<U, To>(detail::laid_out(cast, static_cast<u32>(To), where));
  }

  /// Cuts the fragment into equal parts of `rows` by `columns`, and returns a copy of the one that
  /// is `i` parts down and `j` parts across. A part of a group's fragment keeps all 64 rows.
  Fragment part(u32 rows, u32 columns, u32 i, u32 j, Where where = Where::current()) const {
    return Fragment(detail::fragment_part(data_, rows, columns, i, j, where));
  }

  /// Returns the sum of each row as a one-column fragment, which `map` broadcasts across the
  /// columns. Small floats are added in `f32`.
  Fragment row_sum(Where where = Where::current()) const { return reduce(Opcode::add, where); }
  /// Returns the minimum of each row as a one-column fragment.
  Fragment row_min(Where where = Where::current()) const { return reduce(Opcode::min, where); }
  /// Returns the maximum of each row as a one-column fragment.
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
    return Fragment<Result, Role>(detail::laid_out(made, static_cast<u32>(Role), where));
  }

  Data data_;
};

/// The left factor of a product, of M x K elements.
template <class T>
using FragmentA = Fragment<T, MatrixRole::a>;
/// The right factor of a product, of K x N elements. It is always held by a plane.
template <class T>
using FragmentB = Fragment<T, MatrixRole::b>;
/// The sum to which a product is added, of M x N elements.
template <class T>
using Accumulator = Fragment<T, MatrixRole::accumulator>;

/// Computes the matrix product `c += a * b`, on the device's matrix hardware where it can. `a` and
/// `c` are both held by a plane or both by a group. The three types are all floats or all integers.
template <class C, class A, class B>
void mma(Accumulator<C>& c, const FragmentA<A>& a, const FragmentB<B>& b,
         Where where = Where::current()) {
  detail::require_product<C, A, B>();
  detail::mma(c.data(), a.data(), b.data(), where);
}

/// Computes a block-scaled `c += a * b`, as the MX formats need. The depth (K) is cut into blocks
/// of `block` elements. The product of block `i` is multiplied by `a_scales[{row, i}]` and
/// `b_scales[{i, column}]`, where both are views.
template <FloatType C, class A, class B, class AScales, class BScales>
void mma_scaled(Accumulator<C>& c, const FragmentA<A>& a, const AScales& a_scales,
                const FragmentB<B>& b, const BScales& b_scales, u32 block,
                Where where = Where::current()) {
  using Wide = std::conditional_t<std::is_same_v<C, f64>, f64, f32>;
  using Product = std::conditional_t<FloatType<A>, Wide, i32>;
  Accumulator<Wide> sums = c.template cast<Wide>(where);
  for (u32 i = 0; i == 0 || i * block < a.columns(); ++i) {
    Accumulator<Product> product(c.rows(), c.columns(),
                                 c.data().is_group ? HeldBy::group : HeldBy::plane, where);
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

/// Starts `c += a * b` in a group and returns without waiting, like PTX's `wgmma`. `c` is held by
/// the group. Until a `group_wait` covers this call, the tiles must not change, and only another
/// `group_mma` may use `c`.
template <class C, class A, class B>
void group_mma(Accumulator<C>& c, const Tile<A>& a, const Tile<B>& b,
               Where where = Where::current()) {
  detail::require_product<C, A, B>();
  detail::group_mma(c.data(), a.data(), b.data(), where);
}

/// Starts the same product with `a` in the group's registers.
template <class C, class A, class B>
void group_mma(Accumulator<C>& c, const FragmentA<A>& a, const Tile<B>& b,
               Where where = Where::current()) {
  detail::require_product<C, A, B>();
  detail::group_mma(c.data(), a.data(), b.data(), where);
}

/// Waits until at most the newest `pending` calls of `group_mma` are unfinished. It covers only
/// this plane's share of the group's work.
void group_wait(u32 pending = 0, Where where = Where::current());

}  // namespace cubist::lang
