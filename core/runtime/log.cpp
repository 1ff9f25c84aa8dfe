#include "runtime/log.hpp"

#include "ir/fail.hpp"
#include "runtime/open_device.hpp"

#include <cstdio>

namespace cubist::runtime {

namespace layout = lang::log_layout;

u64 Log::add_messages(const std::vector<lang::Message>& messages) {
  const std::scoped_lock lock(mutex_);
  messages_.insert(messages_.end(), messages.begin(), messages.end());
  return messages_.size() - messages.size();
}

Log::Page& Log::page_for(const void* owner) {
  if (const std::scoped_lock lock(mutex_); pages_.contains(owner)) return pages_.at(owner);
  // Without the lock, since an allocation may wait, and release what others own.
  Block& memory = device_.pool().take(u64{layout::size} * sizeof(u32));
  const std::scoped_lock lock(mutex_);
  if (pages_.contains(owner)) {
    device_.pool().give_back(memory);
  } else {
    clear(device_.queues().first(), memory);
    pages_[owner].memory = &memory;
    has_pages_ = true;
  }
  return pages_.at(owner);
}

void Log::set_handler(Handler handler) {
  const std::scoped_lock lock(mutex_);
  handler_ = std::move(handler);
}

std::unique_lock<std::mutex> Log::Page::open_for(Queue& queue) {
  std::unique_lock lock(mutex);
  reader = &queue;
  return lock;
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

void Log::clear(Queue& queue, Block& memory) {
  static constexpr std::array<u32, layout::failure> zeros{};
  device_.queues().submit(queue, "clearing the log", std::array{Use{&memory.usage, true}},
                          [&](cubist_queue* own, const cubist_sink* error) {
                            return device_.calls().write(own, memory.handle, memory.offset,
                                                         zeros.data(), sizeof zeros, error);
                          });
}

std::string Log::take_text(Queue& queue, Block& memory) {
  // Gives its length.
  const auto append = [&](std::string& text, std::span<const u32> record) -> std::size_t {
    if (record[0] >= messages_.size() || messages_[record[0]].word_count >= record.size()) {
      fail(ErrorCode::kernel_fault,
           "the log of {} is damaged; look for an unchecked write outside a buffer",
           device_.info.id);
    }
    try {
      text += messages_[record[0]].to_text(record.subspan(1));
    } catch (const fmt::format_error& error) {  // a width or a precision from the device
      text += fmt::format("[cubist: the format \"{}\" failed: {}]\n", messages_[record[0]].format,
                          error.what());
    }
    return messages_[record[0]].word_count + 1;
  };
  const std::vector<u32> header = read(queue, memory, 0, layout::failure);
  const u32 used = header[layout::used];
  const std::vector<u32> prints =
      read(queue, memory, layout::prints, std::min(used, layout::size - layout::prints));
  const std::vector<u32> failure = read(queue, memory, layout::failure,
                                        header[layout::has_failed] != 0 ? layout::max_record : 0);
  if (used != 0 || !failure.empty()) clear(queue, memory);

  const std::scoped_lock for_messages(mutex_);
  if (std::string reason; !failure.empty()) {
    append(reason, failure);
    queue.report(Error(ErrorCode::kernel_fault, reason));
  }
  std::string text;
  for (std::size_t at = 0; at < used && at <= layout::last_start;) {
    at += append(text, std::span(prints).subspan(at));
  }
  if (used > layout::last_start) {
    text += "\n[cubist: the log is full, and later prints are dropped; print less between waits]\n";
  }
  return text;
}

void Log::drain(Queue& queue) {
  if (!has_pages_) return;
  for (const void* owner : std::array<const void*, 2>{this, &queue}) {
    std::unique_lock lock(mutex_);
    const auto found = pages_.find(owner);
    if (found == pages_.end() || found->second.reader != &queue) continue;
    lock.unlock();
    drain(queue, found->second);
  }
}

void Log::drain(Queue& queue, Page& page) {
  std::string text;
  if (const std::scoped_lock lock(page.mutex); page.reader == &queue) {
    text = take_text(queue, *page.memory);
    page.reader = nullptr;
  }
  std::unique_lock lock(mutex_);
  const Handler handler = handler_;
  lock.unlock();  // the handler may use the device
  if (text.empty()) return;
  if (handler) return handler(text);
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

}  // namespace cubist::runtime
