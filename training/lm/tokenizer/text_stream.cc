#include "reel/training/lm/tokenizer/text_stream.h"

#include <algorithm>
#include <bit>

#include "reel/training/lm/tokenizer/unicode.h"

namespace reel::lm {
namespace {

// How many bytes at the end are the start of a longer character.
std::size_t unfinished_bytes(std::string_view text) {
  for (std::size_t count = 1; count <= std::min<std::size_t>(text.size(), 3); ++count) {
    // A character's first byte has a leading one for each of its bytes, and the others have one.
    const std::size_t ones = std::countl_one(static_cast<unsigned char>(text[text.size() - count]));
    if (ones != 1) return ones > count && ones <= 4 ? count : 0;
  }
  return 0;
}

}  // namespace

std::string TextStream::add(std::string_view bytes) {
  pending_ += bytes;
  std::string held = pending_.substr(pending_.size() - unfinished_bytes(pending_));
  pending_.resize(pending_.size() - held.size());
  std::string text = finish();
  pending_ = std::move(held);
  return text;
}

std::string TextStream::finish() {
  std::string text;
  internal::for_each_stretch(pending_, [&](std::string_view stretch, bool is_utf8) {
    text += is_utf8 ? stretch : "\uFFFD";
  });
  pending_.clear();
  return text;
}

}  // namespace reel::lm
