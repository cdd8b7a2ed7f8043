#pragma once

#include <cstdint>
#include <functional>
#include <tuple>
#include <vector>

#include "reel/autograd/gradients.h"
#include "reel/core/assignment_log.h"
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
    AssignmentLog::Entries replaced;  // What the loss assigned, with the values from before.
  };

  // `variables` are all that `loss` may assign. The thread's Generator becomes rank 0's.
  Replica(ProcessGroup group, std::vector<Variable> parameters,
          const std::vector<NamedVariable>& variables, Loss loss, bool is_compiled);

  // Takes this rank's rows, which may be none. What is assigned ends with rank 0's values.
  Mean differentiate(const Tensor& input, const Tensor& target) const;

 private:
  struct Share;
  struct Tally;

  Share work_on(const Tensor& input, const Tensor& target) const;
  Tally tally(const Share& share) const;
  Gradients average(const Share& share, const Tally& all) const;

  ProcessGroup group_;
  std::vector<Variable> parameters_;
  std::vector<Variable> variables_;
  std::function<std::tuple<Tensor, Gradients, AssignmentLog::Entries>(const Tensor&, const Tensor&)>
      pass_;
  Buckets buckets_;
};

}  // namespace reel::internal
