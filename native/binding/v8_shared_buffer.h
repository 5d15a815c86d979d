// Wraps memory in a SharedArrayBuffer on the Node releases whose Node-API cannot.
#pragma once

#include <js_native_api.h>

#include <cstddef>

namespace shmsync::binding {

using StoreDeleter = void(void* data, size_t size, void* hint);

struct ExternalMemory {
  void* data;
  size_t size;
  StoreDeleter* deleter;  // called on any thread, once no buffer uses the memory
  void* hint;
};

// Null, with the memory not taken, if the host does not export V8's calls.
napi_value wrapWithV8(const ExternalMemory& memory);

}  // namespace shmsync::binding
