// Attention, a band of queries at a time. Their scores stay in scratch memory, and the gradient
// makes them again.

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "reel/backends/cpu/isa.h"
#include "reel/backends/cpu/kernel.h"
#include "reel/backends/cpu/products/product.h"
#include "reel/backends/cpu/thread_state.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/ops/nn/attention_ops.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/attention.cc"
#include <hwy/foreach_target.h>
#include "reel/backends/cpu/kernels/score_rows-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {
namespace {

// The scratch memory has to hold two rows of scores and one of random numbers.
constexpr std::int64_t kMostKeys = kScratchBytes / 3 / sizeof(double);

constexpr std::int64_t kWidestBand = 96;

// What is known of a call when its kernel is made.
template <typename T>
struct Attention {
  explicit Attention(const KernelCall& call)
      : is_backward(&call.op == &kAttentionBackward),
        extras(is_backward, call.inputs.size(), [&](std::size_t i) { return call.input(i).dtype; }),
        queries(call.input(0).shape[1]),
        heads(call.input(0).shape[2]),
        depth(call.input(0).shape[3]),
        keys(call.input(1).shape[1]),
        group(heads / call.input(1).shape[2]),
        width(call.input(2).shape[3]),
        scale(static_cast<T>(call.attributes.real(0))),
        is_causal(call.attributes.flag(1)),
        dropout(call.attributes.real(2)),
        has_bool_mask(extras.mask && call.input(*extras.mask).dtype == DType::kBool),
        // An odd number of cache lines, so that the rows do not compete for a few sets of the
        // cache.
        row_stride((divide_up(keys * sizeof(T), kCacheLine) | 1) * kCacheLine / sizeof(T)) {
    for (const Layout* input : call.inputs) {
      const bool is_extra = strides.size() >= (is_backward ? 4 : 3) && input->shape.size() == 4;
      const Shape whole = {call.input(0).shape[0], heads, queries, input->shape.back()};
      strides.push_back(is_extra ? input->broadcast(whole).transposed({0, 2, 1, 3}).strides
                                 : input->strides);
    }
    for (const Layout* result : call.results) strides.push_back(result->strides);

    // A narrow band skips more of what a causal query may not see.
    const std::int64_t most = !is_causal ? kWidestBand : (queries <= 128 ? 16 : 48);
    // Its keys fill whole panels, and otherwise its queries fill whole tiles.
    const std::int64_t granule = is_causal ? 16 : 6;
    band = divide_up(queries, granule * divide_up(queries, most)) * granule;
    std::int64_t room = (kScratchBytes - DropoutRows::bytes_for(keys)) / std::int64_t{sizeof(T)};
    const std::int64_t panels = packer.size(depth, keys) +
                                packer.size(keys, is_backward ? depth : width) +
                                (is_backward ? packer.size(width, keys) : 0);
    packs = !extras.seen && queries * group > band && panels + 2 * band * row_stride <= room;
    if (packs) room -= panels;
    band = std::min(band, room / (2 * row_stride));
  }

  std::int64_t bands() const { return divide_up(queries, band); }

  ProductRoutine<T> multiply = vector_product<T>();
  Packer<T> packer = Packer<T>::for_active_isa();
  bool is_backward;
  AttentionExtras extras;
  std::int64_t queries;
  std::int64_t heads;
  std::int64_t depth;
  std::int64_t keys;
  std::int64_t group;  // How many heads of queries share one of keys.
  std::int64_t width;
  T scale;
  bool is_causal;
  double dropout;
  bool has_bool_mask;
  std::int64_t row_stride;       // Of the scores.
  std::vector<Strides> strides;  // Of each operand, as `[batch, positions, heads, ...]`.
  std::int64_t band;             // How many queries go together.
  bool packs;  // Whether a head's keys and values are packed once for all its bands.
};

// One thread's work on a call. Heads are numbered through the whole batch.
template <typename T>
class Worker {
 public:
  Worker(const Attention<T>& call, Buffers buffers)
      : call_(call),
        buffers_(buffers),
        weights_{as<T>(thread_scratch()), call.row_stride, 1},
        slopes_(weights_.from(call.band, 0)),
        dropout_(call.extras.draw ? as<std::uint32_t>(buffers[*call.extras.draw]) : nullptr,
                 call.dropout,
                 as<float>(thread_scratch() + kScratchBytes - DropoutRows::bytes_for(call.keys))) {}

  // A unit is one band of one head.
  void forward(std::int64_t unit) {
    begin_band(unit / call_.bands(), unit % call_.bands() * call_.band);
    std::array<T, kWidestBand> factors;
    for (std::int64_t row = 0; row < rows_; ++row) {
      factors[row] = weigh(row);
      if (call_.extras.draw) dropout_.apply(draws_of(row), &weights_.at(row, 0), keys_);
    }
    const Matrix<T> result = of_queries(call_.extras.end);
    sum_over_keys(weights_, kValue, call_.width, result);
    for (std::int64_t row = 0; row < rows_; ++row)
      scale_row(&result.at(row, 0), call_.width, factors[row]);
  }

