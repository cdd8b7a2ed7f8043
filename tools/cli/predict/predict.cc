#include "reel/tools/cli/predict/predict.h"

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "reel/core/base/files/file.h"
#include "reel/reel.h"
#include "reel/tools/cli/common/devices.h"
#include "reel/tools/cli/common/inputs.h"
#include "reel/tools/cli/common/paths.h"
#include "reel/tools/cli/predict/run_model.h"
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
  const Tensor inputs = data::read_array(flags.data);
  const Tensor rows = tensor(all_rows(inputs.rank() > 0 ? inputs.size(0) : 0));
  return {in_file(flags.data, [&] { return encode_lazily(encoding, inputs, rows); })};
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
  std::vector<fs::path> kept = run_files(flags.folder);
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
  Predictor(const PredictFlags& flags, Device device)
      : flags_(flags), model_(flags.folder, device) {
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
    write(text_.header());
    for (const auto& [input, rows] :
         data::Loader(questions_.rows, {.batch = kBatch, .prefetch = 0})) {
      const Tensor answers = model_(input)[RunModel::kAnswers];
      const std::vector<float> numbers = answers.to_vector<float>();
      std::span<const float> rest = numbers;
      for (const std::int64_t row : rows.to_vector<std::int64_t>()) {
        write(line(row, rest.first(answers.size(1))));
        rest = rest.subspan(answers.size(1));
      }
    }
  }

 private:
  std::string line(std::int64_t row, std::span<const float> outputs) const {
    in_file(flags_.data, [&] { check_finite(outputs, row); });
    std::vector<std::string> cells;
    cells.reserve(copied_.size());
    for (const std::size_t column : copied_) {
      if (questions_.table) cells.emplace_back(questions_.table->cell(row, column));
    }
    return text_.row(cells, outputs);
  }

  const PredictFlags& flags_;
  RunModel model_;
  Questions questions_ = std::visit(
      [this](const auto& kind) { return read_questions(flags_, kind); }, model_.encoding());
  PredictionText text_ =
      model_.text(flags_.format.empty() ? extension_of(flags_.out).starts_with(".json")
                                        : flags_.format == "jsonl");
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
