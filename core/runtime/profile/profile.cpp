#include "runtime/profile/profile.hpp"

#include "ir/fail.hpp"
#include "runtime/os/process.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <chrono>

namespace cubist::runtime {
namespace {

/// About what a viewer still opens.
constexpr std::size_t most_spans = 1'000'000;

}  // namespace

Profile* Profile::find() {
  static const i64 owner = process_id();
  static Profile* const profile = []() -> Profile* {
    const auto path = environment("CUBIST_PROFILE");
    if (!path) return nullptr;
    auto* made = new Profile(boost::replace_all_copy(*path, "%p", std::to_string(owner)));
    // Before any device registers its own handler, so that this runs after them.
    std::atexit([] {
      if (process_id() != owner) return;
      const std::scoped_lock lock(profile->mutex_);
      profile->write_trace();
      profile->print_table();
    });
    return made;
  }();
  return profile;
}

Profile::Profile(std::string path) : path_(std::move(path)), file_(path_) {
  if (file_) return;
  fail(ErrorCode::invalid_config, "CUBIST_PROFILE: {} cannot be written ({}); name another file",
       path_, std::generic_category().message(errno));
}

double Profile::now() {
  const auto time = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::micro>(time).count();
}

void Profile::add(Span span) {
  const std::scoped_lock lock(mutex_);
  Total& total = totals_[{span.category, span.name}];
  total.least = total.count++ == 0 ? span.microseconds : std::min(total.least, span.microseconds);
  total.most = std::max(total.most, span.microseconds);
  total.microseconds += span.microseconds;
  if (spans_.size() == most_spans) {
    ++dropped_;
  } else {
    spans_.push_back(std::move(span));
  }
}

void Profile::add_on_host(std::string name, std::string_view category, double start) {
  add({std::move(name), category, fmt::format("thread {}", thread_id()), start, now() - start});
}

void Profile::write_trace() {
  using Json = nlohmann::json;
  const char* separator = "\n";
  const auto write = [&](const Json& event) {
    file_ << std::exchange(separator, ",\n")
          << event.dump(-1, ' ', false, Json::error_handler_t::replace);
  };
  std::map<std::string, std::size_t> tracks;
  file_ << R"({"traceEvents": [)";
  for (const Span& span : spans_) {
    const auto [track, is_new] = tracks.emplace(span.track, tracks.size() + 1);
    Json event{{"pid", process_id()}, {"tid", track->second}};
    if (is_new) {
      event.update({{"ph", "M"}, {"name", "thread_name"}, {"args", {{"name", span.track}}}});
      write(event);
      event.erase("args");
    }
    event.update({{"ph", "X"},
                  {"name", span.name},
                  {"cat", span.category},
                  {"ts", span.start},
                  {"dur", span.microseconds}});
    if (span.bytes != 0) event["args"] = {{"bytes", span.bytes}};
    write(event);
  }
  file_ << "\n]}\n" << std::flush;
}

void Profile::print_table() const {
  std::vector rows(totals_.begin(), totals_.end());
  std::vector<const decltype(rows)::value_type*> sorted;
  for (const auto& row : rows) sorted.push_back(&row);
  std::ranges::sort(sorted, std::greater(), [](const auto* row) {
    return std::tuple(row->first.first == "kernel", row->second.microseconds, row);
  });
  std::string text = fmt::format("{:8}{:>9}{:>13}{:>12}{:>12}{:>12}  {}\n", "KIND", "COUNT",
                                 "TOTAL (ms)", "MEAN (us)", "MIN (us)", "MAX (us)", "NAME");
  for (const auto* row : sorted) {
    const auto& [key, total] = *row;
    text += fmt::format("{:8}{:9}{:13.3f}{:12.1f}{:12.1f}{:12.1f}  {}\n", key.first, total.count,
                        total.microseconds / 1000,
                        total.microseconds / static_cast<double>(total.count), total.least,
                        total.most, key.second);
  }
  text += file_ ? fmt::format("cubist: the trace is in {}\n", path_)
                : fmt::format("cubist: writing the trace to {} failed; is the disk full?\n", path_);
  if (dropped_ != 0) text += fmt::format("cubist: it lacks the last {} events\n", dropped_);
  std::fputs(text.c_str(), stderr);
}

}  // namespace cubist::runtime
