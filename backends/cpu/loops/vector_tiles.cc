// Tile functions for f32 and f64, on vectors.

#include <cstring>
#include <type_traits>

#include "reel/backends/cpu/isa.h"
#include "reel/backends/cpu/loops/tile.h"
#include "reel/core/ir/primitives.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/loops/vector_tiles.cc"
#include <hwy/foreach_target.h>
#include "reel/backends/cpu/vector_math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {
namespace {

// Rough nanoseconds for one f32 element.
constexpr double kCheap = 0.07;
constexpr double kDivision = 0.2;
constexpr double kPolynomial = 0.6;

// A row of an argument, read with as many lanes as a vector of T has. A row of bool gives masks.
template <typename T, typename Stored>
class Reader {
 public:
  HWY_INLINE Reader(const Tile& tile, std::int64_t row)
      : row_(tile.row<Lane>(row)),
        repeats_(tile.column_stride == 0),
        first_(hn::Set(LaneTag(), *row_)) {}

  template <typename At>
  HWY_INLINE auto operator()(At at) const {
    const auto lanes = repeats_ ? first_ : at.load(LaneTag(), row_);
    if constexpr (std::is_same_v<Stored, bool>) {
      const hn::RebindToUnsigned<Tag<T>> wide;
      return hn::RebindMask(Tag<T>(), hn::Ne(hn::PromoteTo(wide, lanes), hn::Zero(wide)));
    } else {
      return lanes;
    }
  }

 private:
  using Lane = std::conditional_t<std::is_same_v<Stored, bool>, std::uint8_t, Stored>;
  using LaneTag = hn::Rebind<Lane, Tag<T>>;

  const Lane* row_;
  bool repeats_;
  hn::Vec<LaneTag> first_;
};

template <typename T>
HWY_INLINE Vec<T> storable(Vec<T> v) {
  return v;
}

template <typename T>
HWY_INLINE auto storable(hn::Mask<Tag<T>> mask) {
  const hn::RebindToUnsigned<Tag<T>> wide;
  return hn::TruncateTo(hn::Rebind<std::uint8_t, Tag<T>>(),
                        hn::IfThenElseZero(hn::RebindMask(wide, mask), hn::Set(wide, 1)));
}

template <typename Function, typename T, typename... Readers>
HWY_INLINE void map_row(const Tile& result, std::int64_t row, std::int64_t columns,
                        Readers... arguments) {
  using Lane = hn::TFromV<decltype(storable<T>(Function()(arguments(Whole())...)))>;
  Lane* out = result.row<Lane>(row);
  const auto value = [&](auto at) REEL_LAMBDA { return storable<T>(Function()(arguments(at)...)); };
  if (columns < kLanes<T>) {
    const Tail all{0, static_cast<std::size_t>(columns)};
    return all.store(value(all), out);
  }
  // The last vector may overlap the one before, whose result may replace an argument.
  const Whole last{columns - kLanes<T>};
  const auto last_value = value(last);
  for (Whole at{0}; at.start < last.start; at.start += kLanes<T>) at.store(value(at), out);
  last.store(last_value, out);
}

template <typename Function, typename T, int kArity>
void map(const Tile& result, const Tile& a, const Tile& b, const Tile& c, std::int64_t rows,
         std::int64_t columns) {
  using Floats = Reader<T, T>;
  for (std::int64_t row = 0; row < rows; ++row) {
    if constexpr (kArity == 1) {
      map_row<Function, T>(result, row, columns, Floats(a, row));
    } else if constexpr (kArity == 2) {
      map_row<Function, T>(result, row, columns, Floats(a, row), Floats(b, row));
    } else {
      map_row<Function, T>(result, row, columns, Reader<T, bool>(a, row), Floats(b, row),
                           Floats(c, row));
    }
  }
}

// `where`. A condition that is one to a row, as a mask of rows is, makes it a copy of whole rows.
template <typename T>
void select(const Tile& result, const Tile& condition, const Tile& a, const Tile& b,
            std::int64_t rows, std::int64_t columns) {
  const auto by_lane = [](hn::Mask<Tag<T>> holds, Vec<T> x, Vec<T> y)
                           REEL_LAMBDA { return hn::IfThenElse(holds, x, y); };
  if (condition.column_stride != 0)
    return map<decltype(by_lane), T, 3>(result, condition, a, b, rows, columns);
  for (std::int64_t row = 0; row < rows; ++row) {
    const Tile& chosen = *condition.row<bool>(row) ? a : b;
    const T* in = chosen.row<T>(row);
    T* out = result.row<T>(row);
    if (chosen.column_stride == 0) {
      for_each_vector<T>(columns, [out, v = splat(*in)](auto at) REEL_LAMBDA { at.store(v, out); });
    } else {
      std::memmove(out, in, columns * sizeof(T));
    }
  }
}

template <typename Reduction, typename T, bool kOfSizes = false>
void fold_each_row(std::byte* result, const Tile& tile, std::int64_t rows, std::int64_t columns) {
  for (std::int64_t row = 0; row < rows; ++row) {
    const T* in = tile.row<T>(row);
    reinterpret_cast<T*>(result)[row] = hn::GetLane(reduce_row<Reduction, T>(
        columns, [&](auto at) REEL_LAMBDA { return kOfSizes ? hn::Abs(at(in)) : at(in); }));
  }
}

// The maximum of numbers that have no sign. Their bits are ordered as integers are, with NaN last.
struct LargestSize {
  static constexpr double kIdentity = 0;
  template <typename V>
  HWY_INLINE V operator()(V a, V b) const {
    const hn::RebindToSigned<hn::DFromV<V>> bits;
    return hn::BitCast(hn::DFromV<V>(), hn::Max(hn::BitCast(bits, a), hn::BitCast(bits, b)));
  }
  template <typename V>
  static HWY_INLINE V across(V v) {
    const hn::RebindToSigned<hn::DFromV<V>> bits;
    return hn::BitCast(hn::DFromV<V>(), hn::MaxOfLanes(bits, hn::BitCast(bits, v)));
  }
};

template <typename Reduction, typename T>
void fold_each_column(std::byte* result, const Tile& tile, std::int64_t rows,
                      std::int64_t columns) {
  const Reduction combine;
  const std::int64_t stride = tile.row_stride;
  for_each_vector<T>(columns, [&](auto at) REEL_LAMBDA {
    const T* in = tile.row<T>(0);
    Vec<T> total = at(in);
    std::int64_t row = 1;
    for (; row + 4 <= rows; row += 4) {
      const T* four = in + row * stride;
      total = combine(total, combine(combine(at(four), at(four + stride)),
                                     combine(at(four + 2 * stride), at(four + 3 * stride))));
    }
    for (; row < rows; ++row) total = combine(total, at(in + row * stride));
    at.store(total, reinterpret_cast<T*>(result));
  });
}

template <typename T>
class Registrar {
 public:
  explicit Registrar(TileTable& table) : table_(table) {}

