// A bounded queue of messages in a ring.
//
// A sender copies its message into the place at the tail, and then advances the tail. A receiver
// copies the message at the head, and then advances the head, starting again if another got there
// first. Each takes effect in that one last write, so a death tears nothing.
#pragma once

#include "../wait/wait.h"
#include "kind.h"
#include "latch.h"
#include "message.h"

namespace shmsync {

// The ring follows it. Senders and receivers write to different cache lines.
struct ChannelCell : CellHead {
  Shared<uint64_t> tail;  // messages ever sent, and Channel::kClosed
  Latch sender;
  uint32_t unused[11];
  Shared<uint64_t> head;  // messages ever received
  uint64_t unusedToo[7];
};
static_assert(sizeof(ChannelCell) == 128);

struct ChannelShape {
  uint32_t capacity;
  uint32_t maxBytes;
  uint64_t size() const { return sizeof(ChannelCell) + capacity * message::stride(maxBytes) * 8; }
};

class Channel {
 public:
  static constexpr uint64_t kClosed = 1ull << 63;

  Channel(Member& member, Ref ref, ChannelShape shape)
      : cell_(member.space().cell<ChannelCell>(ref, shape.size())),
        shape_(shape),
        senders_(member, listIdOf(ref, Role::kSend)),
        receivers_(member, listIdOf(ref, Role::kReceive)) {}

  void close();
  bool isClosed() const { return cell_.tail.load() & kClosed; }
  uint64_t length() const;
  void dispatch();
  void repair() { cell_.sender.repair(senders_.member().space()); }

 private:
  friend class SendWait;
  friend class ReceiveWait;
  Shared<uint64_t>* placeOf(uint64_t position) const;
  Status append(const uint64_t* message);

  ChannelCell& cell_;
  const ChannelShape shape_;
  const WaitList senders_;
  const WaitList receivers_;
};

// Reads `buffer` at each attempt, since an async caller's may move. May end as kClosed.
class ChannelWait : public Wait {
 protected:
  ChannelWait(const Caller& caller, Ref ref, Role role, ChannelShape shape, uint64_t* const& buffer)
      : Wait(caller, listIdOf(ref, role)), channel_(caller.member, ref, shape), buffer_(buffer) {}

  void dispatch() final { channel_.dispatch(); }
  void repair() final { channel_.repair(); }
  bool spinsBeforeSleep() final { return false; }  // it has spun before publishing

  Channel channel_;
  uint64_t* const& buffer_;
};

class SendWait final : public ChannelWait {
 public:
  SendWait(const Caller& caller, Ref ref, ChannelShape shape, uint64_t* const& buffer)
      : ChannelWait(caller, ref, Role::kSend, shape, buffer) {}

 private:
  Status attempt() override;
  bool takeLatch();
};

class ReceiveWait final : public ChannelWait {
 public:
  ReceiveWait(const Caller& caller, Ref ref, ChannelShape shape, uint64_t* const& buffer)
      : ChannelWait(caller, ref, Role::kReceive, shape, buffer) {}

 private:
  Status attempt() override;
};

inline constexpr KindTraits kChannelTraits = {
    .kind = Kind::kChannel,
    .cellSize =
        [](const Parameters& parameters) {
          return ChannelShape{static_cast<uint32_t>(parameters[0]),
                              static_cast<uint32_t>(parameters[1])}
              .size();
        },
    .sweepCell = [](Member& by, Ref ref,
                    uint32_t slot) { by.space().cell<ChannelCell>(ref).sender.sweep(slot); },
};

}  // namespace shmsync
