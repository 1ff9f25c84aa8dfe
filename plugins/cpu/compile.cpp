#include "compile.hpp"

#include "emit.hpp"
#include "llvm_guard.hpp"
#include "passes/crowded_kernels.hpp"
#include "passes/huge_kernels.hpp"
#include "passes/short_lanes.hpp"
#include "passes/wide_masks.hpp"
#include "target.hpp"

#include <cubist/sdk/float_environment.hpp>
#include <cubist/sdk/guard.hpp>
#include <cubist/sdk/stack.hpp>

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/Module.h>

#include <map>
#include <memory>
#include <mutex>
#include <optional>

// LLVM's C interface does for all but building IR. It is stable, and its headers are light.
namespace cubist::cpu {
namespace {

/// The host has optimised the kernel. What is left is to clean up the loops over planes and cubes.
constexpr const char* passes =
    "function(sroa,simplifycfg,early-cse,"
    "loop-mssa(loop-rotate,licm),loop-unroll<O2;no-partial;no-runtime;no-peeling>,"
    "instcombine<no-verify-fixpoint>,simplifycfg,early-cse,loop-mssa(licm))";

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
  return Machine(LLVMCreateTargetMachine(backend, triple, details_of(target).processor.data(),
                                         features_of(target), level, LLVMRelocPIC,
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

/// All that LLVM changes while it compiles one kernel.
struct Job {
  std::optional<BorrowedMachine> machine;
  llvm::LLVMContext context;
  llvm::Module module{"cubist", context};
  /// Of all its functions, none of which calls itself.
  std::uint64_t stack_bytes = 0;
  std::string errors;
};

/// Without this, LLVM would exit at an error.
void hear(const llvm::DiagnosticInfo* news, void* listener) {
  Job& job = *static_cast<Job*>(listener);
  if (const auto* frame = llvm::dyn_cast<llvm::DiagnosticInfoStackSize>(news)) {
    job.stack_bytes += frame->getStackSize();
  } else if (news->getSeverity() == llvm::DS_Error) {
    llvm::raw_string_ostream stream(job.errors);
    llvm::DiagnosticPrinterRawOStream printer(stream);
    news->print(printer);
  }
}

std::string run(Job& job, const cubist_target& target, const sdk::Reader& kernel, Output output) {
  const Details details = details_of(target);
  const Message triple(details.isa == Isa::neon ? LLVMCreateMessage("aarch64-unknown-linux-gnu")
                                                : LLVMGetDefaultTargetTriple());
  const Optimize when = details.options.optimize;
  const bool is_quick =
      when == Optimize::never || (when == Optimize::unless_huge && is_huge(kernel));
  LLVMTargetMachineRef machine =
      job.machine
          .emplace(target, triple.get(), is_quick ? LLVMCodeGenLevelNone : LLVMCodeGenLevelDefault)
          .get();
  job.context.setDiscardValueNames(true);
  job.context.setDiagnosticHandlerCallBack(hear, &job);
  LLVMModuleRef module = llvm::wrap(&job.module);
  LLVMSetTarget(module, triple.get());
  const Owned<LLVMTargetDataRef, LLVMDisposeTargetData> layout(LLVMCreateTargetDataLayout(machine));
  LLVMSetModuleDataLayout(module, layout.get());

  emit_module(kernel, target, job.module);
  // Broken IR would make LLVM crash.
  check([&](char** message) { return LLVMVerifyModule(module, LLVMReturnStatusAction, message); });
  optimize(module, machine, is_quick ? quick_passes : passes);
  if (is_quick) ease_code_generation(job.module);
  for (llvm::Function& function : job.module) {
    if (function.isDeclaration()) continue;
    if (!is_quick) shorten_lanes(function);
    if (!is_quick && details.isa != Isa::avx512) unmask_scatters(function);
    if (!is_quick && details.isa == Isa::avx2) widen_masks(function);
    if (!is_quick) spill_idle_values(function);
    // The warning is how LLVM tells the size of a frame.
    function.addFnAttr("warn-stack-size", "0");
  }

  LLVMMemoryBufferRef emitted = nullptr;
  check([&](char** message) {
    return LLVMTargetMachineEmitToMemoryBuffer(
        machine, module, output == Output::object ? LLVMObjectFile : LLVMAssemblyFile, message,
        &emitted);
  });
  const Owned<LLVMMemoryBufferRef, LLVMDisposeMemoryBuffer> buffer(emitted);
  if (!job.errors.empty()) throw sdk::Failure(CUBIST_FAILED, "LLVM: " + job.errors);
  std::string code(LLVMGetBufferStart(emitted), LLVMGetBufferSize(emitted));
  if (output == Output::object) {
    code.append(reinterpret_cast<const char*>(&job.stack_bytes), sizeof job.stack_bytes);
  }
  return code;
}

}  // namespace

std::string compile(const cubist_target& target, const cubist_kernel& kernel, Output output) {
  const sdk::DefaultFloatEnvironment for_folding;
  const sdk::Reader reader(kernel);
  std::size_t op_count = 0;
  sdk::walk(reader.body(), [&](const sdk::Op& /*op*/) { ++op_count; });
  // No kernel takes less memory than this. Some passes recurse along chains of values.
  const std::size_t least_bytes = (2 << 20) + 512 * op_count;
  const std::size_t stack_bytes = (2 << 20) + 64 * op_count;

  std::string code;
  sdk::with_stack(stack_bytes, [&] {
    std::unique_ptr<Job> job;
    const auto work = [&] {
      job = std::make_unique<Job>();
      return run(*job, target, reader, output);
    };
    code = guard_llvm(least_bytes, work, [&] { [[maybe_unused]] Job* lost = job.release(); });
  });
  return code;
}

}  // namespace cubist::cpu
