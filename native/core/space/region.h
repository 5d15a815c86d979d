// A space in a file. The kernel says who is alive: each thread keeps a lock on the token of its id,
// which holds across pid reuse and pid namespaces, and ends with its process or with the host.
#pragma once

#include "region_file.h"
#include "space.h"

namespace shmsync {

class Region final : public Space {
 public:
  static constexpr uint64_t kMaxSize = 64ull << 30;

  Region(const RegionOptions& options, const Recovery& recovery);
  ~Region() override;

  MemberId nextMemberId(MemberId previous, Identity identity) override;
  std::string fileId() const { return file_->identity(); }
  int lockDescriptor() const { return file_->lockDescriptor(); }

  // Whether the address lies in some region that this process has mapped.
  static bool isMapped(const void* address);

 private:
  void grow(uint64_t size) override;
  Mapping mapAll() override;
  bool lockSlot(uint32_t index) override;
  void unlockSlot(uint32_t index) override;
  bool isVouchedFor(MemberId id) const override;
  static void removeTemporariesAtExit();

  const std::unique_ptr<os::File> file_;
  const bool temporary_;
  std::shared_ptr<std::byte> mapped_;  // the latest mapping, which may reach past the file's end
  uint64_t mappedSize_ = 0;
  // A File cannot see its own locks, so the ids that this one vouches for are listed.
  std::array<std::atomic<MemberId>, kSlots> ownIds_{};
};

}  // namespace shmsync
