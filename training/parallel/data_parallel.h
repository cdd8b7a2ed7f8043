#pragma once

#include <memory>
#include <utility>

#include "reel/autograd/gradients.h"
#include "reel/training/any_value.h"
#include "reel/training/nn/module.h"
#include "reel/training/parallel/process_group.h"

namespace reel {

namespace internal {
class Replica;
}  // namespace internal

// The loss and the gradients of a batch whose rows are spread over a group, for a training loop of
// your own. A Trainer needs only `TrainerOptions::group`. Every rank makes one, and calls it in
// step.
class DataParallel {
 public:
  // Gives `model` rank 0's weights, and the thread rank 0's Generator. `loss(input, target)` may
  // assign only the model's Variables, and is compiled. Ranks count by its divisor, as `mean_over`
  // describes.
  DataParallel(const ProcessGroup& group, const nn::Module& model,
               internal::OfAnyValues<Tensor, Tensor, Tensor> loss);

  // Takes this rank's rows, which may be none. Every rank gets the loss of all their rows
  // together, and the model's buffers as rank 0 left them. From time to time the ranks compare
  // their weights, and all throw if those differ.
  template <typename Input = Tensor, typename Target = Tensor>
  std::pair<Tensor, Gradients> operator()(const Input& input, const Target& target) const {
    return differentiate({internal::AnyValue::of(input), internal::AnyValue::of(target)});
  }

 private:
  std::pair<Tensor, Gradients> differentiate(const internal::AnyBatch& batch) const;

  std::shared_ptr<const internal::Replica> replica_;
};

}  // namespace reel
