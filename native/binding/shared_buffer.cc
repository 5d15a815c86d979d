#include "shared_buffer.h"

#include "../os/os.h"

namespace shmsync::binding {

Napi::Value wrapSharedMemory(Napi::Env env, std::shared_ptr<std::byte> memory, size_t size) {
  using Owner = std::shared_ptr<std::byte>;
  using Create = napi_status(napi_env, void*, size_t, void (*)(void*, void*), void*, napi_value*);
  // Deno lacks this call, and an addon that is linked to it would not load there.
  static const auto create =
      os::findHostFunction<Create>("node_api_create_external_sharedarraybuffer");

  auto* owner = new Owner(std::move(memory));
  if (create) {
    napi_value buffer = nullptr;
    const auto release = [](void*, void* hint) { delete static_cast<Owner*>(hint); };
    const napi_status status = create(env, owner->get(), size, release, owner, &buffer);
    NAPI_THROW_IF_FAILED(env, status);
    return {env, buffer};
  }

  const auto finalize = [](Napi::Env, void*, Owner* hint) { delete hint; };
  return Napi::ArrayBuffer::New(env, owner->get(), size, finalize, owner);
}

}  // namespace shmsync::binding
