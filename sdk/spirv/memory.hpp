// Where a kernel's arguments and roots are, and pointers into them.
#pragma once

#include "frame.hpp"

#include <cubist/sdk/addresses.hpp>

namespace cubist::spirv {

class Memory {
 public:
  /// Opens the function, lays out the interface, and reads the addresses of the roots.
  Memory(Frame& frame, Id function);

  /// The u32 or u64 at a byte offset of the block.
  Id argument(Scalar type, std::uint64_t offset);

  /// To an `element` at the place of the access, or `skip` bytes later.
  Id pointer(const sdk::Access& access, Type element, std::uint64_t skip = 0);

 private:
  void open_function(Id function);

  Id at_address(Id address, Type element, bool is_constant);
  Id in_shared(const sdk::Access& access, Type element, std::uint64_t skip);
  Id in_local(const sdk::Access& access, Type element);

  /// The access's index in an array of `size` bytes each, where its root is `start` bytes in.
  Id position(const sdk::Access& access, std::uint64_t start, std::uint32_t size);
  Id array(Type element, std::uint64_t bytes, bool has_layout);
  /// A struct of one member, as explicit layouts need.
  Id wrapped(Id member);

  Frame& frame_;
  /// A pointer to the block; its address, if it is spilled.
  Id block_ = 0;
  /// For each root in global memory or in the tables.
  std::vector<Id> addresses_;
  /// Of the accesses in one block.
  sdk::Addresses<Id> recent_{frame_.kernel};
  Id recent_block_ = 0;
  std::map<std::pair<Id, bool>, Id> global_views_;
  std::map<Id, Id> shared_views_;
  std::map<std::pair<std::uint32_t, Id>, Id> local_arrays_;
};

}  // namespace cubist::spirv
