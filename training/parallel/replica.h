#pragma once

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "reel/autograd/gradients.h"
#include "reel/training/parallel/buckets.h"

namespace reel::internal {

inline std::int64_t row_count(const Tensor& input) { return input.rank() > 0 ? input.size(0) : 1; }

// One rank's copy of a model, from which it works out its share of a batch's gradients.
class Replica {
 public:
  using Loss = std::function<Tensor(const Tensor& input, const Tensor& target)>;

  // Of the rows of all ranks together.
  struct Mean {
    Tensor loss;
    Gradients gradients;
    std::int64_t rows;
  };

  // `variables` are all that `loss` may assign, and may include the parameters.
  Replica(ProcessGroup group, std::vector<Variable> parameters,
          const std::vector<NamedVariable>& variables, Loss loss, bool is_compiled);

  // Takes this rank's rows, which may be none. Buffers end with rank 0's values.
  Mean differentiate(const Tensor& input, const Tensor& target) const;

  // The Variables that are not parameters.
  const std::vector<Variable>& buffers() const { return buffers_; }

 private:
  struct Share;
  struct Tally;

  Share work_on(const Tensor& input, const Tensor& target) const;
  Tally tally(const Share& share) const;
  Gradients average(const Share& share, const Tally& all) const;

  ProcessGroup group_;
  std::vector<Variable> parameters_;
  std::vector<Variable> buffers_;
  std::function<std::pair<Tensor, Gradients>(const Tensor&, const Tensor&)> loss_and_gradients_;
  Buckets buckets_;
};

}  // namespace reel::internal
