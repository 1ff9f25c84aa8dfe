// `tile_mma` on AMX. Two registers of each factor make four of sums, and so fill all eight.
#include "amx.hpp"
#include "emit.hpp"

#include <cubist/sdk/forms.hpp>

#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>

namespace cubist::cpu {

using namespace sdk;
namespace x86 = llvm::Intrinsic;

namespace {

constexpr std::uint8_t first_a = 4, first_b = 6, register_count = 8;

/// What `ldtilecfg` reads.
struct Palette {
  std::uint8_t number = 1;
  std::array<std::uint8_t, 15> reserved{};
  std::array<std::uint16_t, 16> row_bytes{};
  std::array<std::uint8_t, 16> rows{};
};

/// A matrix of words, as pieces that each fill a register.
struct Matrix {
  llvm::Value* start;
  cubist_tile_form form;
  std::uint32_t piece_rows, piece_words;
};

class Product {
 public:
  Product(Frame& frame, const Op& op)
      : out_(frame.out),
        op_(op),
        depth_bytes_(attribute(op, "depth") *
                     element_of(form_in<cubist_tile_form>(attribute(op, "a_tile"))).bytes()),
        cut_(amx::cut_for(attribute(op, "rows"), attribute(op, "columns"), depth_bytes_)),
        b_(matrix(frame, "b_root", "b_tile", 0, cut_.words, cut_.columns)),
        a_(matrix(frame, "a_root", "a_tile", 2, cut_.rows, cut_.words)),
        c_(matrix(frame, "c_root", "c_tile", 4, cut_.rows, cut_.columns)) {}

  void emit() {
    configure();
    for_pairs(attribute(op_, "rows") / cut_.rows, [&](llvm::Value* top, std::uint8_t down) {
      for_pairs(attribute(op_, "columns") / cut_.columns,
                [&](llvm::Value* left, std::uint8_t across) { patch(top, left, down, across); });
    });
    // The thread may be the user's, and idle registers cost nothing to save.
    out_.CreateIntrinsic(x86::x86_tilerelease, {}, {});
  }

 private:
  Matrix matrix(Frame& frame, AttributeName root, AttributeName form, std::uint32_t operand,
                std::uint32_t rows, std::uint32_t words) {
    llvm::Value* offset = out_.CreateZExt(frame.get(op_.operands[operand]), out_.getInt64Ty());
    return {out_.CreateGEP(out_.getInt8Ty(), frame.inputs.roots[attribute(op_, root)], offset),
            form_in<cubist_tile_form>(attribute(op_, form)), rows, words};
  }

  void configure() {
    Palette palette;
    for (std::uint8_t i = 0; i < register_count; ++i) {
      const Matrix& held = i < first_a ? c_ : i < first_b ? a_ : b_;
      palette.rows.at(i) = static_cast<std::uint8_t>(held.piece_rows);
      palette.row_bytes.at(i) = static_cast<std::uint16_t>(4 * held.piece_words);
    }
    const auto bytes = std::bit_cast<std::array<std::uint8_t, sizeof palette>>(palette);
    llvm::Module& module = *out_.GetInsertBlock()->getModule();
    out_.CreateIntrinsic(
        x86::x86_ldtilecfg, {},
        {add_constant(module, llvm::ConstantDataArray::get(out_.getContext(), bytes), "palette")});
  }

  /// Calls `visit(first, 2)` in a loop, and `visit(first, 1)` for a piece that is left.
  void for_pairs(std::uint64_t count,
                 const std::function<void(llvm::Value*, std::uint8_t)>& visit) {
    const auto pairs = static_cast<std::uint32_t>(count / 2);
    if (pairs != 0) {
      count_up(out_, out_.getInt32(0), out_.getInt32(pairs),
               [&](llvm::Value* pair) { visit(out_.CreateShl(pair, 1), 2); });
    }
    if (count % 2 != 0) visit(out_.getInt32(2 * pairs), 1);
  }

  void move(x86::ID how, std::uint8_t held, const Matrix& matrix, llvm::Value* row,
            llvm::Value* column) {
    llvm::Value* offset =
        out_.CreateAdd(out_.CreateMul(row, out_.getInt32(matrix.piece_rows * matrix.form.pitch)),
                       out_.CreateMul(column, out_.getInt32(4 * matrix.piece_words)));
    out_.CreateIntrinsic(
        how, {},
        {out_.getInt8(held), out_.CreateGEP(out_.getInt8Ty(), matrix.start, offset),
         out_.getInt64(matrix.form.pitch)});
  }

  x86::ID multiplication() const {
    const Type a = element_of(a_.form), b = element_of(b_.form);
    if (a.is_float()) return x86::x86_tdpbf16ps;
    if (a.is_signed()) return b.is_signed() ? x86::x86_tdpbssd : x86::x86_tdpbsud;
    return b.is_signed() ? x86::x86_tdpbusd : x86::x86_tdpbuud;
  }

  void patch(llvm::Value* top, llvm::Value* left, std::uint8_t down, std::uint8_t across) {
    const auto plus = [&](llvm::Value* x, std::uint8_t i) {
      return out_.CreateAdd(x, out_.getInt32(i));
    };
    const auto for_sums =
        [&](const std::function<void(std::uint8_t, std::uint8_t, std::uint8_t)>& visit) {
          for (std::uint8_t sum = 0; sum < down * across; ++sum)
            visit(sum, sum / across, sum % across);
        };
    for_sums([&](std::uint8_t sum, std::uint8_t i, std::uint8_t j) {
      if (attribute(op_, "adds") != 0)
        return move(x86::x86_tileloadd64, sum, c_, plus(top, i), plus(left, j));
      out_.CreateIntrinsic(x86::x86_tilezero, {}, {out_.getInt8(sum)});
    });
    const auto steps = static_cast<std::uint32_t>(depth_bytes_ / 4 / cut_.words);
    count_up(out_, out_.getInt32(0), out_.getInt32(steps), [&](llvm::Value* step) {
      for_sums([&](std::uint8_t sum, std::uint8_t i, std::uint8_t j) {
        if (j == 0) move(x86::x86_tileloadd64, first_a + i, a_, plus(top, i), step);
        // The rows of `a` stay in the first cache, while all of `b` streams past them.
        if (i == 0) move(x86::x86_tileloaddt164, first_b + j, b_, step, plus(left, j));
        out_.CreateIntrinsic(
            multiplication(), {},
            {out_.getInt8(sum), out_.getInt8(first_a + i), out_.getInt8(first_b + j)});
      });
    });
    for_sums([&](std::uint8_t sum, std::uint8_t i, std::uint8_t j) {
      move(x86::x86_tilestored64, sum, c_, plus(top, i), plus(left, j));
    });
  }

  Builder& out_;
  const Op& op_;
  std::uint64_t depth_bytes_;
  amx::Cut cut_;
  Matrix b_, a_, c_;
};

}  // namespace

void emit_tile_product(Frame& frame, const Op& op) {
  Product(frame, op).emit();
  llvm::Module& module = *frame.out.GetInsertBlock()->getModule();
  if (module.getNamedGlobal(amx::symbol) != nullptr) return;
  add_constant(module, frame.out.getInt8(1), amx::symbol)
      ->setLinkage(llvm::GlobalValue::ExternalLinkage);
}

}  // namespace cubist::cpu
