#include "runtime/memory/allocation.hpp"

#include "ir/fail.hpp"
#include "runtime/config/words.hpp"

namespace cubist::runtime {
namespace {

struct Loan {
  std::shared_ptr<Allocation> allocation;

  void operator()(Allocation* /*same*/) {
    if (!has_forked_with_drivers) allocation->device->queues().finish();
    allocation.reset();
  }
};

}  // namespace

std::shared_ptr<Allocation> on_loan(std::shared_ptr<Allocation> allocation) {
  if (allocation->is_empty()) return allocation;
  Allocation* const same = allocation.get();
  return {same, Loan{std::move(allocation)}};
}

std::shared_ptr<Allocation> behind_loan(const std::shared_ptr<Allocation>& allocation) {
  const Loan* loan = std::get_deleter<Loan>(allocation);
  return loan != nullptr ? loan->allocation : nullptr;
}

Allocation::Allocation(std::shared_ptr<OpenDevice> owner, MemoryPool& pool, u64 bytes)
    : device(std::move(owner)), pool_(&pool) {
  device->require_own();
  device->loss().require_alive();
  if (bytes == 0) return;
  block_ = &pool.take(bytes);
  usage_ = &block_->usage;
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
  first_writes.note_all();
  foreign_ = std::make_shared<Foreign>(Foreign{{.bytes = bytes}, std::move(keeper)});
  block_ = &foreign_->block;
  const u32 own_kind = kind == Pointer::host ? CUBIST_POINTER_HOST : CUBIST_POINTER_DEVICE;
  device->loss().check(
      fmt::format("wrapping {} at {} on {}", size_text(bytes), pointer, device->info.id),
      [&](const cubist_sink* error) {
        return wrap(device->handle(), own_kind, pointer, bytes, &block_->handle, &block_->address,
                    error);
      });
  // It may be the memory of one of Cubist's own buffers.
  Block* own = device->pool().find(block_->address);
  if (own == nullptr) own = device->pinned_pool().find(block_->address);
  usage_ = own != nullptr ? &own->usage : &block_->usage;
  if (own == nullptr) device->queues().add_foreign(*usage_, block_->address, bytes);
}

Allocation::~Allocation() {
  if (block_ == nullptr || has_forked_with_drivers) return;
  if (pool_ != nullptr) {
    pool_->give_back(*block_);
    return;
  }
  device->retire([owner = device.get(), foreign = std::move(foreign_)] {
    owner->queues().remove_foreign(foreign->block.usage, foreign->block.address);
    owner->calls().free(owner->handle(), foreign->block.handle);
  });
}

}  // namespace cubist::runtime
