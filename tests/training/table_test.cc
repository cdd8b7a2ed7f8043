// Reading CSV and SQLite tables.

#include <linux/capability.h>
#include <sqlite3.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "reel/training/tables/table_details.h"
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
                                  clean + "Summe:,,40.75\nSource: the survey\n",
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

TEST(Csv, AnyCurrencyLeavesANumber) {
  for (const char* cell : {"₹1,234.50", "1 234.5 ₽", "R$ 1234.5", "CHF 1'234.50", "1234.5 zł",
                           "Rs.1234.5", "₩1234.5", "1234.5円"})
    EXPECT_EQ(read(std::string("a\tb\n") + cell + "\t1.5\n").number(0, 0), 1234.5) << cell;
  EXPECT_EQ(body(read("a\tb\tc\n₹12,34,567\t$(5.25)\t$.5\n")), "1.23457e+06|-5.25|0.5");
  EXPECT_EQ(body(read("a,b,c,d\nV25,Room 12,5-10,1\n")), "V25|Room 12|5-10|1");
}

std::vector<double> quantities(const std::string& lines, TableOptions options = {}) {
  options.separator = '\t';
  options.header = true;
  return values(read("a\n" + lines, options).numbers("a", DType::kF64));
}

using Numbers = std::vector<double>;

TEST(Csv, NumbersMayHaveAUnitIfAllHaveTheSame) {
  EXPECT_EQ(quantities("5 kg\n0\n2.5kg\n"), Numbers({5, 0, 2.5}));
  EXPECT_EQ(quantities("1 day\n14 days\n"), Numbers({1, 14}));
  EXPECT_EQ(quantities("-3 °C\n1e2 °C\n"), Numbers({-3, 100}));
  EXPECT_EQ(quantities("$5\n7\n8\n"), Numbers({5, 7, 8}));
  EXPECT_ERROR(quantities("5 kg\n6 kg\n300 g\n"), kFile, "data.csv:4: column \"a\"", "\"kg\"");
  EXPECT_ERROR(quantities("$5\n$6\n€7\n"), kFile, "data.csv:4: ", "\"€\"");
  EXPECT_ERROR(quantities("850\n900\n1.2k\n"), kFile, "data.csv:4: ", "no unit");
}

