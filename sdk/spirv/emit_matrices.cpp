// `matrix_mma`, on cooperative matrices in a shader and on Intel's built-ins in a kernel.
#include "emit.hpp"

#include <cubist/sdk/shapes.hpp>

#include <algorithm>

namespace cubist::spirv {

using enum spv::Op;
using spv::Capability;

namespace {

using Values = std::span<const Value>;

/// The operands of each role.
std::array<Values, 3> sides_of(const Frame& frame, const cubist_matrix_shape& shape,
                               const sdk::Op& op) {
  std::array<Values, 3> sides;
  Values rest = sdk::operands(op);
  for (const cubist_matrix_role role : sdk::operand_roles) {
    sides.at(role) = rest.first(sdk::words_in(shape, role, frame.kernel->plane_dim));
    rest = rest.subspan(sides.at(role).size());
  }
  return sides;
}

/// The type of a cooperative matrix, which is filled and emptied by the unit's own elements.
class Matrix {
 public:
  Matrix(Frame& frame, const cubist_matrix_shape& shape, cubist_matrix_role role)
      : frame_(frame),
        per_word_(32 / sdk::type_in(shape, role).bits()),
        element_(element_type(sdk::type_in(shape, role))),
        packed_(per_word_ == 1 ? element_ : frame.module.type(OpTypeVector, {element_, per_word_})),
        type_(frame.module.type(
            newer::matrix_type,
            {element_, frame.scope(spv::Scope::Subgroup), frame.number(sdk::rows_in(shape, role)),
             frame.number(sdk::columns_in(shape, role)), frame.number(role)})) {}

  Id type() const { return type_; }

  Id made_of(const Words& words) {
    Id matrix = frame_.emit(OpUndef, type_, {});
    std::uint32_t position = 0;
    for (const Word word : words) {
      const Id own = per_word_ == 1 ? word.bits : frame_.emit(OpBitcast, packed_, {word});
      for (std::uint32_t i = 0; i < per_word_; ++i) {
        const Id element =
            per_word_ == 1 ? own : frame_.emit(OpCompositeExtract, element_, {own, i});
        matrix = frame_.emit(OpCompositeInsert, type_, {element, matrix, position++});
      }
    }
    return matrix;
  }

  void take_apart(Id matrix, Values words) {
    std::uint32_t position = 0;
    for (const Value word : words) {
      Words elements;
      while (elements.size() < per_word_) {
        elements.emplace_back(frame_.emit(OpCompositeExtract, element_, {matrix, position++}));
      }
      frame_[word] = per_word_ == 1
                         ? elements[0].bits
                         : frame_.emit(OpBitcast, Scalar::u32,
                                       {frame_.emit(OpCompositeConstruct, packed_, elements)});
    }
  }

 private:
  // Nothing computes with a narrow float here, so it needs none of the frame's float modes.
  Id element_type(Type type) {
    Module& module = frame_.module;
    if (type.scalar == Scalar::f16) {
      module.require(Capability::Float16);
      return module.type(OpTypeFloat, {16});
    }
    if (type.scalar == Scalar::bf16) {
      module.require("SPV_KHR_bfloat16");
      module.require(newer::has_bf16);
      module.require(newer::has_bf16_matrices);
      return module.type(OpTypeFloat, {16, newer::bf16_encoding});
    }
    if (type.bits() == 8) module.require(Capability::Int8);
    return frame_.exact_type(type);
  }

