// What `map` is made of. Not for users.
#pragma once

#include <cubist/cubist.hpp>
#include <cubist/kernels/tensor_argument.hpp>

namespace cubist::kernels::detail {

/// The tensors have one shape, and vectors of one width. An input that does not change along the
/// last axis has the width 1.
struct MapLaunch {
  const Device& device;
  Grid grid;
  /// Vectors for each unit.
  u32 items;
  /// Then `out` is of u8.
  bool gives_bools;
  std::span<const AnyTensorBuffer> inputs;
  const AnyTensorBuffer& out;
};

void run_map(std::string_view name, std::span<const AnyTensorBuffer* const> inputs,
             const AnyTensorBuffer& out, const std::function<void(const MapLaunch&)>& launch);

// These refuse what f32 does not hold.
void require_f32(ElementType type);
void require_f32(f64 number);

template <std::size_t Position>
struct MapInput : AnyFloat<> {};
struct MapOutput : AnyNumber<> {};

template <class T>
concept MapNumber = !std::is_convertible_v<const T&, TensorArgument>;

template <class T>
auto map_input(const Tensor<const Vec<T>>& tensor, const U64& position, u32 width) {
  const Val<Vec<T>> read = tensor.linear().read_checked(position);
  Val<Vec<T>> value = read.width() == width ? read : broadcast(read.extract(0), width);
  if constexpr (FloatType<T> && !std::is_same_v<T, f64>) {
    return lang::cast<f32>(value);
  } else {
    return value;
  }
}

template <class T>
Val<T> map_input(const Val<T>& number, const U64& /*position*/, u32 /*width*/) {
  return number;
}

template <class T>
Val<Vec<MapOutput>> map_output(const Val<T>& result, bool gives_bools, u32 width) {
  if constexpr (!is_vec<T>) {
    return map_output(broadcast(result, width), gives_bools, width);
  } else {
    if constexpr (!BoolType<T>) {
      if (gives_bools) return lang::cast<MapOutput>(result != 0);
    }
    return lang::cast<MapOutput>(result);
  }
}

template <class Function, class... Inputs>
void map_kernel(Tensor<Vec<MapOutput>> out, u32 items, bool gives_bools, Inputs... inputs) {
  const u32 width = out.width();
  const U64 first = cube_pos64() * (items * cube_dim()) + U64(unit_pos());
  // No store stands between the loads, so that they are all under way at once.
  std::vector<Val<Vec<MapOutput>>> results;
  for (u32 item = 0; item < items; ++item) {
    const auto result = Function()(map_input(inputs, first + item * cube_dim(), width)...);
    results.push_back(map_output(result, gives_bools, width));
  }
  for (u32 item = 0; item < items; ++item) {
    out.linear().write_checked(first + item * cube_dim(), results[item]);
  }
}

template <std::size_t N, class T>
Tensor<const Vec<Lane<T>>> parameter_for(const TensorBuffer<T>&);
template <std::size_t N, class T>
Tensor<const Vec<Lane<T>>> parameter_for(const Buffer<T>&);
template <std::size_t N>
Tensor<const Vec<MapInput<N>>> parameter_for(const AnyTensorBuffer&);
template <std::size_t N>
Tensor<const Vec<MapInput<N>>> parameter_for(const AnyBuffer&);
template <std::size_t N, MapNumber T>
Val<T> parameter_for(const T&);

template <class Parameter>
inline constexpr bool comes_as_f32 = false;
template <FloatType T>
inline constexpr bool comes_as_f32<Tensor<const Vec<T>>> = !std::is_same_v<T, f64>;

/// A `double` follows the tensors among all the parameters to f32.
template <class Parameter, class... All>
using Adapted = std::conditional_t<std::is_same_v<Parameter, F64> && (comes_as_f32<All> || ...) &&
                                       !(std::is_same_v<All, Tensor<const Vec<f64>>> || ...),
                                   F32, Parameter>;

template <class Function, class... Parameters>
inline constexpr auto map_kernel_for = map_kernel<Function, Adapted<Parameters, Parameters...>...>;

template <class Function, class... Arguments, std::size_t... Input>
void map(const std::tuple<const Arguments&...>& arguments, std::index_sequence<Input...>) {
  using Double = Adapted<F64, decltype(parameter_for<Input>(std::get<Input>(arguments)))...>;
  const std::tuple<std::conditional_t<MapNumber<Arguments>, Arguments, TensorArgument>...> all(
      arguments);
  std::array<const AnyTensorBuffer*, sizeof...(Input)> tensors{};
  std::size_t count = 0;
  [[maybe_unused]] const auto add = [&]<class T>(const T& input,
                                                 [[maybe_unused]] const auto& converted) {
    if constexpr (std::is_base_of_v<AnyTensorBuffer, T> || std::is_same_v<T, AnyBuffer>) {
      require_f32(input.type());
    }
    if constexpr (std::is_same_v<std::pair<T, Double>, std::pair<f64, F32>>) require_f32(input);
    if constexpr (!MapNumber<T>) tensors[count++] = &converted;
    return count - 1;
  };
  [[maybe_unused]] const std::array<std::size_t, sizeof...(Input)> places{
      add(std::get<Input>(arguments), std::get<Input>(all))...};
  const auto run = [&](const MapLaunch& launch) {
    [[maybe_unused]] const auto given = [&]<class T>(const T& input,
                                                     std::size_t place) -> const auto& {
      if constexpr (MapNumber<T>) {
        return input;
      } else {
        return launch.inputs[place];
      }
    };
    constexpr auto kernel =
        map_kernel_for<Function, decltype(parameter_for<Input>(std::get<Input>(arguments)))...>;
    launch.device.launch<kernel>(launch.grid, launch.out, launch.items, launch.gives_bools,
                                 given(std::get<Input>(arguments), places[Input])...);
  };
  run_map("map", {tensors.data(), count}, std::get<sizeof...(Input)>(all), std::cref(run));
}

}  // namespace cubist::kernels::detail
