// Joining and leaving spaces, and finding memory in them.
#include "../core/recovery/kinds.h"
#include "../core/recovery/objects.h"
#include "../core/recovery/recovery.h"
#include "../core/space/process_cells.h"
#include "define.h"
#include "shared_buffer.h"

namespace shmsync::binding {
namespace {

RegionOptions readOptions(Environment& environment, Napi::Object from) {
  RegionOptions options;
  options.path = environment.openingPath = from.Get("path").ToString();
  options.mustOwn = from.Get("mustOwn").ToBoolean();
  options.create = from.Get("create").ToBoolean();
  options.resetIfUnused = from.Get("resetIfUnused").ToBoolean();
  options.temporary = from.Get("temporary").ToBoolean();
  options.mode = from.Get("mode").ToNumber();
  options.observe = from.Get("observe").ToBoolean();
  return options;
}

Napi::Value describe(Napi::Env env, const NamedObject& object) {
  Napi::Array parameters = Napi::Array::New(env, 2);
  for (uint32_t i = 0; i < 2; i++) parameters.Set(i, object.shape.parameters[i]);
  Napi::Object result = Napi::Object::New(env);
  result.Set("name", object.name);
  result.Set("kind", static_cast<uint32_t>(object.shape.kind));
  result.Set("size", object.shape.size);
  result.Set("parameters", parameters);
  result.Set("ref", object.ref);
  result.Set("entry", object.entry);
  result.Set("generation", object.generation);
  return result;
}

SettingsRequest readRequest(Napi::Array given, Napi::Array defaults, bool resize) {
  SettingsRequest request{.given = {}, .defaults = {}, .resize = resize};
  for (uint32_t i = 0; i < kSettings; i++) {
    if (given.Get(i).IsNumber()) request.given[i] = given.Get(i).ToNumber().Int64Value();
    if (defaults.Get(i).IsNumber()) request.defaults[i] = defaults.Get(i).ToNumber().Int64Value();
  }
  return request;
}

void* addressOf(Napi::Env env, Napi::Value view) {
  void* address = nullptr;
  napi_get_typedarray_info(env, view, nullptr, nullptr, &address, nullptr, nullptr);
  return address;
}

}  // namespace

void defineSpaces(Exports& exports) {
  exports.define("joinProcess",
                 [](Environment& e) { return e.join(processSpace(), nullptr, "", false); });
  exports.define("joinRegion", [](Environment& e, Napi::Object options) {
    const auto region = openRegion(readOptions(e, options));
    const bool observe = options.Get("observe").ToBoolean();
    const uint32_t index = e.join(region, region.get(), e.openingPath, observe);
    e.openingPath.clear();
    return index;
  });
  exports.define("leave", [](Environment& e, uint32_t membership) { e.leave(membership); });
  exports.define("removeRegion", [](Environment& e, Napi::Object options) {
    const bool existed = removeRegionFile(readOptions(e, options));
    e.openingPath.clear();
    return existed;
  });
  exports.define("fileId", [](Environment&, std::string path) { return os::File::identify(path); });
  exports.define("regionDirectory", [](Environment&) { return os::namedRegionDirectory(); });
  exports.define("userId", [](Environment&) { return os::userId(); });
  exports.define("memberId", [](Environment&, Member& member) { return member.id(); });
  exports.define("setIdentity", [](Environment&, Member& member, uint32_t pid, uint32_t threadId) {
    member.slot().identity.store(Identity{pid} << 32 | threadId);
  });
  exports.define("nonceOf", [](Environment&, Member& member) {
    return std::to_string(member.space().header().nonce.load());
  });
  exports.define("fileIdOf",
                 [](Environment&, Membership& joined) { return joined.region->fileId(); });
  exports.define("lockDescriptor", [](Environment&, Membership& membership) {
    return membership.region->lockDescriptor();
  });

  exports.define("cellSize", [](Environment&, Kind kind, uint64_t first, uint64_t second) {
    return findKind(kind)->cellSize({first, second});
  });
  exports.define("findObject", [](Environment& e, Member& member, std::string name) {
    const std::optional<NamedObject> object = findObject(member.space(), name);
    return object ? describe(e.env(), *object) : e.env().Undefined();
  });
  exports.define("findOrMakeObject", [](Environment& e, Member& member, std::string name, Kind kind,
                                        uint64_t size, uint64_t first, uint64_t second) {
    return describe(e.env(), findOrMakeObject(member.space(), name, {kind, size, {first, second}}));
  });
  exports.define("askForObject", [](Environment&, Member& member, Link entry, Napi::Array given,
                                    Napi::Array defaults, bool resize) {
    return askForObject(member, entry, readRequest(given, defaults, resize));
  });
  exports.define("setting", [](Environment&, Member& member, Ref ref, uint32_t index) {
    return member.space().cell<SettingsCell>(ref).setting(index % kSettings);
  });
  exports.define("deleteObject", [](Environment&, Member& member, std::string name) {
    return deleteObject(member, name);
  });
  exports.define("makeProcessCell", [](Environment& e, Kind kind, uint64_t size) {
    // The collector cannot see the storage of dropped objects, and would be in no hurry to free it.
    const auto stored = static_cast<int64_t>(storedBytes(*processSpace()));
    Napi::MemoryManagement::AdjustExternalMemory(e.env(),
                                                 stored - std::exchange(e.reportedStorage, stored));
    return wrapSharedMemory(e.env(), makeProcessCell(*processSpace(), kind, size), size);
  });
  exports.define("keepProcessCell",
                 [](Environment&, Ref ref, uint64_t size) { keepProcessCell(ref, size); });
  exports.define("findKeptCell", [](Environment& e, Ref ref) {
    const std::span<std::byte> cell = findKeptCell(ref);
    if (cell.empty()) return e.env().Undefined();
    return wrapSharedMemory(e.env(), {std::shared_ptr<void>(), cell.data()}, cell.size());
  });
  exports.define("listObjects", [](Environment& e, Member& member) {
    Napi::Array list = Napi::Array::New(e.env());
    uint32_t count = 0;
    for (const NamedObject& object : listObjects(member.space()))
      list.Set(count++, describe(e.env(), object));
    return list;
  });

  exports.define("share", [](Environment& e, Member& member, uint64_t offset, uint64_t size,
                             bool keepsMapped) {
    std::shared_ptr<std::byte> memory = member.space().share(offset, size);
    if (!keepsMapped) memory = {std::shared_ptr<void>(), memory.get()};  // owns nothing
    return wrapSharedMemory(e.env(), std::move(memory), size);
  });
  exports.define("adjustExternalMemory", [](Environment& e, int64_t bytes) {
    Napi::MemoryManagement::AdjustExternalMemory(e.env(), bytes);
  });
  exports.define("addressOf", [](Environment& e, Napi::Value view) {
    return reinterpret_cast<Ref>(addressOf(e.env(), view));
  });
  exports.define("isInRegion", [](Environment& e, Napi::Value view) {
    return Region::isMapped(addressOf(e.env(), view));
  });
  exports.define("randomDigits", [](Environment&) { return std::to_string(os::randomBits()); });
  exports.define("uniqueNumber", [](Environment&) {
    static std::atomic<uint64_t> last;
    return ++last;
  });
}

}  // namespace shmsync::binding
