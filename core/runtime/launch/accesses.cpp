#include "runtime/launch/accesses.hpp"

namespace cubist::runtime {

void Accesses::space_out(const detail::TensorBytes& tensor) {
  if (!tensor.is_contiguous())
    touches_[count_ - 1].spacing = &spacings_.emplace_front(spacing_of(tensor));
}

// A range covers all that the lowered kernel may touch.
void Accesses::reach_whole_words(const Given& given, const Refusals& refusals) {
  if (!refusals.device.compiler().lowering().widens_accesses()) return;
  const detail::Bytes& bytes = *given.bytes;
  cubist_range& range = ranges_[count_ - 1];
  const u64 before = given.bits % 4, in_words = ir::round_up(before + range.bytes, 4);
  if (before > bytes.offset || bytes.offset - before + in_words > bytes.allocation->block().bytes) {
    refusals.refuse_argument(
        given.position,
        "shares a 32-bit word with memory that is not wrapped, and this device moves narrow "
        "elements as whole words; wrap whole words, and pass a slice");
  }
  range.offset -= before;
  range.bytes = in_words;
  starts_[count_ - 1] -= before;
}

}  // namespace cubist::runtime
