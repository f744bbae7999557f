// The members of `Place` as plain numbers, since a place is also a slot or an address.
#pragma once

#include "constants.h"

namespace recloom {

constexpr int32_t kAbsent = static_cast<int32_t>(Place::Absent);
constexpr int32_t kWaiting = static_cast<int32_t>(Place::Waiting);
constexpr int32_t kFirstSlot = static_cast<int32_t>(Place::FirstSlot);

}  // namespace recloom
