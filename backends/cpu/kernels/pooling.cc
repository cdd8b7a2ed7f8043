// Max pooling, with a lane to each channel.

#include <algorithm>
#include <array>
#include <limits>
#include <vector>

#include "reel/backends/cpu/isa.h"
#include "reel/backends/cpu/kernel.h"
#include "reel/backends/cpu/kernels/image_windows.h"
#include "reel/core/ir/primitives.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/pooling.cc"
#include <hwy/foreach_target.h>
#include "reel/backends/cpu/vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {
namespace {

// The taps of a window that are not in the padding, along one axis. Offsets count elements.
struct Side {
  std::int64_t first;
  std::int64_t step;
  std::int64_t count;
};

// Calls `visit(offset)` on each tap of a window in turn.
template <typename Visit>
HWY_INLINE void for_each_tap(Side rows, Side columns, Visit visit) {
  for (std::int64_t row = 0; row < rows.count; ++row) {
    const std::int64_t start = rows.first + row * rows.step + columns.first;
    for (std::int64_t column = 0; column < columns.count; ++column)
      visit(start + column * columns.step);
  }
}

template <typename T, typename At>
HWY_INLINE Vec<T> largest(const T* x, Side rows, Side columns, At at) {
  Vec<T> peak = splat(-std::numeric_limits<T>::infinity());
  // NaN is looked for on the side, so that one tap need not wait long for the one before.
  auto has_nan = hn::MaskFalse(Tag<T>());
  for_each_tap(rows, columns, [&](std::int64_t offset) REEL_LAMBDA {
    const Vec<T> value = at(x + offset);
    peak = hn::Max(value, peak);
    has_nan = hn::Or(has_nan, hn::IsNaN(value));
  });
  return hn::IfThenElse(has_nan, hn::NaN(Tag<T>()), peak);
}

template <typename T>
class MaxPool {
 public:
  explicit MaxPool(const ImageWindows& windows) : windows_(windows) {
    for (const int axis : {0, 1}) {
      const std::int64_t pixel = axis == 0 ? windows.offset_of(1, 0) : windows.channels;
      for (std::int64_t window = 0; window < windows.counts[axis]; ++window) {
        const auto [begin, end] = windows.taps(axis, window);
        const std::int64_t start =
            window * windows.stride[axis] + begin * windows.dilation[axis] - windows.padding[axis];
        sides_[axis].push_back({start * pixel, windows.dilation[axis] * pixel, end - begin});
      }
    }
  }

  // `row` counts the rows of windows of all the images.
  void forward(Buffers buffers, std::int64_t row) const {
    const std::int64_t channels = windows_.channels;
    const T* x = as<T>(buffers[0]) + row / windows_.counts[0] * windows_.image_elements();
    T* y = as<T>(buffers[1]) + row * windows_.counts[1] * channels;
    const Side rows = sides_[0][row % windows_.counts[0]];
    for (const Side columns : sides_[1]) {
      for_each_vector<T>(channels,
                         [&](auto at) REEL_LAMBDA { at.store(largest(x, rows, columns, at), y); });
      y += channels;
    }
  }

  // The gradient goes to the first tap that holds the largest value.
  void backward(Buffers buffers, std::int64_t image) const {
    const std::int64_t channels = windows_.channels;
    const T* x = as<T>(buffers[0]) + image * windows_.image_elements();
    const T* dy = as<T>(buffers[1]) + image * windows_.windows_per_image() * channels;
    T* dx = as<T>(buffers[2]) + image * windows_.image_elements();
    std::fill_n(dx, windows_.image_elements(), T{0});
    for (const Side rows : sides_[0]) {
      for (const Side columns : sides_[1]) {
        for_each_vector<T>(channels, [&](auto at) REEL_LAMBDA {
          const Vec<T> peak = largest(x, rows, columns, at);
          Vec<T> unspent = at(dy);
          for_each_tap(rows, columns, [&](std::int64_t offset) REEL_LAMBDA {
            const Vec<T> value = at(x + offset);
            const auto wins = hn::Or(hn::Eq(value, peak), hn::IsNaN(value));
            at.store(at(dx + offset) + hn::IfThenElseZero(wins, unspent), dx + offset);
            unspent = hn::IfThenZeroElse(wins, unspent);
          });
        });
        dy += channels;
      }
    }
  }

 private:
  ImageWindows windows_;
  std::array<std::vector<Side>, 2> sides_;  // For each row of windows, and each column.
};

// A unit is a row of the result, or for the gradient an image, since windows may overlap.
template <bool kBackward>
Ref<Kernel> make_max_pool(const KernelCall& call) {
  const Layout& pooled = kBackward ? call.input(1) : call.result();
  const ImageWindows windows(call.attributes, call.input(0).shape, pooled.shape,
                             ImageWindows::pair(call.attributes.integers(0)));
  const Work work{windows.batch * (kBackward ? 1 : windows.counts[0]),
                  (kBackward ? 0.4 : 0.2) * static_cast<double>(pooled.count()) *
                      static_cast<double>(windows.size[0] * windows.size[1])};
  return visit_float(pooled.dtype, [&]<typename T>() {
    return make_range_kernel(
        work, [pool = MaxPool<T>(windows)](Buffers buffers, std::int64_t begin, std::int64_t end) {
          for (std::int64_t unit = begin; unit < end; ++unit)
            kBackward ? pool.backward(buffers, unit) : pool.forward(buffers, unit);
        });
  });
}

}  // namespace

void add_pools(KernelTable& table) {
  table[kMaxPool] = {make_max_pool<false>, KernelMaker::accepts_dense};
  table[kMaxPoolBackward] = {make_max_pool<true>, KernelMaker::accepts_dense};
}

}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::internal::cpu {

void add_pool_kernels(KernelTable& table) { REEL_DISPATCH(add_pools)(table); }

}  // namespace reel::internal::cpu
#endif
