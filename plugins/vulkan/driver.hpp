// Vulkan's results as exceptions, and its handles as values.
#pragma once

#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <memory>
#include <vector>

namespace cubist::vulkan {

/// Throws unless the result is a success.
void check(VkResult result, const char* doing);

/// The process has one.
VkInstance instance();

/// The devices of that instance, in an order that does not change.
const std::vector<VkPhysicalDevice>& physical_devices();

template <class Handle>
using Destroy = void (*)(VkDevice, Handle, const VkAllocationCallbacks*);

template <class Handle>
struct Destroyer {
  VkDevice device = nullptr;
  Destroy<Handle> destroy = nullptr;

  void operator()(Handle handle) const { destroy(device, handle, nullptr); }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Handle>>;

template <class Handle, class Create, class Info>
Owned<Handle> make(VkDevice device, Create create, Destroy<Handle> destroy, const Info& info,
                   const char* doing) {
  Handle handle = nullptr;
  check(create(device, &info, nullptr, &handle), doing);
  return {handle, {device, destroy}};
}

/// All that a call gives which is asked first for the count, and then for the items.
template <class Item, class Call>
std::vector<Item> enumerate(const Call& call, const Item& blank = {}) {
  std::uint32_t count = 0;
  call(&count, nullptr);
  std::vector<Item> items(count, blank);
  call(&count, items.data());
  items.resize(count);
  return items;
}

/// Puts a struct into the chain that starts at `head`.
template <class Head, class Link>
void chain(Head& head, Link& link) {
  link.pNext = const_cast<void*>(static_cast<const void*>(head.pNext));
  head.pNext = &link;
}

}  // namespace cubist::vulkan
