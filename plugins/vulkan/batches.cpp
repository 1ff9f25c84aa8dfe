#include "batches.hpp"

#include <cubist/sdk/guard.hpp>

namespace cubist::vulkan {

Batches::Batches(const Device& device) : device_(device) {
  vkGetDeviceQueue(device.get(), device.adapter.queue_family, 0, &queue_);
  const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                       .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  const VkSemaphoreCreateInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO,
                                   .pNext = &type};
  timeline_ = make(device.get(), vkCreateSemaphore, vkDestroySemaphore, info, "making a semaphore");
}

void Batches::open(std::uint64_t ticket, std::unique_lock<std::mutex>& lock) {
  if (loss_) throw sdk::Failure(CUBIST_DEVICE_LOST, *loss_);
  const std::uint64_t number = submitted_ + 1;
  if (number > finished_ + ring_.size()) {
    lock.unlock();  // so that a poll does not wait too
    wait_for_batch(number - ring_.size());
    lock.lock();
  }

  Batch& batch = numbered(number);
  batch.begin(device_, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
  batch.first_ticket = ticket;
  batch.length = 0;
  batch.units = 0;
  is_open_ = true;
}

void Batches::submit() {
  constexpr const char* doing = "submitting work";
  const VkCommandBufferSubmitInfo commands{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO,
                                           .commandBuffer = numbered(submitted_ + 1).buffer};
  const VkSemaphoreSubmitInfo signal{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO,
                                     .semaphore = timeline_.get(),
                                     .value = submitted_ + 1,
                                     .stageMask = VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT};
  const VkSubmitInfo2 info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO_2,
                           .commandBufferInfoCount = 1,
                           .pCommandBufferInfos = &commands,
                           .signalSemaphoreInfoCount = 1,
                           .pSignalSemaphoreInfos = &signal};
  is_open_ = false;
  try {
    check(vkEndCommandBuffer(commands.commandBuffer), doing);
    check(vkQueueSubmit2(queue_, 1, &info, nullptr), doing);
  } catch (const sdk::Failure& failure) {
    // Whatever the cause, tickets have been given for work that will never run. The host now
    // releases memory without waiting, so what does run must end first.
    vkQueueWaitIdle(queue_);
    loss_ = failure.what();
    throw sdk::Failure(CUBIST_DEVICE_LOST, *loss_);
  }
  ++submitted_;
}

std::uint64_t Batches::flush() {
  const std::scoped_lock lock(mutex_);
  if (loss_) throw sdk::Failure(CUBIST_DEVICE_LOST, *loss_);
  if (is_open_) submit();
  return submitted_;
}

bool Batches::wait_for_batch(std::uint64_t number, std::uint64_t timeout_ns) {
  if (const std::scoped_lock lock(mutex_); number <= finished_) return true;
  VkSemaphore timeline = timeline_.get();
  const VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                 .semaphoreCount = 1,
                                 .pSemaphores = &timeline,
                                 .pValues = &number};
  const VkResult result = vkWaitSemaphores(device_.get(), &info, timeout_ns);
  check(result, "running the work");
  if (result == VK_TIMEOUT) return false;

  const std::scoped_lock lock(mutex_);
  finished_ = std::max(finished_, number);
  if (finished_ == submitted_ && !is_open_) length_limit_ = 1;
  return true;
}

bool Batches::wait_for_ticket(std::uint64_t ticket, std::uint64_t timeout_ns) {
  std::uint64_t number = flush();
  {
    const std::scoped_lock lock(mutex_);
    while (number > finished_ && numbered(number).first_ticket > ticket) --number;
  }
  return wait_for_batch(number, timeout_ns);
}

}  // namespace cubist::vulkan
