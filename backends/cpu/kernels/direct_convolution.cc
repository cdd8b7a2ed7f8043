// Convolution that reads its windows where they lie, in a padded copy of a block of the image. With
// few output channels, copying each window for a product would cost nearly as much as the product.

#include "reel/backends/cpu/kernels/direct_convolution.h"

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <vector>

#include "reel/backends/cpu/isa.h"
#include "reel/backends/cpu/kernels/image_windows.h"
#include "reel/backends/cpu/thread_state.h"
#include "reel/core/ir/primitives.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/direct_convolution.cc"
#include <hwy/foreach_target.h>
#include "reel/backends/cpu/products/panels-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {
namespace {

// A thread's scratch memory holds a block of the image, and then a block of the incoming gradient.
// In the caller's, the second half holds the packed weight or the partial sums of its gradient.
constexpr std::int64_t kBlockBytes = kScratchBytes / 4;
constexpr std::int64_t kSharedBytes = kScratchBytes / 2;

constexpr std::int64_t kBlockWindows = 264;
constexpr std::int64_t kFewestWindows = 16;

using Offsets = std::vector<std::int32_t>;

// A product whose left operand is spread over memory. Its terms come in runs, and term j of a run
// is at `data + row + run + j * step`.
template <typename T>
struct SpreadProduct {
  const T* data;
  std::span<const std::int32_t> rows;
  std::span<const std::int32_t> runs;
  std::int64_t run_length;
  std::int64_t step;
  const T* panels;
  std::int64_t columns;
  Matrix<T> result;
  bool accumulates;
};

// A last tile repeats its last row, and does not store the repeats.
template <typename T, int kVectors>
void multiply_tile(const SpreadProduct<T>& p, std::int64_t first_row, std::int64_t first_column) {
  const Tag<T> tag;
  const std::int64_t rows = std::min<std::int64_t>(std::ssize(p.rows) - first_row, kTileRows);
  std::array<const T*, kTileRows> a;
  unrolled<kTileRows>([&](int r) REEL_LAMBDA {
    a[r] = p.data + p.rows[first_row + std::min<std::int64_t>(r, rows - 1)];
  });
  std::array<Vec<T>, kTileRows * kVectors> sums;
  unrolled<kTileRows * kVectors>([&](int i) REEL_LAMBDA { sums[i] = hn::Zero(tag); });

  const T* panel = p.panels + first_column * std::ssize(p.runs) * p.run_length;
  const std::int64_t step = p.step;
  const std::int64_t span = p.run_length * step;
  for (const std::int64_t run : p.runs) {
#pragma GCC unroll 2
    for (std::int64_t k = run; k < run + span; k += step, panel += kPanelWidth<T>) {
      std::array<Vec<T>, kVectors> b;
      unrolled<kVectors>([&](int v) REEL_LAMBDA { b[v] = hn::Load(tag, panel + v * kLanes<T>); });
      unrolled<kTileRows>([&](int r) REEL_LAMBDA {
        const Vec<T> factor = splat(a[r][k]);
        unrolled<kVectors>([&](int v) REEL_LAMBDA {
          sums[r * kVectors + v] = hn::MulAdd(factor, b[v], sums[r * kVectors + v]);
        });
      });
    }
  }

  const Matrix<T> c = p.result.from(first_row, first_column);
  const bool accumulates = p.accumulates;
  const std::int64_t last_lanes = p.columns - first_column - (kVectors - 1) * kLanes<T>;
  unrolled<kTileRows * kVectors>([&](int i) REEL_LAMBDA {
    if (i / kVectors >= rows) return;
    T* row = &c.at(i / kVectors, 0);
    const auto store = [&](auto at) REEL_LAMBDA {
      at.store(accumulates ? sums[i] + at(row) : sums[i], row);
    };
    const std::int64_t start = i % kVectors * kLanes<T>;
    i % kVectors + 1 < kVectors || last_lanes >= kLanes<T>
        ? store(Whole{start})
        : store(Tail{start, static_cast<std::size_t>(last_lanes)});
  });
}

template <typename T>
void multiply(const SpreadProduct<T>& p) {
  static constexpr auto kRoutines = []<int... kCount>(std::integer_sequence<int, kCount...>) {
    return std::array{multiply_tile<T, kCount + 1>...};
  }(std::make_integer_sequence<int, kTileVectors>());
  for (std::int64_t column = 0; column < p.columns; column += kPanelWidth<T>) {
    const auto routine = kRoutines[(std::min(p.columns - column, kPanelWidth<T>) - 1) / kLanes<T>];
    for (std::int64_t row = 0; row < std::ssize(p.rows); row += kTileRows) routine(p, row, column);
  }
}

template <typename T>
std::int64_t packed_width(std::int64_t columns) {
  return divide_up(columns, kPanelWidth<T>) * kPanelWidth<T>;
}

// The windows of the images, in blocks of whole rows or of part of one row.
template <typename T>
class Blocks {
 public:
  struct Block {
    std::int64_t first_window;  // Counted over all the images.
    std::int64_t height;
    std::int64_t width;
    const T* pixels;  // With their padding.
  };

