// Vendors link the SPIR-V writer with their own C++ library. That may be GCC 12's, which lacks some
// of the members of std::string that a newer compiler's code calls.
#include <string>

template class std::basic_string<char>;
