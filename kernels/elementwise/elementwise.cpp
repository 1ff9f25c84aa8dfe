#include <cubist/kernels/elementwise.hpp>

#include "common/checks.hpp"
#include "common/choice.hpp"
#include "common/formats.hpp"
#include "common/layout.hpp"
#include "common/numbers.hpp"
#include "elementwise/transpose.hpp"

#include <cmath>
#include <utility>

namespace cubist::kernels {
namespace {

using detail::MapLaunch;
using Launch = std::function<void(const MapLaunch&)>;

/// A long run of an odd length is worth two launches, so that most of it has vectors.
constexpr u64 least_split_length = 1 << 16;

/// The output is the first of the tensors, which are merged.
void launch_map(const Tensors& tensors, bool gives_bools, const Launch& launch) {
  const AnyTensorBuffer& out = tensors[0];
  const u32 last = out.rank() - 1;
  const u64 length = out.shape()[last], tail = length % max_vector_width;
  if (last == 0 && length > least_split_length && tail != 0) {
    for (const auto& [first, count] : {std::pair(u64{0}, length - tail), {length - tail, tail}}) {
      Tensors parts = tensors;
      for (AnyTensorBuffer& part : parts) part = part.slice(0, first, count);
      launch_map(parts, gives_bools, launch);
    }
    return;
  }

  const auto repeats = [&](const AnyTensorBuffer& tensor) { return tensor.strides()[last] == 0; };
  Tensors moving = tensors;
  std::erase_if(moving, repeats);
  const Machine machine(out);
  const u32 width = common_width(moving, machine.widest_vector());
  MapLaunch form{.gives_bools = gives_bools, .out = out.vectorized(width)};
  u64 bytes = size_of(out.type());
  for (const AnyTensorBuffer& input : std::span(tensors).subspan(1)) {
    form.inputs.push_back(repeats(input) ? input.slice(last, 0, length / width)
                                         : input.vectorized(width));
    bytes += size_of(input.type());
  }

  std::vector<Candidate> candidates;
  for (const u32 more : {1U, 2U, 4U}) {
    const u32 items = more * (machine.is_cpu() ? 1 : std::max(4 / width, 1U)),
              cube = machine.usual_cube();
    candidates.push_back({fmt::format("{} x {}", width, items), [&, items, cube] {
                            form.items = items;
                            form.grid = {
                                .cube_count = {ceil_div(form.out.size(), u64{items} * cube)},
                                .cube_dim = {cube}};
                            launch(form);
                          }});
  }
  machine.run_best("kernels::map", {bucket(out.size()), out.rank(), tensors.size(), bytes},
                   bytes * out.size(), candidates);
}

/// Between types of numbers, or to bool.
void convert(std::string_view name, const AnyTensorBuffer& x, const AnyTensorBuffer& out) {
  detail::run_map(name, {x}, out, [&](const MapLaunch& launch) {
    constexpr auto kernel = detail::map_kernel<std::identity, Tensor<const Vec<AnyNumber<0>>>>;
    launch_own<kernel>(out.buffer().device(), launch.grid, launch.out, launch.items,
                       launch.gives_bools, launch.inputs[0]);
  });
}

void copy_as(std::string_view name, const AnyTensorBuffer& x, const AnyTensorBuffer& out) {
  const Checks check(name);
  if (x.type() != out.type()) {
    check.refuse("x holds {} and out holds {}; make them equal, or call cast", text(x.type()),
                 text(out.type()));
  }
  check.writable(out);
  const ElementType bits = bits_type(x.type());
  const AnyTensorBuffer to = as_type(out, bits);
  const AnyTensorBuffer from =
      same_as_or_apart_from(to, as_type(check.broadcast("x", x, out.shape()), bits));
  if (!to.empty() && !copy_by_tiles(from, to)) convert(name, from, to);
}

/// Empty if the type does not hold the number.
std::optional<u64> bits_for(ElementType type, f64 number) {
  if (is_float(type)) {
    return is_in_range(type, number) ? std::optional(bits_in(type, number)) : std::nullopt;
  }
  const sdk::Type integer(type);
  const f64 whole = std::trunc(number),
            limit = std::ldexp(1.0, static_cast<int>(integer.bits()) - integer.is_signed());
  if (!(whole < limit && whole >= (integer.is_signed() ? -limit : 0))) return std::nullopt;
  return whole < 0 ? static_cast<u64>(static_cast<i64>(whole)) : static_cast<u64>(whole);
}

template <std::integral Whole>
std::optional<u64> bits_for(ElementType type, Whole number) {
  const bool is_negative = std::cmp_less(number, 0);
  const u64 bits = static_cast<u64>(number), size = is_negative ? 0 - bits : bits;
  if (type == ElementType::f64) return bits_for(type, static_cast<f64>(number));
  // Through the nearest double, it would be rounded twice.
  if (is_float(type)) return bits_for(type, sdk::to_odd_double(size, is_negative));
  const sdk::Type integer(type);
  const u64 most = integer.is_signed() ? integer.mask() / 2 + is_negative : integer.mask();
  return size <= most ? std::optional(bits) : std::nullopt;
}

/// The host makes the bits, so that the device needs neither the number's type nor the tensor's.
template <class Number>
void fill_bits(Number value, const AnyTensorBuffer& out) {
  const Checks check("fill");
  const bool gives_bools = out.type() == ElementType::bool_;
  if (!gives_bools) check.numbers("out", out);
  check.writable(out);
  const std::optional<u64> bits = gives_bools ? u64{value != 0} : bits_for(out.type(), value);
  if (!bits) {
    check.refuse("the value is {}, and out holds {}; pass a value in the range of that type", value,
                 text(out.type()));
  }
  detail::run_map("fill", {}, as_type(out, bits_type(out.type())), [&](const MapLaunch& launch) {
    constexpr auto kernel = detail::map_kernel<std::identity, U64>;
    launch_own<kernel>(out.buffer().device(), launch.grid, launch.out, launch.items, false, *bits);
  });
}

}  // namespace

void detail::fill_with(f64 value, const AnyTensorBuffer& out) { fill_bits(value, out); }
void detail::fill_with(i64 value, const AnyTensorBuffer& out) { fill_bits(value, out); }
void detail::fill_with(u64 value, const AnyTensorBuffer& out) { fill_bits(value, out); }

void detail::require_f32(f64 number) {
  if (is_in_range(ElementType::f32, number)) return;
  Checks("map").refuse(
      "the number {} comes as f32, as the tensors do, and overflows it; pass a smaller one, or an "
      "infinity",
      number);
}

void detail::require_f32(ElementType type) {
  if (is_float(type) && type != ElementType::f64) return;
  Checks("map").refuse(
      "an input without a static type comes as f32, and one holds {0}; pass its as<{0}>()",
      text(type));
}

void detail::run_map(std::string_view name, const Tensors& inputs, const AnyTensorBuffer& out,
                     const Launch& launch) {
  const Checks check(name);
  const bool gives_bools = out.type() == ElementType::bool_;
  Tensors tensors{gives_bools ? as_type(out, ElementType::u8) : out};
  check.numbers("out", tensors[0]);
  check.writable(out);
  for (const AnyTensorBuffer& input : inputs) {
    tensors.push_back(same_as_or_apart_from(out, check.broadcast("an input", input, out.shape())));
  }
  if (!out.empty()) launch_map(merged(tensors, 0), gives_bools, launch);
}

void copy(const TensorArgument& x, const TensorArgument& out) { copy_as("copy", x, out); }

void cast(const TensorArgument& x, const TensorArgument& out) {
  if (x.type() == out.type()) return copy_as("cast", x, out);
  const AnyTensorBuffer from =
      as_type(x, x.type() == ElementType::bool_ ? ElementType::u8 : x.type());
  Checks("cast").numbers("x", from);
  convert("cast", from, out);
}

void transpose(const TensorArgument& x, const TensorArgument& out) {
  const Checks check("transpose");
  if (x.rank() < 2) check.refuse("x has the shape {}; pass two axes or more", text(x.shape()));
  check.shape("out", out, transposed(x).shape());
  copy_as("transpose", transposed(x), out);
}

}  // namespace cubist::kernels
