// What a table's columns become, which rows are held out, and how later tables are read.

#include <set>

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include "tests/support.h"

namespace reel::data {
namespace {

using absl::StrCat;
using absl::StrFormat;
using Kind = ColumnEncoding::Kind;
using Strings = std::vector<std::string>;
using Row = std::function<std::string(int i)>;

// A number from 0 to 10 in hundredths, with no plain relation to `i`.
double noise(int i) { return (i * i * 31 + i * 577) % 997 / 100.0; }

Table table_of(const std::string& header, const Row& row, int rows = 60,
               const TableOptions& options = {.header = true}) {
  std::string text = header + '\n';
  for (int i = 0; i < rows; ++i) text += row(i) + '\n';
  return read_table(write_text("data.csv", text), options);
}

TableEncoding fit(const Table& table, EncodingOptions options = {}) {
  options.target = "y";
  return fit_encoding(table, split_rows(table, options, 0.2).train, options);
}

// What a first column of these cells becomes, beside one of measurements.
ColumnEncoding first_column(const std::string& name, const Row& cell) {
  const Row row = [&](int i) { return StrCat(cell(i), "\t", noise(i), "\t", i % 2); };
  return fit(table_of(name + "\tx\ty", row)).columns[0];
}

Tensor encode_later(const TableEncoding& encoding, const std::string& text,
                    const TableOptions& options = {}) {
  return encode(encoding, read_table_like(encoding, write_text("later.csv", text), options));
}

// The quantities that a model would get for a table of one input, without their scaling.
testing::AssertionResult reads_as(const TableEncoding& encoding, const std::string& text,
                                  const std::vector<double>& expected,
                                  const TableOptions& options = {}) {
  const Scaling scaling = encoding.columns[0].scaling;
  const Tensor inputs = select(encode_later(encoding, text, options), 1, 0);
  return near(cast(inputs, DType::kF64) * scaling.deviation + scaling.mean, expected, 1e-4);
}

TEST(Columns, ARowIndexIsNoInput) {
  const Row sampled = [](int i) { return StrCat(i * 37 % 61 * 9); };
  for (const char* name : {"", "Unnamed: 0", "index", "id"})
    EXPECT_EQ(first_column(name, sampled).kind, Kind::kIdentifier) << name;
  EXPECT_EQ(first_column("", [](int i) { return StrCat(i % 30); }).kind, Kind::kIdentifier);
  EXPECT_EQ(first_column("row", [](int i) { return StrCat(70'001 + i); }).kind, Kind::kIdentifier);

  EXPECT_EQ(first_column("area", sampled).kind, Kind::kNumeric);
  EXPECT_EQ(first_column("year", [](int i) { return StrCat(1950 + i); }).kind, Kind::kNumeric);
  EXPECT_EQ(first_column("pipe_id", [](int i) { return StrCat(i % 45 * 7); }).kind, Kind::kNumeric);
}

TEST(Columns, DatesTimesAndAmountsAreQuantities) {
  const auto day =
      first_column("a", [](int i) { return StrFormat("1970-01-%02d", 1 + i % 2 * 10); });
  EXPECT_EQ(day.notation.value_or(Notation()).kind, Notation::Kind::kDate);
  EXPECT_NEAR(day.scaling.mean, 5, 1);
  const auto time = first_column("a", [](int i) { return StrFormat("01:%02d", i); });
  EXPECT_NEAR(time.scaling.mean, 5400, 300);
  const auto mass = first_column("a", [](int i) { return StrCat(i, " kg"); });
  EXPECT_EQ(mass.notation.value_or(Notation()).unit, "kg");
  EXPECT_NEAR(mass.scaling.mean, 30, 5);

  EXPECT_ERROR(first_column("a", [](int i) { return StrCat(i, i % 3 == 0 ? " g" : " kg"); }), kFile,
               "column \"a\"", "unit", "--categorical");
  EXPECT_ERROR(first_column("a", [](int i) { return StrCat(i % 25, ",5"); }), kFile, "--decimal");
  EXPECT_ERROR(first_column("a", [](int i) { return StrCat("1/", 1 + i % 12, "/2020"); }), kFile,
               "--dates");
}

TEST(Columns, CodesAreCategories) {
  const std::vector<Row> codes = {
      [](int i) { return StrFormat("%05d", i % 25 * 431); },
      [](int i) { return StrFormat("%d%c", 1 + i % 14, 'A' + i / 14 % 2); },
      [](int i) { return StrCat("Room ", i % 25); },
      [](int i) { return StrCat("1.2.", 10 + i % 3); },
      [](int i) { return StrCat(1 + i % 4, Strings{"st", "nd", "rd", "th"}[i % 4]); }};
  for (const Row& code : codes)
    EXPECT_EQ(first_column("a", code).kind, Kind::kCategorical) << code(1);
  const Row area = [](int i) { return StrFormat("%g,%03d", noise(i), i % 30); };
  EXPECT_EQ(fit(table_of("x,y", area)).target.labels.at(7), "007");
}

TEST(Columns, CodesThatDifferAsTextStayApart) {
  const auto labels = [](const Strings& codes) {
    return fit(table_of("x,y", [&](int i) { return StrCat(noise(i), ",", codes[i % 3]); }))
        .target.labels;
  };
  EXPECT_EQ(labels({"250", "250.0", "V25"}), Strings({"V25", "250", "250.0"}));
  EXPECT_EQ(labels({"7", "07", "8"}), Strings({"07", "7", "8"}));
  EXPECT_EQ(labels({"250", "250.0", "251"}), Strings({"250", "251"}));
}

TEST(Columns, OneThatIsConstantButForRoundingIsConstant) {
  const auto kind = [](const Strings& cells) {
    return first_column("a", [&](int i) { return cells[i % 2]; }).kind;
  };
  EXPECT_EQ(kind({"0.3", "0.30000000000000004"}), Kind::kConstant);
  EXPECT_EQ(kind({"0.3", "0.30000001192092896"}), Kind::kConstant);
  EXPECT_EQ(kind({"0", "5.551115123125783e-17"}), Kind::kConstant);
  EXPECT_EQ(kind({"1.6e-19", "3.2e-19"}), Kind::kNumeric);
  EXPECT_EQ(kind({"1700000000", "1700000001"}), Kind::kNumeric);
  EXPECT_EQ(kind({"0.3", "0.30001"}), Kind::kNumeric);
}

TEST(Columns, AClassNamedNaIsKeptOrAskedAbout) {
  const auto regions = [](const Strings& codes, TableOptions options = {}) {
    const Row row = [&](int i) { return StrCat(noise(i), ",", codes[i % 3]); };
    options.header = true;
    return fit(table_of("x,y", row, 60, options)).target.labels;
  };
  const Strings all = {"EU", "NA", "SA"};
  EXPECT_EQ(regions({"\"EU\"", "\"NA\"", "\"SA\""}), all);
  EXPECT_EQ(regions({"\"EU\"", "NA", "\"SA\""}), Strings({"EU", "SA"}));
  EXPECT_ERROR(regions(all), kFile, "data.csv:3: ", "--no-default-missing");
  EXPECT_EQ(regions(all, {.default_missing = false}), all);
  EXPECT_EQ(regions(all, {.missing_markers = {"NA"}}), Strings({"EU", "SA"}));
}

TEST(Columns, WhatIsDroppedOrLooksAlikeGetsANotice) {
  const auto notices = [](const std::string& label, const std::string& other) {
    Table table({"same", "x", "y"});
    for (int i = 0; i < 20; ++i)
      table.add_row({"1", StrCat(noise(i)), i == 0 ? "" : i % 2 ? label : other});
    std::string all;
    fit(table, {.on_notice = [&](const std::string& notice) { all += notice; }});
    return all;
  };
  EXPECT_TRUE(absl::StrContains(notices("a", "b"), "dropped column \"same\" as constant"));
  EXPECT_TRUE(absl::StrContains(notices("a", "b"), "left out 1 of 20 rows"));
  for (const char* twin : {"Café", "café.", "cafe\u0301", "ｃａｆé"})
    EXPECT_TRUE(absl::StrContains(notices("café", twin), "count as two values")) << twin;
  for (const char* other : {"cafe", "cafè", "cafés"})
    EXPECT_FALSE(absl::StrContains(notices("café", other), "count as two values")) << other;
}

TEST(Holdout, CopiesOfARowStayOnOneSide) {
  const Row copied = [](int i) {
    return StrCat(i, ",", i % 40 % 7, ",", i % 40 * 3, ",c", i % 40 % 11, ",", i % 2);
  };
  const Row measured = [](int i) { return StrCat(noise(i % 40), ",", i % 2); };
  for (const Table& table : {table_of(",a,b,c,y", copied, 200), table_of("x,y", measured, 200)}) {
    const auto [train, test] = split_rows(table, {.target = "y"}, 0.2);
    EXPECT_EQ(test.size(), 40);
    std::set<std::int64_t> originals;
    for (const std::int64_t row : test) originals.insert(row % 40);
    EXPECT_EQ(originals.size(), 8);
  }
}

TEST(Holdout, TheFewCombinationsOfACoarseTableAreNoCopies) {
  const Row crossed = [](int i) { return StrCat(i % 5, ",c", i / 5 % 12, ",", i % 60 % 7); };
  const Row nested = [](int i) { return StrCat("t", i % 15, ",s", i % 15, ",", i % 3); };
  for (const Row& row : {crossed, nested})
    EXPECT_EQ(split_rows(table_of("a,b,y", row, 600), {.target = "y"}, 0.2).test,
              random_split(600, 0.2).test);
}

TEST(Holdout, WhatATableBecomesDoesNotDependOnIt) {
  // One row makes the 21st value, the only other value, and the only date with a day past 12.
  const std::vector<Row> rows = {
      [](int i) { return StrCat(noise(i), ",", i == 0 ? 40 : i % 20); },
      [](int i) { return StrCat(noise(i), ",", i == 0 ? 1.5 : 0.5); },
      [](int i) { return StrCat(i == 0 ? 13 : 1 + i % 12, "/1/", 1980 + i, ",", noise(i)); }};
  for (const Row& row : rows) {
    const Table table = table_of("x,y", row);
    for (int seed = 0; seed < 20; ++seed) {
      const auto [train, test] = split_rows(table, {.target = "y"}, 0.2, seed);
      const TableEncoding encoding = fit_encoding(table, train, {.target = "y"});
      EXPECT_EQ(encoding.target.task, Task::kRegression);
      EXPECT_EQ(to_dataset(encoding, table, test)->size(), std::ssize(test));
    }
  }
}

// Fitted to one column, whose cells are the row's number between `before` and `unit`.
TableEncoding trained_on(const std::string& before, const std::string& unit = "") {
  return fit(table_of("x;y", [&](int i) { return StrCat(before, i, unit, ";", i % 2); }));
}

TEST(LaterTable, EachRecordIsARow) {
  const TableEncoding one = trained_on("1.");
  const double mean = one.columns[0].scaling.mean;
  EXPECT_TRUE(reads_as(one, "x\n1.5\n\n9.5\n", {1.5, mean, 9.5}));
  EXPECT_TRUE(reads_as(one, "\nx\n\n1.5\n\"\"\n\n\n", {mean, 1.5, mean}));
  EXPECT_TRUE(reads_as(one, "x,z\n1.5,a\n,\n\n9.5,b\n,\n", {1.5, mean, 9.5, mean}));
  EXPECT_TRUE(reads_as(one, "z,x\na,1\nb,2\nc,4\nTotal,7\n", {1, 2, 4, 7}));
  EXPECT_TRUE(reads_as(one, "\"x\"\n\"1\" 1.5\n\"2\" 2.5\n", {1.5, 2.5}));
  EXPECT_TRUE(reads_as(trained_on("1,"), "x\n1,5\n2,25\n", {1.5, 2.25}));

  const TableEncoding words =
      fit(table_of("colour,y", [](int i) { return StrCat("c", i % 3, ",", noise(i)); }));
  EXPECT_EQ(encode_later(words, "c1\nc2\n").size(0), 2);
  EXPECT_EQ(encode_later(words, "colour,note\nc1,a\nc2,b\n").size(0), 2);
  const std::string from_r = "\"x\" \"y\"\n\"1\" 2.5 0\n\"2\" 4.5 1\n\"3\" 1.5 1\n\"4\" 7.5 0\n";
  const Table named = read_table(write_text("r.txt", from_r));
  EXPECT_TRUE(matches(encode_later(fit(named), from_r), encode(fit(named), named)));
  EXPECT_ERROR(encode_later(words, "color\nc1\nc2\n"), kFile, "--header");
}

TEST(LaterTable, AColumnWhoseFormHasChangedIsNamed) {
  const TableEncoding points = trained_on("1.");
  EXPECT_ERROR(encode_later(points, "x\n7.5%\n"), kFile, "later.csv:2: column \"x\"", "\"%\"");
  EXPECT_ERROR(encode_later(trained_on("", "%"), "x\n7.5\n"), kFile, "column \"x\"", "no unit");
  EXPECT_ERROR(encode_later(trained_on("", " kg"), "x\n7 lb\n"), kFile, "column \"x\"", "\"lb\"");
  EXPECT_ERROR(encode_later(points, "x,z\n,a\nNA,b\n"), kFile, "column \"x\"", "no value");
  EXPECT_ERROR(encode_later(points, "x;z\n7,5;a\n"), kFile, "column \"x\"", "--decimal");
  EXPECT_TRUE(reads_as(points, "x;z\n7,5;a\n", {7.5}, {.decimal_mark = ','}));
  EXPECT_TRUE(reads_as(points, "x;z\n2.125;a\n", {2.125}));
  EXPECT_TRUE(reads_as(trained_on("$"), "x\n7\n", {7}));

  const TableEncoding commas = trained_on("1,");
  for (const char* text : {"x,z\n2.125,a\n", "x;z\n2.125;a\n", "x\n2.5\n"})
    EXPECT_ERROR(encode_later(commas, text), kFile, "column \"x\"", "--decimal");
  EXPECT_TRUE(reads_as(commas, "x;z\n2,125;a\n", {2.125}));
  EXPECT_TRUE(reads_as(trained_on("1.000,"), "x;z\n1.002;a\n", {1002}));
}

TEST(LaterTable, DatesAndCodesAreReadAsInTraining) {
  const Row dated = [](int i) { return StrCat(1 + i % 28, "/3/1970,", noise(i)); };
  const TableEncoding dates = fit(table_of("x,y", dated));
  EXPECT_TRUE(reads_as(dates, "x\n01/02/1970\n1970-01-02\n", {31, 1}));
  EXPECT_ERROR(encode_later(dates, "x\n12/25/1970\n"), kFile, "column \"x\"", "--dates");

  const auto same_inputs = [](const Strings& codes, const std::string& later) {
    const Row row = [&](int i) { return StrCat(codes[i % 2], ",", noise(i)); };
    const TableEncoding encoding = fit(table_of("x,y", row));
    const Tensor inputs = encode_later(encoding, "x\n" + later);
    return sum(inputs).item<float>() == 1 &&
           matches(inputs, encode_later(encoding, "x\n" + codes[0]));
  };
  EXPECT_TRUE(same_inputs({"\"NA\"", "\"EU\""}, "NA"));
  EXPECT_TRUE(same_inputs({"00501", "10001"}, "501"));
  EXPECT_TRUE(same_inputs({"true", "false"}, "TRUE"));
  EXPECT_TRUE(same_inputs({"3", "many"}, "3.0"));
}

TEST(StoredEncoding, OfVersion1ReadsCellsAsItDid) {
  const auto encoding = std::get<TableEncoding>(load_encoding(write_text("encoding.json", R"({
      "version": 1, "input": "table", "has_names": true, "decimal_mark": ",",
      "missing_markers": ["-9"], "target": {"task": "regression", "mean": 0, "deviation": 1},
      "columns": [
        {"name": "x", "kind": "numeric", "mean": 0, "deviation": 1, "has_other": true},
        {"name": "c", "kind": "categorical", "categories": ["", "250", "5 kg"], "has_other": false},
        {"name": "on", "kind": "identifier"}, {"name": "y", "kind": "target"}]})")));
  const std::string later = "x;c\n50%;\"NA\"\n007;250.0\n-9.0;5 kg\n-9;\"EU\"\n$0.25;-9\n";
  const std::vector<double> expected = {0.5,  0, 1, 0, 0,  //
                                        7,    0, 0, 1, 0,  //
                                        -9,   0, 0, 0, 1,  //
                                        0,    1, 0, 0, 0,  //
                                        0.25, 0, 1, 0, 0};
  EXPECT_TRUE(near(encode_later(encoding, later), expected));
  EXPECT_TRUE(reads_as(encoding, "x;c\n1.250;250\n", {1250}));
  save_encoding(encoding, temp_path("again.json"));
  EXPECT_TRUE(
      near(encode_later(std::get<TableEncoding>(load_encoding(temp_path("again.json"))), later),
           expected));
}

TEST(StoredEncoding, OfVersion2StillOpens) {
  const std::filesystem::path folder = "tests/golden/version_2";
  const auto encoding = std::get<TableEncoding>(load_encoding(folder / "encoding.json"));
  const Table table = read_table_like(encoding, folder / "table.csv");
  // The day, the time, the mass and its absence, the share, two zips and two regions.
  EXPECT_TRUE(near(encode(encoding, table),
                   {1.1, -1, 1.75, 0, -1, 1, 0, 0, 1,  //
                    -0.8, 1, 0, 1, 1, 0, 1, 1, 0},
                   1e-6));
  EXPECT_TRUE(
      near(to_dataset(encoding, table, std::vector<std::int64_t>{1})->get(0).target, {0.5}));
  save_encoding(encoding, temp_path("again.json"));
  EXPECT_TRUE(
      matches(encode(std::get<TableEncoding>(load_encoding(temp_path("again.json"))), table),
              encode(encoding, table)));
}

}  // namespace
}  // namespace reel::data
