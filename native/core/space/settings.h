// Who may change an object's settings.
//
// A session of a region lasts for as long as it has a member. The first to ask for an object in a
// session may give it new settings, so a restart with another limit works. Later askers must agree
// with the object, or say that they mean to resize it.
#pragma once

#include <array>
#include <optional>

#include "member.h"

namespace shmsync {

using Settings = std::array<uint64_t, kSettings>;

struct SettingsRequest {
  std::array<std::optional<uint64_t>, kSettings> given;
  Settings defaults;  // for a new object
  bool resize;
};

// False, with nothing changed, if the request disagrees with the object and may not change it.
bool askForSettings(Member& member, SettingsCell& cell, const SettingsRequest& request);

}  // namespace shmsync
