#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "reel/training/tables/encoding.h"

namespace reel::internal {

// Finds a cell among categories or labels. Its own text comes first. Failing that it may be one
// that a program has saved again: 3.0 for 3, TRUE for true, or 501 for 00501.
class CategoryIndex {
 public:
  explicit CategoryIndex(const std::vector<std::string>& categories);

  std::optional<std::int32_t> find(std::string_view cell) const;

 private:
  absl::flat_hash_map<std::string, std::int32_t> exact_;
  absl::flat_hash_map<std::string, std::int32_t> resaved_;
};

// Reads one column of any table as training read its own. It refers to all that it is given.
class ColumnReader {
 public:
  ColumnReader(const data::TableEncoding& encoding, const data::ColumnEncoding& column,
               const data::Table& table, std::size_t place);

  // One for another table with the same columns, options and quotes. It is quick to make.
  ColumnReader on(const data::Table& table) const {
    ColumnReader other = *this;
    other.table_ = &table;
    return other;
  }

  const data::ColumnEncoding& column() const { return column_; }
  std::size_t place() const { return place_; }

  bool is_missing(std::int64_t row) const;
  // Its place among the column's categories, where a missing cell is the category "".
  std::optional<std::int32_t> category(std::int64_t row) const;
  // Throws kFile unless the cell is written as in training.
  double quantity(std::int64_t row) const;

 private:
  const data::ColumnEncoding& column_;
  const data::Table* table_;
  std::size_t place_;
  std::shared_ptr<const CategoryIndex> categories_;
  std::vector<std::string> markers_;
  bool default_missing_;
  bool quotes_codes_ = false;  // Whether the file quotes text that needs no quotes, as R does.
};

// A reader for each column that makes inputs. Throws kFile if the table lacks one.
std::vector<ColumnReader> input_readers(const data::TableEncoding& encoding,
                                        const data::Table& table);
// A reader for the target. Throws kFile if the table lacks it.
ColumnReader target_reader(const data::TableEncoding& encoding, const data::Table& table);

}  // namespace reel::internal
