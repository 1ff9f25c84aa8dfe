#include "opt/passes.hpp"

#include <algorithm>
#include <map>

namespace cubist::opt {
namespace {

using namespace ir;

struct Array {
  struct Element {
    Type type;
    u32 variable = 0;
  };
  /// By byte offset.
  std::map<u64, Element> elements;
  bool can_split = true;
};

bool elements_overlap(const Array& array) {
  return std::ranges::adjacent_find(array.elements, [](const auto& low, const auto& high) {
           return low.first + low.second.type.bytes() > high.first;
         }) != array.elements.end();
}

}  // namespace

bool split_local_arrays(Kernel& kernel) {
  const auto constants = find_constants(kernel);
  const auto is_local = [&](const Op& op) {
    return is_access(op.code) && kernel.roots[op.root()].space == Space::local;
  };
  const auto byte_offset = [&](const Op& op) {
    return constants[op.operands[0]].value_or(0) * op.stride() + op.offset();
  };

  std::map<u64, Array> arrays;
  walk(kernel.body, [&](const Op& op) {
    if (!is_local(op)) return;
    Array& array = arrays[op.root()];
    const Type type = type_of(kernel, op).value_or(Type());
    const auto element = array.elements.emplace(byte_offset(op), Array::Element{type}).first;
    const bool is_plain = op.code == Opcode::load || op.code == Opcode::store;
    array.can_split &= is_plain && constants[op.operands[0]] && element->second.type == type;
  });
  std::erase_if(arrays, [](const auto& entry) {
    return !entry.second.can_split || elements_overlap(entry.second);
  });

  for (auto& [root, array] : arrays) {
    for (auto& [offset, element] : array.elements) {
      element.variable = kernel.add_variable(element.type);
    }
  }
  walk(kernel.body, [&](Op& op) {
    if (!is_local(op) || !arrays.contains(op.root())) return;
    op.attributes = {arrays[op.root()].elements[byte_offset(op)].variable};
    op.code = op.code == Opcode::load ? Opcode::get : Opcode::set;
    op.operands.erase(op.operands.begin());
  });
  return !arrays.empty();
}

}  // namespace cubist::opt
