// Data-parallel training, with threads for ranks. tests/mpi has the same over processes.

#include <barrier>
#include <cmath>
#include <thread>

#include "tests/support.h"

namespace reel {
namespace {

// Where the ranks of a test leave their messages for one another.
struct Meeting {
  explicit Meeting(int size) : barrier(size), messages(size) {}
  std::barrier<> barrier;
  std::vector<const std::byte*> messages;
};

class ThreadTransport final : public internal::Transport {
 public:
  ThreadTransport(Meeting& meeting, int number) : meeting_(meeting) {
    rank = local_rank = number;
    size = static_cast<int>(meeting.messages.size());
  }

  void sum(DType dtype, const std::byte* mine, std::byte* total, std::int64_t count) override {
    longest_message = std::max(longest_message, count * item_size(dtype));
    meet(mine, [&] {
      if (dtype == DType::kF32) add<float>(total, count);
      if (dtype == DType::kF64) add<double>(total, count);
      if (dtype == DType::kI32) add<std::int32_t>(total, count);
      if (dtype == DType::kI64) add<std::int64_t>(total, count);
    });
  }

  void broadcast(std::byte* bytes, std::int64_t count) override {
    meet(bytes, [&] {
      if (rank > 0) std::copy_n(meeting_.messages[0], count, bytes);
    });
  }

  std::int64_t longest_message = 0;

 private:
  void meet(const std::byte* message, const std::function<void()>& read) {
    meeting_.messages[rank] = message;
    meeting_.barrier.arrive_and_wait();
    read();
    meeting_.barrier.arrive_and_wait();
  }

  template <typename T>
  void add(std::byte* total, std::int64_t count) const {
    T* out = reinterpret_cast<T*>(total);
    std::fill_n(out, count, T());
    for (const std::byte* message : meeting_.messages)
      std::transform(out, out + count, reinterpret_cast<const T*>(message), out, std::plus());
  }

