#pragma once

#include "reel/backends/cpu/linalg/block.h"

// LU and Cholesky factors, of matrices with dense rows.
namespace reel::internal::cpu {

// Writes both factors over `a`, and the orders of its rows and columns. Gives the sign of those.
// The pivot is the first largest element, going down each column in turn. As in LAPACK, a complex
// number's size is the sum of those of its parts.
template <typename T>
std::int32_t factorize_lu(Block<T> a, bool full_pivoting, std::int32_t* rows,
                          std::int32_t* columns);

// Writes the lower factor of the Hermitian part of `a`. Gives whether there is one.
template <typename T>
bool factorize_cholesky(Block<T> a, Block<T> lower);

}  // namespace reel::internal::cpu
