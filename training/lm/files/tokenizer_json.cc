// A vocabulary from Hugging Face's "tokenizer.json".

#include <algorithm>
#include <array>

#include "reel/core/base/files/file.h"
#include "reel/training/lm/files/readers.h"

namespace reel::internal {
namespace {

constexpr std::size_t kMostPatterns = 4;
constexpr std::size_t kMostAroundText = 16;

class TokenizerJson {
 public:
  explicit TokenizerJson(const Json& json) : file_(json, "the file") {}

  Vocabulary read() && {
    for_each_step("normalizer", "normalizers", &TokenizerJson::read_normalizer);
    for_each_step("pre_tokenizer", "pretokenizers", &TokenizerJson::read_pre_tokenizer);
    for_each_step("post_processor", "processors", &TokenizerJson::read_post_processor);
    if (vocabulary_.is_byte_level == marks_spaces_)
      refuse("it is neither byte-level BPE nor SentencePiece's, which are all that Reel has");
    if (vocabulary_.patterns.size() > kMostPatterns)
      refuse("it splits text in over ", kMostPatterns, " steps");
    read_model({file_.at("model"), "the model"});
    if (const Json* added = file_.find("added_tokens")) {
      for (const Json& token : as_array(*added, "added_tokens"))
        read_added({token, "an added token"});
    }
    return std::move(vocabulary_);
  }

 private:
  // Returns whether Reel has that type of step.
  using ReadStep = bool (TokenizerJson::*)(const std::string& type, const JsonSettings& step);

  void for_each_step(const char* stage, const char* list, ReadStep read_step,
                     const Json* json = nullptr) {
    if (json == nullptr) json = file_.find(stage);
    if (json == nullptr) return;
    const JsonSettings step(*json, stage);
    const std::string type = with_context([&] { return stage; }, [&] { return step.text("type"); });
    if (type == "Sequence") {
      for (const Json& each : as_array(step.at(list), list))
        for_each_step(stage, list, read_step, &each);
    } else if (!with_context([&] { return stage; },
                             [&] { return (this->*read_step)(type, step); })) {
      refuse("Reel lacks the ", stage, ' ', excerpt(type));
    }
  }

  bool read_normalizer(const std::string& type, const JsonSettings& step) {
    if (type == "NFC") return vocabulary_.composes_characters = true;
    if (type == "Prepend") {
      step.expect("prepend", kSpaceMark);
      vocabulary_.prefix = SpacePrefix::kEachPart;
      return true;
    }
    if (type != "Replace") return false;
    step.expect("pattern", Json::object({{"String", " "}}));
    step.expect("content", kSpaceMark);
    return marks_spaces_ = true;
  }

  bool read_pre_tokenizer(const std::string& type, const JsonSettings& step) {
    if (vocabulary_.is_byte_level) refuse("Reel has no step after ByteLevel");
    if (type == "Metaspace") {
      read_metaspace(step);
    } else if (type == "Digits") {
      step.expect("individual_digits", true);
      vocabulary_.patterns.push_back(kEachDigit);
    } else if (type == "Split") {
      read_split(step);
    } else if (type == "ByteLevel") {
      if (!vocabulary_.patterns.empty()) step.expect("add_prefix_space", false);
      if (step.flag("add_prefix_space", false))
        vocabulary_.prefix = SpacePrefix::kEachPartIfLacking;
      if (step.flag("use_regex", true)) vocabulary_.patterns.push_back(kGpt2Words);
      vocabulary_.is_byte_level = true;
    } else {
      return false;
    }
    return true;
  }

  void read_metaspace(const JsonSettings& step) {
    step.expect("replacement", kSpaceMark);
    marks_spaces_ = true;
    if (step.flag("split", true)) vocabulary_.patterns.push_back(kWordsFromSpaces);
    const std::string scheme =
        step.text("prepend_scheme", step.flag("add_prefix_space", true) ? "always" : "never");
    if (scheme == "never") return;
    if (scheme != "first") step.expect("prepend_scheme", "always");
    vocabulary_.prefix =
        scheme == "first" ? SpacePrefix::kFirstPartIfLacking : SpacePrefix::kEachPartIfLacking;
  }

