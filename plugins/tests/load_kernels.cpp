// load_kernels FILE...: has the selected device's driver compile kernels, which are IR text. None
// runs. The exit status is 1 if one is refused.
#include "ir/text.hpp"
#include "runtime/open_device.hpp"
#include "runtime/os/files.hpp"
#include "runtime/plugins/selection.hpp"

#include <cstdio>

using namespace cubist;
using namespace cubist::runtime;

namespace {

void load(OpenDevice& device, const char* file) {
  ir::Kernel kernel = ir::parse(read_file(file, ErrorCode::invalid_argument, max_ir_bytes), file);
  device.compiler().lower(kernel);
  const std::string code = device.compiler().compile(kernel);
  cubist_program* program = nullptr;
  check("loading", [&](const cubist_sink* error) {
    return device.calls().load(device.handle(), code.data(), code.size(), &program, error);
  });
  device.calls().unload(device.handle(), program);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    Registry& registry = Config::standard().registry();
    const std::shared_ptr<OpenDevice> device = registry.open(select_device(registry).device);
    int status = 0;
    for (const char* file : std::span(argv + 1, argv + argc)) {
      try {
        std::fprintf(stderr, "Kernel %s\n", file);
        load(*device, file);
      } catch (const Error& error) {
        std::fprintf(stderr, "Refused %s: %s\n", file, error.what());
        status = 1;
      }
    }
    return status;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
