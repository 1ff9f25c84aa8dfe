#include <cubist/fields.hpp>

#include "ir/fail.hpp"

namespace cubist::detail {

void require_plain(Layout layout, u64 size, u64 align) {
  for (const auto& [offset, type] : layout) {
    if (offset < size && offset % size_of(type) == 0 && size_of(type) <= align) continue;
    fail(ErrorCode::invalid_kernel,
         "a struct of {} bytes has bit-fields or is packed; a device takes whole, aligned fields",
         size);
  }
}

}  // namespace cubist::detail
