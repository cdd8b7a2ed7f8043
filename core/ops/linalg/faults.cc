#include "reel/core/ops/linalg/faults.h"

#include <array>

#include "reel/core/dispatch/batching.h"
#include "reel/core/ops/linalg/stacks.h"

namespace reel::internal {
namespace {

constexpr std::array<std::string_view, 6> kFaultNames = {
    "solve", "solve_triangular", "cholesky", "cholesky_solve", "inv", "matrix_power"};

constexpr std::int32_t kNoMatrix = std::numeric_limits<std::int32_t>::max();

// `numbers` has that of each matrix that failed, and kNoMatrix elsewhere.
Tensor check_first(const Tensor& numbers, std::int64_t fault, const Shape& shape) {
  if (numbers.size() == 0) return full({}, true, DType::kBool, numbers.device());
  return apply(kCheckMatrices, {min(numbers)}, {fault, shape});
}

Types infer_check(const Call& call) {
  check_type(call.type(0), {DType::kI32, {}}, call.op.name, ": its input");
  const std::int64_t fault = call.attributes.integer(0);
  if (fault < 0 || fault >= std::ssize(kFaultNames))
    call.fail(ErrorKind::kInvalidArgument, "there is no fault ", fault);
  const Shape& shape = call.attributes.integers(1);
  check_stack(call.op.name, {DType::kF32, shape}, Sides::kSquare);
  if (element_count(stack_shape(shape)) > kNoMatrix)
    call.fail(ErrorKind::kShape, shape, " has too many matrices for i32 indices");
  return {{DType::kBool, {}}};
}

// The error then counts through the whole batch.
Tensors batch_check(const BatchCall& call) {
  const Shape& shape = call.attributes.integers(1);
  const Tensor first = call.batch(0);
  const Tensor earlier =
      arange(call.level.size, DType::kI32, first.device()) * element_count(stack_shape(shape));
  return {check_first(where(first == kNoMatrix, first, first + earlier), call.attributes.integer(0),
                      call.batched(shape))};
}

}  // namespace

REEL_EARLY const Op kCheckMatrices({
    .name = "check_matrices",
    .attributes = {{"fault", AttributeSpec::kInteger}, {"shape", AttributeSpec::kIntegers}},
    .infer = infer_check,
    .batch = batch_check,
    .can_fail = true,
});

std::string_view name_of(MatrixFault fault) { return kFaultNames[static_cast<std::size_t>(fault)]; }

void fail_matrix(std::int64_t fault, const Shape& shape, std::int64_t matrix) {
  const Shape batch = stack_shape(shape);
  std::string which = "the matrix";
  if (batch.size() == 1) which = to_text("matrix ", matrix, " of the batch");
  if (batch.size() > 1) which = to_text("matrix ", unravel_index(matrix, batch), " of the batch");
  const auto kind = static_cast<MatrixFault>(fault);
  fail(ErrorKind::kSingular, name_of(kind), ": ", which, " of shape ", shape,
       kind == MatrixFault::kInCholesky ? " is not positive definite" : " is singular");
}

// The result is chosen by the check, so that neither it nor its gradient can be had without that.
Tensor unless_failed(MatrixFault fault, const Tensor& result, const Tensor& a, const Tensor& failed,
                     Tensor* status) {
  if (status != nullptr) {
    *status = failed;
    return where(per_matrix(failed), kNan, result);
  }
  const Tensor numbers = where(flatten(expand_dims(failed, 0)),
                               arange(failed.size(), DType::kI32, a.device()), kNoMatrix);
  return where(check_first(numbers, static_cast<std::int64_t>(fault), a.shape()), result, kNan);
}

}  // namespace reel::internal
