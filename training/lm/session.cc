#include "reel/training/lm/session.h"

#include <algorithm>
#include <utility>

#include "reel/core/base/fail.h"
#include "reel/core/dispatch/no_grad.h"
#include "reel/core/tensor/flag.h"

namespace reel::lm {
namespace {

// A long prompt is read in pieces, which bounds the memory of a step.
constexpr std::size_t kMostTokensAtOnce = 256;

}  // namespace

Session::Session(const Model& model, const SessionOptions& options)
    : model_(model),
      context_(options.context.value_or(model.config().context)),
      cache_(model.config(), std::min({options.room, context_, model.config().most_positions()}), 1,
             model.device()) {
  if (const std::int64_t most = model.config().most_positions(); context_ > most)
    internal::fail(ErrorKind::kInvalidArgument, "Session: the context is ", context_,
                   ", and the model has only ", most, " positions");
  use(cache_);
}

void Session::use(KeyValueCache cache) {
  step_ = compile(
      [model = model_, cache](const Tensor& tokens) { return model.next_logits(tokens, cache); },
      {.audit = Audit::kNever});
  cache_ = std::move(cache);
}

std::vector<float> Session::feed(std::span<const Token> tokens) {
  using internal::fail;
  const Config& config = model_.config();
  const std::int64_t length = std::ssize(tokens_) + std::ssize(tokens);
  if (tokens.empty()) fail(ErrorKind::kInvalidArgument, "feed: there are no tokens");
  if (length > context_)
    fail(ErrorKind::kInvalidArgument, "feed: ", length, " tokens are more than the context of ",
         context_);
  for (const Token token : tokens) {
    if (token < 0 || token >= config.vocabulary)
      fail(ErrorKind::kInvalidArgument, "feed: ", token, " is not one of ", config.vocabulary,
           " tokens");
  }
  if (length > cache_.room()) use(cache_.grown(std::clamp(2 * cache_.room(), length, context_)));

  const NoGrad no_grad;
  const internal::EvalMode evaluating;
  Tensor logits;
  while (!tokens.empty()) {
    const std::span<const Token> piece = tokens.first(std::min(tokens.size(), kMostTokensAtOnce));
    logits = step_(tensor(piece, {1, std::ssize(piece)}, cache_.length().device()));
    tokens_.insert(tokens_.end(), piece.begin(), piece.end());
    tokens = tokens.subspan(piece.size());
  }
  return logits.to_vector<float>();
}

void Session::truncate(std::int64_t length) {
  if (length < 0 || length > std::ssize(tokens_))
    internal::fail(ErrorKind::kInvalidArgument, "truncate: cannot keep ", length, " of ",
                   tokens_.size(), " tokens");
  cache_.length().assign(scalar(static_cast<std::int32_t>(length), cache_.length().device()));
  tokens_.resize(length);
}

}  // namespace reel::lm