  template <int kArity, typename Function>
  TileOp& add(const Op& op, Function /*function*/, double nanoseconds = kCheap) const {
    return add_tile(op, map<Function, T, kArity>, nanoseconds);
  }

  TileOp& add_tile(const Op& op, TileFunction function, double nanoseconds = kCheap) const {
    return table_[op][dtype_of<T>] = {function, nanoseconds * sizeof(T) / sizeof(float)};
  }

  template <typename Reduction>
  TileOp& add_with_folds(const Op& op) const {
    TileOp& entry = add<2>(op, Reduction());
    entry.fold_each_row = fold_each_row<Reduction, T>;
    entry.fold_each_column = fold_each_column<Reduction, T>;
    return entry;
  }

 private:
  TileTable& table_;
};

template <typename T>
void add_arithmetic(const Registrar<T>& r) {
  using V = Vec<T>;
  r.template add_with_folds<Sum>(kAdd).fold_sizes_in_each_row = fold_each_row<Sum, T, true>;
  r.template add_with_folds<Multiplication>(kMultiply);
  r.template add_with_folds<Maximum>(kMaximum).fold_sizes_in_each_row =
      fold_each_row<LargestSize, T, true>;
  r.template add_with_folds<Minimum>(kMinimum);
  r.template add<2>(kSubtract, [](V a, V b) REEL_LAMBDA { return a - b; });
  r.template add<2>(kDivide, [](V a, V b) REEL_LAMBDA { return a / b; }, kDivision);
  r.template add<2>(kChain, [](V d, V p) REEL_LAMBDA {
    return hn::IfThenZeroElse(hn::Eq(d, like(d, 0)), d * p);
  });
  r.template add<1>(kNegative, [](V x) REEL_LAMBDA { return hn::Neg(x); });
  r.template add<1>(kAbs, [](V x) REEL_LAMBDA { return hn::Abs(x); });
  r.template add<1>(kSign, [](V x) REEL_LAMBDA {
    return hn::IfThenElse(hn::Gt(hn::Abs(x), like(x, 0)), hn::CopySign(like(x, 1), x), hn::Abs(x));
  });
  r.template add<1>(kFloor, [](V x) REEL_LAMBDA { return hn::Floor(x); });
  r.template add<1>(kRound, [](V x) REEL_LAMBDA { return hn::Round(x); });
  r.template add<1>(kSqrt, [](V x) REEL_LAMBDA { return hn::Sqrt(x); }, kDivision);
  r.template add<1>(kRelu, [](V x) REEL_LAMBDA { return relu(x); });
  r.template add<2>(kEqual, [](V a, V b) REEL_LAMBDA { return hn::Eq(a, b); });
  r.template add<2>(kNotEqual, [](V a, V b) REEL_LAMBDA { return hn::Not(hn::Eq(a, b)); });
  r.template add<2>(kLess, [](V a, V b) REEL_LAMBDA { return hn::Lt(a, b); });
  r.template add<2>(kLessEqual, [](V a, V b) REEL_LAMBDA { return hn::Le(a, b); });
  r.add_tile(kWhere, select<T>);
}

void add_functions(const Registrar<float>& r) {
  r.add<1>(kExp, [](F32 x) REEL_LAMBDA { return exp(x); }, kPolynomial);
  r.add<1>(kLog, [](F32 x) REEL_LAMBDA { return log(x); }, kPolynomial);
  r.add<1>(kExpm1, [](F32 x) REEL_LAMBDA { return expm1(x); }, kPolynomial);
  r.add<1>(kLog1p, [](F32 x) REEL_LAMBDA { return log1p(x); }, kPolynomial);
  r.add<1>(kSin, [](F32 x) REEL_LAMBDA { return wave<true>(x); }, kPolynomial);
  r.add<1>(kCos, [](F32 x) REEL_LAMBDA { return wave<false>(x); }, kPolynomial);
  r.add<1>(kTanh, [](F32 x) REEL_LAMBDA { return tanh(x); }, kPolynomial);
  r.add<1>(kErf, [](F32 x) REEL_LAMBDA { return erf(x); }, kPolynomial);
  r.add<1>(kSigmoid, [](F32 x) REEL_LAMBDA { return sigmoid(x); }, kPolynomial);
  r.add<1>(kGelu, [](F32 x) REEL_LAMBDA { return gelu(x); }, kPolynomial);
  r.add<1>(kGeluSlope, [](F32 x) REEL_LAMBDA { return gelu_slope(x); }, kPolynomial);
  r.add<1>(kSilu, [](F32 x) REEL_LAMBDA { return silu(x); }, kPolynomial);
  r.add<1>(kSiluSlope, [](F32 x) REEL_LAMBDA { return silu_slope(x); }, kPolynomial);
}

using Words = Vec<std::uint32_t>;
using HalfWordTag = hn::Rebind<std::uint16_t, Tag<float>>;
using HalfWords = hn::Vec<HalfWordTag>;

// In integers, because the instruction that some processors have for this drops subnormals.
HWY_INLINE HalfWords round_to_bf16(F32 x) {
  const Words bits = hn::BitCast(Tag<std::uint32_t>(), x);
  const Words rounded = bits + splat(0x7FFFU) + hn::And(hn::ShiftRight<16>(bits), splat(1U));
  const auto is_nan = hn::RebindMask(Tag<std::uint32_t>(), hn::IsNaN(x));
  const Words wide = hn::IfThenElse(is_nan, hn::Or(bits, splat(0x400000U)), rounded);
  return hn::TruncateTo(HalfWordTag(), hn::ShiftRight<16>(wide));
}

// A cast between f32 and a half type, whose elements are handled as their bits.
template <typename From, typename Function>
TileOp half_cast(Function /*function*/) {
  const TileFunction cast = [](const Tile& result, const Tile& a, const Tile&, const Tile&,
                               std::int64_t rows, std::int64_t columns) HWY_ATTR {
    for (std::int64_t row = 0; row < rows; ++row) {
      const Reader<float, From> in(a, row);
      auto* out = result.row<hn::TFromV<decltype(Function()(in(Whole())))>>(row);
      for_each_vector<float>(columns,
                             [&](auto at) REEL_LAMBDA { at.store(Function()(in(at)), out); });
    }
  };
  return {cast, kCheap};
}

}  // namespace