// 31 January 2024 is day 19,753, since 54 years from 1970 have 13 leap days.
TEST(Csv, DatesAreDaysAndTimesAreSeconds) {
  for (const char* date : {"2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "31.01.2024",
                           "31 Jan 2024", "31-JAN-24", "January 31, 2024", "Wed, 31 Jan 2024",
                           "1/31/24", "2024年1月31日", "2024-01-31T00:00:00Z"})
    EXPECT_EQ(quantities(date), Numbers({54 * 365 + 13 + 30})) << date;
  for (const char* noon : {"2024-01-31 12:00", "2024-01-31T17:30:00+05:30", "1/31/2024 12:00 PM",
                           "2024-01-31 07:00:00.000-0500", "2024-01-31 12:00:00 UTC"})
    EXPECT_EQ(quantities(noon), Numbers({19'753.5})) << noon;
  EXPECT_EQ(quantities("2024-01\nFeb 2024\n"), Numbers({19'723, 19'754}));
  EXPECT_EQ(quantities("0:01\n14:30:05.5\n2:30 pm\n12:00 AM\n9am\n"),
            Numbers({60, 52'205.5, 52'200, 0, 32'400}));
  EXPECT_ERROR(quantities("2023-02-28\n2023-02-30\n"), kFile, "data.csv:3: ", "not a date");
}

TEST(Csv, ADateThatCouldBeTwoNamesTheFlag) {
  const std::string dates = "01/02/1970\n";
  EXPECT_ERROR(quantities(dates), kFile, "data.csv:2: ", "--dates");
  EXPECT_EQ(quantities(dates, {.date_order = DateOrder::kDayFirst}), Numbers({31}));
  EXPECT_EQ(quantities(dates, {.date_order = DateOrder::kMonthFirst}), Numbers({1}));
  EXPECT_EQ(quantities(dates + "13/01/1970\n"), Numbers({31, 12}));
  EXPECT_EQ(quantities(dates + "01/13/1970\n"), Numbers({1, 12}));
  EXPECT_ERROR(quantities("24-01-15\n"), kFile, "--dates");
  EXPECT_ERROR(quantities("1/31/55\n"), kFile, "centuries");
}

// 40 rows in which `n` adds up to 820, and `price` to 1250.
std::string ledger(const char* format) {
  std::string text;
  for (int n = 1; n <= 40; ++n)
    text +=
        absl::StrReplaceAll(format, {{"N", absl::StrCat(n)}, {"P", absl::StrCat(1.5 * n + 0.5)}});
  return text;
}

TEST(Csv, AFooterIsKnownByItsNumbersAndNotByItsWords) {
  const std::string bare = "n,price\n" + ledger("N,P\n");
  for (const char* footer : {"820,1250\n", "20.5,31.25\n", ",1250\n", "合計,1250\n", "820,7.5\n",
                             "(40 rows)\n", "820,1250\n20.5,31.25\n\nPrinted by the shop\n"}) {
    const Table table = read(bare + footer);
    EXPECT_EQ(table.rows(), 40) << footer;
    EXPECT_FALSE(table.notices.empty());
  }
  const std::string graded = "grade,price\n" + ledger("Good,P\n");
  EXPECT_EQ(read(graded + "Mittelwert,31.3\n").rows(), 40);
  for (const char* row : {"Average,12.5\n", "Total,99\n", "Good,31.25\n", "Good,\n"})
    EXPECT_EQ(read(graded + row).rows(), 41) << row;
  // The mean of the flags rounds to that of the last row, as it does to half of the others'.
  EXPECT_EQ(read("name,flag\n" + ledger("aN,1\nbN,0\ncN,1\n") + "z,1\n").rows(), 121);
  EXPECT_EQ(read("x,y\n1,2\n2,4\n3,6\n").rows(), 3);
  EXPECT_ERROR(read(bare + "7\n"), kFile, "data.csv:42: expected 2 cells");
}

TEST(Csv, AHeaderMayLeaveOutTheRowNamesAsRDoes) {
  for (const char* separator : {" ", "\t", ","}) {
    const Table table =
        read(with(" ", separator, "\"town\" \"y\"\n\"1\" \"Oslo\" 2\n\"2\" \"Rome\" 3\n"));
    EXPECT_EQ(table.cell(1, table.position_of("town")), "Rome");
    EXPECT_EQ(table.number(1, table.position_of("y")), 3);
  }
  EXPECT_EQ(read("x\ty\n" + ledger("geneN\tP\t7\n"), {}, {.column = "y"}).position_of("y"), 2);
  EXPECT_ERROR(read("x,y\n1,5,a\n2,5,b\n", {.header = true}), kFile, "expected 3 cells");
  EXPECT_EQ(read(",0,1\n0,5,6\n1,7,8\n", {.header = true}).position_of("1"), 2);
}

TEST(Csv, StrayQuotesSwallowNoRows) {
  for (const std::string text : {"note\tx\n\"as new\t1\nfine\t2\nscreen 15\"\t3\nfine\t4\n",
                                 "note,x\n\"as new,a\nfine,b\nscreen 15\",a\nfine,b\n"}) {
    EXPECT_ERROR(read(text, {.header = true}), kFile, "data.csv:2: ", "line 4", "--no-quotes");
    EXPECT_EQ(read(text, {.header = true, .quotes = false}).cell(2, 0), "screen 15\"");
    EXPECT_EQ(read(text, {.header = true, .quotes = true}).rows(), 2);
  }
  EXPECT_EQ(
      read("text,y\n\"so, then\nit ends\",a\n\"b, c\",b\n\"d, e\",a\n", {.header = true}).rows(),
      3);
}

TEST(Csv, ANamedEncodingReadsAsUtf8Does) {
  using namespace std::string_literals;
  const std::string windows = "town,n\nZ\xFCrich,\x80 5\n";
  EXPECT_EQ(body(read(windows, {.encoding = "cp1252"})), "Zürich|5");
  EXPECT_EQ(body(read(gzipped(windows), {.encoding = "cp1252"})), "Zürich|5");
  EXPECT_ERROR(read(windows + "\x81,6\n", {.encoding = "cp1252"}), kFile, "data.csv:3: ", "cp1252");
  EXPECT_ERROR(read(windows, {.encoding = "nonesuch"}), kFile, "no encoding \"nonesuch\"");

  // Long enough for a pair of surrogates to lie across two reads.
  std::string wide =
      "\xFF\xFE"
      "a\0,\0n\0\n\0"s;
  for (int i = 0; i < 20'000; ++i)
    wide +=
        "\x3D\xD8\x00\xDE,\0"
        "1\0\n\0"s;
  const Table table = read(wide, {.encoding = "utf-16"});
  ASSERT_EQ(table.rows(), 20'000);
  EXPECT_EQ(table.cell(19'999, 0), "😀");
  EXPECT_ERROR(read(wide + 'x', {.encoding = "utf-16"}), kFile, "data.csv:20002: ");
  EXPECT_ERROR(read(wide), kFile, "--encoding");
}

TEST(Csv, IsGzippedOnlyWithBothMagicBytesAndMayBePadded) {
  EXPECT_EQ(body(read("\x1F"
                      "a\n0\x1F"
                      "5\n",
                      {.separator = '\x1F', .header = true})),
            "0|5");
  const std::string zeros(100'000, '\0');
  EXPECT_EQ(body(read(gzipped(kClean) + zeros)), kBody);
  EXPECT_EQ(read(gzipped(kClean) + zeros + gzipped("9,Oslo,1\n")).rows(), 5);
  EXPECT_ERROR(read(gzipped(kClean) + "9,Oslo,1\n"), kFile, "corrupt");
}

TEST(Csv, NoticesGoToStderrUnlessTheCallerTakesThem) {
  const std::string text = std::string("Survey\n") + kClean;
  std::vector<std::string> taken;
  testing::internal::CaptureStderr();
  read(text);
  read(text, {.on_notice = [&](const std::string& notice) { taken.push_back(notice); }});
  const std::string printed = testing::internal::GetCapturedStderr();
  ASSERT_EQ(taken.size(), 1);
  EXPECT_TRUE(taken[0].ends_with("above line 2 as a title"));
  EXPECT_EQ(printed, taken[0] + '\n');
}

TEST(Csv, ANumericMarkerMatchesByValue) {
  const Table table =
      read("a;b;c;d\n-999,0;-9,99e2;-999,5;0999\n", {.missing_markers = {"-999", "999"}});
  for (int column = 0; column < 4; ++column) EXPECT_EQ(table.is_missing(0, column), column < 2);
}

TEST(Csv, AQuotedMarkerAmongCodesIsACode) {
  const std::string text = "code,n\n\"NA\",\"NA\"\nNA,1\n\"?\",2\n\"EU\",3\n";
  const Table table = read(text, {.header = true});
  EXPECT_FALSE(table.is_missing(0, 0));
  EXPECT_TRUE(table.is_missing(0, 1) && table.is_missing(1, 0) && table.is_missing(2, 0));
  const Table literal = read(text, {.header = true, .default_missing = false});
  EXPECT_FALSE(literal.is_missing(1, 0) || literal.is_missing(2, 0));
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
  EXPECT_EQ(read(points + "0,5;x\n").number(1, 0), 1250);
  EXPECT_EQ(read(points + "0.5;x\n").number(1, 0), 1.25);

  const std::string both = "a,b;c\nd,e;f\n";
  EXPECT_ERROR(read(both), kFile, "--separator");
  EXPECT_EQ(body(read(both, {.separator = ';', .header = false})), "a,b|c d,e|f");
}

TEST(Csv, ErrorsGiveTheFileAndTheLine) {
  EXPECT_ERROR(read(with("52,Oslo,-3", "52,Oslo")), kFile, "data.csv:4: expected 3 cells", "2");
  EXPECT_ERROR(read(with("-3", "-3,7")), kFile, "data.csv:4: expected 3 cells", "4");
  EXPECT_ERROR(read(with("52,", "52,\"")), kFile, "data.csv:4: column 2: a quote is never closed");
  EXPECT_ERROR(read(with("Rome", "K\xF6ln")), kFile, "data.csv:3: ", "UTF-8", "--encoding");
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

TEST(Database, AFullTextIndexIsNoSecondTable) {
  const auto path = write_database("text.db", R"(
      CREATE VIRTUAL TABLE notes USING fts5(body, y);
      INSERT INTO notes VALUES ('first', 1))");
  EXPECT_EQ(body(read_table(path)), "first|1");
  write_database("text.db", "CREATE TABLE rows(x); INSERT INTO rows VALUES (5)");
  EXPECT_EQ(body(read_table(path)), "5");
  EXPECT_EQ(body(read_table(path, {.table = "notes"})), "first|1");
}

TEST(Database, ABlobIsAnErrorWhereItIsUsed) {
  const Table table = read_table(write_database("blobs.db", R"(
      CREATE TABLE t(photo, x, y);
      INSERT INTO t VALUES (x'0102', 1, 'a'), (x'0304', 2, 'b'))"));
  const std::vector<std::int64_t> rows = {0, 1};
  EXPECT_ERROR(fit_encoding(table, rows, {.target = "y"}), kFile, "\"photo\"", "BLOB", "--ignore");
  EXPECT_EQ(fit_encoding(table, rows, {.target = "y", .ignore = {"photo"}}).inputs(), 1);
}

// Makes a folder read-only while it lives, even to root.
class ReadOnly {
 public:
  explicit ReadOnly(std::filesystem::path folder) : folder_(std::move(folder)) {
    permissions(folder_, std::filesystem::perms(0555));
    syscall(SYS_capget, &header_, earlier_.data());
    auto fewer = earlier_;
    fewer[0].effective &= ~CAP_TO_MASK(CAP_DAC_OVERRIDE);
    syscall(SYS_capset, &header_, fewer.data());
  }
  ~ReadOnly() {
    syscall(SYS_capset, &header_, earlier_.data());
    permissions(folder_, std::filesystem::perms(0755));
  }
  ReadOnly(const ReadOnly&) = delete;
  ReadOnly& operator=(const ReadOnly&) = delete;

 private:
  std::filesystem::path folder_;
  __user_cap_header_struct header_ = {_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> earlier_ = {};
};

TEST(Database, WithAWriteAheadLogOpensWholeInAReadOnlyFolder) {
  const std::filesystem::path folder = temp_path("read-only");
  create_directory(folder);
  sqlite3* database = nullptr;
  sqlite3_open(temp_path("live.db").c_str(), &database);
  ASSERT_EQ(sqlite3_exec(database, R"(
      PRAGMA journal_mode = WAL;
      CREATE TABLE t(x);
      INSERT INTO t VALUES (1);
      PRAGMA wal_checkpoint;
      INSERT INTO t VALUES (2))",
                         nullptr, nullptr, nullptr),
            SQLITE_OK);
  copy_file(temp_path("live.db"), folder / "logged.db");
  copy_file(temp_path("live.db-wal"), folder / "logged.db-wal");
  sqlite3_close(database);
  copy_file(temp_path("live.db"), folder / "closed.db");

  const ReadOnly read_only(folder);
  ASSERT_EQ(std::fopen((folder / "new").c_str(), "w"), nullptr);
  EXPECT_EQ(body(read_table(folder / "closed.db")), "1 2");
  EXPECT_EQ(body(read_table(folder / "logged.db")), "1 2");
}

}  // namespace
}  // namespace reel::data
