#include "reel/training/tables/quantities.h"

#include <cmath>

#include "reel/core/base/files/file.h"
#include "reel/training/tables/dates.h"
#include "reel/training/tables/table_details.h"
#include "reel/training/tables/text/amounts.h"
#include "reel/training/tables/text/cells.h"

namespace reel::internal {
namespace {

using data::Notation;
using data::Table;

std::optional<data::DateOrder> order_of(const Table& table, const Notation& notation) {
  return table.date_order ? table.date_order : notation.date_order;
}

std::string unit_text(std::string_view unit) {
  return unit.empty() ? "no unit" : "the unit " + in_quotes(unit);
}

std::string why_no_date(std::string_view cell, std::optional<data::DateOrder> order,
                        std::string_view advice) {
  const DateReadings readings(cell);
  if (!readings.is_date()) return to_text("is not a date", advice);
  if (readings.in(order)) return "could be in either of two centuries; write its year in full";
  return to_text(order ? to_text("is not a date in the column's order, ",
                                 kDateOrderNames[static_cast<int>(*order)])
                       : "could be more than one date",
                 "; give the order of day, month and year (--dates dmy, mdy or ymd)");
}

// Why `try_quantity` gave nothing.
std::string why_unreadable(const Table& table, std::string_view cell, const Notation& notation,
                           std::string_view advice) {
  if (notation.kind == Notation::Kind::kTime) return to_text("is not a time of day", advice);
  if (notation.kind == Notation::Kind::kDate)
    return why_no_date(cell, order_of(table, notation), advice);
  if (const std::optional<Amount> amount = parse_amount(cell, table.decimal_mark)) {
    return to_text("has ", unit_text(amount->unit), ", but the column is read with ",
                   unit_text(notation.unit), "; write all its numbers alike", advice);
  }
  if (parse_amount(cell, other_mark(table.decimal_mark))) {
    return to_text("is not a number with the decimal mark \"", table.decimal_mark,
                   "\"; write all numbers with one mark, or give it (--decimal)", advice);
  }
  return to_text("is not a number", advice);
}

}  // namespace

bool suits_unit(std::string_view unit, std::string_view column_unit) {
  return unit == column_unit || (unit.empty() && is_currency(column_unit));
}

std::optional<double> try_quantity(const Table& table, std::int64_t row, std::size_t column,
                                   const std::optional<Notation>& notation) {
  const std::string_view cell = table.cell(row, column);
  if (!notation) return parse_number(cell, table.decimal_mark);
  if (notation->kind == Notation::Kind::kTime) return parse_time(cell);
  if (notation->kind == Notation::Kind::kDate) {
    const DateReadings readings(cell);
    return readings.lacks_century ? std::nullopt : readings.in(order_of(table, *notation));
  }
  const std::optional<Amount> amount = parse_amount(cell, table.decimal_mark);
  if (!amount) return std::nullopt;
  const bool is_bare_zero = amount->value == 0 && amount->unit.empty();
  if (is_bare_zero || suits_unit(amount->unit, notation->unit)) return amount->value;
  return std::nullopt;
}

double quantity_at(const Table& table, std::int64_t row, std::size_t column,
                   const std::optional<Notation>& notation, std::string_view advice) {
  const std::optional<double> value = try_quantity(table, row, column, notation);
  if (value && std::isfinite(static_cast<float>(*value))) return *value;
  TableAccess::check_no_blobs(table, column);
  const std::string_view cell = table.cell(row, column);
  fail_file(table.place(row, column), in_quotes(cell), ' ',
            value ? to_text("is not a finite number that f32 can hold", advice)
                  : why_unreadable(table, cell, notation.value_or(Notation()), advice));
}

}  // namespace reel::internal
