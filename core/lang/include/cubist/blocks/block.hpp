// Blocks, and how they get in and out of views.
#pragma once

#include <cubist/lang/view.hpp>
#include <cubist/trace/blocks.hpp>

namespace cubist::blocks {

using lang::Where;

template <class T>
class Block;

namespace detail {

using namespace lang::detail;

/// `{rows, columns}`, as host numbers.
using Size = BlockSize;

/// Calls `code(values...)`, or `code(values..., row, column)` if it takes those.
template <class Code, class... Values>
decltype(auto) call_at(const Code& code, Handle row, Handle column, const Values&... values) {
  if constexpr (std::is_invocable_v<Code, Values..., lang::U32, lang::U32>) {
    return code(values..., lang::U32(row), lang::U32(column));
  } else {
    return code(values...);
  }
}

template <class Code, class... T>
using ResultOf = TypeIn<decltype(call_at(std::declval<Code>(), {}, {}, lang::Val<T>()...))>;

}  // namespace detail

/// A matrix that a whole cube holds, like a tensor in Triton. Its size is fixed while tracing, and
/// Cubist decides where its elements are. Like a `Val`, it is a variable, and a copy is a new one.
///
/// A kernel with blocks runs once for each cube, so launch it with a `Grid` that has no `cube_dim`.
template <class T>
class Block {
  static_assert(!is_vec<T> && (NumberType<T> || BoolType<T>),
                "a block holds scalar numbers or bools");

 public:
  /// Starts as zeros.
  Block(u32 rows, u32 columns, Where where = Where::current())
      : Block(rows, columns, {lang::Val<T>(where), where}) {}
  /// Starts with `value` in each element.
  Block(u32 rows, u32 columns, lang::detail::Operand<T> value)
      : handle_(detail::for_elements(
            {rows, columns}, [&](detail::Handle, detail::Handle) { return value.handle; },
            value.where)) {}
  Block(const Block& other, Where where = Where::current())
      : handle_(detail::copy(other.handle_, where)) {}
  explicit Block(detail::Handle handle) : handle_(handle) {}

  /// Both blocks have the same size.
  Block& operator=(Block other) & {
    detail::assign_block(handle_, other.handle_);
    return *this;
  }

  u32 rows(Where where = Where::current()) const { return detail::block_size(handle_, where).rows; }
  u32 columns(Where where = Where::current()) const {
    return detail::block_size(handle_, where).columns;
  }

  /// Reads one element, as in `block[{row, column}]`, or 0 outside the block. In the function of a
  /// `map` or of `generate`, this gathers.
  const lang::Val<T> operator[](const detail::Indices<2>& at) const {
    return lang::Val<T>(detail::block_element(handle_, at.handles[0], at.handles[1], at.where));
  }

  /// Cuts the block into equal parts of `rows` by `columns`, and returns a copy of the one that is
  /// `i` parts down and `j` parts across. Both wrap around.
  Block part(u32 rows, u32 columns, detail::Index i, detail::Index j) const {
    return Block(detail::block_part(handle_, {rows, columns}, i.handle, j.handle, j.where));
  }

  /// Returns a block with `change(value)` or `change(value, row, column)` for each element.
  /// `change` is ordinary kernel code. It may read memory, and must not write any.
  template <class Change>
  auto map(const Change& change, Where where = Where::current()) const {
    const auto code = [&](auto x, detail::Handle row, detail::Handle column) {
      return detail::call_at(change, row, column, lang::Val<T>(x[0])).handle();
    };
    return Block<detail::ResultOf<Change, T>>(detail::combine_blocks({handle_}, code, where));
  }

  /// Combines two blocks with `change(own, other)` or `change(own, other, row, column)`. They are
  /// broadcast to one size.
  template <class U, class Change>
  auto map(const Block<U>& other, const Change& change, Where where = Where::current()) const {
    const auto code = [&](auto x, detail::Handle row, detail::Handle column) {
      return detail::call_at(change, row, column, lang::Val<T>(x[0]), lang::Val<U>(x[1])).handle();
    };
    return Block<detail::ResultOf<Change, T, U>>(
        detail::combine_blocks({handle_, other.handle()}, code, where));
  }

  /// Calls `visit(value)` or `visit(value, row, column)` once for each element, in any order.
  /// `visit` may write memory, and use atomics.
  template <class Visit>
  void for_each(const Visit& visit, Where where = Where::current()) const {
    const auto code = [&](auto x, detail::Handle row, detail::Handle column) {
      detail::call_at(visit, row, column, lang::Val<T>(x[0]));
      return std::nullopt;
    };
    detail::combine_blocks({handle_}, code, where);
  }

  detail::Handle handle() const { return handle_; }

 private:
  detail::Handle handle_;
};

/// Returns the block of `{rows, columns}` whose elements are `element(row, column)`.
template <class Element>
auto generate(detail::Size size, const Element& element, Where where = Where::current()) {
  const auto code = [&](detail::Handle row, detail::Handle column) {
    return element(lang::U32(row), lang::U32(column)).handle();
  };
  return Block<detail::ResultOf<Element>>(detail::for_elements(size, code, where));
}

/// Returns one column that counts its rows from 0.
inline Block<u32> row_numbers(u32 rows, Where where = Where::current()) {
  return generate({rows, 1}, [](lang::U32 row, const lang::U32&) { return row; }, where);
}

/// Returns one row that counts its columns from 0.
inline Block<u32> column_numbers(u32 columns, Where where = Where::current()) {
  return generate({1, columns}, [](const lang::U32&, lang::U32 column) { return column; }, where);
}

/// Returns the block of `{rows, columns}` that starts at `first` in any view. It lies along the
/// view's last two axes; in a view of one axis, it is one row or one column. Elements outside the
/// view are 0.
template <class T, std::size_t Rank>
Block<T> load(const lang::View<const T, Rank>& view,
              const std::type_identity_t<detail::Indices<Rank>>& first, detail::Size size) {
  const Where where = first.where;
  return Block<T>(detail::load_block(*view.target(where), first.handles, size, {}, where));
}

/// Loads likewise, with `fill` for the elements outside the view.
template <class T, std::size_t Rank>
Block<T> load(const lang::View<const T, Rank>& view,
              const std::type_identity_t<detail::Indices<Rank>>& first, detail::Size size,
              detail::Right<T> fill) {
  const Where where = first.where;
  return Block<T>(detail::load_block(*view.target(where), first.handles, size, fill.handle, where));
}

/// Writes a block to a view, starting at `first`. Elements outside the view are skipped.
template <class T, std::size_t Rank, class U>
void store(const lang::View<T, Rank>& view,
           const std::type_identity_t<detail::Indices<Rank>>& first, const Block<U>& block) {
  static_assert(!std::is_const_v<T>, "cannot store through a View<const T>; declare it as View<T>");
  static_assert(std::is_same_v<std::remove_const_t<T>, U>,
                "device types never convert implicitly; cast the block, as in cast<bf16>(sum)");
  detail::store_block(*view.target(first.where), first.handles, block.handle(), first.where);
}

}  // namespace cubist::blocks
