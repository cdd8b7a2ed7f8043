#include "reel/training/lm/config.h"

#include <array>
#include <ostream>
#include <tuple>

#include "reel/core/base/fail.h"

namespace reel {

std::ostream& lm::operator<<(std::ostream& out, Architecture architecture) {
  return out << std::array{"llama", "qwen2", "gpt2"}.at(static_cast<std::size_t>(architecture));
}

void internal::check_sizes(const lm::Config& config) {
  constexpr std::int64_t kMost = 1 << 24;
  constexpr std::int64_t kMostOfFew = 1 << 12;
  for (const auto& [name, size, most] :
       {std::tuple("the size of the vocabulary", config.vocabulary, kMost),
        {"the context", config.context, kMost},
        {"the number of layers", config.layers, kMostOfFew},
        {"the width", config.width, kMost},
        {"the feedforward width", config.feedforward, kMost},
        {"the number of heads", config.heads, kMostOfFew},
        {"the number of key heads", config.key_value_heads, kMostOfFew},
        {"the depth of a head", config.head_depth, kMostOfFew}}) {
    if (size < 1 || size > most)
      fail(ErrorKind::kInvalidArgument, name, " is ", size, ", expected 1 to ", most);
  }
  if (config.heads % config.key_value_heads != 0) {
    fail(ErrorKind::kInvalidArgument, config.heads, " heads cannot share ", config.key_value_heads,
         " key heads evenly");
  }
  if (config.architecture != lm::Architecture::kGpt2 && config.head_depth % 2 != 0)
    fail(ErrorKind::kInvalidArgument, "rotary positions need heads of even depth, not ",
         config.head_depth);
  if (!(config.norm_epsilon >= 0 && config.norm_epsilon <= 1))
    fail(ErrorKind::kInvalidArgument, "the norms' epsilon is ", config.norm_epsilon,
         ", expected 0 to 1");
}

}  // namespace reel
