#include "benchmarks/workloads.h"

#include <algorithm>
#include <charconv>

#include "benchmarks/everyday_models.h"

namespace reel::benchmarks {
namespace {

constexpr std::int64_t kRows = 16384;
constexpr std::int64_t kFewestBatches = 128;
constexpr std::int64_t kTokens = 96;
constexpr std::int64_t kContext = 64;
constexpr std::int64_t kGptWidth = 128;

Tensor random_below(std::int64_t count, const Shape& shape) {
  return cast(rand(shape) * count, DType::kI64);
}

data::Batch random_samples(std::int64_t rows) {
  const auto one_of = [&](std::int64_t width) {
    return one_hot(random_below(width, {rows}), width, DType::kF32);
  };
  std::vector<Tensor> columns;
  columns.reserve(data::kOneHotBlocks.size() + 1);
  for (const std::int64_t width : data::kOneHotBlocks) columns.push_back(one_of(width));
  columns.push_back(rand({rows, data::kFeatureCount - data::kOneHotCount}));
  return {concat(columns, 1), concat({one_of(data::kOutcomeCount),
                                      rand({rows, data::kLabelCount - data::kOutcomeCount})},
                                     1)};
}

data::Batch random_vectors(std::int64_t rows) {
  return {rand({rows, 784}), random_below(10, {rows})};
}

data::Batch random_images(std::int64_t rows) {
  return {rand({rows, 1, 28, 28}), random_below(10, {rows})};
}

template <std::int64_t kVocabulary, std::int64_t kLength>
data::Batch random_text(std::int64_t rows) {
  const Tensor tokens = random_below(kVocabulary, {rows, kLength + 1});
  return {contiguous(slice(tokens, 1, 0, kLength)), contiguous(slice(tokens, 1, 1))};
}

data::Batch random_photos(std::int64_t rows) {
  return {rand({rows, 3, 32, 32}), random_below(10, {rows})};
}

data::Batch random_tags(std::int64_t rows) {
  return {random_below(kWords, {rows, kSentence}), random_below(kTags, {rows, kSentence})};
}

// At least the first half of each is words, and the rest is padding.
data::Batch random_sentences(std::int64_t rows) {
  const Tensor lengths = kSentence / 2 + random_below(kSentence / 2 + 1, {rows, 1});
  return {where(arange(kSentence, DType::kI64) < lengths,
                1 + random_below(kWords - 1, {rows, kSentence}), 0),
          random_below(10, {rows})};
}

data::Batch random_ratings(std::int64_t rows) {
  return {random_below(kItems, {rows, 2}), rand({rows, 1})};
}

data::Batch random_states(std::int64_t rows) { return {rand({rows, 4}), rand({rows, 4})}; }

Tensor class_loss(const Tensor& logits, const Tensor& labels) {
  return cross_entropy(logits, labels, {.class_axis = -1});
}

nn::TransformerEncoderLayer gpt_block() {
  return {kGptWidth,
          /*heads=*/4,
          {.feedforward = 4 * kGptWidth,
           .dropout = 0,
           .activation = gelu,
           .norm_first = true,
           .is_causal = true}};
}

struct Gpt : nn::Module {
  nn::Embedding tokens = register_module("tokens", nn::Embedding(kTokens, kGptWidth));
  Variable positions = register_parameter("positions", randn({kContext, kGptWidth}));
  nn::Sequential body = register_module(
      "body", nn::Sequential{gpt_block(), gpt_block(), gpt_block(), gpt_block(),
                             nn::LayerNorm(kGptWidth), nn::Linear(kGptWidth, kTokens)});

