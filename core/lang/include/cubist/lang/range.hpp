// Device loops: `for (U32 i : range(n))`.
#pragma once

#include <cubist/lang/control.hpp>

namespace cubist::lang {
namespace detail {

template <class T>
class Range {
 public:
  explicit Range(const Bounds& bounds) : bounds_(bounds) {}

  /// A hint to repeat the body this often in each round; 1 asks for no unrolling at all.
  Range unroll(u32 count) const {
    Range hinted = *this;
    hinted.bounds_.unroll = count;
    return hinted;
  }

  struct Iterator : CountedLoop {
    using CountedLoop::CountedLoop;
    Val<T> operator*() const { return Val<T>(copy(counter(), where())); }
  };
  Iterator begin() const { return Iterator(bounds_); }
  CountedLoop::End end() const { return {}; }

 private:
  Bounds bounds_;
};

/// A range of host numbers. Its index takes any type that holds its values, and is U32 for `auto`.
class PlainRange {
 public:
  PlainRange(Literal first, Literal limit, Literal step, Where where)
      : range_(first, limit, step, where) {}

  PlainRange unroll(u32 count) const {
    PlainRange hinted = *this;
    hinted.range_.bounds.unroll = count;
    return hinted;
  }

  class Iterator : public CountedLoop {
   public:
    explicit Iterator(const HostRange& range) : CountedLoop(range.bounds), range_(range) {}
    Adaptable<u32> operator*() const { return Adaptable<u32>(range_.index(*this)); }

   private:
    const HostRange& range_;
  };
  Iterator begin() const { return Iterator(range_); }
  CountedLoop::End end() const { return {}; }

 private:
  HostRange range_;
};

}  // namespace detail

/// Makes a device loop: `for (U32 i : range(begin, end, step))` counts up or down from `begin`, and
/// stops before `end`. The index never wraps, and a step of 0 runs no iteration. The bounds are
/// read once, before the loop.
///
/// `range(...).unroll(n)` is a hint to unroll the loop `n` times; 1 asks for no unrolling.
template <class Begin, class End, class Step>
  requires detail::Arguments<Begin, End, Step> && IntegerType<detail::Common<Begin, End, Step>>
auto range(Begin&& begin, End&& end, Step&& step, Where where = Where::current()) {
  using T = detail::Common<Begin, End, Step>;
  static_assert(!is_vec<T>, "a range counts in scalars");
  detail::Bounds bounds;
  if constexpr (!detail::AnyVal<Step>) {
    const double amount = detail::Literal(step).real;
    bounds.direction = amount > 0 ? 1 : amount < 0 ? -1 : 0;
    bounds.is_unit_step = amount == 1 || amount == -1;
  }
  const auto now = [&](auto operand) { return detail::copy(operand.handle, where); };
  bounds.begin = now(detail::Operand<T>(std::forward<Begin>(begin), where));
  bounds.end = now(detail::Operand<T>(std::forward<End>(end), where));
  bounds.step = now(detail::Operand<T, detail::Fit::addend>(std::forward<Step>(step), where));
  bounds.where = where;
  return detail::Range<T>(bounds);
}

/// Makes a device loop from host numbers. You may declare the index with any integer type that
/// holds its values; with `auto` it is a `U32`.
template <detail::HostInteger Begin, detail::HostInteger End, detail::HostInteger Step>
detail::PlainRange range(Begin begin, End end, Step step, Where where = Where::current()) {
  return {detail::Literal(begin), detail::Literal(end), detail::Literal(step), where};
}

/// Makes a device loop from `begin` up to, but not including, `end`.
template <class Begin, class End>
auto range(Begin&& begin, End&& end, Where where = Where::current())
    -> decltype(range(std::forward<Begin>(begin), std::forward<End>(end), 1, where)) {
  return range(std::forward<Begin>(begin), std::forward<End>(end), 1, where);
}

/// Makes a device loop from 0 up to, but not including, `end`.
template <class End>
auto range(End&& end, Where where = Where::current())
    -> decltype(range(0, std::forward<End>(end), 1, where)) {
  return range(0, std::forward<End>(end), 1, where);
}

}  // namespace cubist::lang
