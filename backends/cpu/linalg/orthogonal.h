#pragma once

#include "reel/backends/cpu/linalg/block.h"

// The factorisations that reflections make, of a matrix that is not empty. Each works in double
// precision, and gives NaN for a matrix that is not finite. Vectors with no rows are not wanted.
namespace reel::internal::cpu {

template <typename T>
void factorize_qr(Block<T> a, bool pivoting, Block<T> q, Block<T> r, std::int32_t* order);

template <typename T>
void factorize_eigh(Block<T> a, RealOf<T>* values, Block<T> vectors);

template <typename T>
void factorize_svd(Block<T> a, RealOf<T>* values, Block<T> u, Block<T> v);

template <typename T>
void factorize_eig(Block<T> a, std::complex<RealOf<T>>* values,
                   Block<std::complex<RealOf<T>>> vectors);

}  // namespace reel::internal::cpu
