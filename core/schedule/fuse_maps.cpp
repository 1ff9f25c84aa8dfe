#include "ir/builder.hpp"
#include "schedule/passes.hpp"
#include "schedule/program.hpp"

#include <algorithm>
#include <ranges>

namespace cubist::schedule {
namespace {

using namespace ir;

/// So many ops on positions alone are computed again wherever they are used.
constexpr u32 most_repeated_ops = 24;
/// Longer chains of maps are cut, which bounds the compiler's stack.
constexpr u32 longest_chain = 64;

class Fuser : Builder {
 public:
  Fuser(Kernel& fused, bool has_tiles, Streams streams)
      : Builder(fused), program_(fused), has_tiles_(has_tiles), streams_(streams) {}

  void run() {
    for (const Op* op : program_.block_ops()) {
      if (is_map(*op) && !op->results.empty()) describe(*op);
    }
    for (const Op* op : std::views::reverse(program_.block_ops())) {
      if (is_map(*op)) place(*op);
    }
    Region body = region([&] {
      Scope scope;
      for (const Op& op : kernel.body.ops) copy(op, scope, false);
    });
    kernel.body = std::move(body);
  }

 private:
  struct Facts {
    /// It is made from positions and memory, and from no block that is held anywhere.
    bool is_free = true;
    /// It is free, and shares what it is made from with no other map.
    bool is_alone = true;
    bool has_functions = false;
    /// Its ops, with those of the maps that it reads; more than any limit if it is not cheap.
    u32 cost = 0;
  };
  struct Place {
    /// The maps in which its elements are computed. That is the map itself, unless it is fused.
    std::set<const Op*> hosts;
    u32 depth = 0;
  };
  /// What stands for the values, and for the elements, that are visible at some point.
  struct Scope {
    std::map<Value, Value> values;
    std::map<Values, Value> elements;

    Values of(Values old) const {
      for (Value& value : old) {
        if (const auto found = values.find(value); found != values.end()) value = found->second;
      }
      return old;
    }
  };

  void describe(const Op& map) {
    Facts own;
    walk(map.regions[0], [&](const Op& op) {
      const bool is_slow = op.family() == Family::math || op.code == Opcode::fdiv ||
                           op.code == Opcode::sqrt || op.code == Opcode::loop;
      own.has_functions |= is_slow;
      u32 cost = is_slow || is_access(op.code) ? most_repeated_ops + 1 : 1;
      if (op.code == CoreOp::block_at) {
        const auto read = facts_.find(op.operands[0]);
        own.is_free &= read != facts_.end() && read->second.is_free;
        const auto is_own = [&](const Use& use) { return use.statement == &map; };
        own.is_alone &= read != facts_.end() && read->second.is_alone &&
                        (read->second.cost <= most_repeated_ops ||
                         std::ranges::all_of(program_.uses(op.operands[0]), is_own));
        cost = read != facts_.end() ? read->second.cost + 1 : most_repeated_ops + 1;
      }
      own.cost = std::min(own.cost + cost, most_repeated_ops + 1);
    });
    facts_[map.result()] = own;
  }

  /// Whether it is best made from memory into a tile in one go.
  bool is_load(const Op& map) const {
    const std::vector<Use>& uses = program_.uses(map.result());
    const auto is_held = [&](const Use& use) {
      return use.kind == Use::Kind::left_factor && !is_transposed(*use.statement, 0) &&
             streams_ == Streams::copied && type(map.result()).bits() == 16;
    };
    return facts_.at(map.result()).is_alone && std::ranges::any_of(uses, &Use::needs_tile) &&
           !std::ranges::all_of(uses, is_held);
  }

  void place(const Op& map) {
    places_[&map] = {{&map}};
    if (map.results.empty()) return;
    const Facts facts = facts_.at(map.result());
    if (facts.cost <= most_repeated_ops) {
      fused_.insert(map.result());
      return;
    }
    const u64 size = size_of_map(map).element_count();
    Place place;
    std::set<const Op*> aligned_hosts;
    u64 gathered = 0;
    for (const Use& use : program_.uses(map.result())) {
      if (!use.is_element() || !is_map(*use.statement)) return;
      const Place& user = places_.at(use.statement);
      const u64 user_size = size_of_map(*use.statement).element_count();
      const bool is_aligned = use.kind == Use::Kind::aligned;
      if (!facts.is_free && (!is_aligned || user_size != size)) return;
      if (facts.has_functions && user_size > size) return;
      place.depth = std::max(place.depth, user.depth + 1);
      place.hosts.insert(user.hosts.begin(), user.hosts.end());
      if (is_aligned) aligned_hosts.insert(user.hosts.begin(), user.hosts.end());
      gathered += is_aligned ? 0 : user_size;
    }
    const auto can_host = [&](const Op* host) {
      return &program_.region_of(*host) == &program_.region_of(map) &&
             program_.can_read_at(map, *host);
    };
    if (gathered + aligned_hosts.size() * size > size || place.depth > longest_chain ||
        !std::ranges::all_of(place.hosts, can_host)) {
      return;
    }
    // A transposition from memory to memory is coalesced on both sides only by way of a tile.
    const auto is_store = [](const Op* host) { return host->results.empty(); };
    if (has_tiles_ && gathered == size && std::ranges::all_of(place.hosts, is_store)) return;
    const auto runs_ahead = [&](const Op* host) { return !is_store(host) && is_load(*host); };
    if (streams_ != Streams::fused && program_.is_stream(map) &&
        !std::ranges::all_of(place.hosts, runs_ahead))
      return;
    fused_.insert(map.result());
    places_[&map] = std::move(place);
  }

  /// Values get new names inside maps, since those may be copied many times.
  void copy(const Op& old, Scope& scope, bool is_in_map) {
    const Values operands = scope.of(old.operands);
    if (is_in_map && old.code == CoreOp::block_at && fused_.contains(operands[0])) {
      if (!scope.elements.contains(operands)) {
        const Region& body = program_.maker(operands[0])->regions[0];
        Scope inner{{{body.parameters[0], operands[1]}, {body.parameters[1], operands[2]}},
                    std::move(scope.elements)};
        for (const Op& op : body.ops) copy(op, inner, true);
        scope.elements = std::move(inner.elements);
        scope.elements[operands] = inner.of(body.yields)[0];
      }
      scope.values[old.result()] = scope.elements.at(operands);
      return;
    }
    const auto renamed = [&](Values values, Scope& in) {
      for (Value& value : values) {
        if (is_in_map) value = in.values[value] = kernel.add_value(type(value));
      }
      return values;
    };
    Op op{old.code, operands, {}, old.attributes, {}, old.location, old.precision, old.text};
    for (const Region& region : old.regions) {
      Scope inner = scope;
      const Values parameters = renamed(region.parameters, inner);
      open();
      for (const Op& nested : region.ops) copy(nested, inner, is_in_map || is_map(old));
      op.regions.push_back(close(inner.of(region.yields)));
      op.regions.back().parameters = parameters;
    }
    op.results = renamed(old.results, scope);
    append(std::move(op));
  }

  const Program program_;
  bool has_tiles_;
  Streams streams_;
  std::map<Value, Facts> facts_;
  std::map<const Op*, Place> places_;
  std::set<Value> fused_;
};

}  // namespace

void fuse_maps(Kernel& kernel, bool has_tiles, Streams streams) {
  Fuser(kernel, has_tiles, streams).run();
}

}  // namespace cubist::schedule