  // A unit is one head of keys.
  void backward(std::int64_t unit) {
    const std::size_t first_result = call_.extras.end;
    const Matrix<T> of_key = matrix(first_result + kKey, unit * call_.group, call_.group);
    const Matrix<T> of_value = matrix(first_result + kValue, unit * call_.group, call_.group);
    for (std::int64_t key = 0; key < call_.keys; ++key) {
      std::fill_n(&of_key.at(key, 0), call_.depth, T{0});
      std::fill_n(&of_value.at(key, 0), call_.width, T{0});
    }
    for (std::int64_t i = 0; i < call_.group * call_.bands(); ++i) {
      begin_band(unit * call_.group + i / call_.bands(), i % call_.bands() * call_.band);
      const Matrix<const T> incoming = of_queries(kIncoming).constant();
      times_keys(incoming, kValue, call_.width, slopes_);
      for (std::int64_t row = 0; row < rows_; ++row) {
        const T factor = weigh(row);
        if (call_.extras.draw) {
          through_softmax(&weights_.at(row, 0), &slopes_.at(row, 0), keys_, factor, call_.scale,
                          dropout_.factors<T>(draws_of(row), keys_));
        } else {
          through_softmax(&weights_.at(row, 0), &slopes_.at(row, 0), keys_, factor, call_.scale,
                          NoDropout());
        }
      }
      sum_over_keys(slopes_, kKey, call_.depth, of_queries(first_result));
      if (keys_ == 0) continue;
      call_.multiply({keys_, call_.depth, rows_, slopes_.transposed().constant(),
                      of_queries(kQuery).constant(), of_key.constant(), of_key});
      call_.multiply({keys_, call_.width, rows_, weights_.transposed().constant(), incoming,
                      of_value.constant(), of_value});
    }
  }

 private:
  enum : std::uint8_t { kQuery, kKey, kValue, kIncoming };

  // An operand's matrix for one head, where it has one for each `group` of them.
  template <typename Item = T>
  Matrix<Item> matrix(std::size_t operand, std::int64_t head, std::int64_t group = 1) const {
    const Strides& strides = call_.strides[operand];
    return {as<Item>(buffers_[operand]) + head / call_.heads * strides[0] +
                head % call_.heads / group * strides[2],
            strides[1], 1};
  }
  template <typename Item = T>
  Matrix<Item> of_queries(std::size_t operand) const {
    return matrix<Item>(operand, head_).from(first_, 0);
  }
  Matrix<const T> of_keys(std::size_t operand) const {
    return matrix(operand, head_, call_.group).constant();
  }

  std::int64_t draws_of(std::int64_t row) const {
    return (head_ * call_.queries + first_ + row) * call_.keys;
  }

  // How many keys, from the first on, a query of the band may see.
  std::int64_t seen_by(std::int64_t row) const {
    const std::int64_t most = call_.is_causal ? std::min(call_.keys, first_ + row + 1) : call_.keys;
    return seen_.data == nullptr ? most : std::clamp<std::int64_t>(seen_.at(row, 0), 0, most);
  }

  bool sees(std::int64_t row, std::int64_t key) const {
    if (!call_.extras.mask) return true;
    return call_.has_bool_mask ? flags_.at(row, key) != 0
                               : terms_.at(row, key) != -std::numeric_limits<T>::infinity();
  }

  // Leaves the band's scores in `weights_`.
  void begin_band(std::int64_t head, std::int64_t first) {
    const bool has_other_keys = head_ < 0 || head / call_.group != head_ / call_.group;
    head_ = head;
    first_ = first;
    rows_ = std::min(call_.band, call_.queries - first);
    if (call_.packs && has_other_keys) pack_keys();
    const AttentionExtras& extras = call_.extras;
    if (extras.seen) seen_ = of_queries<std::int32_t>(*extras.seen);
    if (extras.mask && call_.has_bool_mask) flags_ = of_queries<std::uint8_t>(*extras.mask);
    if (extras.mask && !call_.has_bool_mask) terms_ = of_queries(*extras.mask);
    keys_ = 0;
    for (std::int64_t row = 0; row < rows_; ++row) keys_ = std::max(keys_, seen_by(row));
    times_keys(of_queries(kQuery).constant(), kKey, call_.depth, weights_);
  }

  void pack_keys() {
    T* next = &slopes_.at(call_.band, 0);
    const auto packed = [&](Matrix<const T> b, std::int64_t depth, std::int64_t columns) {
      call_.packer.pack(b, depth, columns, next);
      return call_.packer.packed(std::exchange(next, next + call_.packer.size(depth, columns)),
                                 depth);
    };
    transposed_panels_[kKey] = packed(of_keys(kKey).transposed(), call_.depth, call_.keys);
    if (call_.is_backward) {
      transposed_panels_[kValue] = packed(of_keys(kValue).transposed(), call_.width, call_.keys);
      panels_ = packed(of_keys(kKey), call_.keys, call_.depth);
    } else {
      panels_ = packed(of_keys(kValue), call_.keys, call_.width);
    }
  }

