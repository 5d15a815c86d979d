// The addon's entry point, and the layout that it shares with the fast paths in lib/.
#include "../core/map/layout.h"
#include "../core/primitives/shared_value.h"
#include "../core/primitives/wait_group.h"
#include "../core/space/directory.h"
#include "define.h"

namespace shmsync::binding {
namespace {

Napi::Object describeLayout(Environment& environment) {
  const Napi::Object object = Napi::Object::New(environment.env());
  Exports layout(environment, object);
  layout.set("locked", Mutex::kLocked);
  layout.set("woken", Mutex::kWoken);
  layout.set("waiters", Mutex::kWaiters);
  layout.set("guarded", Mutex::kGuarded);
  layout.set("readers", Mutex::kReaders);
  layout.set("ownerShift", Mutex::kOwnerShift);
  layout.set("mutexBytes", sizeof(MutexCell));
  layout.set("leaseOne", Lease::kOne);
  layout.set("maxHolds", Lease::kMaxCount);
  layout.set("leaseOffset", offsetof(Record, lease));
  layout.set("groupOne", WaitGroup::kOne);
  layout.set("maxGroupCount", WaitGroup::kMaxCount);
  layout.set("valueStoresShift", SharedValue::kStoresShift);
  layout.set("valueOffset", sizeof(StorageCell));
  layout.set("blockSize", kBlockSize);
  layout.set("maxNameBytes", kMaxNameBytes);
  layout.set("removedStamp", CellHead::kRemoved);
  layout.set("maxKeyLength", KeyText::kMaxLength);
  layout.set("mapShards", map::kMaxShards);
  layout.set("mapStampsOffset", map::kStampsOffset);
  return object;
}

Napi::Object initialize(Napi::Env env, Napi::Object object) {
  auto* environment = new Environment(env);
  env.SetInstanceData(environment);
  Exports exports(*environment, object);

  // The same for every load of this file in a process, and different for another copy of it.
  static const uint32_t copyId = static_cast<uint32_t>(os::randomBits() >> 38) + 1;
  exports.set("copyId", copyId);
  exports.set("realGlobal", env.Global());
  exports.set("isFirstThread", os::isFirstThread());
  exports.set("layout", describeLayout(*environment));
  exports.define("start", [](Environment& e, uint32_t threadId, Napi::Object hooks) {
    e.start(threadId, hooks);
  });
  defineSpaces(exports);
  defineWaiting(exports);
  definePrimitives(exports);
  defineMap(exports);
  defineData(exports);
  defineInspection(exports);
  return object;
}

}  // namespace
}  // namespace shmsync::binding

using shmsync::binding::initialize;
NODE_API_MODULE(shmsync, initialize)
