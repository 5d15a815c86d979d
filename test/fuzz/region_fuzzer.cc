// A libFuzzer target for opening a damaged region and using what is in it. Nothing may crash, hang
// or throw anything but an Error, and a file that is refused must stay as it was.
//
// A region is large and mostly zeros, so an input is a list of edits to a good one. Some inputs
// edit the sample of an earlier format, which run.sh unpacks, and so meet the migration.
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
  // `make` is given a path that it may use, and returns the bytes of a good region.
  template <class Make>
  Target(const char* name, Make make)
      : path_((std::filesystem::temp_directory_path() / "shmsync-fuzz-").string() + name +
              std::to_string(os::processId())),
        good_(make(path_)) {
    for (size_t at = 0; at < std::min(heapEnd_ * kBlockSize, good_.size() - 8); at += 4) {
      const bool isTable = at >= offsetof(Header, slots[kSlotsInUse]) && at < sizeof(Header);
      const std::string_view block(&good_[at / kBlockSize * kBlockSize], kBlockSize);
      const bool isNearData = block.find_first_not_of('\0') != block.npos;
      if (isTable ? wordAt(good_, at) != 0 : isNearData) words_.push_back(at);
    }
  }
  ~Target() { std::filesystem::remove(path_); }

  void run(FuzzedDataProvider& input) const {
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
      const std::string after = readFile(path_);
      // A short file with no nonce is one that its maker never finished, and is extended.
      if (bytes.size() >= sizeof(Signature) && bytes.size() < after.size() &&
          wordAt(after, offsetof(Header, nonce)) == 0)
        bytes.resize(after.size());
      if (member || after == bytes) return;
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

  const std::string path_;
  const std::string good_;
  const size_t heapEnd_ = heapEnd(wordAt(good_, offsetof(Header, top)));
  std::vector<size_t> words_;  // the offsets that are worth an edit
};

}  // namespace
}  // namespace shmsync::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace shmsync::test;
  static const Target present("present-", makeGoodRegion);
  static const Target earlier("earlier-", [](auto&) { return readFile("build/fuzz/format-1"); });
  FuzzedDataProvider input(data, size);
  (input.ConsumeIntegral<uint8_t>() % 4 == 0 ? earlier : present).run(input);
  return 0;
}
