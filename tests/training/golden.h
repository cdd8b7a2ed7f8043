#pragma once

#include "tests/support.h"

// Reads what tests/golden/make_training.py recorded of PyTorch.
namespace reel {

using Tensors = std::vector<Tensor>;

// Those whose names start with `prefix`, without it.
TensorMap under(const TensorMap& tensors, const std::string& prefix);
TensorMap golden(const std::string& prefix);

// The names of the cases that it has under `prefix`, in order.
std::vector<std::string> golden_cases(const std::string& prefix);

// On the record's inputs, `f` must give its outputs, and its gradients for inputs and parameters.
void expect_as_recorded(const TensorMap& record, const std::function<Tensors(const Tensors&)>& f,
                        std::vector<NamedVariable> parameters, bool is_compiled);

// Over many makings, each tensor must be distributed as the record's is.
void expect_moments(const TensorMap& record, const std::function<TensorMap()>& make);

}  // namespace reel
