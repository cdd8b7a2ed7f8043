#pragma once

#include <string_view>

namespace reel {

// The release that these headers belong to, as "major.minor.patch".
constexpr std::string_view version() { return "1.0.0"; }

}  // namespace reel
