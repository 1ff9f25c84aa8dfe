// Statics are destroyed in the reverse order of their making. A driver is loaded after the
// program's globals are made, so it would be gone before their destructors run. The only way to
// change that is to stand in for the two calls by which libraries register and run their handlers.
// Those of drivers are held back, and all others go straight to the C library.
//
// The loader picks these definitions where the program itself links libcubist. Elsewhere, a plugin
// learns that its driver has shut down (sdk/exit.hpp), and refuses.
#include "runtime/os/exits.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <list>
#include <mutex>
#include <utility>

// NOLINTNEXTLINE(bugprone-reserved-identifier): what stands for this library in those calls
extern "C" [[gnu::visibility("hidden")]] void* __dso_handle;

namespace cubist::runtime {
namespace {

struct Handler {
  void (*call)(void*);
  void* argument;
  void* library;
};

struct Library {
  void* handle;
  /// Its first handler decides, so that its own stay in order.
  bool is_driver;
};

// All this is used before any constructor has run, and by allocators as they start.
constinit std::mutex mutex;
constinit std::array<Library, 4096> libraries{};
constinit std::size_t library_count = 0;
constinit std::list<Handler>* held = nullptr;
constinit std::atomic<void (*)()> last_act = nullptr;
constinit thread_local bool is_loading = false;

Library* find(void* handle) {
  Library* end = libraries.data() + library_count;
  Library* found = std::ranges::find(libraries.data(), end, handle, &Library::handle);
  return found != end ? found : nullptr;
}

bool hold(const Handler& handler) try {
  const std::scoped_lock lock(mutex);
  Library* library = find(handler.library);
  if (library == nullptr && library_count < libraries.size()) {
    library = &libraries[library_count++];
    *library = {handler.library,
                is_loading && handler.library != static_cast<void*>(&__dso_handle)};
  }
  if (library == nullptr || !library->is_driver) return false;
  if (held == nullptr) held = new std::list<Handler>;
  held->push_front(handler);
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

/// The latest first. A handler may add another.
template <class Predicate>
void run_held(const Predicate& is_due) {
  std::unique_lock lock(mutex);
  while (held != nullptr) {
    const auto next = std::ranges::find_if(*held, is_due, &Handler::library);
    if (next == held->end()) return;
    const Handler handler = *next;
    held->erase(next);
    lock.unlock();
    handler.call(handler.argument);
    lock.lock();
  }
}

/// For when a library is unloaded.
void finalize(void* handle) {
  run_held([&](void* library) { return library == handle; });
  const std::scoped_lock lock(mutex);
  if (Library* library = find(handle)) *library = libraries[--library_count];
}

bool is_plugin(void* library) {
  Dl_info place{};
  if (dladdr(library, &place) == 0) return false;
  const std::string_view path = place.dli_fname;
  return path.substr(path.rfind('/') + 1).starts_with("cubist-");
}

void* library_at(std::size_t index) {
  const std::scoped_lock lock(mutex);
  return index < library_count ? libraries[index].handle : nullptr;
}

/// The loader calls this after the destructors of all that links libcubist.
[[gnu::destructor]] void end_drivers() {
  if (void (*act)() = last_act) act();
  // Plugins go first, to stop the calls into their drivers.
  for (std::size_t i = 0; void* handle = library_at(i); ++i) {
    if (is_plugin(handle)) run_held([&](void* library) { return library == handle; });
  }
  run_held([](void* /*library*/) { return true; });
}

}  // namespace

LoadingDrivers::LoadingDrivers() : was_loading_(std::exchange(is_loading, true)) {}
LoadingDrivers::~LoadingDrivers() { is_loading = was_loading_; }

void after_globals(void (*act)()) { last_act = act; }

bool drivers_outlive_globals() {
  const std::scoped_lock lock(mutex);
  return held != nullptr;
}

}  // namespace cubist::runtime

// A sanitizer registers handlers, with no library, before it can run checked code.
#if __has_attribute(disable_sanitizer_instrumentation)
#define CUBIST_UNCHECKED [[clang::disable_sanitizer_instrumentation]]
#else
#define CUBIST_UNCHECKED [[gnu::no_sanitize("address", "thread")]]
#endif

namespace {

using Register = int(void (*)(void*), void*, void*);
using Finalize = void(void*);
constinit Register* libc_register = nullptr;
constinit Finalize* libc_finalize = nullptr;

/// The C library comes before this one where the program does not link libcubist.
CUBIST_UNCHECKED void* libc_definition(const char* name) {
  void* next = dlsym(RTLD_NEXT, name);
  return next != nullptr ? next : dlsym(RTLD_DEFAULT, name);
}

/// As this library loads, at the latest, so that no lookup clears a later `dlerror`.
CUBIST_UNCHECKED [[gnu::constructor]] void find_libc() {
  if (libc_finalize != nullptr) return;
  libc_register = reinterpret_cast<Register*>(libc_definition("__cxa_atexit"));
  libc_finalize = reinterpret_cast<Finalize*>(libc_definition("__cxa_finalize"));
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the C++ ABI's names
extern "C" CUBIST_UNCHECKED int __cxa_atexit(void (*call)(void*), void* argument,
                                             void* library) noexcept {
  if (library != nullptr && cubist::runtime::hold({call, argument, library})) return 0;
  find_libc();
  return libc_register(call, argument, library);
}

extern "C" void __cxa_finalize(void* library) {
  cubist::runtime::finalize(library);
  find_libc();
  libc_finalize(library);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
