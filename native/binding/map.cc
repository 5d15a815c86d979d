// SharedMap. lib/data/map-core.ts is the other side.
#include <bit>

#include "../core/map/reader.h"
#include "../core/map/shared_map.h"
#include "../core/map/writer.h"
#include "define.h"

namespace shmsync::binding {

// The numbers that go into and out of a call. Through an array they cost less than as arguments.
struct MapFrame {
  double ref;
  double now;
  double deadline;
  double version;
  uint64_t number;
  double stampIndex;
  double stamp;
  double step;
  double result;
  double value;
};

namespace {

map::Key keyOf(Environment& e, Napi::Value string) {
  char16_t text[map::Key::kMaxLength + 1];
  size_t length = 0;
  napi_get_value_string_utf16(e.env(), string, text, std::size(text), &length);
  return map::Key({text, length});
}

Ref refIn(const MapFrame& frame) { return static_cast<Ref>(frame.ref); }
map::Step stepIn(const MapFrame& frame) {
  return map::Step::from(static_cast<uint32_t>(frame.step));
}

void report(MapFrame& frame, map::Report end) {
  frame.result = static_cast<int32_t>(end.result);
  frame.value = end.value;
}

map::Write writeIn(Environment& e, map::Operation operation) {
  const MapFrame& frame = *e.mapFrame;
  const bool hasValue = operation == map::Operation::kSet || operation == map::Operation::kUpdate;
  return {operation,      frame.now,
          frame.deadline, static_cast<uint64_t>(static_cast<int64_t>(frame.version)),
          frame.number,   hasValue ? e.transfer.outgoing() : Payload{}};
}

Napi::Array toStrings(Napi::Env env, const map::KeyBatch& batch) {
  Napi::Array keys = Napi::Array::New(env, batch.items.size());
  for (uint32_t i = 0; i < batch.items.size(); i++) {
    const auto [start, size, isWide] = batch.items[i];
    const std::byte* bytes = batch.bytes.data() + start;
    std::u16string text(isWide ? size / 2 : size, 0);
    for (size_t at = 0; at < text.size(); at++) {
      text[at] = isWide ? static_cast<char16_t>(std::to_integer<int>(bytes[2 * at]) |
                                                std::to_integer<int>(bytes[2 * at + 1]) << 8)
                        : std::to_integer<char16_t>(bytes[at]);
    }
    // Given a Napi::String, Set() would copy it through UTF-8 and lose lone surrogates.
    keys.Set(i, text);
  }
  return keys;
}

}  // namespace

void defineMap(Exports& exports) {
  exports.define("useMapFrame", [](Environment& e, Napi::Float64Array frame) {
    e.mapFrame = reinterpret_cast<MapFrame*>(frame.Data());
  });

  exports.define("mapRead",
                 [](Environment& e, Member& member, Napi::Value key, map::Purpose purpose) {
                   MapFrame& frame = *e.mapFrame;
                   const auto known = static_cast<uint64_t>(static_cast<int64_t>(frame.version));
                   const map::Reading reading =
                       map::read({member, refIn(frame)}, keyOf(e, key), purpose, known, e.transfer);
                   frame.version = static_cast<double>(static_cast<int64_t>(reading.version));
                   frame.number = reading.number;
                   frame.deadline = reading.deadline;
                   frame.stampIndex = reading.stampIndex;
                   frame.stamp = static_cast<int32_t>(reading.stamp);
                   return reading.found;
                 });

  exports.define("mapKeys", [](Environment& e, Member& member, Ref ref, uint64_t cursor) {
    const map::KeyBatch batch = map::readKeys({member, ref}, cursor);
    Napi::Object result = Napi::Object::New(e.env());
    result.Set("keys", toStrings(e.env(), batch));
    result.Set("next", static_cast<double>(batch.nextCursor));
    return result;
  });

  exports.define("mapWrite", [](Environment& e, Member& member, Napi::Value text,
                                map::Operation operation) {
    MapFrame& frame = *e.mapFrame;
    const map::MapUse use(member, refIn(frame));
    const map::Key key = keyOf(e, text);
    const map::Write write = writeIn(e, operation);
    map::Writer writer(use, key, write);
    const map::Step step = operation == map::Operation::kClear ? stepIn(frame) : writer.ownStep();
    report(frame, writer.run(step, false));
  });

  exports.define("mapWait", [](Environment& e, WaitRequest request, Napi::Value text,
                               map::Operation operation) {
    MapFrame& frame = *e.mapFrame;
    return e.begin<map::WriteWait>(request, refIn(frame), keyOf(e, text), writeIn(e, operation),
                                   stepIn(frame),
                                   [&frame](map::Report end) { report(frame, end); });
  });

  exports.define("mapSize", [](Environment&, Member& member, Ref ref) {
    return static_cast<double>(map::SharedMap::size(member, ref));
  });
}

}  // namespace shmsync::binding
