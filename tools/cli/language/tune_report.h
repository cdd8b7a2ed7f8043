#pragma once

#include <string>

#include "reel/tools/cli/language/corpus.h"
#include "reel/tools/cli/report/settings.h"

namespace reel::cli {

// A finished run of `reel tune`.
struct TuneReport {
  const TuneFlags& flags;
  const Corpora& corpora;
  const lm::Model& model;
  const Settings& settings;
  const FitResult& result;
  double perplexity_before;
};

// One page, with no scripts, that loads nothing.
std::string report_html(const TuneReport& report);

// Such as "training on 90 examples with 23040 tokens to predict, testing on 10 held out with 2560".
std::string describe_corpora(const TextFlags& flags, const Corpora& corpora);

}  // namespace reel::cli
