#include "windows_support.h"

#include <sddl.h>

#include <array>

#include "../base/error.h"

namespace shmsync::os {
namespace {

const char* faultOf(DWORD code) {
  switch (code) {
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_COMMITMENT_LIMIT:
      return fault::kFull;
    default:
      return fault::kAccess;
  }
}

std::string describe(DWORD code) {
  std::array<wchar_t, 256> buffer;
  const DWORD length = FormatMessageW(
      FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK,
      nullptr, code, 0, buffer.data(), static_cast<DWORD>(buffer.size()), nullptr);
  return toUtf8({buffer.data(), length}) + "(Windows error " + std::to_string(code) + ")";
}

struct User {
  TOKEN_USER token;
  BYTE sid[SECURITY_MAX_SID_SIZE];

  User() {
    DWORD size;
    if (!GetTokenInformation(processToken().get(), TokenUser, this, sizeof *this, &size)) {
      fail("identify the user");
    }
  }
};

}  // namespace

void fail(const char* action, DWORD code) {
  throw Error(faultOf(code), std::string("cannot ") + action + ": " + describe(code));
}

std::wstring toWide(const std::string& utf8) {
  const int size = static_cast<int>(utf8.size());
  std::wstring wide(utf8.size(), L'\0');
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, utf8.data(), size, wide.data(), size));
  return wide;
}

std::string toUtf8(const std::wstring& wide) {
  std::string utf8(wide.size() * 3, '\0');
  utf8.resize(WideCharToMultiByte(CP_UTF8, 0, wide.data(), static_cast<int>(wide.size()),
                                  utf8.data(), static_cast<int>(utf8.size()), nullptr, nullptr));
  return utf8;
}

Handle processToken() {
  HANDLE token;
  if (!OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token)) fail("identify the user");
  return Handle(token);
}

PSID userSid() {
  static const User user;
  return user.token.User.Sid;
}

Security::Security(const std::wstring& description) {
  if (!ConvertStringSecurityDescriptorToSecurityDescriptorW(
          description.c_str(), SDDL_REVISION_1, &attributes_.lpSecurityDescriptor, nullptr)) {
    fail("describe who has access");
  }
  descriptor_.reset(attributes_.lpSecurityDescriptor);
  attributes_.nLength = sizeof attributes_;
}

Security Security::forUserAlone() {
  wchar_t* sid;
  if (!ConvertSidToStringSidW(userSid(), &sid)) fail("identify the user");
  const LocalMemory owner(sid);
  // "P" keeps out what the folder would hand down. The system account stays in, as root does.
  return Security(std::wstring(L"O:") + sid + L"D:P(A;;FA;;;" + sid + L")(A;;FA;;;SY)");
}

}  // namespace shmsync::os
