#include "tools/cli/train.h"

#include <cmath>
#include <filesystem>
#include <iostream>

#include "reel/reel.h"
#include "tools/cli/output_folder.h"
#include "tools/cli/progress.h"

namespace reel::cli {
namespace {

namespace fs = std::filesystem;
using Samples = std::vector<data::LocalSample>;

constexpr std::int64_t kSyntheticSamples = 20'000;
constexpr std::int64_t kTestBatch = 1024;

struct Split {
  Samples train;
  Samples test;
};

Split load(const TrainFlags& flags) {
  Split split{flags.data ? data::read_samples(*flags.data)
                         : data::synthetic_samples(kSyntheticSamples)};
  if (flags.test) {
    split.test = data::read_samples(*flags.test);
    return split;
  }
  if (split.train.size() < 2) {
    throw Error(ErrorKind::kFile,
                flags.data.value_or("") + ": one sample cannot be split for testing; give --test");
  }
  data::shuffle(split.train, Generator(flags.seed));
  const auto first_held_out =
      split.train.end() - std::max<std::ptrdiff_t>(std::ssize(split.train) / 10, 1);
  split.test.assign(first_held_out, split.train.end());
  split.train.erase(first_held_out, split.train.end());
  return split;
}

double finite_loss(const Tensor& loss, const char* when, std::int64_t step) {
  const float value = loss.item<float>();
  if (std::isfinite(value)) return value;
  throw Error(ErrorKind::kInvalidArgument, std::string("the loss is not finite ") + when +
                                               " step " + std::to_string(step) +
                                               "; look for very large values in the data");
}

class Run {
 public:
  Run() : trainer_(predict_, data::sample_loss, optim::AdamW(experts_.parameters())) {}

  std::int64_t steps() const { return steps_; }

  // Returns the mean loss.
  double train_epoch(std::span<const data::LocalSample> samples, std::size_t batch,
                     Progress& progress) {
    double total = 0;
    for (std::size_t done = 0; done < samples.size();) {
      const auto group = samples.subspan(done, std::min(batch, samples.size() - done));
      total += finite_loss(trainer_.train_step(group).loss, "at", ++steps_) *
               static_cast<double>(group.size());
      done += group.size();
      progress.update(done, total / static_cast<double>(done));
    }
    return total / static_cast<double>(samples.size());
  }

  // Returns the mean loss and the accuracy.
  std::pair<double, double> test(const Samples& samples) const {
    const NoGrad no_grad;
    double loss = 0;
    double accuracy = 0;
    for (const auto& [input, target] : data::make_batches(samples, kTestBatch)) {
      const Tensor output = predict_(input);
      const double share = static_cast<double>(input.size(0)) / static_cast<double>(samples.size());
      loss += share *
              finite_loss(data::sample_loss(output, target), "on the test samples after", steps_);
      accuracy += share * data::outcome_accuracy(output, target).item<float>();
    }
    return {loss, accuracy};
  }

  void save(const OutputFolder& folder) const {
    const TensorSpec features{"features", {"batch", data::kFeatureCount}};
    const TensorSpec labels{"labels", {"batch", data::kLabelCount}};
    const auto step = [&](const Tensor& x, const Tensor& y) {
      return trainer_.train_step(x, y).loss;
    };
    folder.save([&](const fs::path& draft) {
      save_graph(trace(step, {features, labels}, {"loss"}), draft / "step.json");
      save_graph(trace(predict_, {features}, {"output"}), draft / "model.json");
      save_tensors(state(experts_), draft / "model.safetensors");
    });
  }

 private:
  nn::MixtureOfExperts experts_{data::kFeatureCount, data::kLabelCount};
  std::function<Tensor(const Tensor&)> predict_ = [experts = experts_](const Tensor& features) {
    return experts(data::scale_features(features));
  };
  Trainer trainer_;
  std::int64_t steps_ = 0;
};

}  // namespace

void train(const TrainFlags& flags) {
  if (flags.threads) set_num_threads(*flags.threads);
  set_default_device(Device::named(flags.device));
  Split samples = load(flags);
  const std::optional<OutputFolder> folder(flags.out);
  std::cerr << "training on " << samples.train.size() << (flags.data ? "" : " synthetic")
            << " samples, testing on " << samples.test.size() << (flags.test ? "" : " held out")
            << '\n';

  manual_seed(flags.seed);
  Run run;
  double train_loss = 0;
  for (int epoch = 0; epoch < flags.epochs; ++epoch) {
    data::shuffle(samples.train);
    Progress progress("epoch " + std::to_string(epoch + 1) + "/" + std::to_string(flags.epochs),
                      samples.train.size());
    train_loss = run.train_epoch(samples.train, flags.batch, progress);
  }
  const auto [test_loss, test_accuracy] = run.test(samples.test);

  if (folder) run.save(*folder);
  std::cerr << (flags.out ? "saved step.json, model.json and model.safetensors in " + *flags.out
                          : "nothing was saved: give --out DIR to keep the model")
            << '\n';
  std::cout << R"({"steps": )" << run.steps() << R"(, "train_loss": )" << train_loss
            << R"(, "test_loss": )" << test_loss << R"(, "test_accuracy": )" << test_accuracy
            << "}\n";
  if (!std::cout.flush()) throw Error(ErrorKind::kFile, "cannot write the result to stdout");
}

}  // namespace reel::cli
