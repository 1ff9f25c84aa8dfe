#include "clock.hpp"

namespace cubist::reference {
namespace {

/// No two keys have the same path, and neighbours part early.
u64 path_of(u64 key) { return key * 0x9e3779b97f4a7c15; }

u64 turn(u64 path, u32 depth) { return (path >> (63 - depth)) & 1; }

}  // namespace

/// Of a binary trie that never changes. Only a leaf has a path and a time.
struct Clock::Node {
  std::array<Link, 2> children;
  u64 path = 0;
  u32 time = 0;

  bool is_leaf() const { return time != 0; }
};

Clock::Clock(u64 key, u32 time) {
  if (time != 0) root_ = std::make_shared<Node>(Node{.path = path_of(key), .time = time});
}

u32 Clock::at(u64 key) const {
  const u64 path = path_of(key);
  const Node* node = root_.get();
  for (u32 depth = 0; node != nullptr && !node->is_leaf(); ++depth) {
    node = node->children[turn(path, depth)].get();
  }
  return node != nullptr && node->path == path ? node->time : 0;
}

Clock::Link Clock::joined(const Link& a, const Link& b, u32 depth) {
  if (!a || !b || a == b) return a ? a : b;
  if (a->is_leaf() && b->is_leaf() && a->path == b->path) return a->time > b->time ? a : b;

  const Link none;
  const auto child = [&](const Link& node, u64 side) -> const Link* {
    if (!node->is_leaf()) return &node->children[side];
    return turn(node->path, depth) == side ? &node : &none;
  };
  std::array children{joined(*child(a, 0), *child(b, 0), depth + 1),
                      joined(*child(a, 1), *child(b, 1), depth + 1)};
  if (children == b->children) return b;
  return children == a->children ? a : std::make_shared<Node>(Node{std::move(children)});
}

}  // namespace cubist::reference
