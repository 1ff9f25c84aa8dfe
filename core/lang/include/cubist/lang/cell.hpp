#pragma once

#include <cubist/lang/val.hpp>
#include <cubist/trace/memory.hpp>

namespace cubist::lang {
namespace detail {

/// Names a slice or a cell. What it names is fixed while tracing, so it cannot be rebound under a
/// device condition.
class Reference {
 public:
  explicit Reference(Handle handle) : handle_(handle) {}
  Reference(const Reference& other, Where where) : handle_(refer(other.handle_, where)) {}
  Reference(const Reference&) = delete;
  Reference& operator=(const Reference&) = delete;

  Handle handle() const { return handle_; }

 private:
  Handle handle_;
};

/// A member of what stands for memory, so that the rules of blocks hold for it as for a slice.
class Name : Reference {
 public:
  explicit Name(Where where) : Reference(new_name(where)) {}
  Name(const Name& other, Where where = Where::current()) : Reference(other, where) {}

  Name& operator=(const Name& other) {
    if (this != &other) rebind(handle(), other.handle());
    return *this;
  }

  /// Refuses one of a block that has ended.
  void require_alive(Where where) const { refer(handle(), where); }
};

}  // namespace detail

/// A device variable that all copies of the cell share, whereas a copy of a `Val` is a new
/// variable. So a helper or a lambda can take a cell by value, and still change it.
template <class T>
class Cell : detail::Reference {
 public:
  /// Makes a new variable that starts as `value`.
  explicit Cell(detail::Operand<T> value)
      : Reference(detail::new_cell(value.handle, value.where)) {}
  Cell(const Cell& other, Where where = Where::current()) : Reference(other, where) {}

  /// Makes this cell name the variable of `other`. To change the value, call `store`.
  Cell& operator=(Cell other) {
    detail::rebind(handle(), other.handle());
    return *this;
  }

  /// Returns the current value.
  Val<T> read(Where where = Where::current()) const {
    return Val<T>(detail::copy(variable(where), where));
  }

  /// Returns the current value, exactly as `read` does. The name marks a cell's last use.
  Val<T> consume(Where where = Where::current()) const { return read(where); }

  /// Sets the value, for all copies of the cell.
  void store(detail::Operand<T> value) const {
    detail::assign(variable(value.where), detail::copy(value.handle, value.where));
  }

  /// Returns one lane of a vector. `lane` is a host number or a device integer.
  Val<Lane<T>> extract(const auto& lane, Where where = Where::current()) const {
    return Val<T>(variable(where)).extract(lane_of(lane), where);
  }

  /// Replaces one lane of a vector. `lane` is a host number or a device integer.
  void insert(const auto& lane, detail::Operand<Lane<T>> value) const {
    Val<T> vector(variable(value.where));
    vector.insert(lane_of(lane), value);
  }

 private:
  static u32 lane_of(detail::HostInteger auto lane) { return static_cast<u32>(lane); }
  static const auto& lane_of(const detail::AnyVal auto& lane) { return lane; }

  detail::Handle variable(Where where) const { return detail::cell_variable(handle(), where); }
};

}  // namespace cubist::lang
