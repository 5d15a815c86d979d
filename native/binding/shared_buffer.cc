#include "shared_buffer.h"

#include "../os/os.h"
#include "v8_shared_buffer.h"

namespace shmsync::binding {

Napi::Value wrapSharedMemory(Napi::Env env, std::shared_ptr<std::byte> memory, size_t size) {
  using Owner = std::shared_ptr<std::byte>;
  using Create = napi_status(napi_env, void*, size_t, void (*)(void*, void*), void*, napi_value*);
  // In Node from 24.16, and in Bun.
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

  const auto release = [](void*, size_t, void* hint) { delete static_cast<Owner*>(hint); };
  if (const napi_value buffer = wrapWithV8({owner->get(), size, release, owner})) {
    return {env, buffer};
  }

  const auto finalize = [](Napi::Env, void*, Owner* hint) { delete hint; };
  return Napi::ArrayBuffer::New(env, owner->get(), size, finalize, owner);
}

}  // namespace shmsync::binding
