// The arithmetic of the built-in layouts.
#include <cubist/trace/layouts.hpp>

#include "trace/term.hpp"
#include "trace/views.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace cubist::detail::trace {
namespace {

using Terms = std::vector<Term>;

Coordinates copied(Coordinates values) {
  for (Handle& value : values) value = copy(value, {});
  return values;
}

u32 rank_of(const Coordinates& extents) { return static_cast<u32>(extents.size()); }

/// An unsigned integer that knows whether a sum or a product on the way to it has wrapped.
class Watched {
 public:
  explicit Watched(Term value) : value_(value) {}

  Watched operator+(const Watched& other) const {
    const Term wraps = ~value_ < other.value_;
    return {value_ + other.value_, wraps, *this, other};
  }
  Watched operator*(const Watched& other) const {
    const Term wraps = value_.with(Opcode::mul_hi, other.value_).with(Opcode::ne, 0U);
    return {value_ * other.value_, wraps, *this, other};
  }
  Term has_wrapped() const { return has_wrapped_ ? *has_wrapped_ : truth(false); }

 private:
  Watched(Term value, Term wraps, const Watched& left, const Watched& right) : value_(value) {
    for (const std::optional<Term>& before : {left.has_wrapped_, right.has_wrapped_}) {
      if (before) wraps = *before | wraps;
    }
    has_wrapped_ = wraps;
  }

  Term value_;
  std::optional<Term> has_wrapped_;
};

/// A layout whose coordinates are u32.
class BuiltIn : public AnyLayout {
 public:
  Coordinates shape(Site /*where*/) const override { return extents_; }

  Coordinates map(const Coordinates& at, Site where) const final {
    Coordinates mapped;
    for (const Term term : target_of(terms_of(at, where))) mapped.push_back(term.handle());
    return mapped;
  }

 protected:
  BuiltIn(LayoutTraits own, const Coordinates& extents)
      : AnyLayout(own), extents_(copied(extents)) {}

  static Terms terms_of(const Coordinates& at, Site where) {
    Terms terms;
    for (const Handle value : at) terms.emplace_back(coordinate(value, Scalar::u32, where));
    return terms;
  }
  Term extent(std::size_t axis) const { return Term(extents_[axis]); }
  virtual Terms target_of(const Terms& p) const = 0;

 private:
  Coordinates extents_;
};

/// One over a storage of one axis. `Self::position<N>(p)` computes in a Term, or in a Watched.
template <class Self>
class Flattening : public BuiltIn {
 public:
  // A position past its type is past every storage too.
  Handle contains(const Coordinates& at, Site where) const final {
    const Term is_inside(AnyLayout::contains(at, where));
    if (!self().is_unsigned()) return is_inside.handle();
    return (is_inside & ~self().template position<Watched>(terms_of(at, where)).has_wrapped())
        .handle();
  }
  static bool is_unsigned() { return true; }

 private:
  friend Self;
  Flattening(LayoutTraits own, const Coordinates& extents) : BuiltIn(own, extents) {}

  Terms target_of(const Terms& p) const final { return {self().template position<Term>(p)}; }
  const Self& self() const { return static_cast<const Self&>(*this); }
};

class Plain final : public Flattening<Plain> {
 public:
  explicit Plain(const Coordinates& extents)
      : Flattening({.rank = rank_of(extents), .boxes = Boxes::unknown, .is_plain = true}, extents) {
  }

  template <class N>
  N position(const Terms& p) const {
    N sum(p[0]);
    for (std::size_t axis = 1; axis < p.size(); ++axis) sum = sum * N(extent(axis)) + N(p[axis]);
    return sum;
  }
};

class Strided final : public Flattening<Strided> {
 public:
  Strided(const Coordinates& extents, const Coordinates& strides, ir::Type type)
      : Flattening({.rank = rank_of(extents), .is_wide = type.bits() == 64}, extents),
        strides_(copied(strides)),
        type_(type) {}

  bool is_unsigned() const { return !type_.is_signed(); }

  template <class N>
  N position(const Terms& p) const {
    const auto step = [&](std::size_t axis) {
      return N(p[axis].as(type_.scalar)) * N(Term(strides_[axis]));
    };
    N sum = step(0);
    for (std::size_t axis = 1; axis < p.size(); ++axis) sum = sum + step(axis);
    return sum;
  }

