#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "reel/core/base/fail.h"
#include "reel/training/tables/text/cells.h"

namespace reel::cli {

// The value that each flag had in effect. The report shows them, and a resumed run must repeat
// them.
class Settings {
 public:
  // Returns `value`.
  template <typename Value>
  Value note(const char* flag, Value value) {
    if constexpr (std::is_same_v<Value, bool>) {
      entries_.emplace_back(flag, value ? "on" : "off");
    } else if constexpr (std::is_floating_point_v<Value>) {
      entries_.emplace_back(flag, internal::number_text(value));
    } else {
      entries_.emplace_back(flag, internal::to_text(value));
    }
    return value;
  }

  // Throws if `flag` was given and has not been noted, since `choice` had no use for it.
  void refuse_unused(std::string_view flag, bool is_given, std::string_view choice) const {
    const auto is_flag = [&](const auto& entry) { return entry.first == flag; };
    if (is_given && std::ranges::none_of(entries_, is_flag))
      internal::fail(ErrorKind::kInvalidArgument, flag, " does not apply to ", choice);
  }

  const std::vector<std::pair<std::string, std::string>>& entries() const { return entries_; }

 private:
  std::vector<std::pair<std::string, std::string>> entries_;
};

}  // namespace reel::cli
