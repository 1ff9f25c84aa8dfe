#include "runtime/profile/trace_lines.hpp"

#include "ir/fail.hpp"
#include "runtime/config/words.hpp"
#include "runtime/os/process.hpp"
#include "runtime/plugins/plugin.hpp"

#include <cubist/sdk/ops.hpp>

#include <fmt/ranges.h>
#include <boost/algorithm/string.hpp>

#include <cstdio>

namespace cubist::runtime::trace {
namespace {

constexpr std::array<std::string_view, 4> topic_names{"abi", "cache", "tuning", "schedule"};

std::string in_quotes(std::string_view text) { return fmt::format("{:?}", text); }

std::string status_name(cubist_status status) {
  constexpr std::array names{"OK",          "NOT_READY", "UNSUPPORTED", "OUT_OF_MEMORY",
                             "DEVICE_LOST", "FAILED",    "KERNEL_FAULT"};
  return status < names.size() ? names.at(status) : fmt::format("status {}", status);
}

std::string type_name(cubist_type type) {
  const auto found = std::ranges::find(sdk::all_scalars, static_cast<sdk::Scalar>(type.scalar),
                                       &sdk::ScalarInfo::scalar);
  if (found == sdk::all_scalars.end()) return fmt::format("type {}", type.scalar);
  return type.lanes == 1 ? std::string(found->name) : fmt::format("{}x{}", found->name, type.lanes);
}

/// One write, so that the lines of threads do not mix.
void print_line(const std::string& text, Topic topic = Topic::abi) {
  const std::string_view name = topic_names.at(static_cast<std::size_t>(topic));
  std::fputs(fmt::format("cubist {} [{}] {}\n", name, thread_id(), text).c_str(), stderr);
}

}  // namespace

void (*watcher)(std::string_view signature) = nullptr;

bool is_on(Topic topic) {
  const std::string value = environment("CUBIST_TRACE").value_or("");
  std::vector<std::string> words;
  boost::split(words, normalized(value), boost::is_any_of(", "));
  std::erase(words, "");
  for (const std::string& word : words) {
    if (std::ranges::count(topic_names, word) != 0) continue;
    fail(ErrorCode::invalid_config,
         "CUBIST_TRACE is \"{}\"; set it to abi, cache, tuning, schedule or a list of those, or "
         "unset it",
         value);
  }
  return std::ranges::count(words, topic_names.at(static_cast<std::size_t>(topic))) != 0;
}

void note(Topic topic, const std::string& text) {
  if (is_on(topic)) print_line(text, topic);
}

Argument show(std::uint64_t number) { return {fmt::to_string(number)}; }
Argument show(const void* pointer) { return {fmt::format("{}", pointer)}; }
Argument show(const char* text) { return {in_quotes(text)}; }
Argument show(cubist_settings settings) { return show(static_cast<const void*>(settings)); }
Argument show(const cubist_target* target) { return show(target->name); }

Argument show(const cubist_op_query* op) {
  const auto code = static_cast<sdk::Opcode>(op->code);
  const std::string name =
      sdk::is_known(code) ? std::string(sdk::info(code).name) : fmt::format("op {}", op->code);
  return {fmt::format("{{{}{}{}, space={}, attributes=[{}]}}", name,
                      op->type.scalar != 0 ? " " : "",
                      op->type.scalar != 0 ? type_name(op->type) : "", op->space,
                      fmt::join(std::span(op->attributes, op->attribute_count), ", "))};
}

Argument show(const cubist_kernel* kernel) {
  return {fmt::format("{{{}, planes={}x{}, values={}, shared_bytes={}}}", in_quotes(kernel->name),
                      kernel->plane_count, kernel->plane_dim, kernel->value_count,
                      kernel->shared_bytes)};
}

Argument show(const cubist_launch* launch) {
  std::vector<std::string> ranges;
  for (const cubist_range& range : std::span(launch->ranges, launch->range_count)) {
    ranges.push_back(fmt::format("{} {} at {}+{}", range.is_written != 0 ? "writes" : "reads",
                                 range.bytes, fmt::ptr(range.memory), range.offset));
  }
  const std::span block(static_cast<const u8*>(launch->arguments), launch->argument_bytes);
  return {fmt::format("{{program={}, cube_count={}, arguments={:02x}, ranges=[{}]}}",
                      fmt::ptr(launch->program), fmt::join(launch->cube_count, "x"),
                      fmt::join(block, ""), fmt::join(ranges, ", "))};
}

Argument show(const cubist_sink* sink) {
  return {.after = [sink] { return static_cast<const Sink*>(sink->context)->text; }};
}

Argument show(std::uint64_t* result) {
  return {.after = [result] { return fmt::format("{:#x}", *result); }};
}

Lines::Lines(const std::string& signature, std::vector<Argument> arguments)
    : arguments_(std::move(arguments)) {
  boost::split(names_, signature, boost::is_any_of("(, )"), boost::token_compress_on);
  call_ = names_.front();
  names_.erase(names_.begin());
  std::vector<std::string> given;
  for (std::size_t i = 0; i < arguments_.size(); ++i) {
    if (!arguments_[i].after) given.push_back(names_.at(i) + "=" + arguments_[i].before);
  }
  print_line(fmt::format("> {}({})", call_, fmt::join(given, ", ")));
  start_ = std::chrono::steady_clock::now();
}

void Lines::end(std::optional<std::uint32_t> result) const {
  if (!result) return print_end("done");
  const std::size_t last = arguments_.size() - 1;
  if (names_.at(last) != "error") return print_end(fmt::to_string(*result));

  std::string text = status_name(*result);
  if (*result > CUBIST_NOT_READY) text += " " + in_quotes(arguments_[last].after());
  for (std::size_t i = 0; i < last && *result == CUBIST_OK; ++i) {
    if (!arguments_[i].after) continue;
    const std::string value = arguments_[i].after();
    // What went to a sink is code, and too long to show.
    const bool is_sink = names_[i] == "code" || names_[i] == "binary" || names_[i] == "text";
    text += fmt::format(", {}={}", names_[i], is_sink ? size_text(value.size()) : value);
  }
  print_end(text);
}

void Lines::print_end(const std::string& result) const {
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start_;
  print_line(fmt::format("< {}: {} ({:.1f} us)", call_, result, time.count()));
}

}  // namespace cubist::runtime::trace
