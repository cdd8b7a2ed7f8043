#include "reel/tools/cli/serve/json_rows.h"

#include <algorithm>

#include "reel/core/base/files/file.h"
#include "reel/training/tables/text/cells.h"

namespace reel::cli {

using namespace internal;

RowReader::RowReader(const data::TableEncoding& encoding) : decimal_mark_(encoding.decimal_mark) {
  for (const data::ColumnEncoding& column : encoding.columns) {
    places_.emplace(column.name, names_.size());
    names_.push_back(column.name);
    is_used_.push_back(column.inputs() > 0);
  }
}

std::string RowReader::cell_of(const Json& value) const {
  if (value.is_structured()) fail_expected(value, "it", "a number, a string, a bool or null");
  if (value.is_null()) return "";
  std::string cell = value.is_string() ? value.get<std::string>() : value.dump();
  if (value.is_number()) std::ranges::replace(cell, '.', decimal_mark_);
  trim(cell);
  return cell;
}

data::Table RowReader::operator()(const Json::array_t& rows) const {
  data::Table table(names_);
  table.decimal_mark = decimal_mark_;
  std::vector<std::string> cells(names_.size());
  for (const Json& row : rows) {
    const auto place = [&] { return to_text("row ", table.rows() + 1); };
    with_context(place, [&] {
      for (const auto& named : as_object(row, "it")) {
        const auto found = places_.find(named.first);
        if (found == places_.end()) {
          refuse("the model has no column ", in_quotes(named.first), "; it has ",
                 list_in_quotes(names_));
        }
        if (!is_used_[found->second]) continue;
        cells[found->second] = with_context([&] { return "column " + in_quotes(named.first); },
                                            [&] { return cell_of(named.second); });
      }
      for (std::size_t i = 0; i < names_.size(); ++i) {
        if (is_used_[i] && !row.contains(names_[i]))
          refuse("it lacks the column ", in_quotes(names_[i]), "; give null for a missing value");
      }
    });
    table.add_row(cells);
  }
  return table;
}

}  // namespace reel::cli
