#include "ir/messages.hpp"

#include "ir/builder.hpp"

#include <fmt/args.h>
#include <fmt/ranges.h>

#include <utility>

namespace {

template <class T>
struct Lanes {
  std::vector<T> values;
};

}  // namespace

/// The format applies to each lane.
template <class T>
struct fmt::formatter<Lanes<T>> : formatter<T> {
  auto format(const Lanes<T>& lanes, format_context& context) const {
    const char* separator = "[";
    for (const T lane : lanes.values) {
      context.advance_to(fmt::format_to(context.out(), "{}", std::exchange(separator, ", ")));
      context.advance_to(formatter<T>::format(lane, context));
    }
    return fmt::format_to(context.out(), "]");
  }
};

namespace cubist::ir {
namespace {

constexpr std::size_t max_message_bytes = 1 << 20;

/// A width in a format can ask for gigabytes.
template <class T>
struct Bounded : std::allocator<T> {
  T* allocate(std::size_t count) {
    if (count > max_message_bytes) throw fmt::format_error("the text is too long");
    return std::allocator<T>::allocate(count);
  }
};

using Store = fmt::dynamic_format_arg_store<fmt::format_context>;

/// Takes the value's words off the front.
void add_value(Store& store, Message::DeviceValue value, std::span<const u32>& words) {
  const Type type = value.type;
  const auto add = [&](const auto& read) {
    Lanes<decltype(read(0))> lanes;
    const std::size_t step = type.bits() == 64 ? 2 : 1;
    for (u32 lane = 0; lane < type.lanes; ++lane, words = words.subspan(step)) {
      lanes.values.push_back(read(step == 2 ? words[0] | u64{words[1]} << 32 : words[0]));
    }
    const decltype(read(0)) first = lanes.values[0];
    value.is_vector ? store.push_back(lanes) : store.push_back(first);
  };
  if (type.is_bool()) return add([](u64 bits) { return bits != 0; });
  if (type.is_signed()) return add([&](u64 bits) { return type.extend(bits & type.mask()); });
  if (type.is_integer()) return add([](u64 bits) { return bits; });
  if (type.bits() == 64) return add([&](u64 bits) { return float_value(type, bits); });
  add([&](u64 bits) { return static_cast<float>(float_value(type, bits)); });
}

}  // namespace

u32 Message::word_count() const {
  u32 count = assertion.empty() ? 0 : 4;
  for (const Argument& argument : arguments) {
    if (const auto* value = std::get_if<DeviceValue>(&argument))
      count += value->type.lanes * (value->type.bits() == 64 ? 2U : 1U);
  }
  return count;
}

std::string Message::fault() const {
  if (word_count() >= max_record_words) {
    return fmt::format("this message has more than {} words of values; split it",
                       max_record_words - 1);
  }
  try {
    to_text(std::vector<u32>(word_count()));
    return "";
  } catch (const fmt::format_error& error) {
    return fmt::format("the format \"{}\" does not suit its {} arguments: {}", format,
                       arguments.size(), error.what());
  }
}

std::string Message::to_text(std::span<const u32> words) const {
  std::string start;
  if (!assertion.empty()) {
    start = fmt::format("{} in unit {} of cube ({}){}", assertion, words[0],
                        fmt::join(words.subspan(1, 3), ", "), format.empty() ? "" : ": ");
    words = words.subspan(4);
  }
  Store store;
  for (const Argument& argument : arguments) {
    std::visit(
        [&]<class Held>(const Held& held) {
          if constexpr (std::is_same_v<Held, DeviceValue>) {
            add_value(store, held, words);
          } else {
            store.push_back(held);
          }
        },
        argument);
  }
  fmt::basic_memory_buffer<char, fmt::inline_buffer_size, Bounded<char>> text;
  fmt::vformat_to(fmt::appender(text), format, store);
  return start.append(text.begin(), text.end());
}

}  // namespace cubist::ir
