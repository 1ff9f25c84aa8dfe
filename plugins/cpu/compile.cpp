#include "compile.hpp"

#include "emit.hpp"
#include "huge_kernels.hpp"
#include "target.hpp"

#include <cubist/sdk/float_environment.hpp>
#include <cubist/sdk/guard.hpp>

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/IR/Module.h>

#include <map>
#include <memory>
#include <mutex>

// LLVM's C interface does for all but building IR. It is stable, and its headers are light.
namespace cubist::cpu {
namespace {

/// The host has optimised the kernel. What is left is to clean up the loops over planes and cubes.
constexpr const char* passes =
    "function(sroa,simplifycfg,early-cse,"
    "loop-mssa(loop-rotate,licm),loop-unroll<O2;no-partial;no-runtime;no-peeling>,"
    "instcombine<no-verify-fixpoint>,simplifycfg)";

constexpr const char* quick_passes = "function(sroa,early-cse,simplifycfg)";

template <class Handle, void (*dispose)(Handle)>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>,
                              decltype([](Handle handle) { dispose(handle); })>;

using Message = Owned<char*, LLVMDisposeMessage>;
using Machine = Owned<LLVMTargetMachineRef, LLVMDisposeTargetMachine>;

/// Runs a call that returns true on failure, with a message.
void check(const auto& call) {
  char* text = nullptr;
  const bool has_failed = call(&text) != 0;
  const Message message(text);
  if (has_failed) throw sdk::Failure(CUBIST_FAILED, std::string("LLVM: ") + text);
}

Machine create_machine(const cubist_target& target, const char* triple, LLVMCodeGenOptLevel level) {
  LLVMTargetRef backend = nullptr;
  check([&](char** message) { return LLVMGetTargetFromTriple(triple, &backend, message); });
  const std::string details = target.details;
  const std::size_t blank = details.find(' ');
  const std::string rest = details.substr(blank + 1), features = rest.substr(0, rest.find(' '));
  return Machine(LLVMCreateTargetMachine(backend, triple, details.substr(0, blank).c_str(),
                                         features.c_str(), level, LLVMRelocPIC,
                                         LLVMCodeModelSmall));
}

/// Setting up a machine takes a good part of a small kernel's compile time, so they are kept. Each
/// serves one thread at a time.
class BorrowedMachine {
 public:
  BorrowedMachine(const cubist_target& target, const char* triple, LLVMCodeGenOptLevel level) {
    const Machines::key_type key(target.details, level);
    {
      const std::scoped_lock lock(shelf().mutex);
      entry_ = shelf().machines.extract(key);
    }
    if (entry_.empty()) {
      Machines made;
      entry_ = made.extract(made.emplace(key, create_machine(target, triple, level)));
    }
  }

  ~BorrowedMachine() {
    const std::scoped_lock lock(shelf().mutex);
    shelf().machines.insert(std::move(entry_));
  }

  LLVMTargetMachineRef get() const { return entry_.mapped().get(); }

 private:
  using Machines = std::multimap<std::pair<std::string, LLVMCodeGenOptLevel>, Machine>;
  struct Shelf {
    std::mutex mutex;
    Machines machines;
  };

  static Shelf& shelf() {
    static Shelf* const never_destroyed = new Shelf;
    return *never_destroyed;
  }

  Machines::node_type entry_;
};

void optimize(LLVMModuleRef module, LLVMTargetMachineRef machine, const char* pipeline) {
  const Owned<LLVMPassBuilderOptionsRef, LLVMDisposePassBuilderOptions> options(
      LLVMCreatePassBuilderOptions());
  if (LLVMErrorRef error = LLVMRunPasses(module, pipeline, machine, options.get())) {
    const Owned<char*, LLVMDisposeErrorMessage> message(LLVMGetErrorMessage(error));
    throw sdk::Failure(CUBIST_FAILED, std::string("LLVM: ") + message.get());
  }
}

}  // namespace

void initialize_llvm() {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
  });
}

std::string compile(const cubist_target& target, const cubist_kernel& kernel, Output output) {
  initialize_llvm();
  const sdk::DefaultFloatEnvironment for_folding;
  const Message triple(target.name == std::string_view("neon")
                           ? LLVMCreateMessage("aarch64-unknown-linux-gnu")
                           : LLVMGetDefaultTargetTriple());
  const sdk::Reader reader(kernel);
  const bool is_quick =
      has_mark(target, never_mark) || (!has_mark(target, always_mark) && is_huge(reader));
  const BorrowedMachine machine(target, triple.get(),
                                is_quick ? LLVMCodeGenLevelNone : LLVMCodeGenLevelDefault);
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::Module owned_module("cubist", context);
  LLVMModuleRef module = llvm::wrap(&owned_module);
  LLVMSetTarget(module, triple.get());
  const Owned<LLVMTargetDataRef, LLVMDisposeTargetData> layout(
      LLVMCreateTargetDataLayout(machine.get()));
  LLVMSetModuleDataLayout(module, layout.get());

  emit_module(reader, target, owned_module);
  // Broken IR would make LLVM abort the process.
  check([&](char** message) { return LLVMVerifyModule(module, LLVMReturnStatusAction, message); });
  optimize(module, machine.get(), is_quick ? quick_passes : passes);
  if (is_quick) ease_code_generation(owned_module);

  LLVMMemoryBufferRef emitted = nullptr;
  check([&](char** message) {
    return LLVMTargetMachineEmitToMemoryBuffer(
        machine.get(), module, output == Output::object ? LLVMObjectFile : LLVMAssemblyFile,
        message, &emitted);
  });
  const Owned<LLVMMemoryBufferRef, LLVMDisposeMemoryBuffer> code(emitted);
  return {LLVMGetBufferStart(emitted), LLVMGetBufferSize(emitted)};
}

}  // namespace cubist::cpu
