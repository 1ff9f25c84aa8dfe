// How `cubist conform` talks to a process of the suite: a line of JSON each way, on a socket.
//
//   {"ask": "cases"}             [{"name", "tags", "is_hidden"}]
//   {"ask": "device"}            the selected device; see testing/server.cpp
//   {"ask": "run", "name": ...}  {"passed", "failed", "skips", "errors"}
//
// Where a request throws, the reply is {"error": ...}. The process exits when the socket closes.
#pragma once

#include <array>
#include <string_view>

namespace cubist::runner {

inline constexpr std::string_view serve_flag = "--serve";

inline constexpr int socket_descriptor = 3;

/// A file that the process maps. Each thread keeps there the name of the plugin's call that it is
/// in, so that it outlasts a crash.
inline constexpr int calls_descriptor = 4;
using OpenCalls = std::array<std::array<char, 64>, 64>;

}  // namespace cubist::runner
