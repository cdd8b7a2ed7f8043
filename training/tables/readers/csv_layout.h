#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "reel/training/tables/readers/csv_record.h"
#include "reel/training/tables/table_details.h"

// Works out how a file was saved, from its start. What is truly ambiguous is a kFile error that
// names the flag which settles it, and to which the caller adds the place.
namespace reel::internal {

// A line break stands for no separator, in a file of one column.
char find_separator(std::span<const std::string> lines, bool quotes, const TableHints& hints);

struct CsvLayout {
  // Whether the record has the table's cells, give or take empty ones at its end.
  bool fits(const CsvRecord& record) const {
    return record.cells.size() >= filled_columns && record.filled() <= columns;
  }

  std::size_t columns = 0;
  std::size_t filled_columns = 0;
  std::size_t titles = 0;  // How many records stand above the table.
  bool has_header = false;
};

// There must be some records, and none blank. A header that leaves out the column of row names, as
// R's does, gets an empty name for it.
CsvLayout find_layout(std::span<CsvRecord> records, const data::TableOptions& options,
                      const TableHints& hints);

}  // namespace reel::internal
