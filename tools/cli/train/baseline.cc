// The scores of a model that ignores its inputs.

#include <algorithm>
#include <cmath>

#include "reel/reel.h"
#include "reel/tools/cli/common/inputs.h"
#include "reel/tools/cli/train/problem.h"

namespace reel::cli {
namespace {

// Calls `visit` with each example's target as `width` numbers, of which a class is one-hot.
template <typename Visit>
void for_each_target(const data::SharedDataset& examples, std::size_t width, const Visit& visit) {
  std::vector<double> one_hot(width);
  for (const data::Batch& batch : data::Loader(examples, {.batch = 256, .prefetch = 0})) {
    const std::vector<double> all = cast(batch.target, DType::kF64).to_vector<double>();
    if (batch.target.rank() > 1) {
      for (std::size_t i = 0; i < all.size(); i += width) visit(std::span(all).subspan(i, width));
      continue;
    }
    for (const double label : all) {
      one_hot[static_cast<std::size_t>(label)] = 1;
      visit(std::span<const double>(one_hot));
      one_hot[static_cast<std::size_t>(label)] = 0;
    }
  }
}

}  // namespace

Scores baseline_scores(const Problem& problem) {
  const data::TargetEncoding target = target_of(problem.encoding);
  // The classes come first. The rest are numbers: a regression's one, or a sample's auxiliaries.
  const std::size_t classes = target.labels.size();
  const std::size_t width = problem.outputs();
  const double trained = problem.train->size();
  std::vector<double> means(width);
  for_each_target(problem.train, width, [&](std::span<const double> row) {
    for (std::size_t i = 0; i < width; ++i) means[i] += row[i];
  });
  for (double& mean : means) mean /= trained;
  const auto likeliest = [&](std::span<const double> row) {
    return std::ranges::max_element(row.first(classes)) - row.begin();
  };
  const std::ptrdiff_t commonest = likeliest(means);

  double loss = 0;
  double right = 0;
  for_each_target(problem.test, width, [&](std::span<const double> row) {
    // An outcome that training never had counts as half a row, which keeps the loss finite.
    for (std::size_t i = 0; i < classes; ++i)
      loss -= row[i] == 0 ? 0 : row[i] * std::log(std::max(means[i], 0.5 / trained));
    for (std::size_t i = classes; i < width; ++i)
      loss += std::pow(row[i] - means[i], 2) / static_cast<double>(width - classes);
    right += likeliest(row) == commonest ? 1 : 0;
  });
  const double tested = problem.test->size();
  Scores scores = {{"baseline_loss", loss / tested}};
  if (classes > 0) {
    scores["baseline_accuracy"] = right / tested;
  } else {
    scores["baseline_rmse"] = std::sqrt(loss / tested) * target.scaling.deviation;
  }
  return scores;
}

}  // namespace reel::cli
