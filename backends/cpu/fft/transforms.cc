// The kernels of `fft`, `rfft` and `irfft`: each moves rows into split form, transforms them, and
// moves them back. No row's numbers ever meet another's.

#include <cmath>

#include "reel/backends/cpu/fft/tables.h"
#include "reel/backends/cpu/isa.h"
#include "reel/backends/cpu/kernel.h"
#include "reel/backends/cpu/workspace.h"
#include "reel/core/ir/primitives.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/fft/transforms.cc"
#include <hwy/foreach_target.h>
#include "reel/backends/cpu/fft/passes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace reel::internal::cpu::HWY_NAMESPACE {
namespace {

// How many short signals are transformed side by side, and the room on either side of a signal.
constexpr std::int64_t kSideBySide = 16;
constexpr std::int64_t kMargin = 16;

// Buffers for `count` signals.
template <typename T>
struct Signals : PingPong<T> {
  Signals(std::int64_t length, std::int64_t count)
      : pitch((divide_up(length, kMargin) + 1) * kMargin), memory(4 * (count * pitch + kMargin)) {
    const auto part = [&](int i) {
      return memory.data() + i * (count * pitch + kMargin) + kMargin;
    };
    this->now = {part(0), part(1)};
    this->other = {part(2), part(3)};
  }

  std::int64_t pitch;
  Workspace<T> memory;
};

template <typename T>
void split_pairs(const T* pairs, std::int64_t count, Split<T> to) {
  std::int64_t i = 0;
  for (Pairs<T> z; i + kLanes<T> <= count; i += kLanes<T>) {
    hn::LoadInterleaved2(Tag<T>(), pairs + 2 * i, z.real, z.imag);
    to.store(Whole{i}, z);
  }
  for (; i < count; ++i)
    std::tie(to.real[i], to.imag[i]) = std::pair(pairs[2 * i], pairs[2 * i + 1]);
}

// Writes `value(at)` for `count` positions. It may be asked for a whole vector at the last ones.
template <typename T, typename Value>
HWY_INLINE void join_pairs(std::int64_t count, T* pairs, Value value) {
  std::array<T, 2 * kLanes<T>> last;
  for (std::int64_t i = 0; i < count; i += kLanes<T>) {
    const Pairs<T> z = value(Whole{i});
    const bool fits = i + kLanes<T> <= count;
    hn::StoreInterleaved2(z.real, z.imag, Tag<T>(), fits ? pairs + 2 * i : last.data());
    if (!fits) std::copy_n(last.data(), 2 * (count - i), pairs + 2 * i);
  }
}

// Goes between the spectrum of a real signal and that of its pairs, which are positions 0 to `half`
// of `z`. Each position is mixed with the conjugate of its mirror image.
template <typename T>
HWY_INLINE Pairs<T> untangled(Split<T> z, const SplitTable<T>& table, std::int64_t half, Whole at) {
  const Pairs<T> own = z(at);
  const Pairs<T> far = z(Whole{half - at.start - kLanes<T> + 1});
  const Pairs<T> mirror{hn::Reverse(Tag<T>(), far.real), hn::Neg(hn::Reverse(Tag<T>(), far.imag))};
  return own + mirror + (own - mirror) * split_of(table)(at);
}

template <typename T>
class FourierKernel final : public Kernel {
 public:
  explicit FourierKernel(const KernelCall& call)
      : transform_(&call.op == &kFft
                       ? Transform::kComplex
                       : (&call.op == &kRfft ? Transform::kFromReal : Transform::kToReal)),
        in_(call.input(0)),
        out_(call.result()),
        length_(transform_ == Transform::kToReal ? out_.width : in_.width),
        is_inverse_(transform_ == Transform::kComplex ? call.attributes.flag(1)
                                                      : transform_ == Transform::kToReal),
        mirrored_weight_(transform_ != Transform::kComplex && call.attributes.flag(1) ? 2 : 1),
        scale_(mirrored_weight_ *
               static_cast<T>(
                   std::pow(length_, -0.5 * static_cast<double>(call.attributes.integer(0))))),
        group_(length_ <= 256 ? kSideBySide : 1) {
    work_ = {divide_up(in_.count, group_),
             static_cast<double>(in_.count * length_) * 0.02 * sizeof(T) * std::log2(length_ + 8)};
  }

  void run(Buffers buffers) const override {
    const auto tables = tables_for<T>(transform_, length_);
    work_.run([&](std::int64_t begin, std::int64_t end) HWY_ATTR {
      const std::int64_t at_once = tables->smooth.columns == 1 ? group_ : 1;
      Signals<T> signals(tables->smooth.length(), at_once);
      const std::int64_t last = std::min(end * group_, in_.count);
      for (std::int64_t row = begin * group_; row < last; row += at_once)
        run_rows(*tables, signals, buffers, row, std::min(at_once, last - row));
    });
  }

 private:
  using Tables = TransformTables<T>;

