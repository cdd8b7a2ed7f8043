// What Reel promises to threads.

#include <future>
#include <optional>
#include <set>
#include <thread>

#include "tests/support.h"

namespace reel {
namespace {

TensorMap trained(int batch) {
  manual_seed(1);
  const nn::MixtureOfExperts model(96, 20);
  const Trainer trainer([&](const Tensor& x) { return model(data::scale_features(x)); },
                        data::sample_loss, optim::AdamW(model.parameters()));
  for (int step = 0; step < 3; ++step) trainer.train_step(data::synthetic_samples(batch, step));
  return state(model);
}

TEST(Threading, ATensorOutlivesTheThreadThatMadeIt) {
  Tensor made;
  std::thread([&] { made = arange(3) + 1; }).join();
  EXPECT_TRUE(near(made, {1, 2, 3}));
}

TEST(Threading, BackwardTakesALossFromAnotherThread) {
  const Variable w(scalar(3.0F));
  Tensor loss;
  std::thread([&] { loss = w * w; }).join();
  EXPECT_TRUE(near(backward(loss)[w], {6}));
}

TEST(Threading, NewThreadsDrawDifferentNumbersUnlessTheySeedAlike) {
  const auto drawn_by_a_thread = [](std::optional<int> seed) {
    std::vector<double> drawn;
    std::thread([&] {
      if (seed) manual_seed(*seed);
      drawn = values(rand({4}));
    }).join();
    return drawn;
  };
  manual_seed(5);
  const std::set<std::vector<double>> unseeded = {drawn_by_a_thread({}), drawn_by_a_thread({}),
                                                  values(rand({4}, Generator(0)))};
  EXPECT_EQ(unseeded.size(), 3);
  EXPECT_EQ(drawn_by_a_thread(5), values(rand({4})));
}

TEST(Threading, ManyThreadsMayPredictAtOnce) {
  const nn::Sequential model{nn::Linear(3, 8), nn::BatchNorm(8), nn::Dropout(0.5)};
  const Tensor x = randn({5, 3});
  model.eval();
  const Tensor expected = model(x);
  model.train();
  const TensorMap before = state(model);
  for (const bool is_compiled : {false, true}) {
    const Trainer trainer(model, mse_loss, optim::SGD(model.parameters()),
                          {.compile = is_compiled});
    std::vector<std::jthread> callers(4);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        for (int i = 0; i < 50; ++i) EXPECT_TRUE(matches(trainer.predict(x), expected, 1e-5));
      });
    }
    for (int i = 0; i < 1000; ++i) EXPECT_TRUE(model.is_training());
  }
  EXPECT_TRUE(matches(state(model), before));
}

TEST(Threading, ADerivativeRefusesACompiledCallOnAnotherThread) {
  const auto squared = compile(square);
  const auto f = [&](const Tensor& x) { return std::async(std::launch::async, squared, x).get(); };
  EXPECT_ERROR(grad(f)(scalar(3.0F)), kTrace, "another thread");
  EXPECT_ERROR(jvp(f, scalar(3.0F), scalar(1.0F)), kTrace, "another thread");

  const Tensor earlier = squared(Variable(scalar(3.0F)));
  EXPECT_TRUE(near(grad([&](const Tensor& x) { return earlier * x; })(scalar(1.0F)), {9}));
}

