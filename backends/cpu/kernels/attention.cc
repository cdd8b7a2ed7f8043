// Attention, a band of queries at a time. Their scores stay in scratch memory, and the gradient
// makes them again.

#include <algorithm>
#include <limits>

#include "reel/backends/cpu/isa.h"
#include "reel/backends/cpu/kernel.h"
#include "reel/backends/cpu/products/product.h"
#include "reel/backends/cpu/thread_state.h"
#include "reel/core/ir/primitives.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/attention.cc"
#include <hwy/foreach_target.h>
#include "reel/backends/cpu/kernels/row_math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {
namespace {

// Two rows of scores have to fit the scratch memory.
constexpr std::int64_t kMostKeys = kScratchBytes / 2 / sizeof(double);

template <typename T>
class Attention {
 public:
  explicit Attention(const KernelCall& call)
      : heads_(call.input(0).shape[2]),
        queries_(call.input(0).shape[1]),
        keys_(call.input(1).shape[1]),
        depth_(call.input(0).shape[3]),
        width_(call.input(2).shape[3]),
        scale_(static_cast<T>(call.attributes.real(0))),
        is_causal_(call.attributes.flag(1)) {
    for (const LayoutRefs* operands : {&call.inputs, &call.results}) {
      for (const Layout* operand : *operands) strides_.push_back(operand->strides);
    }
    // A narrow band skips more of what is masked, and a wide one packs the keys less often.
    const std::int64_t room = kScratchBytes / (2 * keys_ * std::int64_t{sizeof(T)});
    band_ = std::min(room, is_causal_ && queries_ <= 256 ? std::int64_t{32} : 96);
  }

  std::int64_t bands() const { return divide_up(queries_, band_); }

  // A unit is one band of one head. Threads get whole heads where there are enough.
  void forward(Buffers buffers, std::int64_t unit) const {
    const Head at{*this, buffers, unit / bands()};
    const Band band = weigh(at, unit % bands() * band_);
    multiply_({band.rows,
               width_,
               band.keys,
               band.weights.constant(),
               at(kValue).constant(),
               {},
               at(kResult).from(band.first, 0)});
  }

  // A unit is one head.
  void backward(Buffers buffers, std::int64_t unit) const {
    const Head at{*this, buffers, unit};
    for (std::int64_t key = 0; key < keys_; ++key) {
      std::fill_n(&at(kOfKey).at(key, 0), depth_, T{0});
      std::fill_n(&at(kOfValue).at(key, 0), width_, T{0});
    }
    for (std::int64_t first = 0; first < queries_; first += band_) {
      const auto [unused, rows, keys, weights] = weigh(at, first);
      const Matrix<const T> incoming = at(kIncoming).from(first, 0).constant();
      const Matrix<T> slopes = weights.from(rows, 0);
      multiply_({rows, keys, width_, incoming, at(kValue).transposed().constant(), {}, slopes});
      for (std::int64_t row = 0; row < rows; ++row)
        through_softmax(&weights.at(row, 0), &slopes.at(row, 0), keys);
      multiply_({rows,
                 depth_,
                 keys,
                 slopes.constant(),
                 at(kKey).constant(),
                 {},
                 at(kOfQuery).from(first, 0)});
      multiply_({keys, depth_, rows, slopes.transposed().constant(),
                 at(kQuery).from(first, 0).constant(), at(kOfKey).constant(), at(kOfKey)});
      multiply_({keys, width_, rows, weights.transposed().constant(), incoming,
                 at(kOfValue).constant(), at(kOfValue)});
    }
  }

 private:
  enum : std::uint8_t {
    kQuery,
    kKey,
    kValue,
    kResult,
    kIncoming = kResult,
    kOfQuery,
    kOfKey,
    kOfValue,
  };

  // Gives each operand's matrix for one head of one example.
  struct Head {
    const Attention& call;
    Buffers buffers;
    std::int64_t number;

