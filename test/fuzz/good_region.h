// The file that the fuzzer damages.
#pragma once

#include <string>

namespace shmsync::test {

// The bytes of a region with every kind of object, taken while threads hold and await them.
std::string makeGoodRegion(const std::string& path);
std::string readFile(const std::string& path);

}  // namespace shmsync::test
