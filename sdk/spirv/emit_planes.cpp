#include "emit.hpp"

namespace cubist::spirv {

using enum spv::Op;
using spv::Capability;

namespace {

/// Subgroups need not be consecutive invocations, so where planes matter, they name the units.
Id place_in_cube(Frame& frame, Opcode code) {
  const Id plane_dim = frame.number(frame.kernel->plane_dim);
  if (frame.interface.subgroup_size == 0) {
    const Id unit = frame.built_in(spv::BuiltIn::LocalInvocationId, 0);
    if (code == Opcode::unit_id) return unit;
    return frame.emit(code == Opcode::plane_id ? OpUDiv : OpUMod, Scalar::u32, {unit, plane_dim});
  }
  if (code == Opcode::plane_id) return frame.built_in(spv::BuiltIn::SubgroupId);
  if (code == Opcode::lane_id) return frame.built_in(spv::BuiltIn::SubgroupLocalInvocationId);
  const Id first =
      frame.emit(OpIMul, Scalar::u32, {place_in_cube(frame, Opcode::plane_id), plane_dim});
  return frame.emit(OpIAdd, Scalar::u32, {first, place_in_cube(frame, Opcode::lane_id)});
}

spv::Op combiner(Opcode code, Type type) {
  switch (sdk::applied_by(code)) {
    case Opcode::add: return OpGroupNonUniformIAdd;
    case Opcode::mul: return OpGroupNonUniformIMul;
    case Opcode::min: return type.is_signed() ? OpGroupNonUniformSMin : OpGroupNonUniformUMin;
    default: return type.is_signed() ? OpGroupNonUniformSMax : OpGroupNonUniformUMax;
  }
}

/// Whether the condition holds in an active lane.
Id in_lane(Frame& frame, Id condition, Id lane) {
  frame.module.require(Capability::GroupNonUniformBallot);
  const Id scope = frame.scope(spv::Scope::Subgroup);
  const Id ballot = frame.emit(OpGroupNonUniformBallot, Type(Scalar::u32, 4), {scope, condition});
  return frame.emit(OpGroupNonUniformBallotBitExtract, Scalar::bool_, {scope, ballot, lane});
}

}  // namespace

Id through_plane(Frame& frame, Id condition) {
  return in_lane(frame, condition, place_in_cube(frame, Opcode::lane_id));
}

Id emit_plane_op(Frame& frame, const sdk::Op& op) {
  const Opcode code = sdk::code(op);
  if (sdk::info(code).effect == CUBIST_EFFECT_PURE) return place_in_cube(frame, code);

  const Type type = frame.kernel.type(op.results[0]);
  const auto in_plane = [&](Capability capability, spv::Op instruction, Type result,
                            const Words& operands) {
    frame.module.require(capability);
    return frame.emit(instruction, result, Words{frame.scope(spv::Scope::Subgroup)} + operands);
  };
  if (code == Opcode::plane_elect) {
    return in_plane(Capability::GroupNonUniform, OpGroupNonUniformElect, type, {});
  }
  const Id value = frame[op.operands[0]];
  switch (code) {
    case Opcode::plane_any:
      return in_plane(Capability::GroupNonUniformVote, OpGroupNonUniformAny, type, {value});
    case Opcode::ballot: {
      const Id words = in_plane(Capability::GroupNonUniformBallot, OpGroupNonUniformBallot,
                                Type(Scalar::u32, 4), {value});
      if (type.bits() == 32) return frame.emit(OpCompositeExtract, type, {words, 0});
      const Id halves = frame.emit(OpBitcast, Type(Scalar::u64, 2), {words});
      return frame.emit(OpCompositeExtract, type, {halves, 0});
    }
    case Opcode::shuffle_unchecked: {
      Id lane = frame.emit(OpBitwiseAnd, Scalar::u32,
                           {frame[op.operands[1]], frame.number(frame.kernel->plane_dim - 1)});
      if (frame.has(Quirk::uniform_shuffle)) {
        // The first unit must fetch from an active lane, as all may get what it does.
        const Id is_active = in_lane(frame, frame.constant(Scalar::bool_, 1), lane);
        lane = frame.emit(OpSelect, Scalar::u32,
                          {is_active, lane, place_in_cube(frame, Opcode::lane_id)});
      }
      return in_plane(Capability::GroupNonUniformShuffle, OpGroupNonUniformShuffle, type,
                      {value, lane});
    }
    default: {
      using Kind = spv::GroupOperation;
      const Kind kind = !sdk::AttributeName("exclusive").is_in(code) ? Kind::Reduce
                        : sdk::attribute(op, "exclusive") == 0       ? Kind::InclusiveScan
                                                                     : Kind::ExclusiveScan;
      return in_plane(Capability::GroupNonUniformArithmetic, combiner(code, type), type,
                      {kind, value});
    }
  }
}

}  // namespace cubist::spirv
