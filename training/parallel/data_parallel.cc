#include "reel/training/parallel/data_parallel.h"

#include "reel/training/optim/parameters.h"
#include "reel/training/parallel/collectives.h"
#include "reel/training/parallel/replica.h"

namespace reel {

using namespace internal;

DataParallel::DataParallel(const ProcessGroup& group, const nn::Module& model, Replica::Loss loss)
    : replica_(
          std::make_shared<Replica>(group, distinct_parameters("DataParallel", model.parameters()),
                                    model.variables(), std::move(loss), /*is_compiled=*/true)) {
  synchronize(group, "DataParallel", model.variables());
}

std::pair<Tensor, Gradients> DataParallel::operator()(const Tensor& input,
                                                      const Tensor& target) const {
  Replica::Mean mean = replica_->differentiate(input, target);
  return {std::move(mean.loss), std::move(mean.gradients)};
}

}  // namespace reel
