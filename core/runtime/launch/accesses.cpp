#include "runtime/launch/accesses.hpp"

#include <algorithm>

namespace cubist::runtime {
namespace {

/// All that a lowered kernel may touch for an argument.
cubist_range reach_of(const Given& given, bool is_written, const Refusals& refusals) {
  const detail::Bytes& bytes = *given.bytes;
  cubist_range range = range_of(bytes, is_written);
  const u64 before = address_of(bytes) % 4;
  const u64 in_words = ir::round_up(before + range.bytes, 4);
  if (in_words == range.bytes || !refusals.device.compiler().lowering().widens_accesses())
    return range;
  if (before > bytes.offset || bytes.offset - before + in_words > bytes.allocation->block().bytes) {
    refusals.refuse_argument(
        given.position,
        "shares a 32-bit word with memory that is not wrapped, and this device moves narrow "
        "elements as whole words; wrap whole words, and pass a slice");
  }
  range.offset -= before;
  range.bytes = in_words;
  return range;
}

}  // namespace

void Accesses::collect(const Arguments& arguments, const ArgumentBlock& block,
                       const Refusals& refusals) {
  for (std::size_t index = 0; index < arguments.given().size(); ++index) {
    const Given& given = arguments.given()[index];
    if (given.bytes == nullptr || given.bytes->count == 0) continue;
    const ir::Parameter& parameter = arguments.parameters()[index];
    const bool is_written = !parameter.is_read_only;
    const bool has_gaps = given.tensor != nullptr && !parameter.tensor.is_contiguous &&
                          !given.tensor->is_contiguous();
    ranges_[count_] = reach_of(given, is_written, refusals);
    uses_[count_] = use_of(*given.bytes, is_written);
    touches_[count_++] = {
        .allocation = &given.bytes->allocation,
        .offset = given.bytes->offset,
        .bytes = given.bytes->size(),
        .spacing = has_gaps ? &spacings_.emplace_front(spacing_of(*given.tensor)) : nullptr,
        .scalar = parameter.scalar,
        .argument = block.offset_of(index),
        .is_read = true,
        .is_written = is_written};
    is_large_ |= given.bytes->size() > ir::max_small_size;
  }
}

void Accesses::fit_to(const CompiledKernel& kernel) {
  for (Touch& touch : std::span(touches_.data(), count_)) {
    touch.is_read = std::ranges::binary_search(kernel.read_arguments, touch.argument);
  }
}

bool Accesses::is_unaliased() const {
  const auto start_of = [&](u32 range) {
    const Block& block = (*touches_[range].allocation)->block();
    return block.address + (ranges_[range].offset - block.offset);
  };
  for (u32 i = 0; i < count_; ++i) {
    for (u32 j = 0; j < i; ++j) {
      const cubist_range &a = ranges_[i], &b = ranges_[j];
      if (a.is_written == 0 && b.is_written == 0) continue;
      // By address, since the same foreign memory may be wrapped twice.
      const u64 first = start_of(i), second = start_of(j);
      if (first < second + b.bytes && second < first + a.bytes) return false;
    }
  }
  return true;
}

}  // namespace cubist::runtime
