// A kernel as a value, which can be made at run time, saved, loaded, and launched with a list of
// arguments. No other header includes this one, so a program may have a `Kernel` of its own.
#pragma once

#include <cubist/cubist.hpp>

#include <variant>

namespace cubist {

namespace runtime {
struct KernelValue;
}

/// A traced kernel: its name, its typed parameters and its body. It needs no C++ function, and
/// belongs to no device. Copies share one kernel, which never changes, and every call is
/// thread-safe.
class Kernel {
 public:
  /// Describes one parameter.
  struct Parameter {
    enum class Kind : u8 { scalar, divisor, slice, tensor, tensor_map };

    Kind kind = Kind::scalar;
    /// The type of a number, or of one lane of the memory's elements.
    ElementType type = ElementType::f32;
    /// Whether the kernel only reads the memory.
    bool is_read_only = false;
    /// The number of axes of a tensor or a tensor map.
    u32 rank = 0;
    /// Whether a tensor must be row-major without gaps, which makes `linear()` cheaper. Otherwise
    /// it may have any strides.
    bool is_contiguous = false;
    /// The lanes of each element if the elements are `Vec`s, and otherwise 0.
    u32 width = 0;
    /// The size of each element of a slice of structs, and otherwise 0. Only a kernel that is
    /// traced from a C++ function has such slices.
    u32 struct_size = 0;

    bool operator==(const Parameter&) const = default;
  };

  /// All that a kernel says about its launches.
  struct Signature {
    std::string name;
    std::vector<Parameter> parameters;
    /// A grid of the kind that it is launched with. Its counts do not matter. Its `cube_dim`, its
    /// `cluster_dim`, its `checked`, and whether it is a `units(n)` become part of the kernel.
    Grid grid = units(0);
    /// Whether a launch may have 2 GiB in one buffer, or 2^31 units. Indices then have 64 bits.
    bool is_large = false;
  };

  /// One argument of a launch: a host number, a buffer or a tensor.
  class Argument {
   public:
    template <cubist::detail::trace::HostNumber N>
    Argument(N number) : held_(cubist::detail::Literal(number)) {}
    template <class T>
    Argument(const Buffer<T>& buffer)
        : held_(std::in_place_type<AnyBuffer>,
                cubist::detail::scalar_of<std::conditional_t<StructType<T>, u8, T>>(),
                buffer.bytes()) {}
    Argument(const AnyBuffer& buffer) : held_(buffer) {}
    template <class T>
    Argument(const TensorBuffer<T>& tensor) : held_(std::in_place_type<AnyTensorBuffer>, tensor) {}
    Argument(const AnyTensorBuffer& tensor) : held_(tensor) {}

    /// This is internal to Cubist, and not part of the stable API.
    const auto& held() const { return held_; }

   private:
    std::variant<cubist::detail::Literal, AnyBuffer, AnyTensorBuffer> held_;
  };

  /// The parameters, as the body of a kernel gets them. They count from 0.
  class Inputs {
   public:
    /// Returns a parameter as the type that a C++ kernel would declare for it, as in
    /// `get<Slice<const f32>>(0)` or `get<U32>(1)`. A type that does not suit the signature is
    /// refused, and a placeholder is bound to the parameter's type.
    template <class P>
    P get(u32 index, Where where = Where::current()) const {
      require(index, wanted(std::type_identity<P>()), where);
      return cubist::detail::Parameter<P>::at(index);
    }

    /// Returns a scalar parameter of any type, cast to `T`.
    template <class T>
    Val<T> number(u32 index, Where where = Where::current()) const {
      require(index, {Parameter::Kind::scalar, ElementType{}, true}, where);
      return Val<T>(cubist::detail::trace::cast(cubist::detail::trace::scalar_parameter(index),
                                                element_type<T>(where), where));
    }

    /// Returns the elements of a slice or a tensor of any type, in row-major order. `read` casts
    /// them to `T`, and `write` casts back.
    template <class T>
    View<T, 1> elements(u32 index, Where where = Where::current()) const {
      return {storage(index, of<T>(Parameter::Kind::slice), element_type<T>(where), where), where};
    }

