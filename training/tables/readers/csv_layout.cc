#include "reel/training/tables/readers/csv_layout.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include <absl/strings/match.h>

#include "reel/core/base/files/file.h"
#include "reel/training/tables/dates.h"
#include "reel/training/tables/encoding.h"
#include "reel/training/tables/text/amounts.h"
#include "reel/training/tables/text/cells.h"

namespace reel::internal {
namespace {

using Records = std::span<const CsvRecord>;

constexpr std::string_view kSeparators = ",;\t|";

// With fewer rows than this, a first column may hold different values by chance.
constexpr std::size_t kFewestToName = 10;

// Where two cell counts are equally common, the larger wins.
std::size_t commonest_width(Records records, std::size_t least) {
  std::map<std::size_t, int, std::greater<>> counts;
  for (const CsvRecord& record : records) {
    if (record.cells.size() >= least) ++counts[record.cells.size()];
  }
  if (counts.empty()) return 1;
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })
      ->first;
}

// How well one separator explains the lines.
struct Trial {
  Trial(std::span<const std::string> lines, CsvDialect dialect) : separator(dialect.separator) {
    std::vector<CsvRecord> records(1);
    try {
      for (const std::string& line : lines) {
        if (!records.back().add_line(line, dialect)) continue;
        if (records.back().filled() == 0) records.pop_back();
        records.emplace_back();
      }
    } catch (const Error&) {
      // If this separator wins all the same, reading meets the fault again and reports it.
      if (records.back().cells.size() < kMaxColumns) records.back() = {};
    }
    if (records.back().cells.empty()) records.pop_back();
    const std::size_t width = commonest_width(records, 2);
    for (const CsvRecord& record : records) {
      if (record.cells.size() == 1) unsplit_rows += rows > 0 ? 1 : 0;
      if (record.cells.size() == 1 || record.cells.size() != width) continue;
      ++rows;
      for (std::size_t i = 0; i < width; ++i) count(record.cells[i], record.quoted[i]);
    }
  }

  void count(const std::string& cell, bool is_quoted) {
    const auto is_suspect = [](char c) { return c == '"' || absl::StrContains(kSeparators, c); };
    const bool is_number = is_any_number(cell);
    ++cells;
    sure_cells += is_number || is_quoted ? 1 : 0;
    suspects += !is_number && std::ranges::any_of(cell, is_suspect) ? 1 : 0;
  }

  bool is_possible() const { return rows > unsplit_rows; }
  // Lower is better.
  std::pair<double, int> rank() const {
    return {std::round(static_cast<double>(suspects) / rows), -rows};
  }

  char separator;
  int rows = 0;          // With the commonest number of cells.
  int unsplit_rows = 0;  // Below the first of those.
  int cells = 0;
  int sure_cells = 0;  // Numbers, and cells in quotes.
  int suspects = 0;    // Cells that look as if they should have been split.
};

enum class Verdict : std::uint8_t { kHeader, kData, kUnclear };

// What each column says of whether its first cell is a name.
struct Evidence {
  Evidence(const CsvRecord& first, Records body) {
    for (std::size_t column = 0; column < first.cells.size(); ++column) {
      std::vector<std::string_view> below;
      for (const CsvRecord& record : body) {
        if (column < record.cells.size() && !is_missing_marker(record.cells[column]))
          below.push_back(record.cells[column]);
      }
      if (!is_missing_marker(first.cells[column])) weigh(first.cells[column], below);
    }
  }

  void weigh(std::string_view cell, const std::vector<std::string_view>& below) {
    const auto are_most = [&](const auto& test) {
      return 2 * std::ranges::count_if(below, test) > std::ssize(below);
    };
    const bool has_bare_numbers = are_most(is_any_number);
    const bool has_numbers = has_bare_numbers || are_most(is_quantity);
    // Over bare numbers, a date or "24h" is a name.
    if (has_bare_numbers ? is_any_number(cell) : is_quantity(cell)) {
      numbers += has_numbers || below.empty() ? 1 : 0;
    } else if (has_numbers) {
      ++words_over_numbers;
    } else if (std::ranges::count(below, cell) > 0) {
      ++repeated_words;
    } else if (2 * std::set(below.begin(), below.end()).size() <= below.size() && !below.empty()) {
      ++odd_words;
    }
  }