 private:
  Coordinates strides_;
  ir::Type type_;
};

class Tiled final : public Flattening<Tiled> {
 public:
  Tiled(const Coordinates& extents, const Coordinates& tile)
      : Flattening({.rank = rank_of(extents), .boxes = Boxes::unknown}, extents),
        tile_(copied(tile)) {}

  template <class N>
  N position(const Terms& p) const {
    const auto side = [&](std::size_t axis) { return Term(tile_[axis]); };
    N sum(p[0] / side(0));
    for (std::size_t axis = 1; axis < p.size(); ++axis) {
      const N tiles((extent(axis) - 1U) / side(axis) + 1U);
      sum = sum * tiles + N(p[axis] / side(axis));
    }
    for (std::size_t axis = 0; axis < p.size(); ++axis)
      sum = sum * N(side(axis)) + N(p[axis] % side(axis));
    return sum;
  }

 private:
  Coordinates tile_;
};

Boxes kept_if(bool holds) { return holds ? Boxes::kept : Boxes::moved; }

class Permuted final : public BuiltIn {
 public:
  Permuted(const Coordinates& extents, std::span<const u32> axes)
      : BuiltIn({.rank = rank_of(extents), .boxes = kept_if(keeps_last_two(axes))}, extents),
        axes_(axes.begin(), axes.end()) {}

  std::optional<u32> storage_axis(u32 axis) const override { return axes_[axis]; }

 private:
  static bool keeps_last_two(std::span<const u32> axes) {
    const std::size_t rank = axes.size();
    return rank == 1 || (axes[rank - 1] == rank - 1 && axes[rank - 2] == rank - 2);
  }

  Terms target_of(const Terms& p) const override {
    Terms target = p;
    for (std::size_t axis = 0; axis < p.size(); ++axis) target[axes_[axis]] = p[axis];
    return target;
  }

  std::vector<u32> axes_;
};

class Broadcast final : public BuiltIn {
 public:
  Broadcast(const Coordinates& extents, const Coordinates& storage_extents)
      : BuiltIn({.rank = rank_of(extents)}, extents), storage_extents_(copied(storage_extents)) {}

 private:
  Terms target_of(const Terms& p) const override {
    Terms target;
    std::size_t axis = p.size() - storage_extents_.size();
    for (const Handle below : storage_extents_) {
      const Term is_repeated = Term(below).equals(1U);
      target.push_back(is_repeated.choose(word(0), p[axis++]));
    }
    return target;
  }

  Coordinates storage_extents_;
};

class Fixed final : public BuiltIn {
 public:
  Fixed(const Coordinates& extents, u32 axis, Handle index)
      : BuiltIn({.rank = rank_of(extents),
                 .boxes = kept_if(axis + 1 < extents.size() || (axis == 0 && extents.size() == 1))},
                extents),
        axis_(axis),
        index_(copy(index, {})) {}

  std::optional<u32> storage_axis(u32 axis) const override {
    return axis < axis_ ? axis : axis + 1;
  }

 private:
  Terms target_of(const Terms& p) const override {
    Terms target = p;
    target.insert(target.begin() + axis_, Term(index_));
    return target;
  }

  u32 axis_;
  Handle index_;
};

class Sliced final : public BuiltIn {
 public:
  Sliced(const Coordinates& origin, const Coordinates& extents)
      : BuiltIn({.rank = rank_of(extents), .boxes = Boxes::kept, .is_box = true}, extents),
        origin_(copied(origin)) {}

  // An origin of 2^31 or more may stand for a negative one. From any other, the box is cut where
  // 32-bit coordinates end.
  Coordinates shape(Site /*where*/) const override {
    constexpr u32 half = 1U << 31;
    Coordinates sides;
    for (u32 axis = 0; axis < traits.rank; ++axis) {
      const Term first(origin_[axis]), side = extent(axis);
      const Term is_whole = (side <= half) | first.is_at_least(half);
      sides.push_back(is_whole.choose(side, side.with(Opcode::min, ~first)).handle());
    }
    return sides;
  }

 private:
  Terms target_of(const Terms& p) const override {
    Terms target;
    for (u32 axis = 0; axis < traits.rank; ++axis) target.push_back(Term(origin_[axis]) + p[axis]);
    return target;
  }

  Coordinates origin_;
};

class Swizzled final : public BuiltIn {
 public:
  Swizzled(Handle length, u32 bits, u32 base, u32 shift)
      : BuiltIn({}, {length}), bits_(bits), base_(base), shift_(shift) {}

