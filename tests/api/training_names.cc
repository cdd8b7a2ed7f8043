#include "names.h"

namespace reel::api {
namespace {

void use_losses() {
  const Tensor zero = zeros({1, 2});
  const Tensor one = ones({1, 2});
  const double ln2 = std::log(2.0);
  const CrossEntropyOptions classes{.weight = ones({2}),
                                    .ignore_index = -1,
                                    .label_smoothing = 0.1,
                                    .class_axis = -1,
                                    .reduction = Reduction::kMean};
  CHECK(totals(cross_entropy(zero, tensor({0})), ln2) &&
        totals(cross_entropy(zero, tensor({0}), classes), ln2));
  CHECK(totals(accuracy(zero, tensor({0})), 1) &&
        totals(binary_cross_entropy_with_logits(zero, one), ln2));
  CHECK(totals(accuracy(zero, tensor({0}), {.ignore_index = -1, .class_axis = -1}), 1) &&
        totals(mean_over(sum(one), scalar(4)), 0.5));
  const BinaryCrossEntropyOptions binary{
      .weight = one, .positive_weight = 2 * one, .reduction = Reduction::kSum};
  CHECK(totals(binary_cross_entropy_with_logits(zero, one, binary), 4 * ln2));
  CHECK(totals(nll_loss(-one, tensor({0})), 1) &&
        totals(ctc_loss(-ones({1, 1, 2}), ones({1, 1}, DType::kI32), tensor({1}), tensor({1}),
                        {.blank = 0, .batch_first = true, .zero_infinity = true}),
               1));
  const LossOptions each{.reduction = Reduction::kNone};
  CHECK(totals(mse_loss(zero, one) + l1_loss(zero, one), 2) &&
        totals(mse_loss(zero, one, each) + l1_loss(zero, one, each), 4));
  CHECK(totals(huber_loss(zero, one), 0.5) &&
        totals(huber_loss(zero, one, HuberOptions{.delta = 0.5, .reduction = Reduction::kSum}),
               0.75));
  CHECK(totals(kl_div(-one, one), 1) &&
        totals(kl_div(-one, zero,
                      KLDivOptions{.log_target = true, .reduction = Reduction::kBatchMean}),
               2));
}

// The first step of each moves a weight by the learning rate.
void use_optimizers() {
  const Variable w(zeros({}));
  const optim::SGD sgd(
      {w},
      optim::SGDOptions{.learning_rate = 1, .momentum = 0, .weight_decay = 0, .nesterov = false});
  const optim::Adam adam(
      {w}, optim::AdamOptions{
               .learning_rate = 1, .beta1 = 0.5, .beta2 = 0.5, .epsilon = 0, .weight_decay = 0});
  const optim::ParameterGroup<optim::AdamWOptions> group{
      .parameters = {w},
      .options = {.learning_rate = 1, .beta1 = 0.5, .beta2 = 0.5, .epsilon = 0, .weight_decay = 0}};
  const optim::AdamW adamw(std::vector{group});
  const optim::RMSprop rmsprop({w}, optim::RMSpropOptions{.learning_rate = 1,
                                                          .alpha = 0,
                                                          .epsilon = 0,
                                                          .weight_decay = 0,
                                                          .momentum = 0,
                                                          .centered = false});
  const optim::Adagrad adagrad(
      {w}, optim::AdagradOptions{
               .learning_rate = 0, .epsilon = 0, .initial_accumulator = 0, .weight_decay = 0});
  const optim::LazyAdam lazy(
      {w}, optim::LazyAdamOptions{.learning_rate = 0, .beta1 = 0.5, .beta2 = 0.5, .epsilon = 0});
  for (const optim::Optimizer& optimizer :
       std::vector<optim::Optimizer>{sgd.clone(), adam, adamw, rmsprop, adagrad, lazy})
    optimizer.step(backward(w));
  CHECK(!sgd.step(backward(w), scalar(false)).item<bool>());
  CHECK(totals(w, -4) && sgd.parameters()[0].aliases(w) && !sgd.variables().empty());
  sgd.set_learning_rate(2);
  sgd.set_learning_rate(2 * sgd.learning_rate(), 0);
  const optim::Schedule schedule = optim::warmup(2, optim::step_decay(1, 0.25));
  sgd.set_learning_rate_factor(schedule(3) * optim::cosine_decay(4, 0.5)(4));
  CHECK(sgd.learning_rate(0) == 4 && sgd.learning_rate_factor() == 0.125);

  const optim::LBFGS lbfgs({w}, optim::LBFGSOptions{.learning_rate = 1,
                                                    .max_iterations = 9,
                                                    .max_evaluations = 20,
                                                    .gradient_tolerance = 1e-7,
                                                    .change_tolerance = 1e-9,
                                                    .history = 3,
                                                    .strong_wolfe = true});
  CHECK(totals(lbfgs.step([&] { return square(w - 1); }), 25));
  CHECK(totals(
      lbfgs.step(compile([&] { return std::pair(square(w - 1), backward(square(w - 1))); })), 0));
  CHECK(lbfgs.parameters().size() == 1 && !lbfgs.variables().empty());
}

void use_trainers() {
  const nn::Linear model(96, 20);
  const TrainerOptions options{.compile = true,
                               .max_gradient_norm = 1,
                               .accumulate = 1,
                               .schedule = optim::warmup(1),
                               .require_finite_gradients = true,
                               .penalty = [](const Tensor& x) { return 0 * sum(x); },
                               .model = model,
                               .group = ProcessGroup(),
                               .precision = DType::kF32};
  const Trainer trainer(model, mse_loss, optim::SGD(model.parameters()), options);
  const std::vector<data::LocalSample> samples = data::synthetic_samples(2);
  for (const StepResult& step : {trainer.train_step(samples), trainer.train_step(samples[0]),
                                 trainer.train_step(ones({1, 96}), ones({1, 20}))})
    CHECK(step.applied.item<bool>() && step.loss.item<float>() > 0);
  CHECK(trainer.steps() == 3 && trainer.graph().inputs().size() == 2 &&
        is_shaped(trainer.predict(ones({96})), {20}));

  const data::Loader batches(data::to_dataset(samples));
  const Metrics metrics = {{"error", Metric(mse_loss)}};
  const Scores scores = trainer.evaluate(batches, metrics);
  CHECK(scores.at("error") == scores.at("loss"));
  int events = 0;
  const FitCallback count = [&](FitEvent& event) {
    events += event.applied && event.loss > 0 && event.result.steps > 0 && !event.stop ? 1 : 0;
  };
  const FitResult result = trainer.fit(batches, FitOptions{.epochs = 1,
                                                           .test = batches,
                                                           .validation = batches,
                                                           .metrics = metrics,
                                                           .patience = 1,
                                                           .min_improvement = 0,
                                                           .checkpoint = scratch("fit"),
                                                           .checkpoint_seconds = 9,
                                                           .resume = false,
                                                           .overwrite = true,
                                                           .settings = {{"a", "b"}},
                                                           .on_step = count,
                                                           .on_epoch = count,
                                                           .on_checkpoint = count,
                                                           .progress = false});
  CHECK(events == 3 && result.skipped_steps == 0 && !result.resumed_from_step &&
        result.best_epoch == 1);
  const EpochRecord& record = result.history.back();
  CHECK(!result.stopped_early && !result.stopped_by_callback && record.epoch == 1 &&
        record.steps == 1);
  CHECK(record.learning_rate > 0 && record.scores.contains("test_error"));
}

void use_groups() {
  const ProcessGroup group;
  const Tensor x = ones({2, 1});
  CHECK(group.rank() == 0 && group.size() == 1 && group.local_rank() == 0);
  CHECK(totals(group.sum(x) + group.broadcast(x) + group.shard(x), 6));
  static_assert(std::same_as<decltype(group.gpu()), Device>);
  const nn::Linear model(1, 1);
  const DataParallel differentiate(
      group, model, [&](const Tensor& input, const Tensor&) { return mean(model(input)); });
  CHECK(totals(differentiate(x, x).second[model.weight()], 1));
  static_assert(std::same_as<decltype(mpi_world(MpiOptions{.timeout_seconds = 1})), ProcessGroup>);
}

}  // namespace

void use_training_names() {
  use_losses();
  use_optimizers();
  use_trainers();
  use_groups();
}

}  // namespace reel::api
