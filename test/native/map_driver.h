// Calls on a SharedMap, made as the binding makes them.
#pragma once

#include "../../native/core/map/reader.h"
#include "../../native/core/map/shared_map.h"
#include "../../native/core/map/writer.h"
#include "driver.h"

namespace shmsync::test {

class MapUser final : Transfer {
 public:
  MapUser(Member& member, Ref ref, Nanos patience = kForever)
      : map_(member, ref), patience_(patience) {}

  static std::u16string keyOf(uint64_t number) {
    const std::string digits = std::to_string(number);
    return {digits.begin(), digits.end()};
  }

  map::Report write(map::Operation operation, std::u16string_view text, std::string_view value = {},
                    double ttl = map::kNever) {
    const map::Key key(text);
    const Payload payload{kTextTag, static_cast<uint32_t>(value.size()),
                          reinterpret_cast<const std::byte*>(value.data())};
    const map::Write write{
        operation, now, now + ttl, map::Write::kAnyVersion, std::bit_cast<uint64_t>(1.0), payload};
    map::Writer writer(map_, key, write);
    map::Report report = writer.run(writer.ownStep(), false);
    for (Status status{}; report.result == map::Result::kBlocked && status == Status::kDone;) {
      const map::Step step = map::Step::from(static_cast<uint32_t>(report.value));
      status = await<map::WriteWait>(map_.member, patience_, map_.ref, key, write, step,
                                     [&](map::Report end) { report = end; });
    }
    return report;
  }
  void set(std::u16string_view key, std::string_view value, double ttl = map::kNever) {
    write(map::Operation::kSet, key, value, ttl);
  }

  // It may have expired.
  std::optional<std::string> get(std::u16string_view key) {
    const map::Reading reading = map::read(map_, map::Key(key), map::Purpose::kLoad, 0, *this);
    if (reading.found != map::Found::kValue) return std::nullopt;
    return copy_;
  }

  size_t countKeys(size_t mostBatches = SIZE_MAX) {
    size_t count = 0;
    uint64_t cursor = 0;
    do {
      const map::KeyBatch batch = map::readKeys(map_, cursor);
      count += batch.items.size();
      cursor = batch.nextCursor;
    } while (cursor != 0 && --mostBatches > 0);
    return count;
  }

  double now = 1;
  // Runs once, when a reader has found its entry and has yet to copy it.
  std::function<void()> beforeCopy;

 private:
  static constexpr uint8_t kTextTag = 3;

  Payload outgoing() override { return {}; }
  std::byte* incoming(uint8_t, uint32_t length) override {
    if (beforeCopy) std::exchange(beforeCopy, nullptr)();
    copy_.resize(length);
    return reinterpret_cast<std::byte*>(copy_.data());
  }

  const map::MapUse map_;
  const Nanos patience_;
  std::string copy_;
};

}  // namespace shmsync::test
