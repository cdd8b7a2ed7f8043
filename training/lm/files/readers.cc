#include "reel/training/lm/files/readers.h"

#include "reel/core/base/files/file.h"

namespace reel::internal {

lm::Architecture architecture_named(const std::string& name) {
  using enum lm::Architecture;
  for (const lm::Architecture known : {kLlama, kQwen2, kGpt2}) {
    if (to_text(known) == name) return known;
  }
  refuse("Reel lacks the architecture ", excerpt(name), "; it has llama, qwen2 and gpt2");
}

std::pair<std::string, std::string> split_merge(const std::string& merge) {
  const std::size_t space = merge.find(' ', 1);
  if (space == std::string::npos) refuse("the merge ", excerpt(merge), " is not two tokens");
  return {merge.substr(0, space), merge.substr(space + 1)};
}

const GgufValue& GgufSettings::find(const std::string& key, bool is_array) const {
  const auto found = file_.metadata.find(prefix_ + key);
  if (found == file_.metadata.end()) refuse("it lacks the key ", prefix_, key);
  if (found->second.is_array() != is_array)
    refuse(prefix_, key,
           is_array ? " is one value, expected an array" : " is an array, expected one value");
  return found->second;
}

std::int64_t GgufSettings::integer(const std::string& key,
                                   std::optional<std::int64_t> otherwise) const {
  if (otherwise && !has(key)) return *otherwise;
  const GgufValue& value = find(key, /*is_array=*/false);
  return with_context([&] { return prefix_ + key; }, [&] { return value.integer(); });
}

double GgufSettings::real(const std::string& key, std::optional<double> otherwise) const {
  if (otherwise && !has(key)) return *otherwise;
  const GgufValue& value = find(key, /*is_array=*/false);
  return with_context([&] { return prefix_ + key; }, [&] { return value.real(); });
}

std::string GgufSettings::text(const std::string& key, const char* otherwise) const {
  if (otherwise != nullptr && !has(key)) return otherwise;
  const GgufValue& value = find(key, /*is_array=*/false);
  return with_context([&] { return prefix_ + key; }, [&] { return value.text(); });
}

void GgufSettings::for_each(
    const std::string& key,
    const std::function<void(const GgufValue&, std::int64_t)>& visit) const {
  const GgufValue& array = find(key, /*is_array=*/true);
  if (array.size() > kMostTokens)
    refuse(prefix_, key, " has ", array.size(), " elements, and may have ", kMostTokens);
  with_context([&] { return prefix_ + key; },
               [&] {
                 for (std::int64_t i = 0; i < array.size(); ++i) visit(array, i);
               });
}

const Json* JsonSettings::find(const std::string& key) const {
  const auto found = object_.find(key);
  return found != object_.end() && !found->second.is_null() ? &found->second : nullptr;
}

const Json& JsonSettings::at(const std::string& key) const {
  const Json* value = find(key);
  if (value == nullptr) refuse("it lacks \"", key, '"');
  return *value;
}

std::int64_t JsonSettings::integer(const std::string& key,
                                   std::optional<std::int64_t> otherwise) const {
  return otherwise && find(key) == nullptr ? *otherwise : as_integer(at(key), key);
}

double JsonSettings::real(const std::string& key, std::optional<double> otherwise) const {
  return otherwise && find(key) == nullptr ? *otherwise : as_real(at(key), key);
}

std::string JsonSettings::text(const std::string& key, const char* otherwise) const {
  return otherwise != nullptr && find(key) == nullptr ? otherwise : as_string(at(key), key);
}

bool JsonSettings::flag(const std::string& key, bool otherwise) const {
  return find(key) == nullptr ? otherwise : as_bool(at(key), key);
}

void JsonSettings::expect(const std::string& key, const Json& only) const {
  if (const Json* value = find(key); value != nullptr && *value != only)
    refuse('"', key, "\" is ", excerpt(*value), ", and Reel has only ", excerpt(only));
}

}  // namespace reel::internal
