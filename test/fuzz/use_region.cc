#include "use_region.h"

#include "../../native/core/channel.h"
#include "../../native/core/cond.h"
#include "../../native/core/deadlock.h"
#include "../../native/core/directory.h"
#include "../../native/core/rw_mutex.h"
#include "../../native/core/semaphore.h"
#include "../../native/core/shared_value.h"
#include "../../native/core/wait_group.h"
#include "../native/driver.h"

namespace shmsync::test {
namespace {

constexpr uint64_t kLargestMessage = 1 << 16;

// Takes a wait through every step that it has, and says whether it got through.
template <class W, class... Args>
bool pass(Thread& thread, Args&&... args) {
  W wait(Caller{thread, Mode::kUntimed, os::now()}, std::forward<Args>(args)...);
  Status status = wait.start();
  if (status == Status::kPending) {
    wait.patrol(os::now() + kDozeTime);
    findDeadlock(thread);
    status = wait.lastTry();
  }
  wait.leave();
  return status == Status::kDone || status == Status::kAbandoned;
}

template <class Lock>
void useLock(Thread& thread, Ref ref) {
  if (!pass<LockWaitFor<Lock>>(thread, ref, false)) return;
  pass<LockWaitFor<Lock>>(thread, ref, false);
  Lock(thread, ref).markRecovered();
  Lock(thread, ref).unlock(false);
}

void useRWMutex(Thread& thread, Ref ref) {
  const Link link = Lease::open(thread, keyOf(ref, Lane::kReadHold));
  const Lease lease(thread, link);
  if (pass<ReadWait>(thread, ref, link, false)) {
    if (lease.count() == 0) RWMutex(thread, ref).downgrade(lease);
    pass<LockWaitFor<RWMutex>>(thread, ref, false);
    RWMutex(thread, ref).runlock(lease);
  }
  useLock<RWMutex>(thread, ref);
}

void useGroup(Thread& thread, Ref ref) {
  WaitGroup group(thread, ref);
  const Lease lease(thread, Lease::open(thread, keyOf(ref, Lane::kTask)));
  pass<GroupWait>(thread, ref, group.drawTicket());
  group.reset();
  group.add(1);
  group.startTask(lease);
  pass<GroupWait>(thread, ref, group.drawTicket());
  group.finishTask(lease);
  group.add(-1);
  group.count();
}

void useCond(const std::shared_ptr<Thread>& thread, Ref ref) {
  const Ref lock = findOrMakeObject(thread->space(), "mutex", {Kind::kMutex, 32, {}}).ref;
  pass<CondWait>(*thread, ref, thread, lock);
  Cond(*thread, ref).signal();
  Cond(*thread, ref).broadcast();
}

void useSemaphore(Thread& thread, Ref ref, uint32_t permits) {
  const Link lease = Lease::open(thread, keyOf(ref, Lane::kPermits));
  if (!pass<AcquireWait>(thread, ref, permits, lease, permits)) return;
  pass<AcquireWait>(thread, ref, permits, lease, 1);
  Semaphore(thread, ref, permits).release({thread, lease}, permits);
}

void useValue(Thread& thread, Ref ref, uint32_t maxBytes) {
  std::vector<uint64_t> buffer(message::stride(maxBytes));
  SharedValue(thread, ref, maxBytes).load(buffer.data());
  pass<StoreWait>(thread, ref, maxBytes, SharedValue::kAnyVersion, buffer.data());
}

void useChannel(Thread& thread, Ref ref, ChannelShape shape) {
  std::vector<uint64_t> buffer(message::stride(shape.maxBytes));
  uint64_t* const words = buffer.data();
  for (int i = 0; i < 2; i++) pass<ReceiveWait>(thread, ref, shape, words);
  for (int i = 0; i < 2; i++) pass<SendWait>(thread, ref, shape, words);
  Channel(thread, ref, shape).close();
}

void useKeys(Thread& thread, Ref table) {
  Space& space = thread.space();
  forEachNode<Claim>(space, space.header().claims, [&](Claim& claim, Link link) {
    KeyedMutex::textOf(space, {&claim, link, claim.state.load()});
  });
  for (const char16_t* text : {u"held", u"abandoned", u"a key that needs a larger claim"}) {
    const OwnedKey key(space, table, text);
    KeyedMutex mutex(thread, key);
    if (!mutex.lockIfIdle(Claim::kDisposable) && !pass<KeyWait>(thread, key, 0)) continue;
    mutex.markRecovered();
    mutex.unlock(false);
  }
}

// Parameters and sizes that lib/ would refuse never reach the core.
void useObject(const std::shared_ptr<Thread>& self, const NamedObject& object) {
  Thread& thread = *self;
  const auto& [kind, size, parameters] = object.shape;
  const Ref ref = object.ref;
  const auto isModest = [](uint64_t number) { return number >= 1 && number <= kLargestMessage; };
  const ChannelShape ring = {static_cast<uint32_t>(parameters[0]),
                             static_cast<uint32_t>(parameters[1])};
  switch (kind) {
    case Kind::kArray:
      if (size > 0) thread.space().share(ref, size).get()[size - 1] ^= std::byte{1};
      return;
    case Kind::kMutex:
    case Kind::kOnce:
      if (size == (kind == Kind::kOnce ? 512 : sizeof(MutexCell))) useLock<Mutex>(thread, ref);
      return;
    case Kind::kRWMutex:
      if (size == sizeof(MutexCell)) useRWMutex(thread, ref);
      return;
    case Kind::kWaitGroup:
      if (size == kBlockSize) useGroup(thread, ref);
      return;
    case Kind::kCond:
      if (size == kBlockSize) useCond(self, ref);
      return;
    case Kind::kSemaphore:
      if (size == kBlockSize && isModest(parameters[0])) useSemaphore(thread, ref, parameters[0]);
      return;
    case Kind::kSharedValue:
      if (isModest(parameters[0]) && size == SharedValue::size(parameters[0])) {
        useValue(thread, ref, parameters[0]);
      }
      return;
    case Kind::kChannel:
      if (isModest(parameters[0]) && isModest(parameters[1]) && size == ring.size()) {
        useChannel(thread, ref, ring);
      }
      return;
    case Kind::kKeyedMutex:
      if (size == kBlockSize) useKeys(thread, ref);
      return;
  }
}

}  // namespace

void useEveryObject(const std::shared_ptr<Thread>& thread) {
  findOrMakeObject(thread->space(), "new", {Kind::kMutex, sizeof(MutexCell), {}});
  for (const NamedObject& object : listObjects(thread->space())) {
    try {
      useObject(thread, object);
    } catch (const Error&) {
    }
  }
}

}  // namespace shmsync::test
