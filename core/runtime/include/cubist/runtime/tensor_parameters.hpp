// What a launch takes for a Tensor, a View or a TensorMap.
#pragma once

#include <cubist/runtime/call.hpp>
#include <cubist/runtime/tensor_buffer.hpp>

namespace cubist {

namespace lang {
template <class T>
class Tensor;
template <class T, std::size_t Rank>
class View;
template <class T, u32 Rank>
class TensorMap;
}  // namespace lang

namespace detail {

void add_tensor(runtime::Arguments& to, const TensorBytes& tensor, MemoryForm form);
void add_tensor_map(runtime::Arguments& to, const TensorBytes& tensor, MemoryForm form);
[[noreturn]] void refuse_rank(runtime::Arguments& to, u32 wanted, u32 given);

/// A function that makes a view, with its arguments, without their types.
class ViewMaker {
 public:
  virtual ~ViewMaker() = default;
  virtual void bind(runtime::Arguments& to) const = 0;
  virtual trace::StoragePointer declare() const = 0;
};

template <auto Make, class Parameters, class... Args>
class [[gnu::visibility("hidden")]] TypedViewMaker;

template <auto Make, class... Ps, class... Args>
class [[gnu::visibility("hidden")]] TypedViewMaker<Make, std::tuple<Ps...>, Args...> final
    : public ViewMaker {
 public:
  explicit TypedViewMaker(const Args&... args)
      : arguments_(args...), held_(std::apply(take, arguments_)) {}

  void bind(runtime::Arguments& to) const override {
    add_plain_number(to, identity_of<TypedViewMaker>());
    std::apply([&](const auto&... held) { (Parameter<Ps>::bind(to, held), ...); }, held_);
  }

  trace::StoragePointer declare() const override {
    const auto declare_all = [](const auto&... held) {
      return std::tuple<Ps...>{Parameter<Ps>::declare(held)...};  // braces keep the order
    };
    auto parameters = std::apply(declare_all, held_);
    return std::apply(function_of<Make>(), parameters).target({});
  }

 private:
  using Held = std::tuple<typename Parameter<Ps>::Host...>;
  static Held take(const Args&... args) { return Held(Parameter<Ps>::take(args)...); }

  std::tuple<Args...> arguments_;
  /// These point into the arguments.
  Held held_;
};

}  // namespace detail

/// A launch argument for a kernel's `View<T, Rank>` parameter, made by `view_argument`. Its type
/// does not depend on the layout, so a program can choose between layouts at run time.
template <class T, std::size_t Rank>
class ViewArgument {
 public:
  /// This is internal to Cubist, and not part of the stable API.
  explicit ViewArgument(std::shared_ptr<const detail::ViewMaker> maker)
      : maker_(std::move(maker)) {}
  // There is no move, so there is no empty ViewArgument.
  ViewArgument(const ViewArgument&) = default;
  ViewArgument& operator=(const ViewArgument&) = default;

  /// This is internal to Cubist, and not part of the stable API.
  const detail::ViewMaker& maker() const { return *maker_; }

 private:
  std::shared_ptr<const detail::ViewMaker> maker_;
};

namespace detail {

template <auto Make, class T, std::size_t Rank, class... Ps, class... Args>
ViewArgument<T, Rank> view_argument_of(lang::View<T, Rank> (* /*function*/)(Ps...),
                                       const Args&... args) {
  static_assert(sizeof...(Ps) == sizeof...(Args),
                "view_argument takes one argument for each of its function's parameters");
  using Maker = TypedViewMaker<Make, std::tuple<std::remove_cvref_t<Ps>...>, std::decay_t<Args>...>;
  return ViewArgument<T, Rank>(std::make_shared<Maker>(args...));
}

template <class T>
struct Parameter<lang::Tensor<T>> {
  using Element = std::remove_const_t<T>;

  struct Host {
    const TensorBytes* tensor;
    Scalar type;
    /// For a buffer, this keeps the tensor that it stands for.
    std::shared_ptr<const void> made{};
  };

