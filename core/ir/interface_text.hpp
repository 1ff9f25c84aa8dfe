// An interface's part of IR text.
#pragma once

#include "ir/scanner.hpp"

namespace cubist::ir {

/// The rest of the kernel's first line, and then a line for each parameter and each message.
std::string print_interface(const Interface& interface);
Interface parse_interface(Scanner& in);

/// Such as "2.stride.0" or "grid.unit_count".
std::string to_string(Field field);
Field parse_field(Scanner& in);

}  // namespace cubist::ir
