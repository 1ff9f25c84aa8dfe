// Keeps C++ exceptions from crossing the ABI.
#pragma once

#include <cubist/abi/plugin.h>

#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace cubist::sdk {

/// Thrown inside `guard` to fail with a particular status.
class Failure : public std::runtime_error {
 public:
  Failure(cubist_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  cubist_status status() const { return status_; }

 private:
  cubist_status status_;
};

inline void write(const cubist_sink* sink, std::string_view bytes) {
  sink->write(sink->context, bytes.data(), bytes.size());
}

/// Runs the body of an ABI call, which returns a status or nothing.
template <class Body>
cubist_status guard(const cubist_sink* error, const Body& body) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return CUBIST_OK;
    } else {
      return body();
    }
  } catch (const Failure& failure) {
    write(error, failure.what());
    return failure.status();
  } catch (const std::bad_alloc&) {
    write(error, "the host is out of memory");
    return CUBIST_OUT_OF_MEMORY;
  } catch (const std::exception& exception) {
    write(error, exception.what());
    return CUBIST_FAILED;
  } catch (...) {
    write(error, "an unknown exception");
    return CUBIST_FAILED;
  }
}

}  // namespace cubist::sdk
