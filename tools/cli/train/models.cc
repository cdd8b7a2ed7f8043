#include "reel/tools/cli/train/models.h"

#include <algorithm>

#include "reel/reel.h"

namespace reel::cli {
namespace {

using namespace internal;
using Layers = std::vector<nn::Sequential::Layer>;

constexpr int kWidth = 128;
constexpr std::int64_t kFirstChannels = 32;
constexpr std::int64_t kMostChannels = 256;

template <typename Network>
Model model_of(const Network& network, const Model::Function& prepare) {
  return {network, to_text(network), [=](const Tensor& x) { return network(prepare(x)); }};
}

// Appends `depth` hidden layers, and the output's.
nn::Sequential perceptron(Layers layers, std::int64_t inputs, std::int64_t outputs, int depth,
                          int width, double dropout) {
  for (int i = 0; i < depth; ++i, inputs = width)
    layers.insert(layers.end(), {nn::Linear(inputs, width), nn::Relu(), nn::Dropout(dropout)});
  layers.emplace_back(nn::Linear(inputs, outputs));
  return nn::Sequential(layers);
}

// For `[channels, height, width]`, which becomes the shape that the layers give.
Layers convolutions(Shape& image, int depth) {
  Layers layers;
  std::int64_t channels = kFirstChannels;
  for (int i = 0; i < depth; ++i, channels = std::min(2 * channels, kMostChannels)) {
    layers.insert(layers.end(), {nn::Conv2d(image[0], channels, 3, {.padding = 1}), nn::Relu()});
    image[0] = channels;
    if (image[1] < 2 || image[2] < 2) continue;
    layers.emplace_back(nn::MaxPool2d(2));
    image = {channels, image[1] / 2, image[2] / 2};
  }
  layers.emplace_back(nn::Flatten());
  return layers;
}

Model make_mixture(const ModelFlags& flags, std::int64_t inputs, std::int64_t outputs,
                   const Model::Function& prepare, Settings& settings) {
  nn::MixtureOfExpertsOptions options;
  options.width = settings.note("--width", flags.width.value_or(options.width));
  options.depth = settings.note("--depth", flags.depth.value_or(options.depth));
  options.experts = settings.note("--experts", flags.experts.value_or(options.experts));
  options.top_k =
      settings.note("--top-k", flags.top_k.value_or(std::min(options.top_k, options.experts)));
  const nn::MixtureOfExperts experts(inputs, outputs, options);
  Model model = model_of(experts, prepare);
  model.route = [=](const Tensor& x) { return experts.route(prepare(x)); };
  const double weight = settings.note("--load-balancing", flags.load_balancing.value_or(0));
  if (weight > 0) {
    // It adds a gradient and no value, so that the training loss compares with the test loss.
    model.penalty = [=](const Tensor& x) {
      const Tensor term = weight * experts.load_balancing_loss(prepare(x));
      return term - stop_gradient(term);
    };
  }
  return model;
}

Model make_named(const std::string& name, const ModelFlags& flags, const Problem& problem,
                 Shape input, Settings& settings) {
  Model::Function prepare = [](const Tensor& x) { return flatten(x, 1, -1); };
  if (problem.has_samples()) prepare = data::scale_features;
  const std::int64_t outputs = problem.outputs();
  if (name == "linear") return model_of(nn::Linear(element_count(input), outputs), prepare);
  if (name == "moe") return make_mixture(flags, element_count(input), outputs, prepare, settings);

  const int width = settings.note("--width", flags.width.value_or(kWidth));
  const int depth = settings.note("--depth", flags.depth.value_or(2));
  const double dropout =
      settings.note("--dropout", flags.dropout.value_or(name == "mlp" ? 0.3 : 0));
  if (name == "mlp")
    return model_of(perceptron({}, element_count(input), outputs, depth, width, dropout), prepare);
  if (input.size() != 3) {
    fail(ErrorKind::kInvalidArgument, "--model cnn needs an array of images, but each example is ",
         input);
  }
  const Layers layers = convolutions(input, depth);
  return model_of(perceptron(layers, element_count(input), outputs, 1, width, dropout),
                  std::identity());
}

}  // namespace

Model make_model(ModelFlags flags, const Problem& problem, double load_balancing,
                 Settings& settings) {
  const Shape input = problem.train->get(0).input.shape();
  std::string name = flags.name;
  if (name.empty()) name = input.size() == 3 ? "cnn" : "mlp";
  if (flags.name.empty() && problem.has_samples()) name = "moe";
  if (name == "moe" && !flags.load_balancing) flags.load_balancing = load_balancing;
  Model model = make_named(settings.note("--model", name), flags, problem, input, settings);

  const std::string choice = "--model " + name;
  settings.refuse_unused("--width", flags.width.has_value(), choice);
  settings.refuse_unused("--depth", flags.depth.has_value(), choice);
  settings.refuse_unused("--dropout", flags.dropout.has_value(), choice);
  settings.refuse_unused("--experts", flags.experts.has_value(), choice);
  settings.refuse_unused("--top-k", flags.top_k.has_value(), choice);
  settings.refuse_unused("--load-balancing", flags.load_balancing.has_value(), choice);
  return model;
}

}  // namespace reel::cli
