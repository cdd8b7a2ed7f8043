// Depthwise convolution, with a lane to each channel.

#include "reel/backends/cpu/kernels/depthwise.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <vector>

#include "reel/backends/cpu/isa.h"
#include "reel/backends/cpu/kernels/image_windows.h"
#include "reel/backends/cpu/products/product.h"
#include "reel/backends/cpu/thread_state.h"
#include "reel/core/ir/primitives.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/depthwise.cc"
#include <hwy/foreach_target.h>
#include "reel/backends/cpu/vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {
namespace {

// Calls `body(at, vectors)` on runs of the channels: of kWidest vectors, then of half as many, and
// so on. `vectors` is an integral_constant.
template <typename T, int kWidest = 4, typename Body>
HWY_INLINE void for_each_run(std::int64_t channels, Body body, std::int64_t start = 0) {
  const std::integral_constant<int, kWidest> vectors;
  if constexpr (kWidest == 1) {
    for_each_vector<T>(channels, [&](auto at) REEL_LAMBDA { body(at, vectors); }, start);
  } else {
    for (; start + kWidest * kLanes<T> <= channels; start += kWidest * kLanes<T>)
      body(Whole{start}, vectors);
    for_each_run<T, kWidest / 2>(channels, body, start);
  }
}

// Along one axis, the pairs of a pixel and a tap that go into one position of a result. They are
// evenly spaced, and offsets count elements.
struct Terms {
  std::int64_t pixel = 0;
  std::int64_t tap = 0;
  std::int64_t count = 0;
};

// Evenly spaced pixels of a row of the result that have the same taps.
struct Stretch {
  Terms terms;  // Of the first.
  std::int64_t first;
  std::int64_t length;
};

// The convolution, or its transpose. Either way each pixel of the result gathers its own terms.
template <typename T>
class Gathering {
 public:
  Gathering(const ImageWindows& w, bool is_transposed)
      : channels_(w.channels), source_(is_transposed ? w.counts : w.extents) {
    for (const int axis : {0, 1}) {
      const std::int64_t pixel = axis == 0 ? source_[1] * channels_ : channels_;
      const std::int64_t tap = axis == 0 ? w.size[1] * channels_ : channels_;
      const std::int64_t common = std::gcd(w.stride[axis], w.dilation[axis]);
      pixel_step_[axis] = pixel * (is_transposed ? -w.dilation[axis] / common : w.dilation[axis]);
      tap_step_[axis] = tap * (is_transposed ? w.stride[axis] / common : 1);
      terms_[axis].resize(is_transposed ? w.extents[axis] : w.counts[axis]);
      for (std::int64_t k = 0; k < w.size[axis]; ++k) {
        const auto [begin, end] = w.reach(axis, k);
        for (std::int64_t window = begin; window < end; ++window) {
          const std::int64_t place =
              window * w.stride[axis] + k * w.dilation[axis] - w.padding[axis];
          Terms& terms = terms_[axis][is_transposed ? place : window];
          if (terms.count++ == 0) terms = {(is_transposed ? window : place) * pixel, k * tap, 1};
        }
      }
    }
    spacing_ = is_transposed ? w.stride[1] : 1;
    advance_ = (is_transposed ? 1 : w.stride[1]) * channels_;
    find_stretches();
  }

  std::int64_t rows() const { return std::ssize(terms_[0]); }

  // `index` counts the rows of all the images.
  void make_row(Buffers buffers, std::int64_t index) const {
    const Terms rows = terms_[0][index % this->rows()];
    const T* image =
        as<T>(buffers[0]) + index / this->rows() * source_[0] * source_[1] * channels_ + rows.pixel;
    const T* weight = as<T>(buffers[1]) + rows.tap;
    T* result = as<T>(buffers[2]) + index * std::ssize(terms_[1]) * channels_;
    for (const auto [columns, first, length] : stretches_) {
      const std::int64_t at_once = length >= kPixels ? kPixels : 1;
      const auto make =
          at_once == 1 ? &Gathering::make_pixels<1> : &Gathering::make_pixels<kPixels>;
      // The last pixels may be made along with some of those before them.
      for (std::int64_t done = 0; done < length; done += at_once) {
        const std::int64_t i = std::min(done, length - at_once);
        (this->*make)(image + columns.pixel + i * advance_, weight + columns.tap,
                      {rows.count, columns.count}, result + (first + i * spacing_) * channels_);
      }
    }
  }

