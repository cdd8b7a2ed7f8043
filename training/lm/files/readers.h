#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "reel/core/base/files/json.h"
#include "reel/core/io/gguf.h"
#include "reel/training/lm/model.h"
#include "reel/training/lm/tokenizer/vocabulary.h"

// The readers behind `lm::load`. Those that are given no path leave it to their caller's errors.
namespace reel::internal {

inline constexpr std::int64_t kMostTokens = 1 << 20;
inline constexpr std::int64_t kLongestSettings = 1 << 20;  // The bytes of a "config.json".

lm::Model model_of(const Gguf& file);
Vocabulary vocabulary_of(const Gguf& file);
lm::Adapter adapter_of(const Gguf& file);

lm::Model read_model_folder(const std::filesystem::path& folder);
// From a "tokenizer.json", which does not say what ends a text.
Vocabulary vocabulary_of(const Json& tokenizer);

// Throws unless it is a family that Reel has.
lm::Architecture architecture_named(const std::string& name);

// The two tokens of a merge that is written with a space between them.
std::pair<std::string, std::string> split_merge(const std::string& merge);

// Reads single items of GGUF's metadata, with their keys in any error.
class GgufSettings {
 public:
  GgufSettings(const Gguf& file, std::string prefix) : file_(file), prefix_(std::move(prefix)) {}

  bool has(const std::string& key) const { return file_.metadata.contains(prefix_ + key); }

  // Without a value to fall back on, each throws if the key is missing.
  std::int64_t integer(const std::string& key, std::optional<std::int64_t> otherwise = {}) const;
  double real(const std::string& key, std::optional<double> otherwise = {}) const;
  std::string text(const std::string& key, const char* otherwise = nullptr) const;

  // Calls `visit(array, index)` for each element.
  void for_each(const std::string& key,
                const std::function<void(const GgufValue&, std::int64_t)>& visit) const;

 private:
  const GgufValue& find(const std::string& key, bool is_array) const;

  const Gguf& file_;
  std::string prefix_;
};

// The same for an object of JSON, in which null stands for a missing value.
class JsonSettings {
 public:
  JsonSettings(const Json& object, std::string_view role) : object_(as_object(object, role)) {}

  const Json* find(const std::string& key) const;
  const Json& at(const std::string& key) const;

  std::int64_t integer(const std::string& key, std::optional<std::int64_t> otherwise = {}) const;
  double real(const std::string& key, std::optional<double> otherwise = {}) const;
  std::string text(const std::string& key, const char* otherwise = nullptr) const;
  bool flag(const std::string& key, bool otherwise) const;

  // Throws if the key has a value other than `only`, which is the one that Reel supports.
  void expect(const std::string& key, const Json& only) const;

 private:
  const Json::object_t& object_;
};

}  // namespace reel::internal
