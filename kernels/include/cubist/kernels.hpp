// The kernel library, in namespace cubist::kernels. docs/kernels.md has the rules that all share.
#pragma once

#include <cubist/kernels/elementwise.hpp>
#include <cubist/kernels/norms.hpp>
#include <cubist/kernels/products.hpp>
#include <cubist/kernels/quantization.hpp>
#include <cubist/kernels/random.hpp>
#include <cubist/kernels/reductions.hpp>
#include <cubist/kernels/sort.hpp>
