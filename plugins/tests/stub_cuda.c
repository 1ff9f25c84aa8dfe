/* Enough of libcuda for a launch. The build adds the calls that only succeed. */
#include <stddef.h>
#include <stdio.h>

/* NOLINTBEGIN(readability-identifier-naming) */
int cuDeviceGetCount(int* count) { return *count = 1, 0; }
int cuDeviceTotalMem_v2(size_t* bytes) { return *bytes = (size_t)1 << 33, 0; }
int cuDriverGetVersion(int* version) { return *version = 13000, 0; }
int cuMemAlloc_v2(size_t* address) { return *address = 1 << 20, 0; }

int cuDeviceGetAttribute(int* value, int attribute) {
  enum { major = 75, minor = 76, shared_bytes = 97 };
  *value = attribute == major          ? 9
           : attribute == minor        ? 0
           : attribute == shared_bytes ? 232448
                                       : 132;
  return 0;
}

int cuLinkComplete(void* linker, const char** binary, size_t* bytes) {
  (void)linker;
  return *binary = "\177ELF", *bytes = 4, 0;
}

int cuLaunchKernel(void* function, int x, int y, int z, int units) {
  (void)function;
  return printf("launched %d cubes of %d units\n", x * y * z, units) < 0;
}
/* NOLINTEND(readability-identifier-naming) */
