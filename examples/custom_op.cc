#include <iostream>

#include "reel/reel.h"
using namespace reel;

// The running mean of a vector, which forgets at the rate `decay`.
const CustomOp kSmooth = define_op({
    .name = "smooth",
    .attributes = {{"decay", 0.5}},
    .shape =
        [](const OpContext& call) {
          if (call.input_type(0).shape.size() != 1)
            throw Error(ErrorKind::kShape, "smooth: takes a vector");
          return call.input_type(0);
        },
    .cpu =
        [](const KernelContext& call) {
          const std::span<const double> x = call.input<double>(0);
          const std::span<double> y = call.output<double>(0);
          const double decay = call.attribute("decay");
          double mean = 0;
          for (std::size_t i = 0; i < x.size(); ++i)
            y[i] = mean = decay * mean + (1 - decay) * x[i];
        },
    // The gradient is the same filter, run backwards.
    .vjp =
        [](const DerivativeContext& call, const std::vector<Tensor>& d) {
          return flip(kSmooth.with("decay", call.attribute("decay"))(flip(d[0])));
        },
});

int main() {
  const Tensor x = tensor<double>({8, 0, 4});
  check_gradients(kSmooth.with("decay", 0.9), x);
  std::cout << compile(kSmooth)(x) << '\n';  // [4., 2., 3.] f64[3]
}
