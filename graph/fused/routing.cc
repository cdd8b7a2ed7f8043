#include "reel/graph/fused/routing.h"

#include "reel/autograd/rules/derivative.h"
#include "reel/core/dispatch/apply.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"

namespace reel::internal {
namespace {

constexpr std::int64_t kMostMatrices = 1 << 16;

// Checks the rows and their route, and returns the dtype of all the other inputs.
DType check_routed(const Call& call) {
  if (call.inputs.size() < 3) call.fail(ErrorKind::kInvalidArgument, "there is no matrix");
  for (const std::size_t i : {0, 2}) {
    if (call.shape(i).size() != 2) call.fail(ErrorKind::kShape, call.shape(i), " is not a matrix");
  }
  check_same_dtype(call.op.name, call.dtype(1), DType::kI32);
  call.expect_shape(1, "route", {call.shape(0)[0]});
  check_same_dtype(call.op.name, call.dtype(0), call.common_dtype(2));
  return call.dtype(0);
}

Tensor only_rows_of(std::int64_t number, const Tensor& route, const Tensor& x) {
  return where(expand_dims(route, 1) == number, x, 0);
}

Tensors pull_back_routed(const Entry& e, const Mask& wanted, std::span<const Tensor> d) {
  const Tensor& x = e.input(0);
  const bool flip = e.attributes().flag(0);
  Tensors inputs(e.inputs().begin(), e.inputs().end());
  inputs[0] = d[0];
  Tensors gradients(2);
  if (wanted[0]) gradients[0] = apply_all(kRoutedMatmul, inputs, {!flip})[0];
  const Tensors of_matrices =
      apply_all(kRoutedOuter, Tensors{flip ? d[0] : x, e.input(1), flip ? x : d[0]},
                {std::int64_t{std::ssize(inputs) - 2}});
  gradients.append(of_matrices.begin(), of_matrices.end());
  return gradients;
}

REEL_AT_START void register_routing_rule() {
  register_rules([](DerivativeTable& table) { table[kRoutedMatmul].pull_back = pull_back_routed; });
}

}  // namespace

REEL_EARLY const Op kRoutedMatmul({
    .name = "routed_matmul",
    .arity = OpSpec::kVariadic,
    .attributes = {{"transpose_b", AttributeSpec::kFlag}},
    .domain = Domain::kFloats,
    .infer = [](const Call& call) -> Types {
      const DType dtype = check_routed(call);
      const std::int64_t inner = call.attributes.flag(0) ? 1 : 0;
      const Shape matrix = with_extent(call.shape(2), inner, call.shape(0)[1]);
      for (std::size_t i = 2; i < call.inputs.size(); ++i) call.expect_shape(i, "matrix", matrix);
      return {{dtype, {call.shape(0)[0], matrix[1 - inner]}}};
    },
    .decompose = [](const Attributes& attributes, std::span<const Tensor> in) -> Tensors {
      Tensor total;
      for (std::int64_t i = 0; i + 2 < std::ssize(in); ++i) {
        const Tensor part =
            only_rows_of(i, in[1], product(in[0], false, in[i + 2], attributes.flag(0)));
        total = i == 0 ? part : total + part;
      }
      return {total};
    },
    .terms =
        [](const Call& call) {
          return static_cast<double>(call.shape(0)[0]) * static_cast<double>(call.type(2).count());
        },
});

REEL_EARLY const Op kRoutedOuter({
    .name = "routed_outer",
    .arity = 3,
    .attributes = {{"count", AttributeSpec::kInteger}},
    .domain = Domain::kFloats,
    .infer =
        [](const Call& call) {
          const DType dtype = check_routed(call);
          call.expect_shape(2, "second factor", {call.shape(0)[0], call.shape(2)[1]});
          const std::int64_t count = call.attributes.integer(0);
          if (count < 1 || count > kMostMatrices)
            call.fail(ErrorKind::kInvalidArgument, "cannot make ", count, " matrices");
          return Types(count, {dtype, {call.shape(0)[1], call.shape(2)[1]}});
        },
    .decompose =
        [](const Attributes& attributes, std::span<const Tensor> in) {
          Tensors sums;
          for (std::int64_t i = 0; i < attributes.integer(0); ++i) {
            sums.push_back(
                product(only_rows_of(i, in[1], in[0]), true, only_rows_of(i, in[1], in[2]), false));
          }
          return sums;
        },
    .terms =
        [](const Call& call) {
          return static_cast<double>(call.type(0).count()) * static_cast<double>(call.shape(2)[1]);
        },
});

}  // namespace reel::internal
