#include "reel/graph/fused/adamw.h"

#include "reel/core/dispatch/apply.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"

namespace reel::internal {
namespace {

using In = AdamWInput;

Types infer_adamw(const Call& call) {
  const TensorType weight{call.common_dtype(In::kWeight, In::kStep), call.shape(In::kWeight)};
  call.expect_shape(In::kMean, "first moment", weight.shape);
  call.expect_shape(In::kSquare, "second moment", weight.shape);
  const auto expect_one = [&](std::size_t i, const char* role, DType dtype) {
    if (call.type(i) == TensorType{dtype, {}}) return;
    call.fail(ErrorKind::kInvalidArgument, role, " is ", call.type(i), ", expected ", dtype, "[]");
  };
  expect_one(In::kStep, "the step", DType::kI32);
  expect_one(In::kEnabled, "the condition", DType::kBool);
  if (const DType dtype = call.common_dtype(In::kLearningRate); dtype != weight.dtype) {
    call.fail(ErrorKind::kDTypeMismatch, "the weight is ", weight.dtype, ", but its gradient ",
              dtype);
  }
  for (std::size_t i = In::kLearningRate; i < In::kGradient; ++i)
    call.expect_shape(i, "setting", {});
  if (call.inputs.size() > In::kRow) {
    if (weight.shape.size() != 2) call.fail(ErrorKind::kShape, weight.shape, " is not a matrix");
    call.expect_shape(In::kColumn, "column", {weight.shape[0], 1});
    call.expect_shape(In::kRow, "row", {1, weight.shape[1]});
  } else {
    call.expect_shape(In::kGradient, "gradient", weight.shape);
  }
  return {weight, weight, weight, call.type(In::kStep)};
}

// The two parts of a complex weight are updated as two weights, with the same real settings.
Tensors update_parts(const Attributes& attributes, std::span<const Tensor> in) {
  const auto update = [&](Tensor (*part)(const Tensor&)) {
    Tensors parts;
    for (std::size_t i = 0; i < in.size(); ++i)
      parts.push_back(i < In::kStep || i >= In::kGradient ? part(in[i]) : real(in[i]));
    return apply_all(kAdamW, parts, attributes);
  };
  Tensors results = update(real);
  const Tensors imaginary = update(imag);
  for (std::size_t i = 0; i < In::kStep; ++i) results[i] = make_complex(results[i], imaginary[i]);
  return results;
}

Tensors adamw_formula(const Attributes& attributes, std::span<const Tensor> in) {
  if (is_complex(in[In::kWeight].dtype())) return update_parts(attributes, in);
  const bool is_coupled = attributes.flag(0);
  const Tensor& decay = in[In::kWeightDecay];
  Tensor gradient = in.size() > In::kRow ? in[In::kColumn] * in[In::kRow] : in[In::kGradient];
  if (is_coupled) gradient += chain(decay, in[In::kWeight]);
  const Tensor& rate = in[In::kLearningRate];
  const Tensor& beta1 = in[In::kBeta1];
  const Tensor& beta2 = in[In::kBeta2];
  const Tensor step = in[In::kStep] + 1;
  const Tensor time = cast(step, gradient.dtype());

  const Tensor mean = beta1 * in[In::kMean] + (1 - beta1) * gradient;
  const Tensor mean_square = beta2 * in[In::kSquare] + (1 - beta2) * square(gradient);
  const Tensor scale = sqrt(mean_square / (1 - pow(beta2, time))) + in[In::kEpsilon];
  const Tensor start = is_coupled ? in[In::kWeight] : in[In::kWeight] * (1 - rate * decay);
  Tensors results = {start - rate / (1 - pow(beta1, time)) * mean / scale, mean, mean_square, step};
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i] = where(in[In::kEnabled], results[i], in[i]);
  return results;
}

OpSpec adamw(std::string_view name, int arity) {
  return {.name = name,
          .arity = arity,
          .attributes = {{"coupled", AttributeSpec::kFlag}},
          .domain = Domain::kFloats,
          .infer = infer_adamw,
          .decompose = adamw_formula,
          .decomposes_complex = true,
          .is_plan_only = arity > In::kRow,
          .updates_in_place = true};
}

}  // namespace

REEL_EARLY const Op kAdamW(adamw("adamw", In::kGradient + 1));
REEL_EARLY const Op kAdamWOuter(adamw("adamw_outer", In::kRow + 1));

}  // namespace reel::internal
