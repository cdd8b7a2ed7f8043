// Moves groups of small matrices into vector lanes, and back.

#include "reel/backends/cpu/lanes/small_matrices.h"

#include "reel/backends/cpu/isa.h"
#include "reel/backends/cpu/lanes/stack.h"
#include "reel/backends/cpu/thread_state.h"
#include "reel/core/ir/primitives.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/lanes/small_matrices.cc"
#include <hwy/foreach_target.h>
#include "reel/backends/cpu/lanes/methods-inl.h"
#include "reel/backends/cpu/transpose-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {
namespace {

// The matrices that are moved together. In scratch memory, each of their elements has a row.
constexpr int kGroup = 64;

// `transpose`, for vectors of up to three elements that follow one another. Gives whether they
// were.
template <typename T>
bool try_unzip(const T* from, std::int64_t size, T* lanes) {
  const Tag<T> tag;
  for (std::int64_t i = 0; size <= 3 && i < kGroup; i += kLanes<T>) {
    std::array<Vec<T>, 3> v{};
    if (size == 1) v[0] = hn::LoadU(tag, from + i);
    if (size == 2) hn::LoadInterleaved2(tag, from + 2 * i, v[0], v[1]);
    if (size == 3) hn::LoadInterleaved3(tag, from + 3 * i, v[0], v[1], v[2]);
    for (std::int64_t j = 0; j < size; ++j) hn::Store(v[j], tag, lanes + j * kGroup + i);
  }
  return size <= 3;
}

// The reverse of that.
template <typename T>
bool try_zip(const T* lanes, std::int64_t size, T* to) {
  const Tag<T> tag;
  for (std::int64_t i = 0; size <= 3 && i < kGroup; i += kLanes<T>) {
    const auto v = [&](int j) REEL_LAMBDA { return hn::Load(tag, lanes + j * kGroup + i); };
    if (size == 1) hn::StoreU(v(0), tag, to + i);
    if (size == 2) hn::StoreInterleaved2(v(0), v(1), tag, to + 2 * i);
    if (size == 3) hn::StoreInterleaved3(v(0), v(1), v(2), tag, to + 3 * i);
  }
  return size <= 3;
}

// The sides of an operand, as a method's build takes them.
struct Sides {
  int rows;
  int columns;
};

// Runs a method on each vector of a group. With kSides, it works on copies of the operands, whose
// sides the compiler knows. It can then unroll each loop, and keep the matrices in registers.
template <typename T, auto kMethod, std::size_t kInputs, Sides... kSides>
void run_on_lanes(const LaneCall<T>& group, std::int64_t count) {
  static constexpr std::array<Sides, sizeof...(kSides)> kAll = {kSides...};
  for (std::int64_t lane = 0; lane < count; lane += kLanes<T>) {
    const auto given = [&](int i) REEL_LAMBDA {
      Lanes<T> operand = group.operands[i];
      if (operand.data != nullptr) operand.data += lane;
      return operand;
    };
    HWY_ALIGN std::array<T, (1 + ... + (kSides.rows * kSides.columns)) * kLanes<T>> copies;
    LaneCall<T> call{{}, group.flags};
    T* next = copies.data();
    unrolled<5>([&](std::size_t i) REEL_LAMBDA {
      if (i >= kAll.size()) {
        if (kAll.empty()) call.operands[i] = given(i);
        return;
      }
      call.operands[i] = {next, kAll[i].rows, kAll[i].columns,
                          static_cast<int>(kAll[i].columns * kLanes<T>), kLanes<T>};
      next += kAll[i].rows * kAll[i].columns * kLanes<T>;
      if (i < kInputs) call.operands[i].fill(given(i));
    });
    kMethod(call);
    unrolled<kAll.size()>([&](std::size_t i) REEL_LAMBDA {
      if (i >= kInputs) call.operands[i].copy_to(given(i));
    });
  }
}

template <typename T>
class LaneKernel final : public Kernel {
 public:
  using Method = void (*)(const LaneCall<T>& group, std::int64_t count);

  LaneKernel(const KernelCall& call, Method method)
      : stacks_(Stack::all_of(call)), inputs_(call.inputs.size()), method_(method) {
    for (std::size_t i = 0; i < call.attributes.size(); ++i) flags_[i] = call.attributes.flag(i);
    const Stack& a = stacks_[0];
    const double each =
        (&call.op == &kEigh ? 4 : 0.4) * static_cast<double>(a.rows * a.rows * a.columns);
    work_ = {divide_up(a.count, kGroup), 100 + each * static_cast<double>(a.count)};
  }

  void run(Buffers buffers) const override {
    work_.run([&](std::int64_t begin, std::int64_t end) HWY_ATTR {
      for (std::int64_t group = begin; group < end; ++group) run_group(buffers, group * kGroup);
    });
  }

