#include "emit.hpp"

#include <charconv>

namespace cubist::cuda {

using namespace sdk;

void emit_assembly(Frame& frame, const Op& op) {
  std::string text;
  for (std::string_view rest = op.text; !rest.empty();) {
    const bool is_mark = rest.starts_with('%');
    std::uint32_t number = 0;
    const auto [end, error] = std::from_chars(rest.data() + 1, rest.data() + rest.size(), number);
    if (is_mark && error == std::errc()) {
      text += frame[number < op.result_count ? op.results[number]
                                             : op.operands[number - op.result_count]];
      rest.remove_prefix(static_cast<std::size_t>(end - rest.data()));
    } else {
      text += rest.front();
      rest.remove_prefix(rest.starts_with("%%") ? 2 : 1);
    }
  }
  frame.block(text);
}

}  // namespace cubist::cuda
