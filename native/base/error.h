// The one exception that the core throws. Outcomes of waits are values, not exceptions.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace shmsync {

// Each becomes the code ERR_SYNC_REGION_<name>.
namespace fault {
constexpr const char* kDamaged = "DAMAGED";  // not a region, or its contents make no sense
constexpr const char* kVersion = "VERSION";  // written in a format that this build does not know
constexpr const char* kFull = "FULL";        // out of space, or past a limit
constexpr const char* kInUse = "IN_USE";
constexpr const char* kRemoved = "REMOVED";
constexpr const char* kClosed = "CLOSED";
constexpr const char* kUnsafe = "UNSAFE";  // a place where locks could not be trusted
constexpr const char* kAccess = "ACCESS";  // the system refused: permissions, descriptors, paths
}  // namespace fault

struct Error : std::runtime_error {
  Error(const char* name, const std::string& message) : std::runtime_error(message), code(name) {}
  bool is(const char* name) const { return std::string_view(code) == name; }
  const char* code;
};

}  // namespace shmsync
