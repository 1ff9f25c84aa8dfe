#include "device.hpp"

#include <cubist/sdk/guard.hpp>

#include <llvm/ExecutionEngine/Orc/Debugging/DebugInfoSupport.h>
#include <llvm/ExecutionEngine/Orc/Debugging/PerfSupportPlugin.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/TargetProcess/JITLoaderPerf.h>

#include <atomic>

namespace cubist::cpu {
namespace {

namespace orc = llvm::orc;

void check(llvm::Error error) {
  if (error) throw sdk::Failure(CUBIST_FAILED, "LLVM: " + llvm::toString(std::move(error)));
}

template <class T>
T checked(llvm::Expected<T> result) {
  check(result.takeError());
  return static_cast<T&&>(*result);
}

llvm::orc::shared::CWrapperFunctionResult do_nothing(const char* /*data*/, std::uint64_t /*size*/) {
  return orc::shared::WrapperFunctionResult().release();
}

/// A process has one file for perf, which the first device starts and none ends.
void tell_perf(orc::ObjectLinkingLayer& layer) {
  static std::atomic<bool> has_started = false;
  const auto nothing = orc::ExecutorAddr::fromPtr(do_nothing);
  layer.addPlugin(std::make_unique<orc::DebugInfoPreservationPlugin>());
  layer.addPlugin(std::make_unique<orc::PerfSupportPlugin>(
      layer.getExecutionSession().getExecutorProcessControl(),
      has_started.exchange(true) ? nothing
                                 : orc::ExecutorAddr::fromPtr(llvm_orc_registerJITLoaderPerfStart),
      nothing, orc::ExecutorAddr::fromPtr(llvm_orc_registerJITLoaderPerfImpl), true, false));
}

}  // namespace

struct Linker::State {
  std::unique_ptr<orc::LLJIT> jit;
  std::atomic<std::uint64_t> library_count{0};
};

Linker::Linker(bool tells_perf) : state_(std::make_unique<State>()) {
  initialize_llvm();
  // Kernels have no constructors and throw nothing, so they need no platform and no unwind tables.
  state_->jit = checked(orc::LLJITBuilder()
                            .setPlatformSetUp(orc::setUpInactivePlatform)
                            .setObjectLinkingLayerCreator(
                                [](orc::ExecutionSession& session, const auto&... /*triple*/) {
                                  return std::make_unique<orc::ObjectLinkingLayer>(session);
                                })
                            .create());
  if (tells_perf) tell_perf(llvm::cast<orc::ObjectLinkingLayer>(state_->jit->getObjLinkingLayer()));
}

Linker::~Linker() = default;

std::unique_ptr<cubist_program> Linker::load(std::string_view object) {
  orc::LLJIT& jit = *state_->jit;
  orc::JITDylib& library =
      checked<orc::JITDylib&>(jit.createJITDylib(std::to_string(++state_->library_count)));
  auto program = std::make_unique<cubist_program>();
  program->library = std::shared_ptr<orc::JITDylib>(&library, [&jit](orc::JITDylib* unused) {
    llvm::consumeError(jit.getExecutionSession().removeJITDylib(*unused));
  });
  check(jit.addObjectFile(library, llvm::MemoryBuffer::getMemBufferCopy(object)));
  program->run = checked(jit.lookup(library, run_symbol)).toPtr<RunCubes>();
  program->scratch_bytes =
      *checked(jit.lookup(library, scratch_bytes_symbol)).toPtr<const std::uint64_t*>();
  return program;
}

}  // namespace cubist::cpu
