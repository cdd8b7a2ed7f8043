#include "reel/tools/cli/serve/json_rows.h"

#include <algorithm>

#include <absl/strings/match.h>

#include "reel/core/base/files/file.h"
#include "reel/core/base/map_each.h"
#include "reel/training/tables/encoding_steps.h"
#include "reel/training/tables/text/cells.h"

namespace reel::cli {
namespace {

using namespace internal;

data::Table table_of_used_columns(const data::TableEncoding& encoding) {
  std::vector<std::string> names;
  for (const data::ColumnEncoding& column : encoding.columns) {
    if (column.inputs() > 0) names.push_back(column.name);
  }
  data::Table table(names);
  table.decimal_mark = encoding.decimal_mark;
  return table;
}

// A table's errors end with advice on flags, which a client does not have.
std::string without_advice(std::string message) {
  while (absl::StrContains(message, "(--") && absl::StrContains(message, "; "))
    message.resize(message.rfind("; "));
  return message;
}

}  // namespace

RowReader::RowReader(const data::TableEncoding& encoding)
    : encoding_(encoding), no_rows_(table_of_used_columns(encoding)) {
  encoding_.has_names = true;  // Those of a table with no header are its columns' numbers.
  readers_ = input_readers(encoding_, no_rows_);
  for (const data::ColumnEncoding& column : encoding_.columns) places_[column.name];
  for (const ColumnReader& reader : readers_) places_[reader.column().name] = reader.place();
}

std::string RowReader::cell_of(const Json& value) const {
  if (value.is_structured()) fail_expected(value, "it", "a number, a string, a bool or null");
  if (value.is_null()) return "";
  std::string cell = value.is_string() ? value.get<std::string>() : value.dump();
  if (value.is_number()) std::ranges::replace(cell, '.', encoding_.decimal_mark);
  trim(cell);
  return cell;
}

void RowReader::add_row(const Json& row, data::Table& table) const {
  std::vector<std::string> cells(table.names().size());
  for (const auto& named : as_object(row, "it")) {
    const auto found = places_.find(named.first);
    if (found == places_.end()) {
      refuse("the model has no column ", in_quotes(named.first), "; it uses ",
             list_in_quotes(table.names()));
    }
    if (const std::optional<std::size_t> place = found->second) {
      cells[*place] = with_context([&] { return "column " + in_quotes(named.first); },
                                   [&] { return cell_of(named.second); });
    }
  }
  for (const std::string& name : table.names()) {
    if (!row.contains(name))
      refuse("it lacks the column ", in_quotes(name), "; give null for a missing value");
  }
  table.add_row(cells);
}

data::Table RowReader::operator()(const Json::array_t& rows) const {
  data::Table table = no_rows_;
  for (const Json& row : rows)
    with_context([&] { return to_text("row ", table.rows() + 1); }, [&] { add_row(row, table); });
  try {
    // This reads every cell, and so finds each that is no number.
    for (const ColumnReader& reader : readers_) note_surprises(reader.on(table), table);
  } catch (const Error& error) {
    throw Error(error.kind(), without_advice(error.what()));
  }
  return table;
}

Tensor RowReader::encode(const data::Table& table) const {
  return encode_rows(map_each(readers_, [&](const ColumnReader& each) { return each.on(table); }),
                     table.rows());
}

}  // namespace reel::cli
