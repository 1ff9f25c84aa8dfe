#include "runtime/os/shelter.hpp"

#include "ir/fail.hpp"

#include <cubist/sdk/float_environment.hpp>
#include <cubist/sdk/stack.hpp>

#include <clocale>

namespace cubist::runtime {
namespace {

/// Passes and drivers' compilers recurse over nested blocks.
constexpr std::size_t stack_bytes = 4 << 20;

class PlainLocale {
 public:
  PlainLocale() = default;
  ~PlainLocale() { uselocale(callers_); }
  PlainLocale(const PlainLocale&) = delete;
  PlainLocale& operator=(const PlainLocale&) = delete;

 private:
  static locale_t plain() {
    static locale_t made = newlocale(LC_ALL_MASK, "C", nullptr);
    return made;
  }

  locale_t callers_ = uselocale(plain());
};

}  // namespace

void run_sheltered(std::string_view doing, const std::function<void()>& work) {
  // Made now, since there may be no memory for it later. A copy shares its text.
  static const Error* const last_resort =
      new Error(ErrorCode::out_of_memory, "the host is out of memory; free some");
  const sdk::DefaultFloatEnvironment floats;
  const PlainLocale locale;
  try {
    sdk::with_stack(stack_bytes, work);
  } catch (const std::bad_alloc&) {
    try {
      fail(ErrorCode::out_of_memory,
           "{}: the host is out of memory; free some, or raise the process's limit", doing);
    } catch (const std::bad_alloc&) {
      throw Error(*last_resort);
    }
  }
}

}  // namespace cubist::runtime