  explicit Blocks(const ImageWindows& w) : w_(w) {
    for (const int axis : {1, 0}) {
      const std::int64_t most =
          std::max<std::int64_t>(axis == 1 ? kBlockWindows : kBlockWindows / w.counts[1], 1);
      cuts_[axis] = divide_up(w.counts[axis], most);
      size_[axis] = divide_up(w.counts[axis], cuts_[axis]);
      cuts_[axis] = divide_up(w.counts[axis], size_[axis]);
    }
  }

  // Whether a block has enough windows to fill its tiles, and fits its memory.
  bool suit() const {
    return windows() >= kFewestWindows && static_cast<double>(covered(0, size_[0])) *
                                                  static_cast<double>(covered(1, size_[1])) *
                                                  static_cast<double>(w_.channels * sizeof(T)) <=
                                              kBlockBytes;
  }

  std::int64_t count() const { return w_.batch * cuts_[0] * cuts_[1]; }
  std::int64_t windows() const { return size_[0] * size_[1]; }

  // In a block's pixels, where every `step`th window starts, and every `step`th element of a
  // window.
  Offsets corners(std::int64_t step) const {
    return offsets(windows(), step, [&](std::int64_t i) {
      return place(i / size_[1] * w_.stride[0], i % size_[1] * w_.stride[1]);
    });
  }
  Offsets elements(std::int64_t step) const {
    return offsets(w_.size[0] * w_.size[1] * w_.channels, step, [&](std::int64_t i) {
      const std::int64_t tap = i / w_.channels;
      return place(tap / w_.size[1] * w_.dilation[0], tap % w_.size[1] * w_.dilation[1]) +
             i % w_.channels;
    });
  }

  // Copies a block into the calling thread's scratch memory.
  Block load(const T* images, std::int64_t index) const {
    const std::int64_t image = index / cuts_[1] / cuts_[0];
    const std::int64_t top = index / cuts_[1] % cuts_[0] * size_[0];
    const std::int64_t left = index % cuts_[1] * size_[1];
    T* const pixels = as<T>(thread_scratch());
    const Block block{(image * w_.counts[0] + top) * w_.counts[1] + left,
                      std::min(size_[0], w_.counts[0] - top),
                      std::min(size_[1], w_.counts[1] - left), pixels};
    const std::int64_t x = left * w_.stride[1] - w_.padding[1];
    const std::int64_t width = covered(1, block.width);
    for (std::int64_t row = 0; row < covered(0, block.height); ++row) {
      const std::int64_t y = top * w_.stride[0] - w_.padding[0] + row;
      const std::int64_t begin = std::clamp<std::int64_t>(-x, 0, width);
      const std::int64_t end =
          y >= 0 && y < w_.extents[0] ? std::clamp(w_.extents[1] - x, begin, width) : begin;
      std::fill(pixels + place(row, 0), pixels + place(row, begin), T{0});
      if (end > begin)
        std::copy_n(images + image * w_.image_elements() + w_.offset_of(y, x + begin),
                    (end - begin) * w_.channels, pixels + place(row, begin));
      std::fill(pixels + place(row, end), pixels + place(row, width), T{0});
    }
    return block;
  }

  std::int64_t width() const { return size_[1]; }

 private:
  static Offsets offsets(std::int64_t count, std::int64_t step, const auto& offset_of) {
    Offsets all;
    for (std::int64_t i = 0; i < count; i += step)
      all.push_back(static_cast<std::int32_t>(offset_of(i)));
    return all;
  }

  // How many pixels some windows cover along an axis.
  std::int64_t covered(int axis, std::int64_t windows) const {
    return (windows - 1) * w_.stride[axis] + (w_.size[axis] - 1) * w_.dilation[axis] + 1;
  }

  std::int64_t place(std::int64_t row, std::int64_t column) const {
    return (row * covered(1, size_[1]) + column) * w_.channels;
  }

