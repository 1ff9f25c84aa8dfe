#include "ir/rewriter.hpp"
#include "opt/passes.hpp"

#include <bit>
#include <utility>

namespace cubist::opt {
namespace {

using namespace ir;

struct Known {
  Value value = 0;
  /// The region in which the value is visible. None has the number 0.
  u32 scope = 0;
};

/// A hash table in flat arrays. In a large kernel, one of linked nodes misses the cache several
/// times for each op.
class KnownValues {
 public:
  explicit KnownValues(std::size_t most) : slots_(std::bit_ceil(2 * most + 1)) {}

  Known& operator[](std::string_view key) {
    const auto hash = static_cast<u32>(std::hash<std::string_view>()(key));
    for (std::size_t at = hash;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.entry == none) {
        slot = {hash, static_cast<u32>(entries_.size())};
        entries_.push_back({.key_start = keys_.size(), .key_size = key.size()});
        keys_ += key;
      }
      if (slot.hash != hash) continue;
      Entry& entry = entries_[slot.entry];
      if (std::string_view(keys_).substr(entry.key_start, entry.key_size) == key)
        return entry.known;
    }
  }

 private:
  static constexpr u32 none = ~u32{0};
  struct Slot {
    u32 hash = 0, entry = none;
  };
  struct Entry {
    std::size_t key_start, key_size;
    Known known;
  };

  std::vector<Slot> slots_;
  std::vector<Entry> entries_;
  std::string keys_;
};

class Merger : public Rewriter {
 public:
  explicit Merger(Kernel& target) : Rewriter(target), known_(target.types.size()) {}

 private:
  static constexpr u32 outermost = 1;

  void visit(Op op) override {
    for (Region& region : op.regions) {
      const u32 outer = std::exchange(scope_, static_cast<u32>(is_open_.size()));
      is_open_.push_back(true);
      ++stretch_;
      rewrite(region);
      is_open_[std::exchange(scope_, outer)] = false;
    }
    if (op.code != Opcode::shuffle_unchecked && !is_repeatable(op)) {
      ++stretch_;
      return append(std::move(op));
    }

    Known& known = known_[key_of(op)];
    if (is_open_[known.scope]) return replace(op.result(), known.value);
    // Constants and inputs go to the outermost region, where one serves all branches.
    const bool is_input = op.operands.empty();
    known = {op.result(), is_input ? outermost : scope_};
    if (is_input) return append_at(1, [&] { append(std::move(op)); });
    append(std::move(op));
  }

  /// The bytes of all that the op's result depends on. They are valid until the next call.
  std::string_view key_of(const Op& op) {
    key_.clear();
    const auto add = [&](const auto& plain) {
      key_.append(reinterpret_cast<const char*>(&plain), sizeof plain);
    };
    add(op.code);
    add(type(op.result()));
    add(op.precision);
    if (op.code == Opcode::shuffle_unchecked) add(stretch_);
    for (const u64 attribute : std::span(op.attributes).first(attribute_names(op.code).size()))
      add(attribute);
    for (const Value operand : op.operands) add(operand);
    return key_;
  }

  bool is_repeatable(const Op& op) const {
    if (op.effect() <= CUBIST_EFFECT_PARTIAL) return true;
    return op.family() == Family::memory && op.effect() == CUBIST_EFFECT_READ &&
           kernel.roots[op.root()].is_invariant();
  }

  /// Counts the places where the plane's active units may change. Only between two of them does a
  /// shuffle give the same again.
  u32 stretch_ = 0;
  u32 scope_ = outermost;
  /// By scope.
  std::vector<bool> is_open_{false, true};
  std::string key_;
  KnownValues known_;
};

}  // namespace

void merge_common_values(Kernel& kernel) { Merger(kernel).run(); }

}  // namespace cubist::opt
