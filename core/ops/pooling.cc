#include "reel/core/ops/pooling.h"

#include "reel/core/ops/composite.h"
#include "reel/core/ops/windows.h"

namespace reel {
namespace {

using namespace internal;

Windows pool_windows(std::string_view name, std::int64_t rank, const Tensor& x, const Axes& kernel,
                     const Axes& stride, const Axes& padding, const Axes& dilation) {
  check_image(name, x, rank);
  Windows windows(name, rank, kernel, stride.size() > 0 ? stride : kernel, padding, dilation);
  for (std::int64_t i = 0; i < rank; ++i) {
    if (2 * windows.padding[i] > windows.size[i]) {
      fail(ErrorKind::kInvalidArgument, name, ": the padding ", windows.padding,
           " is more than half the kernel ", windows.size);
    }
  }
  return windows;
}

Tensor max_pool(std::string_view name, std::int64_t rank, const Tensor& x, const Axes& kernel,
                const MaxPoolOptions& options) {
  const Windows windows =
      pool_windows(name, rank, x, kernel, options.stride, options.padding, options.dilation);
  const std::int64_t first = x.rank() - rank;
  const Shape order =
      joined({all_axes(first), windows.axes_across(first), windows.axes_within(first)});
  const auto rows_of = [&](const Tensor& t) {
    return flatten(transpose(windows.of(t, -kInfinity), order), x.rank());
  };
  return of_floats(name, x, [&](const Tensor& t) {
    const Tensor rows = rows_of(t);
    Tensor winners = argmax(rows, -1, /*keepdims=*/true);
    if (windows.padding != Shape(rank, 0)) {
      // Where an element is -inf too, the padding before it must not win.
      const Shape plane = joined({Shape(first, 1), sub_shape(t.shape(), first, t.rank())});
      winners = maximum(winners, argmax(rows_of(filled(name, plane, 0, t)), -1, /*keepdims=*/true));
    }
    return squeeze(take_along_axis(rows, winners, -1), -1);
  });
}

Tensor avg_pool(std::string_view name, std::int64_t rank, const Tensor& x, const Axes& kernel,
                const AvgPoolOptions& options) {
  const Windows windows = pool_windows(name, rank, x, kernel, options.stride, options.padding, 1);
  const auto totals = [&](const Tensor& t) {
    return sum(windows.of(t, 0), windows.axes_within(t.rank() - rank));
  };
  return of_floats(name, x, [&](const Tensor& t) {
    if (options.count_include_pad) return totals(t) / element_count(windows.size);
    return totals(t) / totals(filled(name, sub_shape(t.shape(), t.rank() - rank, t.rank()), 1, t));
  });
}

}  // namespace

Tensor max_pool1d(const Tensor& x, const Axes& kernel, const MaxPoolOptions& options) {
  return max_pool("max_pool1d", 1, x, kernel, options);
}

Tensor max_pool2d(const Tensor& x, const Axes& kernel, const MaxPoolOptions& options) {
  return max_pool("max_pool2d", 2, x, kernel, options);
}

Tensor avg_pool1d(const Tensor& x, const Axes& kernel, const AvgPoolOptions& options) {
  return avg_pool("avg_pool1d", 1, x, kernel, options);
}

Tensor avg_pool2d(const Tensor& x, const Axes& kernel, const AvgPoolOptions& options) {
  return avg_pool("avg_pool2d", 2, x, kernel, options);
}

}  // namespace reel
