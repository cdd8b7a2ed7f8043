// Tables of SQLite files.

#include <sqlite3.h>

#include <algorithm>

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>

#include "reel/core/base/files/file.h"
#include "reel/training/tables/table_readers.h"
#include "reel/training/tables/text/cells.h"

namespace reel::internal {
namespace {

constexpr int kLockWaitMilliseconds = 5000;
// This byte of a database's header is 2 if it has a write-ahead log.
constexpr std::size_t kWriteVersionByte = 18;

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

  int type(int column) const { return sqlite3_column_type(statement_.get(), column); }

  // SQLite's own text for a real number may drop its last digits.
  std::string cell(int column, char decimal_mark = '.') const {
    sqlite3_stmt* row = statement_.get();
    switch (type(column)) {
      case SQLITE_NULL:
        return "";
      case SQLITE_FLOAT:
        return absl::StrReplaceAll(number_text(sqlite3_column_double(row, column)),
                                   {{".", {&decimal_mark, 1}}});
      case SQLITE_BLOB:
        return to_text("a BLOB of ", sqlite3_column_bytes(row, column), " bytes");
      default:
        const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(row, column));
        if (text == nullptr) throw std::bad_alloc();
        return {text, static_cast<std::size_t>(sqlite3_column_bytes(row, column))};
    }
  }

 private:
  int check(int status) const {
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return status;
    if (status == SQLITE_NOMEM) throw std::bad_alloc();
    fail_file(database_.path_, sqlite3_errmsg(database_.connection_.get()));
  }

  const Database& database_;
  std::shared_ptr<sqlite3_stmt> statement_;
};

Database::Database(const InputFile& file) : path_(file.path()) {
  if (file.is_gzipped()) fail_file(path_, "a database is read where it lies, so gunzip it first");
  open("");
  const std::string header = first_bytes(path_, kWriteVersionByte + 1);
  if (header.size() <= kWriteVersionByte || header.back() != 2) return;
  const int status =
      sqlite3_exec(connection_.get(), "PRAGMA schema_version", nullptr, nullptr, nullptr);
  if (status == SQLITE_READONLY || status == SQLITE_CANTOPEN) open_without_locks();
}

void Database::open(std::string_view parameters) {
  const std::string name = absl::StrReplaceAll(std::filesystem::absolute(path_).string(),
                                               {{"%", "%25"}, {"?", "%3F"}, {"#", "%23"}});
  sqlite3* connection = nullptr;
  const int status =
      sqlite3_open_v2(to_text("file://", name, '?', parameters).c_str(), &connection,
                      SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_URI, nullptr);
  connection_.reset(connection, sqlite3_close);
  if (status != SQLITE_OK) fail_file(path_, sqlite3_errstr(status));
  sqlite3_db_config(connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
  sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  sqlite3_busy_timeout(connection, kLockWaitMilliseconds);
}

// The readers of a write-ahead log lock it through a file beside it, which cannot be made in a
// read-only folder.
void Database::open_without_locks() {
  unlocked_since_ = std::filesystem::last_write_time(path_);
  // An immutable database would be read without the rows that are still in its log.
  const bool has_log = std::filesystem::exists(std::filesystem::canonical(path_) += "-wal");
  open(has_log ? "vfs=unix-none" : "immutable=1");
  if (has_log) Query(*this, "PRAGMA locking_mode = EXCLUSIVE").next_row();
}

std::vector<std::string> Database::tables_of(std::string_view types) const {
  Query query(*this,
              to_text("SELECT name FROM pragma_table_list WHERE schema = 'main' AND type IN (",
                      types, ") AND substr(name, 1, 7) != 'sqlite_' ORDER BY name"));
  std::vector<std::string> names;
  while (query.next_row()) names.push_back(query.cell(0));
  return names;
}

std::vector<std::string> Database::tables() const {
  return tables_of("'table', 'view', 'virtual'");
}

std::string Database::choose_table(const std::string& name) const {
  const std::vector<std::string> all = tables();
  if (all.empty()) fail_file(path_, "the database has no tables");
  if (name.empty()) {
    const std::vector<std::string> ordinary = all.size() == 1 ? all : tables_of("'table', 'view'");
    if (ordinary.size() == 1) return ordinary[0];
  }
  for (const std::string& table : all) {
    if (!name.empty() && absl::EqualsIgnoreCase(table, name)) return table;
  }
  fail_file(path_,
            name.empty() ? "there are several tables" : "there is no table " + in_quotes(name),
            "; name one of ", list_in_quotes(all), " (--table, or --label-table for labels)");
}

Database::Query Database::select_all(const std::string& table) const {
  return {*this,
          "SELECT * FROM \"" + absl::StrReplaceAll(table, {{"\"", "\"\""}}) + "\" NOT INDEXED"};
}

std::vector<std::string> Database::columns(const std::string& table) const {
  return select_all(table).names();
}

data::Table Database::read(const data::TableOptions& options) const {
  const std::string name = choose_table(options.table);
  Query query = select_all(name);
  data::Table table = empty_table(
      query.names(), to_text(path_.string(), ": table ", in_quotes(name), ", row "), options);
  std::vector<std::string> cells(table.names().size());
  std::vector<int> types(cells.size());
  for (std::int64_t row = 0; query.next_row(); ++row) {
    for (int i = 0; i < std::ssize(cells); ++i) {
      types[i] = query.type(i);
      cells[i] = query.cell(i, table.decimal_mark);
      trim(cells[i]);
    }
    table.add_row(cells);
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (!is_utf8(cells[i])) fail_file(table.place(row, i), "it is not UTF-8 text");
      if (types[i] == SQLITE_BLOB) TableAccess::note_blob(table, row, i);
      TableAccess::set_quoted(table, row, i, types[i] == SQLITE_TEXT);
    }
  }
  if (unlocked_since_ && unlocked_since_ != std::filesystem::last_write_time(path_))
    fail_file(path_, "the database changed while it was being read; try again");
  return table;
}

}  // namespace reel::internal
