#pragma once

#include "ir/kernel.hpp"

#include <filesystem>

namespace cubist::runtime {

/// Writes the forms that one kernel goes through, as the config's "dump" asks.
class Dump {
 public:
  /// Writes the traced kernel. With an empty folder, all goes to standard error.
  Dump(std::filesystem::path folder, const ir::Kernel& traced);

  void write(std::string_view extension, std::string_view text) const;

 private:
  std::filesystem::path folder_;
  std::string stem_;
};

}  // namespace cubist::runtime