  Frame& frame_;
  std::uint32_t per_word_;
  Id element_, packed_, type_;
};

/// The words of this unit's like in the plane's lower half, and then those of the one in the upper.
Words of_both_halves(Frame& frame, const Words& own) {
  frame.module.require(Capability::GroupNonUniformShuffle);
  const Id half = frame.number(frame.kernel->plane_dim / 2);
  const Id is_lower = frame.emit(OpULessThan, Scalar::bool_,
                                 {frame.built_in(spv::BuiltIn::SubgroupLocalInvocationId), half});
  Words lower, upper;
  for (const Word word : own) {
    const Id other = frame.emit(OpGroupNonUniformShuffleXor, Scalar::u32,
                                {frame.scope(spv::Scope::Subgroup), word, half});
    lower.emplace_back(frame.emit(OpSelect, Scalar::u32, {is_lower, word, other}));
    upper.emplace_back(frame.emit(OpSelect, Scalar::u32, {is_lower, other, word}));
  }
  return lower + upper;
}

void multiply_cooperatively(Frame& frame, const cubist_matrix_shape& shape, const sdk::Op& op) {
  frame.module.require("SPV_KHR_cooperative_matrix");
  frame.module.require(newer::has_matrices);
  const std::array<Values, 3> sides = sides_of(frame, shape, op);
  Words operands;
  for (const cubist_matrix_role role : {CUBIST_ROLE_A, CUBIST_ROLE_B, CUBIST_ROLE_C}) {
    Words words = frame.ids(sides.at(role));
    if (role != CUBIST_ROLE_C && frame.traits.has(Trait::doubled_factors)) {
      words = of_both_halves(frame, words);
    }
    operands.emplace_back(Matrix(frame, shape, role).made_of(words));
  }
  const auto is_signed = [&](auto role) { return sdk::type_in(shape, role).scalar == Scalar::i8; };
  const std::uint32_t signs = (is_signed(CUBIST_ROLE_A) ? newer::a_is_signed : 0) |
                              (is_signed(CUBIST_ROLE_B) ? newer::b_is_signed : 0);
  if (signs != 0) operands.emplace_back(signs | newer::sums_are_signed);
  Matrix sum(frame, shape, CUBIST_ROLE_C);
  sum.take_apart(frame.emit(newer::matrix_multiply_add, sum.type(), operands), sdk::results(op));
}

/// As C++ mangles it, where each parameter is a vector of 8 with one of these letters.
std::string mangled(const std::string& name, std::string_view letters) {
  std::string whole = "_Z" + std::to_string(name.size()) + name, seen;
  for (const char letter : letters) {
    const std::size_t earlier = seen.find(letter);
    if (earlier == std::string::npos) seen += letter;
    whole += earlier == 0 ? "S_" : earlier == 1 ? "S0_" : std::string("Dv8_") + letter;
  }
  return whole;
}

/// cl_intel_subgroup_matrix_multiply_accumulate, for 8 rows.
void multiply_by_built_in(Frame& frame, const cubist_matrix_shape& shape, const sdk::Op& op) {
  const std::array<Values, 3> sides = sides_of(frame, shape, op);
  std::string name = "intel_sub_group", letters;
  Words types, operands;
  for (const cubist_matrix_role role : {CUBIST_ROLE_A, CUBIST_ROLE_B, CUBIST_ROLE_C}) {
    const Values words = sides.at(role);
    const Type own = sdk::type_in(shape, role), word = frame.kernel.type(words[0]);
    const bool is_short = words.size() == 4, is_unsigned = own.scalar == Scalar::u8;
    Id type = frame.type(Type(word.scalar, static_cast<std::uint16_t>(words.size())));
    Id vector = frame.emit(OpCompositeConstruct, type, frame.ids(words));
    if (is_short) {
      frame.module.require(Capability::Int16);
      type = frame.exact_type(Type(Scalar::u16, 8));
      vector = frame.emit(OpBitcast, type, {vector});
    }
    types.emplace_back(type);
    operands.emplace_back(vector);
    letters += word.is_float() ? 'f' : (is_short ? "st" : "ij")[is_unsigned ? 1 : 0];
    if (role != CUBIST_ROLE_C) name.append("_").append(sdk::info(own.scalar).name);
  }
  name += "_matrix_mad_k" + std::to_string(shape.depth);
  frame.module.require(Capability::Vector16);
  const Id sum_type = types.back().bits;
  const Id function = frame.module.built_in_function(mangled(name, letters), sum_type, types);
  const Id sum = frame.emit(OpFunctionCall, sum_type, Words{function} + operands);
  std::uint32_t row = 0;
  for (const Value result : sdk::results(op)) {
    frame[result] = frame.emit(OpCompositeExtract, frame.kernel.type(result), {sum, row++});
  }
}

}  // namespace

void emit_matrix_product(Frame& frame, const sdk::Op& op) {
  const cubist_matrix_shape& shape = frame.target.matrix_shapes[sdk::attribute(op, "shape")];
  (frame.is_kernel() ? multiply_by_built_in : multiply_cooperatively)(frame, shape, op);
}

}  // namespace cubist::spirv
