// Trains a graph network to tell whether the marked nodes of a ring lie side by side or apart. Both
// kinds have as many marks, so only the edges show it. A batch is one graph of several rings.
// Usage: graph_network [CHECKPOINT [EPOCHS]]. It carries on from the checkpoint if that exists.

#include <cstdio>
#include <iostream>
#include <string>

#include "reel/reel.h"
using namespace reel;

constexpr std::int64_t kMostNodes = 12;

struct Graphs {
  Tensor features;  // [nodes, 2]
  Tensor edges;     // [2, edges]
  Tensor owners;    // For each node, the number of its graph.
  std::int64_t count;
};

class Rings : public data::DatasetOf<Graphs, Tensor> {
 public:
  Rings(std::int64_t count, std::uint64_t seed) : count_(count), seed_(seed) {}

  std::int64_t size() const override { return count_; }

  data::ExampleOf<Graphs, Tensor> get(std::int64_t index) const override {
    const std::int64_t size = kMostNodes - index % 5;
    const int are_apart = static_cast<int>(index % 2);
    const Tensor nodes = arange(size);
    const Tensor is_marked = are_apart != 0 ? (nodes % 3 == 0) & (nodes < 7) : nodes < 3;
    const Tensor noise = 0.1 * randn({size, 2}, Generator(seed_, index));
    const Tensor next = roll(nodes, 1);
    return {{one_hot(cast(is_marked, DType::kI32), 2) + noise,
             stack({concat({nodes, next}), concat({next, nodes})}), zeros_like(nodes), 1},
            scalar(are_apart)};
  }

  // One more graph fills the batch up to a fixed size, so one plan serves all the full batches.
  data::BatchOf<Graphs, Tensor> get_batch(std::span<const std::int64_t> indices) const override {
    std::vector<Tensor> features;
    std::vector<Tensor> edges;
    std::vector<Tensor> owners;
    std::vector<Tensor> labels;
    std::int64_t nodes = 0;
    for (const std::int64_t index : indices) {
      const auto [ring, label] = get(index);
      features.push_back(ring.features);
      edges.push_back(ring.edges + nodes);
      owners.push_back(ring.owners + std::ssize(labels));
      labels.push_back(label);
      nodes += ring.features.size(0);
    }
    const std::int64_t count = std::ssize(labels);
    const std::int64_t spare = count * kMostNodes + 1 - nodes;
    features.push_back(zeros({spare, 2}));
    edges.push_back(full({2, 2 * spare}, nodes));
    owners.push_back(full({spare}, count));
    return {{concat(features), concat(edges, 1), concat(owners), count}, stack(labels)};
  }

 private:
  std::int64_t count_;
  std::uint64_t seed_;
};

struct Network : nn::Module {
  nn::ModuleList<nn::GraphConv> layers = register_module(
      "layers", nn::ModuleList<nn::GraphConv>{nn::GraphConv(2, 16), nn::GraphConv(16, 16)});
  nn::Linear head = register_module("head", nn::Linear(16, 2));

  Tensor operator()(const Graphs& graphs) const {
    Tensor x = graphs.features;
    for (const nn::GraphConv& layer : layers) x = relu(layer(x, graphs.edges));
    return head(slice(segment_max(x, graphs.owners, graphs.count + 1), 0, 0, graphs.count));
  }
};

int main(int argc, char** argv) try {
  const Network model;
  const Trainer trainer(model, cross_entropy,
                        optim::Adam(model.parameters(), {.learning_rate = 0.02}));
  const FitResult result =
      trainer.fit(data::Loader(Rings(1000, /*seed=*/1), {.batch = 25, .shuffle = true}),
                  {.epochs = argc > 2 ? std::stoi(argv[2]) : 4,
                   .test = data::Loader(Rings(200, /*seed=*/2)),
                   .metrics = {{"accuracy", accuracy}},
                   .checkpoint = argc > 1 ? argv[1] : "",
                   .resume = argc > 1});
  std::printf("test accuracy %.4f\n", result.history.back().scores.at("test_accuracy"));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
