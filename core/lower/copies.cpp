#include "ir/fail.hpp"
#include "ir/rewriter.hpp"
#include "ir/tiles.hpp"
#include "lower/expand.hpp"
#include "lower/multiples.hpp"
#include "lower/stages.hpp"

namespace cubist::lower {
namespace {

using namespace ir;

/// A tensor op as loads and stores of the unit that runs it.
class TensorCopier {
 public:
  TensorCopier(Builder& out, const Op& op)
      : out_(out),
        op_(op),
        copy_(op.attributes.data()),
        tile_(tile_of(op)),
        bits_(integer(8 * element_of(copy_.tile).bytes(), false)),
        last_(copy_.rank() - 1) {}

  void run() {
    repeat(out_, copy_.rows(), [&](Value row) { copy_row(row); });
    if (op_.code == Opcode::tensor_store) return;
    out_.emit_effect(Opcode::barrier_complete,
                     {op_.operands[copy_.barrier_operand()], number(copy_.bytes())},
                     {copy_.barrier_root});
  }

 private:
  Value number(u64 value) { return out_.constant(Scalar::u32, value); }
  Value add(Value a, Value b) { return out_.apply(Opcode::add, {a, b}); }
  Value both(Value a, Value b) { return out_.apply(Opcode::and_, {a, b}); }
  Value first(u32 axis) const { return op_.operands[sdk::TensorCopy::first_coordinate + axis]; }

  Value size(u32 axis) {
    return out_.emit(Opcode::argument, Scalar::u32, {}, {copy_.size_offset(axis), INT32_MAX});
  }

  Value is_inside(u32 axis, Value coordinate) {
    return out_.apply(Opcode::lt, {coordinate, size(axis)});
  }

  Value distance(u32 axis, Value coordinate) {
    const Value steps = out_.convert(coordinate, Scalar::u64);
    if (axis == last_ && copy_.tensor.is_regular != 0) return steps;
    return out_.apply(Opcode::mul, {steps, out_.emit(Opcode::argument, Scalar::u64, {},
                                                     {copy_.stride_offset(axis)})});
  }

  /// Takes an axis's part out of `rest`, which counts rows, and gives the coordinate there.
  Value take_coordinate(u32 axis, Value& rest) {
    if (axis == 0) return add(first(0), rest);
    if (op_.code != Opcode::tensor_im2col) {
      const Value own = out_.with(Opcode::rem, rest, sdk::on_axis(copy_.box, axis));
      rest = out_.with(Opcode::div, rest, sdk::on_axis(copy_.box, axis));
      return add(first(axis), own);
    }
    const u64 padding = sdk::on_axis(copy_.padding, axis), step = sdk::on_axis(copy_.step, axis);
    const Value room =
        out_.with(Opcode::add, size(axis), 2 * padding - sdk::on_axis(copy_.span, axis));
    const Value count = out_.with(Opcode::add, out_.with(Opcode::div, room, step), 1);
    const Value window =
        add(out_.with(Opcode::div, out_.with(Opcode::add, first(axis), padding), step), rest);
    rest = out_.apply(Opcode::div, {window, count});
    const Value start = out_.with(Opcode::mul, out_.apply(Opcode::rem, {window, count}), step);
    return add(out_.with(Opcode::sub, start, padding),
               op_.operands[copy_.barrier_operand() + axis]);
  }

  struct Row {
    Value number, start, is_inside;
  };

  void copy_row(Value number) {
    Row row{number, out_.constant(Scalar::u64, 0), out_.constant(Scalar::bool_, 1)};
    for (u32 axis = last_; axis-- > 0;) {
      const Value coordinate = take_coordinate(axis, number);
      row.start = add(row.start, distance(axis, coordinate));
      row.is_inside = both(row.is_inside, is_inside(axis, coordinate));
    }
    const u32 lanes = 16 / Type(bits_).bytes();
    const auto by_elements = [&] {
      repeat(out_, copy_.columns(), [&](Value column) { copy(row, column, 1); });
    };
    if (copy_.tensor.is_regular == 0 || copy_.columns() % lanes != 0) return by_elements();

    const Value is_aligned =
        out_.with(Opcode::eq, out_.with(Opcode::and_, first(last_), lanes - 1), 0);
    const Value ends_inside =
        is_inside(last_, out_.with(Opcode::add, first(last_), copy_.columns() - 1));
    const Value is_whole =
        both(both(row.is_inside, is_aligned), both(is_inside(last_, first(last_)), ends_inside));
    Region by_vectors = out_.region([&] {
      repeat(out_, copy_.columns() / lanes,
             [&](Value i) { copy(row, out_.with(Opcode::mul, i, lanes), lanes); });
    });
    out_.emit_if(is_whole, std::move(by_vectors), out_.region(by_elements));
  }

  /// A vector is known to lie inside.
  void copy(const Row& row, Value column, u32 lanes) {
    const Type type(bits_, lanes);
    const Value coordinate = add(first(last_), column);
    const Value index = add(row.start, distance(last_, coordinate));
    const Value guard = lanes > 1 ? out_.constant(Scalar::bool_, 1)
                                  : both(row.is_inside, is_inside(last_, coordinate));
    const Value offset = tile_offset(out_, tile_, row.number, column);
    const Attributes in_tensor{copy_.tensor_root, Type(bits_).bytes(), 0, type.bytes()};
    const Attributes in_tile = tile_.access(type.bytes());
    if (op_.code == Opcode::tensor_store) {
      const Value value = out_.emit(Opcode::load, type, {offset}, in_tile);
      return out_.emit_effect(Opcode::store_if, {index, value, guard}, in_tensor);
    }
    Value value = out_.emit(Opcode::load_if, type, {index, guard}, in_tensor);
    if (lanes == 1) value = out_.select(guard, value, out_.constant(type, copy_.fill));
    out_.emit_effect(Opcode::store, {offset, value}, in_tile);
  }

