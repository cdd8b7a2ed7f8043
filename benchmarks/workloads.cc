#include "benchmarks/workloads.h"

#include <algorithm>
#include <charconv>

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

data::Batch random_text(std::int64_t rows) {
  const Tensor tokens = random_below(kTokens, {rows, kContext + 1});
  return {contiguous(slice(tokens, 1, 0, kContext)), contiguous(slice(tokens, 1, 1))};
}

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

}  // namespace

Workload make_workload(const std::string& name, const Sizes& sizes) {
  const std::size_t dash = name.find('-');
  const std::string kind = name.substr(0, dash);
  std::int64_t rows = 0;
  const char* end = name.data() + name.size();
  if (dash != std::string::npos && std::from_chars(&name[dash + 1], end, rows).ptr != end) rows = 0;
  const auto workload = [&](const auto& model, Tensor (*loss)(const Tensor&, const Tensor&),
                            data::Batch (*make_batch)(std::int64_t)) {
    if (rows < 1)
      throw Error(ErrorKind::kInvalidArgument, name + " has no batch size after a dash");
    std::vector<data::Batch> batches(std::max(kFewestBatches, kRows / rows));
    std::ranges::generate(batches, [&] { return make_batch(rows); });
    return Workload{model, model, loss, std::move(batches)};
  };

  manual_seed(0);
  const int width = sizes.width.value_or(kind == "wide" ? 1024 : 128);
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
  if (kind == "gpt") return workload(Gpt(), class_loss, random_text);
  throw Error(ErrorKind::kInvalidArgument,
              "there is no model \"" + kind + "\", only mlp, moe, wide, cnn and gpt");
}

}  // namespace reel::benchmarks
