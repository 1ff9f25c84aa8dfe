#include "amx.hpp"
#include "device.hpp"
#include "llvm_guard.hpp"

#include <cubist/sdk/stack.hpp>

#include <llvm/ExecutionEngine/Orc/Debugging/DebugInfoSupport.h>
#include <llvm/ExecutionEngine/Orc/Debugging/PerfSupportPlugin.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/TargetProcess/JITLoaderPerf.h>

#include <unistd.h>

#include <array>
#include <atomic>
#include <cstring>
#include <fstream>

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

/// Gives an empty result, whose type has another name from LLVM 22 on.
auto do_nothing(const char* /*data*/, std::uint64_t /*size*/) {
  return decltype(llvm_orc_registerJITLoaderPerfStart(nullptr, 0)){};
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

/// LLVM leaves the flags in that file's header uninitialised, and perf refuses any that it does not
/// know. The header is there once some code is linked, and only the mappings tell the file's name.
void clear_flags_for_perf() {
  constexpr std::streamoff flags_at = 32;
  constexpr std::array<char, 8> none{};
  const std::string name = "/jit-" + std::to_string(getpid()) + ".dump";
  std::ifstream mappings("/proc/self/maps");
  for (std::string line; std::getline(mappings, line);) {
    if (!line.ends_with(name)) continue;
    std::fstream file(line.substr(line.find('/')), std::ios::in | std::ios::out | std::ios::binary);
    file.seekp(flags_at).write(none.data(), none.size());
  }
}

std::unique_ptr<orc::LLJIT> create_jit(bool tells_perf) {
  // Kernels have no constructors and throw nothing, so they need no platform and no unwind tables.
  auto jit = checked(orc::LLJITBuilder()
                         .setPlatformSetUp(orc::setUpInactivePlatform)
                         .setObjectLinkingLayerCreator(
                             [](orc::ExecutionSession& session, const auto&... /*triple*/) {
                               return std::make_unique<orc::ObjectLinkingLayer>(session);
                             })
                         .create());
  if (tells_perf) tell_perf(llvm::cast<orc::ObjectLinkingLayer>(jit->getObjLinkingLayer()));
  return jit;
}

void remove(orc::JITDylib& library) {
  orc::ExecutionSession& session = library.getExecutionSession();
  llvm::consumeError(session.removeJITDylib(library));
  session.getSymbolStringPool()->clearDeadEntries();
}

}  // namespace

struct Linker::Session {
  std::unique_ptr<orc::LLJIT> jit;
  std::uint64_t library_count = 0;
  /// Why the last object could not be linked. A lookup says only that it was not.
  std::string cause;
};

Linker::Linker(bool tells_perf) : tells_perf_(tells_perf) {}

Linker::~Linker() = default;

void Linker::abandon_session() {
  [[maybe_unused]] Session* lost = session_.release();
  ++lost_count_;
}

std::unique_ptr<cubist_program> Linker::load(std::string_view code) {
  auto program = std::make_unique<cubist_program>();
  if (code.size() < sizeof program->stack_bytes) {
    throw sdk::Failure(CUBIST_FAILED, "this code did not come from the cpu plugin");
  }
  const std::string_view object = code.substr(0, code.size() - sizeof program->stack_bytes);
  std::memcpy(&program->stack_bytes, code.substr(object.size()).data(),
              sizeof program->stack_bytes);

  const std::scoped_lock lock(mutex_);
  sdk::with_stack(256 << 10, [&] {
    guard_llvm((1 << 20) + 4 * object.size(), [&] { link(object, *program); },
               [&] { abandon_session(); });
  });
  return program;
}

void Linker::link(std::string_view object, cubist_program& program) {
  if (!session_) {
    session_ = std::make_unique<Session>(Session{create_jit(tells_perf_)});
    session_->jit->getExecutionSession().setErrorReporter(
        [&cause = session_->cause](llvm::Error error) { cause = toString(std::move(error)); });
  }
  session_->cause.clear();
  orc::LLJIT& jit = *session_->jit;
  orc::JITDylib& library =
      checked<orc::JITDylib&>(jit.createJITDylib(std::to_string(++session_->library_count)));
  try {
    check(jit.addObjectFile(library, llvm::MemoryBuffer::getMemBufferCopy(object)));
    program.run = checked(jit.lookup(library, run_symbol)).toPtr<RunCubes>();
    program.scratch_bytes =
        *checked(jit.lookup(library, scratch_bytes_symbol)).toPtr<const std::uint64_t*>();
    if (!llvm::errorToBool(jit.lookup(library, amx::symbol).takeError())) amx::request_permission();
  } catch (const sdk::Failure&) {
    remove(library);
    if (session_->cause.empty()) throw;
    if (session_->cause != std::strerror(ENOMEM)) {
      throw sdk::Failure(CUBIST_FAILED, "LLVM: " + session_->cause);
    }
    throw sdk::Failure(
        CUBIST_OUT_OF_MEMORY,
        "the process has no memory or no mappings left; free some, or raise vm.max_map_count");
  }
  if (tells_perf_ && session_->library_count == 1) clear_flags_for_perf();
  program.library = &library;
  program.session = lost_count_;
}

void Linker::unload(const cubist_program& program) noexcept {
  const std::scoped_lock lock(mutex_);
  try {
    if (program.session == lost_count_) remove(*static_cast<orc::JITDylib*>(program.library));
  } catch (...) {
    abandon_session();
  }
}

}  // namespace cubist::cpu
