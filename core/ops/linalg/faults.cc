#include "reel/core/ops/linalg/faults.h"

#include <array>

#include "reel/core/dispatch/batching.h"
#include "reel/core/ops/linalg/stacks.h"

namespace reel::internal {
namespace {

constexpr std::array<std::string_view, 6> kFaultNames = {
    "solve", "solve_triangular", "cholesky", "cholesky_solve", "inv", "matrix_power"};

Types infer_check(const Call& call) {
  check_same_dtype(call.op.name, call.dtype(0), DType::kBool);
  const std::int64_t fault = call.attributes.integer(0);
  if (fault < 0 || fault >= std::ssize(kFaultNames))
    call.fail(ErrorKind::kInvalidArgument, "there is no fault ", fault);
  return {{DType::kBool, {}}};
}

}  // namespace

REEL_EARLY const Op kCheckMatrices({
    .name = "check_matrices",
    .attributes = {{"fault", AttributeSpec::kInteger}, {"side", AttributeSpec::kInteger}},
    .infer = infer_check,
    .batch = batch_leading_axes,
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
Tensor unless_failed(MatrixFault fault, const Tensor& result, const Tensor& failed,
                     Tensor* status) {
  if (status != nullptr) {
    *status = failed;
    return where(per_matrix(failed), kNan, result);
  }
  const Attributes attributes = {static_cast<std::int64_t>(fault), result.size(-2)};
  return where(apply(kCheckMatrices, {failed}, attributes), result, kNan);
}

}  // namespace reel::internal
