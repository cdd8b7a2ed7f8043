#include "reel/tools/cli/language/passages.h"

#include <algorithm>
#include <iostream>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"
#include "reel/tools/cli/common/paths.h"
#include "reel/tools/cli/common/printable.h"
#include "reel/training/tables/text/cells.h"
#include "reel/training/tables/text/line_reader.h"

namespace reel::cli {
namespace {

using namespace internal;

constexpr std::int64_t kUsualStretch = 256;
constexpr std::size_t kLongestText = std::size_t{1} << 30;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

bool holds_json_lines(InputFile& file) {
  const std::filesystem::path& path = file.path();
  const std::string ending = extension_of(extension_of(path) == ".gz" ? path.stem() : path);
  if (ending == ".jsonl" || ending == ".ndjson" || ending == ".json") return true;
  std::string_view start =
      absl::StripLeadingAsciiWhitespace(absl::StripPrefix(file.buffer(), kByteOrderMark));
  return absl::ConsumePrefix(&start, "{") &&
         absl::StripLeadingAsciiWhitespace(start).starts_with('"');
}

class PassageReader {
 public:
  PassageReader(const TextFlags& flags, const lm::Tokenizer& tokenizer, std::int64_t context)
      : flags_(flags), tokenizer_(tokenizer), context_(context) {}

  std::vector<Passage> read_text(InputFile& file) const {
    if (file.read_to(kLongestText + 1)) refuse("it has over ", kLongestText, " bytes of text");
    std::string text(absl::StripPrefix(std::exchange(file.buffer(), {}), kByteOrderMark));
    if (const std::size_t zero = text.find('\0'); zero != std::string::npos)
      refuse("byte ", zero + 1,
             " is zero, so it is not text, or is in an encoding such as utf-16 (--encoding)");
    if (!is_utf8(text))
      refuse("it is not UTF-8 text; name its encoding, such as cp1252 or utf-16 (--encoding)");
    absl::StrReplaceAll({{"\r\n", "\n"}, {"\r", "\n"}}, &text);
    const std::vector<lm::Token> tokens = tokenizer_.encode_prompt(text, flags_.special);

    // The model reads all of a passage but its last token.
    const std::vector<lm::Token> start = tokenizer_.start_tokens();
    const std::int64_t longest = flags_.context.value_or(std::min(kUsualStretch, context_)) + 1;
    const std::int64_t stretch = longest - std::ssize(start);
    if (stretch < 1) refuse("--context leaves no room for text");
    std::vector<Passage> passages;
    for (std::int64_t first = std::ssize(start); first < std::ssize(tokens); first += stretch) {
      Passage passage{start, std::max<std::int64_t>(std::ssize(start), 1)};
      passage.tokens.insert(passage.tokens.end(), tokens.begin() + first,
                            tokens.begin() + std::min(first + stretch, std::ssize(tokens)));
      if (std::ssize(passage.tokens) > passage.first_scored) passages.push_back(std::move(passage));
    }
    return passages;
  }

  std::vector<Passage> read_lines(InputFile& file) {
    std::vector<Passage> passages;
    LineReader lines(file);
    while (const std::optional<std::string_view> line = lines.next()) {
      const std::string_view text = absl::StripAsciiWhitespace(*line);
      if (!text.empty())
        passages.push_back(
            with_context([&] { return lines.place(); }, [&] { return passage_of(text); }));
    }
    if (prompts_with_spaces_ > 0) {
      std::cerr
          << printable(file.path().string()) << ": " << prompts_with_spaces_
          << " prompts end in a space; a model learns more easily if that starts the completion\n";
    }
    return passages;
  }

 private:
  // The prompt is encoded alone, as it will be when the model is asked to continue it.
  Passage passage_of(std::string_view line) {
    if (!line.starts_with('{'))
      refuse("expected JSON Lines, with a whole object on each line, not ", in_quotes(line));
    const Json example = parse_json(line);
    const bool is_plain = !example.contains("prompt") && !example.contains("completion");
    if (is_plain && !example.contains("text"))
      refuse(R"(a line needs "prompt" and "completion", or else "text", and this is )",
             in_quotes(line));
    const std::string prompt = is_plain ? "" : as_string(member(example, "prompt"), "the prompt");
    const char* key = is_plain ? "text" : "completion";
    const std::string& scored = as_string(member(example, key), key);
    if (prompt.ends_with(' ')) ++prompts_with_spaces_;
    Passage passage{tokenizer_.encode_prompt(prompt.empty() ? scored : prompt, flags_.special)};
    const auto append = [&](const std::vector<lm::Token>& more) {
      passage.tokens.insert(passage.tokens.end(), more.begin(), more.end());
    };
    passage.first_scored = std::max<std::int64_t>(
        std::ssize(prompt.empty() ? tokenizer_.start_tokens() : passage.tokens), 1);
    if (!prompt.empty())
      append(tokenizer_.encode(
          scored, {.add_special = false, .parse_special = flags_.special, .continues = true}));
    // The model learns where to stop.
    const bool has_stop = std::ssize(passage.tokens) > passage.first_scored &&
                          tokenizer_.is_stop(passage.tokens.back());
    if (const std::optional<lm::Token> end = tokenizer_.end_token(); end && !has_stop)
      append({*end});

    const std::int64_t read = std::ssize(passage.tokens) - 1;
    if (read < passage.first_scored) refuse("it has no token to learn");
    if (const std::int64_t most = flags_.context.value_or(context_); read > most)
      refuse("it has ", read, " tokens, and ", flags_.context ? "--context" : "the model's context",
             " is ", most);
    return passage;
  }

  const TextFlags& flags_;
  const lm::Tokenizer& tokenizer_;
  std::int64_t context_;
  std::int64_t prompts_with_spaces_ = 0;
};

}  // namespace

std::vector<Passage> read_passages(const std::filesystem::path& path, const TextFlags& flags,
                                   const lm::Tokenizer& tokenizer, std::int64_t context) {
  InputFile file(path, flags.encoding);
  if (file.format() != FileFormat::kText) file.refuse_format("text or JSON Lines");
  PassageReader reader(flags, tokenizer, context);
  const bool has_lines = flags.format.empty() ? holds_json_lines(file) : flags.format == "jsonl";
  std::vector<Passage> passages =
      has_lines ? reader.read_lines(file) : in_file(path, [&] { return reader.read_text(file); });
  if (passages.empty()) fail_file(path, "it has no text");
  return passages;
}

}  // namespace reel::cli
