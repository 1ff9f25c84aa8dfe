// `print` and `Assert` become ordinary writes to the log: see messages.hpp.
#include <cubist/lang/print.hpp>
#include <cubist/lang/topology.hpp>

#include "lang/tracer.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cubist::lang::detail {
namespace {

using ir::Value;
using ir::Values;

/// One call's message, and the words that a unit writes for it.
class Record {
 public:
  /// `address_field` is the place in LogArgument of the memory that it goes to.
  Record(Tracer& tracer, std::string format, u64 address_field)
      : tracer_(tracer), out_(tracer.out), log_(ir::round_up(tracer.signature.argument_bytes, 8)) {
    message.format = std::move(format);
    out_.kernel.argument_bytes = static_cast<u32>(log_ + sizeof(LogArgument));
    const auto offset = static_cast<u32>(log_ + address_field);
    std::vector<ir::Root>& roots = out_.kernel.roots;
    const auto found = std::ranges::find_if(roots, [&](const ir::Root& other) {
      return other.space == ir::Space::global && other.offset == offset;
    });
    const auto root = static_cast<u64>(found - roots.begin());
    if (root == roots.size())
      out_.kernel.add_root({.align = 4, .offset = offset, .is_unaliased = true});
    place_ = {root, 4, 0, 4};
    words.push_back(number(tracer.messages.size()));
  }

  /// For a page that several kernels share.
  void count_from_first_message() {
    const Value first =
        out_.emit(Opcode::argument, Scalar::u32, {}, {log_ + offsetof(LogArgument, first_message)});
    words[0] = out_.with(Opcode::add, first, tracer_.messages.size());
  }

  Message message;
  Values words;

  /// Ends the message, and checks its format now, where the line is known.
  void finish(std::initializer_list<Printable> arguments) {
    for (const Printable& argument : arguments) message.arguments.push_back(add(argument));
    if (words.size() > max_record_words) {
      tracer_.refuse(fmt::format("this message has more than {} words of values; split it",
                                 max_record_words - 1));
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
  /// The place of the LogArgument in the argument block.
  u64 log_;
  ir::Attributes place_{};
};

}  // namespace

void print_message(Text format, std::initializer_list<Printable> arguments, bool ends_line) {
  Tracer& tracer = Tracer::at(format.where);
  ir::Builder& out = tracer.out;
  Record record(tracer, std::string(format.text) + (ends_line ? "\n" : ""),
                offsetof(LogArgument, prints_address));
  record.count_from_first_message();
  record.finish(arguments);

  // Once the log is full its counter stops, so that it never wraps.
  const u32 room = print_layout::last_start;
  const Value is_open =
      out.with(Opcode::le, record.atomic(Opcode::atomic_load, print_layout::used), room);
  out.emit_if(is_open, out.region([&] {
    const Value start =
        record.atomic(Opcode::atomic_add, print_layout::used, {record.number(record.words.size())});
    const Value has_room = out.with(Opcode::le, start, room);
    out.emit_if(has_room, out.region([&] {
      record.write_from(out.with(Opcode::add, start, print_layout::records));
    }));
  }));
}

void assert_that(Operand<bool> condition, std::string_view format,
                 std::initializer_list<Printable> arguments) {
  const Where where = condition.where;
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  Record record(tracer, std::string(format), offsetof(LogArgument, failure_address));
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
        record.atomic(Opcode::atomic_exchange, failure_layout::has_failed, {record.number(1)});
    const Value is_first = out.with(Opcode::eq, before, 0);
    out.emit_if(is_first,
                out.region([&] { record.write_from(record.number(failure_layout::record)); }));
  }));
  out.emit_effect(Opcode::terminate_if, {fails});
  tracer.failed_assertions.push_back(fails);
}

}  // namespace cubist::lang::detail
