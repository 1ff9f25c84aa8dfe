// A radix sort from the lowest byte up. For each byte, cubes count the digits of their tiles, a
// scan says where each tile's keys go, and the cubes sort their tiles and move them there.
#include <cubist/kernels/sort.hpp>

#include "common/checks.hpp"
#include "common/numbers.hpp"
#include "common/team.hpp"

namespace cubist::kernels {
namespace {

// Both are unsigned, whatever the tensors hold.
struct Key : AnyInteger<> {};
struct Value : AnyInteger<> {};
struct Word : AnyInteger<> {};
struct Mask : AnyInteger<> {};

constexpr u32 digit_bits = 8, digit_count = 1 << digit_bits;

struct Plan {
  ElementType type;
  bool is_descending;
  /// Keys for each unit.
  u32 items;

  bool operator==(const Plan&) const = default;
};

/// Of a number that is greater wherever the key comes later.
U32 digit_of(const Val<Key>& key, const U32& shift, const Plan& plan) {
  const sdk::ScalarInfo& type = sdk::info(plan.type);
  bind_type<Word>(type.bits == 64 ? ElementType::u64 : ElementType::u32);
  const u64 sign = u64{1} << (type.bits - 1);
  Val<Word> order(key);
  if (is_float(plan.type)) {
    // The fraction of tf32 ends above the lowest bit.
    const u64 least_normal = sign >> type.exponent_bits, infinity = sign - least_normal;
    const Val<Word> size = order & (sign - (least_normal >> type.fraction_bits));
    order =
        select(size > infinity, sign + (sign - 1), select(order >= sign, sign - size, sign + size));
  } else if (type.is_signed) {
    order ^= sign;
  }
  return U32((plan.is_descending ? ~order : order) >> shift) % digit_count;
}

/// Calls `visit` in one unit for each digit.
template <class Visit>
void for_each_digit(const Visit& visit) {
  for (const U32& digit : range(unit_pos(), digit_count, cube_dim())) visit(digit);
}

/// `counts` is {lines, digits, tiles}.
void count_digits(View<const Key, 2> keys, View<u32, 3> counts, U32 shift, Plan plan) {
  const Slice<u32> own = shared<u32>(digit_count, 0);
  const U32 line = cube_pos_y(), tile = cube_pos_x();
  const U32 first = tile * (plan.items * cube_dim()) + unit_pos();
  std::vector<Val<Key>> loaded;
  for (u32 item = 0; item < plan.items; ++item) {
    loaded.push_back(keys.read_checked({line, first + item * cube_dim()}));
  }
  for (u32 item = 0; item < plan.items; ++item) {
    If (first + item * cube_dim() < keys.shape(1)) {
      own.atomic(digit_of(loaded[item], shift, plan)).fetch_add(1);
    }
  }
  sync_cube();
  for_each_digit([&](const U32& digit) { counts.write({line, digit, tile}, own[digit]); });
}

/// How many keys of this plane with the same digit came before, in this call and earlier ones.
U32 rank_in_plane(const U32& digit, const Slice<u32>& counts) {
  bind_type<Mask>(plane_dim() > 32 ? ElementType::u64 : ElementType::u32);
  Val<Mask> peers = UINT64_MAX >> (64 - plane_dim());
  for (u32 bit = 0; bit < digit_bits; ++bit) {
    const Bool is_set = (digit & (1U << bit)) != 0;
    const Val<Mask> votes(plane_ballot(is_set));
    peers &= select(is_set, votes, ~votes);
  }
  const U32 before(count_ones(peers & ((Val<Mask>(1) << unit_pos_plane()) - 1)));
  const U32 earlier = counts[digit];
  sync_plane();
  If (before == 0) {
    counts[digit] = earlier + U32(count_ones(peers));
  }
  sync_plane();
  return earlier + before;
}

/// Turns each plane's count of each digit into the place in the sorted tile of its first such key.
void counts_to_places(const Slice<u32>& counts) {
  const u32 digits = digit_count / cube_dim();
  const auto for_each_count = [&](const auto& visit) {
    for (const U32& i : range(digits).unroll(1)) {
      for (u32 plane = 0; plane < plane_count(); ++plane) {
        visit(counts.ref(plane * digit_count + unit_pos() * digits + i));
      }
    }
  };
  U32 own;
  for_each_count([&](const Ref<u32>& count) { own += count; });
  U32 place = plane_exclusive_sum(own);
  const Team cube({cube_dim(), 1, false});
  const auto planes = cube.from_each_section(broadcast(plane_sum(own), 1));
  for (u32 plane = 0; plane + 1 < planes.size(); ++plane) {
    place += select(plane < plane_pos(), planes[plane].extract(0), 0);
  }
  for_each_count([&](Ref<u32> count) {
    const U32 next = place + count;
    count = place;
    place = next;
  });
}

/// Puts each of a unit's items at its place in the tile, and takes back one from each run of
/// `cube_dim()`. So neighbours in the tile are written to memory together.
template <class T>
std::vector<Val<T>> exchanged(const std::vector<Val<T>>& items, const std::vector<U32>& places) {
  const Slice<T> tile = shared<T>(items.size() * cube_dim());
  for (std::size_t item = 0; item < items.size(); ++item) tile[places[item]] = items[item];
  sync_cube();
  std::vector<Val<T>> taken;
  for (u32 item = 0; item < items.size(); ++item)
    taken.push_back(tile[item * cube_dim() + unit_pos()]);
  return taken;
}

/// `starts` is the exclusive scan of each line's counts.
void move_keys(View<const Key, 2> keys, std::optional<View<const Value, 2>> values,
               View<const u32, 3> starts, View<Key, 2> out_keys,
               std::optional<View<Value, 2>> out_values, U32 shift, Plan plan) {
  const Slice<u32> counts = shared<u32>(u64{plane_count()} * digit_count, 0);
  const Slice<u32> own_counts = counts.slice(plane_pos() * digit_count, digit_count);
  const Slice<u32> distances = shared<u32>(digit_count);
  const U32 line = cube_pos_y(), tile = cube_pos_x(), start = tile * (plan.items * cube_dim());
  const auto position = [&](u32 item) {
    return start + (plane_pos() * plan.items + item) * plane_dim() + unit_pos_plane();
  };
  const auto read_all = [&]<class T>(const View<const T, 2>& view) {
    std::vector<Val<T>> items;
    for (u32 item = 0; item < plan.items; ++item)
      items.push_back(view.read_checked({line, position(item)}));
    return items;
  };

  const std::vector<Val<Key>> own_keys = read_all(keys);
  std::vector<U32> digits, places;
  for (u32 item = 0; item < plan.items; ++item) {
    // What lies past the line's end stays last.
    digits.push_back(select(position(item) < keys.shape(1), digit_of(own_keys[item], shift, plan),
                            digit_count - 1));
    places.push_back(rank_in_plane(digits.back(), own_counts));
  }
  sync_cube();
  counts_to_places(counts);
  sync_cube();
  for (u32 item = 0; item < plan.items; ++item) places[item] += own_counts[digits[item]];
  for_each_digit(
      [&](const U32& digit) { distances[digit] = starts[{line, digit, tile}] - counts[digit]; });

  const std::vector<Val<Key>> sorted_keys = exchanged(own_keys, places);
  std::vector<U32> targets;
  for (u32 item = 0; item < plan.items; ++item) {
    const U32 place = item * cube_dim() + unit_pos();
    const U32 target = place + distances[digit_of(sorted_keys[item], shift, plan)];
    targets.push_back(select(start + place < keys.shape(1), target, UINT32_MAX));
    out_keys.write_checked({line, targets.back()}, sorted_keys[item]);
  }
  if (!values) return;
  const std::vector<Val<Value>> own_values = read_all(*values);
  sync_cube();  // so that the values can have the shared memory of all that went before
  const std::vector<Val<Value>> sorted_values = exchanged(own_values, places);
  for (u32 item = 0; item < plan.items; ++item) {
    out_values->write_checked({line, targets[item]}, sorted_values[item]);
  }
}

/// The keys, and perhaps the values, as {lines, length}.
struct Pairs {
  AnyTensorBuffer keys;
  std::optional<AnyTensorBuffer> values;

