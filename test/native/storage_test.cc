// The allocator of bulk storage, through an object that is only a row of pointers to blocks.
#include "../../native/core/space/storage.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <random>

#include "support.h"

namespace shmsync::test {
namespace {

constexpr size_t kShelves = 16;
struct ShelfCell : StorageCell {
  Shared<BlockId> shelves[kShelves];
};

class ShelfRecovery final : public Recovery {
 public:
  void verify(Space&) const override {}
  void reap(Member&, const RecordSnapshot&) const override {}
  void sweep(Member& by, uint32_t slot) const override { sweepStorage(by.space(), slot); }
  bool listBlocks(Space& space, Kind, Ref ref, std::vector<BlockId>& ids) const override {
    for (const auto& shelf : space.cell<ShelfCell>(ref).shelves) ids.push_back(shelf.load());
    return true;
  }
};
constexpr ShelfRecovery kShelfRecovery;

class Shelves {
 public:
  explicit Shelves(const TempFile& file, const char* name = "shelves")
      : member(std::make_shared<Region>(file.options, kShelfRecovery), 0),
        space(member.space()),
        cell(space.cell<ShelfCell>(
            findOrMakeObject(space, name, {Kind::kChannel, sizeof(ShelfCell), {}}).ref)) {}

  // Each block begins and ends with its own id, which an overlapping block would overwrite.
  void put(size_t shelf, uint64_t size) {
    StorageUse use(member, cell);
    const Block block = use.allocate(size);
    for (Shared<BlockId>* end : endsOf(block)) end->store(block.id);
    use.free(cell.shelves[shelf].exchange(block.id));
  }
  bool isIntact(size_t shelf) const {
    const BlockId id = cell.shelves[shelf].load();
    const std::optional<Block> block = findBlock(space, cell, id);
    const bool matches =
        block && endsOf(*block)[0]->load() == id && endsOf(*block)[1]->load() == id;
    return id == 0 || matches || cell.shelves[shelf].load() != id;
  }
  void empty() {
    StorageUse use(member, cell);
    for (Shared<BlockId>& shelf : cell.shelves) use.free(shelf.exchange(0));
  }
  // Sizes from 1 byte to `most`, as many of each order of magnitude. False if a block was spoiled.
  bool churn(unsigned seed, int rounds, uint64_t most) {
    std::mt19937_64 random(seed);
    for (int i = 0; i < rounds; i++) {
      put(random() % kShelves, 1 + random() % (most >> random() % 10));
      if (!isIntact(random() % kShelves)) return false;
    }
    return true;
  }
  uint64_t heapBytes() const {
    return (heapEnd(space.header().top.load()) - kFirstBlock) * kBlockSize;
  }

  Member member;
  Space& space;
  ShelfCell& cell;

