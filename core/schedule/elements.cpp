#include "schedule/elements.hpp"

#include "trace/tracer.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace cubist::schedule {

using namespace ir;

namespace {

constexpr u32 widest_access = 16;

/// Whether its elements must be computed one after the other.
bool is_serial(const Program& program, const Op& map) {
  return std::ranges::any_of(map.regions[0].ops, [&](const Op& op) {
    return !op.regions.empty() ||
           (is_store(op) && program.kernel.roots[op.root()].space == Space::local);
  });
}

/// Looks at a run's code, and throws that away.
template <class Look>
auto trial(Writer& out, const Program& program, const Op& map, RunForm form, const Look& look) {
  Values scalars(program.kernel.types.size());
  std::iota(scalars.begin(), scalars.end(), 0);
  const ElementReader read = [](const Op& element, Value, Value, u32) { return element.result(); };
  out.open();
  const auto seen =
      look(Elements(out, program, scalars, map, {out.number(0), out.number(0), form}, read));
  out.close();
  return seen;
}

}  // namespace

bool Elements::Lanes::is_tidy() const {
  return each.empty() && std::ranges::all_of(offsets, [&](u64 one) { return one < multiple; });
}

Elements::Elements(Writer& out, const Program& program, const Values& scalars, const Op& map,
                   Run run, const ElementReader& read, bool skips_stores)
    : out_(out),
      program_(program),
      scalars_(scalars),
      map_(map),
      read_(read),
      skips_stores_(skips_stores),
      length_(run.form.length) {
  const Region& body = map.regions[0];
  const Value moving = body.parameters[run.form.is_down ? 0 : 1];
  values_[body.parameters[0]] = {run.row};
  values_[body.parameters[1]] = {run.column};
  const Value start = values_[moving].base;
  if (length_ == 1 || !is_serial(program, map)) {
    for (u32 i = 0; length_ > 1 && i < length_; ++i) values_[moving].offsets.push_back(i);
    values_[moving].multiple = length_;
    write_region(body);
    return;
  }
  std::map<Value, Lanes> all;
  for (length_ = 1; first_ < run.form.length; ++first_) {
    values_[moving] = {out.plus(start, first_)};
    write_region(body);
    for (const auto& [value, lanes] : values_) all[value].each.push_back(at(lanes, 0));
  }
  length_ = run.form.length;
  values_ = std::move(all);
  whole_loads_.clear();
}

Values Elements::of(Value value) {
  const Lanes lanes = lanes_of(value);
  Values each;
  for (u32 i = 0; i < length_; ++i) each.push_back(at(lanes, i));
  return each;
}

const Op* Elements::whole_load() const {
  const auto found = whole_loads_.find(map_.regions[0].yields[0]);
  return found != whole_loads_.end() ? &found->second : nullptr;
}

Elements::Lanes Elements::lanes_of(Value value) const {
  if (const auto found = values_.find(value); found != values_.end()) return found->second;
  return {.base = scalars_[value], .multiple = program_.multiple(value)};
}

Value Elements::at(const Lanes& lanes, u32 index) {
  if (!lanes.each.empty()) return lanes.each[index];
  return lanes.offsets.empty() ? lanes.base : out_.plus(lanes.base, lanes.offsets[index]);
}

void Elements::write_region(const Region& region) {
  const Location outer = out_.location;
  for (const Op& op : region.ops) {
    out_.location = op.location;
    if (!skips_stores_ || !is_store(op)) op.regions.empty() ? write(op) : write_control(op);
  }
  out_.location = outer;
}

Values Elements::copy(const Op& op, Values operands) {
  Op copied = op;
  copied.operands = std::move(operands);
  for (Value& result : copied.results) result = out_.kernel.add_value(program_.type(result));
  Values results = copied.results;
  append(std::move(copied));
  return results;
}

void Elements::append(Op op) {
  if (is_load(op)) {
    ++load_count_;
    loaded_words_ += (out_.type(op.result()).bytes() + 3) / 4;
  }
  out_.append(std::move(op));
}

void Elements::write_control(const Op& op) {
  const auto used = [&](Values values) {
    for (Value& value : values) value = at(lanes_of(value), 0);
    return values;
  };
  const auto defined = [&](Values values) {
    for (Value& value : values) {
      const Value fresh = out_.kernel.add_value(program_.type(value));
      values_[std::exchange(value, fresh)] = {fresh};
    }
    return values;
  };
  Op copied{op.code, used(op.operands), {}, op.attributes, {}, op.location};
  for (const Region& region : op.regions) {
    const Values parameters = defined(region.parameters);
    out_.open();
    write_region(region);
    copied.regions.push_back(out_.close(used(region.yields)));
    copied.regions.back().parameters = parameters;
  }
  copied.results = defined(op.results);
  out_.append(std::move(copied));
}

Values Elements::write_one(const Op& op, u32 index) {
  Values operands;
  const bool is_element = op.code == CoreOp::block_at;
  for (const Value operand : std::span(op.operands).subspan(is_element ? 1 : 0))
    operands.push_back(at(lanes_of(operand), index));
  if (is_element) return {read_(op, operands[0], operands[1], first_ + index)};
  return copy(op, std::move(operands));
}

