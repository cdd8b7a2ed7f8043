#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "reel/training/data/input_file.h"
#include "reel/training/data/table_details.h"

struct sqlite3;

namespace reel::internal {

// `read_table`, for a file of which nothing has been dropped.
data::Table read_table_from(InputFile& file, const data::TableOptions& options,
                            const TableHints& hints = {});

data::Table read_csv(InputFile& file, const data::TableOptions& options, const TableHints& hints);

// An SQLite file, opened read-only. Each failure is a kFile error that starts with its path.
class Database {
 public:
  explicit Database(const InputFile& file);

  // Views too, in the order of their names.
  std::vector<std::string> tables() const;
  std::vector<std::string> columns(const std::string& table) const;

  // The rows in the order in which they are stored. With no name, there must be only one table.
  data::Table read(const std::string& table) const;

 private:
  class Query;
  Query select_all(const std::string& table) const;

  std::filesystem::path path_;
  std::shared_ptr<sqlite3> connection_;
};

}  // namespace reel::internal
