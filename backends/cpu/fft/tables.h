#pragma once

#include <complex>
#include <cstdint>
#include <memory>
#include <vector>

// What a transform of one length needs, worked out once.
namespace reel::internal::cpu {

// Complex numbers as a list of real parts and one of imaginary parts. Each has a vector's worth of
// room after its end.
template <typename T>
struct SplitTable {
  std::vector<T> real;
  std::vector<T> imag;
};

// One pass of Stockham's method, which makes `radix` transforms of length `rest` out of one.
template <typename T>
struct Pass {
  int radix;
  std::int64_t rest;
  std::vector<std::complex<T>> twiddles;  // For each of `rest` positions, its powers from 1 on.
};

// A transform whose length has no prime factor above 7. A long one takes its signal as a matrix,
// and transforms the columns of that and then those of its transpose, so that vectors always run
// along a row. A short one has a single column, and several signals lie side by side.
template <typename T>
struct SmoothTables {
  std::int64_t rows;
  std::int64_t columns;
  std::vector<Pass<T>> down;
  std::vector<Pass<T>> across;
  SplitTable<T> between;

  std::int64_t length() const { return rows * columns; }
};

enum class Transform : std::uint8_t { kComplex, kFromReal, kToReal };

template <typename T>
struct TransformTables {
  // A real signal of even length is taken as half as many complex numbers, and these untangle them.
  SplitTable<T> untangling;
  // How many complex numbers go into the transform, and how many of its results are needed.
  std::int64_t inputs;
  std::int64_t outputs;
  // Any other length is a convolution with a chirp, by Bluestein's method. These are the chirp, and
  // the transform of its conjugate.
  SplitTable<T> chirp;
  SplitTable<T> filter;
  SmoothTables<T> smooth;
};

// The tables that were last used are kept, up to 64 MiB of them or else the latest alone.
template <typename T>
std::shared_ptr<const TransformTables<T>> tables_for(Transform transform, std::int64_t length);

// Transforms one signal of the tables' length in place.
void transform_in_place(const SmoothTables<double>& tables, SplitTable<double>& signal);

}  // namespace reel::internal::cpu
