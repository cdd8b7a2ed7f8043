// Arrays of inputs and of labels.

#include <algorithm>
#include <cmath>

#include "reel/core/base/files/file.h"
#include "reel/core/base/map_each.h"
#include "reel/core/ops.h"
#include "reel/core/tensor/host_memory.h"
#include "reel/core/tensor/tensor_data.h"
#include "reel/core/tensor/visit_dtype.h"
#include "reel/training/tables/encoding_steps.h"
#include "reel/training/tables/running_statistics.h"
#include "reel/training/tables/text/cells.h"

namespace reel::data {
namespace {

using namespace internal;

constexpr std::int64_t kMostChannels = 4;

Shape example_shape(const Tensor& array) { return sub_shape(array.shape(), 1, array.rank()); }

void check_fits(const ArrayEncoding& encoding, const Tensor& inputs) {
  ExampleReader read(inputs);
  if (example_shape(inputs) != encoding.shape) {
    refuse("it has shape ", inputs.shape(), ", expected a first axis of examples, each of shape ",
           encoding.shape);
  }
  for (std::int64_t row = 0; row < inputs.size(0) && is_floating(inputs.dtype()); ++row) read(row);
}

// Plain arithmetic gives the same bits on every machine.
Tensor scaled_examples(const std::vector<Scaling>& scalings, const Tensor& inputs) {
  const auto is_idle = [](const Scaling& by) { return by.mean == 0 && by.deviation == 1; };
  if (inputs.is<float>() && std::ranges::all_of(scalings, is_idle)) return inputs.to(Device::cpu());
  ExampleReader read(inputs);
  const auto fill = [&](void* elements) {
    auto* next = static_cast<float*>(elements);
    for (std::int64_t row = 0; row < inputs.size(0); ++row) {
      const std::span<const double> values = read(row);
      if (scalings.size() == 1) {
        for (const Scaling by = scalings[0]; const double value : values)
          *next++ = scaled(value, by);
      } else {
        for (std::size_t i = 0; i < values.size(); ++i) *next++ = scaled(values[i], scalings.at(i));
      }
    }
  };
  return make_filled(DType::kF32, inputs.shape(), fill, Device::cpu());
}

Tensor encode_checked(const ArrayEncoding& encoding, const Tensor& inputs) {
  const Shape& shape = encoding.shape;
  Tensor result = scaled_examples(encoding.scalings, inputs);
  if (shape.size() == 2) return expand_dims(result, 1);
  if (shape.size() != 3) return reshape(result, {inputs.size(0), -1});
  const bool has_channels_last = shape[2] <= kMostChannels && shape[0] > kMostChannels;
  return has_channels_last ? contiguous(moveaxis(result, 3, 1)) : result;
}

class EncodedArray : public Dataset {
 public:
  EncodedArray(ArrayEncoding encoding, const Tensor& inputs, const Tensor& targets)
      : encoding_(std::move(encoding)), stored_(inputs.to(Device::cpu()), targets) {}

  std::int64_t size() const override { return stored_.size(); }

  Example get(std::int64_t index) const override {
    const auto [input, target] = get_batch({&index, 1});
    return {input[0], target[0]};
  }

  Batch get_batch(std::span<const std::int64_t> indices) const override {
    const auto [input, target] = stored_.get_batch(indices);
    return {encode_checked(encoding_, input), target};
  }

 private:
  ArrayEncoding encoding_;
  TensorDataset stored_;
};

}  // namespace

Tensor encode(const ArrayEncoding& encoding, const Tensor& inputs) {
  check_fits(encoding, inputs);
  return encode_checked(encoding, inputs);
}

}  // namespace reel::data

namespace reel::internal {

using namespace data;

ExampleReader::ExampleReader(const Tensor& array) : array_(densify(array.to(Device::cpu()))) {
  if (array.rank() == 0 || array.size() == 0 || is_complex(array.dtype()))
    refuse("expected real numbers [examples,...], not ", type_of(array));
  values_.resize(array.size() / array.size(0));
}

std::span<double> ExampleReader::operator()(std::int64_t row) {
  const std::byte* elements = concrete_data(array_, "encode").host();
  visit_dtype(array_.dtype(), [&]<typename T>() {
    if constexpr (!is_complex(dtype_of<T>))
      std::copy_n(reinterpret_cast<const T*>(elements) + row * values_.size(), values_.size(),
                  values_.begin());
  });
  if (!is_floating(array_.dtype())) return values_;
  const auto fault = std::ranges::find_if_not(
      values_, [](double x) { return std::isfinite(static_cast<float>(x)); });
  if (fault != values_.end()) {
    refuse("element ",
           joined({{row}, unravel_index(fault - values_.begin(), example_shape(array_))}), " is ",
           *fault, ", expected a finite number that f32 can hold");
  }
  return values_;
}

SharedDataset encode_lazily(const ArrayEncoding& encoding, const Tensor& inputs,
                            const Tensor& targets) {
  check_fits(encoding, inputs);
  return EncodedArray(encoding, inputs, targets);
}

ArrayEncoding fit_array_encoding(const Tensor& inputs, RowNumbers rows,
                                 const TargetEncoding& target) {
  ExampleReader read(inputs);
  std::vector<RunningStatistics> statistics(inputs.rank() == 2 ? inputs.size(1) : 1);
  for (const std::int64_t row : rows) {
    const std::span<const double> values = read(row);
    for (std::size_t i = 0; i < values.size(); ++i)
      statistics[statistics.size() > 1 ? i : 0].add(values[i]);
  }
  return {example_shape(inputs), map_each(statistics, &RunningStatistics::scaling), target};
}

Table label_table(const Tensor& labels, const std::string& title) {
  Table table({""}, title + ", row ");
  with_context(
      [&] { return title; },
      [&] {
        ExampleReader read(labels);
        for (std::int64_t row = 0; row < labels.size(0); ++row) {
          const std::span<const double> values = read(row);
          const auto hot = std::ranges::find(values, 1);
          if (values.size() > 1 && (labels.rank() > 2 || hot == values.end() ||
                                    std::ranges::count(values, 0) + 1 != std::ssize(values))) {
            refuse("expected one label to an example, or one-hot rows, but it is ", type_of(labels),
                   " and row ", row + 1, " is not one-hot");
          }
          table.add_row({number_text(values.size() > 1 ? static_cast<double>(hot - values.begin())
                                                       : values[0])});
        }
      });
  return table;
}

}  // namespace reel::internal
