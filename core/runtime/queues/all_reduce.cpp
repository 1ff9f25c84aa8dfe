#include <cubist/host.hpp>
#include <cubist/lang.hpp>

#include "ir/fail.hpp"
#include "runtime/queues/work.hpp"

#include <algorithm>
#include <set>

namespace cubist {
namespace {

using namespace lang;
using runtime::OpenDevice;

template <class T>
void combine(Slice<T> total, Slice<const T> part, Combine reduction) {
  const U64 i = absolute_pos64();
  const Val<T> a = total[i], b = part[i];
  switch (reduction) {
    case Combine::sum: total[i] = a + b; break;
    case Combine::prod: total[i] = a * b; break;
    case Combine::min: total[i] = min(a, b); break;
    case Combine::max: total[i] = max(a, b); break;
  }
}

void reduce_by_copies(const std::vector<AnyBuffer>& buffers, Combine reduction) {
  const AnyBuffer& total = buffers[0];
  const Device device = total.device();
  const AnyBuffer part = device.alloc(total.type(), total.size());
  for (const AnyBuffer& other : std::span(buffers).subspan(1)) {
    part.copy_from(other);
    device.launch<combine<AnyNumber<0>>>(units(total.size()), total, part, reduction);
  }
  for (const AnyBuffer& other : std::span(buffers).subspan(1)) other.copy_from(total);
}

OpenDevice& owner_of(const AnyBuffer& buffer) { return *buffer.bytes().allocation->device; }

/// Each is on another device of a plugin that can do it.
bool have_collectives(const std::vector<AnyBuffer>& buffers) {
  const runtime::Plugin& plugin = owner_of(buffers[0]).plugin();
  std::set<u32> indices;
  for (const AnyBuffer& buffer : buffers) {
    const OpenDevice& device = owner_of(buffer);
    if (&device.plugin() != &plugin || !indices.insert(device.info.index).second) return false;
  }
  const auto supports = plugin.collectives().supports;
  return supports && supports(static_cast<u32>(buffers[0].type())) != 0;
}

/// One call takes a ticket on every queue, so it is made inside a submit to each.
class Collective {
 public:
  Collective(const std::vector<AnyBuffer>& buffers, Combine reduction)
      : buffers_(buffers), reduction_(reduction) {}

  void submit() {
    const AnyBuffer& buffer = buffers_[queues_.size()];
    OpenDevice& device = owner_of(buffer);
    device.submit(runtime::Scope::queue_for(device, "all_reduce"),
                  {"reducing", "copy", "all_reduce", buffer.bytes().size()},
                  std::array{runtime::use_of(buffer.bytes(), true)},
                  [&](cubist_queue* queue, const cubist_sink* error) -> cubist_status {
                    queues_.push_back(queue);
                    ranges_.push_back(runtime::range_of(buffer.bytes(), true));
                    if (queues_.size() == buffers_.size()) return call(device.plugin(), error);
                    submit();
                    return CUBIST_OK;
                  });
  }

 private:
  cubist_status call(const runtime::Plugin& plugin, const cubist_sink* error) const {
    constexpr std::array ops{CUBIST_OP_ADD, CUBIST_OP_MUL, CUBIST_OP_MIN, CUBIST_OP_MAX};
    return plugin.collectives().all_reduce(
        queues_.data(), ranges_.data(), static_cast<u32>(queues_.size()),
        static_cast<u32>(buffers_[0].type()), ops.at(static_cast<u32>(reduction_)), error);
  }

  const std::vector<AnyBuffer>& buffers_;
  Combine reduction_;
  std::vector<cubist_queue*> queues_;
  std::vector<cubist_range> ranges_;
};

}  // namespace

void all_reduce(const std::vector<AnyBuffer>& buffers, Combine reduction) {
  std::vector<AnyBuffer> scalars;
  for (const AnyBuffer& buffer : buffers) {
    const AnyBuffer own = scalars.emplace_back(buffer.vectorized(1));
    if (own.type() == scalars[0].type() && own.size() == scalars[0].size()) continue;
    fail(ErrorCode::invalid_argument,
         "all_reduce: buffer {} has {} of {}, and the first has {} of {}; make them equal",
         scalars.size(), own.size(), ir::to_string(own.type()), scalars[0].size(),
         ir::to_string(scalars[0].type()));
  }
  if (!scalars.empty() && !ir::Type(scalars[0].type()).is_float() &&
      !ir::Type(scalars[0].type()).is_integer()) {
    fail(ErrorCode::invalid_argument, "all_reduce: {} is no type of number; cast the buffers first",
         ir::to_string(scalars[0].type()));
  }
  if (scalars.size() < 2 || scalars[0].empty()) return;
  for (const AnyBuffer& buffer : scalars) runtime::require_writable(*buffer.bytes().allocation);
  if (!have_collectives(scalars)) return reduce_by_copies(scalars, reduction);
  static std::mutex one_at_a_time;
  const std::scoped_lock lock(one_at_a_time);
  Collective(scalars, reduction).submit();
}

}  // namespace cubist
