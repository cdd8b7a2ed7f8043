#pragma once

#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "reel/core/base/files/json.h"
#include "reel/training/tables/encoding.h"

namespace reel::cli {

// Reads JSON objects as the rows of a table like the one that a model was trained on.
class RowReader {
 public:
  explicit RowReader(const data::TableEncoding& encoding);

  // Each row needs every column that the model uses, with null for a missing value, and may have
  // the training table's others. A string is read as a cell of that table would be. Throws kFile
  // with the row and the column.
  data::Table operator()(const internal::Json::array_t& rows) const;

 private:
  std::string cell_of(const internal::Json& value) const;

  std::vector<std::string> names_;
  std::vector<bool> is_used_;
  absl::flat_hash_map<std::string, std::size_t> places_;
  char decimal_mark_;
};

}  // namespace reel::cli