  void read_split(const JsonSettings& step) {
    constexpr std::array kKnown = {kGpt2Words, kLlama3Words, kQwen2Words, kEachDigit};
    step.expect("behavior", "Isolated");
    step.expect("invert", false);
    const std::string pattern = JsonSettings(step.at("pattern"), "the pattern").text("Regex");
    const auto* known = std::ranges::find(kKnown, pattern);
    if (known == kKnown.end())
      refuse("Reel splits by the patterns of GPT-2, Llama 3 and Qwen2, and not by ",
             excerpt(pattern));
    vocabulary_.patterns.push_back(*known);
  }

  bool read_post_processor(const std::string& type, const JsonSettings& step) {
    if (type != "TemplateProcessing") return type == "ByteLevel";
    std::vector<std::int64_t>* side = &vocabulary_.before_text;
    for (const Json& piece : as_array(step.at("single"), "the template")) {
      if (const Json* special =
              JsonSettings(piece, "a piece of the template").find("SpecialToken")) {
        const std::string& name = as_string(member(*special, "id"), "a token's name");
        for (const std::int64_t token :
             as_integers(member(member(step.at("special_tokens"), name.c_str()), "ids"), "ids")) {
          if (side->size() == kMostAroundText)
            refuse("it puts over ", kMostAroundText, " tokens beside a text");
          side->push_back(token);
        }
      } else {
        side = &vocabulary_.after_text;
      }
    }
    return true;
  }

  void read_model(const JsonSettings& model) {
    model.expect("type", "BPE");
    model.expect("dropout", 0);
    model.expect("continuing_subword_prefix", "");
    model.expect("end_of_word_suffix", "");
    vocabulary_.keeps_whole_words = model.flag("ignore_merges", false);
    const bool has_bytes = model.flag("byte_fallback", false) && !vocabulary_.is_byte_level;
    const Json::object_t& tokens = as_object(model.at("vocab"), "the vocabulary");
    for (const auto& [spelling, number] : tokens) {
      const bool is_byte = has_bytes && spelling.size() == 6 && spelling.starts_with("<0x") &&
                           spelling.ends_with('>');
      const std::size_t token = place_of(as_integer(number, "a token's number"));
      if (vocabulary_.kinds[token] != TokenKind::kUnused)
        refuse("two tokens have the number ", token);
      vocabulary_.spellings[token] = spelling;
      vocabulary_.kinds[token] = is_byte ? TokenKind::kByte : TokenKind::kOrdinary;
    }
    if (const auto unknown = tokens.find(model.text("unk_token", "")); unknown != tokens.end())
      vocabulary_.unknown = as_integer(unknown->second, "a token's number");
    for (const Json& merge : as_array(model.at("merges"), "the merges")) {
      const bool is_pair = merge.is_array() && merge.size() == 2;
      vocabulary_.merges.push_back(
          is_pair ? std::pair(as_string(merge[0], "a token"), as_string(merge[1], "a token"))
                  : split_merge(as_string(merge, "a merge")));
    }
  }

  void read_added(const JsonSettings& added) {
    with_context([&] { return "the added token " + excerpt(added.at("content")); },
                 [&] {
                   for (const char* option : {"single_word", "lstrip", "rstrip"})
                     added.expect(option, false);
                 });
    const std::size_t token = place_of(added.integer("id"));
    vocabulary_.spellings[token] = added.text("content");
    vocabulary_.kinds[token] =
        added.flag("special", false) ? TokenKind::kSpecial : TokenKind::kAdded;
  }

  // Makes room for a token.
  std::size_t place_of(std::int64_t token) {
    if (token < 0 || token >= kMostTokens)
      refuse("a token has the number ", token, ", expected 0 to ", kMostTokens - 1);
    if (token >= std::ssize(vocabulary_.kinds)) {
      vocabulary_.spellings.resize(token + 1);
      vocabulary_.kinds.resize(token + 1, TokenKind::kUnused);
    }
    return token;
  }

  JsonSettings file_;
  Vocabulary vocabulary_;
  bool marks_spaces_ = false;
};

}  // namespace

Vocabulary vocabulary_of(const Json& tokenizer) { return TokenizerJson(tokenizer).read(); }

}  // namespace reel::internal
