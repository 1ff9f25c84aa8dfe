#include "amx.hpp"

#include <cubist/sdk/forms.hpp>
#include <cubist/sdk/guard.hpp>

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace cubist::cpu::amx {
namespace {

// Older C libraries lack these names from Linux's <asm/prctl.h>.
constexpr int get_supported_state = 0x1021, request_state = 0x1023;
constexpr std::uint64_t tile_data = 18;

bool arch_prctl([[maybe_unused]] int request, [[maybe_unused]] std::uint64_t argument) {
#ifdef __x86_64__
  return syscall(SYS_arch_prctl, request, argument) == 0;
#else
  return false;
#endif
}

std::uint32_t piece_of(std::uint64_t extent) {
  std::uint32_t piece = 16;
  while (extent % piece != 0) --piece;
  return piece;
}

}  // namespace

bool is_available() {
  std::uint64_t states = 0;
  return arch_prctl(get_supported_state, reinterpret_cast<std::uintptr_t>(&states)) &&
         (states >> tile_data & 1) != 0;
}

void request_permission() {
  if (arch_prctl(request_state, tile_data)) return;
  throw sdk::Failure(
      CUBIST_UNSUPPORTED,
      "Linux does not let this process use AMX, as happens if a thread has a small "
      R"(signal stack; make that 32 KiB, or set the cpu plugin's "isa" to "avx512")");
}

Cut cut_for(std::uint64_t rows, std::uint64_t columns, std::uint64_t depth_bytes) {
  return {piece_of(rows), piece_of(columns), piece_of(depth_bytes / 4)};
}

bool supports(const cubist_op_query& op) {
  const auto type = [](std::uint64_t tile) {
    return sdk::element_of(sdk::form_in<cubist_tile_form>(tile));
  };
  const sdk::Type a = type(sdk::attribute(op, "a_tile")), b = type(sdk::attribute(op, "b_tile"));
  const auto is_byte = [](sdk::Type own) {
    return own == sdk::Scalar::i8 || own == sdk::Scalar::u8;
  };
  if (!(is_byte(a) && is_byte(b)) && !(a == sdk::Scalar::bf16 && b == a)) return false;
  const Cut cut = cut_for(sdk::attribute(op, "rows"), sdk::attribute(op, "columns"),
                          sdk::attribute(op, "depth") * a.bytes());
  return cut.rows >= 4 && std::min(cut.columns, cut.words) >= 8;
}

}  // namespace cubist::cpu::amx
