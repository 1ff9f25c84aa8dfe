#include "ir/fail.hpp"
#include "ir/interface_text.hpp"
#include "ir/text.hpp"
#include "ir/verify.hpp"

#include <algorithm>
#include <bit>
#include <memory_resource>
#include <unordered_map>

namespace cubist::ir {
namespace {

class Parser {
 public:
  /// `blank` keeps the name of the file.
  Parser(Scanner& in, Kernel blank) : kernel_(std::move(blank)), in_(in) {}

  Kernel run() {
    header();
    while (in_.accept("root")) root();
    while (in_.accept("variable")) {
      in_.expect_index(kernel_.variables.size());
      kernel_.add_variable(in_.type());
      in_.end_line();
    }
    kernel_.body = region(1);
    if (!in_.peek().empty()) in_.end_line();
    return std::move(kernel_);
  }

 private:
  bool sizes(std::string_view name, Dim3& value) {
    if (!in_.accept_number(name, value.x)) return false;
    if (in_.accept(",")) value.y = in_.number<u32>();
    if (in_.accept(",")) value.z = in_.number<u32>();
    return true;
  }

  void header() {
    if (!in_.accept("cubist-ir")) in_.expected("IR text, which starts with `cubist-ir`");
    const auto version = in_.number<u32>();
    if (version == 0 || version > text_version) {
      in_.refuse(
          fmt::format("this is IR text of version {}, and this Cubist reads versions up to {}; "
                      "use a Cubist as new as the one that wrote it",
                      version, text_version));
    }
    in_.end_line();
    in_.expect("kernel");
    kernel_.name = in_.string();
    if (!sizes("cube", kernel_.cube_dim)) in_.expected("`cube=`");
    sizes("cluster", kernel_.cluster_dim);
    while (in_.accept_number("plane", kernel_.plane_dim) ||
           in_.accept_number("arguments", kernel_.argument_bytes)) {
    }
    while (in_.accept("needs")) {
      in_.expect("=");
      const auto* found = std::ranges::find(feature_names, in_.peek(),
                                            [](const auto& entry) { return entry.first; });
      if (found == feature_names.end()) in_.expected("a feature");
      in_.take();
      kernel_.features |= static_cast<u64>(found->second);
    }
    if (version == 1) return in_.end_line();
    kernel_.interface = parse_interface(in_);
  }

  Space space() {
    for (const Space space : {Space::global, Space::shared, Space::local, Space::constant}) {
      if (in_.accept(to_string(space))) return space;
    }
    in_.expected("global, shared, local or constant");
  }

  void root() {
    in_.expect_index(kernel_.roots.size());
    Root root{.space = space()};
    while (in_.peek() != "\n") {
      if (in_.accept("read_only")) {
        root.is_read_only = true;
      } else if (in_.accept("unaliased")) {
        root.is_unaliased = true;
      } else if (in_.accept("address")) {
        in_.expect("=");
        root.address = parse_field(in_);
      } else if (in_.accept("data")) {
        root.data = bytes();
      } else if (!in_.accept_number("size", root.size) && !in_.accept_number("align", root.align) &&
                 !in_.accept_number("offset", root.offset)) {
        in_.expected("size, align, offset, address, read_only, unaliased or data");
      }
    }
    in_.end_line();
    kernel_.add_root(std::move(root));
  }

  std::vector<u8> bytes() {
    in_.expect("=");
    const std::string digits = in_.string();
    std::vector<u8> bytes;
    for (std::size_t i = 0; i < digits.size(); i += 2) {
      const auto byte = Scanner::to_number<u8>(std::string_view(digits).substr(i, 2), 16);
      if (!byte || digits.size() % 2 != 0) in_.refuse("data is two hexadecimal digits a byte");
      bytes.push_back(*byte);
    }
    return bytes;
  }

  Values definitions() {
    Values values;
    do {
      if (!in_.peek().starts_with('%')) in_.expected("a value's name");
      const std::string_view name = in_.take();
      in_.expect(":");
      values.push_back(kernel_.add_value(in_.type()));
      if (!names_.emplace(name, values.back()).second) {
        in_.refuse(fmt::format("{} is defined twice", name));
      }
    } while (in_.accept(","));
    return values;
  }

  Values uses() {
    Values values;
    if (!in_.peek().starts_with('%')) return values;
    do {
      const auto found = names_.find(in_.peek());
      if (found == names_.end()) in_.expected("a value that has been defined");
      in_.take();
      values.push_back(found->second);
    } while (in_.accept(","));
    return values;
  }

