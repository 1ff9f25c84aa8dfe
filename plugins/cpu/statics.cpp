// A plugin may be called while the process exits, and LLVM's statics must still be there then. The
// linker sends this library's requests to destroy them here.

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the linker's name
extern "C" int __wrap___cxa_atexit(void (* /*destroy*/)(void*), void* /*object*/, void* /*owner*/) {
  return 0;
}
