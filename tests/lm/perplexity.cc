// Usage: perplexity MODEL TEXT_FILE CONTEXT CHUNKS [ADAPTER]
// Prints a perplexity by the method of llama.cpp's llama-perplexity, so that the two can be
// compared. The text is cut into chunks, each starts with the model's first token, and its second
// half is scored.

#include <algorithm>
#include <cmath>
#include <iostream>
#include <span>
#include <string>

#include "reel/lm.h"

int main(int argc, char** argv) try {
  using namespace reel;
  const std::span arguments(argv, argc);
  if (argc < 5)
    throw Error(ErrorKind::kInvalidArgument, "usage: MODEL TEXT_FILE CONTEXT CHUNKS [ADAPTER]");
  const lm::Pretrained base = lm::load(arguments[1]);
  const lm::Model model =
      argc > 5 ? base.model.with_adapter(lm::load_adapter(arguments[5])) : base.model;
  const std::vector<lm::Token> tokens = base.tokenizer.encode(data::read_bytes(arguments[2]));
  const std::int64_t context = std::stoll(arguments[3]);
  const std::int64_t chunks =
      std::min<std::int64_t>(std::stoll(arguments[4]), std::ssize(tokens) / context);
  const auto loss = compile([&](const Tensor& chunk) {
    return model.loss(slice(model.features(chunk), 1, context / 2, -1),
                      slice(chunk, 1, context / 2 + 1));
  });
  double total = 0;
  for (std::int64_t i = 0; i < chunks; ++i) {
    std::vector<lm::Token> chunk(tokens.begin() + i * context, tokens.begin() + (i + 1) * context);
    std::ranges::copy(base.tokenizer.start_tokens(), chunk.begin());
    total += loss(tensor(chunk, {1, context})).item<float>();
  }
  std::cout << std::exp(total / static_cast<double>(chunks)) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "perplexity: " << error.what() << '\n';
  return 1;
}
