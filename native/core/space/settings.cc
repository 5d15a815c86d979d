#include "settings.h"

#include "transaction.h"

namespace shmsync {

bool askForSettings(Member& member, SettingsCell& cell, const SettingsRequest& request) {
  return Transaction::run(member.space(), slotIndex(member.id()), [&](Transaction& transaction) {
    const uint64_t askedIn = transaction.get(cell.askedIn);
    const bool mayChange = request.resize || askedIn != member.session();
    for (size_t i = 0; i < kSettings; i++) {
      const uint64_t present = transaction.get(cell.settings[i]);
      const uint64_t wanted =
          request.given[i].value_or(askedIn == 0 ? request.defaults[i] : present);
      if (wanted != present && !mayChange) return false;
      transaction.set(cell.settings[i], wanted);
    }
    transaction.set(cell.askedIn, member.session());
    return true;
  });
}

}  // namespace shmsync
