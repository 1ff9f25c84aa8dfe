#include <cubist/types.hpp>

#include "ir/fail.hpp"

namespace cubist {

void Dim3::refuse(u64 size, bool is_signed) {
  fail(ErrorCode::invalid_argument, "Dim3: {} is not a size; use 0 to {} on each axis",
       is_signed ? fmt::to_string(static_cast<i64>(size)) : fmt::to_string(size), UINT32_MAX);
}

}  // namespace cubist
