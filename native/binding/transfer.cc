#include "transfer.h"

namespace shmsync::binding {
namespace {

// The serialisers recurse, by up to 420 bytes a level, and are loaded on first use. A message must
// not be taken unless there is stack enough to decode it.
constexpr uint32_t kStackForShallow = 32 << 10;
constexpr uint32_t kStackForDeep = 512 << 10;

// Past this, bytes go straight to the caller's Buffer: the extra call costs less than a second
// copy.
constexpr uint32_t kBytesApartFrom = 12 << 10;

bool isBytes(uint8_t tag) { return tag == 1 || tag == 2; }  // a Uint8Array or a Buffer

}  // namespace

Napi::ArrayBuffer JsTransfer::buffer() {
  if (!fixed_) {
    Napi::ArrayBuffer made = Napi::ArrayBuffer::New(env_, sizeof(Fixed));
    buffer_ = Napi::Persistent(made);
    fixed_ = static_cast<Fixed*>(made.Data());
  }
  return buffer_.Value();
}

Payload JsTransfer::outgoing() {
  const Fixed& staged = fixed();
  const auto tag = static_cast<uint8_t>(staged.tag);
  if (!staged.isApart) return {tag, staged.length, staged.body};
  Napi::Uint8Array lent = lent_.Value();
  if (lent.IsEmpty() || lent.ElementLength() != staged.length) {
    throw Napi::TypeError::New(env_, "The bytes to be stored have been detached or resized");
  }
  return {tag, staged.length, reinterpret_cast<const std::byte*>(lent.Data())};
}

std::byte* JsTransfer::incoming(uint8_t tag, uint32_t length) {
  if (tag >= Payload::kPackedTag) {
    checkStack_(tag == Payload::kDeepTag ? kStackForDeep : kStackForShallow);
  }
  Fixed& staged = fixed();
  staged.length = length;
  staged.tag = tag;
  staged.isApart = length > (isBytes(tag) ? kBytesApartFrom : sizeof(staged.body));
  if (!staged.isApart) return staged.body;
  // One that is left from a copy that had to start again will do.
  if (apart_.IsEmpty() || apart_.Value().Length() != length) {
    apart_ = Napi::Persistent(Napi::Buffer<std::byte>::New(env_, length));
  }
  return apart_.Value().Data();
}

Napi::Value JsTransfer::takeApart() {
  const Napi::Value bytes = apart_.Value();
  apart_.Reset();
  return bytes;
}

}  // namespace shmsync::binding
