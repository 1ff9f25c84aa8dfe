// Devices, buffers and launches, without the kernel language's names and macros.
#pragma once

#include <cubist/error.hpp>
#include <cubist/runtime/buffer.hpp>
#include <cubist/runtime/config.hpp>
#include <cubist/runtime/device.hpp>
#include <cubist/runtime/grid.hpp>
#include <cubist/runtime/queue.hpp>
#include <cubist/runtime/tensor_buffer.hpp>
#include <cubist/types.hpp>
