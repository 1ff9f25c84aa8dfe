#include "runtime/os/files.hpp"
#include "target.hpp"

#include <span>

int main(int argc, char** argv) try {
  cubist::fuzz::require(argc > 1, "name some inputs");
  for (const char* file : std::span(argv + 1, argv + argc)) {
    std::fprintf(stderr, "%s\n", file);
    const std::string text = cubist::runtime::read_file(file, cubist::ErrorCode::invalid_argument,
                                                        cubist::runtime::max_ir_bytes);
    LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(text.data()), text.size());
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
