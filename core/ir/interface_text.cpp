#include "ir/interface_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace cubist::ir {
namespace {

template <class T>
using Named = std::pair<std::string_view, T*>;

// These lists serve both printing and parsing.

template <class AnyInterface>
auto flags_in(AnyInterface& interface) {
  auto& narrow = interface.narrow_forms;
  return std::to_array<Named<std::remove_reference_t<decltype((interface.is_large))>>>(
      {{"units", &interface.counts_units},
       {"unchecked", &interface.is_unchecked},
       {"large", &interface.is_large},
       {"f32_subnormals", &interface.needs_f32_subnormals},
       {"f64_subnormals", &interface.needs_f64_subnormals},
       {"narrow_absolute_pos", &narrow.absolute_pos},
       {"narrow_absolute_pos_x", &narrow.absolute_pos_axis.at(0)},
       {"narrow_absolute_pos_y", &narrow.absolute_pos_axis.at(1)},
       {"narrow_absolute_pos_z", &narrow.absolute_pos_axis.at(2)},
       {"narrow_cube_pos", &narrow.cube_pos},
       {"narrow_cube_count", &narrow.cube_count}});
}

using RegularityFlags = std::array<bool, 3>;

auto flags_in(Parameter& parameter, RegularityFlags& regularity) {
  TensorKind& tensor = parameter.tensor;
  return std::to_array<Named<bool>>({{"read_only", &parameter.is_read_only},
                                     {"regular", &regularity.at(0)},
                                     {"transposed", &regularity.at(1)},
                                     {"whole_rows", &regularity.at(2)},
                                     {"contiguous", &tensor.is_contiguous},
                                     {"unit_stride", &tensor.has_unit_stride},
                                     {"wide", &tensor.is_wide},
                                     {"huge_count", &tensor.has_huge_count}});
}

auto numbers_in(Parameter& parameter) {
  TensorKind& tensor = parameter.tensor;
  return std::to_array<Named<u8>>({{"align", &parameter.align},
                                   {"rank", &tensor.rank},
                                   {"runs", &tensor.run_count},
                                   {"huge_extents", &tensor.huge_extents},
                                   {"huge_strides", &tensor.huge_strides}});
}

/// By the alternatives of Message::Argument, after the device's values.
constexpr std::array<std::string_view, 6> host_argument_names{"i64",      "u64",  "f32_bits",
                                                              "f64_bits", "bool", "text"};

std::string text_of(const auto& flags) {
  std::string text;
  for (const auto& [name, flag] : flags) {
    if (*flag) text.append(" ").append(name);
  }
  return text;
}

std::string text_of(const Message::Argument& argument) {
  const auto host_text = []<class Held>(const Held& held) -> std::string {
    if constexpr (std::is_same_v<Held, std::string>) {
      return quoted(held);
    } else if constexpr (std::is_floating_point_v<Held>) {
      return fmt::format("{:#x}",
                         std::bit_cast<std::conditional_t<sizeof held == 4, u32, u64>>(held));
    } else if constexpr (std::is_integral_v<Held>) {
      return fmt::format("{:d}", held);
    } else {
      return to_string(held.type);
    }
  };
  const auto* value = std::get_if<Message::DeviceValue>(&argument);
  const std::string_view name = value == nullptr   ? host_argument_names.at(argument.index() - 1)
                                : value->is_vector ? "vector"
                                                   : "scalar";
  return fmt::format(" {}={}", name, std::visit(host_text, argument));
}

bool accept_flag(Scanner& in, const auto& flags) {
  return std::ranges::any_of(
      flags, [&](const auto& flag) { return in.accept(flag.first) && (*flag.second = true); });
}

/// The position of the next word in a list, which it must be in.
std::size_t take_one_of(Scanner& in, const auto& names, std::string_view what) {
  const auto found = std::ranges::find(names, in.peek());
  if (found == names.end()) in.expected(what);
  in.take();
  return static_cast<std::size_t>(found - names.begin());
}

void parse_parameter(Scanner& in, Interface& interface) {
  const auto index = static_cast<u32>(interface.parameters.size());
  if (index == max_parameters)
    in.refuse(fmt::format("a kernel has at most {} parameters", max_parameters));
  in.expect_index(index);
  Parameter& parameter = interface.parameters.emplace_back();
  parameter.kind = static_cast<ParameterKind>(
      take_one_of(in, parameter_kind_names, "scalar, divisor, slice, tensor or tensor_map"));
  Type type = Scalar::u8;
  if (!in.accept_number("struct", parameter.struct_size)) {
    parameter.is_vector = in.accept("vector");
    type = in.type();
  }
  parameter.scalar = type.scalar;
  parameter.width = static_cast<u8>(type.lanes);
  parameter.is_vector |= type.is_vector();
  const auto accept_number = [&](const Named<u8>& number) {
    return in.accept_number(number.first, *number.second);
  };
  RegularityFlags regularity{};
  while (in.peek() != "\n") {
    if (u32 width = 0; in.accept_number("narrow_length", width)) {
      interface.narrow_forms.lengths[index] = width;
    } else if (!accept_flag(in, flags_in(parameter, regularity)) &&
               !std::ranges::any_of(numbers_in(parameter), accept_number)) {
      in.expected("a property of a parameter, such as read_only or rank");
    }
  }
  parameter.regularity = {regularity[0], regularity[1], regularity[2], 0};
  in.end_line();
}

Message::Argument parse_argument(Scanner& in) {
  if (const bool is_vector = in.accept("vector"); is_vector || in.accept("scalar")) {
    in.expect("=");
    const Type type = in.type();
    if (type.is_small_float() || (type.is_vector() && !is_vector))
      in.refuse("a message takes no value of this type");
    return Message::DeviceValue{type, is_vector};
  }
  const std::size_t kind = take_one_of(in, host_argument_names, "an argument, such as scalar=f32");
  in.expect("=");
  switch (kind) {
    case 0: return in.number<i64>();
    case 1: return in.number<u64>();
    case 2: return std::bit_cast<float>(in.number<u32>());
    case 3: return std::bit_cast<double>(in.number<u64>());
    case 4: return in.number<u8>() != 0;
    default: return in.string();
  }
}

Message parse_message(Scanner& in) {
  Message message{.format = in.string()};
  if (in.accept("assertion")) {
    in.expect("=");
    message.assertion = in.string();
  }
  while (in.peek() != "\n") message.arguments.push_back(parse_argument(in));
  in.end_line();
  return message;
}

bool has_axis(Part part) {
  using enum Part;
  return std::ranges::count(std::array{multiplier, first_shift, second_shift, extent, stride,
                                       run_stride, run_length, cube_count, first_cube},
                            part) != 0;
}

}  // namespace

