#include "ir/builder.hpp"
#include "ir/interface_text.hpp"
#include "ir/text.hpp"

#include <fmt/ranges.h>

#include <cmath>
#include <iterator>

namespace cubist::ir {
namespace {

std::string constant_text(Type type, u64 bits) {
  if (type.is_bool()) return bits != 0 ? "true" : "false";
  if (type.is_signed()) return fmt::to_string(type.extend(bits));
  if (type.is_integer()) return fmt::to_string(bits);
  if (type.is_small_float()) return fmt::format("{:#x}", bits);
  const double value = float_value(type, bits);
  if (std::isnan(value)) return fmt::format("{:#x}", bits);
  return type.bits() == 32 ? fmt::to_string(static_cast<float>(value)) : fmt::to_string(value);
}

class Printer {
 public:
  Printer(const Kernel& kernel, bool with_locations)
      : kernel_(kernel), with_locations_(with_locations), numbers_(kernel.types.size()) {}

  std::string run() {
    const Dim3 cube = kernel_.cube_dim;
    write("cubist-ir {}\nkernel {} cube={},{},{}", kernel_.interface ? text_version : 1,
          quoted(kernel_.name), cube.x, cube.y, cube.z);
    if (const Dim3 cluster = kernel_.cluster_dim; cluster != Dim3()) {
      write(" cluster={},{},{}", cluster.x, cluster.y, cluster.z);
    }
    attribute("plane", kernel_.plane_dim);
    attribute("arguments", kernel_.argument_bytes);
    for (const std::string_view feature : names_of_features(kernel_.features))
      write(" needs={}", feature);
    write("{}", kernel_.interface ? print_interface(*kernel_.interface) : "\n");
    for (std::size_t i = 0; i < kernel_.roots.size(); ++i) root(i, kernel_.roots[i]);
    for (std::size_t i = 0; i < kernel_.variables.size(); ++i) {
      write("variable {}: {}\n", i, to_string(kernel_.variables[i]));
    }
    region(kernel_.body, 0);
    write("\n");
    return std::move(text_);
  }

 private:
  template <class... Args>
  void write(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(std::back_inserter(text_), format, std::forward<Args>(args)...);
  }

  void attribute(std::string_view name, u64 value) {
    if (value != 0) write(" {}={}", name, value);
  }

  void root(std::size_t index, const Root& root) {
    write("root {}: {}", index, to_string(root.space));
    attribute("size", root.size);
    attribute("align", root.align);
    attribute("offset", root.offset);
    if (root.address) write(" address={}", to_string(*root.address));
    if (root.is_read_only) write(" read_only");
    if (root.is_unaliased) write(" unaliased");
    if (!root.data.empty()) write(" data=\"{:02x}\"", fmt::join(root.data, ""));
    write("\n");
  }

  void define(const Values& values) {
    for (const Value& value : values) {
      numbers_[value] = next_number_++;
      write("{}%{}: {}", &value == values.data() ? "" : ", ", numbers_[value],
            to_string(kernel_.types[value]));
    }
  }

  void use(const Values& values) {
    for (const Value& value : values) {
      write("{} %{}", &value == values.data() ? "" : ",", numbers_[value]);
    }
  }

  void region(const Region& region, u32 indent) {
    if (!region.parameters.empty()) {
      write("(");
      define(region.parameters);
      write(") ");
    }
    write("{{\n");
    for (const Op& inner : region.ops) op(inner, indent + 2);
    if (!region.yields.empty()) {
      write("{:{}}yield", "", indent + 2);
      use(region.yields);
      write("\n");
    }
    write("{:{}}}}", "", indent);
  }

  void op(const Op& op, u32 indent) {
    write("{:{}}", "", indent);
    define(op.results);
    write("{}{}", op.results.empty() ? "" : " = ", info(op.code).name);
    use(op.operands);
    attributes(op);
    if (with_locations_ && op.location.line != 0) {
      write(" at {}:{}", quoted(op.location.file), op.location.line);
    }
    for (const Region& inner : op.regions) {
      const bool is_else = &inner != op.regions.data();
      if (is_else && inner.ops.empty() && inner.yields.empty()) break;
      write("{}", is_else ? " else " : " ");
      region(inner, indent);
    }
    write("\n");
  }

  void attributes(const Op& op) {
    if (op.code == Opcode::constant) {
      write(" {}", constant_text(kernel_.types[op.result()], op.attribute("bits")));
      return;
    }
    if (op.code == CoreOp::parameter)
      return write(" {}", to_string(Field::from(op.attribute("field"))));
    // The first attribute says what the op is about, so it is shown even when it is 0.
    const auto& names = attribute_names(op.code);
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (sdk::is_tile_op(op.code) && op.attributes[i] >> CUBIST_AXIS_BITS != 0) {
        write(" {}={:#x}", names[i], op.attributes[i]);  // so that the fields of a form show
      } else if ((i == 0 && op.code != Opcode::loop) || op.attributes[i] != 0) {
        write(" {}={}", names[i], op.attributes[i]);
      }
    }
    if (op.precision == Precision::strict) write(" strict");
    if (op.precision == Precision::fast) write(" fast");
    if (op.code == Opcode::ptx) write(" {}", quoted(op.text));
  }

  const Kernel& kernel_;
  bool with_locations_;
  std::vector<u32> numbers_;
  u32 next_number_ = 0;
  std::string text_;
};

}  // namespace

std::string print(const Kernel& kernel, bool with_locations) {
  return Printer(kernel, with_locations).run();
}

}  // namespace cubist::ir
