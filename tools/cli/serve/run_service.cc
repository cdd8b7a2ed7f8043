// Serves the model of a finished run.

#include <array>
#include <cstring>
#include <memory>
#include <optional>

#include "reel/core/base/files/file.h"
#include "reel/core/base/map_each.h"
#include "reel/reel.h"
#include "reel/tools/cli/common/inputs.h"
#include "reel/tools/cli/common/json_line.h"
#include "reel/tools/cli/predict/run_model.h"
#include "reel/tools/cli/serve/batcher.h"
#include "reel/tools/cli/serve/json_rows.h"
#include "reel/tools/cli/serve/services.h"

namespace reel::cli {
namespace {

using namespace internal;

constexpr std::int64_t kMostRows = 4096;

// The rows of a run's model are independent, so requests are simply joined.
BatchedModel batched_rows(const RunModel& model) {
  const auto run = [model](std::span<const TensorList> requests) {
    const TensorList parts =
        map_each(requests, [](const TensorList& request) { return request[0]; });
    const TensorList all = model(parts.size() > 1 ? concat(parts) : parts[0]);
    std::int64_t end = 0;
    return map_each(parts, [&](const Tensor& part) {
      end += part.size(0);
      return map_each(all, [&](const Tensor& x) { return slice(x, 0, end - part.size(0), end); });
    });
  };
  return {[](const TensorList&, const TensorList&) { return true; }, run};
}

Json described(const data::ColumnEncoding& column) {
  constexpr std::array kKinds = {"number", "date", "time"};
  if (column.kind == data::ColumnEncoding::Kind::kCategorical)
    return {{"name", column.name}, {"kind", "category"}, {"categories", column.categories}};
  const data::Notation notation = column.notation.value_or(data::Notation());
  Json json = {{"name", column.name}, {"kind", kKinds.at(static_cast<int>(notation.kind))}};
  if (!notation.unit.empty()) json["unit"] = notation.unit;
  return json;
}

// The rows of f32 `[rows, width]`, once each is seen to be finite.
std::vector<std::vector<float>> finite_rows(const Array& matrix) {
  const std::int64_t width = matrix.type.shape[1];
  std::vector rows(matrix.type.shape[0], std::vector<float>(width));
  for (std::size_t i = 0; i < rows.size(); ++i) {
    std::memcpy(rows[i].data(), &matrix.bytes[i * width * sizeof(float)], width * sizeof(float));
    check_finite(rows[i], i);
  }
  return rows;
}

class RunService {
 public:
  RunService(const RunModel& model, std::size_t max_queue)
      : model_(model),
        text_(model.text(/*is_json=*/true)),
        batcher_(batched_rows(model), max_queue) {
    features_ = {.shape = model.input_shape(), .scalings = {data::Scaling()}};
    if (const auto* array = std::get_if<data::ArrayEncoding>(&model.encoding())) features_ = *array;
    if (table() != nullptr) rows_.emplace(*table());
    // The plan is made before the first client comes.
    const Shape one = joined({{1}, model.input_shape()});
    batcher_([&] { return TensorList{zeros(one, DType::kF32, Device::cpu())}; },
             [](std::size_t) {});
  }

  std::string description() const {
    const bool is_number = text_.target.task == data::Task::kRegression;
    const Json features = {{"name", "features"},
                           {"dtype", "f32"},
                           {"shape", std::vector(features_.shape.begin(), features_.shape.end())}};
    constexpr std::array kKinds = {"samples", "table", "array"};
    Json json = {{"kind", kKinds.at(model_.encoding().index())},
                 {"task", is_number ? "regression" : "classification"},
                 {"inputs", Json::array({features})},
                 {"labels", text_.target.labels},
                 {"columns", Json::array()}};
    if (model_.experts() > 0) json["experts"] = model_.experts();
    if (table() == nullptr) return json_text(json);
    for (const data::ColumnEncoding& column : table()->columns) {
      if (column.inputs() > 0) json["columns"].push_back(described(column));
      if (column.kind == data::ColumnEncoding::Kind::kTarget) json["target"] = column.name;
    }
    return json_text(json);
  }

