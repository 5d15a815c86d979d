// Before Node-API could wrap memory in a SharedArrayBuffer, only V8's own calls could. They pass
// std::unique_ptr and std::shared_ptr, and one binary cannot be compiled against every standard
// library that Node is built with. So the calls are looked up by their mangled names, which also
// say which library the host uses, and its shared_ptr is laid out here by hand. These layouts are
// frozen parts of each library's ABI, and the V8 of those Node releases no longer changes.
#include "v8_shared_buffer.h"

#include <atomic>
#include <cstdint>
#include <new>

#include "../os/os.h"

namespace shmsync::binding {
namespace {

using os::findHostFunction;

// A std::unique_ptr<v8::BackingStore>. Like it, this has a destructor, and so is returned in
// memory.
struct UniqueStore {
  void* store;
  ~UniqueStore() {}
};

// A std::shared_ptr<v8::BackingStore>, which every library passes by address.
struct SharedStore {
  void* store;
  void* controlBlock;
};

using GetIsolate = void*();
using NewStore = UniqueStore(void* data, size_t size, StoreDeleter* deleter, void* hint);
using StoreMethod = void(void* store);

// What the copies of a shared_ptr have in common. The host counts them, and calls back through
// `methods`, a table of virtual functions, first to delete the store and then to delete this block.
template <class Count>
struct ControlBlock {
  using Method = void(ControlBlock*);

  Method* const* methods;
  std::atomic<Count> owners;
  std::atomic<Count> observers;
  void* store;
  StoreMethod* destruct;
  StoreMethod* deallocate;

  static void deleteStore(ControlBlock* block) {
    block->destruct(block->store);
    block->deallocate(block->store);
  }
  static void deleteBlock(ControlBlock* block) { delete block; }
};

// The null entries are destructors and get_deleter, which only the block's maker would call.
struct Libstdcxx {
  using Block = ControlBlock<int32_t>;
  static constexpr int kCountOfOne = 1;
  static constexpr Block::Method* kMethods[] = {nullptr, nullptr, Block::deleteStore,
                                                Block::deleteBlock, nullptr};
  static constexpr const char* kNewBuffer =
      "_ZN2v817SharedArrayBuffer3NewEPNS_7IsolateESt10shared_ptrINS_12BackingStoreEE";
};

struct Libcxx {
  using Block = ControlBlock<intptr_t>;
  static constexpr int kCountOfOne = 0;
  static constexpr Block::Method* kMethods[] = {nullptr, nullptr, Block::deleteStore, nullptr,
                                                Block::deleteBlock};
  static constexpr const char* kNewBuffer =
      "_ZN2v817SharedArrayBuffer3NewEPNS_7IsolateENSt3__110shared_ptrINS_12BackingStoreEEE";
};

struct Microsoft {
  using Block = ControlBlock<int32_t>;
  static constexpr int kCountOfOne = 1;
  static constexpr Block::Method* kMethods[] = {Block::deleteStore, Block::deleteBlock, nullptr,
                                                nullptr};
  static constexpr const char* kNewBuffer =
      "?New@SharedArrayBuffer@v8@@SA?AV?$Local@VSharedArrayBuffer@v8@@@2@PEAVIsolate@2@"
      "V?$shared_ptr@VBackingStore@v8@@@std@@@Z";
};

struct StoreCalls {
  GetIsolate* getIsolate;
  NewStore* create;
  StoreMethod* destruct;
  StoreMethod* deallocate;

  bool areFound() const { return getIsolate && create && destruct && deallocate; }

  template <class Library>
  typename Library::Block* share(const ExternalMemory& memory) const {
    auto* block = new typename Library::Block{
        Library::kMethods, {Library::kCountOfOne}, {Library::kCountOfOne}, nullptr, destruct,
        deallocate};
    block->store = create(memory.data, memory.size, memory.deleter, memory.hint).store;
    return block;
  }
};

// The calling convention of GCC and Clang: a v8::Local, which is what a napi_value is, comes back
// in a register, and the caller destroys the arguments.
template <class Library>
napi_value wrapByItaniumAbi(const ExternalMemory& memory) {
  static const auto newBuffer =
      findHostFunction<napi_value(void*, SharedStore*)>(Library::kNewBuffer);
  static const StoreCalls calls{
      findHostFunction<GetIsolate>("_ZN2v87Isolate10GetCurrentEv"),
      findHostFunction<NewStore>("_ZN2v817SharedArrayBuffer15NewBackingStoreEPvmPFvS1_mS1_ES1_"),
      findHostFunction<StoreMethod>("_ZN2v812BackingStoreD1Ev"),
      [](void* store) { ::operator delete(store); }};
  if (!newBuffer || !calls.areFound()) return nullptr;

  auto* block = calls.share<Library>(memory);
  SharedStore argument{block->store, block};
  const napi_value buffer = newBuffer(calls.getIsolate(), &argument);
  // Unless V8 moved from it, the argument is still an owner. It is not the last: `buffer` is one.
  if (argument.controlBlock) block->owners.fetch_sub(1);
  return buffer;
}

// Microsoft's: a v8::Local comes back in memory, and the callee destroys the arguments.
napi_value wrapByMicrosoftAbi(const ExternalMemory& memory) {
  static const auto newBuffer =
      findHostFunction<void(napi_value*, void*, SharedStore*)>(Microsoft::kNewBuffer);
  static const StoreCalls calls{
      findHostFunction<GetIsolate>("?GetCurrent@Isolate@v8@@SAPEAV12@XZ"),
      findHostFunction<NewStore>(
          "?NewBackingStore@SharedArrayBuffer@v8@@SA?AV?$unique_ptr@VBackingStore@v8@@"
          "U?$default_delete@VBackingStore@v8@@@std@@@std@@PEAX_KP6AX010@Z0@Z"),
      findHostFunction<StoreMethod>("??1BackingStore@v8@@QEAA@XZ"),
      findHostFunction<StoreMethod>("??3BackingStore@v8@@SAXPEAX@Z")};
  if (!newBuffer || !calls.areFound()) return nullptr;

  auto* block = calls.share<Microsoft>(memory);
  SharedStore argument{block->store, block};
  napi_value buffer;
  newBuffer(&buffer, calls.getIsolate(), &argument);
  return buffer;
}

}  // namespace

napi_value wrapWithV8(const ExternalMemory& memory) {
  for (auto wrap : {wrapByItaniumAbi<Libstdcxx>, wrapByItaniumAbi<Libcxx>, wrapByMicrosoftAbi}) {
    if (const napi_value buffer = wrap(memory)) return buffer;
  }
  return nullptr;
}

}  // namespace shmsync::binding