  Tensor operator()(const Tensor& x) const { return body(tokens(x) + positions); }
};

nn::Sequential make_cnn() {
  return {nn::Conv2d(1, 32, 3, {.padding = 1}),
          nn::Relu(),
          nn::MaxPool2d(2),
          nn::Conv2d(32, 64, 3, {.padding = 1}),
          nn::Relu(),
          nn::MaxPool2d(2),
          nn::Flatten(),
          nn::Linear(3136, 128),
          nn::Relu(),
          nn::Linear(128, 10)};
}

struct Everyday {
  std::string_view kind;
  int width;
  nn::Sequential (*make_model)(std::int64_t width);
  Tensor (*loss)(const Tensor&, const Tensor&);
  data::Batch (*make_batch)(std::int64_t rows);
};

constexpr Everyday kEveryday[] = {
    {"resnet", 16, make_resnet, class_loss, random_photos},
    {"mobile", 16, make_mobile, class_loss, random_photos},
    {"lstm", 128, make_tagger, class_loss, random_tags},
    {"llama", 256, make_llama, class_loss, random_text<kPieces, kPassage>},
    {"bert", 128, make_bert, class_loss, random_sentences},
    {"rec", 32, make_recommender, mse_loss, random_ratings},
    {"ode", 32, make_ode, mse_loss, random_states},
};

// The number after the next dash of `rest`, which loses both. It is 0 if there is none.
int take_number(std::string_view& rest) {
  int number = 0;
  if (rest.starts_with('-'))
    rest = {std::from_chars(rest.begin() + 1, rest.end(), number).ptr, rest.end()};
  return number;
}

}  // namespace

optim::Optimizer Workload::make_optimizer() const {
  if (uses_sgd) return optim::SGD(model.parameters(), {.learning_rate = 0.01});
  return optim::AdamW(model.parameters());
}

Workload make_workload(const std::string& name, const Sizes& sizes) {
  const std::string kind = name.substr(0, name.find('-'));
  std::string_view rest = std::string_view(name).substr(kind.size());
  const std::int64_t rows = take_number(rest);
  const std::optional<int> given_width = rest.empty() ? sizes.width : take_number(rest);
  const auto* everyday = std::ranges::find(kEveryday, kind, &Everyday::kind);
  const bool is_everyday = everyday != std::end(kEveryday);
  const auto workload = [&](const auto& model, Tensor (*loss)(const Tensor&, const Tensor&),
                            data::Batch (*make_batch)(std::int64_t)) {
    if (rows < 1 || !rest.empty())
      throw Error(ErrorKind::kInvalidArgument, name + " is not MODEL-BATCH or MODEL-BATCH-WIDTH");
    std::vector<data::Batch> batches(is_everyday ? kFewestBatches
                                                 : std::max(kFewestBatches, kRows / rows));
    // Thousands of small batches are made sooner on the CPU, which draws the same numbers.
    const Device device = default_device();
    set_default_device(Device::cpu());
    std::ranges::generate(batches, [&] {
      const auto [input, target] = make_batch(rows);
      return data::Batch{input.to(device), target.to(device)};
    });
    set_default_device(device);
    return Workload{model, model, loss, std::move(batches), kind == "rec"};
  };

  manual_seed(0);
  if (is_everyday) {
    return workload(everyday->make_model(given_width.value_or(everyday->width)), everyday->loss,
                    everyday->make_batch);
  }
  const int width = given_width.value_or(kind == "wide" ? 1024 : 128);
  if (kind == "mlp") {
    return workload(nn::Sequential{nn::Linear(96, width), nn::Relu(), nn::Linear(width, 20)},
                    data::sample_loss, random_samples);
  }
  if (kind == "moe") {
    nn::MixtureOfExpertsOptions options = sizes.mixture;
    options.width = width;
    return workload(nn::MixtureOfExperts(96, 20, options), data::sample_loss, random_samples);
  }
  if (kind == "wide") {
    return workload(nn::Sequential{nn::Linear(784, width), nn::Relu(), nn::Linear(width, width),
                                   nn::Relu(), nn::Linear(width, 10)},
                    class_loss, random_vectors);
  }
  if (kind == "cnn") return workload(make_cnn(), class_loss, random_images);
  if (kind == "gpt") return workload(Gpt(), class_loss, random_text<kTokens, kContext>);
  throw Error(ErrorKind::kInvalidArgument,
              "there is no model \"" + kind + "\"; docs/performance.md lists them");
}

}  // namespace reel::benchmarks
