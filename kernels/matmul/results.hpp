// What is done to a product's sums.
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
  Val<Out> operator()(const Val<Sum>& sum, const Coords<3>& at) const;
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

/// The fewest parts that keep the runs of the sums short.
u64 parts_for_short_runs(const Product& product);

}  // namespace cubist::kernels::product
