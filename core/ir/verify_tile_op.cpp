// The rules of the ops on barrier objects, asynchronous copies, clusters and matrices.
#include "ir/verify.hpp"

#include <algorithm>
#include <bit>
#include <span>

namespace cubist::ir {
namespace {

using Span = std::span<const Value>;

class Rules {
 public:
  Rules(const Kernel& kernel, const Op& op) : kernel_(kernel), op_(op), operands_(op.operands) {}

  const char* check() {
    const auto& names = attribute_names(op_.code);
    for (const u32 place : root_attributes(op_.code)) {
      const u64 root = op_.attributes[place];
      if (root >= kernel_.roots.size()) return "there is no such root";
      const bool is_global = names[place] == "tensor_root" || names[place] == "from_root";
      require(kernel_.roots[root].space == (is_global ? Space::global : Space::shared),
              "a copy is between global and shared memory, and barriers and tiles are shared");
    }
    if (sdk::is_tensor_copy(op_.code)) {
      tensor_copy();
    } else if (sdk::is_matrix_op(op_.code)) {
      matrix();
    } else if (op_.code == Opcode::copy_async) {
      plain_copy();
    } else if (op_.code == Opcode::barrier_init) {
      require(op_.attribute("count") - 1 < 1024, "a phase takes 1 to 1024 arrivals");
    }
    return fault_;
  }

 private:
  bool require(bool holds, const char* rule) {
    if (!holds && *fault_ == '\0') fault_ = rule;
    return *fault_ == '\0';
  }

  static bool is_data(u64 scalar) {
    return scalar > CUBIST_BOOL && scalar <= sdk::all_scalars.size();
  }

  static bool is_reduction(u64 code) {
    return code == CUBIST_OP_ADD || code == CUBIST_OP_MIN || code == CUBIST_OP_MAX;
  }

  /// Takes so many values, which are scalars of one type.
  Type take(Span& values, u64 count) {
    if (!require(count != 0 && count <= values.size(), "it lacks operands or results")) return {};
    const Type type = kernel_.types[values[0]];
    const auto is_alike = [&](Value value) { return kernel_.types[value] == type.element(); };
    require(std::ranges::all_of(values.first(count), is_alike), "its elements' types differ");
    values = values.subspan(count);
    return type;
  }

  void take_words(Span& values, u64 count) {
    require(take(values, count) == Type(Scalar::u32), "positions and words are u32");
  }

  cubist_tile_form tile(AttributeName name) {
    const auto form = form_in<cubist_tile_form>(op_.attribute(name));
    const bool is_known =
        form.swizzle == 0 || form.swizzle == 32 || form.swizzle == 64 || form.swizzle == 128;
    require(is_data(form.scalar) && is_known && form.pitch <= INT32_MAX && form.align_bits <= 10,
            "its tile's form is wrong");
    return form;
  }

  cubist_fragment_form fragment(AttributeName name) {
    const auto form = form_in<cubist_fragment_form>(op_.attribute(name));
    const bool is_share = form.rows == std::max(kernel_.plane_dim / 2, 1U);
    require(kernel_.plane_dim != 0, "a kernel with fragments names its plane size");
    require(is_data(form.scalar) && form.role <= CUBIST_ROLE_C && form.rows * form.columns != 0 &&
                (form.rows % 8 == 0 || is_share) && form.columns % 8 == 0,
            "its fragment's form is wrong");
    return form;
  }

  Type take(Span& values, cubist_fragment_form form) {
    const Type type = take(values, u64{form.rows} * form.columns / std::max(kernel_.plane_dim, 1U));
    require(type.is_integer() || type.is_float(), "a fragment holds numbers");
    return type;
  }

  void plain_copy() {
    const u64 scalar = op_.attribute("scalar"), lanes = op_.attribute("lanes");
    if (!require(is_data(scalar) && std::has_single_bit(lanes) && lanes <= 64,
                 "its scalar or lanes are wrong")) {
      return;
    }
    const Type type(static_cast<Scalar>(scalar), static_cast<u32>(lanes));
    for (const char* fault :
         {place_fault(type, op_.attribute("to_stride"), op_.attribute("to_offset"), op_.align()),
          place_fault(type, op_.attribute("from_stride"), op_.attribute("from_offset"),
                      op_.align())}) {
      require(*fault == '\0', fault);
    }
  }