  Builder& out_;
  const Op& op_;
  sdk::TensorCopy copy_;
  TileOperands tile_;
  Scalar bits_;
  u32 last_;
};

class Expander : public Rewriter {
 public:
  Expander(Kernel& rewritten, const Target& target)
      : Rewriter(rewritten),
        target_(target),
        multiples_(find_multiples(rewritten)),
        has_barriers_(target.takes_barrier_objects()),
        has_batches_(target.takes(kernel, {.code = Opcode::copy_commit}) &&
                     target.takes(kernel, {.code = Opcode::copy_wait})) {
    walk(kernel.body, [&](const Op& op) { has_immediate_copies_ |= is_immediate(op); });
  }

 private:
  void visit(Op op) override {
    location = op.location;
    if (sdk::is_tensor_copy(op.code)) return tensor_copy(op);
    const bool is_batch_op = op.code == Opcode::copy_commit || op.code == Opcode::copy_wait;
    if (is_batch_op && !has_batches_) return;
    if (is_immediate(op)) return copy_now(op);
    if (op.code == Opcode::barrier_arrive_after_copies && has_immediate_copies_ && has_barriers_) {
      emit_effect(Opcode::fence, {}, {CUBIST_ORDER_RELEASE, CUBIST_SCOPE_CUBE});
    }
    if (op.code == Opcode::barrier_arrive_after_copies && has_batches_ && !has_barriers_) {
      emit_effect(
          Opcode::copy_commit);  // all before it are then done, so it holds up no later wait
      emit_effect(Opcode::copy_wait);
    }
    keep(std::move(op));
  }

  bool is_immediate(const Op& op) const {
    return op.code == Opcode::copy_async && !(has_batches_ && target_.takes(kernel, op));
  }

  void copy_now(const Op& op) {
    const Type type(static_cast<Scalar>(op.attribute("scalar")),
                    static_cast<u32>(op.attribute("lanes")));
    const Attributes from{op.attribute("from_root"), op.attribute("from_stride"),
                          op.attribute("from_offset"), op.attribute("align")};
    const Attributes to{op.attribute("to_root"), op.attribute("to_stride"),
                        op.attribute("to_offset"), op.attribute("align")};
    const Value value = emit(Opcode::load_if, type, {op.operands[1], op.operands[2]}, from);
    emit_effect(Opcode::store, {op.operands[0], value}, to);
  }

  void tensor_copy(const Op& op) {
    const sdk::TensorCopy copy(op.attributes.data());
    const bool is_store = op.code == Opcode::tensor_store;
    const bool is_taken = (is_store ? has_batches_ : has_barriers_) && target_.takes(kernel, op);
    const Value column = op.operands[copy.barrier_operand() - 1];
    const u32 step = 16 / element_of(copy.tile).bytes();
    const bool is_aligned = multiples_[column] >= step;
    if (op.code == Opcode::tensor_multicast && !(is_taken && is_aligned)) {
      fail(ErrorCode::unsupported, "{}{} cannot do this multicast; {}", message_prefix(op.location),
           target_.name,
           is_taken ? fmt::format("write its last coordinate as a multiple of {}", step)
                    : "use a tensor that is not empty, whose address and strides are multiples of "
                      "16 bytes, and a whole tile with a fill of 0 or NaN; or let each cube load "
                      "for itself");
    }
    const auto by_hand = [&] { TensorCopier(*this, op).run(); };
    if (!is_taken) return by_hand();
    if (is_aligned && !is_store) return append(op);

    Value faults = with(Opcode::and_, column, is_aligned ? 0 : step - 1);
    for (u32 i = copy.first_coordinate; is_store && i < copy.barrier_operand(); ++i) {
      faults = apply(Opcode::or_, {faults, with(Opcode::and_, op.operands[i], 1U << 31)});
    }
    if (is_store) {
      // TMA writes whole runs of 16 bytes, even the one in which a row ends.
      const Value size =
          emit(Opcode::argument, Scalar::u32, {}, {copy.size_offset(copy.rank() - 1), INT32_MAX});
      const Value overhangs = apply(Opcode::lt, {size, with(Opcode::add, column, copy.columns())});
      faults = apply(Opcode::or_, {faults, select(overhangs, with(Opcode::and_, size, step - 1),
                                                  constant(Scalar::u32, 0))});
    }
    const Value is_plain = with(Opcode::eq, faults, 0);
    Region native = region([&] { append(op); });
    emit_if(is_plain, std::move(native), region(by_hand));
  }

  const Target& target_;
  std::vector<u8> multiples_;
  bool has_barriers_, has_batches_;
  bool has_immediate_copies_ = false;
};

}  // namespace

void lower_copies(Kernel& kernel, const Target& target) { Expander(kernel, target).run(); }

}  // namespace cubist::lower
