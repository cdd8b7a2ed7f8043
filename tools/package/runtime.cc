// Lets what GCC 14 compiled run on the C++ runtime of GCC 12. The package brings no runtime of its
// own, since exceptions and streams pass between Reel and its user, and a process must have one.

#include <cxxabi.h>

#include <exception>
#include <ios>
#include <string>

// Before GCC 13, the standard streams work only once some file has made one of these.
const std::ios_base::Init kStreams;

// The two functions that the older runtime lacks.
template void std::string::_M_replace_cold(char*, size_type, const char*, size_type, size_type);

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the ABI's name.
extern "C" [[noreturn]] void __cxa_call_terminate(void* exception) noexcept {
  if (exception != nullptr) abi::__cxa_begin_catch(exception);
  std::terminate();
}
