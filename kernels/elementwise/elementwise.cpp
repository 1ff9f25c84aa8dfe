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
using Tensors = std::vector<AnyTensorBuffer>;

struct In : AnyNumber<> {};

/// A long run of an odd length is worth two launches, so that most of it has vectors.
constexpr u64 least_split_length = 1 << 16;

/// The output is the first of the tensors, which are merged, and here become vectors.
void launch_vectors(Tensors& tensors, bool gives_bools, const Launch& launch) {
  const AnyTensorBuffer& out = tensors[0];
  const u32 last = out.rank() - 1;
  const u64 length = out.shape()[last], tail = length % max_vector_width;
  if (last == 0 && length > least_split_length && tail != 0) {
    for (const auto& [first, count] : {std::pair(u64{0}, length - tail), {length - tail, tail}}) {
      Tensors parts = tensors;
      for (AnyTensorBuffer& part : parts) part = part.slice(0, first, count);
      launch_vectors(parts, gives_bools, launch);
    }
    return;
  }

  const auto repeats = [&](const AnyTensorBuffer& tensor) { return tensor.strides()[last] == 0; };
  const Machine machine(out);
  const u64 size = out.size();
  u32 width = machine.widest_vector();
  u64 bytes = 0;
  for (const AnyTensorBuffer& tensor : tensors) {
    if (!repeats(tensor)) width = common_width({tensor}, width);
    bytes += size_of(tensor.type());
  }
  for (AnyTensorBuffer& tensor : tensors) {
    tensor = repeats(tensor) ? tensor.slice(last, 0, length / width) : tensor.vectorized(width);
  }

  Choice choice(machine, bytes * size);
  for (const u32 more : {1U, 2U, 4U}) {
    const u32 items = more * (machine.is_cpu() ? 1 : std::max(4 / width, 1U));
    const auto run = [&, items] {
      const u32 cube = machine.usual_cube();
      launch({machine.device,
              {.cube_count = {ceil_div(out.size(), u64{items} * cube)},
               .cube_dim = {cube},
               .warns_of_recompiles = false},
              items,
              gives_bools,
              std::span(tensors).subspan(1),
              out});
    };
    if (choice.offer(run, "{} x {}", width, items)) return;
  }
  choice.tune("kernels::map", {bucket(size), out.rank(), tensors.size(), bytes});
}

/// The same for tensors that are yet to be made.
void launch_map(std::span<const Strided> merged, bool gives_bools, const Launch& launch) {
  Tensors tensors;
  tensors.reserve(merged.size());
  for (const Strided& tensor : merged)
    tensors.emplace_back(tensor.memory(), tensor.shape, tensor.strides);
  launch_vectors(tensors, gives_bools, launch);
}

/// Between types of numbers, or to bool.
void convert(const MapLaunch& launch) {
  constexpr auto kernel = detail::map_kernel<std::identity, Tensor<const Vec<In>>>;
  launch_own<kernel>(launch.device, launch.grid, launch.out, launch.items, launch.gives_bools,
                     launch.inputs[0]);
}

void copy_as(std::string_view name, const AnyTensorBuffer& x, const AnyTensorBuffer& out) {
  const Checks check(name);
  if (x.type() != out.type()) {
    check.refuse("x holds {} and out holds {}; make them equal, or call cast", text(x.type()),
                 text(out.type()));
  }
  check.writable(out);
  check.broadcasts("x", x.shape(), out.shape());
  if (out.empty()) return;
  const ElementType bits = bits_type(x.type());
  const AnyTensorBuffer to = out.reinterpret(bits), from = x.reinterpret(bits);
  std::array<Strided, 2> both{to, from};
  both[1].broadcast(to.shape()).keep_same_as_or_apart_from(to);
  merge(both, 1, 0);
  if (!copy_by_tiles(both[1], both[0])) launch_map(both, false, convert);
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
  if (out.empty()) return;
  const auto launch_fill = [&](const MapLaunch& launch) {
    constexpr auto kernel = detail::map_kernel<std::identity, U64>;
    launch_own<kernel>(launch.device, launch.grid, launch.out, launch.items, false, *bits);
  };
  const AnyTensorBuffer to = out.reinterpret(bits_type(out.type()));
  std::array<Strided, 1> all{to};
  merge(all, 1, 0);
  launch_map(all, false, std::cref(launch_fill));
}

}  // namespace

void fill(f64 value, const TensorArgument& out) { fill_bits(value, out); }
void fill(i64 value, const TensorArgument& out) { fill_bits(value, out); }
void fill(u64 value, const TensorArgument& out) { fill_bits(value, out); }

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

void detail::run_map(std::string_view name, std::span<const AnyTensorBuffer* const> inputs,
                     const AnyTensorBuffer& out, const Launch& launch) {
  const Checks check(name);
  const bool gives_bools = out.type() == ElementType::bool_;
  if (!gives_bools) check.numbers("out", out);
  check.writable(out);
  std::vector<Strided> tensors;
  tensors.reserve(1 + inputs.size());
  gives_bools ? tensors.emplace_back(bools_as_bytes(out)) : tensors.emplace_back(out);
  const Dims shape = out.shape();
  for (const AnyTensorBuffer* input : inputs) {
    check.broadcasts("an input", input->shape(), shape);
    tensors.emplace_back(*input).broadcast(shape).keep_same_as_or_apart_from(out);
  }
  if (out.empty()) return;
  merge(tensors, 1, 0);
  launch_map(tensors, gives_bools, launch);
}

void copy(const TensorArgument& x, const TensorArgument& out) { copy_as("copy", x, out); }

void cast(const TensorArgument& x, const TensorArgument& out) {
  if (x.type() == out.type()) return copy_as("cast", x, out);
  const AnyTensorBuffer from = bools_as_bytes(x);
  Checks("cast").numbers("x", from);
  detail::run_map("cast", std::array{&from}, out, convert);
}

void transpose(const TensorArgument& x, const TensorArgument& out) {
  const Checks check("transpose");
  if (x.rank() < 2) check.refuse("x has the shape {}; pass two axes or more", text(x.shape()));
  const AnyTensorBuffer turned = transposed(x);
  check.shape("out", out, turned.shape());
  copy_as("transpose", turned, out);
}

}  // namespace cubist::kernels
