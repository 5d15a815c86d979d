// Tests of the C++ core, without Node. `run.sh` builds them under the sanitizers. By hand, compile
// this folder's sources with those of native/core/ and the system's in native/os/, as C++20 with
// -pthread. The only library is doctest, which is one header.
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>
