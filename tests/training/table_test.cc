// Reading CSV and SQLite tables.

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "reel/training/data/table_details.h"
#include "tests/training/files.h"

namespace reel::data {
namespace {

constexpr const char* kClean =
    "age,town,score\n31,Oslo,1.5\n47,Rome,2.25\n52,Oslo,-3\n28,Rome,40\n";
constexpr const char* kBody = "31|Oslo|1.5 47|Rome|2.25 52|Oslo|-3 28|Rome|40";

Table read(const std::string& text, const TableOptions& options = {},
           const internal::TableHints& hints = {}) {
  return read_hinted_table(write_text("data.csv", text), options, hints);
}

std::string with(const std::string& from, const std::string& to, const std::string& text = kClean) {
  return absl::StrReplaceAll(text, {{from, to}});
}

// Numbers are shown by value.
std::string body(const Table& table) {
  std::vector<std::string> rows;
  for (std::int64_t row = 0; row < table.rows(); ++row) {
    std::vector<std::string> cells;
    for (std::size_t i = 0; i < internal::filled_columns(table); ++i) {
      const std::optional<double> number = table.try_number(row, i);
      cells.push_back(number ? absl::StrCat(*number) : std::string(table.cell(row, i)));
    }
    rows.push_back(absl::StrJoin(cells, "|"));
  }
  return absl::StrJoin(rows, " ");
}

TEST(Csv, ReadsTheSameHoweverItWasSaved) {
  const std::string clean = kClean;
  const std::string quoted = '"' + with("\n", "\"\n\"", with(",", "\",\"")) + '"';
  for (const std::string& text : {clean,
                                  with(",", ";"),
                                  with(",", "\t"),
                                  with(",", "|"),
                                  with(",", "  "),
                                  with(",", " , "),
                                  with(",", "\u00A0,\u00A0 "),
                                  with(".", ",", with(",", ";")),
                                  "\xEF\xBB\xBF" + clean,
                                  with("\n", "\r\n"),
                                  with("\n", "\r"),
                                  quoted,
                                  with(",", ", ", quoted),
                                  with("\n", "\n\n,,\n"),
                                  with("\n", ",\n"),
                                  "Survey of 2020\n\n" + clean,
                                  "Survey, by town\n" + clean,
                                  "Survey,,\n,,\n" + clean,
                                  "sep=;\n" + with(",", ";"),
                                  clean + "Total,,40.75\n",
                                  clean + "Sum:,,40.75\n",
                                  with("52,", "age,town,score\n52,"),
                                  clean.substr(0, clean.size() - 1),
                                  gzipped(clean)}) {
    const Table table = read(text);
    EXPECT_EQ(body(table), kBody) << text;
    EXPECT_EQ(table.position_of("score"), 2) << text;
  }
}

TEST(Csv, AKnownColumnFindsTheHeaderUnderATitleAsWideAsTheTable) {
  EXPECT_EQ(body(read(std::string("Survey,March,2020\n") + kClean, {}, {.column = "score"})),
            kBody);
}

TEST(Csv, SaysHowManyRowsOfEmptyCellsItSkipped) {
  const Table table = read(with("52,", ",,\n\n52,"));
  ASSERT_EQ(table.notices.size(), 1);
  EXPECT_TRUE(table.notices[0].ends_with("skipped 1 rows of empty cells"));
}

TEST(Csv, NeedsNoHeader) {
  for (const char* first_line : {"", "|1x3 Cross validator\n"}) {
    const Table table = read(with("age,town,score\n", first_line));
    EXPECT_EQ(body(table), kBody);
    EXPECT_FALSE(table.has_names());
    EXPECT_EQ(table.position_of("3"), 2);
  }
}

TEST(Csv, QuotedCellsHoldSeparatorsQuotesAndLineBreaks) {
  const Table table = read("n,text\n1,\"a,\"\"b\"\"\nc\"\nx,d\n2,e\n3,f\n", {.header = true});
  EXPECT_EQ(table.cell(0, 1), "a,\"b\"\nc");
  EXPECT_ERROR(table.number(1, 0), kFile, "data.csv:4: column \"n\": \"x\" is not a number");
}

TEST(Csv, NumbersMayBeWrittenAsSpreadsheetsShowThem) {
  EXPECT_EQ(body(read("a,b,c\n\"1,234.5\",$20,50%\n+1e3,-$3.5,.5\n")),
            "1234.5|20|0.5 1000|-3.5|0.5");
}

TEST(Csv, KnowsWhatIsMissing) {
  const Table table = read("a,b,c,d,e,f,g\n,NA,N/A,NaN,?,-999,None\n1,2,3,4,5,6,7\n1,2,3,4,5,6,7\n",
                           {.missing_markers = {"-999"}});
  for (int column = 0; column < 7; ++column) EXPECT_EQ(table.is_missing(0, column), column < 6);
}

TEST(Csv, AColumnOfNumbersBecomesATensor) {
  const Table table = read("a,b\n1.5,x\nNA,y\n-2,z\n");
  EXPECT_TRUE(matches(table.numbers("a"), floats({1.5, kNan, -2})));
  EXPECT_ERROR(table.numbers("b"), kFile, "data.csv:2", "\"b\"");
  EXPECT_ERROR(table.numbers("c"), kFile, "\"c\"");
}

TEST(Csv, WhatIsAmbiguousNamesTheFlagThatSettlesIt) {
  const std::string words = "red,small\nblue,large\ngreen,tiny\n";
  EXPECT_ERROR(read(words), kFile, "line 1", "--header or --no-header");
  EXPECT_EQ(read(words, {.header = true}).rows(), 2);
  EXPECT_EQ(read(words, {.header = false}).rows(), 3);

  const std::string commas = "a;b\n1,234;x\n5,678;x\n";
  EXPECT_ERROR(read(commas), kFile, "data.csv:2: column \"a\"", "--decimal");
  EXPECT_EQ(read(commas, {.decimal_mark = ','}).number(0, 0), 1.234);
  EXPECT_EQ(read(commas, {.decimal_mark = '.'}).number(0, 0), 1234);

  const std::string points = "a;b\n850;x\n1.250;x\n";
  EXPECT_ERROR(read(points), kFile, "data.csv:3: column \"a\"", "--decimal");
  EXPECT_EQ(read(points, {}, {.decimal_mark = ','}).number(1, 0), 1250);
  EXPECT_EQ(read(points + "0.5;x\n", {}, {.decimal_mark = ','}).number(1, 0), 1.25);

  const std::string both = "a,b;c\nd,e;f\n";
  EXPECT_ERROR(read(both), kFile, "--separator");
  EXPECT_EQ(body(read(both, {.separator = ';', .header = false})), "a,b|c d,e|f");
}

TEST(Csv, ErrorsGiveTheFileAndTheLine) {
  EXPECT_ERROR(read(with("52,Oslo,-3", "52,Oslo")), kFile, "data.csv:4: expected 3 cells", "2");
  EXPECT_ERROR(read(with("-3", "-3,7")), kFile, "data.csv:4: expected 3 cells", "4");
  EXPECT_ERROR(read(with("52,", "52,\"")), kFile, "data.csv:4: column 2: a quote is never closed");
  EXPECT_ERROR(read(with("Rome", "K\xF6ln")), kFile, "data.csv:3: ", "UTF-8");
  EXPECT_ERROR(read(""), kFile, "data.csv: ", "empty");
  EXPECT_ERROR(read("age,town\n"), kFile, "no rows");
  EXPECT_ERROR(read("PK\x03\x04..."), kFile, ".xlsx");
  EXPECT_ERROR(read(kClean).position_of("size"), kFile, "no column \"size\"", "\"age\", \"town\"");
}

TEST(Csv, RefusesWhatIsPastItsLimits) {
  EXPECT_ERROR(read(with("Rome", std::string(2 << 20, 'x'))), kFile, "data.csv:3: ", "longer than");
  std::string row = "1";
  for (std::size_t i = 1; i < internal::kMaxColumns; ++i) row += ",1";
  EXPECT_EQ(read(row + '\n' + row).names().size(), 10'000);
  EXPECT_ERROR(read(row + ",1\n" + row + ",1"), kFile, "data.csv:1: ", "10000");
}

TEST(Database, ReadsAsCsvDoesAndIsLeftAsItWas) {
  const auto path = write_database("file:a?b.db", R"(
      CREATE TABLE "x""; DROP TABLE y; --"(age INTEGER, "to""wn" TEXT, score REAL);
      INSERT INTO "x""; DROP TABLE y; --" VALUES
          (31, 'Oslo', 1.5), (47, ' Rome ', 2.25), (52, 'Oslo', -3), (28, 'Rome', 40);
      CREATE TABLE y(a, b);
      INSERT INTO y VALUES (NULL, 0.1 + 0.2))");
  const std::string before = read_text(path);
  const Table table = read_table(path, {.table = "x\"; DROP TABLE y; --"});
  EXPECT_EQ(body(table), kBody);
  EXPECT_EQ(table.position_of("to\"wn"), 1);
  const Table other = read_table(path, {.table = "y"});
  EXPECT_TRUE(other.is_missing(0, 0));
  EXPECT_EQ(other.number(0, 1), 0.1 + 0.2);

  EXPECT_ERROR(read_table(path), kFile, "several tables", "\"y\"", "--table");
  EXPECT_ERROR(read_table(path, {.table = "y; DROP TABLE y"}), kFile, "there is no table");
  EXPECT_EQ(read_text(path), before);
  EXPECT_ERROR(read(before.substr(0, 200)), kFile, "data.csv: ", "malformed");
  EXPECT_ERROR(read(gzipped(before)), kFile, "gunzip");
}

}  // namespace
}  // namespace reel::data
