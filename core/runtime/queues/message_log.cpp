#include "runtime/queues/message_log.hpp"

#include "ir/fail.hpp"
#include "runtime/queues/work.hpp"

#include <cubist/sdk/float_environment.hpp>

#include <cstdio>
#include <cstring>

namespace cubist::runtime {
namespace {

namespace failure_layout = ir::failure_layout;
namespace print_layout = ir::print_layout;

/// The slots of many launches share a block of this size, which any one fits.
constexpr u32 slot_block_words = 2048;

}  // namespace

Log::Page& Log::page_of(Queue& queue) {
  const std::scoped_lock lock(mutex_);
  return pages_[&queue];
}

void Log::set_handler(Handler handler) {
  const std::scoped_lock lock(mutex_);
  handler_ = std::move(handler);
}

Log::Memory Log::take(Queue& queue, u32 words, u32 zeros) {
  static constexpr std::array<u32, slot_block_words> cleared{};
  MemoryPool& pool = device_.pool();
  Memory memory(&pool.take(u64{words} * sizeof(u32)),
                [&pool](Block* block) { pool.give_back(*block); });
  device_.queues().submit(queue, "clearing the log", std::array{Use{&memory->usage, true}},
                          [&](cubist_queue* own, const cubist_sink* error) {
                            return device_.calls().write(own, memory->handle, memory->offset,
                                                         cleared.data(), zeros * sizeof(u32),
                                                         error);
                          });
  return memory;
}

// Memory is taken without the lock, since an allocation may wait, and release what others own.
std::unique_lock<std::mutex> Log::open(Queue& queue, Page& page, const CompiledKernel& kernel) {
  Memory prints, slots;
  for (;;) {
    std::unique_lock lock(page.mutex);
    Records& records = page.records;
    if (!records.prints) records.prints = std::exchange(prints, {});
    if (slots) {
      records.slots = std::exchange(slots, {});
      records.used_slot_words = 0;
    }
    const bool lacks_prints = kernel.prints && !records.prints;
    const bool lacks_slot =
        kernel.failure_words != 0 &&
        (!records.slots || records.used_slot_words + kernel.failure_words > slot_block_words);
    if (!lacks_prints && !lacks_slot) return lock;
    lock.unlock();
    if (lacks_prints) prints = take(queue, print_layout::size, print_layout::records);
    if (lacks_slot) slots = take(queue, slot_block_words, slot_block_words);
  }
}

void Log::launch(Queue& queue, const Work& work, bool is_muted) {
  const CompiledKernel& kernel = **work.kernel;
  Page unread;
  Page& page = is_muted ? unread : page_of(queue);
  has_pages_ = true;
  const std::unique_lock lock = open(queue, page, kernel);
  Records& records = page.records;

  cubist_launch launch = work.launch;
  std::vector<cubist_range> ranges(launch.ranges, launch.ranges + launch.range_count);
  std::vector<Use> uses(work.uses.begin(), work.uses.end());
  const auto bind = [&](Block& block, u64 first_word, u64 words) {
    ranges.push_back(
        {block.handle, block.offset + first_word * sizeof(u32), words * sizeof(u32), 1});
    uses.push_back({&block.usage, true});
    return block.address + first_word * sizeof(u32);
  };
  ir::LogArguments log{};
  if (kernel.prints) {
    log.prints = bind(*records.prints, 0, print_layout::size);
    log.first_message =
        records.first_messages.try_emplace(&kernel, records.message_count).first->second;
    if (records.printers.try_emplace(log.first_message, *work.kernel).second) {
      records.message_count += kernel.messages.size();
    }
  }
  const u32 slot = records.used_slot_words;
  if (kernel.failure_words != 0) {
    log.failure = bind(*records.slots, slot, kernel.failure_words);
    records.used_slot_words += kernel.failure_words;
  }
  const u64 log_word = ir::round_up(launch.argument_bytes, sizeof(u64)) / sizeof(u64);
  std::vector<u64> arguments(log_word + sizeof log / sizeof(u64));
  std::memcpy(arguments.data(), launch.arguments, launch.argument_bytes);
  std::memcpy(&arguments[log_word], &log, sizeof log);
  launch.arguments = arguments.data();
  launch.argument_bytes = static_cast<u32>(arguments.size() * sizeof(u64));
  launch.ranges = ranges.data();
  launch.range_count = static_cast<u32>(ranges.size());

  const Mark mark = submit_work(device_, queue, {launch, uses, work.touches, work.kernel});
  records.first_ticket = std::min(records.first_ticket, mark.ticket);
  page.first_ticket = std::min(page.first_ticket.load(), mark.ticket);
  if (kernel.failure_words != 0 && !is_muted) {
    records.suspects.push_back(
        {device_.failures().note_suspect(work.touches, mark), *work.kernel, records.slots, slot});
    if (!device_.is_checker()) return;
  }
  note_work(device_, work.touches, mark, is_muted);
}

std::vector<u32> Log::read(Queue& queue, Block& memory, u32 first, u32 count) {
  std::vector<u32> words(count);
  if (count == 0) return words;
  const auto call = [&](cubist_queue* own, const cubist_sink* error) {
    return device_.calls().read(own, memory.handle, memory.offset + first * sizeof(u32),
                                words.data(), count * sizeof(u32), error);
  };
  const std::array uses{Use{&memory.usage, false}};
  queue.has_finished(device_.queues().submit(queue, "reading the log", uses, call),
                     CUBIST_WAIT_FOREVER);
  queue.require_alive();
  return words;
}

void Log::append(std::string& text, const ir::Message* message, std::span<const u32> record) const {
  if (message == nullptr || message->word_count() >= record.size()) {
    fail(ErrorCode::kernel_fault,
         "the log of {} is damaged; look for an unchecked write outside a buffer", device_.info.id);
  }
  try {
    const sdk::DefaultFloatEnvironment for_formatting;
    text += message->to_text(record.subspan(1));
  } catch (const fmt::format_error& error) {  // a width or a precision from the device
    text += fmt::format("[cubist: the format \"{}\" failed: {}]\n", message->format, error.what());
  }
}

std::string Log::read_prints(Queue& queue, const Records& records) {
  if (!records.prints) return "";
  const u32 used = read(queue, *records.prints, print_layout::used, 1)[0];
  const std::vector<u32> words = read(queue, *records.prints, print_layout::records,
                                      std::min(used, print_layout::size - print_layout::records));
  std::string text;
  for (std::size_t at = 0; at < used && at <= print_layout::last_start;) {
    const ir::Message* message = nullptr;
    if (words[at] < records.message_count) {
      const auto& [first, kernel] = *std::prev(records.printers.upper_bound(words[at]));
      message = &kernel->messages[words[at] - first];
    }
    append(text, message, std::span(words).subspan(at));
    at += message->word_count() + 1;
  }
  if (used > print_layout::last_start) {
    text += "\n[cubist: the log is full, and later prints are dropped; print less between waits]\n";
  }
  return text;
}

void Log::settle(Queue& queue, const std::vector<Suspect>& suspects) {
  std::map<u64, std::optional<Error>> verdicts;
  const Block* fetched = nullptr;
  std::vector<u32> words;
  for (const auto& [number, kernel, memory, offset] : suspects) {
    std::optional<Error>& verdict = verdicts[number];
    try {
      if (memory.get() != fetched) words = read(queue, *memory, 0, slot_block_words);
      fetched = memory.get();
      const auto slot = std::span(words).subspan(offset, kernel->failure_words);
      if (slot[failure_layout::has_failed] == 0) continue;
      const u32 index = slot[failure_layout::record];
      std::string reason;
      append(reason, index < kernel->messages.size() ? &kernel->messages[index] : nullptr,
             slot.subspan(failure_layout::record));
      verdict = Error(ErrorCode::kernel_fault, reason);
    } catch (const Error& error) {
      verdict = error;  // nothing shows that it passed
    }
  }
  if (!verdicts.empty()) device_.failures().settle(verdicts);
}

void Log::bound_journal() {
  if (!device_.failures().is_journal_long()) return;
  for (const Mark mark : device_.queues().marks()) drain(mark);
}

void Log::drain(Mark mark) {
  if (!has_pages_) return;
  Page& page = page_of(*mark.queue);
  if (page.first_ticket > mark.ticket) return;
  // They go after the locks, since the last use of a kernel may run the user's code.
  Records taken;
  std::string text;
  if (const std::scoped_lock reading(page.reading); page.first_ticket <= mark.ticket) {
    std::unique_lock lock(page.mutex);
    taken = std::exchange(page.records, {});
    lock.unlock();
    settle(*mark.queue, taken.suspects);
    try {
      text = read_prints(*mark.queue, taken);
    } catch (const Error& error) {
      mark.queue->report(error);
    }
    lock.lock();
    page.first_ticket = page.records.first_ticket;
  }
  if (text.empty()) return;
  std::unique_lock lock(mutex_);
  const Handler handler = handler_;
  lock.unlock();  // the handler may use the device
  if (handler) return handler(text);
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

}  // namespace cubist::runtime
