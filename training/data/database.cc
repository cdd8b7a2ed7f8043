// Tables of SQLite files.

#include <sqlite3.h>

#include <algorithm>

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>

#include "reel/core/io/file.h"
#include "reel/training/data/cells.h"
#include "reel/training/data/table_readers.h"

namespace reel::internal {
namespace {

constexpr int kLockWaitMilliseconds = 5000;

}  // namespace

class Database::Query {
 public:
  Query(const Database& database, const std::string& sql) : database_(database) {
    sqlite3_stmt* statement = nullptr;
    check(sqlite3_prepare_v2(database.connection_.get(), sql.c_str(), -1, &statement, nullptr));
    statement_.reset(statement, sqlite3_finalize);
  }

  bool next_row() { return check(sqlite3_step(statement_.get())) == SQLITE_ROW; }

  std::vector<std::string> names() const {
    std::vector<std::string> names(sqlite3_column_count(statement_.get()));
    for (int i = 0; i < std::ssize(names); ++i) names[i] = sqlite3_column_name(statement_.get(), i);
    return names;
  }

  // SQLite's own text for a real number may drop its last digits.
  std::string cell(int column) const {
    sqlite3_stmt* row = statement_.get();
    switch (sqlite3_column_type(row, column)) {
      case SQLITE_NULL:
        return "";
      case SQLITE_FLOAT:
        return number_text(sqlite3_column_double(row, column));
      case SQLITE_BLOB:
        return to_text("a blob of ", sqlite3_column_bytes(row, column), " bytes");
      default:
        const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(row, column));
        return {text, static_cast<std::size_t>(sqlite3_column_bytes(row, column))};
    }
  }

 private:
  int check(int status) const {
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return status;
    fail_file(database_.path_, sqlite3_errmsg(database_.connection_.get()));
  }

  const Database& database_;
  std::shared_ptr<sqlite3_stmt> statement_;
};

Database::Database(const InputFile& file) : path_(file.path()) {
  if (file.is_gzipped()) fail_file(path_, "a database is read where it lies, so gunzip it first");
  sqlite3* connection = nullptr;
  // An absolute path cannot be taken for a URI or for ":memory:".
  const int status = sqlite3_open_v2(std::filesystem::absolute(path_).c_str(), &connection,
                                     SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(connection, sqlite3_close);
  if (status != SQLITE_OK) fail_file(path_, sqlite3_errstr(status));
  sqlite3_db_config(connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
  sqlite3_busy_timeout(connection, kLockWaitMilliseconds);
}

std::vector<std::string> Database::tables() const {
  Query query(*this,
              "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view') "
              "AND substr(name, 1, 7) != 'sqlite_' ORDER BY name");
  std::vector<std::string> names;
  while (query.next_row()) names.push_back(query.cell(0));
  return names;
}

Database::Query Database::select_all(const std::string& table) const {
  return {*this,
          "SELECT * FROM \"" + absl::StrReplaceAll(table, {{"\"", "\"\""}}) + "\" NOT INDEXED"};
}

std::vector<std::string> Database::columns(const std::string& table) const {
  return select_all(table).names();
}

data::Table Database::read(const std::string& table) const {
  const std::vector<std::string> all = tables();
  if (all.empty()) fail_file(path_, "the database has no tables");
  const auto found = std::ranges::find_if(all, [&](const std::string& name) {
    return table.empty() ? all.size() == 1 : absl::EqualsIgnoreCase(name, table);
  });
  if (found == all.end()) {
    fail_file(path_,
              table.empty() ? "there are several tables" : "there is no table " + in_quotes(table),
              "; name one of ", list_in_quotes(all), " (--table, or --label-table for labels)");
  }

  Query query = select_all(*found);
  data::Table result(query.names(),
                     to_text(path_.string(), ": table ", in_quotes(*found), ", row "));
  std::vector<std::string> cells(result.names().size());
  while (query.next_row()) {
    for (int i = 0; i < std::ssize(cells); ++i) {
      cells[i] = query.cell(i);
      trim(cells[i]);
    }
    result.add_row(cells);
    for (std::size_t i = 0; i < cells.size(); ++i)
      with_context([&] { return result.place(result.rows() - 1, i); },
                   [&] { check_utf8(cells[i]); });
  }
  return result;
}

}  // namespace reel::internal
