#include "reel/training/lm/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <tuple>
#include <utility>

#include "reel/core/base/fail.h"
#include "reel/core/ops.h"

namespace reel::lm {
namespace {

using internal::fail;

constexpr float kNever = -std::numeric_limits<float>::infinity();

struct Candidate {
  double weight;  // Its probability over that of the likeliest token.
  Token token;

  bool operator<(const Candidate& other) const {
    return std::tie(weight, other.token) < std::tie(other.weight, token);
  }
};

double total_weight(std::span<const Candidate> candidates) {
  double total = 0;
  for (const Candidate& candidate : candidates) total += candidate.weight;
  return total;
}

void penalize(std::vector<float>& logits, std::span<const Token> recent, float penalty) {
  for (const Token token : std::set(recent.begin(), recent.end())) {
    if (token < 0 || token >= std::ssize(logits)) continue;
    logits[token] = logits[token] > 0 ? logits[token] / penalty : logits[token] * penalty;
  }
}

// Keeps the likeliest for as long as `wants_more(count, weight)` of those kept. A heap sorts only
// them.
void keep_likeliest(std::vector<Candidate>& candidates, const auto& wants_more) {
  std::make_heap(candidates.begin(), candidates.end());
  auto first_kept = candidates.end();
  double weight = 0;
  do {
    std::pop_heap(candidates.begin(), first_kept--);
    weight += first_kept->weight;
  } while (first_kept != candidates.begin() && wants_more(candidates.end() - first_kept, weight));
  candidates.erase(candidates.begin(), first_kept);
}

void narrow(std::vector<Candidate>& candidates, const SamplingOptions& options) {
  if (options.top_k > 0)
    keep_likeliest(candidates, [&](std::int64_t count, double) { return count < options.top_k; });
  if (options.top_p < 1) {
    const double enough = options.top_p * total_weight(candidates);
    keep_likeliest(candidates, [&](std::int64_t, double weight) { return weight < enough; });
  }
  std::erase_if(candidates, [&](const Candidate& each) { return each.weight < options.min_p; });
}

}  // namespace

Sampler::Sampler(SamplingOptions options)
    : options_(std::move(options)), generator_(options_.seed) {
  const auto require = [](bool holds, const char* name, auto value, const char* expected) {
    if (!holds) fail(ErrorKind::kInvalidArgument, name, " is ", value, ", expected ", expected);
  };
  const SamplingOptions& given = options_;
  require(given.repetition_penalty >= 1e-3 && given.repetition_penalty <= 1e3, "repetition_penalty",
          given.repetition_penalty, "0.001 to 1000");
  require(given.repetition_window >= 0, "repetition_window", given.repetition_window, "0 or more");
  require(given.temperature >= 0 && std::isfinite(given.temperature), "temperature",
          given.temperature, "0 or more");
  require(given.top_k >= 0, "top_k", given.top_k, "0 or more");
  require(given.top_p >= 0 && given.top_p <= 1, "top_p", given.top_p, "0 to 1");
  require(given.min_p >= 0 && given.min_p <= 1, "min_p", given.min_p, "0 to 1");
}

Token Sampler::operator()(std::vector<float> logits, std::span<const Token> so_far) const {
  for (Token token = 0; options_.allow && token < std::ssize(logits); ++token) {
    if (!options_.allow(so_far, token)) logits[token] = kNever;
  }
  penalize(logits, so_far.last(std::min<std::size_t>(so_far.size(), options_.repetition_window)),
           static_cast<float>(options_.repetition_penalty));
  Token likeliest = 0;
  float peak = kNever;
  for (Token token = 0; token < std::ssize(logits); ++token) {
    if (logits[token] <= peak) continue;
    if (!std::isfinite(logits[token]))
      fail(ErrorKind::kNan, "the model gives a logit of ", logits[token],
           "; its weights may be damaged");
    likeliest = token;
    peak = logits[token];
  }
  if (peak == kNever) fail(ErrorKind::kInvalidArgument, "no token is allowed");
  if (options_.temperature == 0) return likeliest;

  std::vector<Candidate> candidates;
  for (Token token = 0; token < std::ssize(logits); ++token) {
    const double weight = std::exp((logits[token] - peak) / options_.temperature);
    if (weight > 0) candidates.push_back({weight, token});
  }
  narrow(candidates, options_);
  double left =
      total_weight(candidates) * rand({}, generator_, DType::kF64, Device::cpu()).item<double>();
  for (const Candidate& candidate : candidates) {
    left -= candidate.weight;
    if (left < 0) return candidate.token;
  }
  return likeliest;
}

}  // namespace reel::lm