  Verdict verdict() const {
    // One word among many numbers may be a slip in the first row, or the name beside a run of
    // years.
    if (words_over_numbers > repeated_words)
      return words_over_numbers + odd_words > numbers ? Verdict::kHeader : Verdict::kUnclear;
    if (words_over_numbers > 0) return Verdict::kUnclear;
    if (repeated_words > 0)
      return repeated_words + numbers > odd_words ? Verdict::kData : Verdict::kUnclear;
    if ((numbers > 0) == (odd_words > 0)) return Verdict::kUnclear;
    return numbers > 0 ? Verdict::kData : Verdict::kHeader;
  }

  int words_over_numbers = 0;
  int odd_words = 0;  // Over categories, and not one of them.
  int repeated_words = 0;
  int numbers = 0;
};

// 0, 1, 2 and so on, as pandas names columns that have no names. Its index may come first.
bool counts_columns(const CsvRecord& record) {
  const auto cells =
      std::span(record.cells).first(record.filled()).subspan(record.cells[0].empty() ? 1 : 0);
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (cells[i] != std::to_string(i)) return false;
  }
  return cells.size() > 3;
}

// Whether `cell` names the column that was asked for, or one of the training table's.
bool is_known_name(const std::string& cell, const TableHints& hints) {
  if (hints.training == nullptr) return !cell.empty() && absl::EqualsIgnoreCase(cell, hints.column);
  const std::vector<data::ColumnEncoding>& columns = hints.training->columns;
  // A row index with no name is called "1", as a first row may be too.
  const bool has_index = !columns.empty() && columns[0].name == "1" && columns[0].inputs() == 0;
  return hints.training->has_names &&
         std::any_of(columns.begin() + (has_index ? 1 : 0), columns.end(),
                     [&](const auto& column) { return absl::EqualsIgnoreCase(cell, column.name); });
}

bool has_known_name(const CsvRecord& record, const TableHints& hints) {
  return std::ranges::any_of(record.cells,
                             [&](const std::string& cell) { return is_known_name(cell, hints); });
}

// Whether the first of `records` is a header.
Verdict judge(Records records, const TableHints& hints) {
  const CsvRecord& first = records[0];
  if (counts_columns(first)) return Verdict::kHeader;
  const Evidence evidence(first, records.subspan(1));
  if (hints.training == nullptr) return evidence.verdict();

  const std::vector<data::ColumnEncoding>& columns = hints.training->columns;
  const std::size_t known = std::ranges::count_if(
      first.cells, [&](const std::string& cell) { return is_known_name(cell, hints); });
  if (2 * known > std::min(first.filled(), columns.size()) ||
      (evidence.words_over_numbers > 0 && evidence.verdict() == Verdict::kHeader))
    return Verdict::kHeader;
  const auto is_data = [&](const std::string& cell) {
    const auto has_it = [&](const data::ColumnEncoding& column) {
      return std::ranges::count(column.categories, cell) > 0;
    };
    return !cell.empty() &&
           (is_missing_marker(cell) || is_quantity(cell) || std::ranges::any_of(columns, has_it));
  };
  if (std::ranges::any_of(first.cells, is_data)) return Verdict::kData;
  return known > 0 ? Verdict::kHeader : Verdict::kUnclear;
}

// Whether the lines are one known column under its name. Their commas are then no separators.
bool is_one_known_column(std::span<const std::string> lines, bool quotes, const TableHints& hints) {
  bool has_name = false;
  for (const std::string& line : lines) {
    for (const char separator : std::string(kSeparators) + '\n') {
      CsvRecord record;
      if (!record.add_line(line, {separator, quotes})) return false;
      if (record.cells.size() > 1 && has_known_name(record, hints)) return false;
      // Text after a quoted cell is another cell, beside the name of its row.
      if (separator == '\n' && has_name && record.cells[0].starts_with('"')) return false;
      if (separator == '\n') has_name |= has_known_name(record, hints);
    }
  }
  return has_name;
}

// Whether `header` names all but the first column of `rows`, and that column names the rows.
bool leaves_out_row_names(const CsvRecord& header, Records rows, const CsvLayout& layout,
                          const TableHints& hints) {
  if (header.cells.size() + 1 != layout.columns || has_known_name(rows[0], hints) ||
      judge(rows, hints) == Verdict::kHeader)
    return false;
  std::set<std::string_view> names;
  for (const CsvRecord& row : rows) {
    if (!names.insert(row.cells[0]).second) return false;
  }
  // Without quotes it could be a title, or a decimal comma could have split each row.
  return (rows[0].quoted[0] && header.quoted[0]) ||
         (has_known_name(header, hints) && rows.size() >= kFewestToName &&
          (is_digits(rows[0].cells[0]) || !is_quantity(rows[0].cells[0])));
}

