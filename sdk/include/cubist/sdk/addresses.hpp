// For a plugin with 64-bit addresses: finds each by at most one multiply-add. A compiler further on
// cannot do so itself, because it must assume that a sum of 32-bit indices may wrap.
#pragma once

#include <cubist/sdk/reader.hpp>

#include <map>
#include <tuple>

namespace cubist::sdk {

/// `Address` is the plugin's name for a value in its code.
template <class Address>
class Addresses {
 public:
  struct Place {
    Address address;
    std::int64_t offset;
  };

  explicit Addresses(const Reader& kernel) : kernel_(kernel) {}

  /// Call this wherever control flow forks or joins.
  void forget() { known_.clear(); }

  /// `advance(from, steps, is_signed)` gives `from + steps * access.stride`.
  template <class Advance>
  Place of(const Access& access, const Address& root, const Advance& advance) {
    Value base = access.index;
    const auto stride = static_cast<std::int64_t>(access.stride);
    std::int64_t constant = 0;
    if (const Op* sum = sum_behind(base); sum != nullptr && kernel_.constant(sum->operands[1])) {
      const std::int64_t term =
          static_cast<std::int32_t>(kernel_.constant(sum->operands[1]).value_or(0));
      if (stride < max_offset && term * stride > -max_offset && term * stride < max_offset) {
        base = sum->operands[0];
        constant = term;
      }
    }
    // The index is below 2^31 / stride. So its base is an i32, unless a byte lies before that.
    const bool is_signed = stride > 1 || constant >= 0;
    const std::int64_t offset = static_cast<std::int64_t>(access.offset) + constant * stride;
    const auto find = [&](Value value) { return known_.find({access.root_index, stride, value}); };
    if (const auto same = find(base); same != known_.end()) return {same->second, offset};

    const Op* sum = sum_behind(base);
    const auto earlier = sum != nullptr ? find(sum->operands[0]) : known_.end();
    const Address address = earlier != known_.end()
                                ? advance(earlier->second, sum->operands[1], true)
                                : advance(root, base, is_signed);
    // Under a guard, the index may be anything.
    if (!access.guard && stride > 1) known_[{access.root_index, stride, base}] = address;
    return {address, offset};
  }

 private:
  /// What an instruction can add by itself.
  static constexpr std::int64_t max_offset = 1 << 22;

  const Op* sum_behind(Value index) const {
    const Op* op = kernel_.maker(index);
    return op != nullptr && code(*op) == Opcode::add && kernel_.type(index).bits() == 32 ? op
                                                                                         : nullptr;
  }

  const Reader& kernel_;
  /// By root, stride and index.
  std::map<std::tuple<std::uint32_t, std::int64_t, Value>, Address> known_;
};

}  // namespace cubist::sdk
