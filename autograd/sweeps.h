#pragma once

#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "reel/autograd/path.h"
#include "reel/core/ir/flow.h"

// Reverse and forward mode. An undefined derivative, given or returned, is zero. Derivatives have
// history of their own if grad mode is on and they may depend on something other than the targets.
namespace reel::internal {

// Carries `seeds`, the gradients of the path's outputs, back to its targets.
void sweep_back(Path& path, std::span<const Tensor> outputs, std::span<const Tensor> seeds);

// The gradients of the marked tensors, from those of the outputs.
Tensors pull_back(std::span<const Tensor> marked, std::span<const Tensor> outputs,
                  std::span<const Tensor> seeds);

// The tangents of the outputs, from those of the marked tensors.
Tensors push_forward(std::span<const Tensor> marked, std::span<const Tensor> outputs,
                     std::span<const Tensor> tangents);

// The gradients of an entry's inputs, from those of its results. Only the `wanted` ones need be
// made.
Tensors input_gradients(const Entry& entry, const Mask& wanted, std::span<const Tensor> incoming);

// An entry's op in its simpler form, on marked copies of the `wanted` inputs.
struct Decomposition {
  Decomposition(const Entry& entry, const Mask& wanted);
  // The same for any function of tensors.
  Decomposition(absl::FunctionRef<Tensors(std::span<const Tensor>)> f,
                std::span<const Tensor> inputs, const Mask& wanted);

  Tensors marked;  // Undefined for the other inputs.
  Tensors results;
};

// The transpose of `map`, applied to `seeds`. The map is linear, and takes tensors of the types of
// `like`. This makes either mode's rule from the other's. Throws, in the name of `name`, if the
// map is not linear, or is not made of ops that have derivatives.
Tensors transpose_map(std::string_view name,
                      absl::FunctionRef<Tensors(std::span<const Tensor>)> map,
                      std::span<const Tensor> like, std::span<const Tensor> seeds);

// The gradient of `loss` by itself. Throws, in the name of `caller`, unless it is one real number.
Tensor loss_seed(std::string_view caller, const Tensor& loss);

// The derivative, or if it is undefined, zeros of the type of `like`.
Tensor or_zeros(const Tensor& derivative, const Tensor& like);

}  // namespace reel::internal
