// Convolution as products. A block of patches, a row to a window, is gathered into scratch memory
// and used from the cache, so the matrix of all of them is never stored.

#include <algorithm>
#include <bit>
#include <vector>

#include "reel/backends/cpu/isa.h"
#include "reel/backends/cpu/kernel.h"
#include "reel/backends/cpu/kernels/depthwise.h"
#include "reel/backends/cpu/kernels/direct_convolution.h"
#include "reel/backends/cpu/kernels/image_windows.h"
#include "reel/backends/cpu/products/product.h"
#include "reel/backends/cpu/thread_state.h"
#include "reel/core/ir/primitives.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/convolution.cc"
#include <hwy/foreach_target.h>
#include "reel/backends/cpu/vectors-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {
namespace {

constexpr std::int64_t kBlockRows = 204;
constexpr std::int64_t kBlockWidth = 320;
constexpr std::int64_t kBlockOutputs = 256;

// The block has the first half of a thread's scratch memory, and partial sums the second.
constexpr std::int64_t kPartialBytes = kScratchBytes / 2;
static_assert(kBlockRows * (kBlockWidth * sizeof(double) + kCacheLine) <= kPartialBytes);

// Columns `first` to `first + width` of the patches, whose columns are the weight's taps and
// channels.
template <typename T>
class Patches {
 public:
  // `channels` are those of one group.
  Patches(const ImageWindows& windows, std::int64_t channels, std::int64_t start,
          std::int64_t count)
      : first(start), width(count), windows_(windows) {
    for (std::int64_t k = first; k < first + width; k += taps_.back().length) {
      const std::int64_t row = k / channels / windows.size[1];
      const std::int64_t column = k / channels % windows.size[1];
      const std::int64_t channel = k % channels;
      taps_.push_back({windows.offset_of(row * windows.dilation[0] - windows.padding[0],
                                         column * windows.dilation[1] - windows.padding[1]) +
                           channel,
                       std::min(channels - channel, first + width - k), windows.reach(0, row),
                       windows.reach(1, column)});
    }
  }

  // A vector may be stored past the end of any row.
  Matrix<T> block() const { return {as<T>(thread_scratch()), width + kLanes<T>, 1}; }

  // Each store is of a whole vector, and the next tap writes over what is too much.
  Matrix<const T> gather(const T* images, std::int64_t first_window, std::int64_t count) const {
    for_each_run(
        first_window, count,
        [&](T* patch, std::int64_t offset, auto tag, auto at)
            REEL_LAMBDA { hn::StoreU(at.load(tag, images + offset), tag, patch + at.start); },
        [&](T* patch, auto tag, auto at)
            REEL_LAMBDA { hn::StoreU(hn::Zero(tag), tag, patch + at.start); });
    return block().constant();
  }

  // The reverse: adds the block to the images.
  void scatter(T* images, std::int64_t first_window, std::int64_t count) const {
    for_each_run(
        first_window, count,
        [&](T* patch, std::int64_t offset, auto tag, auto at) REEL_LAMBDA {
          at.store(at.load(tag, images + offset) + at.load(tag, patch), images + offset);
        },
        [](T*, auto, auto) REEL_LAMBDA {});
  }

  const std::int64_t first;
  const std::int64_t width;

 private:
  // Some channels of one tap, and the windows in which it is not in the padding.
  struct Tap {
    std::int64_t offset;
    std::int64_t length;
    ImageWindows::Range rows;
    ImageWindows::Range columns;
  };

