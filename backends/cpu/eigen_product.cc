// Built once for each instruction set, with REEL_EIGEN naming the build. Renaming Eigen's namespace
// keeps the linker from sharing its inline functions between builds.
#define Eigen REEL_EIGEN
#define EIGEN_DONT_PARALLELIZE
#define EIGEN_NO_IO

#include <Eigen/Core>

#include "reel/backends/cpu/product.h"

#undef Eigen
namespace eigen = ::REEL_EIGEN;

namespace reel::internal::cpu::REEL_EIGEN {
namespace {

template <typename T>
struct FixedBlocking : eigen::internal::level3_blocking<T, T> {
  explicit FixedBlocking(std::byte* scratch) {
    this->m_mc = kEigenSide;
    this->m_nc = kEigenSide;
    this->m_kc = kEigenDepth;
    this->m_blockA = reinterpret_cast<T*>(scratch);
    this->m_blockB = this->m_blockA + kEigenSide * kEigenDepth;
  }
};

template <typename T, int kOrderA, int kOrderB>
void multiply(const Product<T>& p, std::byte* scratch) {
  using Gemm = eigen::internal::general_matrix_matrix_product<eigen::Index, T, kOrderA, false, T,
                                                              kOrderB, false, eigen::RowMajor, 1>;
  FixedBlocking<T> blocking(scratch);
  Gemm::run(p.rows, p.columns, p.depth, p.a.data,
            kOrderA == eigen::RowMajor ? p.a.row_stride : p.a.column_stride, p.b.data,
            kOrderB == eigen::RowMajor ? p.b.row_stride : p.b.column_stride, p.c.data, 1,
            p.c.row_stride, T{1}, blocking);
}

template <typename T, int kOrderA>
void multiply(const Product<T>& p, std::byte* scratch) {
  (p.b.column_stride == 1 ? multiply<T, kOrderA, eigen::RowMajor>
                          : multiply<T, kOrderA, eigen::ColMajor>)(p, scratch);
}

}  // namespace

template <typename T>
void accumulate(const Product<T>& product, std::byte* scratch) {
  if (product.a.column_stride == 1) {
    multiply<T, eigen::RowMajor>(product, scratch);
  } else {
    multiply<T, eigen::ColMajor>(product, scratch);
  }
}

template void accumulate(const Product<float>&, std::byte*);
template void accumulate(const Product<double>&, std::byte*);

}  // namespace reel::internal::cpu::REEL_EIGEN
