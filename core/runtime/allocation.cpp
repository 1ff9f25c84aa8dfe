#include "runtime/allocation.hpp"

#include "ir/fail.hpp"
#include "runtime/words.hpp"

namespace cubist::runtime {

Allocation::Allocation(std::shared_ptr<OpenDevice> owner, MemoryPool& pool, u64 bytes)
    : device(std::move(owner)), pool_(&pool) {
  device->require_own();
  device->loss().require_alive();
  if (bytes != 0) block_ = &pool.take(bytes);
}

Allocation::Allocation(std::shared_ptr<OpenDevice> owner, Pointer kind, void* pointer, u64 bytes,
                       std::shared_ptr<const void> keeper)
    : device(std::move(owner)) {
  device->require_own();
  const auto wrap = device->plugin().interop().wrap;
  if (!wrap) {
    fail(ErrorCode::unsupported,
         "{} cannot use memory that is not its own; allocate a buffer, and write to it",
         device->info.id);
  }
  if (bytes == 0) return;
  foreign_ = std::make_shared<Foreign>(Foreign{{.bytes = bytes}, std::move(keeper)});
  block_ = &foreign_->block;
  const u32 own_kind = kind == Pointer::host ? CUBIST_POINTER_HOST : CUBIST_POINTER_DEVICE;
  device->loss().check(
      fmt::format("wrapping {} at {} on {}", size_text(bytes), pointer, device->info.id),
      [&](const cubist_sink* error) {
        return wrap(device->handle(), own_kind, pointer, bytes, &block_->handle, &block_->address,
                    error);
      });
}

Allocation::~Allocation() {
  if (block_ == nullptr || has_forked_with_drivers) return;
  if (pool_ != nullptr) {
    pool_->give_back(*block_);
    return;
  }
  // Without a keeper, the caller may free the memory as soon as this returns.
  if (!foreign_->keeper) device->queues().finish();
  device->retire([owner = device.get(), foreign = std::move(foreign_)] {
    owner->calls().free(owner->handle(), foreign->block.handle);
  });
}

}  // namespace cubist::runtime
