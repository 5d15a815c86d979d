// What the Windows files share.
#pragma once

#ifndef NOMINMAX
#define NOMINMAX
#endif
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <memory>
#include <string>

namespace shmsync::os {

struct HandleCloser {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using Handle = std::unique_ptr<void, HandleCloser>;

struct LocalFreer {
  void operator()(void* memory) const { LocalFree(memory); }
};
using LocalMemory = std::unique_ptr<void, LocalFreer>;

// Throws an Error that says what could not be done, and why.
[[noreturn]] void fail(const char* action, DWORD code = GetLastError());

std::wstring toWide(const std::string& utf8);
std::string toUtf8(const std::wstring& wide);

// The user that this process runs as.
Handle processToken();
PSID userSid();

// Who may use a new kernel object or file, from a description in Microsoft's SDDL.
class Security {
 public:
  explicit Security(const std::wstring& description);
  // Owned by this user, and closed to all others.
  static Security forUserAlone();
  SECURITY_ATTRIBUTES* attributes() { return &attributes_; }

 private:
  LocalMemory descriptor_;
  SECURITY_ATTRIBUTES attributes_{};
};

}  // namespace shmsync::os
