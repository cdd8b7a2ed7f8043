#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "reel/graph/trace/compile.h"
#include "reel/tools/cli/predict/prediction_text.h"

namespace reel::cli {

// The model of a finished run, as `reel predict` and `reel serve` apply it. Kernels round
// differently at different batch sizes, so it always runs on blocks of one size. A row's numbers
// then do not depend on which rows come with it.
class RunModel {
 public:
  RunModel(const std::filesystem::path& folder, Device device);

  const data::Encoding& encoding() const { return encoding_; }
  // That of one encoded example.
  const Shape& input_shape() const { return input_shape_; }
  // How many experts a mixture has, and 0 for any other model.
  std::int64_t experts() const { return experts_; }

  // It writes the kAnswers of a row.
  PredictionText text(bool is_json) const;

  // The tensors of a result. Only a mixture of experts has the last.
  enum Output : std::uint8_t { kLogits, kAnswers, kRouterWeights };
  // For any number of encoded rows but 0. Each result is f32 `[rows, ...]` on the CPU.
  std::vector<Tensor> operator()(const Tensor& inputs) const;

 private:
  data::Encoding encoding_;
  Device device_;
  Shape input_shape_;
  std::int64_t experts_ = 0;
  std::int64_t block_rows_;
  Compiled<std::vector<Tensor>(Tensor)> block_;
};

// Throws kFile unless the outputs of row number `row`, from 0, are finite.
void check_finite(std::span<const float> outputs, std::int64_t row);

}  // namespace reel::cli
