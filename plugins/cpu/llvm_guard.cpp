#include "llvm_guard.hpp"

#include <llvm-c/Support.h>
#include <llvm-c/Target.h>
#include <llvm/Support/ErrorHandling.h>
#include <sys/mman.h>

#include <array>
#include <mutex>

namespace cubist::cpu {

void initialize_llvm() {
  static std::once_flag once;
  std::call_once(once, [] {
    const Reserve reserve(1 << 20);
    llvm::install_bad_alloc_error_handler(
        [](void* /*data*/, const char* /*reason*/, bool /*crashes*/) { throw std::bad_alloc(); });
    llvm::install_fatal_error_handler([](void* /*data*/, const char* reason, bool /*crashes*/) {
      throw std::runtime_error(std::string("LLVM: ") + reason);
    });
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    // The scheduler compares each access with this many before it. Its default is 1,000.
    const std::array options{"cubist", "-dag-maps-huge-region=256"};
    LLVMParseCommandLineOptions(options.size(), options.data(), "");
  });
}

// It is never touched, so it counts only against the limits that make an allocation fail.
Reserve::Reserve(std::size_t least_bytes) {
  constexpr std::size_t smallest = 1 << 20;
  for (; bytes_ >= smallest; bytes_ /= 2) {
    const std::size_t beside = std::max(bytes_, least_bytes);
    start_ = mmap(nullptr, bytes_ + beside, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start_ == MAP_FAILED) continue;
    munmap(static_cast<std::byte*>(start_) + bytes_, beside);
    return;
  }
  throw std::bad_alloc();
}

Reserve::~Reserve() { munmap(start_, bytes_); }

}  // namespace cubist::cpu