void Elements::write(const Op& op) {
  const bool is_element = op.code == CoreOp::block_at;
  const auto operands = std::span(op.operands).subspan(is_element ? 1 : 0);
  const bool is_same =
      std::ranges::all_of(operands, [&](Value value) { return lanes_of(value).is_same(); });
  if (length_ == 1 || (is_same && op.effect() <= CUBIST_EFFECT_READ)) {
    const Values results = write_one(op, 0);
    for (std::size_t i = 0; i < results.size(); ++i)
      values_[op.results[i]] = {.base = results[i], .multiple = program_.multiple(op.results[i])};
    if (length_ == 1 && is_load(op)) whole_loads_[op.result()] = out_.innermost().ops.back();
    return;
  }
  if (std::optional<Lanes> lanes = stepped(op)) {
    if (std::ranges::max(lanes->offsets.empty() ? std::vector<u64>{0} : lanes->offsets) == 0)
      lanes->offsets.clear();
    values_[op.result()] = std::move(*lanes);
    return;
  }
  if (write_wide_access(op) || write_in_pairs(op)) return;
  for (u32 index = 0; index < length_; ++index) {
    const Values results = write_one(op, index);
    for (std::size_t i = 0; i < results.size(); ++i)
      values_[op.results[i]].each.push_back(results[i]);
  }
}

/// For a divisor that is a power of two, or of which only that is known to divide it.
std::optional<Elements::Lanes> Elements::divided(const Op& op, const Lanes& x, u64 divisor,
                                                 bool is_remainder) {
  if (!x.is_tidy() || !lanes_of(op.operands[1]).is_same()) return std::nullopt;
  const bool is_exact = program_.constant(op.operands[1]) && divisor <= x.multiple &&
                        op.code != Opcode::div && op.code != Opcode::rem;
  if (!is_exact && std::ranges::max(x.offsets) >= divisor) return std::nullopt;
  Lanes result{copy(op, {x.base, lanes_of(op.operands[1]).base})[0], x.offsets};
  for (u64& offset : result.offsets) offset = is_remainder ? offset % divisor : offset / divisor;
  if (is_remainder && is_exact) result.base = out_.constant(out_.type(x.base), 0);
  result.multiple = is_remainder ? std::min(x.multiple, divisor)
                    : is_exact   ? x.multiple / divisor
                                 : 1;
  return result;
}

std::optional<Elements::Lanes> Elements::stepped(const Op& op) {
  if (op.effect() != CUBIST_EFFECT_PURE || op.operands.empty() || op.operands.size() > 2)
    return std::nullopt;
  const Type type = program_.type(op.operands[0]), result = program_.type(op.result());
  Lanes x = lanes_of(op.operands[0]), y = lanes_of(op.operands.back());
  if (!type.is_integer() || !type.is_base() || !result.is_base() || !x.each.empty() ||
      !y.each.empty())
    return std::nullopt;
  const std::optional<u64> k = program_.constant(op.operands.back());
  const auto of_bases = [&] { return copy(op, {x.base, y.base})[0]; };
  constexpr u64 largest = 1 << 16;
  switch (op.code) {
    case Opcode::sub:
      if (!y.is_same()) break;
      [[fallthrough]];
    case Opcode::add:
      x.offsets.resize(length_);
      for (std::size_t i = 0; i < y.offsets.size(); ++i) x.offsets[i] += y.offsets[i];
      return Lanes{of_bases(), x.offsets, std::min(x.multiple, y.multiple)};
    case Opcode::mul:
      if (!k || *k > largest || std::ranges::max(x.offsets) > largest) break;
      for (u64& offset : x.offsets) offset *= *k;
      return Lanes{of_bases(), x.offsets, align_after(largest, x.multiple * *k)};
    case Opcode::convert:
      if (!result.is_integer() || (result.bits() > type.bits() && !x.is_tidy())) break;
      return Lanes{copy(op, {x.base})[0], x.offsets, x.multiple};
    case Opcode::shr:
    case Opcode::shr_unchecked:
      return k && *k < 31 ? divided(op, x, u64{1} << *k, false) : std::nullopt;
    case Opcode::and_:
      return k && std::has_single_bit(*k + 1) ? divided(op, x, *k + 1, true) : std::nullopt;
    case Opcode::div:
    case Opcode::rem:
      if (type.is_signed() || x.is_same()) break;
      return divided(op, x, std::min(y.multiple, x.multiple), op.code == Opcode::rem);
    case Opcode::le: std::swap(x, y); [[fallthrough]];
    case Opcode::lt:
      // A run lies wholly on one side of a limit that is as aligned as it is.
      if (!y.is_same() || !x.is_tidy() || std::ranges::max(x.offsets) >= y.multiple) break;
      if (op.code == Opcode::le) std::swap(x, y);
      return Lanes{of_bases()};
    default: break;
  }
  return std::nullopt;
}