 private:
  void run_group(Buffers buffers, std::int64_t first) const {
    const std::int64_t count = std::min<std::int64_t>(stacks_[0].count - first, kGroup);
    LaneCall<T> call{{}, flags_};
    T* next = as<T>(thread_scratch());
    for (std::size_t i = 0; i < stacks_.size(); ++i) {
      const Stack& s = stacks_[i];
      call.operands[i] = {next, static_cast<int>(s.rows), static_cast<int>(s.columns),
                          static_cast<int>(s.row_stride * kGroup),
                          static_cast<int>(s.column_stride * kGroup)};
      const std::int64_t size = s.rows * s.columns;
      if (i < inputs_) {
        const T* from = as<T>(buffers[i]) + first * s.stride;
        // Leftovers in the unused lanes could keep an iteration going.
        if (count < kGroup) std::fill_n(next, size * kGroup, T{0});
        if (count < kGroup || s.stride != size || !try_unzip(from, size, next))
          transpose(from, s.stride, count, size, next, kGroup);
      }
      next += size * kGroup;
    }
    method_(call, count);
    for (std::size_t i = inputs_; i < stacks_.size(); ++i) {
      const Stack& s = stacks_[i];
      const T* lanes = call.operands[i].data;
      const std::int64_t size = s.rows * s.columns;
      if (s.dtype == DType::kBool) {
        store_flags(lanes, count, as<std::uint8_t>(buffers[i]) + first);
      } else if (s.dtype == DType::kI32) {
        store_integers(lanes, size, count, as<std::int32_t>(buffers[i]) + first * size);
      } else if (T* to = as<T>(buffers[i]) + first * size;
                 count < kGroup || !try_zip(lanes, size, to)) {
        transpose(lanes, kGroup, size, count, to, size);
      }
    }
  }

  static void store_flags(const T* lanes, std::int64_t count, std::uint8_t* to) {
    const hn::RebindToUnsigned<Tag<T>> words;
    for_each_vector<T>(count, [&](auto at) REEL_LAMBDA {
      const auto ones = hn::Min(hn::BitCast(words, at(lanes)), hn::Set(words, 1));
      at.store(hn::TruncateTo(hn::Rebind<std::uint8_t, Tag<T>>(), ones), to);
    });
  }

  static void store_integers(const T* lanes, std::int64_t size, std::int64_t count,
                             std::int32_t* to) {
    for (std::int64_t j = 0; j < size; ++j) {
      for (std::int64_t i = 0; i < count; ++i)
        to[i * size + j] = static_cast<std::int32_t>(lanes[j * kGroup + i]);
    }
  }

  Stacks stacks_;
  std::size_t inputs_;
  Method method_;
  std::array<bool, 2> flags_{};
};

template <typename T, Sides... kSides>
typename LaneKernel<T>::Method solve_method(const KernelCall& call) {
  return call.attributes.flag(0) ? run_on_lanes<T, solve_lanes<T, true>, 2, kSides...>
                                 : run_on_lanes<T, solve_lanes<T, false>, 2, kSides...>;
}

template <typename T>
typename LaneKernel<T>::Method method_for_any_side(const KernelCall& call) {
  if (&call.op == &kMatmul) return run_on_lanes<T, multiply_lanes<T>, 2>;
  if (&call.op == &kSolve) return solve_method<T>(call);
  if (&call.op == &kSolveTriangular) return run_on_lanes<T, solve_triangular_lanes<T>, 2>;
  if (&call.op == &kCholesky) return run_on_lanes<T, cholesky_lanes<T>, 1>;
  if (&call.op == &kLu) return run_on_lanes<T, lu_lanes<T>, 1>;
  if (&call.op == &kDet) return run_on_lanes<T, det_lanes<T>, 1>;
  return run_on_lanes<T, eigh_lanes<T>, 1>;
}

// The build of a method for square matrices of kSide, or the general one where it has none.
template <typename T, int kSide>
typename LaneKernel<T>::Method method_for_side(const KernelCall& call) {
  constexpr Sides kSquare{kSide, kSide};
  constexpr Sides kColumn{kSide, 1};
  constexpr Sides kOne{1, 1};
  if (&call.op == &kCholesky) return run_on_lanes<T, cholesky_lanes<T>, 1, kSquare, kSquare, kOne>;
  if (&call.op == &kDet) return run_on_lanes<T, det_lanes<T>, 1, kSquare, kOne>;
  if (&call.op == &kSolve) {
    const std::int64_t columns = call.input(1).shape[-1];
    if (columns == 1) return solve_method<T, kSquare, kColumn, kColumn, kOne>(call);
    if (columns == kSide) return solve_method<T, kSquare, kSquare, kSquare, kOne>(call);
  }
  return method_for_any_side<T>(call);
}

// The sides of geometry have builds of their own.
template <typename T>
typename LaneKernel<T>::Method method_for(const KernelCall& call) {
  const std::int64_t side = call.input(0).shape[-1];
  if (side == 2) return method_for_side<T, 2>(call);
  if (side == 3) return method_for_side<T, 3>(call);
  if (side == 4) return method_for_side<T, 4>(call);
  return method_for_any_side<T>(call);
}

template <typename T>
Ref<Kernel> make_for(const KernelCall& call) {
  return make_ref<LaneKernel<T>>(call, method_for<T>(call));
}

}  // namespace
}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::internal::cpu {

bool has_small_matrices(const TensorType& type) {
  const auto [shorter, longer] = std::minmax(type.shape[-2], type.shape[-1]);
  return is_floating(type.dtype) && !is_half(type.dtype) && shorter > 0 && longer <= kSmallSide;
}

Ref<Kernel> make_lane_kernel(const KernelCall& call) {
  return (call.input(0).dtype == DType::kF32 ? REEL_DISPATCH(make_for<float>)
                                             : REEL_DISPATCH(make_for<double>))(call);
}

}  // namespace reel::internal::cpu
#endif
