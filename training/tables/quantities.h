#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "reel/training/tables/encoding.h"

// Reads a cell as its column's notation says. With no notation, it may be any number that
// `parse_number` takes.
namespace reel::internal {

// Whether a number with this unit belongs among numbers in `column_unit`. A currency may be left
// out, since it does not change what the digits mean, as "%" or "k" does.
bool suits_unit(std::string_view unit, std::string_view column_unit);

std::optional<double> try_quantity(const data::Table& table, std::int64_t row, std::size_t column,
                                   const std::optional<data::Notation>& notation);

// Throws kFile with the cell's place unless it is a finite quantity that f32 can hold. Where no
// other flag would help, the message ends with `advice`.
double quantity_at(const data::Table& table, std::int64_t row, std::size_t column,
                   const std::optional<data::Notation>& notation, std::string_view advice);

// What to do about a word in a column of numbers.
inline constexpr std::string_view kNumberAdvice =
    "; if it stands for a missing value say so (--missing), or train with the column as text "
    "(--categorical) or without it (--ignore)";

}  // namespace reel::internal
