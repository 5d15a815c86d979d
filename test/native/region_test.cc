// Regions that are opened more than once, as they are by separate processes.
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <set>

#include "support.h"

namespace shmsync::test {
namespace {

constexpr Shape kMutexShape = {Kind::kMutex, sizeof(MutexCell), {}};

template <class Body>
void inParallel(Body body) {
  std::vector<std::thread> threads;
  for (int i = 0; i < kThreads; i++) threads.emplace_back(body, i);
  for (std::thread& member : threads) member.join();
}

}  // namespace

TEST_CASE("Region: racing openers agree on one file and on every object, while it grows") {
  const TempFile file;
  constexpr size_t kObjects = 500;
  std::vector<Ref> refs[kThreads];
  inParallel([&](int index) {
    const auto region = file.open();
    for (size_t i = 0; i < kObjects; i++) {
      const Ref ref = findOrMakeObject(*region, std::to_string(i), {Kind::kArray, 1000, {}}).ref;
      region->cell<Shared<int>>(ref).add(1);
      refs[index].push_back(ref);
    }
  });
  for (const std::vector<Ref>& found : refs) CHECK((found == refs[0]));
  const auto region = file.open();
  std::set<Ref> counted;
  for (const NamedObject& object : listObjects(*region)) {
    if (region->cell<Shared<int>>(object.ref).load() == kThreads) counted.insert(object.ref);
  }
  CHECK(counted.size() == kObjects);
}

TEST_CASE("Region: threads that share one opening can all make it grow") {
  const TempFile file;
  const auto region = file.open();
  std::vector<Link> links[kThreads];
  inParallel([&](int index) {
    for (int i = 0; i < 200; i++) {
      links[index].push_back(region->allocate(4096));
      region->block<int>(links[index].back()) = index;
    }
  });
  for (int index = 0; index < kThreads; index++) {
    const auto isOwn = [&](Link link) { return region->block<int>(link) == index; };
    CHECK(std::all_of(links[index].begin(), links[index].end(), isOwn));
  }
}

TEST_CASE("Region: shared bytes outlive it, and are unmapped after their last user") {
  const TempFile file;
  auto region = file.open();
  auto bytes = region->share(findOrMakeObject(*region, "a", {Kind::kArray, 64, {}}).ref, 64);
  region.reset();
  std::byte* const address = bytes.get();
  *address = std::byte{1};
  CHECK(Region::isMapped(address));
  bytes.reset();
  CHECK_FALSE(Region::isMapped(address));
}

TEST_CASE("Region: it cannot be removed while open, nor made again while deleted and in use") {
  const TempFile file;
  auto region = file.open();
  CHECK(faultOf([&] { removeRegionFile(file.options); }) == fault::kInUse);
  std::filesystem::remove(file.options.path);
  CHECK(faultOf([&] { file.open(); }) == fault::kRemoved);
  region.reset();
  file.open();
  CHECK(removeRegionFile(file.options));
  CHECK_FALSE(removeRegionFile(file.options));
}

TEST_CASE("Region: a stopped process keeps its lock, and a killed one abandons it") {
  const TempFile file;
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    Member holder(file.open(), 7);
    lock(holder, findOrMakeObject(holder.space(), "m", kMutexShape).ref);
    for (;;) raise(SIGSTOP);
  }
  REQUIRE(waitpid(child, nullptr, WUNTRACED) == child);
  Member self(file.open(), 0);
  const Ref ref = findOrMakeObject(self.space(), "m", kMutexShape).ref;
  CHECK(lock(self, ref, 4 * kBriefly) == Status::kTimedOut);
  kill(child, SIGKILL);
  CHECK(lock(self, ref) == Status::kAbandoned);
  CHECK(Mutex(self, ref).cell().deadOwner.load() == (static_cast<Identity>(child) << 32 | 7));
  waitpid(child, nullptr, 0);
}

TEST_CASE("Space: every slot can be taken, one more thread is refused, and a freed slot serves") {
  Fixture fixture;
  std::vector<std::shared_ptr<Member>> threads;
  while (threads.size() < kSlots - 1) threads.push_back(fixture.join());
  CHECK(faultOf([&] { fixture.join(); }) == fault::kFull);
  const MemberId gone = threads.back()->id();
  threads.pop_back();
  const auto heir = fixture.join();
  CHECK(slotIndex(heir->id()) == slotIndex(gone));
  CHECK_FALSE(fixture.space().isAlive(gone));
  CHECK(fixture.space().isAlive(heir->id()));
}

}  // namespace shmsync::test