  void run_rows(const Tables& tables, Signals<T>& signals, Buffers buffers, std::int64_t first,
                std::int64_t count) const {
    const std::int64_t padded = tables.smooth.length();
    const bool has_chirp = !tables.chirp.real.empty();
    const auto each_signal = [&](auto step) HWY_ATTR {
      for (std::int64_t i = 0; i < count; ++i) step(signals.now + i * signals.pitch, first + i);
    };
    each_signal([&](Split<T> z, std::int64_t row) HWY_ATTR {
      const std::int64_t parts = transform_ == Transform::kFromReal ? 1 : 2;
      load(tables, as<T>(buffers[0]) + row * in_.stride * parts, z, signals.other);
      if (has_chirp) multiply_by(is_inverse_ ? z.exchanged() : z, tables.chirp, tables.inputs);
      std::fill(z.real + tables.inputs, z.real + padded, T{0});
      std::fill(z.imag + tables.inputs, z.imag + padded, T{0});
    });
    if (is_inverse_) signals.exchange_parts();
    transform_smooth(tables.smooth, signals, count, signals.pitch);
    if (has_chirp) {
      each_signal([&](Split<T> z, std::int64_t)
                      HWY_ATTR { multiply_by(z, tables.filter, padded); });
      signals.exchange_parts();
      transform_smooth(tables.smooth, signals, count, signals.pitch);
      signals.exchange_parts();
      each_signal([&](Split<T> z, std::int64_t)
                      HWY_ATTR { multiply_by(z, tables.chirp, tables.outputs); });
    }
    if (is_inverse_) signals.exchange_parts();
    each_signal([&](Split<T> z, std::int64_t row) HWY_ATTR {
      const std::int64_t parts = transform_ == Transform::kToReal ? 1 : 2;
      store(tables, z, as<T>(buffers[1]) + row * out_.stride * parts);
    });
  }

  bool is_paired() const { return transform_ != Transform::kComplex && length_ % 2 == 0; }

  // The frequencies that are their own mirror images are real, and count once.
  void weigh_ends(T* real, T* imag, std::int64_t stride) const {
    for (std::int64_t k = 0; k <= (is_paired() ? length_ / 2 : 0);
         k += std::max<std::int64_t>(length_ / 2, 1)) {
      real[k * stride] /= mirrored_weight_;
      imag[k * stride] = 0;
    }
  }

  void load(const Tables& tables, const T* row, Split<T> z, Split<T> spare) const {
    if (transform_ == Transform::kFromReal && !is_paired()) {
      std::copy_n(row, length_, z.real);
      std::fill_n(z.imag, length_, T{0});
    } else if (transform_ != Transform::kToReal) {
      split_pairs(row, tables.inputs, z);
    } else if (!is_paired()) {
      split_pairs(row, in_.width, z);
      weigh_ends(z.real, z.imag, 1);
    } else {
      split_pairs(row, in_.width, spare);
      weigh_ends(spare.real, spare.imag, 1);
      // Untangling counts the others twice.
      for (const std::int64_t k : {std::int64_t{0}, tables.inputs}) spare.real[k] *= 2;
      for (Whole at{0}; at.start < tables.inputs; at.start += kLanes<T>)
        z.store(at, untangled(spare, tables.untangling, tables.inputs, at));
    }
  }

  void store(const Tables& tables, Split<T> z, T* row) const {
    const T scale = is_paired() ? scale_ / 2 : scale_;
    if (transform_ == Transform::kToReal && !is_paired()) {
      for_each_vector<T>(length_,
                         [&](auto at) REEL_LAMBDA { at.store(at(z.real) * splat(scale), row); });
    } else if (transform_ != Transform::kFromReal || !is_paired()) {
      join_pairs(tables.outputs, row, [&](Whole at) REEL_LAMBDA { return z(at) * scale; });
    } else {
      z.real[tables.outputs] = z.real[0];
      z.imag[tables.outputs] = z.imag[0];
      join_pairs(out_.width, row, [&](Whole at) REEL_LAMBDA {
        return untangled(z, tables.untangling, tables.outputs, at) * scale;
      });
    }
    if (transform_ == Transform::kFromReal) weigh_ends(row, row + 1, 2);
  }

  Transform transform_;
  Rows in_;
  Rows out_;
  std::int64_t length_;
  bool is_inverse_;
  T mirrored_weight_;
  T scale_;
  std::int64_t group_;  // The rows of a unit.
};

Ref<Kernel> make_fourier(const KernelCall& call) {
  if (real_dtype(call.input(0).dtype) == DType::kF32) return make_ref<FourierKernel<float>>(call);
  return make_ref<FourierKernel<double>>(call);
}

[[maybe_unused]] void transform_one(const SmoothTables<double>& tables,
                                    SplitTable<double>& signal) {
  Signals<double> signals(tables.length(), 1);
  std::copy_n(signal.real.data(), tables.length(), signals.now.real);
  std::copy_n(signal.imag.data(), tables.length(), signals.now.imag);
  transform_smooth(tables, signals, 1, signals.pitch);
  std::copy_n(signals.now.real, tables.length(), signal.real.data());
  std::copy_n(signals.now.imag, tables.length(), signal.imag.data());
}

}  // namespace
}  // namespace reel::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::internal::cpu {

// At the baseline, so that tables are the same whichever instruction set first asks for them.
void transform_in_place(const SmoothTables<double>& tables, SplitTable<double>& signal) {
  HWY_STATIC_DISPATCH(transform_one)(tables, signal);
}

void add_fourier_kernels(KernelTable& table) {
  for (const Op* op : {&kFft, &kRfft, &kIrfft}) table[*op] = {REEL_DISPATCH(make_fourier)};
}

}  // namespace reel::internal::cpu
#endif
