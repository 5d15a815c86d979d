// A value that is replaced whole.
//
// A writer latches a buffer that is not the current one, fills it, and makes it current in one
// write. A reader copies the current buffer, and starts again if it has stopped being current.
#pragma once

#include "../wait/wait.h"
#include "kind.h"
#include "latch.h"
#include "message.h"

namespace shmsync {

// One is current, and two are spare so that a stopped writer holds nobody up.
constexpr uint32_t kValueBuffers = 3;

// The buffers follow it.
struct ValueCell : CellHead {
  Shared<uint64_t> current;  // the number of stores, above two bits for the buffer
  Latch writers[kValueBuffers];
  uint32_t unused[9];
};
static_assert(sizeof(ValueCell) == 64);

class SharedValue {
 public:
  static constexpr unsigned kVersionShift = 2;
  static constexpr uint64_t kAnyVersion = UINT64_MAX;
  static uint64_t size(uint32_t maxBytes) {
    return sizeof(ValueCell) + kValueBuffers * message::stride(maxBytes) * 8;
  }

  SharedValue(Member& member, Ref ref, uint32_t maxBytes)
      : cell_(member.space().cell<ValueCell>(ref, size(maxBytes))), maxBytes_(maxBytes) {}

  uint64_t current() const { return cell_.current.load(); }
  // Copies the value out, and returns what current() was for it.
  uint64_t load(uint64_t* buffer) const;

 private:
  friend class StoreWait;
  Shared<uint64_t>* bufferAt(uint64_t index) const;

  ValueCell& cell_;
  const uint32_t maxBytes_;
};

// Ends as kConflict if the version is not the one expected. It waits only when other writers have
// both spare buffers.
class StoreWait final : public Wait {
 public:
  StoreWait(const Caller& caller, Ref ref, uint32_t maxBytes, uint64_t expectedVersion,
            const uint64_t* content)
      : Wait(caller, listIdOf(ref, Role::kStore)),
        value_(caller.member, ref, maxBytes),
        expectedVersion_(expectedVersion),
        content_(content) {}

 private:
  Status attempt() override;
  void dispatch() override;
  void repair() override;
  bool isSpare(uint32_t index) const;
  Status publishFrom(uint32_t index);

  SharedValue value_;
  const uint64_t expectedVersion_;
  const uint64_t* const content_;
};

inline constexpr KindTraits kSharedValueTraits = {
    .kind = Kind::kSharedValue,
    .cellSize =
        [](const Parameters& parameters) {
          return SharedValue::size(static_cast<uint32_t>(parameters[0]));
        },
    .sweepCell =
        [](Member& by, Ref ref, uint32_t slot) {
          for (Latch& writer : by.space().cell<ValueCell>(ref).writers) writer.sweep(slot);
        },
};

}  // namespace shmsync
