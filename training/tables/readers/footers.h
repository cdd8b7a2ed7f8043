#pragma once

#include <cstdint>

#include "reel/training/tables/table.h"

namespace reel::internal {

inline constexpr std::int64_t kMostFooterRows = 8;

// How many of the table's last rows are footers. A footer's numbers are the sums or the means of
// their columns, or else it has no data. What its words are makes no difference.
std::int64_t count_footers(const data::Table& table);

}  // namespace reel::internal