TileOp find_cast(DType from, DType to) {
  if (from == DType::kF32 && to == DType::kBF16) {
    return half_cast<float>([](F32 x) REEL_LAMBDA { return round_to_bf16(x); });
  }
  if (from == DType::kBF16 && to == DType::kF32) {
    return half_cast<std::uint16_t>([](HalfWords x) REEL_LAMBDA {
      return hn::BitCast(Tag<float>(), hn::ShiftLeft<16>(hn::PromoteTo(Tag<std::uint32_t>(), x)));
    });
  }
  // The baseline has no instructions for f16, and converts one element at a time.
#if HWY_TARGET <= HWY_AVX2
  using F16Tag = hn::Rebind<hwy::float16_t, Tag<float>>;
  if (from == DType::kF32 && to == DType::kF16) {
    return half_cast<float>(
        [](F32 x) REEL_LAMBDA { return hn::BitCast(HalfWordTag(), hn::DemoteTo(F16Tag(), x)); });
  }
  if (from == DType::kF16 && to == DType::kF32) {
    return half_cast<std::uint16_t>([](HalfWords x) REEL_LAMBDA {
      return hn::PromoteTo(Tag<float>(), hn::BitCast(F16Tag(), x));
    });
  }
#endif
  return {};
}

void add_tiles(TileTable& table) {
  add_arithmetic(Registrar<float>(table));
  add_arithmetic(Registrar<double>(table));
  add_functions(Registrar<float>(table));
}

}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::internal::cpu {

void add_vector_tiles(TileTable& table) { REEL_DISPATCH(add_tiles)(table); }
TileOp vector_cast_tile(DType from, DType to) { return REEL_DISPATCH(find_cast)(from, to); }

}  // namespace reel::internal::cpu
#endif