  // Goes along each row of windows, once for each vector of each tap.
  template <typename Inside, typename Outside>
  HWY_INLINE void for_each_run(std::int64_t window, std::int64_t count, Inside inside,
                               Outside outside) const {
    const ImageWindows& w = windows_;
    const std::int64_t step = w.offset_of(0, w.stride[1]);
    const std::int64_t row_stride = block().row_stride;
    for (T* patches = block().data; count > 0;) {
      const std::int64_t x = window % w.counts[1];
      const std::int64_t y = window / w.counts[1] % w.counts[0];
      const std::int64_t run = std::min(count, w.counts[1] - x);
      const std::int64_t corner = window / w.windows_per_image() * w.image_elements() +
                                  w.offset_of(y * w.stride[0], x * w.stride[1]);
      T* column = patches;
      for (const auto [offset, length, rows, columns] : taps_) {
        const bool is_seen = y >= rows.begin && y < rows.end;
        const std::int64_t begin = std::clamp<std::int64_t>(columns.begin - x, 0, run);
        const std::int64_t end = is_seen ? std::clamp(columns.end - x, begin, run) : begin;
        const auto along_row = [&](auto tag, auto at) REEL_LAMBDA {
          std::int64_t i = 0;
          for (; i < begin; ++i) outside(column + i * row_stride, tag, at);
          for (; i < end; ++i) inside(column + i * row_stride, corner + offset + i * step, tag, at);
          for (; i < run; ++i) outside(column + i * row_stride, tag, at);
        };
        // For the few channels of a first layer, wide vectors would each straddle two cache lines.
        if (length * sizeof(T) <= 16) {
          along_row(hn::Full128<T>(), Tail{0, static_cast<std::size_t>(length)});
        } else {
          for_each_vector<T>(length, [&](auto at) REEL_LAMBDA { along_row(Tag<T>(), at); });
        }
        column += length;
      }
      patches += run * row_stride;
      window += run;
      count -= run;
    }
  }

  ImageWindows windows_;
  std::vector<Tap> taps_;
};

// What the three kernels share. As matrices, y = patches(x) weight for each group.
template <typename T>
struct Convolution {
  Convolution(const KernelCall& call, const Layout& x, const Layout& weight, const Layout& y)
      : windows(call.attributes, x.shape, y.shape, {weight.shape[0], weight.shape[1]}),
        rows(windows.batch * windows.windows_per_image()),
        groups(call.attributes.integer(4)),
        inputs(weight.shape[2]),
        outputs(weight.shape[3] / groups),
        depth(weight.count() / weight.shape[3]),
        nanoseconds(call.product_nanoseconds() + 0.2 * static_cast<double>(y.count())) {
    for (std::int64_t first = 0; first < depth; first += kBlockWidth)
      parts.emplace_back(windows, inputs, first, std::min(kBlockWidth, depth - first));
  }

  // A group's columns of y or of the weight, and its first channel of x.
  Matrix<T> by_output(T* data, std::int64_t group) const {
    return {data + group * outputs, groups * outputs, 1};
  }
  Matrix<T> by_output(std::byte* data, std::int64_t group) const {
    return by_output(as<T>(data), group);
  }
  T* images(std::byte* data, std::int64_t group) const { return as<T>(data) + group * inputs; }