    Matrix<T> operator()(int operand) const {
      const Strides& strides = call.strides_[operand];
      return {as<T>(buffers[operand]) + number / call.heads_ * strides[0] +
                  number % call.heads_ * strides[2],
              strides[1], 1};
    }
  };

  struct Band {
    std::int64_t first;
    std::int64_t rows;
    std::int64_t keys;  // Those that any of its queries sees.
    Matrix<T> weights;
  };

  Band weigh(const Head& at, std::int64_t first) const {
    const std::int64_t rows = std::min(band_, queries_ - first);
    const std::int64_t keys = is_causal_ ? std::min(keys_, first + rows) : keys_;
    const Matrix<T> weights{as<T>(thread_scratch()), keys, 1};
    multiply_({rows,
               keys,
               depth_,
               at(kQuery).from(first, 0).constant(),
               at(kKey).transposed().constant(),
               {},
               weights});
    for (std::int64_t row = 0; row < rows; ++row)
      normalize(&weights.at(row, 0), is_causal_ ? std::min(keys, first + row + 1) : keys, keys);
    return {first, rows, keys, weights};
  }

  // Turns scores into weights, which are 0 past those that are `seen`.
  void normalize(T* row, std::int64_t seen, std::int64_t keys) const {
    const Vec<T> scale = splat(scale_);
    const Vec<T> hidden = splat(-std::numeric_limits<T>::infinity());
    for_each_vector<T>(keys, [&](auto at) REEL_LAMBDA {
      const auto lanes =
          static_cast<std::size_t>(std::clamp<std::int64_t>(seen - at.start, 0, kLanes<T>));
      at.store(hn::IfThenElse(hn::FirstN(Tag<T>(), lanes), at(row) * scale, hidden), row);
    });
    softmax_row<T, false>(row, row, keys);
  }

  // Turns the gradients of a row's weights into those of its unscaled scores.
  void through_softmax(const T* weights, T* slopes, std::int64_t keys) const {
    const Vec<T> scale = splat(scale_);
    const Vec<T> mean =
        row_sum<T>(keys, [=](auto at) REEL_LAMBDA { return at(weights) * at(slopes); });
    for_each_vector<T>(keys, [&](auto at) REEL_LAMBDA {
      at.store(scale * at(weights) * (at(slopes) - mean), slopes);
    });
  }

  ProductRoutine<T> multiply_ = vector_product<T>();
  std::vector<Strides> strides_;
  std::int64_t heads_;
  std::int64_t queries_;
  std::int64_t keys_;
  std::int64_t depth_;
  std::int64_t width_;
  std::int64_t band_;
  T scale_;
  bool is_causal_;
};

template <bool kBackward>
Ref<Kernel> make_attention(const KernelCall& call) {
  return make_sum_of_products(call, [&]<typename T>() {
    const Attention<T> attention(call);
    const Shape& query = call.input(0).shape;
    const Work work{query[0] * query[2] * (kBackward ? 1 : attention.bands()),
                    2 * call.product_nanoseconds()};
    return make_range_kernel(work, [=](Buffers buffers, std::int64_t begin, std::int64_t end) {
      for (std::int64_t unit = begin; unit < end; ++unit)
        kBackward ? attention.backward(buffers, unit) : attention.forward(buffers, unit);
    });
  });
}

bool has_dense_depth(std::size_t /*input*/, const Layout& layout) {
  return layout.shape[3] == 1 || layout.strides[3] == 1;
}

}  // namespace

void add_attention(KernelTable& table) {
  const auto supports = [](const Call& call) { return call.shape(1)[1] <= kMostKeys; };
  table[kAttention] = {make_attention<false>, has_dense_depth, supports};
  table[kAttentionBackward] = {make_attention<true>, has_dense_depth, supports};
}

}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::internal::cpu {

void add_attention_kernels(KernelTable& table) { REEL_DISPATCH(add_attention)(table); }

}  // namespace reel::internal::cpu
#endif
