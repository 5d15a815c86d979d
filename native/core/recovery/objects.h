// Asking for a named object and deleting one, which take knowledge of its kind.
#pragma once

#include "../space/directory.h"
#include "../space/settings.h"

namespace shmsync {

// Notes that the member uses the object, and applies its settings if it has any. False if they
// disagree with those of others. Throws fault::kRemoved if it has been deleted since it was found.
bool askForObject(Member& member, Link entry, const SettingsRequest& request);

// False if there is no such object. Throws fault::kInUse while it is held or awaited.
//
// The cell stays, marked, so that whoever still refers to it reaches nothing else. The deleter
// first puts its own mark in the cell's stamp and then looks for holders and waiters, while each of
// those publishes itself and then takes any such mark away. So one of the two sees the other.
bool deleteObject(Member& member, std::string_view name);

// The last steps of resizing and of deleting, which anybody may repeat for a member that has died.
void announceSettings(Member& by, const NameEntry& entry);
void finishRemoval(Member& by, const NameEntry& entry);

}  // namespace shmsync
