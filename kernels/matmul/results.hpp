// Where a product's sums go: which cube has which, and what is done to them.
#pragma once

#include "matmul/product.hpp"

namespace cubist::kernels::product {

/// A kernel's parameter for an Epilogue.
struct Finish {
  struct RowScale : AnyFloat<> {};
  struct ColumnScale : AnyFloat<> {};
  struct Bias : AnyNumber<> {};
  struct Residual : AnyNumber<> {};
  struct Result : AnyNumber<> {};

  /// Its bits, in `type`.
  std::optional<U64> scale;
  std::optional<View<const RowScale, 3>> a_scales;
  std::optional<View<const ColumnScale, 3>> b_scales;
  std::optional<View<const Bias, 3>> bias;
  F32 (*activation)(F32);
  std::optional<View<const Residual, 3>> residual;
  /// What it is computed in; none if there is nothing to do.
  std::optional<ElementType> type;

  /// `at` may lie outside the product.
  Val<Result> before_cast(const Val<Sum>& sum, const Coords<3>& at) const;
  Val<Out> operator()(const Val<Sum>& sum, const Coords<3>& at) const {
    return Val<Out>(before_cast(sum, at));
  }
};

/// The argument for that.
struct FinishArgument {
  std::optional<u64> scale{};
  std::optional<AnyTensorBuffer> a_scales{}, b_scales{}, bias{};
  F32 (*activation)(F32) = nullptr;
  std::optional<AnyTensorBuffer> residual{};
  std::optional<ElementType> type{};
};

using LaunchParts = Callback<void(const AnyTensorBuffer& out, const FinishArgument&)>;

/// For a kernel that may cut the depth into parts. Then its `out` is a temporary with a matrix for
/// each part of each batch, and a second kernel adds those up and finishes them.
void run_in_parts(const Product& product, u64 parts, const LaunchParts& launch);

/// One block of the result, for one part of the depth.
struct Share {
  /// On the first axis of `out`.
  U32 slot;
  U32 batch, row, column;
  /// Its steps through the depth.
  U32 first_step, end_step;
};

/// A kernel's parameter, which numbers the shares.
struct Shares {
  Divisor<u32> per_slot, per_band, parts;
  U32 count, blocks_down, steps, steps_per_part;
  u32 rows, columns;

  Share operator[](const U32& number) const;
};

/// The argument for that.
struct SharesArgument {
  u64 per_slot, per_band, parts, count, blocks_down, steps, steps_per_part;
  u32 rows, columns;
};

/// Cuts a product into shares. A choice tries many blocks, so it keeps what they have in common.
class Sharer {
 public:
  /// Shares go down a band of so many blocks before they go across, so that those that run together
  /// read the same few rows and columns, from the cache.
  static constexpr u32 band_blocks = 8;
  /// A part of fewer steps would cost more to add up than it saves.
  static constexpr u64 least_steps = 4;

  explicit Sharer(const Product& product);

  /// Blocks of that size, with enough parts to make about `wanted` shares, and to keep the runs of
  /// the sums short.
  SharesArgument shares(u32 rows, u32 columns, u64 steps, u64 wanted) const {
    const u64 down = ceil_div(rows_, rows), across = ceil_div(columns_, columns);
    const u64 blocks = batches_ * down * across;
    const u64 wanted_parts = std::max(wanted / blocks, least_parts_);
    const u64 steps_per_part = std::max(ceil_div(steps, wanted_parts), least_steps);
    const u64 parts = std::max<u64>(ceil_div(steps, steps_per_part), 1);
    return {down * across, band_blocks * across, parts, blocks * parts, down,
            steps,         steps_per_part,       rows,  columns};
  }

 private:
  u64 batches_, rows_, columns_, least_parts_;
};

}  // namespace cubist::kernels::product
