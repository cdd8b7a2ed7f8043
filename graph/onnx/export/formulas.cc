#include "reel/graph/onnx/export/formulas.h"

#include <algorithm>

#include "reel/core/ir/primitives.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/core/ops/control/control.h"
#include "reel/core/ops/control/operands.h"
#include "reel/core/tensor/visit_dtype.h"
#include "reel/graph/onnx/export/replacing.h"
#include "reel/graph/onnx/export/translations.h"

namespace reel::internal::onnx {
namespace {

using In = std::span<const Tensor>;
using Formula = decltype(OpSpec::decompose);

Tensor steps(std::int64_t count, std::int64_t step, const Tensor& like) {
  return arange(count, DType::kI64, like.device()) * step;
}

// For each place in each window, its position along the axis.
Tensor window_positions(const Attributes& a, std::int64_t size, std::int64_t count,
                        const Tensor& like) {
  return expand_dims(steps(size, a.integer(3), like), 1) + steps(count, a.integer(2), like);
}

Tensor among_zeros(const Tensor& x, const Tensor& positions, std::int64_t axis,
                   std::int64_t extent) {
  return scatter_add(filled("save_onnx", with_extent(x.shape(), axis, extent), 0, x), positions, x,
                     axis);
}

Tensors windows_formula(const Attributes& a, In in) {
  const std::int64_t axis = a.integer(0);
  const Shape shape = kWindows.result_types(a, TypeRefs{&type_of(in[0])})[0].shape;
  return {take(in[0], window_positions(a, shape[axis], shape[axis + 1], in[0]), axis)};
}

Tensors overlap_add_formula(const Attributes& a, In in) {
  const std::int64_t axis = a.integer(0);
  const Tensor positions = window_positions(a, in[0].size(axis), in[0].size(axis + 1), in[0]);
  return {among_zeros(flatten(in[0], axis, axis + 1), flatten(positions), axis, a.integer(1))};
}

Tensors unslice_formula(const Attributes& a, In in) {
  const Tensor positions =
      slice(steps(a.integer(4), 1, in[0]), 0, a.integer(1), a.integer(2), a.integer(3));
  return {among_zeros(in[0], positions, a.integer(0), a.integer(4))};
}

// The op's decomposition has more ops for a longer axis, and so cannot serve a named dimension.
Tensors cumprod_formula(const Attributes& /*a*/, In in) {
  const Tensor factors = moveaxis(in[0], -1, 0);
  const auto turn = [](In product, In factor) { return Tensors(2, product[0] * factor[0]); };
  const Tensor first =
      filled("save_onnx", sub_shape(factors.shape(), 1, factors.rank()), 1, factors);
  return {moveaxis(scan_tensors("save_onnx", turn, {&first, 1}, {&factors, 1}, factors.size(0))[1],
                   0, -1)};
}

// These two keep their digits near 0, since the quotient cancels the rounding of `u`.
Tensors log1p_formula(const Attributes& /*a*/, In in) {
  const Tensor u = 1 + in[0];
  return {where((u == 1) | (u == kInfinity), in[0], log(u) * (in[0] / (u - 1)))};
}

Tensors expm1_formula(const Attributes& /*a*/, In in) {
  const Tensor u = exp(in[0]);
  return {where(u == 1, in[0], where(abs(in[0]) < 1, (u - 1) * (in[0] / log(u)), u - 1))};
}

Tensors hypot_formula(const Attributes& /*a*/, In in) {
  const Tensor larger = maximum(abs(in[0]), abs(in[1]));
  const Tensor ratio = minimum(abs(in[0]), abs(in[1])) / larger;
  return {where(isinf(in[0]) | isinf(in[1]), kInfinity,
                where(larger == 0, 0, larger * sqrt(1 + square(ratio))))};
}

// By squaring, a bit of the exponent at a time. ONNX Runtime's Pow goes through f64, and so neither
// wraps nor keeps the last digits of an i64.
Tensors integer_power_formula(const Attributes& /*a*/, In in) {
  const Tensor& exponent = in[1];
  const auto highest = static_cast<std::uint64_t>(integer_range(exponent.dtype()).second);
  Tensor factor = in[0];
  Tensor power = where((exponent < 0) & (abs(factor) != 1), 0, ones_like(factor));
  for (std::uint64_t bit = 1; bit <= highest; bit *= 2, factor = square(factor))
    power = power * where((exponent & bit) == 0, 1, factor);
  return {power};
}

// The lookup is there to fail for a label that is out of range, as a negative one is made to be.
Tensors one_hot_formula(const Attributes& a, In in) {
  const Tensor classes = steps(a.integer(0), 1, in[0]);
  const Tensor labels = cast(in[0], DType::kI64);
  return {expand_dims(take(classes, where(labels < 0, a.integer(0), labels)), -1) == classes};
}

// The upper 32 bits decide, and among the elements that tie there, the lower 32.
template <const Op& kReduce>
Tensors extreme_by_words(const Attributes& a, In in) {
  constexpr std::int64_t kWord = std::int64_t{1} << 32;
  const auto reduce = [&](const Tensor& word) {
    return cast(apply(kReduce, {cast(word, DType::kI32)}, {a.integers(0), true}), DType::kI64);
  };
  const Tensor lower = in[0] & (kWord - 1);
  const Tensor upper = (in[0] - lower) / kWord;
  const Tensor best = reduce(upper);
  const Tensor contenders = where(upper == best, lower, &kReduce == &kMax ? 0 : kWord - 1);
  const Tensor kept = best * kWord + (reduce(contenders - kWord / 2) + kWord / 2);
  return {a.flag(1) ? kept : squeeze(kept, a.integers(0))};
}

// ONNX Runtime 1.24's operators for these compare the lower 32 bits of an i64 as if they had a
// sign.
Formula formula_of_i64(const Op& op) {
  if (&op == &kMax) return extreme_by_words<kMax>;
  if (&op == &kMin) return extreme_by_words<kMin>;
  if (&op == &kMaximum)
    return [](const Attributes&, In in) -> Tensors { return {where(in[0] < in[1], in[1], in[0])}; };
  if (&op == &kMinimum)
    return [](const Attributes&, In in) -> Tensors { return {where(in[0] < in[1], in[0], in[1])}; };
  if (&op != &kSign) return nullptr;
  return [](const Attributes&, In in) -> Tensors {
    return {where(in[0] < 0, -1, cast(in[0] != 0, DType::kI64))};
  };
}

Formula formula_for(const Op& op, const Attributes& attributes, DType dtype) {
  // ONNX Runtime has these for f32 alone, and no Scan of no turns.
  if ((&op == &kRecurrence || &op == &kAvgPool) && dtype != DType::kF32) return op.decompose;
  if (&op == &kScan && Loop(op, attributes).turns == 0) return op.decompose;
  if (const Formula own = dtype == DType::kI64 ? formula_of_i64(op) : nullptr) return own;
  if (&op == &kWindows) return windows_formula;
  if (&op == &kOverlapAdd) return overlap_add_formula;
  if (&op == &kUnslice) return unslice_formula;
  if (&op == &kCumprod) return cumprod_formula;
  if (&op == &kLog1p) return log1p_formula;
  if (&op == &kExpm1) return expm1_formula;
  if (&op == &kHypot) return hypot_formula;
  if (&op == &kChain)
    return
        [](const Attributes&, In in) -> Tensors { return {where(in[0] == 0, 0, in[0] * in[1])}; };
  if (&op == &kOneHot) return one_hot_formula;
  if (&op == &kPow && is_integer(dtype)) return integer_power_formula;
  if (&op == &kRelu && is_integer(dtype))
    return [](const Attributes&, In in) -> Tensors { return {maximum(in[0], 0)}; };
  if (&op == &kRemainder && is_integer(dtype))
    return [](const Attributes&, In in) -> Tensors {
      return {where(in[1] == 0, 0, in[0] - in[0] / in[1] * in[1])};
    };
  // Layer norm is among these, since ONNX defines its own by a variance that cancels.
  return find_translation(op) == nullptr && !op.stays_whole ? op.decompose : nullptr;
}

// ONNX has little arithmetic on bools, and its runtimes little on narrow or unsigned integers.
DType computed_in(const Op& op, DType dtype) {
  if (find_translation(op) == nullptr) return dtype;
  if (op.takes_any_dtype() || &op == &kBitwiseAnd || dtype > DType::kU32) return dtype;
  return dtype == DType::kU32 ? DType::kI64 : DType::kI32;
}

// Which input has the dtype that the op works on.
std::size_t chief_input(const Op& op) { return &op == &kWhere ? 1 : 0; }

Tensors apply_or_replace(const Op& op, In inputs, const Attributes& attributes, Device device) {
  if (inputs.empty()) return apply_all(op, inputs, attributes, device);
  if (needs_other_dtypes(op, inputs)) return apply_simpler(op, inputs, attributes);
  const DType dtype = inputs[chief_input(op)].dtype();
  if (const Formula formula = formula_for(op, attributes, dtype))
    return formula(attributes, inputs);
  if (computed_in(op, dtype) == dtype) return apply_all(op, inputs, attributes);

  Tensors wide(inputs.begin(), inputs.end());
  TypeRefs types;
  for (const Tensor& input : inputs) types.push_back(&type_of(input));
  for (std::size_t i = chief_input(op); i < wide.size(); ++i) {
    if (wide[i].dtype() == dtype) wide[i] = cast(wide[i], computed_in(op, dtype));
  }
  return {cast(apply_all(op, wide, attributes)[0], op.result_types(attributes, types)[0].dtype)};
}

bool needs_replacing(const Function& owner, const Node& node) {
  if (node.inputs.empty()) return false;
  const DType dtype = owner.type(node.inputs[chief_input(*node.op)]).dtype;
  return Call{*node.op, node.attributes, owner.types_of(node.inputs)}.needs_other_dtypes() ||
         formula_for(*node.op, node.attributes, dtype) != nullptr ||
         computed_in(*node.op, dtype) != dtype;
}

}  // namespace

// A formula may be made of ops that need one too.
Function with_formulas(const Function& graph) {
  Function plain = with_each_op_replaced(graph, apply_or_replace);
  while (any_node(plain, needs_replacing)) plain = with_each_op_replaced(plain, apply_or_replace);
  return plain;
}

}  // namespace reel::internal::onnx
