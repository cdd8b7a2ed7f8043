#include <algorithm>
#include <ranges>

#include "reel/autograd/linearity.h"
#include "reel/autograd/rules/derivative.h"
#include "reel/autograd/slice_gradients.h"
#include "reel/autograd/sweeps.h"
#include "reel/core/dispatch/apply.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/dispatch/no_grad.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"

namespace reel::internal {

namespace {

// In those of its inputs that are on the path. Only loops are looked into.
bool may_be_linear(const Entry& entry, const Path& path) {
  const Op* op = entry.op();
  if (op == nullptr || !is_loop(op->kind) || op->linearity == Linearity::kJoint) return true;
  if (op == &kDivide) return !path.contains(entry.input(1));
  return (op == &kMultiply || op == &kChain) &&
         path.contains(entry.input(0)) != path.contains(entry.input(1));
}

// Each gradient of a product of halves is one more product, which rounds once. Left in halves, it
// can use a device's matrix units.
bool is_product_of_halves(const Entry& entry, const Derivative* rule) {
  return entry.op()->terms != nullptr && rule != nullptr && rule->transpose != nullptr &&
         std::ranges::all_of(entry.inputs(), is_half, &Tensor::dtype);
}

}  // namespace

Decomposition::Decomposition(const Entry& entry, const Mask& wanted)
    : Decomposition(
          [&](std::span<const Tensor> inputs) {
            return apply_simpler(*entry.op(), inputs, entry.attributes());
          },
          entry.inputs(), wanted) {}

Decomposition::Decomposition(absl::FunctionRef<Tensors(std::span<const Tensor>)> f,
                             std::span<const Tensor> inputs, const Mask& wanted)
    : marked(wanted.size()) {
  Tensors arguments(inputs.begin(), inputs.end());
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i]) arguments[i] = marked[i] = mark(inputs[i]);
  }
  const HistoryScope recording(true);
  results = f(arguments);
}

Tensors input_gradients(const Entry& entry, const Mask& wanted, std::span<const Tensor> incoming) {
  const Op* op = entry.op();
  if (op == nullptr)
    return static_cast<const CustomEntry&>(entry).pullback()(entry, incoming[0], wanted);
  const Derivative* rule = derivative_of(*op);
  // The rules are for real numbers, and would round a half at each of their steps.
  const bool is_rewritten =
      needs_other_dtypes(*op, entry.inputs()) && !is_product_of_halves(entry, rule);
  if (rule == nullptr || is_rewritten) {
    if (op->decompose == nullptr && !is_rewritten)
      fail(ErrorKind::kGradient, op->name, ": has no derivative");
    const Decomposition parts(entry, wanted);
    return pull_back(parts.marked, parts.results, incoming);
  }
  if (rule->pull_back != nullptr) return rule->pull_back(entry, wanted, incoming);

  Tensors gradients(wanted.size());
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (!wanted[i]) continue;
    const Tensor gradient =
        (rule->scale != nullptr ? rule->scale : rule->transpose)(entry, i, incoming[0]);
    gradients[i] =
        op->kind == OpKind::kElementwise ? sum_to(gradient, entry.input(i).shape()) : gradient;
  }
  return gradients;
}

void sweep_back(Path& path, std::span<const Tensor> outputs, std::span<const Tensor> seeds) {
  const HistoryScope mode(path.needs_history(seeds));
  for (std::size_t i = 0; i < outputs.size(); ++i) path.add_derivative(outputs[i], seeds[i]);
  SliceGradients slices;
  for (Path::Stop& stop : std::views::reverse(path.stops())) {
    slices.deliver(*stop.origin, path);
    if (stop.is_target || stop.derivatives.empty()) continue;
    const Entry& entry = stop.entry();
    auto incoming = std::move(stop.derivatives);
    incoming.resize(entry.result_count());
    if (slices.hold(entry, incoming[0])) continue;
    Mask wanted;
    for (const Tensor& input : entry.inputs()) wanted.push_back(path.contains(input));
    const ScopedValue<const Entry*> differentiating(
        context.differentiated,
        context.differentiated != nullptr ? context.differentiated : &entry);
    const Tensors gradients = input_gradients(entry, wanted, incoming);
    // Where a user's rule gives no gradient it means zeros, and a built-in one that none arrives.
    const bool is_users = entry.op() == nullptr || entry.op()->run_on_host != nullptr;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (!wanted[i]) continue;
      path.add_derivative(entry.input(i),
                          is_users ? or_zeros(gradients[i], entry.input(i)) : gradients[i]);
    }
  }
}

Tensors pull_back(std::span<const Tensor> marked, std::span<const Tensor> outputs,
                  std::span<const Tensor> seeds) {
  Path path(outputs, marked);
  sweep_back(path, outputs, seeds);
  Tensors gradients;
  for (const Tensor& tensor : marked) gradients.push_back(path.derivative(tensor));
  return gradients;
}

Tensors transpose_map(std::string_view name,
                      absl::FunctionRef<Tensors(std::span<const Tensor>)> map,
                      std::span<const Tensor> like, std::span<const Tensor> seeds) {
  // A linear map has the same derivative everywhere, so it may as well be taken at zero.
  Tensors marked;
  for (const Tensor& x : like) {
    marked.push_back(is_inexact(x.dtype()) ? mark(or_zeros({}, x)) : or_zeros({}, x));
  }
  LinearityWatch watch(marked);
  const auto refuse = [&](const auto&... cause) {
    fail(ErrorKind::kGradient, name, ": the rule that was given ", cause...,
         " the derivative that it takes, so it is not linear, and has no other direction");
  };
  const Tensors images = [&] {
    const HistoryScope recording(true);
    return map(marked);
  }();
  Path path(images, marked);
  for (const Path::Stop& stop : path.stops()) {
    if (!stop.is_target && !may_be_linear(stop.entry(), path))
      refuse("applies ", stop.entry().op()->name, " to");
  }
  if (std::ranges::any_of(images, &Tensor::defined) &&
      std::ranges::none_of(images, [&](const Tensor& image) { return path.contains(image); })) {
    fail(ErrorKind::kGradient, name,
         ": the derivative in this direction is made by differentiating ",
         "the rule that was given, which must apply Reel's ops to the derivative that it takes");
  }
  Tensors results = pull_back(marked, images, seeds);
  if (std::ranges::any_of(results, [&](const Tensor& x) { return watch.depends(x); }))
    refuse("has a slope that depends on");
  for (std::size_t i = 0; i < images.size(); ++i) {
    if (seeds[i].defined() && watch.has_offset(images[i]))
      refuse("adds a term that does not follow");
  }
  return results;
}

Tensor loss_seed(std::string_view caller, const Tensor& loss) {
  if (loss.size() != 1) {
    fail(ErrorKind::kShape, caller, ": needs a single number, not a tensor of shape ", loss.shape(),
         "; reduce it with sum() or mean()");
  }
  if (!is_floating(loss.dtype())) {
    fail(is_complex(loss.dtype()) ? ErrorKind::kDTypeMismatch : ErrorKind::kGradient, caller,
         ": needs a real floating-point number, not ", loss.dtype());
  }
  return ones_like(loss);
}

Tensor or_zeros(const Tensor& derivative, const Tensor& like) {
  return derivative.defined() ? derivative : filled("zeros", like.shape(), 0, like);
}

}  // namespace reel::internal
