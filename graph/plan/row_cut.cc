#include "reel/graph/plan/row_cut.h"

#include <algorithm>
#include <functional>

#include "reel/core/ir/primitives.h"
#include "reel/graph/fused/matmul_add.h"
#include "reel/graph/fused/panels.h"

namespace reel::internal {
namespace {

// Each band reads the whole of a weight, which has to stay in the cache.
constexpr std::int64_t kLargestWeightBytes = 1 << 20;

// A product needs this many rows to pay for reading its weight.
constexpr std::int64_t kFewestProductRows = 16;

// Rough nanoseconds on one core, for a byte of an operand, an op on one element and a term of a
// product.
constexpr double kByteNanoseconds = 0.04;
constexpr double kInstructionNanoseconds = 0.05;
constexpr double kTermNanoseconds = 0.025;

// The results that are folded may come, over all the bands, to this part of the operands' bytes.
constexpr std::int64_t kFoldedShare = 8;

// What an op does with the first axes of its operands.
struct RowRule {
  std::size_t axes = 0;  // How many of them may be divided.
  SmallVector<std::size_t, 2> whole_inputs = {};
  std::size_t first_folded = 1;  // This result and those after it are folded over the rows.
  std::int64_t fewest_rows = 1;
};

// Its first axes may be divided for as long as they are all kept or all reduced.
RowRule reduction_rule(const Step& step) {
  const Shape& shape = step.inputs[0].layout.shape;
  std::optional<bool> is_reduced;
  std::size_t axis = 0;
  for (; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const bool reduces = std::ranges::count(step.attributes.integers(0), axis) > 0;
    if (is_reduced.value_or(reduces) != reduces) break;
    is_reduced = reduces;
  }
  return {.axes = axis, .first_folded = is_reduced.value_or(false) ? 0 : step.results.size()};
}

RowRule product_rule(const Step& step) {
  const Layout& result = step.results[0].layout;
  if (result.shape.size() != 2) return {};
  if (step.attributes.flag(0)) {
    if (step.op != &kMatmul || step.attributes.flag(1)) return {};
    return {.axes = 1, .first_folded = 0, .fewest_rows = 4 * kFewestProductRows};
  }
  RowRule rule{.axes = 1, .whole_inputs = {1}, .fewest_rows = kFewestProductRows};
  if (step.inputs.size() > 2 && step.inputs[2].layout.shape != result.shape)
    rule.whole_inputs.push_back(2);
  return rule;
}

bool ends_in_one_choice(const Step& step) {
  const Instruction& last = step.program.back();
  return last.op == &kWhere && last.arguments[0] < std::ssize(step.inputs) &&
         std::ranges::all_of(step.inputs[last.arguments[0]].layout.strides, std::logical_not());
}

RowRule rule_for(const Step& step) {
  const auto is_among = [&](std::initializer_list<const Op*> ops) {
    return std::ranges::count(ops, step.op) > 0;
  };
  if (step.inputs.empty()) return {};
  const std::size_t rank = step.inputs[0].layout.shape.size();
  // An update that is skipped as a whole would be skipped band by band.
  if (step.op->kind == OpKind::kElementwise && ends_in_one_choice(step)) return {};
  if (step.op->kind == OpKind::kElementwise) return {rank, {}, step.results.size()};
  if (step.op->kind == OpKind::kReduction) return reduction_rule(step);
  if (is_among({&kMatmul, &kMatmulAdd, &kPanelProduct})) return product_rule(step);
  if (is_among({&kSoftmax, &kLogSoftmax}) && rank > 0) return {rank - 1};
  if (step.op == &kConcat) return {static_cast<std::size_t>(step.attributes.integer(0))};
  if (step.op == &kLayerNorm) return {rank - 1, {1, 2}};
  if (step.op == &kLayerNormBackward) return {rank - 1, {1}};
  if (is_among({&kConvolution, &kConvolutionTranspose})) return {1, {1}};
  if (step.op == &kConvolutionWeight) return {1, {}, 0};
  return is_among({&kMaxPool, &kMaxPoolBackward}) ? RowRule{1} : RowRule();
}

}  // namespace

std::optional<RowCut> RowCut::of(const Step& step) {
  const RowRule rule = rule_for(step);
  if (rule.axes == 0) return std::nullopt;
  RowCut cut;
  for (const Operand& input : step.inputs) {
    const bool is_whole = std::ranges::count(rule.whole_inputs, cut.parts_.size()) > 0;
    if (input.layout.count() == 0 ||
        input.layout.bytes() > (is_whole ? kLargestWeightBytes : kMostBytes))
      return std::nullopt;
    if (is_whole) cut.weight_bytes_ += input.layout.bytes();
    cut.parts_.push_back({is_whole ? Role::kWhole : Role::kCut, input.layout});
  }
  if (!cut.divide(rule.axes)) return std::nullopt;

  cut.most_bands_ = cut.rows_ / rule.fewest_rows;
  const std::size_t axes = cut.parts_[0].axes;
  std::int64_t folded_bytes = 0;
  for (std::size_t i = 0; i < step.results.size(); ++i) {
    const Layout& result = step.results[i].layout;
    if (i >= rule.first_folded) {
      cut.parts_.push_back({Role::kFolded, result});
      folded_bytes += result.bytes();
    } else if (step.op->kind == OpKind::kReduction) {
      // It may lack some of the axes, and its kernel needs only its number of elements.
      cut.parts_.push_back({Role::kCut, Layout::dense({result.dtype, {result.count()}}), 1,
                            result.count() / cut.rows_});
    } else {
      cut.parts_.push_back({Role::kCut, result, axes, result.count() / cut.rows_});
    }
  }
  for (const Part& part : cut.parts_) {
    if (part.role != Role::kCut) continue;
    cut.bytes_ += std::min(cut.rows_ * std::abs(part.stride), part.layout.count()) *
                  item_size(part.layout.dtype);
  }
  cut.nanoseconds_ = kByteNanoseconds * static_cast<double>(cut.bytes_);
  cut.nanoseconds_ += kInstructionNanoseconds *
                      static_cast<double>(step.inputs[0].layout.count() * std::ssize(step.program));
  if (step.op->terms != nullptr) {
    TypeRefs types;
    for (const Operand& input : step.inputs) types.push_back(&input.layout);
    cut.nanoseconds_ += kTermNanoseconds * step.op->terms({*step.op, step.attributes, types});
  }
  if (folded_bytes > 0)
    cut.most_bands_ = std::min(cut.most_bands_, cut.bytes_ / kFoldedShare / folded_bytes);
  return cut;
}

// Takes in one axis after another, while each input steps through them evenly.
bool RowCut::divide(std::size_t most_axes) {
  const Shape shape = parts_[0].layout.shape;
  for (std::size_t axis = 0; axis < most_axes; ++axis) {
    const auto continues = [&](const Part& part) {
      return part.role != Role::kCut || part.stride == part.layout.strides[axis] * shape[axis];
    };
    if (shape[axis] == 1) continue;
    if (rows_ > 1 && !std::ranges::all_of(parts_, continues)) break;
    rows_ *= shape[axis];
    for (Part& part : parts_) {
      if (part.role != Role::kCut) continue;
      part.axes = axis + 1;
      part.stride = part.layout.strides[axis];
    }
  }
  return rows_ > 1;
}

bool RowCut::keeps_to_its_part(std::size_t operand, std::int64_t buffer_bytes) const {
  const auto& [role, layout, axes, stride] = parts_[operand];
  std::int64_t last = layout.offset;
  for (std::size_t axis = axes; axis < layout.shape.size(); ++axis)
    last += (layout.shape[axis] - 1) * std::max<std::int64_t>(layout.strides[axis], 0);
  return role == Role::kCut && last < stride &&
         rows_ * stride * item_size(layout.dtype) == buffer_bytes;
}

Layout RowCut::first_band(std::size_t operand, std::int64_t bands) const {
  const Part& part = parts_[operand];
  Layout layout = part.layout;
  if (part.role != Role::kCut) return layout;
  const std::size_t last = part.axes - 1;
  const std::int64_t extent = element_count(sub_shape(layout.shape, 0, part.axes));
  layout.shape[last] = extent / bands;
  layout.strides[last] = part.stride * rows_ / extent;
  for (std::size_t axis = 0; axis < last; ++axis) {
    layout.shape[axis] = 1;
    layout.strides[axis] = layout.shape[last] * layout.strides[last];
  }
  return layout;
}

std::int64_t RowCut::band_stride(std::size_t operand, std::int64_t bands) const {
  const Part& part = parts_[operand];
  if (part.role == Role::kFolded) return part.layout.bytes();
  return rows_ / bands * part.stride * item_size(part.layout.dtype);
}

}  // namespace reel::internal
