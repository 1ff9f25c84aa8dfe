// The mistakes that are caught while compiling. Each is built by itself with its name defined, and
// the compiler must print the text beside the name. With none defined, the file is right.
#include <cubist/cubist.hpp>

using namespace cubist;

void kernel(Slice<const f32> in, Slice<f32> out, U32 n) {
  out[n] = in[n];
#if defined(NATIVE_IF)  // write If, While or select
  if (n > 0) out[0] = 1;
#elif defined(MIXED_OPERANDS)        // cast one side
  out[0] = in[0] + n;
#elif defined(MIXED_ASSIGNMENT)      // write a cast
  out[0] = n;
#elif defined(FLOAT_BESIDE_INTEGER)  // cast the integer
  n = n * 0.5f;
#elif defined(NUMBER_AS_CONDITION)   // compare to get a Bool
  If (n) out[0] = 1;
#elif defined(CONST_STORE)           // declare the parameter as Slice<T>
  in[0] = 1;
#elif defined(CONST_UPDATE)          // declare the parameter as Slice<T>
  in[0] += 1;
#elif defined(CONST_REFERENCE)       // declare the parameter as Slice<T>
  in.ref(0) = 1;
#elif defined(CONST_FIELD)           // declare the parameter as Slice<T>
  constant<std::array<f32, 1> >({{1}})[0].field(0) = 1;
#elif defined(CONST_VIEW)            // declare it as View<T>
  in.view(PlainLayout<1>{{n}}).write(0, 1);
#elif defined(LAYOUT_RANK)           // a coordinate for each axis
  in.view(SlicedLayout<2>{});
#elif defined(HOST_RESULT)           // device values alone
  cond(n > 0, [&] { return std::pair(n, 1); }, [&] { return std::pair(n, 2); });
#elif defined(HOST_RETURN)           // device values alone
  with_return<std::array<f32, 1> >([](auto /*leave*/) { return std::array{1.0f}; });
#elif defined(OPTIONAL_AND)          // test it in a native if
  const std::optional<U32> limit;
  If (limit && n < *limit) out[0] = 1;
#elif defined(HOST_BRANCHES)         // write select
  n = cond(n > 0, [] { return 1; }, [] { return 2; });
#endif
}

void launch(const Device& device, const Buffer<f32>& buffer, [[maybe_unused]] float factor) {
  device.launch<kernel>(units(1), buffer, buffer, 0);
#if defined(CAPTURE)  // pass the values as parameters
  device.launch([factor](Slice<f32> x) { x[0] *= factor; }, units(1), buffer);
#elif defined(WRONG_BUFFER)    // takes a Buffer<T>
  device.launch<kernel>(units(1), buffer, buffer.vectorized(2), 0);
#elif defined(WRONG_TENSOR)    // takes a TensorBuffer<T>
  device.launch([](Tensor<i32> /*tensor*/) {}, units(1), buffer.tensor({1}));
#elif defined(TOO_FEW)         // one argument for each
  device.launch<kernel>(units(1), buffer);
#elif defined(PLAIN_STRUCT)    // take Val<S>
  struct Limits {
    float low;
  };
  device.launch([](Limits /*limits*/) {}, units(1), Limits{1});
#elif defined(FLOAT_ARGUMENT)  // round it first
  device.launch([](int /*count*/) {}, units(1), factor);
#elif defined(HOST_POINTER)    // pass a Buffer
  device.launch([](const float* /*values*/) {}, units(1), &factor);
#endif
}