  Region region(u32 depth) {
    if (depth > max_depth) refuse_depth(in_.location());
    Region region;
    if (in_.accept("(")) {
      region.parameters = definitions();
      in_.expect(")");
    }
    in_.expect("{");
    if (in_.accept("}")) return region;
    in_.end_line();
    while (in_.peek() != "}" && in_.peek() != "yield") region.ops.push_back(op(depth));
    if (in_.accept("yield")) {
      region.yields = uses();
      in_.end_line();
    }
    in_.expect("}");
    return region;
  }

  Op op(u32 depth) {
    Op op{.location = in_.location()};
    if (++op_count_ > max_ops) refuse_op_count(op.location);
    if (in_.peek().starts_with('%')) {
      op.results = definitions();
      in_.expect("=");
    }
    const auto* found = std::ranges::find_if(all_ops, [&](const OpInfo& row) {
      return row.name == in_.peek() && row.facts.family != Family::retired;
    });
    if (found == all_ops.end()) in_.expected("an op");
    in_.take();
    op.code = found->code;
    op.operands = uses();
    attributes(op);
    if (in_.accept("at")) {
      op.location.file = kernel_.keep(in_.string());
      in_.expect(":");
      op.location.line = in_.number<u32>();
      if (op.location.line == 0) in_.refuse("lines count from 1");
    }
    if (op.code == Opcode::if_ || op.code == Opcode::loop || op.code == CoreOp::block_map)
      op.regions.push_back(region(depth + 1));
    if (op.code == Opcode::if_) {
      op.regions.push_back(in_.accept("else") ? region(depth + 1) : Region{});
    }
    in_.end_line();
    return op;
  }

  void attributes(Op& op) {
    if (op.code == Opcode::constant && !op.results.empty()) {
      const Type type = kernel_.types[op.result()];
      const auto bits = constant_bits(type, in_.peek());
      if (!bits) in_.expected(fmt::format("a constant of type {}", to_string(type)));
      in_.take();
      op.attribute("bits") = *bits;
      return;
    }
    if (op.code == CoreOp::parameter) {
      op.attribute("field") = parse_field(in_).bits();
      return;
    }
    const auto& names = attribute_names(op.code);
    for (auto name = names.begin(); (name = std::ranges::find(names, in_.peek())) != names.end();) {
      in_.accept_number(*name, op.attributes.at(static_cast<std::size_t>(name - names.begin())));
    }
    if (in_.accept("strict")) op.precision = Precision::strict;
    if (in_.accept("fast")) op.precision = Precision::fast;
    if (op.code == Opcode::ptx) op.text = kernel_.keep(in_.string());
  }

  static std::optional<u64> constant_bits(Type type, std::string_view text) {
    if (text.starts_with("0x")) return Scanner::to_number<u64>(text.substr(2), 16);
    if (type.is_small_float()) return std::nullopt;
    if (type.is_bool()) {
      if (text == "true" || text == "false") return text == "true" ? 1 : 0;
    } else if (type.scalar == Scalar::f32) {
      const auto value = Scanner::to_number<float>(text, std::chars_format::general);
      if (value) return std::bit_cast<u32>(*value);
    } else if (type.scalar == Scalar::f64) {
      const auto value = Scanner::to_number<double>(text, std::chars_format::general);
      if (value) return std::bit_cast<u64>(*value);
    } else if (!type.is_signed()) {
      return Scanner::to_number<u64>(text, 10);
    } else if (const auto value = Scanner::to_number<i64>(text, 10)) {
      const u64 bits = static_cast<u64>(*value) & type.mask();
      if (type.extend(bits) == *value) return bits;
    }
    return std::nullopt;
  }

  Kernel kernel_;
  Scanner& in_;
  // Freed one by one, the names would leave a hole beside each op.
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::unordered_map<std::string_view, Value> names_{&arena_};
  u32 op_count_ = 0;
};

}  // namespace

std::vector<Kernel> parse_all(std::string_view text, const std::string& file, std::size_t most) {
  const Kernel blank;
  Scanner in(text, blank.keep(file));
  std::vector<Kernel> kernels;
  do {
    verify(kernels.emplace_back(Parser(in, blank).run()));
  } while (kernels.size() < most && in.peek() == "cubist-ir");
  if (!in.peek().empty()) in.expected("the end of the text");
  return kernels;
}

Kernel parse(std::string_view text, const std::string& file) {
  return std::move(parse_all(text, file, 1).front());
}

}  // namespace cubist::ir