  Answer read_predict(std::string_view body) {
    if (!rows_) refuse("/predict is for the model of a table; send features to /infer");
    return std::bind_front(&RunService::predict, this, std::cref(*rows_),
                           (*rows_)(checked_rows(only_member(body, "rows"), "rows")));
  }

  Answer read_infer(std::string_view body) {
    auto [features, is_one] = read_features(only_member(body, "features"));
    return std::bind_front(&RunService::infer, this, std::move(features), is_one);
  }

 private:
  const data::TableEncoding* table() const {
    return std::get_if<data::TableEncoding>(&model_.encoding());
  }

  std::string predict(const RowReader& reader, const data::Table& rows, const Reserve& reserve) {
    std::string lines;
    if (rows.rows() > 0) {
      const auto outputs = batcher_([&] { return TensorList{reader.encode(rows)}; }, reserve);
      for (const std::vector<float>& row : finite_rows(outputs[RunModel::kAnswers])) {
        lines += (lines.empty() ? "" : ", ") + text_.row({}, row);
        lines.pop_back();  // The end of the line.
      }
    }
    JsonLine answer;
    answer.add("predictions", '[' + lines + ']');
    if (!rows.notices.empty()) answer.add("notices", json_text(rows.notices));
    return answer.text();
  }

  std::string infer(const Array& features, bool is_one, const Reserve& reserve) {
    const auto encoded = [&] {
      return TensorList{encode_array(features_, features.to_tensor(), "features")};
    };
    std::vector<Array> outputs = batcher_(encoded, reserve);
    finite_rows(outputs[RunModel::kLogits]);
    if (is_one) {
      for (Array& output : outputs) output.type.shape.erase(output.type.shape.begin());
    }
    JsonLine answer;
    answer.add("logits", array_text(outputs[RunModel::kLogits]));
    if (model_.experts() > 0)
      answer.add("router_weights", array_text(outputs[RunModel::kRouterWeights]));
    return answer.text();
  }

  static Json only_member(std::string_view body, const char* key) {
    Json request = parse_json(body);
    as_object(request, "the body");
    member(request, key);
    expect_only(request, {key});
    return std::move(request[key]);
  }

  const Json::array_t& checked_rows(const Json& list, const char* name) const {
    const std::int64_t outputs =
        2 * (text_.target.outputs() + text_.auxiliaries) + model_.experts();
    const std::int64_t inputs = std::max<std::int64_t>(element_count(features_.shape), 1);
    const std::int64_t most = std::max<std::int64_t>(
        std::min({kMostRows, kMostInputNumbers / inputs, kMostOutputNumbers / outputs}), 1);
    const Json::array_t& rows = as_array(list, name);
    if (std::ssize(rows) > most)
      throw Refusal(kTooLarge, "a request to this model may have ", most, " rows, not ",
                    rows.size());
    return rows;
  }

  // A batch, and whether it came as one sample with no list round it.
  std::pair<Array, bool> read_features(const Json& value) const {
    std::size_t depth = 0;
    for (const Json* first = &value; first->is_array() && !first->empty(); first = &first->front())
      ++depth;
    const bool is_one = depth <= features_.shape.size();
    std::vector<Extent> shape(features_.shape.begin(), features_.shape.end());
    if (!is_one) shape.insert(shape.begin(), checked_rows(value, "features").size());
    // An array's own numbers may have more digits than f32, which their scaling then keeps.
    Array batch = read_array(value, "features", shape, DType::kF64);
    if (is_one) batch.type.shape.insert(batch.type.shape.begin(), 1);
    return {std::move(batch), is_one};
  }

  const RunModel model_;
  const PredictionText text_;
  data::ArrayEncoding features_;  // How the numbers of /infer become the model's.
  std::optional<RowReader> rows_;
  Batcher batcher_;
};

}  // namespace

Routes routes_for_run(const std::filesystem::path& folder, Device device, std::size_t max_queue) {
  const auto service = std::make_shared<RunService>(RunModel(folder, device), max_queue);
  return {{"/model", fixed_route(service->description())},
          {"/infer", {true, std::bind_front(&RunService::read_infer, service)}},
          {"/predict", {true, std::bind_front(&RunService::read_predict, service)}}};
}

}  // namespace reel::cli
