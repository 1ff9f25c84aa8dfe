// Level Zero's results as exceptions, and its handles as values. The plugin keeps to version 1.4.
#pragma once

#include <level_zero/ze_api.h>

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

namespace cubist::levelzero {

/// Throws unless the result is a success.
void check(ze_result_t result, const char* doing, std::string_view log = {});

template <auto destroy>
struct Destroyer {
  template <class Handle>
  void operator()(Handle handle) const {
    destroy(handle);
  }
};

template <class Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<destroy>>;

/// Calls `create` with the arguments, and then a place for the handle.
template <class Owner, class Create, class... Arguments>
Owner make(const char* doing, Create create, Arguments... arguments) {
  typename Owner::pointer handle = nullptr;
  check(create(arguments..., &handle), doing);
  return Owner(handle);
}

/// All that a call gives which is asked first for the count, and then for the items.
template <class Item, class Call, class... Parent>
std::vector<Item> enumerate(const Item& blank, Call call, Parent... parent) {
  constexpr const char* doing = "asking the driver";
  std::uint32_t count = 0;
  check(call(parent..., &count, nullptr), doing);
  std::vector<Item> items(count, blank);
  if (count != 0) check(call(parent..., &count, items.data()), doing);
  items.resize(count);
  return items;
}

}  // namespace cubist::levelzero