   private:
    // A type of 0 stands for any, as does a rank of 0. A width of 1 stands for any vector.
    template <class T>
    static Parameter of(Parameter::Kind kind, u32 rank = 0) {
      Parameter parameter{kind, ElementType{}, std::is_const_v<T>,
                          rank, false,         is_vec<std::remove_const_t<T>> ? 1U : 0U};
      if constexpr (!is_placeholder<Lane<T>>) parameter.type = cubist::detail::scalar_of<T>();
      return parameter;
    }
    template <class T>
    static Parameter wanted(std::type_identity<Val<T>> /*type*/) {
      return of<const T>(Parameter::Kind::scalar);
    }
    template <class T>
    static Parameter wanted(std::type_identity<Divisor<T>> /*type*/) {
      return of<const T>(Parameter::Kind::divisor);
    }
    template <class T>
    static Parameter wanted(std::type_identity<Slice<T>> /*type*/) {
      return of<T>(Parameter::Kind::slice);
    }
    template <class T>
    static Parameter wanted(std::type_identity<Tensor<T>> /*type*/) {
      return of<T>(Parameter::Kind::tensor);
    }
    template <class T, std::size_t Rank>
    static Parameter wanted(std::type_identity<View<T, Rank>> /*type*/) {
      return of<T>(Parameter::Kind::tensor, Rank);
    }
    template <class T, u32 Rank>
    static Parameter wanted(std::type_identity<TensorMap<T, Rank>> /*type*/) {
      return of<T>(Parameter::Kind::tensor_map, Rank);
    }

    static void require(u32 index, const Parameter& wanted, Where where);
    static cubist::detail::trace::StoragePointer storage(u32 index, Parameter wanted,
                                                         ElementType type, Where where);
  };

  /// Traces the function as `device.launch<Function>(grid, args...)` would, and does not run it.
  ///
  /// The arguments are examples: they give the types of placeholders, the widths of vectors, and
  /// the ranks and layouts of tensors. Plain values become part of the kernel, and are not among
  /// its parameters. A struct, a tuple or a `std::vector` gives a parameter for each of its parts.
  template <auto Function, class... Args>
  static Kernel trace(const Device& device, const Grid& grid, const Args&... args) {
    return traced(
        device, grid,
        cubist::detail::call_of<Function>(cubist::detail::function_of<Function>(), args...));
  }

  /// Traces a kernel whose parameters and code are known only at run time. `body` is written as any
  /// kernel's is, and may capture. It is called several times, and never after this returns.
  static Kernel trace(const Device& device, const Signature& signature,
                      const std::function<void(const Inputs&)>& body);

  /// Reads a kernel from a file that `save` wrote, or that holds other IR text with parameters.
  static Kernel load(const std::string& path);
  /// Reads a kernel from such a text.
  static Kernel parse(std::string_view text);
  /// Writes `text()` to a file, whole or not at all.
  void save(const std::string& path) const;
  /// Returns the kernel as IR text.
  std::string text() const;

  // There is no move, so there is no empty Kernel.
  Kernel(const Kernel&) = default;
  Kernel& operator=(const Kernel&) = default;

  const Signature& signature() const;
  /// Returns a hash of the kernel as 32 hexadecimal digits. It is the same after `save` and `load`,
  /// and does not depend on the source locations of its ops.
  const std::string& hash() const;
  bool operator==(const Kernel& other) const { return hash() == other.hash(); }

  /// Queues the kernel with one argument for each of its parameters, as `Device::launch` does. An
  /// argument or a grid that does not suit the signature is refused.
  void launch(const Device& device, const Grid& grid, std::span<const Argument> arguments) const;
  void launch(const Device& device, const Grid& grid,
              std::initializer_list<Argument> arguments) const {
    launch(device, grid, std::span(arguments.begin(), arguments.size()));
  }

 private:
  explicit Kernel(std::shared_ptr<const runtime::KernelValue> value) : value_(std::move(value)) {}
  static Kernel traced(const Device& device, const Grid& grid, const cubist::detail::Call& call);

  std::shared_ptr<const runtime::KernelValue> value_;
};

}  // namespace cubist
