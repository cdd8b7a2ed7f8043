#include "reel/backends/cpu/fft/tables.h"

#include <algorithm>
#include <cmath>
#include <list>
#include <mutex>
#include <numbers>

#include "reel/core/base/smooth_numbers.h"
#include "reel/core/tensor/shape.h"

namespace reel::internal::cpu {
namespace {

constexpr std::int64_t kWidestVector = 16;
constexpr std::int64_t kLongestColumn = 128;
constexpr std::int64_t kKeptBytes = std::int64_t{64} << 20;

// exp(-2 pi i k / n). Whole quarter turns are taken out in integers, so it is right to the last
// digit.
std::complex<double> unit_root(std::int64_t k, std::int64_t n) {
  const std::int64_t quarters = (8 * k + n) / (2 * n);
  const double angle =
      std::numbers::pi / 2 * (static_cast<double>(4 * k - quarters * n) / static_cast<double>(n));
  std::complex<double> root(std::cos(angle), -std::sin(angle));
  for (std::int64_t i = 0; i < quarters % 4; ++i) root = {root.imag(), -root.real()};
  return root;
}

template <typename T, typename Value>
SplitTable<T> split_table(std::int64_t count, Value value) {
  SplitTable<T> table{std::vector<T>(count + kWidestVector), std::vector<T>(count + kWidestVector)};
  for (std::int64_t i = 0; i < count; ++i) {
    const std::complex<double> z = value(i);
    table.real[i] = static_cast<T>(z.real());
    table.imag[i] = static_cast<T>(z.imag());
  }
  return table;
}

template <typename T>
std::vector<Pass<T>> passes_for(std::int64_t length) {
  std::vector<Pass<T>> passes;
  for (const int radix : radices_of(length)) {
    Pass<T>& pass = passes.emplace_back(Pass<T>{radix, length / radix, {}});
    for (std::int64_t position = 0; position < pass.rest; ++position) {
      for (int power = 1; power < radix; ++power)
        pass.twiddles.emplace_back(unit_root(position * power, length));
    }
    length = pass.rest;
  }
  return passes;
}

// The work of transforming the columns of [rows, columns], in vectors.
double column_cost(std::int64_t rows, std::int64_t columns) {
  double cost = 0;
  for (const int radix : radices_of(rows)) {
    cost += static_cast<double>(rows * divide_up(columns, kWidestVector)) * (radix == 7 ? 1.5 : 1);
    rows /= radix;
    columns *= radix;
  }
  return cost;
}

// The rows of the matrix that costs least, and that cost. Of equals, it is the most nearly square.
std::pair<std::int64_t, double> best_matrix(std::int64_t length) {
  if (length <= kLongestColumn) return {length, column_cost(length, 1) / kWidestVector};
  std::pair<std::int64_t, double> best{1, INFINITY};
  for (std::int64_t rows = 2; rows * rows <= length; ++rows) {
    if (length % rows != 0) continue;
    const std::int64_t columns = length / rows;
    // A transpose takes about two passes, and more where its rows do not fill vectors.
    const double cost = column_cost(rows, columns) + column_cost(columns, rows) +
                        2.0 * static_cast<double>(columns * divide_up(rows, kWidestVector));
    if (cost <= best.second) best = {rows, cost};
  }
  return best;
}

template <typename T>
SmoothTables<T> smooth_tables(std::int64_t length) {
  const std::int64_t rows = best_matrix(length).first;
  const std::int64_t columns = length / rows;
  return {rows, columns, passes_for<T>(rows), passes_for<T>(columns),
          split_table<T>(columns > 1 ? length : 0, [&](std::int64_t i) {
            return unit_root(i / columns * (i % columns), length);
          })};
}

// The cheapest of the next few smooth lengths.
std::int64_t convolution_length(std::int64_t least) {
  std::int64_t best = next_smooth(least);
  for (std::int64_t length = best; length < least + least / 4; length = next_smooth(length + 1))
    best = best_matrix(length).second < best_matrix(best).second ? length : best;
  return best;
}

template <typename T>
void add_chirp(TransformTables<T>& tables, std::int64_t length) {
  const auto chirp = [&](std::int64_t k) { return unit_root(k * k % (2 * length), 2 * length); };
  const std::int64_t padded = convolution_length(tables.inputs + tables.outputs - 1);
  tables.smooth = smooth_tables<T>(padded);
  tables.chirp = split_table<T>(length, chirp);
  SplitTable<double> filter = split_table<double>(padded, [&](std::int64_t k) {
    if (k >= tables.outputs && padded - k >= tables.inputs) return std::complex<double>();
    return std::conj(chirp(k < tables.outputs ? k : padded - k)) / static_cast<double>(padded);
  });
  transform_in_place(smooth_tables<double>(padded), filter);
  tables.filter = split_table<T>(
      padded, [&](std::int64_t k) { return std::complex(filter.real[k], filter.imag[k]); });
}

template <typename T>
TransformTables<T> make_tables(Transform transform, std::int64_t length) {
  TransformTables<T> tables{.inputs = length, .outputs = length};
  if (transform != Transform::kComplex && length % 2 == 0) {
    tables.untangling = split_table<T>(length / 2 + 1, [&](std::int64_t k) {
      const std::complex<double> root = unit_root(k, length);
      return std::complex(root.imag(),
                          transform == Transform::kFromReal ? -root.real() : root.real());
    });
    tables.inputs = tables.outputs = length /= 2;
  } else if (transform != Transform::kComplex) {
    (transform == Transform::kFromReal ? tables.outputs : tables.inputs) = length / 2 + 1;
  }
  if (next_smooth(length) == length) {
    tables.smooth = smooth_tables<T>(length);
  } else {
    add_chirp(tables, length);
  }
  return tables;
}

template <typename T>
std::int64_t bytes_of(const TransformTables<T>& tables) {
  return 1024 + 2 * std::int64_t{sizeof(T)} *
                    (std::ssize(tables.untangling.real) + std::ssize(tables.chirp.real) +
                     std::ssize(tables.filter.real) + 2 * tables.smooth.length());
}

}  // namespace

template <typename T>
std::shared_ptr<const TransformTables<T>> tables_for(Transform transform, std::int64_t length) {
  using Key = std::pair<Transform, std::int64_t>;
  using Kept = std::pair<Key, std::shared_ptr<const TransformTables<T>>>;
  static std::mutex& mutex = *new std::mutex;
  static std::list<Kept>& kept = *new std::list<Kept>;  // From the latest to be used.
  const Key key(transform, length);
  {
    const std::scoped_lock lock(mutex);
    if (const auto found = std::ranges::find(kept, key, &Kept::first); found != kept.end()) {
      kept.splice(kept.begin(), kept, found);
      return found->second;
    }
  }
  auto tables = std::make_shared<const TransformTables<T>>(make_tables<T>(transform, length));
  const std::scoped_lock lock(mutex);
  std::int64_t bytes = bytes_of(*tables);
  std::erase_if(kept,
                [&](const Kept& other) { return (bytes += bytes_of(*other.second)) > kKeptBytes; });
  kept.emplace_front(key, tables);
  return tables;
}

template std::shared_ptr<const TransformTables<float>> tables_for(Transform, std::int64_t);
template std::shared_ptr<const TransformTables<double>> tables_for(Transform, std::int64_t);

}  // namespace reel::internal::cpu
