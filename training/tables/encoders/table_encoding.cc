// Applies a fitted encoding to a table.

#include <algorithm>
#include <cmath>

#include "reel/core/base/files/file.h"
#include "reel/core/ops.h"
#include "reel/training/tables/column_reader.h"
#include "reel/training/tables/encoding_steps.h"
#include "reel/training/tables/running_statistics.h"
#include "reel/training/tables/table_details.h"

namespace reel::data {
namespace {

using namespace internal;

// A cell sets at most one input.
struct Entry {
  std::int32_t input;
  float value;
};

// Its input is counted from the column's first.
Entry entry_of(const ColumnReader& reader, std::int64_t row) {
  const ColumnEncoding& column = reader.column();
  if (column.kind == ColumnEncoding::Kind::kCategorical) {
    if (const std::optional<std::int32_t> category = reader.category(row)) return {*category, 1};
  } else if (!reader.is_missing(row)) {
    return {0, scaled(reader.quantity(row), column.scaling)};
  }
  return {static_cast<std::int32_t>(column.inputs()) - 1, column.has_other ? 1.0F : 0.0F};
}

// A column with no values has been lost, unless gaps were so common in training that chance will
// do.
void check_has_values(const ColumnReader& reader, const Table& table) {
  constexpr double kLeastChance = 0.01;
  if (table.rows() < 2 || std::pow(reader.column().missing_share, table.rows()) >= kLeastChance)
    return;
  for (std::int64_t row = 0; row < table.rows(); ++row) {
    if (!reader.is_missing(row)) return;
  }
  fail_file(title_of(table), label_of(table, reader.place()), " has no value in any of its ",
            table.rows(), " rows, unlike in training; fill it in, or train without it (--ignore)");
}

class EncodedTable : public Dataset {
 public:
  EncodedTable(std::vector<Entry> entries, std::size_t columns, std::int64_t width, Tensor targets)
      : entries_(std::move(entries)),
        columns_(columns),
        width_(width),
        targets_(std::move(targets)) {}

  std::int64_t size() const override { return targets_.size(0); }

  Example get(std::int64_t index) const override {
    const auto [input, target] = get_batch({&index, 1});
    return {input[0], target[0]};
  }

  Batch get_batch(std::span<const std::int64_t> indices) const override {
    const std::int64_t count = std::ssize(indices);
    const Tensor targets =
        take(targets_, tensor(indices, {count}, Device::cpu()), 0);  // Checks them.
    std::vector<float> inputs(count * width_);
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t row = (indices[i] + size()) % size();
      for (const auto [input, value] : std::span(entries_).subspan(row * columns_, columns_))
        inputs[i * width_ + input] = value;
    }
    return {tensor(inputs, {count, width_}, Device::cpu()), targets};
  }

 private:
  std::vector<Entry> entries_;
  std::size_t columns_;
  std::int64_t width_;
  Tensor targets_;
};

}  // namespace

SharedDataset to_dataset(const TableEncoding& encoding, const Table& table, RowNumbers rows) {
  const ColumnReader target = target_reader(encoding, table);
  return encode_inputs(
      encoding, table, rows,
      encode_target(encoding.target, table, target.place(), rows, target.column().notation));
}

Tensor encode(const TableEncoding& encoding, const Table& table) {
  const std::vector<std::int64_t> rows = all_rows(table.rows());
  const Tensor unused = zeros({table.rows()}, DType::kBool, Device::cpu());
  return encode_inputs(encoding, table, rows, unused)->get_batch(rows).input;
}

}  // namespace reel::data

namespace reel::internal {

using namespace data;

Tensor encode_rows(const std::vector<ColumnReader>& readers, std::int64_t rows) {
  std::int64_t width = 0;
  for (const ColumnReader& reader : readers) width += reader.column().inputs();
  std::vector<float> inputs(rows * width);
  auto first = inputs.begin();
  for (std::int64_t row = 0; row < rows; ++row) {
    for (const ColumnReader& reader : readers) {
      const auto [input, value] = entry_of(reader, row);
      first[input] = value;
      first += reader.column().inputs();
    }
  }
  return tensor(inputs, {rows, width}, Device::cpu());
}

SharedDataset encode_inputs(const TableEncoding& encoding, const Table& table, RowNumbers rows,
                            const Tensor& targets) {
  const std::vector<ColumnReader> readers = input_readers(encoding, table);
  for (const ColumnReader& reader : readers) check_has_values(reader, table);
  std::vector<Entry> entries;
  entries.reserve(rows.size() * readers.size());
  for (const std::int64_t row : rows) {
    std::int32_t first_input = 0;
    for (const ColumnReader& reader : readers) {
      entries.emplace_back(entry_of(reader, row)).input += first_input;
      first_input += reader.column().inputs();
    }
  }
  return EncodedTable(std::move(entries), readers.size(), encoding.inputs(), targets);
}

}  // namespace reel::internal
