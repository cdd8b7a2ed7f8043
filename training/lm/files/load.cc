#include "reel/training/lm/files/load.h"

#include <algorithm>
#include <system_error>

#include "reel/core/base/files/file.h"
#include "reel/training/lm/files/readers.h"

namespace reel::lm {
namespace {

namespace fs = std::filesystem;
using namespace internal;

constexpr std::int64_t kLongestTokenizerFile = 32 << 20;

bool is_folder(const fs::path& path) {
  std::error_code absent;
  return fs::is_directory(path, absent);
}

// Calls `use` with the value of a key, if the file exists and has it.
void with_setting(const fs::path& file, std::int64_t most_bytes, const char* key, const auto& use) {
  if (std::error_code absent; !fs::exists(file, absent)) return;
  const Json json = read_json_file(file, most_bytes);
  in_file(file, [&] {
    if (const Json* value = JsonSettings(json, "the file").find(key)) use(*value);
  });
}

// The tokens that end a text are among the settings beside a "tokenizer.json". Of several, the
// tokenizer's own settings say which a text or a turn should end with, so that one comes first.
void add_stops(const fs::path& folder, Vocabulary& vocabulary) {
  const auto add = [&](std::int64_t token) {
    // A token that the vocabulary lacks can never come.
    if (token >= 0 && token < std::ssize(vocabulary.spellings)) vocabulary.stops.push_back(token);
  };
  with_setting(
      folder / "tokenizer_config.json", kLongestTokenizerFile, "eos_token", [&](const Json& end) {
        const std::string& spelling =
            as_string(end.is_object() ? member(end, "content") : end, "eos_token");
        add(std::ranges::find(vocabulary.spellings, spelling) - vocabulary.spellings.begin());
      });
  for (const char* name : {"config.json", "generation_config.json"}) {
    with_setting(folder / name, kLongestSettings, "eos_token_id", [&](const Json& given) {
      std::ranges::for_each(
          as_integers(given.is_array() ? given : Json::array({given}), "eos_token_id"), add);
    });
  }
}

Gguf load_model_file(const fs::path& path) {
  if (path.extension() == ".safetensors" || path.extension() == ".json")
    fail_file(path, "it is one file of a Hugging Face model; give its folder");
  return load_gguf(path, Device::cpu());
}

Tokenizer read_tokenizer_json(const fs::path& file) {
  const Json json = read_json_file(file, kLongestTokenizerFile);
  Vocabulary vocabulary = in_file(file, [&] { return vocabulary_of(json); });
  add_stops(file.parent_path(), vocabulary);
  return in_file(file, [&] { return Tokenizer(std::move(vocabulary)); });
}

Pretrained read_both(const fs::path& path) {
  if (is_folder(path)) return {read_model_folder(path), load_tokenizer(path)};
  const Gguf file = load_model_file(path);
  return in_file(path, [&] { return Pretrained{model_of(file), Tokenizer(vocabulary_of(file))}; });
}

}  // namespace

Pretrained load(const fs::path& path, Device device) {
  Pretrained both = read_both(path);
  if (both.tokenizer.size() > both.model.config().vocabulary) {
    fail_file(path, "its tokenizer has ", both.tokenizer.size(), " tokens, and its model only ",
              both.model.config().vocabulary);
  }
  both.model.to(device);
  return both;
}

Model load_model(const fs::path& path, Device device) {
  const auto from_gguf = [&] {
    const Gguf file = load_model_file(path);
    return in_file(path, [&] { return model_of(file); });
  };
  Model model = is_folder(path) ? read_model_folder(path) : from_gguf();
  model.to(device);
  return model;
}

Tokenizer load_tokenizer(const fs::path& path) {
  if (is_folder(path)) return read_tokenizer_json(path / "tokenizer.json");
  if (path.extension() == ".json") return read_tokenizer_json(path);
  const Gguf file = load_model_file(path);
  return in_file(path, [&] { return Tokenizer(vocabulary_of(file)); });
}

}  // namespace reel::lm
