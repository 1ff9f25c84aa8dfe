// Vendors link the SPIR-V writer with their own C++ library. That may be GCC 12's, which lacks this
// member of std::string that a newer compiler's code calls.
#include <string>

template void std::string::_M_replace_cold(char*, size_type, const char*, size_type, size_type);
