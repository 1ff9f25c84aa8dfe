#pragma once

#include <cubist/error.hpp>

#include <fmt/format.h>

#include <utility>

namespace cubist {

template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(code, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace cubist
