// Checks many ops in one kernel. Operands and results cross as bits, so one function serves every
// type and width, and a device that lacks narrow stores has no more to compile.
#pragma once

#include "harness/model.hpp"

#include <optional>
#include <span>

namespace cubist::conformance {

/// The bits of a value in each lane.
using Words = Val<Vec<u64>>;

/// The lanes, with their own sizes.
template <class T>
Words words_of(const Val<Vec<T>>& x) {
  if constexpr (BoolType<T>) {
    return cast<u64>(x);
  } else {
    switch (model_of(element_type<T>()).bits) {
      case 8: return cast<u64>(reinterpret<Vec<u8>>(x));
      case 16: return cast<u64>(reinterpret<Vec<u16>>(x));
      case 32: return cast<u64>(reinterpret<Vec<u32>>(x));
      default: return reinterpret<Vec<u64>>(x);
    }
  }
}

template <class... T>
std::vector<Words> list_words(const Val<Vec<T>>&... results) {
  return {words_of(results)...};
}

template <class T>
Val<Vec<T>> from_words(const Words& words) {
  if constexpr (BoolType<T>) {
    return words != 0;
  } else {
    switch (model_of(element_type<T>()).bits) {
      case 8: return reinterpret<Vec<T>>(cast<u8>(words));
      case 16: return reinterpret<Vec<T>>(cast<u16>(words));
      case 32: return reinterpret<Vec<T>>(cast<u32>(words));
      default: return reinterpret<Vec<T>>(words);
    }
  }
}

struct Expected {
  const char* op;
  ElementType type;
  u64 bits;
  bool may_be_either_zero = false;

  bool accepts(u64 result) const;
};

/// Whether the result of op number `op` is right for a device that declares that it flushes
/// subnormals. `model` gives what is expected of these operands, which are of `type`.
bool is_right_if_flushed(const std::function<std::vector<Expected>()>& model, std::size_t op,
                         u64 result, ElementType type, std::span<const u64> operands);

/// The operands `a`, `b` and `c`. An op need not use them all.
using Row = std::array<u64, 3>;
using Rows = std::vector<Row>;
/// Which of them are constants in the kernel.
using Constants = std::array<std::optional<u64>, 3>;

/// Both sides list the same ops in the same order. `type` is that of the operands, and on the
/// device each placeholder of number 0 that can stand for it does.
struct OpSet {
  std::vector<Words> (*on_device)(const Words& a, const Words& b, const Words& c);
  std::vector<Expected> (*on_host)(ElementType type, const Row& row);
};

void bind_placeholders(ElementType type);

/// Checks each row in each form, whose constants take the place of the row's operands.
void check_ops(const OpSet& ops, ElementType type, Rows rows, u32 width = 1,
               const std::vector<Constants>& forms = {{}});

/// With every operand a constant.
void check_folded(const OpSet& ops, ElementType type, const Rows& rows);

/// Edge values and random ones: from buffers, as vectors, as constants, and beside constants.
void check_in_every_form(const OpSet& ops, ElementType type);

/// Each pair as `a` and `b`, with another of the values as `c`.
Rows pairs_of(const Patterns& values);
/// Each value as `a`, with random others.
Rows rows_of(ElementType type, const Patterns& values);
/// Pairs of edge values, and then random ones.
Rows usual_rows(ElementType type);

/// The widths of a default run, or all in a full one.
std::vector<u32> widths(std::vector<u32> by_default);

}  // namespace cubist::conformance
