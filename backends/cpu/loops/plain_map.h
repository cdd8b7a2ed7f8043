#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <type_traits>
#include <utility>

#include "reel/backends/cpu/loops/tile.h"

// Makes tile functions of functions of single elements.
namespace reel::internal::cpu {

inline constexpr double kPlainNanoseconds = 0.5;

template <typename T>
class PlainReader {
 public:
  PlainReader(const Tile& tile, std::int64_t row)
      : data_(tile.row<T>(row)), stride_(tile.column_stride) {}
  T operator[](std::int64_t i) const { return data_[i * stride_]; }

 private:
  const T* data_;
  std::int64_t stride_;
};

template <typename Function, typename... Args>
void plain_map(const Tile& result, const Tile& a, const Tile& b, const Tile& c, std::int64_t rows,
               std::int64_t columns) {
  const std::array tiles = {&a, &b, &c};
  const auto map_row = [&](std::int64_t row, const PlainReader<Args>... arguments) {
    auto* out = result.row<std::invoke_result_t<Function, Args...>>(row);
    for (std::int64_t i = 0; i < columns; ++i) out[i] = Function()(arguments[i]...);
  };
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    for (std::int64_t row = 0; row < rows; ++row)
      map_row(row, PlainReader<Args>(*tiles[I], row)...);
  }(std::index_sequence_for<Args...>());
}

template <typename Function, typename T>
void plain_fold_each_row(std::byte* result, const Tile& tile, std::int64_t rows,
                         std::int64_t columns) {
  for (std::int64_t row = 0; row < rows; ++row) {
    const T* in = tile.row<T>(row);
    reinterpret_cast<T*>(result)[row] = std::accumulate(in + 1, in + columns, in[0], Function());
  }
}

template <typename Function, typename T>
void plain_fold_each_column(std::byte* result, const Tile& tile, std::int64_t rows,
                            std::int64_t columns) {
  T* out = reinterpret_cast<T*>(result);
  std::copy_n(tile.row<T>(0), columns, out);
  for (std::int64_t row = 1; row < rows; ++row)
    std::transform(out, out + columns, tile.row<T>(row), out, Function());
}

// Reads the argument types off a lambda.
template <typename Function, typename Result, typename... Args>
TileOp tile_op(Result (Function::* /*call*/)(Args...) const, double nanoseconds) {
  return {plain_map<Function, Args...>, nanoseconds};
}

template <typename T>
class PlainRegistrar {
 public:
  explicit PlainRegistrar(TileTable& table) : table_(table) {}

  template <typename Function>
  TileOp& add(const Op& op, Function /*function*/, double nanoseconds = kPlainNanoseconds) const {
    return table_[op][dtype_of<T>] = tile_op(&Function::operator(), nanoseconds);
  }

  template <typename Function>
  void add_with_folds(const Op& op, Function function) const {
    TileOp& entry = add(op, function);
    entry.fold_each_row = plain_fold_each_row<Function, T>;
    entry.fold_each_column = plain_fold_each_column<Function, T>;
  }

 private:
  TileTable& table_;
};

}  // namespace reel::internal::cpu
