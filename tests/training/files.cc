#include "tests/training/files.h"

#include <sqlite3.h>

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <zlib.h>

namespace reel {

std::string gzipped(const std::string& text) {
  gzFile file = gzopen(temp_path("packed.gz").c_str(), "wb");
  gzwrite(file, text.data(), text.size());
  gzclose(file);
  return read_text(temp_path("packed.gz"));
}

std::filesystem::path write_database(const std::string& name, const std::string& sql) {
  std::filesystem::path path = temp_path(name);
  sqlite3* database = nullptr;
  sqlite3_open(path.c_str(), &database);
  const std::string whole = "BEGIN;" + sql + ";COMMIT";
  EXPECT_EQ(sqlite3_exec(database, whole.c_str(), nullptr, nullptr, nullptr), SQLITE_OK)
      << sqlite3_errmsg(database);
  sqlite3_close(database);
  return path;
}

std::string comma_separated(const std::vector<float>& numbers) {
  return absl::StrJoin(numbers, ",",
                       [](std::string* out, float x) { absl::StrAppendFormat(out, "%.9g", x); });
}

std::string sample_csv(const std::vector<data::LocalSample>& samples) {
  std::string text;
  for (const auto& [features, labels] : samples)
    text += comma_separated(features) + ',' + comma_separated(labels) + '\n';
  return text;
}

std::string sample_table(const std::string& name, const std::string& key,
                         const std::vector<data::LocalSample>& samples,
                         std::vector<float> data::LocalSample::* part) {
  std::string sql = "CREATE TABLE " + name + '(' + key;
  for (std::size_t i = 0; i < (samples[0].*part).size(); ++i)
    sql += absl::StrFormat(",v%d REAL", i);
  sql += ");";
  for (std::size_t i = 0; i < samples.size(); ++i)
    sql += absl::StrFormat("INSERT INTO %s VALUES(%d,%s);", name, i,
                           comma_separated(samples[i].*part));
  return sql;
}

std::string idx_bytes(const Tensor& array) {
  std::string bytes = {0, 0, 8, static_cast<char>(array.rank())};
  for (const std::int64_t extent : array.shape()) {
    for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(extent >> shift);
  }
  for (const std::uint8_t element : cast(array, DType::kU8).to_vector<std::uint8_t>())
    bytes += static_cast<char>(element);
  return bytes;
}

}  // namespace reel
