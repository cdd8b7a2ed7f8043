#pragma once

#include "reel/tools/cli/common/flags.h"

namespace reel::cli {

// `reel predict`: a prediction for each row of the data, in its order.
void predict(const PredictFlags& flags);

}  // namespace reel::cli