  ProductRoutine<T> multiply = vector_product<T>();
  ImageWindows windows;
  std::int64_t rows;
  std::int64_t groups;
  std::int64_t inputs;  // This and the next count the channels of one group.
  std::int64_t outputs;
  std::int64_t depth;
  double nanoseconds;
  std::vector<Patches<T>> parts;
};

// A unit is a block of y.
template <typename T>
Ref<Kernel> make_forward(const KernelCall& call) {
  const Convolution<T> c(call, call.input(0), call.input(1), call.result());
  const std::int64_t across = divide_up(c.outputs, kBlockOutputs);
  const Work work{divide_up(c.rows, kBlockRows) * c.groups * across, c.nanoseconds};
  return make_range_kernel(work, [=](Buffers buffers, std::int64_t begin, std::int64_t end) {
    for (std::int64_t unit = begin; unit < end; ++unit) {
      const std::int64_t row = unit / across / c.groups * kBlockRows;
      const std::int64_t rows = std::min(kBlockRows, c.rows - row);
      const std::int64_t group = unit / across % c.groups;
      const std::int64_t output = unit % across * kBlockOutputs;
      const Matrix<T> y = c.by_output(buffers[2], group).from(row, output);
      for (const Patches<T>& part : c.parts) {
        c.multiply({rows, std::min(kBlockOutputs, c.outputs - output), part.width,
                    part.gather(c.images(buffers[0], group), row, rows),
                    c.by_output(buffers[1], group).from(part.first, output).constant(),
                    part.first > 0 ? y.constant() : Matrix<const T>(), y});
      }
    }
  });
}

// Windows overlap, so a unit is whole images: as many as make a block.
template <typename T>
Ref<Kernel> make_transpose(const KernelCall& call) {
  const Convolution<T> c(call, call.result(), call.input(1), call.input(0));
  const std::int64_t each = c.windows.windows_per_image();
  const std::int64_t images = std::max<std::int64_t>(kBlockRows / each, 1);
  const Work work{divide_up(c.windows.batch, images), c.nanoseconds};
  return make_range_kernel(work, [=](Buffers buffers, std::int64_t begin, std::int64_t end) {
    T* const x = as<T>(buffers[2]);
    for (std::int64_t image = begin * images; image < end * images; image += images) {
      const std::int64_t last = std::min(image + images, c.windows.batch);
      std::fill(x + image * c.windows.image_elements(), x + last * c.windows.image_elements(),
                T{0});
      for (std::int64_t row = image * each; row < last * each; row += kBlockRows) {
        const std::int64_t rows = std::min(kBlockRows, last * each - row);
        for (std::int64_t group = 0; group < c.groups; ++group) {
          for (const Patches<T>& part : c.parts) {
            c.multiply({rows,
                        part.width,
                        c.outputs,
                        c.by_output(buffers[0], group).from(row, 0).constant(),
                        c.by_output(buffers[1], group).from(part.first, 0).transposed().constant(),
                        {},
                        part.block()});
            part.scatter(c.images(buffers[2], group), row, rows);
          }
        }
      }
    }
  });
}

// A unit is one part of one group's weight, summed over one span of rows. The first span sums into
// the result, and the others into the caller's scratch memory, from where they are then added.
template <typename T>
Ref<Kernel> make_weight(const KernelCall& call) {
  const Convolution<T> c(call, call.input(0), call.result(), call.input(1));
  const std::int64_t count = call.result().count();
  const std::int64_t blocks = divide_up(c.rows, kBlockRows);
  const auto spans = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(
      std::min({kMostPartialSums, blocks, 1 + kPartialBytes / call.result().bytes()})));
  const std::int64_t parts = std::ssize(c.parts);
  return make_kernel(
      {spans * c.groups * parts, c.nanoseconds}, [=](Buffers buffers, const Work& work) {
        T* const partials = as<T>(thread_scratch() + kPartialBytes);
        const auto sums_of = [&](std::int64_t span) {
          return span == 0 ? as<T>(buffers[2]) : partials + (span - 1) * count;
        };
        work.run([&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t unit = begin; unit < end; ++unit) {
            const Patches<T>& part = c.parts[unit % parts];
            const std::int64_t group = unit / parts % c.groups;
            const std::int64_t span = unit / parts / c.groups;
            const Matrix<T> sums = c.by_output(sums_of(span), group).from(part.first, 0);
            const std::int64_t first = c.rows * span / spans;
            const std::int64_t last = c.rows * (span + 1) / spans;
            for (std::int64_t row = first; row < last; row += kBlockRows) {
              const std::int64_t rows = std::min(kBlockRows, last - row);
              c.multiply({part.width, c.outputs, rows,
                          part.gather(c.images(buffers[0], group), row, rows).transposed(),
                          c.by_output(buffers[1], group).from(row, 0).constant(),
                          row > first ? sums.constant() : Matrix<const T>(), sums});
            }
          }
        });
        add_partial_sums(sums_of(0), partials, count, spans - 1);
      });
}

Ref<Kernel> make_convolution(const KernelCall& call) {
  return make_sum_of_products(call, [&]<typename T>() {
    const Shape& weight = (&call.op == &kConvolutionWeight ? call.result() : call.input(1)).shape;
    if (weight[2] == 1 && weight[3] > 1 && weight[3] == call.attributes.integer(4))
      return make_depthwise_kernel(call);
    if (Ref<Kernel> direct =
            call.attributes.integer(4) == 1 ? try_direct_convolution(call) : Ref<Kernel>())
      return direct;
    if (&call.op == &kConvolution) return make_forward<T>(call);
    return &call.op == &kConvolutionTranspose ? make_transpose<T>(call) : make_weight<T>(call);
  });
}

}  // namespace

void add_convolutions(KernelTable& table) {
  for (const Op* op : {&kConvolution, &kConvolutionTranspose, &kConvolutionWeight})
    table[*op] = {make_convolution, KernelMaker::accepts_dense};
}

}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::internal::cpu {

void add_convolution_kernels(KernelTable& table) { REEL_DISPATCH(add_convolutions)(table); }

}  // namespace reel::internal::cpu
#endif
