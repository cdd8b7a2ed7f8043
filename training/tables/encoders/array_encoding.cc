// Arrays of inputs and of labels.

#include <algorithm>
#include <cmath>

#include "reel/core/base/files/file.h"
#include "reel/core/base/map_each.h"
#include "reel/core/ops.h"
#include "reel/core/tensor/tensor_data.h"
#include "reel/training/tables/encoding_steps.h"
#include "reel/training/tables/running_statistics.h"
#include "reel/training/tables/text/cells.h"

namespace reel::data {
namespace {

using namespace internal;

constexpr std::int64_t kMostChannels = 4;

void check_examples(const Tensor& array) {
  if (array.rank() == 0 || array.size() == 0 || is_complex(array.dtype()))
    refuse("expected real numbers [examples,...], not ", type_of(array));
}

// Plain arithmetic on these gives the same bits on every machine.
std::vector<double> example(const Tensor& array, std::int64_t row) {
  std::vector<double> values = cast(array[row], DType::kF64).to_vector<double>();
  const auto fault = std::ranges::find_if_not(
      values, [](double x) { return std::isfinite(static_cast<float>(x)); });
  if (fault != values.end()) {
    refuse("element ", joined({{row}, unravel_index(fault - values.begin(), array[row].shape())}),
           " is ", *fault, ", expected a finite number that f32 can hold");
  }
  return values;
}

Shape example_shape(const Tensor& array) { return sub_shape(array.shape(), 1, array.rank()); }

}  // namespace

Tensor encode(const ArrayEncoding& encoding, const Tensor& inputs) {
  check_examples(inputs);
  const Shape& shape = encoding.shape;
  const std::vector<Scaling>& scalings = encoding.scalings;
  if (example_shape(inputs) != shape) {
    refuse("it has shape ", inputs.shape(), ", expected a first axis of examples, each of shape ",
           shape);
  }
  const Tensor array = inputs.to(Device::cpu());
  std::vector<float> numbers;
  numbers.reserve(array.size());
  for (std::int64_t row = 0; row < array.size(0); ++row) {
    const std::vector<double> values = example(array, row);
    for (std::size_t i = 0; i < values.size(); ++i)
      numbers.push_back(scaled(values[i], scalings.at(scalings.size() > 1 ? i : 0)));
  }
  Tensor result = tensor(numbers, array.shape(), Device::cpu());
  if (shape.size() == 2) return expand_dims(result, 1);
  if (shape.size() != 3) return reshape(result, {array.size(0), -1});
  const bool has_channels_last = shape[2] <= kMostChannels && shape[0] > kMostChannels;
  return has_channels_last ? contiguous(moveaxis(result, 3, 1)) : result;
}

}  // namespace reel::data

namespace reel::internal {

using namespace data;

ArrayEncoding fit_array_encoding(const Tensor& inputs, RowNumbers rows,
                                 const TargetEncoding& target) {
  check_examples(inputs);
  const Tensor array = inputs.to(Device::cpu());
  std::vector<RunningStatistics> statistics(array.rank() == 2 ? array.size(1) : 1);
  for (const std::int64_t row : rows) {
    const std::vector<double> values = example(array, row);
    for (std::size_t i = 0; i < values.size(); ++i)
      statistics[statistics.size() > 1 ? i : 0].add(values[i]);
  }
  return {example_shape(array), map_each(statistics, &RunningStatistics::scaling), target};
}

Table label_table(const Tensor& labels, const std::string& title) {
  Table table({""}, title + ", row ");
  with_context(
      [&] { return title; },
      [&] {
        check_examples(labels);
        const Tensor array = labels.to(Device::cpu());
        for (std::int64_t row = 0; row < array.size(0); ++row) {
          const std::vector<double> values = example(array, row);
          const auto hot = std::ranges::find(values, 1);
          if (values.size() > 1 && (array.rank() > 2 || hot == values.end() ||
                                    std::ranges::count(values, 0) + 1 != std::ssize(values))) {
            refuse("expected one label to an example, or one-hot rows, but it is ", type_of(array),
                   " and row ", row + 1, " is not one-hot");
          }
          table.add_row({number_text(values.size() > 1 ? static_cast<double>(hot - values.begin())
                                                       : values[0])});
        }
      });
  return table;
}

}  // namespace reel::internal
