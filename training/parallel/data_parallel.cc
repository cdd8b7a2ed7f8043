#include "reel/training/parallel/data_parallel.h"

#include "reel/training/divisor.h"
#include "reel/training/optim/parameters.h"
#include "reel/training/parallel/collectives.h"
#include "reel/training/parallel/replica.h"

namespace reel {

using namespace internal;

DataParallel::DataParallel(const ProcessGroup& group, const nn::Module& model,
                           std::function<Tensor(const Tensor& input, const Tensor& target)> loss) {
  const auto score = [loss = std::move(loss)](const Tensor& input, const Tensor& target) {
    return score_batch(row_count(input), [&] { return loss(input, target); });
  };
  replica_ =
      std::make_shared<Replica>(group, distinct_parameters("DataParallel", model.parameters()),
                                model.variables(), score, /*is_compiled=*/true);
  synchronize(group, "DataParallel", model.variables());
}

std::pair<Tensor, Gradients> DataParallel::operator()(const Tensor& input,
                                                      const Tensor& target) const {
  Replica::Whole whole = replica_->differentiate(input, target);
  return {std::move(whole.loss.value), std::move(whole.gradients)};
}

}  // namespace reel
