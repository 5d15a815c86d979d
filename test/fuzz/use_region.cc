#include "use_region.h"

#include "../../native/core/primitives/channel.h"
#include "../../native/core/primitives/cond.h"
#include "../../native/core/primitives/rw_mutex.h"
#include "../../native/core/primitives/semaphore.h"
#include "../../native/core/primitives/shared_value.h"
#include "../../native/core/primitives/wait_group.h"
#include "../../native/core/space/directory.h"
#include "../../native/core/wait/deadlock.h"
#include "../native/driver.h"
#include "../native/payloads.h"

namespace shmsync::test {
namespace {

constexpr uint64_t kLargestMessage = 1 << 16;

// Takes a wait through every step that it has, and says whether it got through.
template <class W, class... Args>
bool pass(Member& member, Args&&... args) {
  W wait(Caller{member, Mode::kUntimed, os::now()}, std::forward<Args>(args)...);
  Status status = wait.start();
  if (status == Status::kPending) {
    wait.patrol(os::now() + kDozeTime);
    findDeadlock(member);
    status = wait.lastTry();
  }
  wait.leave();
  return status == Status::kDone || status == Status::kAbandoned;
}

template <class Lock>
void useLock(Member& member, Ref ref) {
  if (!pass<LockWaitFor<Lock>>(member, ref, false)) return;
  pass<LockWaitFor<Lock>>(member, ref, false);
  Lock(member, ref).markRecovered();
  Lock(member, ref).unlock(false);
}

void useRWMutex(Member& member, Ref ref) {
  const Link link = Lease::open(member, listIdOf(ref, Role::kReadHold));
  const Lease lease(member, link);
  if (pass<ReadWait>(member, ref, link, false)) {
    if (lease.count() == 0) RWMutex(member, ref).downgrade(lease);
    pass<LockWaitFor<RWMutex>>(member, ref, false);
    RWMutex(member, ref).runlock(lease);
  }
  useLock<RWMutex>(member, ref);
}

void useGroup(Member& member, Ref ref) {
  WaitGroup group(member, ref);
  const Lease lease(member, Lease::open(member, listIdOf(ref, Role::kTask)));
  pass<GroupWait>(member, ref, group.drawTicket());
  group.reset();
  group.add(1);
  group.startTask(lease);
  pass<GroupWait>(member, ref, group.drawTicket());
  group.finishTask(lease);
  group.add(-1);
  group.count();
}

void useCond(const std::shared_ptr<Member>& member, Ref ref) {
  const Ref lock = findOrMakeObject(member->space(), "mutex", {Kind::kMutex, 32, {}}).ref;
  pass<CondWait>(*member, ref, member, lock);
  Cond(*member, ref).signal();
  Cond(*member, ref).broadcast();
}

void useSemaphore(Member& member, Ref ref, uint32_t permits) {
  const Link lease = Lease::open(member, listIdOf(ref, Role::kPermits));
  if (!pass<AcquireWait>(member, ref, permits, lease, permits)) return;
  pass<AcquireWait>(member, ref, permits, lease, 1);
  Semaphore(member, ref, permits).release({member, lease}, permits);
}

void useValue(Member& member, Ref ref) {
  Message message;
  pass<WatchWait>(member, ref, 1);
  pass<ReserveWait>(member, ref, kMillisecond);
  if (SharedValue(member, ref).stores() != 0) SharedValue(member, ref).load(message);
  for (int i = 0; i < 3; i++) pass<StoreWait>(member, ref, SharedValue::kAnyStores, message);
}

void useChannel(Member& member, Ref ref) {
  Message message(0, 300);
  Channel channel(member, ref);
  channel.length();
  for (int i = 0; i < 2; i++) pass<SendWait>(member, ref, message);
  for (const bool holds : {false, true, true, false, false}) {
    const bool isHeld = pass<ReceiveWait>(member, ref, message.receiver(holds)) && holds;
    if (isHeld) channel.finish(message.receipt.delivery);
  }
  channel.close();
}

void useKeys(Member& member, Ref table) {
  Space& space = member.space();
  forEachClaim(space, [&](Claim& claim, Link link) {
    KeyedMutex::textOf(space, {&claim, link, claim.state.load()});
  });
  for (const char16_t* text : {u"held", u"abandoned", u"a key that needs a larger claim"}) {
    const OwnedKey key(space, table, text);
    KeyedMutex mutex(member, key);
    if (!mutex.tryFastLock(Claim::kDisposable) && !pass<KeyWait>(member, key, 0)) continue;
    mutex.markRecovered();
    mutex.unlock(false);
  }
}

// Parameters and sizes that lib/ would refuse never reach the core.
void useObject(const std::shared_ptr<Member>& self, const NamedObject& object) {
  Member& member = *self;
  const auto& [kind, size, parameters] = object.shape;
  const Ref ref = object.ref;
  const auto isModest = [](uint64_t number) { return number >= 1 && number <= kLargestMessage; };
  switch (kind) {
    case Kind::kArray:
      if (size > 0) member.space().share(ref, size).get()[size - 1] ^= std::byte{1};
      return;
    case Kind::kMutex:
    case Kind::kOnce:
      if (size == (kind == Kind::kOnce ? 512 : sizeof(MutexCell))) useLock<Mutex>(member, ref);
      return;
    case Kind::kRWMutex:
      if (size == sizeof(MutexCell)) useRWMutex(member, ref);
      return;
    case Kind::kWaitGroup:
      if (size == kBlockSize) useGroup(member, ref);
      return;
    case Kind::kCond:
      if (size == kBlockSize) useCond(self, ref);
      return;
    case Kind::kSemaphore:
      if (size == kBlockSize && isModest(parameters[0])) useSemaphore(member, ref, parameters[0]);
      return;
    case Kind::kSharedValue:
      if (size == sizeof(ValueCell)) useValue(member, ref);
      return;
    case Kind::kChannel:
      if (size == sizeof(ChannelCell)) useChannel(member, ref);
      return;
    case Kind::kKeyedMutex:
      if (size == kBlockSize) useKeys(member, ref);
      return;
  }
}

}  // namespace

void useEveryObject(const std::shared_ptr<Member>& member) {
  findOrMakeObject(member->space(), "new", {Kind::kMutex, sizeof(MutexCell), {}});
  for (const NamedObject& object : listObjects(member->space())) {
    try {
      useObject(member, object);
    } catch (const Error&) {
    }
  }
}

}  // namespace shmsync::test