 private:
  Terms target_of(const Terms& p) const override {
    const auto ones = [](u32 count) { return (word(1) << count) - 1U; };
    const Term swizzled = p[0] ^ ((p[0] >> shift_) & (ones(bits_) << base_));
    const Term ragged = extent(0) & ones(base_ + bits_);
    const Term is_whole = ragged.equals(0U);
    return {(is_whole | (p[0] < extent(0) - ragged)).choose(swizzled, p[0])};
  }

  u32 bits_, base_, shift_;
};

class Linear final : public BuiltIn {
 public:
  explicit Linear(const Coordinates& storage_extents)
      : BuiltIn({.boxes = kept_if(storage_extents.size() == 1)}, storage_extents),
        storage_rank_(rank_of(storage_extents)) {}

  Coordinates shape(Site where) const override {
    Handle count = extent(0).handle();
    for (u32 axis = 1; axis < storage_rank_; ++axis)
      count = saturated_product(count, extent(axis).handle(), where);
    return {count};
  }

 private:
  Terms target_of(const Terms& p) const override {
    Terms target(storage_rank_, p[0]);
    for (u32 axis = storage_rank_ - 1; axis > 0; --axis) {
      target[axis] = target[0] % extent(axis);
      target[0] = target[0] / extent(axis);
    }
    return target;
  }

  u32 storage_rank_;
};

class Chained final : public AnyLayout {
 public:
  Chained(LayoutPointer first, LayoutPointer second)
      : AnyLayout({.rank = first->traits.rank,
                   .boxes = std::min({first->traits.boxes, second->traits.boxes, Boxes::unknown}),
                   .is_wide = second->traits.is_wide}),
        first_(std::move(first)),
        second_(std::move(second)) {}

  Coordinates shape(Site where) const override { return first_->shape(where); }
  Coordinates map(const Coordinates& at, Site where) const override {
    return second_->map(first_->map(at, where), where);
  }
  Handle contains(const Coordinates& at, Site where) const override {
    Shortcut is_in_first(first_->contains(at, where), false, where);
    return is_in_first.finish(second_->contains(first_->map(at, where), where));
  }

 private:
  LayoutPointer first_, second_;
};

}  // namespace

LayoutPointer plain_layout(const Coordinates& extents) { return std::make_shared<Plain>(extents); }

LayoutPointer strided_layout(const Coordinates& extents, const Coordinates& strides) {
  return std::make_shared<Strided>(extents, strides, Tracer::at().type(strides[0]));
}

LayoutPointer tiled_layout(const Coordinates& extents, const Coordinates& tile) {
  return std::make_shared<Tiled>(extents, tile);
}

LayoutPointer permuted_layout(const Coordinates& storage_extents, std::span<const u32> axes) {
  Coordinates extents;
  for (u32 axis = 0; axis < axes.size(); ++axis) {
    if (std::ranges::count(axes, axis) == 1) continue;
    Tracer::at().refuse(fmt::format("{{{}}} is no permutation; name each axis from 0 to {} once",
                                    fmt::join(axes, ", "), axes.size() - 1));
  }
  for (const u32 axis : axes) extents.push_back(storage_extents[axis]);
  return std::make_shared<Permuted>(extents, axes);
}

LayoutPointer broadcast_layout(const Coordinates& extents, const Coordinates& storage_extents) {
  return std::make_shared<Broadcast>(extents, storage_extents);
}

LayoutPointer fixed_layout(const Coordinates& storage_extents, u32 axis, Handle index) {
  Coordinates extents = storage_extents;
  extents.erase(extents.begin() + checked_axis(Literal(axis), rank_of(extents), {}));
  return std::make_shared<Fixed>(extents, axis, index);
}

LayoutPointer sliced_layout(const Coordinates& origin, const Coordinates& extents) {
  return std::make_shared<Sliced>(origin, extents);
}

LayoutPointer swizzled_layout(Handle extent, u32 bits, u32 base, u32 shift) {
  return std::make_shared<Swizzled>(extent, bits, base, shift);
}

LayoutPointer linear_layout(const Coordinates& storage_extents) {
  return std::make_shared<Linear>(storage_extents);
}

LayoutPointer chained_layout(LayoutPointer first, LayoutPointer second) {
  return std::make_shared<Chained>(std::move(first), std::move(second));
}

}  // namespace cubist::detail::trace
