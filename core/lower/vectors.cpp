#include "ir/rewriter.hpp"
#include "lower/stages.hpp"

#include <algorithm>
#include <unordered_map>

namespace cubist::lower {
namespace {

using namespace ir;

/// Holds each vector as its lanes, and builds one only for an op that takes it.
class Splitter : public Rewriter {
 public:
  Splitter(Kernel& rewritten, const Target& target) : Rewriter(rewritten), target_(target) {}

 private:
  void visit(Op op) override {
    if (op.effect() == CUBIST_EFFECT_CONTROL) return control(std::move(op));
    const auto is_vector = [&](Value value) { return type(value).is_vector(); };
    if (std::ranges::none_of(op.operands, is_vector) &&
        std::ranges::none_of(op.results, is_vector)) {
      return append(std::move(op));
    }
    if (op.code == Opcode::construct) {
      lanes_[op.result()] = op.operands;
    } else if (op.code == Opcode::extract) {
      replace(op.result(), lanes_.at(op.operands[0])[op.attribute("lane")]);
    } else {
      split(op);
    }
  }

  void control(Op op) {
    op.operands = flattened(op.operands);
    for (Region& region : op.regions) {
      region.parameters = defined(region.parameters);
      rewrite(region);
      region.yields = flattened(region.yields);
    }
    op.results = defined(op.results);
    append(std::move(op));
  }

  Values flattened(const Values& values) const {
    Values scalars;
    for (Value value : values) {
      const Values parts = type(value).is_vector() ? lanes_.at(value) : Values{value};
      scalars.insert(scalars.end(), parts.begin(), parts.end());
    }
    return scalars;
  }

  Values defined(const Values& values) {
    for (Value value : values) {
      for (u32 lane = 0; type(value).is_vector() && lane < type(value).lanes; ++lane) {
        lanes_[value].push_back(kernel.add_value(type(value).element()));
      }
    }
    return flattened(values);
  }

  /// The op for `width` lanes from `first` on, with new values for its vectors.
  Op piece_of(const Op& op, u32 first, u32 width) {
    Op piece = op;
    for (Values* values : {&piece.operands, &piece.results}) {
      for (Value& value : *values) {
        if (type(value).is_vector()) value = kernel.add_value({type(value).scalar, width});
      }
    }
    if (is_access(op.code)) {
      const u64 offset = u64{first} * type_of(kernel, op).value_or(Type()).element().bytes();
      piece.attribute("offset") += offset;
      piece.attribute("align") = align_after(op.align(), offset);
    }
    return piece;
  }

  /// Into the widest pieces that the target takes.
  void split(const Op& op) {
    const u32 lanes = type_of(kernel, op).value_or(Type()).lanes;
    u32 width = lanes;
    while (width > 1 && !target_.takes(kernel, piece_of(op, lanes - width, width))) width /= 2;

    for (u32 first = 0; first < lanes; first += width) {
      Op piece = piece_of(op, first, width);
      for (std::size_t i = 0; i < op.operands.size(); ++i) {
        if (!type(op.operands[i]).is_vector()) continue;
        const auto start = lanes_.at(op.operands[i]).begin() + first;
        piece.operands[i] = width == 1 ? *start
                                       : emit(Opcode::construct, type(piece.operands[i]),
                                              Values(start, start + width));
      }
      const Values results = piece.results;
      append(std::move(piece));
      for (u32 lane = 0; !results.empty() && lane < width; ++lane) {
        lanes_[op.result()].push_back(extract(results[0], lane));
      }
    }
  }

  const Target& target_;
  std::unordered_map<Value, Values> lanes_;
};

}  // namespace

void lower_vectors(Kernel& kernel, const Target& target) { Splitter(kernel, target).run(); }

}  // namespace cubist::lower