std::string print_interface(const Interface& interface) {
  std::string text = text_of(flags_in(interface)) + "\n";
  for (u32 index = 0; Parameter parameter : interface.parameters) {
    text += fmt::format("parameter {}: {} ", index,
                        parameter_kind_names.at(static_cast<u8>(parameter.kind)));
    if (parameter.is_vector && parameter.width == 1) text += "vector ";
    text += parameter.struct_size != 0 ? fmt::format("struct={}", parameter.struct_size)
                                       : to_string(parameter.element());
    for (const auto& [name, number] : numbers_in(parameter)) {
      if (*number != 0) text += fmt::format(" {}={}", name, *number);
    }
    const auto& lengths = interface.narrow_forms.lengths;
    if (const auto found = lengths.find(index++); found != lengths.end())
      text += fmt::format(" narrow_length={}", found->second);
    const Regularity found = parameter.regularity;
    RegularityFlags regularity{found.is_regular != 0, found.is_transposed != 0,
                               found.has_whole_rows != 0};
    text += text_of(flags_in(parameter, regularity)) + "\n";
  }
  for (u32 index = 0; const Message& message : interface.messages) {
    text += fmt::format("message {}: {}", index++, quoted(message.format));
    if (!message.assertion.empty()) text += " assertion=" + quoted(message.assertion);
    for (const Message::Argument& argument : message.arguments) text += text_of(argument);
    text += "\n";
  }
  return text;
}

Interface parse_interface(Scanner& in) {
  Interface interface;
  while (accept_flag(in, flags_in(interface))) {
  }
  in.end_line();
  while (in.accept("parameter")) parse_parameter(in, interface);
  while (in.accept("message")) {
    in.expect_index(interface.messages.size());
    interface.messages.push_back(parse_message(in));
  }
  return interface;
}

std::string to_string(Field field) {
  const std::string owner = field.is_of_grid()  ? "grid"
                            : field.is_of_log() ? "log"
                                                : fmt::to_string(field.parameter);
  const std::string text = fmt::format("{}.{}", owner, part_names.at(static_cast<u8>(field.part)));
  return has_axis(field.part) ? fmt::format("{}.{}", text, field.axis) : text;
}

Field parse_field(Scanner& in) {
  std::string_view rest = in.peek();
  const auto next = [&] {
    const std::string_view piece = rest.substr(0, rest.find('.'));
    rest.remove_prefix(std::min(rest.size(), piece.size() + 1));
    return piece;
  };
  const u16 parameter = Scanner::to_number<u16>(next(), 10).value_or(0);
  const auto part = std::ranges::find(part_names, next()) - part_names.begin();
  const Field field{parameter, static_cast<Part>(part),
                    Scanner::to_number<u8>(next(), 10).value_or(0)};
  const bool is_known = part != std::ssize(part_names) && to_string(field) == in.peek();
  if (!is_known) in.expected("a field, such as 0.length or grid.cube_count.0");
  in.take();
  return field;
}

}  // namespace cubist::ir
