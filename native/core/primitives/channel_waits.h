// Waiting to send to a Channel, or to receive from one or several. Each may end as kClosed.
#pragma once

#include <memory>

#include "channel.h"

namespace shmsync {

class ChannelWait : public Wait {
 protected:
  ChannelWait(const Caller& caller, Ref ref, Role role, Transfer& transfer)
      : Wait(caller, listIdOf(ref, role)), channel_(caller.member, ref), transfer_(transfer) {}

  void dispatch() final { channel_.dispatch(); }
  void repair() final { channel_.repair(); }
  bool spinsBeforeSleep() final { return false; }  // it has spun before publishing

  Channel channel_;
  Transfer& transfer_;
};

// The caller stages the message again before each attempt.
class SendWait final : public ChannelWait {
 public:
  SendWait(const Caller& caller, Ref ref, Transfer& transfer)
      : ChannelWait(caller, ref, Role::kSend, transfer) {}

 private:
  Status attempt() override;
  bool takeLatch();
};

// What a receiver asks for, and where the answer goes.
struct Receiver {
  Transfer& transfer;
  Receipt& receipt;
  bool holds;  // the message stays in the channel until finish()
};

// One channel's part in a ReceiveWait.
class TakeWait : public ChannelWait {
 public:
  TakeWait(const Caller& caller, Ref ref, const Receiver& receiver)
      : ChannelWait(caller, ref, Role::kReceive, receiver.transfer),
        receipt_(receiver.receipt),
        holds_(receiver.holds),
        isUntimed_(caller.mode == Mode::kUntimed) {}

 private:
  friend class ReceiveWait;
  Status attempt() override;
  bool take();
  bool hasMessages() const {
    return channel_.hasMessagesPast(reserved_, channel_.cell_.head.load());
  }

  Receipt& receipt_;
  const bool holds_;
  const bool isUntimed_;
  uint32_t reserved_ = 0;  // for waiters that are starving
};

// Takes one message from the first of its channels that has one. It has a record in the list of
// each, and passes on the turns that it does not use when it leaves.
class ReceiveWait final : public TakeWait {
 public:
  ReceiveWait(const Caller& caller, Ref first, const Receiver& receiver,
              std::span<const Ref> others = {});

  bool isWoken() const override;
  Status lastTry() override;
  Nanos patrol(Nanos now) override;
  void leave() override;
  std::span<const std::unique_ptr<Wait>> partners() const override { return others_; }

 private:
  Status attempt() override;
  Status attemptEach();
  TakeWait& other(size_t index) const { return static_cast<TakeWait&>(*others_[index]); }

  std::vector<std::unique_ptr<Wait>> others_;
};

}  // namespace shmsync
