#include <unistd.h>

#include <iostream>

#include <absl/strings/str_format.h>

#include "reel/core/base/files/file.h"
#include "reel/lm.h"
#include "reel/tools/cli/common/devices.h"
#include "reel/tools/cli/common/printable.h"
#include "reel/tools/cli/language/commands.h"
#include "reel/tools/cli/run_folder/run_folder.h"

namespace reel::cli {
namespace {

lm::Model adapted(const lm::Model& model, std::filesystem::path path) {
  if (path.empty()) return model;
  if (std::filesystem::is_directory(path)) path /= kAdapterFile;
  const lm::Adapter adapter = lm::load_adapter(path);
  return internal::in_file(path, [&] { return model.with_adapter(adapter); });
}

// A model from a stranger must not be able to drive a terminal.
std::string for_terminal(std::string_view text) {
  std::string shown;
  for (const char c : text)
    shown += c == '\n' || c == '\t' ? std::string(1, c) : printable({&c, 1});
  return shown;
}

std::string speed_of(const lm::Generation& made) {
  std::string text = absl::StrFormat(
      "read %d tokens at %.0f tokens/s, generated %d", made.prompt_tokens,
      static_cast<double>(made.prompt_tokens) / made.prompt_seconds, made.tokens.size());
  // The first token comes with the prompt.
  if (made.tokens.size() > 1)
    absl::StrAppendFormat(&text, " at %.1f tokens/s",
                          static_cast<double>(made.tokens.size() - 1) / made.seconds);
  return text + (made.reason == lm::StopReason::kContextFull
                     ? ", and stopped because the model's context is full"
                     : "");
}

}  // namespace

void generate(const GenerateFlags& flags) {
  const auto [base, tokenizer] = lm::load(flags.model, start_machine(flags.machine));
  if (flags.temperature == 0 &&
      (flags.top_k > 0 || flags.top_p < 1 || flags.min_p > 0 || flags.seed != 0))
    std::cerr << "without --temperature the likeliest token is taken, whatever --top-k, --top-p, "
                 "--min-p and --seed say\n";
  const bool is_terminal = isatty(STDOUT_FILENO) != 0;
  const auto show = [&](std::string_view text) {
    return static_cast<bool>(std::cout << (is_terminal ? for_terminal(text) : text) << std::flush);
  };
  const lm::Generation made =
      lm::generate(adapted(base, flags.adapter), tokenizer, flags.prompt,
                   {.max_tokens = flags.tokens,
                    .sampling = {.repetition_penalty = flags.repetition_penalty,
                                 .temperature = flags.temperature,
                                 .top_k = flags.top_k,
                                 .top_p = flags.top_p,
                                 .min_p = flags.min_p,
                                 .seed = flags.seed},
                    .parse_special = flags.special,
                    .on_text = show});
  show("\n");
  std::cerr << speed_of(made) << '\n';
  if (const std::int64_t context = base.config().context;
      made.prompt_tokens + std::ssize(made.tokens) > context + 1)
    std::cerr << "the text went past the " << context << " tokens that the model was trained on\n";
}

}  // namespace reel::cli
