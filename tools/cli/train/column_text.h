#pragma once

#include <string>

#include "reel/training/tables/encoding.h"

namespace reel::cli {

// What a column became, such as "number in kg, mean 71.5, deviation 12.2". It holds users' text.
std::string treatment(const data::ColumnEncoding& column, const data::TargetEncoding& target);

}  // namespace reel::cli