  Meeting& meeting_;
};

// What `work` returns on each rank.
template <typename Work>
auto on_ranks(int size, const Work& work) {
  std::vector<decltype(work(ProcessGroup()))> results(size);
  Meeting meeting(size);
  std::vector<std::jthread> threads;
  threads.reserve(size);
  for (int rank = 0; rank < size; ++rank) {
    threads.emplace_back([&, rank] {
      results[rank] = work(internal::group_over(std::make_shared<ThreadTransport>(meeting, rank)));
    });
  }
  threads.clear();
  return results;
}

void each_rank(int size, const std::function<void(const ProcessGroup&)>& work) {
  on_ranks(size, [&](const ProcessGroup& group) { return work(group), 0; });
}

// A model whose one weight meets the input, so that its gradient is the input's mean.
struct Scale : nn::Module {
  explicit Scale(const Tensor& initial) : weight(register_parameter("weight", initial)) {}
  Variable weight;
};

data::Loader lines(std::int64_t batch, int prefetch = 0) {
  const Tensor x = randn({23, 3}, Generator(1));
  return data::Loader(data::TensorDataset(x, sum(square(x), 1, true)),
                      {.batch = batch, .shuffle = true, .prefetch = prefetch});
}

// Each rank starts with other weights, and rank 0 with those of a process alone.
nn::Sequential network(const ProcessGroup& group) {
  manual_seed(group.rank());
  return {nn::Linear(3, 8), nn::Tanh(), nn::Linear(8, 1)};
}

TEST(ProcessGroup, ShardsCoverTheBatchInOrder) {
  const auto shards = on_ranks(3, [](const ProcessGroup& group) {
    return std::pair(group.shard(arange(8)), group.shard(ones({2, 5})));
  });
  EXPECT_TRUE(near(shards[0].first, {0, 1, 2}));
  EXPECT_TRUE(near(shards[1].first, {3, 4, 5}));
  EXPECT_TRUE(near(shards[2].first, {6, 7}));
  EXPECT_EQ(shards[2].second.shape(), Shape({0, 5}));
  EXPECT_ERROR(ProcessGroup().shard(scalar(1)), kShape, "no rows");
}

TEST(ProcessGroup, SumsAndBroadcastsViews) {
  each_rank(3, [](const ProcessGroup& group) {
    const Tensor x = transpose(reshape(arange(4.0), {2, 2}) + 10 * group.rank());
    EXPECT_TRUE(near(group.sum(x), {30, 36, 33, 39}));
    EXPECT_TRUE(near(group.broadcast(x), {0, 2, 1, 3}));
    EXPECT_TRUE(near(group.sum(scalar(group.rank())), {3}));
    EXPECT_ERROR(group.sum(x > 0), kDTypeMismatch, "not bool");
    EXPECT_ERROR(compile([&](const Tensor& t) { return group.sum(t); })(x), kTrace, "sum");
  });
  EXPECT_TRUE(near(ProcessGroup().sum(floats({1, 2})), {1, 2}));
}

TEST(ProcessGroup, RanksThatDisagreeAllThrow) {
  each_rank(2, [](const ProcessGroup& group) {
    const bool is_first = group.rank() == 0;
    EXPECT_ERROR(group.sum(ones({2 + group.rank()})), kInvalidArgument,
                 is_first ? "another rank" : "of f32[3], where rank 0 has");
    const nn::Linear other(3, 1 + group.rank());
    EXPECT_ERROR(Trainer(other, mse_loss, optim::SGD(other.parameters()), {.group = group}),
                 kInvalidArgument, is_first ? "another rank" : "\"model.weight\" of f32[2,3]");
    const nn::Linear model(3, 1);
    const Trainer trainer(model, mse_loss, optim::SGD(model.parameters()), {.group = group});
    EXPECT_ERROR(
        trainer.fit(lines(4 + group.rank())), kInvalidArgument,
        is_first ? "another rank" : "the batch size: 5, where rank 0 has the batch size: 4");
    EXPECT_ERROR(trainer.evaluate(lines(4), is_first ? Metrics{{"error", accuracy}} : Metrics()),
                 kInvalidArgument, "evaluate");
    EXPECT_ERROR(trainer.fit(lines(4), {.checkpoint = write_text(is_first ? "0" : "1", "damaged"),
                                        .resume = true}),
                 kFile, "ends early");
    EXPECT_ERROR(Trainer(model, mse_loss, optim::SGD(model.parameters()),
                         {.accumulate = 2 + group.rank(), .group = group}),
                 kInvalidArgument, "Trainer");
  });
}

TEST(ProcessGroup, ALoaderFetchesOnlyItsShard) {
  struct Counted : data::Dataset {
    std::int64_t size() const override { return 5; }
    data::Example get(std::int64_t i) const override {
      ++fetched;
      return {full({2}, i), rand({})};
    }
    mutable int fetched = 0;
  };
  const auto draws = on_ranks(2, [](const ProcessGroup& group) {
    const auto examples = std::make_shared<Counted>();
    const data::Loader loader(examples, {.batch = 4, .prefetch = 0});
    const data::Batch first = loader.next(group);
    EXPECT_TRUE(near(select(first.input, 1, 0), {2.0 * group.rank(), 2.0 * group.rank() + 1}));
    EXPECT_EQ(examples->fetched, 2);
    EXPECT_EQ(loader.next(group).input.shape(), Shape({1 - group.rank(), 2}));

    const data::Loader ahead(Counted(), {.batch = 2});
    EXPECT_EQ(ahead.next(group).input.size(0), 1);
    EXPECT_TRUE(near(ahead.next().input, {2, 2, 3, 3}));
    return values(first.target);
  });
  EXPECT_NE(draws[0], draws[1]);
}

TEST(DataParallel, WeighsEachRankByItsRows) {
  each_rank(3, [](const ProcessGroup& group) {
    const Scale model(full({}, 2.0 + group.rank()));
    const DataParallel differentiate(
        group, model, [&](const Tensor& x, const Tensor&) { return mean(model.weight * x); });
    for (const auto& [x, average] : {std::pair(floats({1, 2, 3, 10}), 4.0), {floats({5}), 5.0}}) {
      const auto [loss, gradients] = differentiate(group.shard(x), group.shard(x));
      EXPECT_TRUE(near(loss, {2 * average}, 1e-6));
      EXPECT_TRUE(near(gradients[model.weight], {average}, 1e-6));
    }
    EXPECT_ERROR(differentiate(zeros({0}), zeros({0})), kShape, "no rows on any rank");
  });
}

TEST(DataParallel, CarriesEveryDtypeAndOnlyTheParametersThatWereUsed) {
  struct Mixed : nn::Module {
    Variable half = register_parameter("half", ones({2}, DType::kBF16));
    Variable wide = register_parameter("wide", ones({}, DType::kF64));
    Variable wave = register_parameter("wave", ones({1, 2}, DType::kComplex64));
    Variable rare = register_parameter("rare", ones({}));
    Variable idle = register_parameter("idle", ones({}));
  };
  each_rank(2, [](const ProcessGroup& group) {
    const Mixed model;
    const DataParallel differentiate(group, model, [&](const Tensor& x, const Tensor&) {
      const Tensor others = cast(sum(model.half), DType::kF32) + sum(real(model.wave)) +
                            2 * sum(imag(model.wave)) + cast(model.wide / 3, DType::kF32);
      return mean(x) * (group.rank() == 1 ? others + model.rare : others);
    });
    const Tensor x = full({1}, group.rank() == 0 ? 1.0 : 7.0);
    const Gradients gradients = differentiate(x, x).second;
    EXPECT_TRUE(matches(gradients[model.half], full({2}, 4, DType::kBF16)));
    EXPECT_TRUE(near(gradients[model.wide], {4.0 / 3}, 1e-15));
    EXPECT_TRUE(near(gradients[model.wave], {4, 8, 4, 8}));
    EXPECT_TRUE(near(gradients[model.rare], {3.5}));
    EXPECT_FALSE(gradients.contains(model.idle));
  });
}

TEST(DataParallel, LargeModelsGoInSeveralBuckets) {
  static constexpr std::int64_t kLength = 3 << 20;
  struct Large : nn::Module {
    Large() {
      for (const char* name : {"a", "b", "c"}) register_parameter(name, zeros({kLength}));
    }
  };
  each_rank(2, [](const ProcessGroup& group) {
    const Large model;
    const std::vector<Variable> p = model.parameters();
    const DataParallel differentiate(group, model, [&](const Tensor& x, const Tensor&) {
      return mean(x) * sum(p[0] + 2 * p[1] + 3 * p[2]);
    });
    const Tensor x = full({1}, 2.0 * group.rank());
    const Gradients gradients = differentiate(x, x).second;
    for (int i = 0; i < 3; ++i) EXPECT_TRUE(all(gradients[p[i]] == i + 1).item<bool>());
    EXPECT_EQ(static_cast<ThreadTransport&>(internal::transport_of(group)).longest_message,
              2 * kLength * 4);
  });
}

TEST(DataParallel, RanksDrawDifferentNumbersFromRankZerosSeedAndStayInStep) {
  const auto draws = on_ranks(3, [](const ProcessGroup& group) {
    manual_seed(5 + group.rank());
    const Scale model(ones({2}));
    const DataParallel differentiate(group, model, [&](const Tensor& x, const Tensor&) {
      return sum(x * model.weight) * rand({});
    });
    const Tensor x = group.shard(2 * eye(2));
    const Gradients gradients = differentiate(x, x).second;
    EXPECT_EQ(default_generator().seed(), 5);
    EXPECT_EQ(default_generator().position(), 1);
    return values(gradients[model.weight]);
  });
  EXPECT_EQ(draws[0][0], rand({}, Generator(5)).item<float>());
  EXPECT_NE(draws[0][1], draws[0][0]);
}

TEST(DataParallel, RefusesALossThatAssignsOutsideTheModel) {
  const Scale model(ones({}));
  const nn::BatchNorm outside(1);
  const DataParallel differentiate(
      {}, model, [&](const Tensor& x, const Tensor&) { return mean(outside(x) * model.weight); });
  EXPECT_ERROR(differentiate(ones({2, 1}), ones({2})), kInvalidArgument, "not the model's");
}

class GroupTrainer : public BothModes {
 protected:
  struct Outcome {
    TensorMap weights;
    FitResult result;
  };

