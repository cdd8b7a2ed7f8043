#pragma once

#include <cstdint>
#include <functional>
#include <tuple>
#include <vector>

#include "reel/autograd/gradients.h"
#include "reel/core/dispatch/assignment_log.h"
#include "reel/training/any_value.h"
#include "reel/training/divisor.h"
#include "reel/training/parallel/buckets.h"

namespace reel::internal {

// One rank's copy of a model, from which it works out its share of a batch's gradients.
class Replica {
 public:
  using Loss = std::function<BatchScore(const AnyBatch& batch)>;

  // The loss, its divisor, whether it is a sum, its gradients, and what it assigned.
  using PassResults = std::tuple<Tensor, Tensor, bool, Gradients, AssignmentLog::Entries>;
  using CompiledPass = Compiled<PassResults(AnyBatch)>;

  // Of the rows of all ranks together.
  struct Whole {
    BatchScore loss;  // Its divisor is always defined.
    Gradients gradients;
    AssignmentLog::Entries replaced;  // What the loss assigned, with the values from before.
  };

  // `variables` are all that `loss` may assign. The thread's Generator becomes rank 0's.
  Replica(ProcessGroup group, std::vector<Variable> parameters,
          const std::vector<NamedVariable>& variables, Loss loss, bool is_compiled);

  // Takes this rank's rows, which may be none. What is assigned ends with rank 0's values.
  Whole differentiate(const AnyBatch& batch) const;

  const CompiledPass& compiled() const { return compiled_; }

 private:
  struct Share;
  struct Tally;

  Share work_on(const AnyBatch& batch) const;
  Tally tally(const Share& share) const;
  Gradients combine(const Share& share, const Tally& all) const;

  ProcessGroup group_;
  std::vector<Variable> parameters_;
  std::vector<Variable> variables_;
  std::function<PassResults(const AnyBatch&)> pass_;
  CompiledPass compiled_;
  Buckets buckets_;
  mutable std::uint64_t calls_ = 0;
};

}  // namespace reel::internal
