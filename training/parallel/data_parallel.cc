#include "reel/training/parallel/data_parallel.h"

#include "reel/training/divisor.h"
#include "reel/training/optim/parameters.h"
#include "reel/training/parallel/collectives.h"
#include "reel/training/parallel/replica.h"

namespace reel {

using namespace internal;

DataParallel::DataParallel(const ProcessGroup& group, const nn::Module& model,
                           OfAnyValues<Tensor, Tensor, Tensor> loss) {
  const auto score = [loss = std::move(loss)](const AnyBatch& batch) {
    return score_batch(batch.rows(), [&] { return loss.call(batch.input, batch.target); });
  };
  replica_ =
      std::make_shared<Replica>(group, distinct_parameters("DataParallel", model.parameters()),
                                model.variables(), score, /*is_compiled=*/true);
  synchronize(group, "DataParallel", model.variables());
}

std::pair<Tensor, Gradients> DataParallel::differentiate(const AnyBatch& batch) const {
  Replica::Whole whole = replica_->differentiate(batch);
  return {std::move(whole.loss.value), std::move(whole.gradients)};
}

}  // namespace reel
