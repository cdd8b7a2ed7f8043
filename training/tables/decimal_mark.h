#pragma once

#include "reel/training/tables/encoding.h"

namespace reel::internal {

// The mark that most of the table's numbers must have. Where each could be read either way, as
// 1,234 can, it is that of the `training` table if there is one and it wrote numbers so too.
// Otherwise it throws kFile with the cell's place and the flag that settles it.
char find_decimal_mark(const data::Table& table, char separator,
                       const data::TableEncoding* training);

// Which of the point and the comma the training table's numbers had in them.
std::string marks_in_training(const data::TableEncoding& training);

}  // namespace reel::internal
