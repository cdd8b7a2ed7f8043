#include "reel/tools/cli/predict/predict.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iostream>

#include "reel/core/base/files/file.h"
#include "reel/reel.h"
#include "reel/tools/cli/common/devices.h"
#include "reel/tools/cli/common/inputs.h"
#include "reel/tools/cli/common/paths.h"
#include "reel/tools/cli/predict/prediction_text.h"
#include "reel/tools/cli/run_folder/run_folder.h"
#include "reel/training/tables/table_details.h"

namespace reel::cli {
namespace {

namespace fs = std::filesystem;
using namespace internal;

constexpr std::int64_t kBatch = 256;

// The rows to predict for, each with its number as its target.
struct Questions {
  data::SharedDataset rows;
  std::optional<data::Table> table;  // If they came from one.
};

Questions numbered(const Tensor& inputs) {
  return {data::TensorDataset(inputs, tensor(all_rows(inputs.size(0)), {inputs.size(0)}))};
}

Questions read_questions(const PredictFlags& flags, const data::TableEncoding& encoding) {
  data::Table table = data::read_table_like(encoding, flags.data, flags.reading.table);
  const std::vector<std::int64_t> rows = all_rows(table.rows());
  return {encode_inputs(encoding, table, rows, tensor(rows)), std::move(table)};
}

Questions read_questions(const PredictFlags& flags, const data::ArrayEncoding& encoding) {
  return numbered(encode_array(encoding, data::read_array(flags.data), flags.data));
}

Questions read_questions(const PredictFlags& flags, data::SampleEncoding /*encoding*/) {
  if (is_array_file(flags.data))
    return numbered(as_sample_rows(data::read_array(flags.data), data::kFeatureCount, flags.data));
  data::SampleOptions options = flags.reading;
  options.with_labels = false;
  const data::SampleSet set = data::read_sample_set(flags.data, options);
  if (set.samples.empty()) fail_file(flags.data, "there are no samples");
  return numbered(data::to_input_tensor(set.samples));
}

void check_files(const PredictFlags& flags) {
  const fs::path folder = flags.folder;
  if (!fs::exists(folder / kModelFile)) {
    fail_file(folder, "there is no ", kModelFile, " here; ",
              fs::exists(folder / kCheckpointFile) ? "finish the run with reel train --resume"
                                                   : "give the --out of reel train");
  }
  std::vector<fs::path> kept = run_files(folder);
  // A database keeps its latest rows in files beside it.
  std::error_code is_pipe;
  const fs::path data = fs::canonical(flags.data, is_pipe);
  for (const char* suffix : {"-wal", "-shm", "-journal"}) kept.emplace_back(data.string() + suffix);
  kept.emplace_back(flags.data);
  for (const fs::path& file : kept) {
    // One terminal may be both the input and the output.
    if (fs::is_regular_file(file))
      check_distinct(flags.out, file, "the predictions would replace it; choose another --out");
  }
  if (!flags.out.empty()) check_replaceable(flags.out);
}

class Predictor {
 public:
  Predictor(const PredictFlags& flags, Device device) : flags_(flags), device_(device) {
    text_.is_json = flags.format.empty() ? extension_of(flags.out).starts_with(".json")
                                         : flags.format == "jsonl";
    text_.target = target_of(model_.encoding);
    if (const auto* table = std::get_if<data::TableEncoding>(&model_.encoding)) {
      for (const data::ColumnEncoding& column : table->columns) {
        if (column.kind == data::ColumnEncoding::Kind::kTarget && column.notation)
          text_.quantity = column.notation->kind;
      }
    }
    text_.auxiliaries = std::holds_alternative<data::SampleEncoding>(model_.encoding)
                            ? data::kLabelCount - data::kOutcomeCount
                            : 0;
    for (const std::string& name : flags.copy) {
      if (!questions_.table)
        fail(ErrorKind::kInvalidArgument, "--copy applies to a model of a table");
      const std::size_t column = questions_.table->position_of(name);
      if (std::ranges::count(copied_, column) > 0) continue;
      TableAccess::check_no_blobs(*questions_.table, column);
      copied_.push_back(column);
      text_.copied.push_back(questions_.table->names()[column]);
    }
  }

  void write_all(const WriteBytes& write) const {
    const auto model = compile([&](const Tensor& x) { return answer(x); });
    write(text_.header());
    for (const auto& [input, rows] :
         data::Loader(questions_.rows, {.batch = kBatch, .prefetch = 0})) {
      const Tensor answers = model(input.to(device_));
      const std::vector<float> numbers = answers.to_vector<float>();
      std::span<const float> rest = numbers;
      for (const std::int64_t row : rows.to_vector<std::int64_t>()) {
        write(line(row, rest.first(answers.size(1))));
        rest = rest.subspan(answers.size(1));
      }
    }
  }

 private:
  // What PredictionText takes.
  Tensor answer(const Tensor& input) const {
    const fs::path path = folder_ / kModelFile;
    const std::vector<Tensor> outputs =
        with_context([&] { return to_text(path.string(), " does not fit ", kEncodingFile); },
                     [&] { return model_.graph(input); });
    const std::int64_t classes = text_.target.outputs();
    const Shape expected = {input.size(0), classes + static_cast<std::int64_t>(text_.auxiliaries)};
    if (outputs.size() != 1 || outputs[0].shape() != expected)
      fail_file(path, "it does not give the ", expected[1], " outputs of ", kEncodingFile);
    if (text_.target.task == data::Task::kRegression) return outputs[0];
    return concat({softmax(slice(outputs[0], 1, 0, classes), 1),
                   sigmoid(slice(outputs[0], 1, classes, expected[1]))},
                  1);
  }

  std::string line(std::int64_t row, std::span<const float> outputs) const {
    if (!std::ranges::all_of(outputs, [](float x) { return std::isfinite(x); })) {
      fail_file(flags_.data, "the prediction for row ", row + 1,
                " is not finite; look for very large values in it");
    }
    std::vector<std::string> cells;
    cells.reserve(copied_.size());
    for (const std::size_t column : copied_) {
      if (questions_.table) cells.emplace_back(questions_.table->cell(row, column));
    }
    return text_.row(cells, outputs);
  }

  const PredictFlags& flags_;
  Device device_;
  fs::path folder_ = flags_.folder;
  TrainedModel model_ = load_trained_model(folder_, device_);
  Questions questions_ = std::visit(
      [this](const auto& kind) { return read_questions(flags_, kind); }, model_.encoding);
  PredictionText text_{};
  std::vector<std::size_t> copied_;
};

}  // namespace

void predict(const PredictFlags& flags) {
  const Device device = start_machine(flags.machine);
  check_files(flags);
  const NoGrad no_grad;
  const Predictor predictor(flags, device);
  if (flags.out.empty()) {
    predictor.write_all([](std::string_view text) { std::cout << text; });
  } else {
    write_file(flags.out, [&](const WriteBytes& write) { predictor.write_all(write); });
  }
}

}  // namespace reel::cli
