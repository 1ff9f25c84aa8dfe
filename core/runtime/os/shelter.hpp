// Tracing, compiling and starting a device give the same results for every caller.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <type_traits>

namespace cubist::runtime {

void run_sheltered(std::string_view doing, const std::function<void()>& work);

/// Calls `work` on this thread, with megabytes of stack, the default float environment and the C
/// locale, and then gives the caller its own back. A std::bad_alloc becomes `out_of_memory`.
template <class Work>
auto sheltered(std::string_view doing, const Work& work) {
  if constexpr (std::is_void_v<decltype(work())>) {
    run_sheltered(doing, std::cref(work));
  } else {
    std::optional<decltype(work())> result;
    sheltered(doing, [&] { result.emplace(work()); });
    return std::move(*result);
  }
}

}  // namespace cubist::runtime
