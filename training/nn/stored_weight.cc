#include "reel/training/nn/stored_weight.h"

#include "reel/core/tensor/variable_state.h"

namespace reel::nn {

StoredWeight::StoredWeight(const StoredTensor& stored)
    : variable_(internal::variable_viewing(stored.data)), format_(stored.format) {
  internal::state_of(variable_).is_stored = true;
}

}  // namespace reel::nn
