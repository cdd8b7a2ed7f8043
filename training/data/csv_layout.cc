#include "reel/training/data/csv_layout.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include <absl/strings/match.h>

#include "reel/core/io/file.h"
#include "reel/training/data/cells.h"

namespace reel::internal {
namespace {

using Records = std::span<const CsvRecord>;

constexpr std::string_view kSeparators = ",;\t|";

// Of a tie, the larger.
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
  Trial(std::span<const std::string> lines, char candidate) : separator(candidate) {
    std::vector<CsvRecord> records(1);
    try {
      for (const std::string& line : lines) {
        if (!records.back().add_line(line, separator)) continue;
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
      for (const std::string& cell : record.cells) count(cell);
    }
  }

  void count(const std::string& cell) {
    ++cells;
    if (is_any_number(cell)) {
      ++numbers;
    } else if (std::ranges::any_of(
                   cell, [](char c) { return c == '"' || absl::StrContains(kSeparators, c); })) {
      ++suspects;
    }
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
  int numbers = 0;
  int suspects = 0;  // Cells that look as if they should have been split.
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
    const bool has_numbers = 2 * std::ranges::count_if(below, is_any_number) > std::ssize(below);
    if (is_any_number(cell)) {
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

// Whether the first of `records` is a header.
Verdict judge(Records records, const TableHints& hints) {
  const CsvRecord& first = records[0];
  if (counts_columns(first)) return Verdict::kHeader;
  const Evidence evidence(first, records.subspan(1));
  if (!hints.names) return evidence.verdict();

  const auto is_known = [&](const std::string& cell) {
    return std::ranges::any_of(
        *hints.names, [&](const std::string& name) { return absl::EqualsIgnoreCase(cell, name); });
  };
  const std::size_t known = std::ranges::count_if(first.cells, is_known);
  const bool is_named = 2 * known > std::min(first.filled(), hints.names->size());
  return is_named || (evidence.words_over_numbers > 0 && evidence.verdict() == Verdict::kHeader)
             ? Verdict::kHeader
             : Verdict::kData;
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
  // Above data, only what cannot be a row with missing cells.
  return leading([&](const CsvRecord& record) {
    return record.cells[0].starts_with('#')
               ? !layout.fits(record)
               : record.filled() == 1 && !is_any_number(record.cells[0]) &&
                     (!layout.fits(record) || layout.filled_columns > 2);
  });
}

}  // namespace

char find_separator(std::span<const std::string> lines) {
  std::vector<Trial> trials;
  for (const char separator : kSeparators) trials.emplace_back(lines, separator);
  std::erase_if(trials, [](const Trial& trial) { return !trial.is_possible(); });
  if (trials.empty()) {
    const Trial spaces(lines, ' ');
    return spaces.is_possible() && 2 * spaces.numbers >= spaces.cells ? ' ' : ',';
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

CsvLayout find_layout(Records records, const data::TableOptions& options, const TableHints& hints) {
  CsvLayout layout{.columns = commonest_width(records, 2)};
  for (const CsvRecord& record : records) {
    if (record.cells.size() == layout.columns)
      layout.filled_columns = std::max(layout.filled_columns, record.filled());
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
  if (verdict == Verdict::kUnclear && table.size() > 1) {
    refuse("line ", table[0].line, " (", list_in_quotes(table[0].cells),
           ") could be a header or a row of data; say which (--header or --no-header)");
  }
  layout.has_header = verdict != Verdict::kData;
  return layout;
}

char find_decimal_mark(const data::Table& table, char separator, std::optional<char> known) {
  const std::size_t columns = table.names().size();
  const auto each_cell_with = [&](char mark, const auto& visit) {
    for (std::int64_t row = 0; row < table.rows(); ++row) {
      for (std::size_t column = 0; column < columns; ++column) {
        const std::string_view cell = table.cell(row, column);
        if (absl::StrContains(cell, mark) && parse_number(cell, mark))
          visit(row, column, parse_number(cell, mark == '.' ? ',' : '.').has_value());
      }
    }
  };
  std::optional<std::pair<std::int64_t, std::size_t>> doubt;
  const auto count_sure = [&](char mark, bool may_mark_thousands) {
    std::int64_t sure = 0;
    each_cell_with(mark, [&](std::int64_t row, std::size_t column, bool reads_both_ways) {
      if (!reads_both_ways) ++sure;
      if (reads_both_ways && may_mark_thousands && !doubt) doubt.emplace(row, column);
    });
    return sure;
  };
  // Semicolons are the separator of the countries where a point marks thousands.
  const std::int64_t commas = count_sure(',', true);
  if (commas == 0 && !doubt && !known && separator != ';') return '.';
  const std::int64_t points = count_sure('.', separator == ';');
  if (commas + points > 0) return commas > points ? ',' : '.';
  if (doubt && !known) {
    refuse(
        table.place(doubt->first, doubt->second), ": the mark in ",
        in_quotes(table.cell(doubt->first, doubt->second)),
        " could be for thousands or decimals; give the decimal mark (--decimal . or --decimal ,)");
  }
  return known.value_or('.');
}

}  // namespace reel::internal
