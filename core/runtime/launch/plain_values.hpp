// The plain C++ values that specialise a kernel.
#pragma once

#include <cubist/types.hpp>

#include <boost/container/small_vector.hpp>

#include <array>

namespace cubist::runtime {

/// Turns values into words for the key, and notes what those cannot cover.
class PlainValues {
 public:
  void spell(const void* bytes, u64 size);
  void note_pointer() { has_pointer_ = true; }
  void note_opaque(const void* bytes, u64 size);
  /// Ends the value that has been spelled, and gives its hash.
  std::array<u64, 2> end_value();

  /// Whether one points to host memory.
  bool has_pointer() const { return has_pointer_; }
  /// Whether a word of an opaque one is an address in this process. It asks the system.
  bool hides_pointer() const;

 private:
  boost::container::small_vector<char, 256> spelling_;
  std::vector<std::uintptr_t> opaque_words_;
  bool has_pointer_ = false;
};

}  // namespace cubist::runtime
