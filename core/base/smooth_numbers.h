#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

// A smooth number has no prime factor above 7. A fast Fourier transform takes such lengths
// directly.
namespace reel::internal {

// The least smooth number that is `least` or more.
inline std::int64_t next_smooth(std::int64_t least) {
  std::int64_t best = 2 * least;
  for (std::int64_t sevens = 1; sevens < best; sevens *= 7) {
    for (std::int64_t fives = sevens; fives < best; fives *= 5) {
      for (std::int64_t threes = fives; threes < best; threes *= 3) {
        std::int64_t number = threes;
        while (number < least) number *= 2;
        best = std::min(best, number);
      }
    }
  }
  return best;
}

// A smooth number as a product of few factors from 2 to 8. With the even ones last, the highest
// frequency meets no twiddle, so that of a real signal has an imaginary part of exactly 0.
inline std::vector<int> radices_of(std::int64_t number) {
  std::vector<int> radices;
  for (const int radix : {7, 5, 3, 8, 4, 2}) {
    for (; number % radix == 0; number /= radix) radices.push_back(radix);
  }
  return radices;
}

}  // namespace reel::internal
