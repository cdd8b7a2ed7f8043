// A training loop on several processes: mpirun -n 2 data_parallel

#include <iostream>

#include "reel/mpi.h"
#include "reel/reel.h"
using namespace reel;

int main() {
  const ProcessGroup group = mpi_world();
  nn::Sequential model{data::scale_features, nn::Linear(96, 128), nn::Relu(), nn::Linear(128, 20)};
  optim::AdamW optimizer(model.parameters());

  const DataParallel differentiate(
      group, model, [&](Tensor x, Tensor y) { return data::sample_loss(model(x), y); });
  auto update = compile([&](Gradients gradients) { optimizer.step(gradients); });

  const data::Loader batches(data::to_dataset(data::synthetic_samples(10'000)), {.batch = 64});
  for (int step = 1; step <= 300; ++step) {
    const auto [x, y] = batches.next(group);  // This rank's share of the 64 rows.
    const auto [loss, gradients] = differentiate(x, y);
    update(gradients);
    if (group.rank() == 0 && step % 100 == 0) std::cout << "loss " << loss.item<float>() << '\n';
  }
}
