// Products, on cooperative matrices in a shader and on Intel's built-ins in a kernel.
#include "emit.hpp"
#include "memory.hpp"

#include <cubist/sdk/forms.hpp>
#include <cubist/sdk/guard.hpp>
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

/// One step of a matrix unit.
class Step {
 public:
  Step(Frame& frame, const cubist_matrix_shape& shape) : frame_(frame), shape_(shape) {
    frame.module.require("SPV_KHR_cooperative_matrix");
    frame.module.require(newer::has_matrices);
  }

  Matrix matrix(cubist_matrix_role role) const { return {frame_, shape_, role}; }

  Id held(cubist_matrix_role role, Values values) const {
    const Words words = frame_.ids(values);
    const bool is_doubled = role != CUBIST_ROLE_C && frame_.traits.has(Trait::doubled_factors);
    return matrix(role).made_of(is_doubled ? of_both_halves(frame_, words) : words);
  }

  Id multiply(Id a, Id b, Id c) const {
    const auto is_signed = [&](auto role) {
      return sdk::type_in(shape_, role).scalar == Scalar::i8;
    };
    const std::uint32_t signs = (is_signed(CUBIST_ROLE_A) ? newer::a_is_signed : 0) |
                                (is_signed(CUBIST_ROLE_B) ? newer::b_is_signed : 0);
    Words operands{a, b, c};
    if (signs != 0) operands.emplace_back(signs | newer::sums_are_signed);
    return frame_.emit(newer::matrix_multiply_add, matrix(CUBIST_ROLE_C).type(), operands);
  }

 private:
  Frame& frame_;
  const cubist_matrix_shape& shape_;
};

void multiply_cooperatively(Frame& frame, const cubist_matrix_shape& shape, const sdk::Op& op) {
  const Step step(frame, shape);
  const std::array<Values, 3> sides = sides_of(frame, shape, op);
  std::array<Id, 3> matrices{};
  for (const cubist_matrix_role role : {CUBIST_ROLE_A, CUBIST_ROLE_B, CUBIST_ROLE_C})
    matrices.at(role) = step.held(role, sides.at(role));
  const Id sum =
      step.multiply(matrices[CUBIST_ROLE_A], matrices[CUBIST_ROLE_B], matrices[CUBIST_ROLE_C]);
  step.matrix(CUBIST_ROLE_C).take_apart(sum, sdk::results(op));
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

/// The operands with which the driver loads or stores a matrix in a tile.
struct Place {
  Id pointer;
  Words form;
};

Place place_in(Frame& frame, Memory& memory, std::uint64_t root, std::uint64_t form, Value start,
               std::uint64_t row = 0, std::uint64_t column = 0) {
  const auto tile = sdk::form_in<cubist_tile_form>(form);
  const Type chunk(Scalar::u32, 4);
  if (tile.is_transposed != 0) std::swap(row, column);
  const sdk::Access access{static_cast<std::uint32_t>(root),
                           frame.kernel.roots()[root],
                           start,
                           1,
                           0,
                           chunk.bytes(),
                           {},
                           {}};
  return {memory.pointer(access, chunk, row * tile.pitch + column * sdk::element_of(tile).bytes()),
          {frame.number(tile.is_transposed), frame.number(tile.pitch / chunk.bytes()),
           spv::MemoryAccessMask::NonPrivatePointer}};
}

}  // namespace

void emit_matrix_product(Frame& frame, const sdk::Op& op) {
  const cubist_matrix_shape& shape = frame.target.matrix_shapes[sdk::attribute(op, "shape")];
  if ((frame.target.flags & CUBIST_TARGET_OPAQUE_MATRICES) != 0)
    throw sdk::Failure(CUBIST_UNSUPPORTED, "this device's matrices need Cubist 1.1; update it");
  (frame.is_kernel() ? multiply_by_built_in : multiply_cooperatively)(frame, shape, op);
}

void emit_tile_product(Frame& frame, Memory& memory, const sdk::Op& op) {
  const cubist_matrix_shape& shape = frame.target.matrix_shapes[sdk::attribute(op, "shape")];
  const Step step(frame, shape);
  const auto load = [&](cubist_matrix_role role, std::uint64_t row, std::uint64_t column) {
    const bool is_a = role == CUBIST_ROLE_A;
    const Place place = is_a ? place_in(frame, memory, sdk::attribute(op, "a_root"),
                                        sdk::attribute(op, "a_tile"), op.operands[2], row, column)
                             : place_in(frame, memory, sdk::attribute(op, "b_root"),
                                        sdk::attribute(op, "b_tile"), op.operands[0], row, column);
    return frame.emit(newer::matrix_load, step.matrix(role).type(),
                      Words{place.pointer} + place.form);
  };
  const auto piece = [&](Values all, cubist_matrix_role role, std::size_t number) {
    const std::size_t size = sdk::words_in(shape, role, frame.kernel->plane_dim);
    return all.subspan(number * size, size);
  };
  const std::uint64_t down = sdk::attribute(op, "rows") / shape.rows,
                      across = sdk::attribute(op, "columns") / shape.columns,
                      steps = sdk::attribute(op, "depth") / shape.depth;
  const Values given = sdk::operands(op).subspan(4), held = given.subspan(op.result_count);
  std::vector<Id> sums;
  for (std::size_t i = 0; i < down * across; ++i)
    sums.push_back(step.held(CUBIST_ROLE_C, piece(given, CUBIST_ROLE_C, i)));
  for (std::uint64_t k = 0; k < steps; ++k) {
    std::vector<Id> left;
    for (std::uint64_t i = 0; i < down; ++i) {
      left.push_back(held.empty()
                         ? load(CUBIST_ROLE_A, i * shape.rows, k * shape.depth)
                         : step.held(CUBIST_ROLE_A, piece(held, CUBIST_ROLE_A, i * steps + k)));
    }
    for (std::uint64_t j = 0; j < across; ++j) {
      const Id right = load(CUBIST_ROLE_B, k * shape.depth, j * shape.columns);
      for (std::uint64_t i = 0; i < down; ++i)
        sums[i * across + j] = step.multiply(left[i], right, sums[i * across + j]);
    }
  }
  for (std::size_t i = 0; i < sums.size(); ++i)
    step.matrix(CUBIST_ROLE_C).take_apart(sums[i], piece(sdk::results(op), CUBIST_ROLE_C, i));
}

void emit_tile_store(Frame& frame, Memory& memory, const sdk::Op& op) {
  const Step step(frame, frame.target.matrix_shapes[sdk::attribute(op, "shape")]);
  const Id sums = step.held(CUBIST_ROLE_C, sdk::operands(op).subspan(2));
  const Place place = place_in(frame, memory, sdk::attribute(op, "c_root"),
                               sdk::attribute(op, "c_tile"), op.operands[0]);
  frame.emit_effect(newer::matrix_store, Words{place.pointer, sums} + place.form);
}

}  // namespace cubist::spirv