  ImageWindows w_;
  ImageWindows::Pair cuts_{};
  ImageWindows::Pair size_{};
};

// A unit is a block. With a stride of 1, the transpose is the convolution with each tap in the
// opposite place, and its matrix transposed.
template <typename T>
Ref<Kernel> make_image(const KernelCall& call) {
  const bool is_transposed = &call.op == &kConvolutionTranspose;
  const Shape& weight = call.input(1).shape;
  ImageWindows w(call.attributes, call.input(0).shape, call.result().shape, {weight[0], weight[1]});
  for (int axis = 0; is_transposed && axis < 2; ++axis) {
    if (w.stride[axis] != 1) return {};
    w.padding[axis] = (w.size[axis] - 1) * w.dilation[axis] - w.padding[axis];
  }
  const Blocks<T> blocks(w);
  const std::int64_t outputs = call.result().shape[3];
  const std::int64_t taps = w.size[0] * w.size[1];
  const std::int64_t depth = taps * w.channels;
  if (!blocks.suit() || depth > kLongestRun ||
      packed_width<T>(outputs) > kSharedBytes / (depth * std::int64_t{sizeof(T)}))
    return {};

  const std::int64_t run = w.dilation[1] == 1 ? w.size[1] * w.channels : w.channels;
  return make_kernel(
      {blocks.count(), call.product_nanoseconds()},
      [=, corners = blocks.corners(1), runs = blocks.elements(run)](Buffers buffers,
                                                                    const Work& work) {
        T* const panels = as<T>(thread_scratch() + kSharedBytes);
        for (std::int64_t tap = 0; tap < taps; ++tap) {
          const T* matrix =
              as<T>(buffers[1]) + (is_transposed ? taps - 1 - tap : tap) * w.channels * outputs;
          const Matrix<const T> b = is_transposed ? Matrix<const T>{matrix, 1, w.channels}
                                                  : Matrix<const T>{matrix, outputs, 1};
          for (std::int64_t column = 0; column < outputs; column += kPanelWidth<T>) {
            pack(b.from(0, column), w.channels, std::min(outputs - column, kPanelWidth<T>),
                 panels + column * depth + tap * w.channels * kPanelWidth<T>);
          }
        }
        work.run([&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t unit = begin; unit < end; ++unit) {
            const auto [first, height, width, pixels] = blocks.load(as<T>(buffers[0]), unit);
            multiply<T>({pixels,
                         std::span(corners).first(height * width),
                         runs,
                         run,
                         1,
                         panels,
                         outputs,
                         {as<T>(buffers[2]) + first * outputs, outputs, 1},
                         /*accumulates=*/false});
          }
        });
      });
}

// A unit is a span of blocks. The first sums into the result, and the others into the caller's
// scratch memory, from where they are then added.
template <typename T>
Ref<Kernel> make_weight(const KernelCall& call) {
  const Layout& weight = call.result();
  const ImageWindows w(call.attributes, call.input(0).shape, call.input(1).shape,
                       {weight.shape[0], weight.shape[1]});
  const Blocks<T> blocks(w);
  const std::int64_t outputs = weight.shape[3];
  const std::int64_t count = weight.count();
  if (!blocks.suit() || weight.bytes() > kSharedBytes / 3 ||
      packed_width<T>(outputs) * blocks.windows() * std::int64_t{sizeof(T)} > kBlockBytes)
    return {};

  const auto spans = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(
      std::min({kMostPartialSums, blocks.count(), 1 + kSharedBytes / weight.bytes()})));
  return make_kernel({spans, call.product_nanoseconds()}, [=, elements = blocks.elements(1),
                                                           runs = blocks.corners(blocks.width())](
                                                              Buffers buffers, const Work& work) {
    T* const partials = as<T>(thread_scratch() + kSharedBytes);
    work.run([&](std::int64_t begin, std::int64_t end) {
      T* const panels = as<T>(thread_scratch() + kBlockBytes);
      for (std::int64_t span = begin; span < end; ++span) {
        const Matrix<T> sums{span == 0 ? as<T>(buffers[2]) : partials + (span - 1) * count, outputs,
                             1};
        const std::int64_t start = blocks.count() * span / spans;
        for (std::int64_t index = start; index < blocks.count() * (span + 1) / spans; ++index) {
          const auto [first, height, width, pixels] = blocks.load(as<T>(buffers[0]), index);
          pack<T>({as<T>(buffers[1]) + first * outputs, outputs, 1}, height * width, outputs,
                  panels);
          multiply<T>({pixels, elements, std::span(runs).first(height), width,
                       w.stride[1] * w.channels, panels, outputs, sums,
                       /*accumulates=*/index > start});
        }
      }
    });
    add_partial_sums(as<T>(buffers[2]), partials, count, spans - 1);
  });
}

}  // namespace

Ref<Kernel> make_direct(const KernelCall& call) {
  return visit_float(call.result().dtype, [&]<typename T>() {
    return &call.op == &kConvolutionWeight ? make_weight<T>(call) : make_image<T>(call);
  });
}

}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::internal::cpu {

Ref<Kernel> try_direct_convolution(const KernelCall& call) {
  return REEL_DISPATCH(make_direct)(call);
}

}  // namespace reel::internal::cpu
#endif
