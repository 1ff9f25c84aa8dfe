#include "runtime/queues/queue_set.hpp"

#include "ir/fail.hpp"
#include "runtime/open_device.hpp"

#include <algorithm>
#include <bit>
#include <ranges>

namespace cubist::runtime {

Queues::Extra::Extra(OpenDevice& device, cubist_queue* handle, std::optional<void*> stream)
    : queue(device, handle), native(stream) {}

Queues::Claim::Claim(Queues& queues, std::span<const Use> uses) : queues_(queues) {
  for (const Use& use : uses) {
    held_ |= u64{1} << reinterpret_cast<std::uintptr_t>(use.usage) % queues.claim_mutexes_.size();
  }
  for (u64 rest = held_; rest != 0; rest &= rest - 1)
    queues.claim_mutexes_[static_cast<std::size_t>(std::countr_zero(rest))].lock();
}

Queues::Claim::~Claim() {
  for (u64 rest = held_; rest != 0; rest &= rest - 1)
    queues_.claim_mutexes_[static_cast<std::size_t>(std::countr_zero(rest))].unlock();
}

Queues::Queues(OpenDevice& device, cubist_queue* first)
    : device_(device), calls_(device.plugin().queues()), first_(device, first) {}

Queues::~Queues() {
  for (const Extra& extra : extras_) calls_.destroy(device_.handle(), extra.queue.handle());
}

Queue& Queues::take() { return calls_.create ? take(std::nullopt) : first_; }

Queue& Queues::adopt(void* native) {
  if (has_streams()) return take(native);
  fail(ErrorCode::unsupported, "{} has no streams to adopt; use new_queue()", device_.info.id);
}

Queue& Queues::take(std::optional<void*> native) {
  const std::scoped_lock lock(mutex_);
  auto found = std::ranges::find_if(extras_, [&](const Extra& extra) {
    return extra.native == native && (native || extra.holders == 0);
  });
  if (found == extras_.end()) {
    cubist_queue* handle = nullptr;
    device_.loss().check("making a queue on " + device_.info.id, [&](const cubist_sink* error) {
      return native ? calls_.adopt(device_.handle(), *native, &handle, error)
                    : calls_.create(device_.handle(), &handle, error);
    });
    extras_.emplace_back(device_, handle, native);
    found = extras_.end() - 1;
    if (!are_several_.exchange(true)) unnoted_ = first_.settled_ticket();
  }
  ++found->holders;
  return found->queue;
}

void Queues::give_back(Queue& queue) noexcept {
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find(extras_, &queue, [](Extra& extra) { return &extra.queue; });
  if (found == extras_.end() || --found->holders != 0 || !found->native) return;
  lock.unlock();
  // The user may now destroy the stream, and nothing asks about a ticket that is known to be done.
  queue.has_finished(queue.last_ticket(), CUBIST_WAIT_FOREVER);
}

void Queues::prepare(Queue& queue, std::span<const Use> uses) {
  std::vector<Mark> earlier;
  const auto add = [&](Mark mark) {
    if (mark.queue != nullptr && mark.queue != &queue && !mark.queue->is_known_done(mark.ticket)) {
      earlier.push_back(mark);
    }
  };
  {
    const std::scoped_lock lock(mutex_);
    add({&first_, unnoted_});
    for (const Use& use : uses) {
      const auto add_all = [&](const Usage* usage) {
        add(usage->write);
        if (use.is_written) std::ranges::for_each(usage->reads, add);
      };
      add_all(use.usage);
      std::ranges::for_each(use.usage->aliases, add_all);
    }
  }
  for (const Mark mark : earlier) follow(queue, mark);
}

void Queues::follow(Queue& queue, Mark mark) {
  if (mark.queue == &queue || mark.queue->is_known_done(mark.ticket)) return;
  const std::pair pair(&queue, mark.queue);
  if (const std::scoped_lock lock(mutex_); followed_[pair] >= mark.ticket) return;
  queue.submit("ordering queues", [&](cubist_queue* own, const cubist_sink* error) {
    return calls_.follow(own, mark.queue->handle(), mark.ticket, error);
  });
  const std::scoped_lock lock(mutex_);
  followed_[pair] = std::max(followed_[pair], mark.ticket);
}

void Queues::note_native_work(Queue& queue, std::span<const Use> uses) {
  submit(queue, "marking a stream", uses, [&](cubist_queue* own, const cubist_sink* error) {
    return calls_.follow(own, own, 0, error);
  });
}

void Queues::note(Mark mark, std::span<const Use> uses) {
  std::unique_lock lock(mutex_);
  const auto is_elsewhere = [&](Mark other) {
    return other.queue != nullptr && other.queue != mark.queue;
  };
  bool may_be_followed = false;
  for (const auto [usage, is_written] : uses) {
    usage->has_crossed |=
        is_elsewhere(usage->write) || std::ranges::any_of(usage->reads, is_elsewhere);
    may_be_followed |= usage->has_crossed;
    if (is_written) {
      usage->write = mark;
      usage->reads.clear();
      continue;
    }
    const auto own = std::ranges::find(usage->reads, mark.queue, &Mark::queue);
    if (own == usage->reads.end()) {
      usage->reads.push_back(mark);
    } else {
      own->ticket = std::max(own->ticket, mark.ticket);
    }
  }
  lock.unlock();
  if (may_be_followed) mark.queue->pin(mark.ticket);
}

void Queues::add_foreign(Usage& usage, u64 address, u64 bytes) {
  const std::scoped_lock lock(mutex_);
  longest_foreign_ = std::max(longest_foreign_, bytes);
  const auto first = foreign_.lower_bound(address - std::min(address, longest_foreign_));
  for (const auto& [start, other] :
       std::ranges::subrange(first, foreign_.lower_bound(address + bytes))) {
    if (other.second <= address) continue;
    usage.stains = other.first->stains;
    usage.aliases.push_back(other.first);
    other.first->aliases.push_back(&usage);
  }
  if (!usage.stains) usage.stains = no_stains();
  foreign_.insert({address, {&usage, address + bytes}});
}

void Queues::remove_foreign(Usage& usage, u64 address) {
  const std::scoped_lock lock(mutex_);
  for (Usage* other : usage.aliases) std::erase(other->aliases, &usage);
  auto [own, end] = foreign_.equal_range(address);
  while (own != end && own->second.first != &usage) ++own;
  if (own != end) foreign_.erase(own);
}

void Queues::finish(const Usage& usage, u64 first_ticket) {
  std::unique_lock lock(mutex_);
  std::vector<Mark> earlier = usage.reads;
  earlier.insert(earlier.end(), {usage.write, {&first_, first_ticket}});
  lock.unlock();
  for (const auto [queue, ticket] : earlier) {
    if (queue != nullptr) queue->has_finished(ticket, CUBIST_WAIT_FOREVER);
  }
}

std::vector<Mark> Queues::marks() {
  const std::scoped_lock lock(mutex_);
  std::vector<Mark> all{{&first_, first_.last_ticket()}};
  for (Extra& extra : extras_) all.push_back({&extra.queue, extra.queue.last_ticket()});
  return all;
}

void Queues::finish() noexcept {
  for (const auto [queue, ticket] : marks()) queue->has_finished(ticket, CUBIST_WAIT_FOREVER);
}

}  // namespace cubist::runtime