std::size_t count_titles(Records records, const CsvLayout& layout,
                         const data::TableOptions& options, const TableHints& hints) {
  const auto leading = [&](const auto& is_title) -> std::size_t {
    return std::find_if_not(records.begin(), records.end() - 1, is_title) - records.begin();
  };
  // Above a header, anything that is not a full row.
  const std::size_t sparse = leading([&](const CsvRecord& record) {
    const std::size_t values = record.cells.size() - std::ranges::count(record.cells, "");
    return !layout.fits(record) || 2 * values <= layout.filled_columns;
  });
  if (sparse == 0) return 0;
  const Verdict verdict = judge(records.subspan(sparse), hints);
  if (verdict == Verdict::kHeader || (verdict == Verdict::kUnclear && options.header == true))
    return sparse;
  // Above data, only a comment or a lone word that cannot be a row.
  return leading([&](const CsvRecord& record) {
    return !layout.fits(record) && (record.cells[0].starts_with('#') ||
                                    (record.filled() == 1 && !is_any_number(record.cells[0])));
  });
}

}  // namespace

char find_separator(std::span<const std::string> lines, bool quotes, const TableHints& hints) {
  constexpr std::size_t kMostLinesToName = 6;
  if (hints.training != nullptr &&
      is_one_known_column(lines.first(std::min(lines.size(), kMostLinesToName)), quotes, hints))
    return '\n';
  std::vector<Trial> trials;
  for (const char separator : kSeparators)
    trials.emplace_back(lines, CsvDialect{separator, quotes});
  std::erase_if(trials, [](const Trial& trial) { return !trial.is_possible(); });
  if (trials.empty()) {
    const Trial spaces(lines, {' ', quotes});
    return spaces.is_possible() && 2 * spaces.sure_cells >= spaces.cells ? ' ' : ',';
  }
  // A title or two may suit the wrong separator, so a near miss is still a rival.
  const int most = std::ranges::max(trials, {}, &Trial::rows).rows;
  std::erase_if(trials, [&](const Trial& trial) { return trial.rows < most - 2 - most / 5; });
  std::ranges::stable_sort(trials, {}, &Trial::rank);
  if (trials.size() > 1 && trials[0].rank() == trials[1].rank()) {
    refuse("cells could be separated by ", in_quotes({&trials[0].separator, 1}), " or by ",
           in_quotes({&trials[1].separator, 1}), "; say which (--separator)");
  }
  return trials[0].separator;
}

CsvLayout find_layout(std::span<CsvRecord> records, const data::TableOptions& options,
                      const TableHints& hints) {
  CsvLayout layout{.columns = commonest_width(records, 2)};
  for (const CsvRecord& record : records) {
    if (record.cells.size() == layout.columns)
      layout.filled_columns = std::max(layout.filled_columns, record.filled());
  }
  const auto full =
      std::ranges::find_if(records, [&](const CsvRecord& record) { return layout.fits(record); });
  if (full != records.begin() && full != records.end() && options.header != false &&
      leaves_out_row_names(full[-1], {full, records.end()}, layout, hints)) {
    full[-1].cells.insert(full[-1].cells.begin(), "");
    layout.titles = full - records.begin() - 1;
    layout.has_header = true;
    return layout;
  }
  const auto named = std::ranges::find_if(records, [&](const CsvRecord& record) {
    return !hints.column.empty() && layout.fits(record) &&
           std::ranges::count(record.cells, hints.column) > 0;
  });
  layout.titles = count_titles(records, layout, options, hints);
  if (named != records.end() && named >= records.begin() + layout.titles) {
    layout.titles = named - records.begin();
    layout.has_header = true;
    return layout;
  }
  const Records table = records.subspan(layout.titles);
  if (options.header || !layout.fits(table[0])) {
    layout.has_header = options.header.value_or(false);
    return layout;
  }
  const Verdict verdict = judge(table, hints);
  if (verdict == Verdict::kUnclear && (table.size() > 1 || hints.training != nullptr)) {
    refuse("line ", table[0].line, " (", list_in_quotes(table[0].cells),
           ") could be a header or a row of data; say which (--header or --no-header)");
  }
  layout.has_header = verdict != Verdict::kData;
  return layout;
}

}  // namespace reel::internal
