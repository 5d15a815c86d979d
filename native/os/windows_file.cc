// Windows: files. Their byte-range locks belong to a handle, and the kernel ends them with its
// process.
#include "os.h"
#include "windows_support.h"

// This needs <windows.h> first.
#include <aclapi.h>

#include <cstring>
#include <map>
#include <mutex>
#include <vector>

#include "../base/error.h"

namespace shmsync::os {
namespace {

constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
constexpr const wchar_t* kRemovedSuffix = L".shmsync-removed";

// The form of a path that may be longer than MAX_PATH.
std::wstring toSystemPath(const std::string& path) {
  const std::wstring given = toWide(path);
  std::wstring full(GetFullPathNameW(given.c_str(), 0, nullptr, nullptr), L'\0');
  full.resize(
      GetFullPathNameW(given.c_str(), static_cast<DWORD>(full.size()), full.data(), nullptr));
  return full.size() > 1 && full[1] == L':' ? L"\\\\?\\" + full : full;
}

std::wstring directoryOf(const std::wstring& path) { return path.substr(0, path.rfind(L'\\') + 1); }

bool isMissing(DWORD error) {
  return error == ERROR_FILE_NOT_FOUND || error == ERROR_PATH_NOT_FOUND;
}

// Null on failure. Windows briefly refuses a file that is being deleted, that a virus scanner has
// open, or whose last user is still dying, so such refusals are tried again.
template <class Open>
Handle openPatiently(Open open) {
  for (const Nanos deadline = now() + 250 * kMillisecond;; Sleep(1)) {
    const HANDLE file = open();
    if (file != INVALID_HANDLE_VALUE) return Handle(file);
    const DWORD error = GetLastError();
    const bool mayPass = error == ERROR_ACCESS_DENIED || error == ERROR_SHARING_VIOLATION ||
                         error == ERROR_DELETE_PENDING;
    if (mayPass && now() < deadline) continue;
    SetLastError(error);
    return nullptr;
  }
}

// Opens a link itself rather than its target, and a directory too, so that both can be refused.
Handle openPath(const std::wstring& path, DWORD access) {
  return openPatiently([&] {
    return CreateFileW(path.c_str(), access, kShareAll, nullptr, OPEN_EXISTING,
                       FILE_FLAG_OPEN_REPARSE_POINT | FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  });
}

BY_HANDLE_FILE_INFORMATION statusOf(HANDLE file) {
  BY_HANDLE_FILE_INFORMATION status;
  if (!GetFileInformationByHandle(file, &status)) fail("read the file's status");
  return status;
}

// The same for two handles only if they are for the same file. The 64-bit index is not unique on
// ReFS, so it serves only on file systems that have no 128-bit id, such as FAT.
std::wstring identityOf(HANDLE file) {
  FILE_ID_INFO id{};
  if (GetFileInformationByHandleEx(file, FileIdInfo, &id, sizeof id)) {
    uint64_t halves[2];
    std::memcpy(halves, &id.FileId, sizeof halves);
    return std::to_wstring(id.VolumeSerialNumber) + L"-" + std::to_wstring(halves[1]) + L"-" +
           std::to_wstring(halves[0]);
  }
  const BY_HANDLE_FILE_INFORMATION status = statusOf(file);
  return std::to_wstring(status.dwVolumeSerialNumber) + L"-" +
         std::to_wstring(uint64_t{status.nFileIndexHigh} << 32 | status.nFileIndexLow);
}

// What an elevated process makes can belong to the administrators, who could take any file anyway.
bool isOwnedByUser(HANDLE file) {
  PSID owner;
  PSECURITY_DESCRIPTOR descriptor;
  const DWORD error = GetSecurityInfo(file, SE_FILE_OBJECT, OWNER_SECURITY_INFORMATION, &owner,
                                      nullptr, nullptr, nullptr, &descriptor);
  if (error != ERROR_SUCCESS) fail("read the file's owner", error);
  const LocalMemory memory(descriptor);
  return owner &&
         (EqualSid(owner, userSid()) || IsWellKnownSid(owner, WinBuiltinAdministratorsSid));
}

void refuseNetworkFileSystem(HANDLE file) {
  FILE_REMOTE_PROTOCOL_INFO protocol{};
  if (GetFileInformationByHandleEx(file, FileRemoteProtocolInfo, &protocol, sizeof protocol)) {
    throw Error(fault::kUnsafe, "it is on a network file system, where memory is not shared");
  }
}

// Frees the name at once, though handles and mappings remain. NTFS can, from Windows 10 1709.
bool deleteNow(HANDLE file) {
  constexpr auto kDispositionInfoEx = static_cast<FILE_INFO_BY_HANDLE_CLASS>(21);
  DWORD flags = 0x1 /* delete */ | 0x2 /* with POSIX semantics */;
  return SetFileInformationByHandle(file, kDispositionInfoEx, &flags, sizeof flags);
}

bool tryRename(HANDLE file, const std::wstring& path,
               FILE_INFO_BY_HANDLE_CLASS manner = FileRenameInfo, DWORD flags = 0) {
  const size_t bytes = path.size() * sizeof(wchar_t);
  std::vector<std::byte> buffer(sizeof(FILE_RENAME_INFO) + bytes);
  auto* request = reinterpret_cast<FILE_RENAME_INFO*>(buffer.data());
  request->FileNameLength = static_cast<DWORD>(bytes);
  std::memcpy(buffer.data() + offsetof(FILE_RENAME_INFO, FileName), path.data(), bytes);
  std::memcpy(buffer.data(), &flags, sizeof flags);  // older headers have no name for this field
  return SetFileInformationByHandle(file, manner, request, static_cast<DWORD>(buffer.size()));
}

// Deletes the files that were renamed out of the way, except those that are still mapped.
void sweepRemoved(const std::wstring& directory) {
  WIN32_FIND_DATAW found;
  const HANDLE search = FindFirstFileW((directory + L"*" + kRemovedSuffix).c_str(), &found);
  if (search == INVALID_HANDLE_VALUE) return;
  do {
    DeleteFileW((directory + found.cFileName).c_str());
  } while (FindNextFileW(search, &found));
  FindClose(search);
}

// Making a section extends a shorter file, with storage, and leaves a longer one as it is.
Handle createSection(HANDLE file, uint64_t size, const char* action) {
  Handle section(CreateFileMappingW(file, nullptr, PAGE_READWRITE, static_cast<DWORD>(size >> 32),
                                    static_cast<DWORD>(size), nullptr));
  if (!section) fail(action);
  return section;
}

// A lock keeps others from reading its bytes, so tokens lie far past the end of any file.
OVERLAPPED placeOf(uint64_t token) {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(token);
  place.OffsetHigh = 1 << 30;
  return place;
}

bool lockToken(HANDLE file, uint64_t token, LockMode mode) {
  const DWORD exclusive = mode == LockMode::kExclusive ? LOCKFILE_EXCLUSIVE_LOCK : 0;
  OVERLAPPED place = placeOf(token);
  if (LockFileEx(file, exclusive | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &place)) return true;
  if (GetLastError() != ERROR_LOCK_VIOLATION) fail("lock the file");
  return false;
}

void unlockToken(HANDLE file, uint64_t token) {
  OVERLAPPED place = placeOf(token);
  UnlockFileEx(file, 0, 1, 0, &place);
}

}  // namespace

struct File::State {
  State(std::wstring systemPath, Handle opened)
      : path(std::move(systemPath)), handle(std::move(opened)), file(handle.get()) {}