  // The last batch of an epoch has two rows, and its accumulation is cut short.
  static Outcome fit(const ProcessGroup& group, FitOptions options) {
    const nn::Sequential model = network(group);
    const Trainer trainer(model, mse_loss,
                          optim::AdamW(model.parameters(), {.learning_rate = 0.05}),
                          {.compile = compiled(),
                           .max_gradient_norm = 2,
                           .accumulate = 3,
                           .schedule = optim::warmup(4),
                           .group = group});
    options.test = lines(11);
    options.progress = false;
    FitResult result = trainer.fit(lines(7, /*prefetch=*/2), options);
    return {state(model), std::move(result)};
  }

  static std::vector<Outcome> fit_on(int size, const FitOptions& options) {
    return on_ranks(size, [&](const ProcessGroup& group) { return fit(group, options); });
  }
};
RUN_IN_BOTH_MODES(GroupTrainer);

TEST_P(GroupTrainer, FollowsOneProcessWithTheSameBitsOnEveryRank) {
  const Outcome alone = fit({}, {.epochs = 3});
  const std::vector<Outcome> ranks = fit_on(3, {.epochs = 3});
  for (const auto& [weights, result] : ranks) {
    EXPECT_TRUE(matches(weights, alone.weights, 1e-5));
    EXPECT_TRUE(matches(weights, ranks[0].weights));
    for (const auto& [name, score] : alone.result.history.back().scores)
      EXPECT_NEAR(result.history.back().scores.at(name), score, 1e-4) << name;
  }
}

TEST_P(GroupTrainer, RanksCountByTheLossesDivisor) {
  // The second of the three ranks has only ignored labels.
  const Tensor labels = ints({0, 1, -100, -100, 1, -100});
  for (const Reduction how : {Reduction::kMean, Reduction::kSum}) {
    each_rank(3, [&](const ProcessGroup& group) {
      const Variable w(zeros({2}));
      const auto loss = [how](const Tensor& y, const Tensor& target) {
        return cross_entropy(y, target, {.weight = floats({2, 3}), .reduction = how});
      };
      const Trainer trainer([&](const Tensor& x) { return x * w; }, loss,
                            optim::SGD({w}, {.learning_rate = 1}),
                            {.compile = compiled(), .group = group});
      const data::Loader all(data::TensorDataset(ones({6, 1}), labels));
      const double times = how == Reduction::kSum ? 8 : 1;
      const Scores scores = trainer.evaluate(all, {{"accuracy", accuracy}});
      EXPECT_NEAR(scores.at("loss"), times * std::log(2.0), 1e-5);
      EXPECT_NEAR(scores.at("accuracy"), 1.0 / 3, 1e-6);
      const auto [x, y] = all.next(group);
      EXPECT_TRUE(near(trainer.train_step(x, y).loss, {times * std::log(2.0)}, 1e-5));
      EXPECT_TRUE(near(w, {-0.25 * times, 0.25 * times}, 1e-6));
    });
  }
}

TEST_P(GroupTrainer, OneRankStopsThemAllAndAnotherNumberResumesFromRankZerosFile) {
  const auto stopped = on_ranks(3, [](const ProcessGroup& group) {
    const auto stop = [&](FitEvent& event) {
      event.stop = group.rank() == 2 && event.result.steps == 6;
    };
    return fit(
        group,
        {.epochs = 3, .checkpoint = temp_path(std::to_string(group.rank())), .on_step = stop});
  });
  for (const Outcome& outcome : stopped) EXPECT_EQ(outcome.result.steps, 6);
  EXPECT_FALSE(std::filesystem::exists(temp_path("1")));

  const auto resumed = on_ranks(2, [](const ProcessGroup& group) {
    return fit(
        group,
        {.epochs = 3, .checkpoint = temp_path(std::to_string(group.rank())), .resume = true});
  });
  EXPECT_EQ(resumed[1].result.resumed_from_step, 6);
  EXPECT_TRUE(matches(resumed[1].weights, fit({}, {.epochs = 3}).weights, 1e-5));
}

TEST_P(GroupTrainer, RunningStatisticsAreRankZerosUnlessAnyRanksLossIsNotFinite) {
  each_rank(2, [](const ProcessGroup& group) {
    const nn::BatchNorm model(1, {.momentum = 0.5});
    const optim::Adam optimizer(model.parameters());
    const Trainer trainer(model, mse_loss, optimizer, {.compile = compiled(), .group = group});
    const Tensor x = group.shard(tensor<float>({1, 3, 10, 30}, {4, 1}));
    EXPECT_TRUE(trainer.train_step(x, x).applied.item<bool>());
    EXPECT_TRUE(near(model.running_mean(), {1}));

    const TensorMap weights = state(model);
    const TensorMap moments = state(optimizer);
    EXPECT_FALSE(trainer.train_step(x, group.rank() == 1 ? x * kNan : x).applied.item<bool>());
    EXPECT_TRUE(matches(state(model), weights));
    EXPECT_TRUE(matches(state(optimizer), moments));
    EXPECT_ERROR(trainer.graph(), kTrace, "group of one");
  });
}

TEST(GroupedTrainer, TakesAnOwnRuleAndStructuredBatches) {
  const auto train = [](const ProcessGroup& group) {
    using Pair = std::pair<Tensor, Tensor>;
    const Variable w(scalar(0.0F));
    const optim::Rule rule{.name = "Summing",
                           .settings = {{"learning_rate", 0.01}},
                           .slots = {{"total"}},
                           .update = [](optim::Update& u) {
                             u.weight -= u.learning_rate() * (u.slot("total") += u.gradient);
                           }};
    const Tensor x = floats({1, 2, 3, 4, 5});
    Trainer([&](const Pair& in) { return w * in.first + in.second; }, mse_loss,
            optim::Optimizer({w}, rule), {.group = group})
        .fit(data::Loader(data::TensorDatasetOf(Pair(x, x), 3 * x), {.batch = 4}),
             {.progress = false});
    return w.value();
  };
  // The gradients are -30 for the first four rows, and then -85 for the last.
  for (const Tensor& weight : on_ranks(3, train)) EXPECT_TRUE(near(weight, {1.45}, 1e-6));
}

}  // namespace
}  // namespace reel
