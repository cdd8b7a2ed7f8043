#pragma once

#include "tests/support.h"

namespace reel {

using In = const std::vector<Tensor>&;

// The elements of `x`, over and over, at a length that needs whole vectors, a tail and several
// tiles.
Tensor lengthened(const Tensor& x);

// The base of tests of what the edges of the ops mean: eagerly and compiled, on short inputs and on
// long ones.
class Edges : public BothModes {
 protected:
  static Tensor run(const Function& f, In inputs) { return in_mode(f)(inputs); }

  // Checks an elementwise function of vectors, and of them lengthened, in single and double
  // precision.
  static void expect_each(const Function& f, In inputs, const std::vector<double>& expected,
                          double tolerance = 0);
  static void expect_each(Tensor (*f)(const Tensor&), const Tensor& input,
                          const std::vector<double>& expected, double tolerance = 0);
  static void expect_each(Tensor (*f)(const TensorOrScalar&, const TensorOrScalar&),
                          const Tensor& a, const Tensor& b, const std::vector<double>& expected,
                          double tolerance = 0);
};

}  // namespace reel
