#pragma once

#include <vector>

#include "reel/core/tensor/variable.h"

namespace reel::optim {

// For MovingAverage.
struct MovingAverageOptions {
  double decay = 0.999;  // How much of the average each update keeps.
};

// An exponential moving average of weights, which often predicts better than the latest ones. The
// first update copies them, as PyTorch's AveragedModel does. Half weights are averaged in f32.
// Copies share the state, and `TrainerOptions::average` updates and saves it.
class MovingAverage {
 public:
  explicit MovingAverage(const std::vector<Variable>& weights,
                         const MovingAverageOptions& options = {});

  // Takes in the weights as they are now. The second does so if `condition`, a bool, holds.
  void update() const;
  void update(const Tensor& condition) const;

  // While one of these lives, the weights hold their averages. Do not train meanwhile.
  class InUse {
   public:
    ~InUse();
    InUse(const InUse&) = delete;
    InUse& operator=(const InUse&) = delete;

   private:
    friend class MovingAverage;
    explicit InUse(const MovingAverage& average);

    std::vector<std::pair<Variable, Tensor>> replaced_;
  };
  [[nodiscard]] InUse use() const { return InUse(*this); }

  // "started", and then each weight's average under its position.
  std::vector<NamedVariable> variables() const;

 private:
  std::vector<Variable> weights_;
  std::vector<Variable> averages_;
  Variable started_;
  double decay_;
};

}  // namespace reel::optim
