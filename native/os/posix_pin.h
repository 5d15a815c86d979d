// Linux and macOS: the mark that a path is in use for one file.
//
// These systems let anybody delete or rename a file that is open, or a directory above it. A later
// opener would then make a second file at the same path, with locks of its own. So each user holds
// read locks on every directory of the path: the rest of the path picks a range of bytes, and the
// file's identity picks bytes in that range. Whatever is replaced, the directory above it stays,
// and there the later opener finds locks that do not match its own file.
#pragma once

#include <vector>

#include "posix.h"

namespace shmsync::os {

class PathPin {
 public:
  ~PathPin() { release(); }

  // Pins `path` for `file`. False if somebody has pinned it for another file.
  bool take(const std::string& path, const struct stat& file);
  void release() noexcept;
  // Whether somebody has pinned `path` for a file other than `file`, which may be null.
  static bool isTakenForAnother(const std::string& path, const struct stat* file);

 private:
  std::vector<Descriptor> directories_;
};

}  // namespace shmsync::os
