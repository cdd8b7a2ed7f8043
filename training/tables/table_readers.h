#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reel/training/tables/table_details.h"
#include "reel/training/tables/text/input_file.h"

struct sqlite3;

namespace reel::internal {

// A table with no rows yet, whose cells will be read as `options` say.
data::Table empty_table(const std::vector<std::string>& names, std::string source,
                        const data::TableOptions& options);

// `read_table`, for a file of which nothing has been dropped.
data::Table read_table_from(InputFile& file, const data::TableOptions& options,
                            const TableHints& hints = {});

data::Table read_csv(InputFile& file, const data::TableOptions& options, const TableHints& hints);

// An SQLite file, opened read-only. Each failure is a kFile error that starts with its path.
class Database {
 public:
  explicit Database(const InputFile& file);

  // The tables and views in the order of their names, without those that SQLite keeps for itself.
  std::vector<std::string> tables() const;
  std::vector<std::string> columns(const std::string& table) const;

  // The rows in the order in which they are stored. Unless `options` name a table, there must be
  // only one, not counting virtual ones beside it such as a full-text index.
  data::Table read(const data::TableOptions& options) const;

 private:
  class Query;
  void open(std::string_view parameters);
  void open_without_locks();
  std::vector<std::string> tables_of(std::string_view types) const;
  std::string choose_table(const std::string& name) const;
  Query select_all(const std::string& table) const;

  std::filesystem::path path_;
  std::shared_ptr<sqlite3> connection_;
  // When the file was last written, if no lock keeps writers out.
  std::optional<std::filesystem::file_time_type> unlocked_since_;
};

}  // namespace reel::internal
