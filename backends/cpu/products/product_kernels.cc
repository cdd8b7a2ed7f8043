// Chooses a routine for each product, and cuts it into blocks.

#include <algorithm>
#include <array>
#include <bit>

#include "reel/backends/cpu/isa.h"
#include "reel/backends/cpu/kernel.h"
#include "reel/backends/cpu/lanes/small_matrices.h"
#include "reel/backends/cpu/lanes/stack.h"
#include "reel/backends/cpu/products/product.h"
#include "reel/backends/cpu/thread_state.h"
#include "reel/backends/cpu/wrapping.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/tensor/visit_dtype.h"
#include "reel/graph/fused/matmul_add.h"
#include "reel/graph/fused/panels.h"

namespace reel::internal::cpu {
namespace {

template <typename T, typename Stored>
void start_from_addend(const Product<T, Stored>& p) {
  for (std::int64_t row = 0; row < p.rows; ++row) {
    if (p.addend.data != nullptr) {
      std::copy_n(&p.addend.at(row, 0), p.columns, &p.c.at(row, 0));
    } else {
      std::fill_n(&p.c.at(row, 0), p.columns, T{0});
    }
  }
}

template <typename T>
void eigen_product(const Product<T>& p) {
  start_from_addend(p);
  eigen_accumulate(p);
}

template <typename T>
void integer_product(const Product<T>& p) {
  start_from_addend(p);
  for (std::int64_t row = 0; row < p.rows; ++row) {
    for (std::int64_t k = 0; k < p.depth; ++k) {
      for (std::int64_t column = 0; column < p.columns; ++column) {
        T& sum = p.c.at(row, column);
        sum = wrapping_add(sum, wrapping_multiply(p.a.at(row, k), p.b.at(k, column)));
      }
    }
  }
}

// Into how many parts the depth is cut, whose sums are added afterwards. Where `b` is the large
// operand, a thread then reads only some of its rows: for a weight, those that it also updates.
// For a weight's gradient it reads the rows of both operands that it has just made.
template <typename T, typename Stored>
std::int64_t depth_parts(const Product<T, Stored>& p) {
  if (p.b.column_stride != 1 || p.is_packed) return 1;
  const std::int64_t room = 1 + kScratchBytes / (p.rows * p.columns * std::int64_t{sizeof(T)});
  const std::int64_t least = std::max<std::int64_t>(2 * p.rows, 128);
  const std::int64_t worth =
      p.depth / (p.a.column_stride == 1 ? least : std::min<std::int64_t>(least, 512));
  return std::bit_floor<std::uint64_t>(std::clamp<std::int64_t>(std::min(room, worth), 1, 8));
}

template <typename T, typename Stored>
struct Method {
  ProductRoutine<T, Stored> routine;
  std::int64_t block_rows;
  std::int64_t block_columns;
  double nanoseconds_per_term;
};

template <typename T, typename Stored>
Method<T, Stored> choose_method(const Product<T, Stored>& p) {
  if (p.depth == 0) return {start_from_addend<T, Stored>, 256, 256, 0};
  if constexpr (std::integral<T>) {
    return {integer_product<T>, 16, 256, 0.5};
  } else {
    constexpr double kScale = static_cast<double>(sizeof(T)) / sizeof(float);
    if (is_thin(p)) return {vector_product<T, Stored>(), kMostThinRows, 256, 0.07 * kScale};
    // SSE2 cannot broadcast from memory, as the tiles do, and Eigen packs both sides instead.
    if constexpr (std::is_same_v<T, Stored>) {
      if (active_isa() == Isa::kBaseline && !p.is_packed &&
          std::min({p.rows, p.columns, p.depth}) >= 256)
        return {eigen_product<T>, kEigenSide, kEigenSide, 0.025 * kScale};
    }
    // Large blocks pack least often, so they shrink only until several threads have one each.
    std::int64_t bands = std::bit_ceil<std::uint64_t>(divide_up(p.rows, 256));
    // A transposed `a` is packed again for each block of columns, so those stay wide.
    const bool is_narrow = bands * divide_up(p.columns, 128) < 8 && p.a.column_stride == 1;
    const std::int64_t width = is_narrow ? 64 : 128;
    while (bands * divide_up(p.columns, width) * (is_narrow ? 1 : depth_parts(p)) < 4 &&
           p.rows >= 128 * bands)
      bands *= 2;
    return {vector_product<T, Stored>(), divide_up(p.rows, bands), width, 0.025 * kScale};
  }
}

// The last two axes of a layout. The stride of an axis of extent 1 is free, and is taken as 1.
template <typename T>
Matrix<T> matrix_of(const Layout& layout, bool transposed = false) {
  const auto stride = [&](std::size_t from_end) {
    const std::size_t axis = layout.shape.size() - from_end;
    return layout.shape[axis] == 1 ? 1 : layout.strides[axis];
  };
  return {nullptr, stride(transposed ? 1 : 2), stride(transposed ? 2 : 1)};
}

bool accepts_operand(std::size_t input, const Layout& layout) {
  if (input == 2) return layout.shape.back() == 1 || layout.strides.back() == 1;
  const Matrix<void*> matrix = matrix_of<void*>(layout);
  return matrix.row_stride == 1 || matrix.column_stride == 1;
}

template <typename T, typename Stored = T>
class ProductKernel final : public Kernel {
 public:
  explicit ProductKernel(const KernelCall& call) : has_addend_(call.inputs.size() > 2) {
    const Layout& result = call.result();
    const Layout& a = call.input(0);
    const Layout addend = has_addend_ ? call.input(2).broadcast(result.shape) : result;
    const std::size_t rank = result.shape.size();
    const bool flip_a = call.attributes.flag(0);
    shape_ = {result.shape[rank - 2],
              result.shape[rank - 1],
              a.shape[rank - (flip_a ? 2 : 1)],
              matrix_of<const T>(a, flip_a),
              {},
              matrix_of<const T>(addend),
              matrix_of<T>(result)};
    if (&call.op != &kPanelProduct) {
      shape_.b = matrix_of<const Stored>(call.input(1), call.attributes.flag(1));
    } else if constexpr (std::floating_point<Stored>) {
      shape_.b = Packer<T>::for_active_isa().packed(nullptr, shape_.depth);
      shape_.is_packed = true;
    }
    method_ = choose_method(shape_);
    column_blocks_ = divide_up(shape_.columns, method_.block_columns);
    blocks_ = column_blocks_ * divide_up(shape_.rows, method_.block_rows);

    std::int64_t matrices = 1;
    for (std::size_t axis = rank - 2; axis-- > 0;) {
      batch_.push_back({result.shape[axis], a.strides[axis], call.input(1).strides[axis],
                        addend.strides[axis], result.strides[axis]});
      matrices *= result.shape[axis];
    }
    if constexpr (std::floating_point<T>) {
      if (matrices == 1 && method_.routine == vector_product<T, Stored>())
        parts_ = depth_parts(shape_);
    }
    work_ = {matrices * parts_ * blocks_, 30 + method_.nanoseconds_per_term *
                                                   static_cast<double>(result.count()) *
                                                   static_cast<double>(shape_.depth)};
  }

