// Chooses a routine for each product, and cuts it into blocks.

#include <algorithm>

#include "reel/backends/cpu/isa.h"
#include "reel/backends/cpu/kernel.h"
#include "reel/backends/cpu/product.h"
#include "reel/backends/cpu/thread_state.h"
#include "reel/backends/cpu/wrapping.h"
#include "reel/core/primitives.h"
#include "reel/core/visit_dtype.h"

namespace reel::internal::cpu {
namespace {

static_assert(kEigenScratchBytes <= kScratchBytes);

constexpr std::int64_t kMostThinRows = 2;
constexpr std::int64_t kCachedBytes = 256 << 10;

template <typename T>
void start_from_addend(const Product<T>& p) {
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
  for_active_isa(eigen_baseline::accumulate<T>, eigen_avx2::accumulate<T>,
                 eigen_avx512::accumulate<T>)(p, thread_scratch());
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

template <typename T>
struct Method {
  ProductRoutine<T> routine;
  std::int64_t block_rows;
  std::int64_t block_columns;
  double nanoseconds_per_term;
};

template <typename T>
Method<T> choose_method(const Product<T>& p) {
  if (p.depth == 0) return {start_from_addend<T>, 256, 256, 0};
  if constexpr (std::integral<T>) {
    return {integer_product<T>, 16, 256, 0.5};
  } else {
    constexpr double kScale = static_cast<double>(sizeof(T)) / sizeof(float);
    if (p.rows <= kMostThinRows && (p.b.column_stride == 1 || p.a.column_stride == 1)) {
      return {thin_product<T>(), kMostThinRows, 256, 0.07 * kScale};
    }
    const std::int64_t reused_bytes = p.rows * p.depth * std::int64_t{sizeof(T)};
    if (reused_bytes <= kCachedBytes || p.columns < 64)
      return {tiled_product<T>(), 192, 64, 0.025 * kScale};
    return {eigen_product<T>, kEigenSide, kEigenSide, 0.025 * kScale};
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

template <typename T>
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
              matrix_of<const T>(call.input(1), call.attributes.flag(1)),
              matrix_of<const T>(addend),
              matrix_of<T>(result)};
    method_ = choose_method(shape_);
    column_blocks_ = divide_up(shape_.columns, method_.block_columns);
    blocks_ = column_blocks_ * divide_up(shape_.rows, method_.block_rows);

    std::int64_t matrices = 1;
    for (std::size_t axis = rank - 2; axis-- > 0;) {
      batch_.push_back({result.shape[axis], a.strides[axis], call.input(1).strides[axis],
                        addend.strides[axis], result.strides[axis]});
      matrices *= result.shape[axis];
    }
    work_ = {matrices * blocks_, 30 + method_.nanoseconds_per_term *
                                          static_cast<double>(result.count()) *
                                          static_cast<double>(shape_.depth)};
  }

  void run(Buffers buffers) const override {
    work_.run([&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t unit = begin; unit < end; ++unit) {
        const std::int64_t block = unit % blocks_;
        method_.routine(locate(buffers, unit / blocks_)
                            .part(block / column_blocks_ * method_.block_rows, method_.block_rows,
                                  block % column_blocks_ * method_.block_columns,
                                  method_.block_columns));
      }
    });
  }

 private:
  struct BatchAxis {
    std::int64_t extent;
    std::int64_t a_stride;
    std::int64_t b_stride;
    std::int64_t addend_stride;
    std::int64_t c_stride;
  };

  Product<T> locate(Buffers buffers, std::int64_t matrix) const {
    Product<T> p = shape_;
    p.a.data = as<T>(buffers[0]);
    p.b.data = as<T>(buffers[1]);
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

  bool has_addend_;
  Product<T> shape_{};
  Method<T> method_{};
  std::int64_t column_blocks_;
  std::int64_t blocks_;
  SmallVector<BatchAxis, 1> batch_;  // From the innermost out.
};

Ref<Kernel> make_product(const KernelCall& call) {
  return visit_native(call.result().dtype, [&]<typename T>() -> Ref<Kernel> {
    return make_ref<ProductKernel<T>>(call);
  });
}

}  // namespace

void add_product_kernels(KernelTable& table) {
  table[kMatmul] = {make_product, accepts_operand};
  table[kMatmulAdd] = {make_product, accepts_operand};
}

}  // namespace reel::internal::cpu
