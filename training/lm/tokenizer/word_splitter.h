#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <absl/functional/function_ref.h>

struct pcre2_real_code_8;

namespace reel::internal {

// Cuts text into the words within which tokens merge.
class WordSplitter {
 public:
  using Visit = absl::FunctionRef<void(std::string_view word)>;

  // Each pattern cuts what the one before it left, into its matches and what lies between them.
  explicit WordSplitter(std::span<const std::string_view> patterns);

  // A byte that is not UTF-8 is a word of its own.
  void split(std::string_view text, Visit visit) const;

 private:
  std::vector<std::shared_ptr<pcre2_real_code_8>> patterns_;
};

}  // namespace reel::internal
