#include "reel/tools/cli/predict/run_model.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "reel/core/base/files/file.h"
#include "reel/core/base/map_each.h"
#include "reel/core/ir/function.h"
#include "reel/core/ir/primitives.h"
#include "reel/graph/fused/routing.h"
#include "reel/reel.h"
#include "reel/tools/cli/common/inputs.h"
#include "reel/tools/cli/run_folder/run_folder.h"

namespace reel::cli {
namespace {

namespace fs = std::filesystem;
using namespace internal;

// A lone row costs a whole block, and so large examples get small blocks.
std::int64_t rows_to_a_block(const Graph& graph, const Shape& example, Device device) {
  // On the CPU a sparse expert's kernel, and so its rounding, follows the number of its rows.
  if (device.is_cpu() && std::ranges::count(data_of(graph).nodes, &kRoutedMatmul, &Node::op) > 0)
    return 1;
  const std::int64_t most_rows = device.is_cpu() ? 32 : 256;
  const std::int64_t most_numbers = device.is_cpu() ? 1 << 12 : 1 << 20;
  const std::int64_t rows = most_numbers / std::max<std::int64_t>(element_count(example), 1);
  return std::bit_floor<std::uint64_t>(std::clamp<std::int64_t>(rows, 1, most_rows));
}

// A mixture's graph, with the router's softmax and its choice of experts as two more outputs. Any
// other graph stays as it is.
Graph with_routing(const Graph& graph) {
  Function function = data_of(graph);
  const auto choice = std::ranges::find(function.nodes, &kTopIndices, &Node::op);
  if (choice == function.nodes.end()) return graph;
  function.outputs.push_back({"shares", choice->inputs[0]});
  function.outputs.push_back({"chosen", choice->results[0]});
  return make_graph(std::move(function));
}

void check_is_finished(const fs::path& folder) {
  if (fs::exists(folder / kModelFile)) return;
  fail_file(folder, "there is no ", kModelFile, " here; ",
            fs::exists(folder / kCheckpointFile) ? "finish the run with reel train --resume"
                                                 : "give the --out of reel train");
}

}  // namespace

RunModel::RunModel(const fs::path& folder, Device device) : device_(device) {
  check_is_finished(folder);
  const TrainedModel trained = load_trained_model(folder, device);
  encoding_ = trained.encoding;
  const fs::path path = folder / kModelFile;
  const PredictionText form = text(/*is_json=*/false);
  const std::int64_t classes = form.target.outputs();
  const std::int64_t width = classes + static_cast<std::int64_t>(form.auxiliaries);
  const std::vector<TensorSpec> inputs = trained.graph.inputs();
  const std::vector<TensorSpec> outputs = trained.graph.outputs();
  if (outputs.size() != 1 || outputs[0].shape.size() != 2 || outputs[0].shape[1].size != width)
    fail_file(path, "it does not give the ", width, " outputs of ", kEncodingFile);
  if (inputs.size() != 1 || inputs[0].shape.empty()) fail_file(path, "it does not take one batch");
  input_shape_ = map_each(std::span(inputs[0].shape).subspan(1), &Extent::size);
  block_rows_ = in_file(path, [&] { return rows_to_a_block(trained.graph, input_shape_, device); });

  const Graph graph = with_routing(trained.graph);
  if (graph.outputs().size() > 1) experts_ = graph.outputs()[1].shape.back().size;
  const bool is_regression = form.target.task == data::Task::kRegression;
  const auto apply_to = [=](const Tensor& block) {
    const std::vector<Tensor> results =
        with_context([&] { return to_text(path.string(), " does not fit ", kEncodingFile); },
                     [&] { return graph(block); });
    const Tensor& logits = results[0];
    std::vector<Tensor> all = {logits, logits};
    if (!is_regression) {
      all[kAnswers] =
          concat({softmax(slice(logits, 1, 0, classes), 1), sigmoid(slice(logits, 1, classes))}, 1);
    }
    if (results.size() > 1)
      all.push_back(where(any(one_hot(results[2], results[1].size(-1)), -2), results[1], 0));
    return all;
  };
  block_ = compile(apply_to, {.audit = Audit::kNever});
}

PredictionText RunModel::text(bool is_json) const {
  const bool has_samples = std::holds_alternative<data::SampleEncoding>(encoding_);
  PredictionText text{is_json, target_of(encoding_),
                      has_samples ? std::size_t{data::kLabelCount - data::kOutcomeCount} : 0};
  if (const auto* table = std::get_if<data::TableEncoding>(&encoding_)) {
    for (const data::ColumnEncoding& column : table->columns) {
      if (column.kind == data::ColumnEncoding::Kind::kTarget && column.notation)
        text.quantity = column.notation->kind;
    }
  }
  return text;
}

std::vector<Tensor> RunModel::operator()(const Tensor& inputs) const {
  const NoGrad no_grad;
  const std::int64_t rows = inputs.size(0);
  std::vector<PadWidth> widths(inputs.rank());
  widths[0].after = divide_up(rows, block_rows_) * block_rows_ - rows;
  const Tensor padded = pad(inputs, widths).to(device_);
  std::vector<std::vector<Tensor>> blocks;
  for (std::int64_t first = 0; first < rows; first += block_rows_)
    blocks.push_back(block_(slice(padded, 0, first, first + block_rows_)));
  std::vector<Tensor> results;
  for (std::size_t i = 0; i < blocks[0].size(); ++i) {
    const auto parts = map_each(blocks, [&](const std::vector<Tensor>& block) { return block[i]; });
    results.push_back(
        slice(parts.size() > 1 ? concat(parts) : parts[0], 0, 0, rows).to(Device::cpu()));
  }
  return results;
}

void check_finite(std::span<const float> outputs, std::int64_t row) {
  if (!std::ranges::all_of(outputs, [](float x) { return std::isfinite(x); }))
    refuse("the prediction for row ", row + 1, " is not finite; look for very large values in it");
}

}  // namespace reel::cli