 private:
  // So many pixels share each vector of the weight that is loaded.
  static constexpr int kPixels = 6;

  void find_stretches() {
    const std::vector<Terms>& columns = terms_[1];
    for (std::int64_t start = 0; start < std::min(spacing_, std::ssize(columns)); ++start) {
      for (std::int64_t i = start; i < std::ssize(columns); i += spacing_) {
        const bool continues = i > start && columns[i].tap == columns[i - spacing_].tap &&
                               columns[i].count == columns[i - spacing_].count &&
                               columns[i].pixel == columns[i - spacing_].pixel + advance_;
        if (!continues) stretches_.push_back({columns[i], i, 0});
        ++stretches_.back().length;
      }
    }
  }

  template <int kCount>
  void make_pixels(const T* image, const T* weight, ImageWindows::Pair taps, T* result) const {
    const ImageWindows::Pair pixel_step = pixel_step_;
    const ImageWindows::Pair tap_step = tap_step_;
    const std::int64_t advance = advance_;
    const std::int64_t result_step = spacing_ * channels_;
    for_each_run<T, kCount == 1 ? 4 : 2>(channels_, [&](auto at, auto vectors) REEL_LAMBDA {
      std::array<Vec<T>, kCount * vectors> sums;
      unrolled<kCount * vectors>([&](int i) REEL_LAMBDA { sums[i] = splat(T{0}); });
      for (std::int64_t row = 0; row < taps[0]; ++row) {
        const T* pixel = image + row * pixel_step[0];
        const T* tap = weight + row * tap_step[0];
        for (std::int64_t k = 0; k < taps[1]; ++k, pixel += pixel_step[1], tap += tap_step[1]) {
          unrolled<vectors>([&](int v) REEL_LAMBDA {
            const Vec<T> factor = at(tap + v * kLanes<T>);
            unrolled<kCount>([&](int i) REEL_LAMBDA {
              Vec<T>& sum = sums[i * vectors + v];
              sum = hn::MulAdd(at(pixel + i * advance + v * kLanes<T>), factor, sum);
            });
          });
        }
      }
      unrolled<kCount * vectors>([&](int i) REEL_LAMBDA {
        at.store(sums[i], result + i / vectors * result_step + i % vectors * kLanes<T>);
      });
    });
  }

