// From tables and arrays to a model's numbers.

#include <cmath>
#include <numeric>

#include "reel/training/tables/encoding_steps.h"
#include "tests/training/files.h"

namespace reel::data {
namespace {

using namespace internal;
using Kind = ColumnEncoding::Kind;
using Strings = std::vector<std::string>;

Table read(const std::string& text, bool header = true) {
  return read_table(write_text("data.csv", text), {.header = header});
}

std::vector<std::int64_t> first(std::int64_t count) {
  return arange(count, DType::kI64).to_vector<std::int64_t>();
}

// A column "y" of these cells, beside one to learn from.
Table targets(const Strings& cells) {
  Table table({"x", "y"});
  for (const std::string& cell : cells) table.add_row({std::to_string(table.rows() % 2), cell});
  return table;
}

class Fitted : public testing::Test {
 protected:
  // The last row is not among those that it is fitted on.
  Table table_ =
      read("size,colour,y\n1,red,no\n3,red,yes\n?,blue,no\n1,blue,no\n3,pink,yes\n50,grey,no\n");
  TableEncoding encoding_ = fit_encoding(table_, first(5), {.target = "y"});
};

TEST_F(Fitted, StandardisesNumbersAndOneHotEncodesTextByTheTrainingRowsAlone) {
  // size, its absence, blue, red, and any other colour.
  EXPECT_TRUE(near(encode(encoding_, table_), {-1, 0, 0, 1, 0,  //
                                               1,  0, 0, 1, 0,  //
                                               0,  1, 1, 0, 0,  //
                                               -1, 0, 1, 0, 0,  //
                                               1,  0, 0, 0, 1,  //
                                               48, 0, 0, 0, 1}));
  const Strings notices = read_table_like(encoding_, temp_path("data.csv")).notices;
  ASSERT_EQ(notices.size(), 1);
  EXPECT_TRUE(notices[0].ends_with(R"(:6: column "colour": "pink" was rare or absent in training, )"
                                   "so it counts as unknown (2 of 6 rows are like this)"));
  EXPECT_EQ(encoding_.target.labels, Strings({"no", "yes"}));
  EXPECT_TRUE(near(encode_target(encoding_.target, table_, 2, first(3)), {0, 1, 0}));
}

TEST_F(Fitted, FindsColumnsByNameOrElseByPosition) {
  for (const Table& table :
       {read("Colour,extra,size\nred,7,3\n"), read("3,red\n", /*header=*/false),
        read("3,red,no\n", /*header=*/false)})
    EXPECT_TRUE(near(encode(encoding_, table), {1, 0, 0, 1, 0}));
  EXPECT_ERROR(encode(encoding_, read("size,y\n1,no\n")), kFile, "lacks", "\"colour\"");
  EXPECT_ERROR(encode(encoding_, read("1,2,3,4\n", /*header=*/false)), kFile, "4 columns");
  EXPECT_ERROR(encode(encoding_, read("size,colour\nbig,red\n")), kFile,
               "data.csv:2: column \"size\": \"big\"");
}

TEST_F(Fitted, NamesALabelThatTrainingNeverSaw) {
  EXPECT_ERROR(encode_target(encoding_.target, read("x,y\n1,no\n1,yes.\n"), 1, first(2)), kFile,
               "data.csv:3: column \"y\"", "\"yes.\"", "full stop");
}

TEST_F(Fitted, IsTheSameThroughAFile) {
  const auto path = temp_path("encoding.json");
  save_encoding(encoding_, path);
  const auto loaded = std::get<TableEncoding>(load_encoding(path));
  EXPECT_TRUE(matches(encode(loaded, table_), encode(encoding_, table_)));
  EXPECT_EQ(loaded.target.labels, encoding_.target.labels);
  write_text("encoding.json", replaced(read_text(path), "\"version\": 2", "\"version\": 3"));
  EXPECT_ERROR(load_encoding(path), kFile, "encoding.json: ", "version 3 is newer");
}

TEST(Columns, YearsAndDatesAreKeptAndStrayWordsAreNamed) {
  Table table({"year", "day", "price", "y"});
  Table line({"x", "y"});
  const Strings strays = {"#DIV/0!", "#VALUE!", "TBD"};
  for (int i = 0; i < 36; ++i) {
    table.add_row({std::to_string(1980 + i), "2024-03-" + std::to_string(10 + i / 3),
                   i < 6 ? strays[i % 3] : std::to_string(i * i), i % 2 == 0 ? "a" : "b"});
    line.add_row({std::to_string(i), std::to_string(2 * i + 1)});
  }
  EXPECT_ERROR(fit_encoding(table, first(36), {.target = "y"}), kFile, "#DIV/0!", "--missing");
  const TableEncoding encoding =
      fit_encoding(table, first(36), {.target = "y", .ignore = {"price"}});
  EXPECT_EQ(encoding.columns[0].kind, Kind::kNumeric);
  EXPECT_EQ(encoding.columns[1].kind, Kind::kNumeric);
  EXPECT_EQ(fit_encoding(line, first(36), {.target = "y"}).columns[0].kind, Kind::kNumeric);
}

TEST(Columns, TheDecimalMarkIsSavedWithThem) {
  const auto path = temp_path("encoding.json");
  save_encoding(fit_encoding(read("x;y\n1,5;a\n2,5;b\n"), first(2), {.target = "y"}), path);
  EXPECT_EQ(std::get<TableEncoding>(load_encoding(path)).decimal_mark, ',');
}

TEST(Columns, ThoseLikeIdentifiersAreDroppedUnlessAskedFor) {
  Table table({"row", "user_id", "name", "same", "price", "zip", "y"});
  for (int i = 0; i < 30; ++i) {
    table.add_row({std::to_string(i), std::to_string(i * i), "n" + std::to_string(i), "1",
                   std::to_string(i * i), std::to_string(i % 5), i % 2 == 0 ? "a" : "b"});
  }
  const auto kinds = [&](const EncodingOptions& options) {
    std::vector<Kind> found;
    for (const ColumnEncoding& column : fit_encoding(table, first(30), options).columns)
      found.push_back(column.kind);
    return found;
  };
  using enum ColumnEncoding::Kind;
  EXPECT_EQ(kinds({.target = "7"}), std::vector({kIdentifier, kIdentifier, kIdentifier, kConstant,
                                                 kNumeric, kNumeric, kTarget}));
  EXPECT_EQ(kinds({.target = "y", .ignore = {"price"}, .numeric = {"row"}, .categorical = {"zip"}}),
            std::vector(
                {kNumeric, kIdentifier, kIdentifier, kConstant, kIgnored, kCategorical, kTarget}));
  const TableEncoding capped =
      fit_encoding(table, first(30), {.target = "y", .categorical = {"zip"}, .max_categories = 2});
  EXPECT_EQ(capped.columns[5].inputs(), 3);
  EXPECT_ERROR(kinds({.target = "y", .ignore = {"price", "zip"}}), kFile,
               "no column to learn from");
}

TEST(Target, DecidesTheTaskUnlessThatIsGiven) {
  const auto fit = [](const Strings& cells, std::optional<Task> task = {}) {
    const Table table = targets(cells);
    return fit_target(table, find_roles(table, {.target = "y", .task = task}), first(table.rows()));
  };
  EXPECT_EQ(fit({"10", "9", "9.0", "10"}).labels, Strings({"9", "10"}));
  EXPECT_EQ(fit({"1", "5", "9", "14"}).task, Task::kRegression);
  EXPECT_EQ(fit({"0.5", "1.5"}, Task::kClassification).labels, Strings({"0.5", "1.5"}));
  const TargetEncoding numbers = fit({"10", "14", "10", "14"}, Task::kRegression);
  EXPECT_TRUE(near(encode_target(numbers, targets({"18"}), 1, first(1)), {3}));
  EXPECT_ERROR(fit({"a", "a"}), kFile, "only the value \"a\"");

  Strings many(kMaxClasses + 1);
  for (std::size_t i = 0; i < many.size(); ++i) many[i] = "c" + std::to_string(i);
  EXPECT_ERROR(fit(many), kFile, "1001", "1000 classes");
}

TEST(Target, ASplitSkipsMissingOnesAndKeepsEveryClassInTraining) {
  const Table table = targets({"a", "b", "NA", "a", "b", "rare", "a", "b", "a", "b"});
  for (int seed = 0; seed < 20; ++seed) {
    const auto [train, test] = split_rows(table, {.target = "y"}, 0.4, seed);
    EXPECT_EQ(train.size() + test.size(), 9);
    EXPECT_EQ(std::ranges::count(train, 5), 1);
  }
}

TEST(Arrays, IdxAndNpyReadTheSameGzippedOrNot) {
  const Tensor array = cast(reshape(arange(600) % 256, {2, 300}), DType::kU8);
  save_npy(array, temp_path("array.npy"));
  for (const std::string& bytes : {idx_bytes(array), read_text(temp_path("array.npy"))}) {
    EXPECT_TRUE(matches(read_array(write_text("array", bytes)), array));
    EXPECT_TRUE(matches(read_array(write_text("array", gzipped(bytes))), array));
    EXPECT_ERROR(read_array(write_text("array", bytes.substr(0, 500))), kFile, "array: ");
    EXPECT_ERROR(read_array(write_text("array", bytes + "more")), kFile, "array: ");
  }
}

TEST(Arrays, IdxIsBigEndianAndItsHeaderIsChecked) {
  using namespace std::string_literals;
  const auto read_idx = [](const std::string& bytes) {
    return read_array(write_text("array", bytes));
  };
  EXPECT_TRUE(near(read_idx("\0\0\x0B\1\0\0\0\2\x01\x02\xFF\xFE"s), {258, -2}));
  EXPECT_TRUE(near(read_idx("\0\0\x0D\1\0\0\0\1\x3F\xC0\0\0"s), {1.5}));
  EXPECT_ERROR(read_idx("\0\0\x08\3\0\0"s), kFile, "cut short");
  EXPECT_ERROR(read_idx("\0\0\x08\3"s + std::string(12, '\xFF')), kFile, "array: ");
  EXPECT_ERROR(read_idx("a,b\n"), kFile, "expected a .npy or IDX file");
}

TEST(Arrays, AreStandardisedAndImagesGetTheirChannelsFirst) {
  const Tensor matrix = tensor<float>({1, 10, 3, 30, 5, 0}, {3, 2});
  EXPECT_TRUE(
      near(encode(fit_array_encoding(matrix, first(2), {}), matrix), {-1, -1, 1, 1, 3, -2}));
  const auto shape_of = [](const Shape& shape) {
    const Tensor images = rand(shape);
    return encode(fit_array_encoding(images, first(2), {}), images).shape();
  };
  EXPECT_EQ(shape_of({2, 6, 5}), Shape({2, 1, 6, 5}));
  EXPECT_EQ(shape_of({2, 6, 5, 3}), Shape({2, 3, 6, 5}));
  EXPECT_EQ(shape_of({2, 3, 6, 5}), Shape({2, 3, 6, 5}));
  EXPECT_ERROR(fit_array_encoding(tensor<float>({1, kNan}, {1, 2}), first(1), {}), kFile, "[0,1]");
  EXPECT_EQ(label_table(eye(3), "y").cell(2, 0), "2");
}

}  // namespace
}  // namespace reel::data