  // Each row of `x` against each key or value.
  void times_keys(Matrix<const T> x, std::size_t operand, std::int64_t depth,
                  Matrix<T> result) const {
    if (keys_ == 0) return;
    const Matrix<const T> b =
        call_.packs ? transposed_panels_[operand] : of_keys(operand).transposed();
    call_.multiply({rows_, keys_, depth, x, b, {}, result, call_.packs});
  }

  // The keys or the values, summed with these shares.
  void sum_over_keys(Matrix<T> shares, std::size_t operand, std::int64_t width,
                     Matrix<T> result) const {
    if (keys_ > 0) {
      call_.multiply({rows_,
                      width,
                      keys_,
                      shares.constant(),
                      call_.packs ? panels_ : of_keys(operand),
                      {},
                      result,
                      call_.packs});
    }
    if (!call_.is_causal && !call_.extras.mask && !call_.extras.seen) return;
    for (std::int64_t row = 0; row < rows_; ++row) {
      if (keys_ == 0 || !is_finite_row(&result.at(row, 0), width))
        sum_over_visible(row, &shares.at(row, 0), of_keys(operand), width, &result.at(row, 0));
    }
  }

  // A share of 0 times a NaN is NaN, so this leaves out the keys that the query may not see.
  void sum_over_visible(std::int64_t row, const T* shares, Matrix<const T> terms,
                        std::int64_t width, T* sums) const {
    std::fill_n(sums, width, T{0});
    for (std::int64_t key = 0; key < seen_by(row); ++key) {
      if (!sees(row, key)) continue;
      for (std::int64_t i = 0; i < width; ++i) sums[i] += shares[key] * terms.at(key, i);
    }
    if (!is_finite_row(sums, width)) std::fill_n(sums, width, std::numeric_limits<T>::quiet_NaN());
  }

  // Turns a row of scores into weights, but for the factor that it returns.
  T weigh(std::int64_t row) const {
    T* scores = &weights_.at(row, 0);
    const std::int64_t seen = seen_by(row);
    T total = 0;
    if (!call_.extras.mask) {
      total = exponentiate(scores, seen, keys_, call_.scale, NoMask());
    } else if (call_.has_bool_mask) {
      total = exponentiate(scores, seen, keys_, call_.scale, FlagMask{&flags_.at(row, 0)});
    } else {
      total = exponentiate(scores, seen, keys_, call_.scale, TermMask<T>{&terms_.at(row, 0)});
    }
    return total == 0 && (call_.extras.mask || call_.extras.seen) ? 0 : 1 / total;
  }

  const Attention<T>& call_;
  Buffers buffers_;
  Matrix<T> weights_;
  Matrix<T> slopes_;
  DropoutRows dropout_;
  // The head's keys and values where they are packed: transposed, and the one that is summed.
  std::array<Matrix<const T>, 3> transposed_panels_{};
  Matrix<const T> panels_{};

  // Of the band.
  std::int64_t head_ = -1;
  std::int64_t first_ = 0;
  std::int64_t rows_ = 0;
  std::int64_t keys_ = 0;  // Those that any of its queries may see.
  Matrix<std::int32_t> seen_{};
  Matrix<std::uint8_t> flags_{};
  Matrix<T> terms_{};
};

Ref<Kernel> make_attention(const KernelCall& call) {
  return make_sum_of_products(call, [&]<typename T>() {
    const Attention<T> attention(call);
    const std::int64_t heads = call.input(0).shape[0] * attention.heads;
    const Work work{attention.is_backward ? heads / attention.group : heads * attention.bands(),
                    2 * call.product_nanoseconds()};
    return make_range_kernel(work, [=](Buffers buffers, std::int64_t begin, std::int64_t end) {
      Worker<T> worker(attention, buffers);
      for (std::int64_t unit = begin; unit < end; ++unit)
        attention.is_backward ? worker.backward(unit) : worker.forward(unit);
    });
  });
}

bool has_dense_rows(std::size_t /*input*/, const Layout& layout) {
  return layout.shape.back() == 1 || layout.strides.back() == 1;
}

}  // namespace

void add_attention(KernelTable& table) {
  const auto supports = [](const Call& call) {
    return call.shape(1)[1] <= kMostKeys && !call.needs_other_dtypes();
  };
  table[kAttention] = {make_attention, has_dense_rows, supports};
  table[kAttentionBackward] = {make_attention, has_dense_rows, supports};
}

}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::internal::cpu {

void add_attention_kernels(KernelTable& table) { REEL_DISPATCH(add_attention)(table); }

}  // namespace reel::internal::cpu
#endif
