#include "good_region.h"

#include <filesystem>
#include <fstream>

#include "../../native/core/primitives/channel.h"
#include "../../native/core/primitives/cond.h"
#include "../../native/core/primitives/rw_mutex.h"
#include "../../native/core/primitives/semaphore.h"
#include "../../native/core/primitives/shared_value.h"
#include "../../native/core/primitives/wait_group.h"
#include "../../native/core/recovery/kinds.h"
#include "../../native/core/recovery/objects.h"
#include "../../native/core/recovery/recovery.h"
#include "../../native/core/space/directory.h"
#include "../native/driver.h"
#include "../native/map_driver.h"
#include "../native/payloads.h"

namespace shmsync::test {

std::string readFile(const std::string& path) {
  std::string bytes(std::filesystem::file_size(path), 0);
  std::ifstream(path, std::ios::binary).read(bytes.data(), bytes.size());
  return bytes;
}

std::string makeGoodRegion(const std::string& path) {
  const auto region = openRegion(RegionOptions{.path = path});
  region->header().nonce.store(1);  // so that keys fall into the same buckets in every run
  const auto make = [&](const char* name, Shape shape) {
    return findOrMakeObject(*region, name, shape).ref;
  };
  const auto holder = std::make_shared<Member>(region, 1);
  const auto waiter = std::make_shared<Member>(region, 2);
  const Caller blocking{*waiter, Mode::kUntimed, 0}, async{*waiter, Mode::kAsync, 0};
  const auto lease = [](Member& member, Ref ref, Role role) {
    return Lease::open(member, listIdOf(ref, role));
  };

  make("array", {Kind::kArray, 8, {0, 8}});

  const Ref mutex = make("mutex", {Kind::kMutex, sizeof(MutexCell), {}});
  lock(*holder, mutex);
  LockWaitFor<Mutex>(async, mutex, true).start();

  const Ref once = make("once", {Kind::kOnce, 512, {}});
  const Ref keyed = make("keyed", {Kind::kKeyedMutex, kBlockSize, {}});
  {
    Member gone(region, 3);
    lock(gone, once);
    await<KeyWait>(gone, 0, OwnedKey(*region, keyed, u"abandoned"), 0);
  }
  const OwnedKey key(*region, keyed, u"held");
  await<KeyWait>(*holder, 0, key, 0);
  KeyWait(async, key, 0).start();

  const Ref rw = make("rw", {Kind::kRWMutex, sizeof(MutexCell), {}});
  await<ReadWait>(*holder, 0, rw, lease(*holder, rw, Role::kReadHold), false);
  LockWaitFor<RWMutex>(async, rw, true).start();
  ReadWait({*waiter, Mode::kAsync, 1}, rw, lease(*waiter, rw, Role::kReadHold), false).start();

  const Ref group = make("group", {Kind::kWaitGroup, kBlockSize, {}});
  WaitGroup(*holder, group).startTask({*holder, lease(*holder, group, Role::kTask)});
  GroupWait(async, group, WaitGroup(*waiter, group).drawTicket()).start();

  const Ref cond = make("cond", {Kind::kCond, kBlockSize, {}});
  CondWait({*holder, Mode::kAsync, 0}, cond, holder, mutex).start();
  CondWait({*waiter, Mode::kAsync, 1}, cond, waiter, mutex).start();
  Cond(*holder, cond).signal();

  const auto makeWith = [&](const char* name, Kind kind, Settings settings) {
    const NamedObject object =
        findOrMakeObject(*region, name, {kind, kindInFile(kind).cellSize({}), {}});
    askForObject(*holder, object.entry, {{}, settings, false});
    return object.ref;
  };
  const Ref pool = makeWith("semaphore", Kind::kSemaphore, {3});
  await<AcquireWait>(*holder, 0, pool, lease(*holder, pool, Role::kPermits), 2);
  AcquireWait(async, pool, lease(*waiter, pool, Role::kPermits), 2).start();

  Message message(1, 3);
  const Ref value = makeWith("value", Kind::kSharedValue, {4096});
  await<StoreWait>(*holder, 0, value, 0, message);
  WatchWait(async, value, 1).start();

  // One message is held, two are queued, and a sender waits.
  const Ref channel = makeWith("channel", Kind::kChannel, {2, 4096});
  await<SendWait>(*holder, 0, channel, message);
  await<ReceiveWait>(*holder, 0, channel, message.receiver(true));
  for (int i = 0; i < 2; i++) await<SendWait>(*holder, 0, channel, message);
  SendWait(blocking, channel, message).start();

  const Ref cache = makeWith("map", Kind::kSharedMap, {1 << 16, true});
  region->cell<map::MapCell>(cache).seed.store(
      map::kMaxShards);  // one shard, the same in every run
  MapUser user(*holder, cache);
  for (uint64_t number = 0; number < 6; number++) {
    user.set(MapUser::keyOf(number), "value", number % 2 ? 1 : map::kNever);
  }
  user.write(map::Operation::kIncrement, u"count");

  await<StoreWait>(*holder, 0, makeWith("deleted", Kind::kSharedValue, {4096}), 0, message);
  deleteObject(*holder, "deleted");
  // A member that dies here leaves a block that nothing lists.
  StorageUse use(*holder, region->cell<StorageCell>(value));
  use.allocate(kBlockSize);
  return readFile(path);
}

}  // namespace shmsync::test