  std::int64_t channels_;
  ImageWindows::Pair source_;  // The height and the width of what it reads.
  ImageWindows::Pair pixel_step_{};
  ImageWindows::Pair tap_step_{};
  std::array<std::vector<Terms>, 2> terms_;
  std::vector<Stretch> stretches_;
  // From one pixel of a stretch to the next: in pixels of the result, and in elements of the
  // source.
  std::int64_t spacing_;
  std::int64_t advance_;
};

// Adds to `sums` the products of `count` pixels of `y` with every `step`th element of `x`.
template <typename T>
HWY_INLINE void add_products(const T* x, std::int64_t step, const T* y, std::int64_t count,
                             std::int64_t channels, T* sums) {
  for_each_run<T>(channels, [&](auto at, auto vectors) REEL_LAMBDA {
    std::array<Vec<T>, vectors> run;
    unrolled<vectors>([&](int i) REEL_LAMBDA { run[i] = splat(T{0}); });
    for (std::int64_t k = 0; k < count; ++k) {
      unrolled<vectors>([&](int i) REEL_LAMBDA {
        run[i] = hn::MulAdd(at(x + k * step + i * kLanes<T>), at(y + k * channels + i * kLanes<T>),
                            run[i]);
      });
    }
    unrolled<vectors>([&](int i) REEL_LAMBDA {
      at.store(at(sums + i * kLanes<T>) + run[i], sums + i * kLanes<T>);
    });
  });
}

// Adds the share of some rows of windows, counted over all the images, to the weight's gradient.
template <typename T>
void add_weight_rows(const ImageWindows& w, Buffers buffers, std::int64_t begin, std::int64_t end,
                     T* sums) {
  // A sum runs no further than this, which also keeps its pixels in the cache for the next tap.
  constexpr std::int64_t kLongestStretch = 256;
  for (std::int64_t index = begin; index < end; ++index) {
    const std::int64_t row = index % w.counts[0];
    const T* image = as<T>(buffers[0]) + index / w.counts[0] * w.image_elements();
    const T* y = as<T>(buffers[1]) + index * w.counts[1] * w.channels;
    const auto [top, bottom] = w.taps(0, row);
    for (std::int64_t left = 0; left < w.counts[1]; left += kLongestStretch) {
      for (std::int64_t column = 0; column < w.size[1]; ++column) {
        const ImageWindows::Range reach = w.reach(1, column);
        const std::int64_t first = std::max(reach.begin, left);
        const std::int64_t count = std::min(reach.end, left + kLongestStretch) - first;
        for (std::int64_t tap = top; tap < bottom && count > 0; ++tap) {
          add_products(
              image + w.offset_of(row * w.stride[0] + tap * w.dilation[0] - w.padding[0],
                                  first * w.stride[1] + column * w.dilation[1] - w.padding[1]),
              w.offset_of(0, w.stride[1]), y + first * w.channels, count, w.channels,
              sums + (tap * w.size[1] + column) * w.channels);
        }
      }
    }
  }
}

// A unit is a group of rows. The first sums into the result, and the others into the caller's
// scratch memory, from where they are then added.
template <typename T>
Ref<Kernel> make_weight(const ImageWindows& windows, const Layout& weight, double nanoseconds) {
  const std::int64_t rows = windows.batch * windows.counts[0];
  const std::int64_t count = weight.count();
  const auto groups = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(
      std::min({kMostPartialSums, rows, 1 + kScratchBytes / weight.bytes()})));
  return make_kernel({groups, nanoseconds}, [=](Buffers buffers, const Work& work) {
    T* const partials = as<T>(thread_scratch());
    work.run([&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t group = begin; group < end; ++group) {
        T* sums = group == 0 ? as<T>(buffers[2]) : partials + (group - 1) * count;
        std::fill_n(sums, count, T{0});
        add_weight_rows(windows, buffers, rows * group / groups, rows * (group + 1) / groups, sums);
      }
    });
    add_partial_sums(as<T>(buffers[2]), partials, count, groups - 1);
  });
}

}  // namespace

Ref<Kernel> make_depthwise(const KernelCall& call) {
  const bool is_transposed = &call.op == &kConvolutionTranspose;
  const bool is_of_weight = &call.op == &kConvolutionWeight;
  const Layout& weight = is_of_weight ? call.result() : call.input(1);
  const Layout& y = is_transposed ? call.input(0) : (is_of_weight ? call.input(1) : call.result());
  const ImageWindows windows(call.attributes, (is_transposed ? call.result() : call.input(0)).shape,
                             y.shape, {weight.shape[0], weight.shape[1]});
  // Each product reads both its factors from memory.
  const double nanoseconds = 3 * call.product_nanoseconds();
  return visit_float(y.dtype, [&]<typename T>() {
    if (is_of_weight) return make_weight<T>(windows, weight, nanoseconds);
    const Gathering<T> gathering(windows, is_transposed);
    return make_range_kernel({windows.batch * gathering.rows(), nanoseconds},
                             [gathering](Buffers buffers, std::int64_t begin, std::int64_t end) {
                               for (std::int64_t row = begin; row < end; ++row)
                                 gathering.make_row(buffers, row);
                             });
  });
}

}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::internal::cpu {

Ref<Kernel> make_depthwise_kernel(const KernelCall& call) {
  return REEL_DISPATCH(make_depthwise)(call);
}

}  // namespace reel::internal::cpu
#endif
