// All of Cubist: the host API, and the kernel language brought into namespace cubist.
#pragma once

#include <cubist/host.hpp>
#include <cubist/lang.hpp>

namespace cubist {
using namespace lang;
}
