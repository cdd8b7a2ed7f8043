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
constexpr int kGroup = 32;

template <typename T>
class LaneKernel final : public Kernel {
 public:
  using Method = void (*)(const LaneCall<T>&);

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
      // Leftovers in the unused lanes could keep an iteration going.
      if (i < inputs_ && count < kGroup) std::fill_n(next, size * kGroup, T{0});
      if (i < inputs_)
        transpose(as<T>(buffers[i]) + first * s.stride, s.stride, count, size, next, kGroup);
      next += size * kGroup;
    }
    const LaneCall<T> whole = call;
    for (std::int64_t lane = 0; lane < count; lane += kLanes<T>) {
      for (std::size_t i = 0; i < stacks_.size(); ++i)
        call.operands[i].data = whole.operands[i].data + lane;
      method_(call);
    }
    for (std::size_t i = inputs_; i < stacks_.size(); ++i) {
      const Stack& s = stacks_[i];
      const T* lanes = whole.operands[i].data;
      if (s.dtype == DType::kBool) {
        convert(lanes, s, count, as<bool>(buffers[i]) + first * s.stride);
      } else if (s.dtype == DType::kI32) {
        convert(lanes, s, count, as<std::int32_t>(buffers[i]) + first * s.stride);
      } else {
        transpose(lanes, kGroup, s.rows * s.columns, count, as<T>(buffers[i]) + first * s.stride,
                  s.stride);
      }
    }
  }

  template <typename Integer>
  static void convert(const T* lanes, const Stack& s, std::int64_t count, Integer* to) {
    for (std::int64_t j = 0; j < s.columns; ++j) {
      for (std::int64_t i = 0; i < count; ++i)
        to[i * s.stride + j] =
            static_cast<Integer>(static_cast<std::int32_t>(lanes[j * kGroup + i]));
    }
  }

  Stacks stacks_;
  std::size_t inputs_;
  Method method_;
  std::array<bool, 2> flags_{};
};

template <typename T>
Ref<Kernel> make_for(const KernelCall& call) {
  const std::array<std::pair<const Op*, typename LaneKernel<T>::Method>, 7> methods = {{
      {&kMatmul, multiply_lanes<T>},
      {&kSolve, solve_lanes<T>},
      {&kSolveTriangular, solve_triangular_lanes<T>},
      {&kCholesky, cholesky_lanes<T>},
      {&kLu, lu_lanes<T>},
      {&kDet, det_lanes<T>},
      {&kEigh, eigh_lanes<T>},
  }};
  const auto found = std::ranges::find(methods, &call.op, &decltype(methods)::value_type::first);
  return make_ref<LaneKernel<T>>(call, found->second);
}

}  // namespace
}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::internal::cpu {

bool has_small_matrices(const TensorType& type) {
  const auto [shorter, longer] = std::minmax(type.shape[-2], type.shape[-1]);
  return is_floating(type.dtype) && !is_half(type.dtype) && shorter > 0 &&
         longer <= HWY_NAMESPACE::kLongestSide;
}

Ref<Kernel> make_lane_kernel(const KernelCall& call) {
  return (call.input(0).dtype == DType::kF32 ? REEL_DISPATCH(make_for<float>)
                                             : REEL_DISPATCH(make_for<double>))(call);
}

}  // namespace reel::internal::cpu
#endif
