#include "compile.hpp"

#include "emit.hpp"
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

Machine create_machine(const cubist_target& target, const char* triple) {
  LLVMTargetRef backend = nullptr;
  check([&](char** message) { return LLVMGetTargetFromTriple(triple, &backend, message); });
  std::string details = target.details;
  if (details.ends_with(debug_mark)) details.resize(details.size() - debug_mark.size());
  const std::size_t blank = details.find(' ');
  return Machine(LLVMCreateTargetMachine(backend, triple, details.substr(0, blank).c_str(),
                                         details.substr(blank + 1).c_str(), LLVMCodeGenLevelDefault,
                                         LLVMRelocPIC, LLVMCodeModelSmall));
}

/// Setting up a machine takes a good part of a small kernel's compile time, so they are kept. Each
/// serves one thread at a time.
class BorrowedMachine {
 public:
  BorrowedMachine(const cubist_target& target, const char* triple) {
    {
      const std::scoped_lock lock(shelf().mutex);
      entry_ = shelf().machines.extract(target.details);
    }
    if (entry_.empty()) {
      Machines made;
      entry_ = made.extract(made.emplace(target.details, create_machine(target, triple)));
    }
  }

  ~BorrowedMachine() {
    const std::scoped_lock lock(shelf().mutex);
    shelf().machines.insert(std::move(entry_));
  }

  LLVMTargetMachineRef get() const { return entry_.mapped().get(); }

 private:
  using Machines = std::multimap<std::string, Machine>;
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

void optimize(LLVMModuleRef module, LLVMTargetMachineRef machine) {
  const Owned<LLVMPassBuilderOptionsRef, LLVMDisposePassBuilderOptions> options(
      LLVMCreatePassBuilderOptions());
  if (LLVMErrorRef error = LLVMRunPasses(module, passes, machine, options.get())) {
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
  const BorrowedMachine machine(target, triple.get());
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::Module owned_module("cubist", context);
  LLVMModuleRef module = llvm::wrap(&owned_module);
  LLVMSetTarget(module, triple.get());
  const Owned<LLVMTargetDataRef, LLVMDisposeTargetData> layout(
      LLVMCreateTargetDataLayout(machine.get()));
  LLVMSetModuleDataLayout(module, layout.get());

  emit_module(sdk::Reader(kernel), target, owned_module);
  // Broken IR would make LLVM abort the process.
  check([&](char** message) { return LLVMVerifyModule(module, LLVMReturnStatusAction, message); });
  optimize(module, machine.get());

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
