// NumPy's .npy files.
#pragma once

#include <cubist/runtime/tensor_buffer.hpp>

#include <string>

namespace cubist::cli {

/// What a buffer's elements are.
struct Item {
  ElementType type;
  /// If they are structs.
  u32 struct_size = 0;

  u32 bytes() const { return struct_size != 0 ? struct_size : size_of(type); }
};

/// Row-major, in the host's byte order.
struct HostArray {
  Dims shape;
  std::string bytes;
};

/// Refuses a file of another type. One that NumPy lacks, such as bf16, is taken as raw bytes or as
/// unsigned integers of its size.
HostArray read_npy(const std::string& path, Item item);
void write_npy(const std::string& path, Item item, const HostArray& array);

}  // namespace cubist::cli
