#define EIGEN_DONT_PARALLELIZE
#define EIGEN_NO_IO

#include <Eigen/Core>

#include "reel/backends/cpu/products/product.h"
#include "reel/backends/cpu/thread_state.h"

namespace reel::internal::cpu {
namespace {

// What Eigen would choose depends on the machine's caches, and changes the bits.
template <typename T>
struct FixedBlocking : Eigen::internal::level3_blocking<T, T> {
  static constexpr std::int64_t kDepth = 256;
  static_assert(2 * kEigenSide * kDepth * sizeof(T) <= kScratchBytes);

  FixedBlocking() {
    this->m_mc = kEigenSide;
    this->m_nc = kEigenSide;
    this->m_kc = kDepth;
    this->m_blockA = reinterpret_cast<T*>(thread_scratch());
    this->m_blockB = this->m_blockA + kEigenSide * kDepth;
  }
};

template <typename T, int kOrderA, int kOrderB>
void multiply(const Product<T>& p) {
  using Gemm = Eigen::internal::general_matrix_matrix_product<Eigen::Index, T, kOrderA, false, T,
                                                              kOrderB, false, Eigen::RowMajor, 1>;
  FixedBlocking<T> blocking;
  Gemm::run(p.rows, p.columns, p.depth, p.a.data,
            kOrderA == Eigen::RowMajor ? p.a.row_stride : p.a.column_stride, p.b.data,
            kOrderB == Eigen::RowMajor ? p.b.row_stride : p.b.column_stride, p.c.data, 1,
            p.c.row_stride, T{1}, blocking);
}

template <typename T, int kOrderA>
void multiply(const Product<T>& p) {
  (p.b.column_stride == 1 ? multiply<T, kOrderA, Eigen::RowMajor>
                          : multiply<T, kOrderA, Eigen::ColMajor>)(p);
}

}  // namespace

template <typename T>
void eigen_accumulate(const Product<T>& product) {
  (product.a.column_stride == 1 ? multiply<T, Eigen::RowMajor>
                                : multiply<T, Eigen::ColMajor>)(product);
}

template void eigen_accumulate(const Product<float>&);
template void eigen_accumulate(const Product<double>&);

}  // namespace reel::internal::cpu
