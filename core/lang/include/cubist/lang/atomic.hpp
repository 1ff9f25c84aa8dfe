#pragma once

#include <cubist/lang/operators.hpp>

namespace cubist::lang {

/// Relaxed atomic access to one element: see Slice::atomic. Each update gives the old value.
/// Outside the slice nothing happens, and the old value is 0.
template <class T>
class Atomic {
  static_assert(NumberType<T> && !is_vec<T> && sizeof(T) >= 4,
                "atomics work on 32- and 64-bit scalars");
  using Operand = detail::Operand<T>;
  using Addend = detail::Addend<T>;
  using Opcode = detail::Opcode;

 public:
  Atomic(detail::Handle slice, detail::Handle index, Where where)
      : slice_(slice), index_(detail::copy(index, where)) {}
  Atomic(const Atomic&) = default;
  Atomic& operator=(const Atomic&) = delete;

  Val<T> load(Where where = Where::current()) const {
    return Val<T>(detail::atomic(Opcode::atomic_load, slice_, index_, {}, where));
  }

  void store(Operand value) const { exchange(value); }
  Val<T> exchange(Operand value) const { return update(Opcode::atomic_exchange, value); }

  /// Stores `desired` if the element has the bits of `expected`.
  Val<T> compare_exchange(Operand expected, Operand desired) const {
    return Val<T>(detail::atomic(Opcode::atomic_compare_exchange, slice_, index_,
                                 {expected.handle, desired.handle}, desired.where));
  }

  Val<T> fetch_add(Addend value) const { return update(Opcode::atomic_add, value); }
  Val<T> fetch_sub(Addend value) const {
    value.handle = detail::apply(Opcode::neg, {value.handle}, value.where);
    return fetch_add(value);
  }
  Val<T> fetch_min(Operand value) const { return update(Opcode::atomic_min, value); }
  Val<T> fetch_max(Operand value) const { return update(Opcode::atomic_max, value); }

  Val<T> fetch_and(Operand value) const
    requires IntegerType<T>
  {
    return update(Opcode::atomic_and, value);
  }
  Val<T> fetch_or(Operand value) const
    requires IntegerType<T>
  {
    return update(Opcode::atomic_or, value);
  }
  Val<T> fetch_xor(Operand value) const
    requires IntegerType<T>
  {
    return update(Opcode::atomic_xor, value);
  }

 private:
  Val<T> update(Opcode code, const auto& value) const {
    return Val<T>(detail::atomic(code, slice_, index_, {value.handle}, value.where));
  }

  detail::Handle slice_;
  detail::Handle index_;
};

}  // namespace cubist::lang