  const std::wstring path;
  const Handle handle;
  const HANDLE file;
  Handle pin;

  // Windows stacks a handle's locks on one byte instead of replacing them, so they are tracked.
  std::mutex mutex;
  std::map<uint64_t, LockMode> held;
};

File::File(std::unique_ptr<State> state) : state_(std::move(state)) {}

// Closing would end the locks too, but Windows does not promise how soon.
File::~File() {
  unpinPath();
  for (const auto& [token, mode] : state_->held) unlockToken(state_->file, token);
}

std::unique_ptr<File> File::open(const std::string& path, bool mustOwn) {
  std::wstring systemPath = toSystemPath(path);
  Handle file = openPath(systemPath, GENERIC_READ | GENERIC_WRITE);
  if (!file && isMissing(GetLastError())) return nullptr;
  if (!file) fail("open the file");
  if (GetFileType(file.get()) != FILE_TYPE_DISK) {
    throw Error(fault::kDamaged, "it is not a regular file");
  }
  const DWORD attributes = statusOf(file.get()).dwFileAttributes;
  if (attributes & FILE_ATTRIBUTE_DIRECTORY)
    throw Error(fault::kDamaged, "it is not a regular file");
  if (attributes & FILE_ATTRIBUTE_REPARSE_POINT) {
    throw Error(fault::kUnsafe, "a link, or a file that a cloud drive manages, is in its place");
  }
  if (mustOwn && !isOwnedByUser(file.get())) {
    throw Error(fault::kUnsafe, "another user's file is in its place");
  }
  refuseNetworkFileSystem(file.get());
  return std::unique_ptr<File>(
      new File(std::make_unique<State>(std::move(systemPath), std::move(file))));
}

// A mode that lets in the group or others leaves it to the directory's access list to say who.
std::unique_ptr<File> File::create(const std::string& path, uint32_t mode) {
  std::wstring systemPath = toSystemPath(path);
  if (const Handle directory = openPath(directoryOf(systemPath), FILE_READ_ATTRIBUTES)) {
    refuseNetworkFileSystem(directory.get());
  }
  Security privately = Security::forUserAlone();
  // "Temporary" only asks the system to put off writing the pages to disk.
  Handle file = openPatiently([&] {
    return CreateFileW(systemPath.c_str(), GENERIC_READ | GENERIC_WRITE, kShareAll,
                       mode & 077 ? nullptr : privately.attributes(), CREATE_NEW,
                       FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_OPEN_REPARSE_POINT, nullptr);
  });
  if (!file && GetLastError() == ERROR_FILE_EXISTS) return nullptr;
  if (!file) fail("create the file");
  return std::unique_ptr<File>(
      new File(std::make_unique<State>(std::move(systemPath), std::move(file))));
}

std::string File::identify(const std::string& path) {
  const Handle file = openPath(toSystemPath(path), FILE_READ_ATTRIBUTES);
  BY_HANDLE_FILE_INFORMATION status;
  if (!file || !GetFileInformationByHandle(file.get(), &status)) return "";
  return toUtf8(identityOf(file.get()));
}

std::string File::identity() const { return toUtf8(identityOf(state_->file)); }

uint64_t File::size() const {
  LARGE_INTEGER size;
  if (!GetFileSizeEx(state_->file, &size)) fail("read the file's size");
  return static_cast<uint64_t>(size.QuadPart);
}

bool File::isLinked() const {
  const Handle current = openPath(state_->path, FILE_READ_ATTRIBUTES);
  return current && identityOf(current.get()) == identityOf(state_->file);
}

// Where a file that is open or mapped cannot lose its name, it can still change it.
void File::unlink() {
  Handle file = openPath(state_->path, DELETE);
  if (!file && isMissing(GetLastError())) return;
  if (!file) fail("delete the file");
  if (deleteNow(file.get())) return;
  const std::wstring directory = directoryOf(state_->path);
  if (!tryRename(file.get(), directory + identityOf(state_->file) + kRemovedSuffix))
    fail("delete the file");
  file.reset();
  sweepRemoved(directory);
}

void File::discard(const std::string& path) {
  if (const std::unique_ptr<File> file = open(path, false)) file->unlink();
}

void File::replace(File& old) {
  PACL access;
  PSECURITY_DESCRIPTOR descriptor;
  DWORD error = GetSecurityInfo(old.state_->file, SE_FILE_OBJECT, DACL_SECURITY_INFORMATION,
                                nullptr, nullptr, &access, nullptr, &descriptor);
  if (error != ERROR_SUCCESS) fail("read the file's permissions", error);
  const LocalMemory memory(descriptor);
  const Handle file = openPath(state_->path, DELETE | READ_CONTROL | WRITE_DAC);
  if (!file) fail("open the converted file");
  error = SetSecurityInfo(file.get(), SE_FILE_OBJECT,
                          DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION, nullptr,
                          nullptr, access, nullptr);
  if (error != ERROR_SUCCESS) fail("set the converted file's permissions", error);
  if (!FlushFileBuffers(state_->file)) fail("write the converted file");

  // Only a rename with POSIX semantics may replace a file that is open, as the old one is.
  constexpr auto kRenameInfoEx = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);
  constexpr DWORD kFlags = 0x1 /* replace */ | 0x2 /* with POSIX semantics */;
  if (!tryRename(file.get(), old.state_->path, kRenameInfoEx, kFlags)) {
    fail("put the converted file in the place of the old one");
  }
}

size_t File::readStart(void* bytes, size_t size) const {
  OVERLAPPED start{};
  DWORD length = 0;
  if (!ReadFile(state_->file, bytes, static_cast<DWORD>(size), &length, &start) &&
      GetLastError() != ERROR_HANDLE_EOF) {
    fail("read the file");
  }
  return length;
}

void File::writeStart(const void* bytes, size_t size) {
  OVERLAPPED start{};
  DWORD length;
  if (!WriteFile(state_->file, bytes, static_cast<DWORD>(size), &length, &start)) {
    fail("write the file");
  }
}

void File::makeEmpty() {
  FILE_END_OF_FILE_INFO end{};
  if (!SetFileInformationByHandle(state_->file, FileEndOfFileInfo, &end, sizeof end)) {
    fail("truncate the file");
  }
}

void File::allocate(uint64_t size) {
  if (this->size() < size) createSection(state_->file, size, "grow the file");
}

std::shared_ptr<std::byte> File::map(uint64_t size) {
  const Handle section = createSection(state_->file, size, "map the file");
  void* base = MapViewOfFile(section.get(), FILE_MAP_WRITE, 0, 0, size);
  if (!base) fail("map the file");
  return {static_cast<std::byte*>(base), [](std::byte* address) { UnmapViewOfFile(address); }};
}

bool File::tryLock(uint64_t token, LockMode mode) {
  std::lock_guard lock(state_->mutex);
  if (const auto held = state_->held.find(token); held != state_->held.end()) {
    if (held->second == mode) return true;
    state_->held.erase(held);
    unlockToken(state_->file, token);
  }
  return lockToken(state_->file, token, mode) && state_->held.emplace(token, mode).second;
}

void File::unlock(uint64_t token) {
  std::lock_guard lock(state_->mutex);
  if (state_->held.erase(token)) unlockToken(state_->file, token);
}

// The only way to ask is to try. A shared lock does not make the next asker see a holder.
bool File::isLockedByOthers(uint64_t token) const {
  std::lock_guard lock(state_->mutex);
  if (state_->held.contains(token)) return false;
  if (!lockToken(state_->file, token, LockMode::kShared)) return true;
  unlockToken(state_->file, token);
  return false;
}

// A child that is given the handle does not keep its locks alive.
int File::lockDescriptor() const { return -1; }

// While a handle that does not share deletion is open, nobody can delete, rename or replace the
// file, or a directory above it.
bool File::pinPath() {
  state_->pin = openPatiently([&] {
    return ReOpenFile(state_->file, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_WRITE, 0);
  });
  if (!state_->pin) fail("keep the file from being deleted");
  return true;
}

void File::unpinPath() { state_->pin.reset(); }

bool File::isPathPinnedElsewhere(const std::string&, const File*) { return false; }

}  // namespace shmsync::os
