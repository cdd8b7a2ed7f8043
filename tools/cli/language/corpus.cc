#include "reel/tools/cli/language/corpus.h"

#include <algorithm>
#include <bit>
#include <map>

#include "reel/core/base/files/checksum.h"
#include "reel/core/base/files/file.h"
#include "reel/tools/cli/language/passages.h"

namespace reel::cli {
namespace {

using namespace internal;

constexpr std::int64_t kShortestBatch = 32;

// The next of 32, 48, 64, 96, 128 and so on.
std::int64_t padded_length(std::int64_t length) {
  const auto power = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(length));
  return std::max(length <= power / 4 * 3 ? power / 4 * 3 : power, kShortestBatch);
}

}  // namespace

data::Example Corpus::get(std::int64_t index) const {
  const auto [inputs, labels] = get_batch({&index, 1});
  return {inputs[0], labels[0]};
}

data::Batch Corpus::get_batch(std::span<const std::int64_t> indices) const {
  std::int64_t longest = 0;
  for (const std::int64_t index : indices)
    longest = std::max(longest, std::ssize(passages_.at(index).tokens) - 1);
  const Shape shape = {std::ssize(indices), std::min(padded_length(longest), context_)};
  std::vector<lm::Token> inputs(element_count(shape));
  std::vector<lm::Token> labels(inputs.size(),
                                static_cast<lm::Token>(LinearCrossEntropyOptions().ignore_index));
  for (std::int64_t row = 0; row < shape[0]; ++row) {
    const auto& [tokens, first_scored] = passages_[indices[row]];
    std::copy(tokens.begin(), tokens.end() - 1, inputs.begin() + row * shape[1]);
    std::copy(tokens.begin() + first_scored, tokens.end(),
              labels.begin() + row * shape[1] + first_scored - 1);
  }
  return {tensor(inputs, shape, Device::cpu()), tensor(labels, shape, Device::cpu())};
}

std::int64_t Corpus::scored_tokens() const {
  std::int64_t count = 0;
  for (const auto& [tokens, first_scored] : passages_) count += std::ssize(tokens) - first_scored;
  return count;
}

std::string Corpus::fingerprint() const {
  Checksum checksum;
  for (const auto& [tokens, first_scored] : passages_) {
    checksum.add(to_text(tokens.size(), ' ', first_scored));
    checksum.add({reinterpret_cast<const char*>(tokens.data()), tokens.size() * sizeof(lm::Token)});
  }
  return checksum.text();
}

Corpora load_corpora(const TextFlags& flags, const lm::Tokenizer& tokenizer, std::int64_t context,
                     std::uint64_t seed) {
  if (flags.context > context)
    fail(ErrorKind::kInvalidArgument, "--context is ", flags.context.value_or(0),
         ", and the model's context is only ", context);
  const auto corpus = [&](std::vector<Passage> passages) {
    return std::make_shared<Corpus>(std::move(passages), flags.context.value_or(context));
  };
  std::vector<Passage> all = read_passages(flags.data, flags, tokenizer, context);
  if (!flags.test.empty())
    return {corpus(std::move(all)), corpus(read_passages(flags.test, flags, tokenizer, context))};

  // The copies of an example stay on one side, or the model would be tested on what it has seen.
  std::map<Passage, std::int64_t> distinct;
  for (const Passage& passage : all) distinct.try_emplace(passage, std::ssize(distinct));
  if (distinct.size() < 2)
    fail_file(flags.data,
              "it makes only one example, so none can be held out; give more data, a lower "
              "--context, or --test");
  const data::Split split = data::random_split(std::ssize(distinct), flags.holdout, seed);
  std::vector<Passage> train;
  std::vector<Passage> test;
  for (Passage& passage : all)
    (std::ranges::binary_search(split.test, distinct.at(passage)) ? test : train)
        .push_back(std::move(passage));
  return {corpus(std::move(train)), corpus(std::move(test))};
}

}  // namespace reel::cli