 private:
  static std::array<Shared<BlockId>*, 2> endsOf(const Block& block) {
    auto* const words = reinterpret_cast<Shared<BlockId>*>(block.bytes);
    return {words, words + block.size / sizeof(BlockId) - 1};
  }
};

}  // namespace

TEST_CASE("Storage: racing threads never share a block, and give all of them back") {
  const TempFile file;
  std::atomic<int> spoiled = 0;
  std::vector<std::thread> threads;
  for (unsigned i = 0; i < kThreads; i++) {
    threads.emplace_back([&, i] { spoiled += !Shelves(file).churn(i, kRounds, 64 << 10); });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(spoiled == 0);
  Shelves shelves(file);
  shelves.empty();
  CHECK(shelves.cell.storedBytes() == 0);
}

TEST_CASE("Storage: the heap stays within a bound of what is stored, under mixed sizes") {
  const TempFile file;
  Shelves shelves(file);
  constexpr uint64_t kMost = 1 << 20;
  CHECK(shelves.churn(1, 10 * kRounds, kMost));
  CHECK(shelves.heapBytes() < kShelves * kMost / 2);
}

TEST_CASE("Storage: small blocks that are freed merge, and serve a large one") {
  const TempFile file;
  Shelves shelves(file);
  for (size_t shelf = 0; shelf < kShelves; shelf++) shelves.put(shelf, 64 << 10);
  shelves.empty();
  const uint64_t before = shelves.heapBytes();
  shelves.put(0, kShelves * (64 << 10));
  CHECK(shelves.heapBytes() == before);
}

TEST_CASE("Storage: a block that keeps growing among new records takes room in proportion") {
  const TempFile file;
  Shelves shelves(file);
  constexpr uint64_t kLast = 2 << 20;
  for (uint64_t size = 4096; size <= kLast; size += 4096) {
    shelves.put(0, size);
    shelves.space.allocate(sizeof(Record));
  }
  CHECK(shelves.heapBytes() < 20 * kLast);
}

TEST_CASE("Storage: a freed block cannot be found or freed again, even once its bytes are reused") {
  const TempFile file;
  Shelves shelves(file);
  Shelves other(file, "other");
  StorageUse use(shelves.member, shelves.cell);
  const Block first = use.allocate(100);
  CHECK_FALSE(findBlock(other.space, other.cell, first.id));
  use.free(first.id);
  const Block second = use.allocate(100);
  REQUIRE(second.link == first.link);
  use.free(first.id);
  CHECK_FALSE(findBlock(shelves.space, shelves.cell, first.id));
  CHECK(findBlock(shelves.space, shelves.cell, second.id)->size == 128);
}

TEST_CASE(
    "Storage: books that promise a free extent and have none are damage, not a reason to grow") {
  const TempFile file;
  Shelves shelves(file);
  shelves.put(0, 64);
  StorageBooks& books = shelves.space.header().storage;
  books.classesInUse[0].bits.set(1 << 2);
  CHECK(faultOf([&] { shelves.put(1, 64); }) == fault::kDamaged);
}

TEST_CASE("Storage: a search for leaks spares a block that is about to be committed") {
  const TempFile file;
  Shelves careful(file);
  Shelves careless(file);
  StorageUse use(careful.member, careful.cell);
  const Block pending = use.allocate(64);
  CHECK(faultOf([&] {
          StorageUse failing(careless.member, careless.cell);
          failing.allocate(640);
          failing.allocate(1ull << 40);
        }) == fault::kFull);
  CHECK(careful.cell.storedBytes() == 704);
  Shelves sweeper(file);
  CHECK(careful.cell.storedBytes() == 64);
  CHECK(findBlock(careful.space, careful.cell, pending.id));
}

TEST_CASE("Storage: a leak that one search had to spare is found by the next") {
  const TempFile file;
  Shelves shelves(file);
  {
    StorageUse use(shelves.member, shelves.cell);
    use.allocate(64);
    // The leak is reported just before its scope is seen to end.
    shelves.space.header().storage.leaksSuspected.add(1);
    Shelves early(file);
    CHECK(shelves.cell.storedBytes() == 64);
  }
  Shelves late(file);
  CHECK(shelves.cell.storedBytes() == 0);
}

TEST_CASE("Storage: a block is freed that was committed after its object was deleted") {
  const TempFile file;
  Shelves writer(file);
  {
    StorageUse use(writer.member, writer.cell);
    Shelves deleter(file);
    deleter.cell.stamp.store(CellHead::kRemoved);
    freeStorage(deleter.space, slotIndex(deleter.member.id()), deleter.cell);
    Shelves early(file);
    writer.cell.shelves[0].store(use.allocate(64).id);
  }
  Shelves late(file);
  CHECK(writer.cell.storedBytes() == 0);
}

TEST_CASE(
    "Storage: a process that is stopped holds nobody up, and one that is killed leaks nothing") {
  const TempFile file;
  for (unsigned round = 0; round < 30; round++) {
    const pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
      Shelves shelves(file);
      raise(SIGSTOP);
      _exit(shelves.churn(round, INT32_MAX, 64 << 10));
    }
    REQUIRE(waitpid(child, nullptr, WUNTRACED) == child);
    Shelves shelves(file);
    const uint64_t commit = shelves.space.header().commit.load();
    kill(child, SIGCONT);
    until([&] { return shelves.space.header().commit.load() != commit; });
    kill(child, SIGSTOP);
    REQUIRE(waitpid(child, nullptr, WUNTRACED) == child);
    CHECK(shelves.churn(~round, 50, 64 << 10));
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);

    Shelves heir(file);
    heir.empty();
    CHECK(heir.cell.storedBytes() == 0);
  }
}

}  // namespace shmsync::test