TEST(Threading, ThreadsThatShareAGeneratorLoseNoDraw) {
  const Generator shared(1);
  const auto draw = [&] {
    for (int i = 0; i < 20'000; ++i) rand({1}, shared);
  };
  std::thread other(draw);
  draw();
  other.join();
  EXPECT_EQ(shared.position(), 40'000);
}

TEST(Threading, TrainingGivesTheSameBitsAtAnyThreadCount) {
  for (const int batch : {1, 64, 600}) {
    const Threads one(1);
    const TensorMap expected = trained(batch);
    for (const int count : {2, 5}) {
      const Threads several(count);
      EXPECT_TRUE(matches(trained(batch), expected)) << batch << " on " << count;
    }
  }
}

TEST(Threading, SeparateModelsTrainSideBySide) {
  const TensorMap expected = trained(64);
  const auto train = [&] { EXPECT_TRUE(matches(trained(64), expected)); };
  const std::jthread first(train);
  const std::jthread second(train);
}

TEST(Threading, ManyThreadsMayCallACompiledFunctionThatWritesNoVariable) {
  const nn::MixtureOfExperts model(96, 20);
  const auto f = compile(model);
  const auto check = [&](int rows) {
    const Tensor x = rand({rows, 96}, Generator(rows));
    const Tensor expected = model(x);
    for (int call = 0; call < 30; ++call) EXPECT_TRUE(matches(f(x), expected, 1e-5));
  };
  std::vector<std::jthread> callers;
  for (const int rows : {16, 16, 16, 3}) callers.emplace_back(check, rows);
}

TEST(Threading, ASnapshotCanBeReadByAnotherThreadWhileTrainingGoesOn) {
  const nn::Sequential model{nn::Linear(96, 8), nn::Linear(8, 20)};
  const Trainer trainer(model, data::sample_loss, optim::AdamW(model.parameters()));
  std::vector<std::jthread> readers;
  for (const data::LocalSample& sample : data::synthetic_samples(8)) {
    const Tensor snapshot = state(model).at("1.weight");
    readers.emplace_back([snapshot, expected = values(snapshot)] {
      for (int look = 0; look < 20; ++look) EXPECT_TRUE(near(snapshot, expected));
    });
    for (int step = 0; step < 20; ++step) trainer.train_step(sample);
  }
}

TEST(Threading, ALoaderPrefetchesBesideTrainingAndMayBeMovedOrDropped) {
  const auto trained = [](int prefetch) {
    manual_seed(0);
    const nn::Linear model(96, 20);
    const Trainer trainer(model, data::sample_loss, optim::SGD(model.parameters()));
    const data::Loader batches(data::to_dataset(data::synthetic_samples(100)),
                               {.batch = 8, .shuffle = true, .prefetch = prefetch});
    batches.next();
    trainer.fit(batches, {.epochs = 2, .progress = false});
    return state(model);
  };
  EXPECT_TRUE(matches(trained(3), trained(0)));
}

TEST(Threading, TensorsAndTheirHistoryMayBeShared) {
  const Variable w(arange(4, DType::kF32));
  const Tensor shared = square(w);
  std::vector<std::jthread> users;
  for (const double factor : {1, 2, 3}) {
    users.emplace_back([&, factor] {
      for (int i = 0; i < 200; ++i)
        EXPECT_TRUE(near(backward(factor * shared[3])[w], {0, 0, 0, 6 * factor}));
    });
  }
}

TEST(Threading, TapesTracesAndTransformsStayOnTheirThread) {
  const Variable w(scalar(3.0F));
  // It runs while the calling thread is inside each of them.
  const auto elsewhere = [&] {
    std::thread([&] { EXPECT_EQ(backward(w * w + rand({}))[w].item<float>(), 6); }).join();
  };
  const auto f = [&](const Tensor& x) {
    const NoGrad no_grad;
    elsewhere();
    return x + 1;
  };
  EXPECT_TRUE(near(compile(vmap(f))(zeros({2})), {1, 1}));
  Tape tape;
  const Tensor x = zeros({});
  EXPECT_TRUE(state(tape.to_graph({x}, {f(x)})).empty());
}

TEST(Threading, ADestructorMayDrawAsItsThreadEnds) {
  struct Late {
    ~Late() { *result = rand({3}); }
    Tensor* result;
  };
  Tensor drawn;
  std::thread([&] {
    thread_local const Late late{&drawn};
    rand({3});
  }).join();
  EXPECT_EQ(drawn.size(), 3);
}

}  // namespace
}  // namespace reel
