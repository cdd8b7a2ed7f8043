#include "reel/training/lm/tokenizer/word_splitter.h"

#include <new>
#include <string>

#include <absl/strings/str_replace.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "reel/core/base/fail.h"
#include "reel/training/lm/tokenizer/unicode.h"

namespace reel::internal {
namespace {

using Patterns = std::span<const std::shared_ptr<pcre2_code>>;

class Matcher {
 public:
  Matcher() {
    if (!match_ || !context_) throw std::bad_alloc();
    // A run of spaces takes a step for each of them, and may be longer than the usual limit.
    pcre2_set_match_limit(context_.get(), UINT32_MAX);
  }

  void split(Patterns patterns, std::string_view text, WordSplitter::Visit visit) const {
    if (text.empty()) return;
    if (patterns.empty()) return visit(text);
    while (!text.empty()) {
      const auto [start, end] = find(*patterns[0], text);
      split(patterns.subspan(1), text.substr(0, start), visit);
      split(patterns.subspan(1), text.substr(start, end - start), visit);
      text.remove_prefix(end);
    }
  }

 private:
  // Where the first match starts and ends, or else the end of the text twice.
  std::pair<std::size_t, std::size_t> find(const pcre2_code& pattern, std::string_view text) const {
    const int status = pcre2_match(&pattern, reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(),
                                   0, PCRE2_NO_UTF_CHECK, match_.get(), context_.get());
    if (status == PCRE2_ERROR_NOMATCH) return {text.size(), text.size()};
    if (status < 0) fail(ErrorKind::kInvalidArgument, "encode: PCRE2 failed with error ", status);
    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match_.get());
    return {bounds[0], bounds[1]};
  }

  std::shared_ptr<pcre2_match_data> match_{pcre2_match_data_create(1, nullptr),
                                           pcre2_match_data_free};
  std::shared_ptr<pcre2_match_context> context_{pcre2_match_context_create(nullptr),
                                                pcre2_match_context_free};
};

}  // namespace

WordSplitter::WordSplitter(std::span<const std::string_view> patterns) {
  for (const std::string_view pattern : patterns) {
    // PCRE2's own spaces include U+180E, which Unicode's do not.
    const std::string exact =
        absl::StrReplaceAll(pattern, {{"\\s", "\\p{White_Space}"}, {"\\S", "\\P{White_Space}"}});
    int error = 0;
    PCRE2_SIZE place = 0;
    patterns_.emplace_back(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(exact.data()), exact.size(),
                                         PCRE2_UTF | PCRE2_UCP, &error, &place, nullptr),
                           pcre2_code_free);
    if (!patterns_.back()) fail(ErrorKind::kInvalidArgument, "PCRE2 cannot compile ", pattern);
  }
}

void WordSplitter::split(std::string_view text, Visit visit) const {
  const Matcher matcher;
  for_each_stretch(text, [&](std::string_view stretch, bool is_utf8) {
    matcher.split(is_utf8 ? Patterns(patterns_) : Patterns(), stretch, visit);
  });
}

}  // namespace reel::internal
