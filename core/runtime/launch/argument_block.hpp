// Packs a launch's arguments, as ir/parameters.hpp lays them out.
#pragma once

#include "runtime/launch/arguments.hpp"

namespace cubist::runtime {

class ArgumentBlock {
 public:
  void pack(const Arguments& arguments, const Refusals& refusals);

  ir::GridArguments& grid() { return block_.grid; }
  const void* data() const { return &block_; }
  u32 size() const { return size_; }
  /// Of the address of a parameter that has memory.
  u16 offset_of(std::size_t parameter) const { return address_offsets_[parameter]; }

 private:
  /// One more parameter fits after the limit, so that the limit is tested once for each.
  static constexpr u32 max_parameter_bytes = 512;

  // These are not cleared, which would take longer than all the rest of a launch.
  struct {
    ir::GridArguments grid;
    std::array<std::byte, ir::max_block_bytes + max_parameter_bytes> rest;
  } block_;
  std::array<u16, ir::max_parameters> address_offsets_;
  u32 size_ = 0;
};

}  // namespace cubist::runtime
