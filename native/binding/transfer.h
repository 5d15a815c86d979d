// How an encoded value crosses from JavaScript and back. lib/data/transfer.ts is the other side.
#pragma once

#include <napi.h>

#include <functional>

#include "../core/primitives/channel.h"

namespace shmsync::binding {

class JsTransfer final : public Transfer {
 public:
  // `checkStack` throws unless the stack has that many bytes more than any call needs.
  JsTransfer(Napi::Env env, std::function<void(uint32_t)> checkStack)
      : env_(env), checkStack_(std::move(checkStack)) {}

  Payload outgoing() override;
  std::byte* incoming(uint8_t tag, uint32_t length) override;

  // The fixed buffer that small values go through.
  Napi::ArrayBuffer buffer();
  Receipt& receipt() { return fixed().receipt; }
  // Names the bytes of a large outgoing value, without keeping them from being collected.
  void lend(Napi::Uint8Array bytes) { lent_ = Napi::Weak(bytes); }
  // Gives up the Buffer that holds a large incoming value.
  Napi::Value takeApart();

 private:
  struct Fixed {
    uint32_t length;
    uint32_t tag;
    uint32_t isApart;  // the bytes are not in `body`
    Receipt receipt;
    uint32_t unused[10];
    std::byte body[64 << 10];
  };

  Fixed& fixed() {
    if (!fixed_) buffer();
    return *fixed_;
  }

  const Napi::Env env_;
  const std::function<void(uint32_t)> checkStack_;
  Fixed* fixed_ = nullptr;
  Napi::Reference<Napi::ArrayBuffer> buffer_;
  Napi::Reference<Napi::Uint8Array> lent_;
  Napi::Reference<Napi::Buffer<std::byte>> apart_;
};

}  // namespace shmsync::binding
