// Tile functions as plain loops: integers, bool, conversions, and what is left to the C library.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "reel/backends/cpu/tile.h"
#include "reel/backends/cpu/wrapping.h"
#include "reel/core/primitives.h"
#include "reel/core/visit_dtype.h"

namespace reel::internal::cpu {
namespace {

constexpr double kPlain = 0.5;
constexpr double kLibraryCall = 10;

template <typename T>
class Reader {
 public:
  Reader(const Tile& tile, std::int64_t row)
      : data_(tile.row<T>(row)), stride_(tile.column_stride) {}
  T operator[](std::int64_t i) const { return data_[i * stride_]; }

 private:
  const T* data_;
  std::int64_t stride_;
};

template <typename Function, typename... Args>
void map(const Tile& result, const Tile& a, const Tile& b, const Tile& c, std::int64_t rows,
         std::int64_t columns) {
  const std::array tiles = {&a, &b, &c};
  const auto map_row = [&](std::int64_t row, const Reader<Args>... arguments) {
    auto* out = result.row<std::invoke_result_t<Function, Args...>>(row);
    for (std::int64_t i = 0; i < columns; ++i) out[i] = Function()(arguments[i]...);
  };
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    for (std::int64_t row = 0; row < rows; ++row) map_row(row, Reader<Args>(*tiles[I], row)...);
  }(std::index_sequence_for<Args...>());
}

template <typename Function, typename T>
void fold_each_row(std::byte* result, const Tile& tile, std::int64_t rows, std::int64_t columns) {
  for (std::int64_t row = 0; row < rows; ++row) {
    const T* in = tile.row<T>(row);
    reinterpret_cast<T*>(result)[row] = std::accumulate(in + 1, in + columns, in[0], Function());
  }
}

template <typename Function, typename T>
void fold_each_column(std::byte* result, const Tile& tile, std::int64_t rows,
                      std::int64_t columns) {
  T* out = reinterpret_cast<T*>(result);
  std::copy_n(tile.row<T>(0), columns, out);
  for (std::int64_t row = 1; row < rows; ++row)
    std::transform(out, out + columns, tile.row<T>(row), out, Function());
}

// Reads the argument types off a lambda.
template <typename Function, typename Result, typename... Args>
TileOp tile_op(Result (Function::* /*call*/)(Args...) const, double nanoseconds) {
  return {map<Function, Args...>, nanoseconds};
}

template <typename T>
class Registrar {
 public:
  explicit Registrar(TileTable& table) : table_(table) {}

  template <typename Function>
  TileOp& add(const Op& op, Function /*function*/, double nanoseconds = kPlain) const {
    return table_[op][dtype_of<T>] = tile_op(&Function::operator(), nanoseconds);
  }

  template <typename Function>
  void add_with_folds(const Op& op, Function function) const {
    TileOp& entry = add(op, function);
    entry.fold_each_row = fold_each_row<Function, T>;
    entry.fold_each_column = fold_each_column<Function, T>;
  }

 private:
  TileTable& table_;
};

template <std::integral T>
void add_integral(const Registrar<T>& r) {
  r.add_with_folds(kAdd, [](T a, T b) { return wrapping_add(a, b); });
  r.add_with_folds(kMaximum, [](T a, T b) { return std::max(a, b); });
  r.add_with_folds(kMinimum, [](T a, T b) { return std::min(a, b); });
  r.add(kMultiply, [](T a, T b) { return wrapping_multiply(a, b); });
  r.add(kEqual, [](T a, T b) { return a == b; });
  r.add(kNotEqual, [](T a, T b) { return a != b; });
  r.add(kLess, [](T a, T b) { return a < b; });
  r.add(kLessEqual, [](T a, T b) { return a <= b; });
  r.add(kWhere, [](bool condition, T a, T b) { return condition ? a : b; });
}

template <std::integral T>
void add_integer(const Registrar<T>& r) {
  add_integral(r);
  r.add(kSubtract, [](T a, T b) { return wrapping_subtract(a, b); });
  r.add(kNegative, [](T x) { return wrapping_subtract(T{0}, x); });
  r.add(kAbs, [](T x) { return std::cmp_less(x, 0) ? wrapping_subtract(T{0}, x) : x; });
  r.add(kSign, [](T x) { return static_cast<T>(std::cmp_less(x, 0) ? -1 : x != 0); });
  r.add(kRelu, [](T x) { return std::max(x, T{0}); });
  // The lowest value over -1 would trap.
  r.add(kDivide, [](T a, T b) -> T {
    if (std::cmp_equal(b, -1)) return wrapping_subtract(T{0}, a);
    return b == 0 ? 0 : a / b;
  });
  r.add(kRemainder, [](T a, T b) -> T { return b == 0 || std::cmp_equal(b, -1) ? 0 : a % b; });
}

template <std::floating_point T>
void add_float(const Registrar<T>& r) {
  r.add(
      kRemainder,
      [](T a, T b) {
        const T truncated = std::fmod(a, b);
        if (truncated == 0) return std::copysign(T{0}, b);
        return (truncated < 0) == (b < 0) ? truncated : truncated + b;
      },
      kLibraryCall);
  r.add(kPow, [](T a, T b) { return std::pow(a, b); }, kLibraryCall);
}

double normal_cdf(double x) { return 0.5 * std::erfc(-x / std::numbers::sqrt2); }

// Past this the normal density is zero, and infinity times it would be NaN.
double within_tails(double x) { return std::clamp(x, -40.0, 40.0); }

void add_double_functions(const Registrar<double>& r) {
  r.add(kExp, [](double x) { return std::exp(x); }, kLibraryCall);
  r.add(kLog, [](double x) { return std::log(x); }, kLibraryCall);
  r.add(kTanh, [](double x) { return std::tanh(x); }, kLibraryCall);
  r.add(kErf, [](double x) { return std::erf(x); }, kLibraryCall);
  r.add(kSigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, kLibraryCall);
  r.add(
      kGelu, [](double x) { return (x < 0 ? within_tails(x) : x) * normal_cdf(x); }, kLibraryCall);
  r.add(
      kGeluSlope,
      [](double x) {
        constexpr double kPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
        return normal_cdf(x) + within_tails(x) * kPeak * std::exp(-0.5 * x * x);
      },
      2 * kLibraryCall);
}

template <typename To>
struct Convert {
  template <typename From>
  To operator()(From x) const {
    if constexpr (std::floating_point<From> && std::integral<To> && !std::same_as<To, bool>) {
      using Limits = std::numeric_limits<To>;
      if (std::isnan(x)) return 0;
      if (x <= static_cast<From>(Limits::min())) return Limits::min();
      if (x >= static_cast<From>(Limits::max())) return Limits::max();
    }
    return static_cast<To>(x);
  }
};

}  // namespace

void add_scalar_tiles(TileTable& table) {
  add_integral(Registrar<bool>(table));
  add_integer(Registrar<std::uint8_t>(table));
  add_integer(Registrar<std::int8_t>(table));
  add_integer(Registrar<std::uint32_t>(table));
  add_integer(Registrar<std::int32_t>(table));
  add_integer(Registrar<std::int64_t>(table));
  add_float(Registrar<float>(table));
  add_float(Registrar<double>(table));
  add_double_functions(Registrar<double>(table));
}

TileOp cast_tile(DType from, DType to) {
  if (!has_host_type(from) || !has_host_type(to)) return {};
  return visit_dtype(from, [&]<typename From>() {
    return visit_dtype(to, []<typename To>() { return TileOp{map<Convert<To>, From>, kPlain}; });
  });
}

}  // namespace reel::internal::cpu