  void run(Buffers buffers) const override {
    T* const partials = parts_ > 1 ? as<T>(thread_scratch()) : nullptr;
    work_.run([&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t unit = begin; unit < end; ++unit) {
        const std::int64_t block = unit % blocks_;
        const Operands p = parts_ > 1 ? part_of_depth(locate(buffers, 0), unit / blocks_, partials)
                                      : locate(buffers, unit / blocks_);
        method_.routine(p.part(block / column_blocks_ * method_.block_rows, method_.block_rows,
                               block % column_blocks_ * method_.block_columns,
                               method_.block_columns));
      }
    });
    if constexpr (std::floating_point<T>) {
      if (parts_ > 1)
        add_partial_sums(locate(buffers, 0).c.data, partials, shape_.rows * shape_.columns,
                         parts_ - 1);
    }
  }

 private:
  using Operands = Product<T, Stored>;

  struct BatchAxis {
    std::int64_t extent;
    std::int64_t a_stride;
    std::int64_t b_stride;
    std::int64_t addend_stride;
    std::int64_t c_stride;
  };

  Operands locate(Buffers buffers, std::int64_t matrix) const {
    Operands p = shape_;
    p.a.data = as<T>(buffers[0]);
    p.b.data = as<Stored>(buffers[1]);
    if (has_addend_) p.addend.data = as<T>(buffers[2]);
    p.c.data = as<T>(buffers[has_addend_ ? 3 : 2]);
    for (const BatchAxis& axis : batch_) {
      const std::int64_t position = matrix % axis.extent;
      matrix /= axis.extent;
      p.a.data += position * axis.a_stride;
      p.b.data += position * axis.b_stride;
      if (has_addend_) p.addend.data += position * axis.addend_stride;
      p.c.data += position * axis.c_stride;
    }
    return p;
  }

  // The first part goes to the result, and the others to `partials`.
  Operands part_of_depth(Operands p, std::int64_t part, T* partials) const {
    const std::int64_t first = p.depth * part / parts_;
    p.depth = p.depth * (part + 1) / parts_ - first;
    p.a = p.a.from(0, first);
    p.b = p.b.from(first, 0);
    if (part > 0) {
      p.addend = {};
      p.c.data = partials + (part - 1) * p.rows * p.columns;
    }
    return p;
  }

