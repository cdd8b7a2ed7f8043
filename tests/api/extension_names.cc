// What a user extends: rules, structured batches and containers, and the means to look into a run.

#include "names.h"

namespace reel::api {
namespace {

void use_rules() {
  const Variable w(zeros({2, 2}));
  const Variable b(zeros({2}));
  const optim::Setting momentum{
      .name = "momentum", .value = 0.5, .range = optim::Setting::kFraction};
  const optim::Slot total{.name = "total",
                          .initial = [](const Tensor& weight) { return ones_like(weight); }};
  const optim::Rule rule{.name = "Own",
                         .settings = {{"learning_rate", 1}, momentum},
                         .slots = {total, optim::Slot::counter("step")},
                         .update =
                             [](optim::Update& u) {
                               u.slot("total") += u.setting("momentum") * u.gradient;
                               u.weight -= u.learning_rate() * u.slot("total");
                             },
                         .squares_gradient = false};
  std::vector<Tensor> slots = {ones({1}), ones({1})};
  const std::vector<Tensor> settings = {ones({1}), ones({1})};
  optim::Update update(rule, zeros({1}), ones({1}), slots, settings);
  rule.update(update);
  CHECK(totals(update.weight, -2));
  const optim::MuonOptions muon{.learning_rate = 0,
                                .weight_decay = 0,
                                .momentum = 0.9,
                                .nesterov = true,
                                .epsilon = 1e-7,
                                .iterations = 5,
                                .match_adamw = true};
  const optim::Optimizer mixed({{{w}, muon.rule()}, {{b}, rule}});
  mixed.step(backward(sum(w + b)));
  CHECK(totals(w, 0) && totals(b, -4));
  optim::Muon({w}, muon).step(backward(sum(w)));
  optim::Lion({b}, {.learning_rate = 1, .beta1 = 0.9, .beta2 = 0.99, .weight_decay = 0})
      .step(backward(sum(b)));
  optim::Adam({b}, {.learning_rate = 1, .amsgrad = true}).step(backward(sum(b)));
  CHECK(totals(b, -8));

  const optim::MovingAverage average({b}, {.decay = 0.5});
  average.update();
  b.assign(zeros({2}));
  const auto averaged = average.use();
  CHECK(totals(b, -8) && average.variables().size() == 2);
  optim::Plateau plateau({.factor = 0.5, .patience = 0, .threshold = 0, .cooldown = 0, .least = 0});
  CHECK(plateau.step(1) == 1 && plateau.step(1) == 0.5);
  CHECK(optim::one_cycle(10, {.rise = 0.5, .first = 0.1, .last = 0})(4) == 1);
}

struct Pair {
  Tensor first;
  Tensor second;
};

struct Pairs : data::DatasetOf<Pair, Tensor> {
  Pairs() : Dataset() {}
  std::int64_t size() const override { return 4; }
  data::ExampleOf<Pair, Tensor> get(std::int64_t /*index*/) const override {
    return {{ones({1}), ones({1})}, ones({1})};
  }
};

struct Doubled : data::TensorDataset {
  using TensorDataset::TensorDataset;
  data::Batch get_batch(std::span<const std::int64_t> indices) const override {
    const auto [input, target] = TensorDataset::get_batch(indices);
    return {2 * input, target};
  }
};

struct Chosen : data::Subset {
  using Subset::Subset;
};

void use_structures() {
  CHECK(data::Loader(Chosen(Doubled(ones({3}), ones({3})), {0, 2})).examples() == 2);
  CHECK(totals(data::Loader(Doubled(ones({3}), ones({3}))).next().input, 6));
  const data::Loader loader(data::SubsetOf(Pairs(), {0, 1}));
  for (const data::BatchOf<Pair, Tensor>& batch : loader.of<Pair, Tensor>())
    CHECK(totals(batch.input.second, 2));
  CHECK(data::TensorDatasetOf(Pair{ones({3}), ones({3})}, ones({3})).size() == 3);

  const nn::Linear model(1, 1);
  const Trainer trainer([&](const Pair& x) { return model(x.first) + x.second; }, mse_loss,
                        optim::SGD(model.parameters()),
                        {.average = optim::MovingAverage(model.parameters())});
  CHECK(trainer
            .fit(loader, {.progress = false,
                          .plateau = optim::PlateauOptions(),
                          .tensorboard = scratch("board"),
                          .tensorboard_steps = 1})
            .steps == 1);
  TensorBoardWriter board(scratch("board"));
  board.add_scalar("reward", 1, 0);
  CHECK(totals(compile([](const Tensor& x, const Tensor& by) { return x * by; })(ones({2}), 0.25),
               0.5));
}

void use_containers() {
  const nn::LayerDefaults defaults({.dtype = DType::kF64, .device = Device::named("cpu")});
  nn::ModuleList list(1, [] { return nn::BatchNorm3d(2, {.affine = false}); });
  list.append(nn::BatchNorm(2));
  CHECK(list.size() == 2 && list.buffers().size() == 6 && list.trainable_parameters().size() == 2);
  const auto [missing, unknown] = load_state(list[1], {{"bias", ones({2})}}, {.strict = false});
  CHECK(missing.size() == 4 && unknown.empty() && list[1].bias().is<double>());
  nn::Sequential grown;
  for (const nn::BatchNorm& layer : list) grown.append(layer);
  CHECK(grown.size() == 2 && grown.end() - grown.begin() == 2);
  try {
    const nn::LayerScope scope(list[0]);
    const NanCheck check;
    log(scalar(-1.0F)).item<float>();
    CHECK(false);
  } catch (const Error& error) {
    CHECK(error.kind() == ErrorKind::kNan);
  }
}

}  // namespace

void use_extension_names() {
  use_rules();
  use_structures();
  use_containers();
}

}  // namespace reel::api