  template <class U>
  static Host take(const TensorBuffer<U>& tensor) {
    static_assert(
        is_placeholder<Lane<T>> ? is_vec<U> == is_vec<Element> : std::is_same_v<U, Element>,
        "a Tensor<T> or a View<T> takes a TensorBuffer<T>; for a Vec, pass "
        "tensor.vectorized(width)");
    return {&tensor.bytes(), scalar_of<U>()};
  }

  static Host take(const AnyTensorBuffer& tensor) { return {&tensor.bytes(), tensor.type()}; }

  /// A buffer is a tensor of rank 1.
  template <class Arg>
  static Host take(const Arg& buffer) {
    constexpr bool is_buffer = requires { buffer.tensor(Dims()); };
    static_assert(is_buffer,
                  "a Tensor or a View takes a TensorBuffer, as from buffer.tensor(shape)");
    const auto made =
        std::make_shared<const decltype(buffer.tensor(Dims()))>(buffer.tensor({buffer.size()}));
    Host held = take(*made);
    held.made = made;
    return held;
  }

  static void bind(runtime::Arguments& to, const Host& held) {
    add_tensor(to, *held.tensor, memory_form<T>(to, held.type));
  }

  static lang::Tensor<T> at(u32 index) {
    return {trace::tensor_parameter(binding_placeholder<T>(index)), {}};
  }
  static lang::Tensor<T> declare(const Host& /*held*/) { return at(trace::next_parameter()); }
};

template <class T, std::size_t Rank>
struct Parameter<lang::View<T, Rank>> {
  using OfTensor = Parameter<lang::Tensor<T>>;

  /// It has one of the two.
  struct Host {
    std::optional<typename OfTensor::Host> tensor;
    const ViewMaker* maker = nullptr;
  };

  template <class U, std::size_t GivenRank>
  static Host take(const ViewArgument<U, GivenRank>& view) {
    static_assert((std::is_same_v<T, U> || std::is_same_v<T, const U>) && Rank == GivenRank,
                  "the function of this view_argument must return the kernel's type of View");
    return {std::nullopt, &view.maker()};
  }

  template <class Arg>
  static Host take(const Arg& tensor) {
    return {OfTensor::take(tensor)};
  }

  static void bind(runtime::Arguments& to, const Host& held) {
    if (held.maker != nullptr) return held.maker->bind(to);
    const u32 rank = held.tensor->tensor->shape.size();
    if (rank != Rank) refuse_rank(to, Rank, rank);
    add_plain_number(to, 0);  // in the place of a maker's identity
    OfTensor::bind(to, *held.tensor);
  }

  static lang::View<T, Rank> at(u32 index) { return OfTensor::at(index).template view<Rank>({}); }
  static lang::View<T, Rank> declare(const Host& held) {
    if (held.maker != nullptr) return {held.maker->declare(), {}};
    return at(trace::next_parameter());
  }
};

template <class T, u32 Rank>
struct Parameter<lang::TensorMap<T, Rank>> : Parameter<lang::Tensor<T>> {
  using Host = typename Parameter<lang::Tensor<T>>::Host;

  static void bind(runtime::Arguments& to, const Host& held) {
    if (held.tensor->shape.size() != Rank) refuse_rank(to, Rank, held.tensor->shape.size());
    add_tensor_map(to, *held.tensor, memory_form<T>(to, held.type));
  }

  static lang::TensorMap<T, Rank> at(u32 index) {
    return lang::TensorMap<T, Rank>(trace::tensor_map_parameter(binding_placeholder<T>(index)));
  }
  static lang::TensorMap<T, Rank> declare(const Host& /*held*/) {
    return at(trace::next_parameter());
  }
};

}  // namespace detail

/// Makes an argument for a kernel's `View` parameter, so that the launch picks the view's layout.
///
/// `Make` is a function that takes parameters as a kernel does, and returns the view. It is traced
/// at the start of the kernel, and specialises it. `args` are the arguments for `Make`, and are
/// copied.
template <auto Make, class... Args>
auto view_argument(const Args&... args) {
  return detail::view_argument_of<Make>(detail::function_of<Make>(), args...);
}

}  // namespace cubist
