#include "program.hpp"

#include <fmt/ranges.h>

#include <stdexcept>

namespace cubist::reference {
namespace {

constexpr std::string_view signature = "cubist-reference " CUBIST_VERSION "\n";

/// Without padding, so that equal programs have equal bytes.
template <class T>
concept Plain = std::has_unique_object_representations_v<T>;

void write(std::string& to, const Plain auto& value) {
  to.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <class List>
  requires(!Plain<List>)
void write(std::string& to, const List& list) {
  write(to, u64{list.size()});
  for (const auto& item : list) write(to, item);
}

void require(bool holds) {
  if (!holds) throw std::runtime_error("this is not code for this plugin; compile the kernel anew");
}

void read(std::string_view& from, Plain auto& value) {
  require(from.size() >= sizeof value);
  from.copy(reinterpret_cast<char*>(&value), sizeof value);
  from.remove_prefix(sizeof value);
}

template <class List>
  requires(!Plain<List>)
void read(std::string_view& from, List& list) {
  u64 count = 0;
  read(from, count);
  require(count <= from.size());
  list.resize(count);
  for (auto& item : list) read(from, item);
}

void for_each_part(auto& program, const auto& visit) {
  visit(program.layout);
  visit(program.name);
  visit(program.constants);
  visit(program.roots);
  visit(program.instructions);
  visit(program.tile_ops);
  visit(program.listed);
  visit(program.places);
}

std::string_view name_of(const Instruction& op) {
  switch (op.step) {
    case Step::jump: return "jump";
    case Step::jump_if: return "jump_if";
    case Step::jump_unless: return "jump_unless";
    case Step::repeat: return "repeat";
    case Step::settle: return "settle";
    default: return sdk::info(op.code).name;
  }
}

}  // namespace

std::string to_text(const Program& program) {
  std::string text = fmt::format("kernel {}\n", program.name);
  u64 number = 0;
  for (const Instruction& op : program.instructions) {
    text += fmt::format("{:5}: r{} = {} r{} {} {}\n", number++, op.result, name_of(op),
                        fmt::join(op.operands, " r"), op.attributes, program.places[op.place]);
  }
  return text;
}

std::string to_bytes(const Program& program) {
  std::string bytes(signature);
  for_each_part(program, [&](const auto& part) { write(bytes, part); });
  return bytes;
}

Program from_bytes(std::string_view bytes) {
  require(bytes.starts_with(signature));
  bytes.remove_prefix(signature.size());
  Program program;
  for_each_part(program, [&](auto& part) { read(bytes, part); });
  require(bytes.empty());
  return program;
}

}  // namespace cubist::reference
