// `print` and `Assert` become ordinary writes to the log: see ir/messages.hpp.

#include "trace/tracer.hpp"

#include <fmt/format.h>

namespace cubist::detail::trace {
namespace {

using ir::Value;
using ir::Values;

/// One call's message, and the words that a unit writes for it.
class Record {
 public:
  /// `memory` is the part of the log that it goes to.
  Record(Tracer& tracer, std::string format, ir::Part memory) : tracer_(tracer), out_(tracer.out) {
    message.format = std::move(format);
    const ir::Root root{.align = 4, .address = ir::Field{.part = memory}, .is_unaliased = true};
    place_ = Place{.root = global_root(out_.kernel, root), .stride = 4, .align = 4}.attributes();
    words.push_back(number(tracer.messages.size()));
  }

  /// For a page that several kernels share.
  void count_from_first_message() {
    const Value first = read_field(out_, {.part = ir::Part::first_message}, Scalar::u32);
    words[0] = out_.with(Opcode::add, first, tracer_.messages.size());
  }

  ir::Message message;
  Values words;

  /// Ends the message, and checks its format now, where the line is known.
  void finish(std::span<const Printed> arguments) {
    for (const Printed& argument : arguments) message.arguments.push_back(add(argument));
    if (const std::string fault = message.fault(); !fault.empty()) tracer_.refuse(fault);
    tracer_.messages.push_back(message);
  }

  Value number(u64 value) { return out_.constant(Scalar::u32, value); }

  Value atomic(Opcode code, u32 index, Values operands = {}) {
    operands.insert(operands.begin(), number(index));
    return out_.emit(code, Scalar::u32, operands, place_);
  }

  void write_from(Value start) {
    for (std::size_t i = 0; i < words.size(); ++i) {
      out_.emit_effect(Opcode::store, {out_.with(Opcode::add, start, i), words[i]}, place_);
    }
  }

 private:
  ir::Message::Argument add(const Printed& argument) {
    const Literal host = argument.number;
    switch (argument.kind) {
      case Printed::Kind::text: return std::string(argument.text);
      case Printed::Kind::truth: return host.bits != 0;
      case Printed::Kind::single: return static_cast<float>(host.real);
      case Printed::Kind::number:
        if (host.is_float) return host.real;
        return host.is_negative ? ir::Message::Argument(static_cast<i64>(host.bits)) : host.bits;
      default: return add_value(argument.value, argument.kind == Printed::Kind::vector);
    }
  }

  ir::Message::DeviceValue add_value(Handle handle, bool is_vector) {
    Value value = tracer_.read(handle);
    if (out_.type(value).is_small_float()) value = tracer_.read(cast(handle, Scalar::f32, {}));
    const ir::Type type = out_.type(value);
    if (type.bits() < 32) value = convert(out_, value, Scalar::u32);
    for (const Value word : regroup(out_, value, Scalar::u32)) words.push_back(word);
    return {type, is_vector};
  }

  Tracer& tracer_;
  ir::Builder& out_;
  ir::Attributes place_{};
};

}  // namespace

void print_message(std::string_view format, std::span<const Printed> arguments, bool ends_line,
                   Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  Record record(tracer, std::string(format) + (ends_line ? "\n" : ""), ir::Part::prints);
  record.count_from_first_message();
  record.finish(arguments);

  // Once the log is full its counter stops, so that it never wraps.
  const u32 room = ir::print_layout::last_start;
  const Value is_open =
      out.with(Opcode::le, record.atomic(Opcode::atomic_load, ir::print_layout::used), room);
  out.emit_if(is_open, out.region([&] {
    const Value start = record.atomic(Opcode::atomic_add, ir::print_layout::used,
                                      {record.number(record.words.size())});
    const Value has_room = out.with(Opcode::le, start, room);
    out.emit_if(has_room, out.region([&] {
      record.write_from(out.with(Opcode::add, start, ir::print_layout::records));
    }));
  }));
}

void assert_that(Handle condition, std::string_view format, std::span<const Printed> arguments,
                 Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  Record record(tracer, std::string(format), ir::Part::failure);
  record.message.assertion = fmt::format("{}kernel {} failed an assertion",
                                         ir::message_prefix(out.location), tracer.signature.name);
  record.words.push_back(
      tracer.read(position(Position::unit_in_cube, std::nullopt, Scalar::u32, where)));
  for (u32 axis = 0; axis < 3; ++axis) {
    record.words.push_back(tracer.read(position(Position::cube, axis, Scalar::u32, where)));
  }
  record.finish(arguments);

  const Value fails = out.emit(Opcode::not_, Scalar::bool_, {tracer.read(condition)});
  out.emit_if(fails, out.region([&] {
    const Value before =
        record.atomic(Opcode::atomic_exchange, ir::failure_layout::has_failed, {record.number(1)});
    const Value is_first = out.with(Opcode::eq, before, 0);
    out.emit_if(is_first,
                out.region([&] { record.write_from(record.number(ir::failure_layout::record)); }));
  }));
  out.emit_effect(Opcode::terminate_if, {fails});
  tracer.failed_assertions.push_back(fails);
}

}  // namespace cubist::detail::trace