  void tensor_copy() {
    const sdk::TensorCopy copy(op_.attributes.data());
    const bool has_windows = op_.code == Opcode::tensor_im2col;
    require(tile("tile").is_transposed == 0, "a copy's tile is not transposed");
    if (!require(copy.rank() >= (has_windows ? 3 : 1) && copy.rank() <= 5, "its rank is wrong")) {
      return;
    }
    require(kernel_.interface ||
                (copy.tensor.axes % 8 == 0 && copy.tensor.axes < kernel_.argument_bytes &&
                 copy.size_offset(copy.rank()) <= kernel_.argument_bytes),
            "its tensor's axes are not aligned inside the argument block");
    require(copy.rows() * copy.columns() != 0, "its box is empty");
    for (u32 axis = 1; has_windows && axis + 1 < copy.rank(); ++axis) {
      require(sdk::on_axis(copy.step, axis) != 0, "its step is 0");
    }
    const bool is_store = op_.code == Opcode::tensor_store;
    require(!is_store || !kernel_.roots[copy.tensor_root].is_read_only, "its root is read-only");
    const u32 more = has_windows ? copy.rank() - 1 : op_.code == Opcode::tensor_multicast ? 2 : 1;
    take_words(operands_, copy.barrier_operand() + (is_store ? 0 : more));
    require(operands_.empty() && op_.results.empty(), "it has too many operands or results");
  }

  void product(Type a, Type b, Type c) {
    require(a.is_float() == c.is_float() && b.is_float() == c.is_float(),
            "it multiplies floats or integers, and not both");
  }

  void matrix() {
    Span results = op_.results;
    switch (op_.code) {
      case Opcode::fragment_position: {
        const auto form = fragment("fragment");
        require(op_.attribute("element") * kernel_.plane_dim < u64{form.rows} * form.columns &&
                    op_.attribute("axis") <= 1,
                "there is no such element or axis");
        return;
      }
      case Opcode::fragment_move:
      case Opcode::fragment_reduce: {
        const auto to = fragment("fragment"), from = fragment("from");
        require(take(operands_, from) == take(results, to), "it keeps the type");
        require(
            op_.code == Opcode::fragment_move
                ? op_.attribute("row") <= from.rows && op_.attribute("row") + to.rows <= from.rows
                : to.rows == from.rows && to.columns == 8 && is_reduction(op_.attribute("op")),
            "its rows, its columns or its op are wrong");
        break;
      }
      case Opcode::fragment_load:
      case Opcode::fragment_store: {
        const auto form = tile("tile");
        take_words(operands_, 2);
        const Type type =
            take(op_.code == Opcode::fragment_load ? results : operands_, fragment("fragment"));
        require(type == element_of(form), "its tile has another type");
        break;
      }
      case Opcode::fragment_mma: {
        const auto c = fragment("c"), a = fragment("a"), b = fragment("b");
        require(c.rows == a.rows && a.columns == b.rows && b.columns == c.columns,
                "its sizes do not match");
        const Type sum = take(operands_, c), left = take(operands_, a), right = take(operands_, b);
        require(take(results, c) == sum, "it gives the type of c");
        if (*fault_ == '\0') product(left, right, sum);
        break;
      }
      case Opcode::group_mma: {
        const auto b = tile("b_tile");
        const auto c = fragment("c"), a = fragment("a");
        require(c.rows == std::max(kernel_.plane_dim / 2, 1U) && a.rows == c.rows &&
                    a.columns == op_.attribute("depth"),
                "its sizes do not match");
        take_words(operands_, 4);
        const Type sum = take(operands_, c);
        const Type left =
            op_.attribute("a_tile") == 0 ? take(operands_, a) : element_of(tile("a_tile"));
        require(take(results, c) == sum, "it gives the type of c");
        if (*fault_ == '\0') product(left, element_of(b), sum);
        break;
      }
      case Opcode::load_blocks:
      case Opcode::store_blocks: {
        take_words(operands_, 1);
        Span& blocks = op_.code == Opcode::load_blocks ? results : operands_;
        require(kernel_.plane_dim == 32 && blocks.size() <= 4 && blocks.size() != 3,
                "a plane of 32 moves 1, 2 or 4 blocks");
        take_words(blocks, blocks.size());
        break;
      }
      default: return;  // the ops of a matrix unit are checked against the target
    }
    require(operands_.empty() && results.empty(), "it has too many operands or results");
  }

  const Kernel& kernel_;
  const Op& op_;
  Span operands_;
  const char* fault_ = "";
};

}  // namespace

const char* find_tile_op_fault(const Kernel& kernel, const Op& op) {
  return Rules(kernel, op).check();
}

}  // namespace cubist::ir
