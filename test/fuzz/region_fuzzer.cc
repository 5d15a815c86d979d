// A libFuzzer target for opening a damaged region and using what is in it. Nothing may crash, hang
// or throw anything but an Error, and a file that is refused must stay as it was.
//
// A region is large and mostly zeros, so an input is a list of edits to a good one.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "../../native/core/recovery/recovery.h"
#include "good_region.h"
#include "use_region.h"

namespace shmsync::test {
namespace {

constexpr size_t kMaxEdits = 16;
constexpr size_t kSlotsInUse = 4;

enum class Edit {
  kByte,
  kWord,
  kLong,
  kBit,
  kLink,
  kCopy,
  kAnywhere,
  kResize,
  kMaxValue = kResize
};

class Target {
 public:
  Target() {
    for (size_t at = 0; at < heapEnd_ * kBlockSize; at += 4) {
      const bool isTable = at >= offsetof(Header, slots[kSlotsInUse]) && at < sizeof(Header);
      if (!isTable || wordAt(good_, at) != 0) words_.push_back(at);
    }
  }
  ~Target() { std::filesystem::remove(path_); }

  void run(FuzzedDataProvider input) const {
    std::string bytes = good_;
    size_t size = bytes.size();
    for (size_t i = 0; i < kMaxEdits && input.remaining_bytes() > 0; i++) edit(bytes, size, input);
    bytes.resize(size);
    std::ofstream(path_, std::ios::binary).write(bytes.data(), bytes.size());

    std::shared_ptr<Member> member;
    try {
      member = std::make_shared<Member>(openRegion(RegionOptions{.path = path_}), 0);
      useEveryObject(member);
    } catch (const Error& error) {
      if (member || readFile(path_) == bytes) return;
      std::fprintf(stderr, "The file was changed, and refused because %s\n", error.what());
      std::abort();
    }
  }

 private:
  static uint32_t wordAt(const std::string& bytes, size_t at) {
    uint32_t word;
    std::memcpy(&word, &bytes[at], sizeof word);
    return word;
  }

  void edit(std::string& bytes, size_t& size, FuzzedDataProvider& input) const {
    const auto upTo = [&](size_t max) { return input.ConsumeIntegralInRange<size_t>(0, max); };
    const auto put = [&](size_t at, auto value) { std::memcpy(&bytes[at], &value, sizeof value); };
    const Edit kind = input.ConsumeEnum<Edit>();
    const size_t at = words_[upTo(words_.size() - 1)];
    switch (kind) {
      case Edit::kByte:
        return put(at + upTo(3), input.ConsumeIntegral<uint8_t>());
      case Edit::kWord:
        return put(at, input.ConsumeIntegral<uint32_t>());
      case Edit::kLong:
        return put(at, input.ConsumeIntegral<uint64_t>());
      case Edit::kBit:
        return put(at, wordAt(bytes, at) ^ 1u << upTo(31));
      case Edit::kLink:
        return put(at, static_cast<Link>(kFirstBlock - 1 + upTo(heapEnd_ - kFirstBlock + 2)));
      case Edit::kCopy:
        return put(at, wordAt(bytes, words_[upTo(words_.size() - 1)]));
      case Edit::kAnywhere:
        return put(upTo(bytes.size() / 4 - 1) * 4, input.ConsumeIntegral<uint32_t>());
      case Edit::kResize:
        size = upTo(2 * bytes.size());
    }
  }

  const std::string path_ =
      os::namedRegionDirectory() + "/shmsync-fuzz-" + std::to_string(os::processId());
  const std::string good_ = makeGoodRegion(path_);
  const size_t heapEnd_ = heapEnd(wordAt(good_, offsetof(Header, top)));
  std::vector<size_t> words_;  // the offsets that are worth an edit
};

}  // namespace
}  // namespace shmsync::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const shmsync::test::Target target;
  target.run({data, size});
  return 0;
}
