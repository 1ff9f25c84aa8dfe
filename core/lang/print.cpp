// `print` and `Assert` become ordinary writes to the log: see messages.hpp.
#include <cubist/lang/print.hpp>
#include <cubist/lang/topology.hpp>

#include "lang/tracer.hpp"

#include <fmt/format.h>

namespace cubist::lang::detail {
namespace {

using ir::Value;
using ir::Values;

/// One call's message, and the words that a unit writes for it.
class Record {
 public:
  Record(Tracer& tracer, std::string format) : tracer_(tracer), out_(tracer.out) {
    message.format = std::move(format);
    const u64 offset = ir::round_up(tracer.signature.argument_bytes, 8);
    if (!tracer.log_root) {
      out_.kernel.argument_bytes = static_cast<u32>(offset + sizeof(LogArgument));
      tracer.log_root = out_.kernel.add_root(
          {.align = 4, .offset = static_cast<u32>(offset), .is_unaliased = true});
    }
    place_ = {*tracer.log_root, 4, 0, 4};
    const Value first = out_.emit(Opcode::argument, Scalar::u32, {},
                                  {offset + offsetof(LogArgument, first_message)});
    words.push_back(out_.with(Opcode::add, first, tracer.messages.size()));
  }

  Message message;
  Values words;

  /// Ends the message, and checks its format now, where the line is known.
  void finish(std::initializer_list<Printable> arguments) {
    for (const Printable& argument : arguments) message.arguments.push_back(add(argument));
    if (words.size() > log_layout::max_record) {
      tracer_.refuse(fmt::format("this message has more than {} words of values; split it",
                                 log_layout::max_record - 1));
    }
    message.word_count = static_cast<u32>(words.size() - 1);
    try {
      message.to_text(std::vector<u32>(message.word_count));
    } catch (const fmt::format_error& error) {
      tracer_.refuse(fmt::format("the format \"{}\" does not suit its {} arguments: {}",
                                 message.format, arguments.size(), error.what()));
    }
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
  Message::Argument add(const Printable& argument) {
    const Literal host = argument.number;
    switch (argument.kind) {
      case Printable::Kind::text: return std::string(argument.text);
      case Printable::Kind::truth: return host.bits != 0;
      case Printable::Kind::single: return static_cast<float>(host.real);
      case Printable::Kind::number:
        if (host.is_float) return host.real;
        return host.is_negative ? Message::Argument(static_cast<i64>(host.bits)) : host.bits;
      default: return add_value(argument.value, argument.kind == Printable::Kind::vector);
    }
  }

  Message::DeviceValue add_value(Handle handle, bool is_vector) {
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

void print_message(Text format, std::initializer_list<Printable> arguments, bool ends_line) {
  Tracer& tracer = Tracer::at(format.where);
  ir::Builder& out = tracer.out;
  Record record(tracer, std::string(format.text) + (ends_line ? "\n" : ""));
  record.finish(arguments);

  // Once the log is full its counter stops, so that it never wraps.
  const u32 room = log_layout::last_start;
  const Value is_open =
      out.with(Opcode::le, record.atomic(Opcode::atomic_load, log_layout::used), room);
  out.emit_if(is_open, out.region([&] {
    const Value start =
        record.atomic(Opcode::atomic_add, log_layout::used, {record.number(record.words.size())});
    const Value has_room = out.with(Opcode::le, start, room);
    out.emit_if(has_room, out.region([&] {
      record.write_from(out.with(Opcode::add, start, log_layout::prints));
    }));
  }));
}

void assert_that(Operand<bool> condition, std::string_view format,
                 std::initializer_list<Printable> arguments) {
  const Where where = condition.where;
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  Record record(tracer, std::string(format));
  record.message.assertion = fmt::format("{}kernel {} failed an assertion",
                                         ir::message_prefix(out.location), tracer.signature.name);
  for (const U32& position :
       {unit_pos(where), cube_pos_x(where), cube_pos_y(where), cube_pos_z(where)}) {
    record.words.push_back(tracer.read(position.handle()));
  }
  record.finish(arguments);

  const Value fails = out.emit(Opcode::not_, Scalar::bool_, {tracer.read(condition.handle)});
  out.emit_if(fails, out.region([&] {
    const Value before =
        record.atomic(Opcode::atomic_exchange, log_layout::has_failed, {record.number(1)});
    const Value is_first = out.with(Opcode::eq, before, 0);
    out.emit_if(is_first,
                out.region([&] { record.write_from(record.number(log_layout::failure)); }));
  }));
  out.emit_effect(Opcode::terminate_if, {fails});
  tracer.failed_assertions.push_back(fails);
}

}  // namespace cubist::lang::detail
