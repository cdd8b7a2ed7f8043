#include <fstream>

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
  const data::Batch batch = Counting().get_batch(some);
  CHECK(totals(batch.input - batch.target, 8));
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
      Counting(), {.batch = 2, .shuffle = false, .seed = 1, .drop_last = true, .prefetch = 0});
  CHECK(loader.size() == 2 && totals(loader.clone().next().input, 1));
  CHECK(loader.dataset().size() == 5 && loader.options().batch == 2);
  CHECK(totals(loader.next().input, 1) && totals(loader.next(ProcessGroup()).input, 5));
  CHECK(loader.position().epoch == 1 && loader.position().batch == 0);
  loader.seek({0, 1});
  for (const auto& [input, target] : loader) CHECK(totals(input, 5));
}

void use_samples() {
  const data::LocalSample sample{.features = std::vector<float>(96, 1000),
                                 .labels = std::vector<float>(20, 0.5)};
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
  CHECK(data::read_sample_set(path, {.key = "id"}).samples[0] == sample);
}

void use_tables() {
  const data::TableOptions reading{.separator = ';',
                                   .header = true,
                                   .decimal_mark = '.',
                                   .missing_markers = {"-"},
                                   .table = "",
                                   .encoding = "cp1252",
                                   .quotes = true,
                                   .date_order = data::DateOrder::kDayFirst,
                                   .default_missing = false,
                                   .on_notice = [](const std::string&) {}};
  const data::Table table =
      data::read_table(file_of("table.csv", "x;y;z\n1;p;-\n3;q;7\n1;p;7\n3;q;7\n"), reading);
  CHECK(table.rows() == 4 && table.names()[1] == "y" && table.cell(1, 1) == "q");
  CHECK(totals(table.numbers("x"), 8) && totals(isnan(table.numbers("z")), 1));
  CHECK(table.has_names() && table.number(1, 0) == 3 && table.notices.empty() &&
        data::Table({"a"}).rows() == 0);
  CHECK(table.decimal_mark == '.' && table.date_order && table.missing_markers.size() == 1 &&
        !table.default_missing);

  const data::EncodingOptions options{.target = "y",
                                      .task = data::Task::kClassification,
                                      .ignore = {"z"},
                                      .numeric = {"x"},
                                      .categorical = {},
                                      .max_categories = 9,
                                      .on_notice = reading.on_notice};
  CHECK(data::split_rows(table, options, 0.25, 1).test.size() == 1);
  const std::vector<std::int64_t> rows = {0, 1};
  data::save_encoding(data::fit_encoding(table, rows, options), scratch("encoding.json"));
  const auto encoding =
      std::get<data::TableEncoding>(data::load_encoding(scratch("encoding.json")));
  CHECK(encoding.inputs() == 1 && encoding.target.outputs() == 2);
  CHECK(encoding.columns[2].kind != data::ColumnEncoding::Kind::kIdentifier);
  CHECK(totals(data::to_dataset(encoding, table, rows)->get(1).target, 1));
  CHECK(totals(
      data::encode(encoding, data::read_table_like(encoding, file_of("new.csv", "x,z\n5,0\n"))),
      3));
}

void use_arrays() {
  save_npy(full({1, 2}, 5.0), scratch("array.npy"));
  const data::ArrayEncoding encoding{
      .shape = {2}, .scalings = {{.mean = 1, .deviation = 2}}, .target = {}};
  CHECK(totals(data::encode(encoding, data::read_array(scratch("array.npy"))), 4));
}

}  // namespace

void use_data_names() {
  use_datasets();
  use_samples();
  use_tables();
  use_arrays();
}

}  // namespace reel::api
