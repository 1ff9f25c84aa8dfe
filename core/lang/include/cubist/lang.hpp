// The kernel language, in namespace cubist::lang.
#pragma once

#include <cubist/lang/array.hpp>
#include <cubist/lang/assembly.hpp>
#include <cubist/lang/barrier.hpp>
#include <cubist/lang/branches.hpp>
#include <cubist/lang/cell.hpp>
#include <cubist/lang/control.hpp>
#include <cubist/lang/cube.hpp>
#include <cubist/lang/divisor.hpp>
#include <cubist/lang/fragment.hpp>
#include <cubist/lang/functions.hpp>
#include <cubist/lang/macros.hpp>
#include <cubist/lang/math.hpp>
#include <cubist/lang/operators.hpp>
#include <cubist/lang/plane.hpp>
#include <cubist/lang/print.hpp>
#include <cubist/lang/quantized_view.hpp>
#include <cubist/lang/range.hpp>
#include <cubist/lang/slice.hpp>
#include <cubist/lang/tensor.hpp>
#include <cubist/lang/tensor_map.hpp>
#include <cubist/lang/tile.hpp>
#include <cubist/lang/topology.hpp>
#include <cubist/lang/val.hpp>
#include <cubist/lang/view.hpp>
#include <cubist/lang/virtual_view.hpp>
