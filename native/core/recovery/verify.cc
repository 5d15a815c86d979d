#include "verify.h"

#include <algorithm>
#include <vector>

#include "kinds.h"

namespace shmsync {
namespace {

void require(bool isSound) {
  if (!isSound) throw Error(fault::kDamaged, "it is corrupt: its parts do not fit together");
}

class HeapSurvey final : public Survey {
 public:
  explicit HeapSurvey(Space& space) : space_(space) {}

  void add(Link link, uint64_t size) override { add(link, size, Kind{}); }

  // `top` moves before a node is linked in, so it is read after the link.
  void add(Link link, uint64_t size, Kind kind) {
    space_.bytes(link * kBlockSize, size);
    const uint64_t end = heapEnd(space_.header().top.load());
    require(link + blocksFor(size) <= end && parts_.size() < end - kFirstBlock);
    parts_.push_back({link, static_cast<Link>(link + blocksFor(size)), kind});
  }

  // A sweep uses a cell by its kind, whatever size its entry gives.
  void addObject(const NameEntry& entry, Link link) {
    const uint64_t least = kindInFile(entry.kind).cellSize({});
    add(link, sizeof(NameEntry) + entry.nameLength);
    add(entry.cell, std::max({entry.cellSize, least, uint64_t{1}}), entry.kind);
  }

  void checkOverlaps() {
    std::sort(parts_.begin(), parts_.end());
    for (size_t i = 1; i < parts_.size(); i++) require(parts_[i - 1].end <= parts_[i].start);
  }

  // After checkOverlaps().
  void checkNames(ListId listId, Kind kind) const {
    const Part wanted{static_cast<Link>(refOf(listId) / kBlockSize), 0, kind};
    const auto found = std::lower_bound(parts_.begin(), parts_.end(), wanted);
    require(found != parts_.end() && found->start * kBlockSize == refOf(listId) &&
            found->kind == kind);
  }

 private:
  struct Part {
    Link start, end;
    Kind kind;
    bool operator<(const Part& other) const { return start < other.start; }
  };

  Space& space_;
  std::vector<Part> parts_;
};

// The extents are too many to visit at every opening. Each is checked by its seal when it is used.
void surveyStorage(Space& space, Survey& survey) {
  const Header& header = space.header();
  for (const Slot& slot : header.slots) {
    if (const Link log = slot.log.load()) survey.add(log, sizeof(Log));
  }
  for (size_t part = 0; part < StorageBooks::kRowParts; part++) {
    const uint64_t link = header.storage.rowParts[part].load();
    if (link != 0) survey.add(static_cast<Link>(link), Extents::rowsInPart(part) * sizeof(Extent));
  }
}

}  // namespace

void verify(Space& space) {
  Header& header = space.header();
  HeapSurvey survey(space);

  // Records first: the objects that they name were there before them.
  std::vector<ListId> listIds;
  forEachNode<Record>(space, header.records, [&](Record& record, Link link) {
    survey.add(link, sizeof(Record));
    if (const std::optional<RecordSnapshot> entry = RecordSnapshot::read(record, link))
      listIds.push_back(entry->listId);
  });
  for (const KindTraits& traits : allKinds()) {
    if (traits.surveyNodes) traits.surveyNodes(space, survey);
  }
  Link announced = announcedIn(header.top.load());
  forEachNode<NameEntry>(space, header.names, [&](NameEntry& entry, Link link) {
    survey.addObject(entry, link);
    if (link == announced) announced = 0;
  });
  if (announced != 0) survey.addObject(space.block<NameEntry>(announced), announced);
  surveyStorage(space, survey);
  survey.checkOverlaps();

  // Reaping some records uses the cell that they name, so that cell must be of the right kind.
  for (const ListId listId : listIds) {
    if (const KindTraits* traits = findKindThatReaps(roleOf(listId)))
      survey.checkNames(listId, traits->kind);
  }
}

}  // namespace shmsync