  bool has_addend_;
  Operands shape_{};
  Method<T, Stored> method_{};
  std::int64_t column_blocks_;
  std::int64_t blocks_;
  std::int64_t parts_ = 1;
  SmallVector<BatchAxis, 1> batch_;  // From the innermost out.
};

Ref<Kernel> make_product(const KernelCall& call);

// A product of one column is the transpose of one with one row, whose vectors are full.
Ref<Kernel> make_column_product(const KernelCall& call) {
  const Layout& result = call.result();
  Shape shape = result.shape;
  std::swap(shape[-1], shape[-2]);
  const Layout row = Layout::dense({result.dtype, shape});
  const Attributes flags = {!call.attributes.flag(1), !call.attributes.flag(0)};
  const Ref<Kernel> swapped =
      make_product({kMatmul, flags, {call.inputs[1], call.inputs[0]}, {&row}});
  return make_kernel(swapped->work(), [swapped](Buffers buffers, const Work&) {
    swapped->run(std::array{buffers[1], buffers[0], buffers[2]}.data());
  });
}

// A small product takes less time than it takes to find its operands and pack one.
bool is_batch_of_small(const KernelCall& call) {
  const auto is_small = [](const Layout* x) { return has_small_matrices(*x) && Stack::suits(*x); };
  return &call.op == &kMatmul && std::ranges::all_of(call.inputs, is_small) &&
         is_small(call.results[0]) && Stack::all_of(call)[0].count >= 8;
}

Ref<Kernel> make_product(const KernelCall& call) {
  if (is_batch_of_small(call)) return make_lane_kernel(call);
  const DType stored = call.input(1).dtype;
  if (stored == DType::kF16) return make_ref<ProductKernel<float, Float16>>(call);
  if (stored == DType::kBF16) return make_ref<ProductKernel<float, BFloat16>>(call);
  const Shape& shape = call.result().shape;
  if (&call.op == &kMatmul && shape[-1] == 1 && shape[-2] > kMostThinRows)
    return make_column_product(call);
  return visit_native(
      stored, [&]<typename T>() -> Ref<Kernel> { return make_ref<ProductKernel<T>>(call); });
}

// SSE2 has no instruction that widens f16.
bool supports_product(const Call& call) {
  const DType stored = call.dtype(1);
  if (call.dtype(0) != DType::kF32 || !is_half(stored)) return !call.needs_other_dtypes();
  return stored == DType::kBF16 || active_isa() > Isa::kBaseline;
}

// A unit is kPanelColumns columns.
Ref<Kernel> make_panels(const KernelCall& call) {
  const bool is_transposed = call.attributes.flag(0);
  const std::int64_t depth = call.result().shape[0];
  const std::int64_t columns = call.input(0).shape[is_transposed ? 0 : 1];
  const Work work{divide_up(columns, kPanelColumns), 0.3 * static_cast<double>(depth * columns)};
  return visit_float(call.result().dtype, [&]<typename T>() {
    return make_range_kernel(work, [=, packer = Packer<T>::for_active_isa(),
                                    shape = matrix_of<const T>(call.input(0), is_transposed)](
                                       Buffers buffers, std::int64_t begin, std::int64_t end) {
      Matrix<const T> b = shape;
      b.data = as<T>(buffers[0]);
      for (std::int64_t left = begin * kPanelColumns; left < end * kPanelColumns;
           left += kPanelColumns)
        packer.pack(b.from(0, left), depth, std::min(columns - left, kPanelColumns),
                    as<T>(buffers[1]) + left * depth);
    });
  });
}

}  // namespace

// A row of ones times the partial sums.
template <typename T>
void add_partial_sums(T* sums, const T* partials, std::int64_t count, std::int64_t parts) {
  if (parts == 0) return;
  constexpr std::int64_t kBlock = 2048;
  std::array<T, kMostPartialSums> ones;
  ones.fill(1);
  const Matrix<T> c{sums, count, 1};
  const Product<T> p{1, count, parts, {ones.data(), 1, 1}, {partials, count, 1}, c.constant(), c};
  const Work work{divide_up(count, kBlock), 0.2 * static_cast<double>(count * parts)};
  work.run([&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t unit = begin; unit < end; ++unit)
      vector_product<T>()(p.part(0, 1, unit * kBlock, kBlock));
  });
}

template void add_partial_sums(float*, const float*, std::int64_t, std::int64_t);
template void add_partial_sums(double*, const double*, std::int64_t, std::int64_t);

void add_product_kernels(KernelTable& table) {
  table[kMatmul] = {make_product, accepts_operand, supports_product};
  table[kPanelProduct] = {make_product, accepts_operand};
  table[kPanels] = {make_panels, accepts_operand, [](const Call& call) {
                      return is_floating(call.dtype(0)) && !call.needs_other_dtypes() &&
                             call.type(0).count() > 0;
                    }};
  table[kMatmulAdd] = {make_product, accepts_operand};
}

}  // namespace reel::internal::cpu
