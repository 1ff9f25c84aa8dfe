#include <cubist/lang/barrier.hpp>
#include <cubist/lang/quantized_view.hpp>

#include "trace/tracer.hpp"

#include <fmt/format.h>

namespace cubist::lang::detail {

const BarrierData* data_of(const Barrier& barrier) { return &barrier.data(); }

QuantizedFormat format_of(QuantizedType type, Where where) {
  switch (type) {
    case QuantizedType::i8: return {"i8", 8};
    case QuantizedType::i4: return {"i4", 4};
    case QuantizedType::i2: return {"i2", 2};
    case QuantizedType::e4m3: return {"e4m3", 8, Scalar::e4m3};
    case QuantizedType::e5m2: return {"e5m2", 8, Scalar::e5m2};
    case QuantizedType::e2m1: return {"e2m1", 4, Scalar::e2m1x2};
  }
  Tracer::at(where).refuse(fmt::format("{} is no QuantizedType", static_cast<int>(type)));
}

}  // namespace cubist::lang::detail