  Pairs alloc_like(const Device& device) const {
    const auto like = [&](const AnyTensorBuffer& old) {
      return device.alloc_tensor(old.type(), old.shape());
    };
    return {like(keys), values ? std::optional(like(*values)) : std::nullopt};
  }
};

void sort_lines(const Device& device, const Pairs& in, const Pairs& out, u32 cube,
                const Plan& plan) {
  const u64 lines = in.keys.shape()[0],
            tiles = ceil_div(in.keys.shape()[1], u64{plan.items} * cube);
  const Grid grid{.cube_count = {tiles, lines}, .cube_dim = {cube}};
  const TensorBuffer<u32> counts = device.alloc_tensor<u32>({lines, digit_count, tiles});
  const TensorBuffer<u32> all_counts = counts.reshape({lines, digit_count * tiles});
  const u32 passes = size_of(plan.type);
  const Pairs spare = passes > 1 ? in.alloc_like(device) : out;
  for (u32 pass = 0; pass < passes; ++pass) {
    const bool ends_in_out = (passes - pass) % 2 == 1;
    const Pairs &from = pass == 0 ? in : ends_in_out ? spare : out, &to = ends_in_out ? out : spare;
    launch_own<count_digits>(device, grid, from.keys, counts, pass * digit_bits, plan);
    scan(all_counts, 1, {.exclusive = true}, all_counts);
    launch_own<move_keys>(device, grid, from.keys, from.values, counts, to.keys, to.values,
                          pass * digit_bits, plan);
  }
}

void sort_batch(const Pairs& in, const Pairs& out, ElementType type, bool is_descending) {
  const Machine machine(out.keys);
  const u64 length = in.keys.shape()[1];
  const u32 planes = std::clamp(machine.limits.max_shared_bytes / 4096, 1U, 8U);
  const u32 cube =
      std::min(machine.usual_cube(), std::bit_floor(planes) * machine.limits.plane_dim);
  const u32 value_size = in.values ? size_of(in.values->type()) : 0;
  const u32 count_bytes = (cube / machine.limits.plane_dim + 2) * digit_count * 4;
  const u32 room = (machine.limits.max_shared_bytes - count_bytes) / (size_of(type) + value_size);
  Choice choice(machine, in.keys.size() * (size_of(type) + value_size));
  for (const u32 most : {16U, 12U, 8U}) {
    const u32 items = std::min({most, room / cube, power_within(ceil_div(length, cube), 1, 16)});
    const auto run = [&, items] {
      sort_lines(machine.device, in, out, cube, {type, is_descending, items});
    };
    if (choice.offer(run, "{} each", items)) return;
  }
  choice.tune("kernels::sort",
              {bucket(in.keys.shape()[0]), bucket(length), size_of(type), value_size});
}

using Tensors = std::vector<AnyTensorBuffer>;

/// The keys are the first of each list.
void sort_all(const Tensors& inputs, const SortOptions& options, const Tensors& outputs) {
  const Checks check("sort");
  const AnyTensorBuffer& keys = inputs[0];
  const u32 axis = check.axis(options.axis, keys);
  if (!is_integer(keys.type()) && (!is_float(keys.type()) || size_of(keys.type()) == 1)) {
    check.refuse("the keys hold {}; pass integers, or floats of 16 bits or more",
                 text(keys.type()));
  }
  std::vector<Strided> all;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::string_view name = i == 0 ? "keys" : "values";
    check.shape(name, inputs[i], keys.shape());
    check.shape(i == 0 ? "the output for the keys" : "the output for the values", outputs[i],
                keys.shape());
    check.writable(outputs[i]);
    if (inputs[i].type() != outputs[i].type()) {
      check.refuse("the {} hold {}, and their output {}; make them equal", name,
                   text(inputs[i].type()), text(outputs[i].type()));
    }
    for (const AnyTensorBuffer& tensor :
         {apart_from(outputs[0], apart_from(outputs.back(), inputs[i])), outputs[i]}) {
      all.emplace_back(tensor.reinterpret(bits_type(tensor.type()))).move_last(axis);
    }
  }
  if (outputs.size() > 1 && share_elements(outputs[0], outputs[1])) {
    check.refuse(
        "the keys and the values overlap in the same output memory; allocate an output for each");
  }
  if (keys.empty()) return;
  for_each_batch(all, 1, 1, [&](std::span<Strided> batch) {
    const auto values = [&](std::size_t i) {
      return i < batch.size() ? std::optional(batch[i].tensor()) : std::nullopt;
    };
    sort_batch({batch[0].tensor(), values(2)}, {batch[1].tensor(), values(3)}, keys.type(),
               options.descending);
  });
}

}  // namespace

void sort(const TensorArgument& keys, const TensorArgument& out) { sort_all({keys}, {}, {out}); }

void sort(const TensorArgument& keys, const SortOptions& options, const TensorArgument& out) {
  sort_all({keys}, options, {out});
}

void sort(const TensorArgument& keys, const TensorArgument& values, const TensorArgument& out_keys,
          const TensorArgument& out_values) {
  sort_all({keys, values}, {}, {out_keys, out_values});
}

void sort(const TensorArgument& keys, const TensorArgument& values, const SortOptions& options,
          const TensorArgument& out_keys, const TensorArgument& out_values) {
  sort_all({keys, values}, options, {out_keys, out_values});
}

}  // namespace cubist::kernels
