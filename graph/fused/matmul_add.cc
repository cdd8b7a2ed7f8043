#include "reel/graph/fused/matmul_add.h"

#include "reel/core/ir/primitives.h"
#include "reel/core/ops.h"

namespace reel::internal {

bool is_row_addend(const Shape& addend, const Shape& result) {
  return !addend.empty() && addend.back() == result.back() && broadcasts_to(addend, result);
}

REEL_EARLY const Op kMatmulAdd({
    .name = "matmul_add",
    .arity = 3,
    .attributes = {{"transpose_a", AttributeSpec::kFlag}, {"transpose_b", AttributeSpec::kFlag}},
    .domain = Domain::kNumbers,
    .infer =
        [](const Call& call) {
          Types results = kMatmul.infer(call);
          check_same_dtype(call.op.name, results[0].dtype, call.dtype(2));
          if (!is_row_addend(call.shape(2), results[0].shape)) {
            call.fail(ErrorKind::kNotBroadcastable, "cannot add rows of shape ", call.shape(2),
                      " to ", results[0].shape);
          }
          return results;
        },
    .decompose = [](const Attributes& flags, std::span<const Tensor> in) -> Tensors {
      return {product(in[0], flags.flag(0), in[1], flags.flag(1)) + in[2]};
    },
    .terms = [](const Call& call) { return kMatmul.terms(call); },
    .is_plan_only = true,
});

}  // namespace reel::internal
