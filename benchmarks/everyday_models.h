#pragma once

#include <cstdint>

#include "reel/reel.h"

// Models of the kinds that people write, each from the manual's layers and ops alone. Each takes
// its width.
namespace reel::benchmarks {

inline constexpr std::int64_t kWords = 5000;
inline constexpr std::int64_t kTags = 20;
inline constexpr std::int64_t kSentence = 100;
inline constexpr std::int64_t kPieces = 4096;
inline constexpr std::int64_t kPassage = 256;
inline constexpr std::int64_t kItems = 1'000'000;

nn::Sequential make_resnet(std::int64_t width);
nn::Sequential make_mobile(std::int64_t width);
nn::Sequential make_tagger(std::int64_t width);
nn::Sequential make_llama(std::int64_t width);
nn::Sequential make_bert(std::int64_t width);
nn::Sequential make_recommender(std::int64_t width);
nn::Sequential make_ode(std::int64_t width);

}  // namespace reel::benchmarks
