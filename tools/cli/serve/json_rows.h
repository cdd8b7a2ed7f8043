#pragma once

#include <optional>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "reel/core/base/files/json.h"
#include "reel/training/tables/column_reader.h"

namespace reel::cli {

// Reads JSON objects as the rows of a table like the one that a model was trained on.
class RowReader {
 public:
  explicit RowReader(const data::TableEncoding& encoding);
  RowReader(const RowReader&) = delete;
  RowReader& operator=(const RowReader&) = delete;

  // Each row needs every column that the model uses, with null for a missing value, and may have
  // the training table's others. A string is read as a cell of that table would be. The table's
  // notices say what training never saw. Throws kFile with the row and the column.
  data::Table operator()(const internal::Json::array_t& rows) const;

  // The model's inputs for such a table.
  Tensor encode(const data::Table& table) const;

 private:
  void add_row(const internal::Json& row, data::Table& table) const;
  std::string cell_of(const internal::Json& value) const;

  data::TableEncoding encoding_;
  data::Table no_rows_;  // With the columns that the model uses.
  std::vector<internal::ColumnReader> readers_;
  // Each column of the training table, with its place among those if it has one.
  absl::flat_hash_map<std::string, std::optional<std::size_t>> places_;
};

}  // namespace reel::cli