bool Elements::write_wide_access(const Op& op) {
  if (op.family() != Family::memory) return false;
  const Lanes index = lanes_of(op.operands[0]);
  const Type type = type_of(program_.kernel, op).value_or(Type());
  const Root& root = program_.kernel.roots[op.root()];
  if (index.offsets.empty() || type.is_vector() || op.stride() != type.bytes()) return false;
  const u64 count = index.offsets.back() + 1, bytes = count * type.bytes();
  // A load may serve several elements with each of its lanes, as a word of quantised values does.
  for (u32 i = 0; i < length_; ++i) {
    if (index.offsets[i] != (is_load(op) ? i * count / length_ : i)) return false;
  }
  is_consecutive_ = true;
  if (!std::has_single_bit(count) || count > length_ || count > index.multiple ||
      bytes > std::min(widest_access, root.align) || op.offset() % bytes != 0 ||
      root.space == Space::local || (is_guarded(op) && !lanes_of(op.operands.back()).is_same())) {
    return false;
  }

  Op wide = op;
  wide.attribute("align") = bytes;
  wide.operands[0] = index.base;
  if (is_guarded(op)) wide.operands.back() = lanes_of(op.operands.back()).base;
  if (is_store(op)) {
    wide.operands[1] = to_vector(out_, of(op.operands[1]));
    out_.append(std::move(wide));
    return true;
  }
  // As words, narrow lanes stay together through a loop.
  const bool has_words = type.is_narrow() && bytes >= 4;
  wide.results = {out_.kernel.add_value(has_words ? Type(Scalar::u32, static_cast<u32>(bytes / 4))
                                                  : Type(type.scalar, static_cast<u32>(count)))};
  append(wide);
  Values lanes;
  if (has_words) lanes = detail::trace::regroup(out_, wide.result(), type.scalar);
  while (lanes.size() < count)
    lanes.push_back(out_.extract(wide.result(), static_cast<u32>(lanes.size())));
  for (const u64 offset : index.offsets) values_[op.result()].each.push_back(lanes[offset]);
  if (count == length_) whole_loads_[op.result()] = std::move(wide);
  return true;
}

// Hardware makes two small floats in one step.
bool Elements::write_in_pairs(const Op& op) {
  const Type to = op.results.size() == 1 ? program_.type(op.result()) : Type(Scalar::bool_);
  if (!to.is_small_float() || !to.is_narrow() || to.is_vector()) return false;
  constexpr std::array arithmetic{Opcode::add, Opcode::sub, Opcode::mul, Opcode::fma};
  if (op.code == Opcode::convert) {
    const Type from = program_.type(op.operands[0]);
    if (from != Scalar::f32 && !((from.is_integer() || from.bits() == 8) && to.bits() == 16))
      return false;
  } else if (to.bits() != 16 || std::ranges::count(arithmetic, op.code) == 0) {
    return false;
  }
  for (u32 i = 0; i < length_; i += 2) {
    Op pair = op;
    for (Value& operand : pair.operands)
      operand = out_.construct({at(lanes_of(operand), i), at(lanes_of(operand), i + 1)});
    pair.results = {out_.kernel.add_value({to.scalar, 2})};
    out_.append(pair);
    for (const u32 lane : {0U, 1U})
      values_[op.result()].each.push_back(out_.extract(pair.result(), lane));
  }
  return true;
}

Value to_vector(Writer& out, Values elements) {
  for (Value& element : elements) element = out.to_stored(element);
  const Value vector = out.construct(elements);
  const Type type = out.type(vector);
  if (!type.is_narrow() || type.bytes() < 4) return vector;
  return out.construct(detail::trace::regroup(out, vector, Scalar::u32));
}

RunForm best_run(Writer& out, const Program& program, const Op& map, u32 most_length) {
  const Type type = program.type(map.result());
  const auto follows = [&](bool is_down) {
    return trial(out, program, map, {widest_access, is_down},
                 [](const Elements& elements) { return elements.is_consecutive(); });
  };
  const bool is_down = type.columns == 1 || (!follows(false) && follows(true));
  const auto longest = static_cast<u32>(align_after(
      std::max(widest_access / type.bytes(), most_length), is_down ? type.rows : type.columns));
  RunForm best{std::min(std::max(4 / type.bytes(), 1U), longest), is_down};
  const auto loads = [&](u32 length) {
    return longest / length * trial(out, program, map, {length, is_down}, [](const Elements& all) {
             return all.load_count();
           });
  };
  for (u32 length = 2 * best.length; length <= longest; length *= 2) {
    const bool is_one_access = length * type.bytes() <= widest_access;
    if (loads(length) < std::max(loads(best.length), is_one_access ? 1U : 0U)) best.length = length;
  }
  return best;
}

u32 loaded_words(Writer& out, const Program& program, const Op& map, RunForm form) {
  return trial(out, program, map, form, [](const Elements& all) { return all.loaded_words(); });
}

bool is_plain_copy(Writer& out, const Program& program, const Op& map, RunForm form) {
  return !is_serial(program, map) && trial(out, program, map, form, [&](const Elements& elements) {
    const Op* load = elements.whole_load();
    return load != nullptr && program.kernel.roots[load->root()].space == Space::global;
  });
}

}  // namespace cubist::schedule
