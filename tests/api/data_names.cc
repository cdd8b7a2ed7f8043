#include <fstream>
#include <set>

#include "names.h"

namespace reel::api {
namespace {

std::filesystem::path file_of(const char* name, const std::string& text) {
  std::ofstream(scratch(name)) << text;
  return scratch(name);
}

struct Counting : data::Dataset {
  std::int64_t size() const override { return 5; }
  data::Example get(std::int64_t index) const override {
    return {.input = scalar(index), .target = scalar(-index)};
  }
};

void use_datasets() {
  const std::vector<std::int64_t> some = {1, 3};
  const data::SharedDataset shared = std::make_shared<Counting>();
  const data::Batch batch = shared->get_batch(some);
  CHECK((*shared).size() == 5 && totals(shared->get(2).input, 2) &&
        totals(batch.input - batch.target, 8));
  const data::TensorDataset rows(batch.input, batch.target);
  CHECK(rows.size() == 2 && totals(rows.get(1).input, 3) &&
        totals(rows.get_batch(std::span(some).first(1)).input, 3));
  const data::Subset subset(Counting(), some);
  CHECK(subset.size() == 2 && totals(subset.get(1).input, 3) &&
        totals(subset.get_batch(std::span(some).first(1)).input, 3));
  const data::Split split = data::random_split(5, 0.4, 1);
  CHECK(split.train.size() == 3 && split.test.size() == 2 &&
        data::permutation(5, 1, 2).size() == 5);

  const data::Loader loader(
      shared, data::LoaderOptions{
                  .batch = 2, .shuffle = false, .seed = 1, .drop_last = true, .prefetch = 0});
  CHECK(loader.size() == 2 && loader.dataset().size() == 5 && loader.options().batch == 2);
  CHECK(totals(loader.next().input, 1) && totals(loader.next(ProcessGroup()).input, 5));
  CHECK(loader.position() == data::LoaderPosition{.epoch = 1, .batch = 0});
  loader.seek({0, 1});
  static_assert(std::same_as<decltype(loader.begin()), data::Loader::Iterator>);
  for (const auto& [input, target] : loader) CHECK(totals(input, 5));
}

void use_samples() {
  static_assert(data::kOneHotBlocks.size() == 8 && data::kOneHotCount == 74 &&
                data::kOutcomeCount == 12);
  const data::LocalSample sample{.features = std::vector<float>(data::kFeatureCount, 1000),
                                 .labels = std::vector<float>(data::kLabelCount, 0.5)};
  const std::vector pair = {sample, sample};
  CHECK(totals(data::scale_features(data::to_input_tensor(sample)), 74'022) &&
        is_shaped(data::to_input_tensor(pair), {2, 96}));
  const Tensor target = data::to_target_tensor(sample);
  CHECK(totals(data::to_target_tensor(pair), 20) &&
        totals(data::outcome_accuracy(target, target), 1));
  CHECK(totals(data::sample_loss(0 * target, target), 6 * std::log(12.0)));

  std::string line;
  for (const auto& part : {sample.features, sample.labels}) {
    for (const float number : part) line += (line.empty() ? "" : ",") + printed(number);
  }
  const std::filesystem::path path = file_of("samples.csv", line + '\n');
  CHECK(data::read_samples(path)[0] == sample && data::read_bytes(path) == line + '\n');
  const data::SampleSet set =
      data::read_sample_set(path, data::SampleOptions{.table = {},
                                                      .label_file = "",
                                                      .label_table = "",
                                                      .key = "id",
                                                      .feature_columns = {"1..96"},
                                                      .label_columns = {"97..116"},
                                                      .with_labels = true});
  CHECK(set.samples[0] == sample &&
        set.features_without_labels + set.labels_without_features == 0 && set.notices.empty());
}

void use_tables() {
  data::Table own({"a"}, "row ");
  own.add_row({"1,5"});
  own.decimal_mark = ',';
  CHECK(own.number(0, 0) == 1.5 && own.try_number(0, 0) &&
        own.place(0, 0) == "row 1: column \"a\"");

  const data::TableOptions reading{
      .separator = ';', .header = true, .decimal_mark = '.', .missing_markers = {"-"}, .table = ""};
  const data::Table table =
      data::read_table(file_of("table.csv", "x;y;z\n1;p;-\n3;q;7\n1;p;7\n3;q;7\n"), reading);
  CHECK(table.rows() == 4 && table.has_names() && table.names()[1] == "y" &&
        table.cell(1, 1) == "q");
  CHECK(table.find("z") == table.position_of("3") && table.is_missing(0, 2) &&
        totals(table.numbers("x"), 8));
  CHECK(table.missing_markers.size() == 1 && table.notices.empty());

  const data::EncodingOptions options{.target = "y",
                                      .task = data::Task::kClassification,
                                      .ignore = {"z"},
                                      .numeric = {"x"},
                                      .categorical = {},
                                      .max_categories = 9};
  CHECK(data::split_rows(table, options, 0.25, 1).test.size() == 1);
  const std::vector<std::int64_t> rows = {0, 1};
  data::save_encoding(data::fit_encoding(table, rows, options), scratch("encoding.json"));
  const auto encoding =
      std::get<data::TableEncoding>(data::load_encoding(scratch("encoding.json")));
  CHECK(encoding.inputs() == 1 && encoding.has_names && encoding.decimal_mark == '.' &&
        encoding.missing_markers.size() == 1);
  CHECK(encoding.target.outputs() == 2 && encoding.target.labels[1] == "q");
  const data::ColumnEncoding& x = encoding.columns[0];
  CHECK(x.name == "x" && x.scaling.mean == 2 && x.categories.empty() && !x.has_other &&
        x.inputs() == 1);
  using Kind = data::ColumnEncoding::Kind;
  CHECK(std::set{x.kind, Kind::kNumeric, Kind::kCategorical, Kind::kTarget, Kind::kIgnored,
                 Kind::kIdentifier, Kind::kConstant}
            .size() == 6);
  CHECK(totals(data::to_dataset(encoding, table, rows)->get(1).target, 1));
  CHECK(totals(
      data::encode(encoding, data::read_table_like(encoding, file_of("new.csv", "x,z\n5,0\n"))),
      3));
}

void use_arrays() {
  save_npy(full({1, 2}, 5.0), scratch("array.npy"));
  const data::TargetEncoding target{.task = data::Task::kRegression, .scaling = {}};
  const data::ArrayEncoding encoding{
      .shape = {2}, .scalings = {data::Scaling{.mean = 1, .deviation = 2}}, .target = target};
  CHECK(totals(data::encode(encoding, data::read_array(scratch("array.npy"))), 4));
  CHECK(std::holds_alternative<data::SampleEncoding>(data::Encoding()));
}

}  // namespace

void use_data_names() {
  use_datasets();
  use_samples();
  use_tables();
  use_arrays();
}

}  // namespace reel::api
