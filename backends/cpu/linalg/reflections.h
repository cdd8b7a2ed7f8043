#pragma once

#include "reel/backends/cpu/linalg/block.h"

// Products of Householder reflections, in f64 or complex128. Reflection k is `I - weight v v*`,
// where v has a 1 in row k, and below that what column k of `vectors` has.
namespace reel::internal::cpu {

// Writes the first columns of the product of all the reflections to `q`, whose rows are dense.
template <typename T>
void multiply_reflections(Block<T> vectors, const T* weights, Block<T> q);

// `reduce_to_triangle`, a panel at a time, so that products do most of the work.
template <typename T>
void triangulate(Block<T> a, T* weights);

}  // namespace reel::internal::cpu
