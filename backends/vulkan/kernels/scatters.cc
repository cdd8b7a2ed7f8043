// Ops that write by index, at the cost of what they write. The updates are sorted by their places,
// and the first for each place gathers the others, in their order. So no two threads write one
// place, and every run gives the same bits.

#include <cmath>

#include "absl/strings/substitute.h"
#include "reel/backends/vulkan/codegen/formulas.h"
#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/core/ir/primitives.h"
#include "reel/graph/fused/sparse_rows.h"

namespace reel::internal::vulkan {
namespace {

constexpr std::int64_t kShortestBlock = 256;

// Lists of updates, each sorted by place. There is one for each matrix, or for each of its columns.
// Where they are to be combined, each whole block of a list is combined first, so that a place
// which most of them name does not keep one thread busy for long.
class SortedUpdates {
 public:
  // `op` is named for a bad index. It is null where the indices have been checked.
  // `combine` is the elementwise op that joins two updates, or null if the last one wins.
  SortedUpdates(LaunchList& list, const Op* op, const Operand& updates, const Operand& indices,
                std::int64_t extent, const Op* combine)
      : list_(list),
        updates_(updates),
        places_(add_places(list, op, indices.transposed(), extent)),
        turns_(places_.layout.shape[-1]),
        block_(std::max(kShortestBlock, static_cast<std::int64_t>(std::sqrt(turns_)))),
        combine_(combine) {
    if (updates.layout.count() == 0 || turns_ == 1) return;
    order_ = list.scratch(places_.layout);
    add_sort(list, places_, turns_, /*largest=*/false, *order_);
    if (combine != nullptr && turns_ >= block_) add_block_sums();
  }

  // A shader in whose body element i is of `matrix` and `column`, and at `k` in its sorted list.
  // `is_first` says whether no earlier one has its `place`, and `combined(x, place)` is then what
  // all the updates to that place make of x.
  Shader shader() const {
    Shader shader = shader_over(turns_);
    shader.input("places", places_);
    if (block_sums_) shader.input("block_sums", *block_sums_);
    shader.declare(absl::Substitute(R"(
int place_at(int at) { return places(list + order(list + at)); }
int end_of_run(int place) {
  int low = k + 1;
  for (int end = low < turns && place_at(low) == place ? turns : low; low < end;) {
    int middle = low + (end - low) / 2;
    if (place_at(middle) == place) low = middle + 1; else end = middle;
  }
  return low;
}
T combined(T x, int place) {
  int end = end_of_run(place);$0
}
#define FIND_PLACE locate(i); int place = place_at(k); bool is_first = k == 0 || place_at(k - 1) != place;)",
                                    combining()));
    return shader;
  }

  void launch(Shader shader, std::string_view body) const {
    std::move(shader).launch_each(updates_.layout.count(), "\n  FIND_PLACE" + std::string(body));
  }

 private:
  // Its elements are `[matrix, k, column]`, with `count` values of k.
  Shader shader_over(std::int64_t count) const {
    const DType dtype = updates_.layout.dtype;
    Shader shader(list_, dtype);
    shader.input("updates", updates_);
    if (order_) shader.input("order", *order_);
    if (!order_) shader.declare("int order(int i) { return 0; }");
    shader.integers({{"lists", places_.layout.shape[-2]}, {"turns", turns_}});
    shader.divisor("block", block_);
    shader.divisor("width", updates_.layout.shape[-1]);
    shader.divisor("height", count);
    shader.declare(R"(
int matrix, k, column, list;
void locate(int i) {
  int row = over_width(i);
  column = i - row * width;
  matrix = over_height(row);
  k = row - matrix * height;
  list = (matrix * lists + (lists > 1 ? column : 0)) * turns;
}
T update(int at) { return updates((matrix * turns + order(list + at)) * width + column); })");
    if (combine_ != nullptr) {
      shader.declare(absl::Substitute(R"(
T join(T a, T b) { return $0; }
T join_updates(T x, int at, int end) {
  for (; at < end; at += $1) {
    T held[$1];
    [[unroll]] for (int n = 0; n < $1; ++n) held[n] = update(min(at + n, end - 1));
    [[unroll]] for (int n = 0; n < $1; ++n) if (at + n < end) x = join(x, held[n]);
  }
  return x;
})",
                                      formula(*combine_, dtype, {"a", "b"}),
                                      turns_at_once(list_.features)));
    }
    return shader;
  }

  std::string_view combining() const {
    if (combine_ == nullptr) return "\n  return update(end - 1);";
    if (!block_sums_) return "\n  return join_updates(x, k, end);";
    return R"(
  int whole = over_block(k + block - 1);
  x = join_updates(x, k, min(whole * block, end));
  for (; whole < over_block(end); ++whole) x = join(x, block_sums((matrix * over_block(turns) + whole) * width + column));
  return join_updates(x, whole * block, end);)";
  }

  void add_block_sums() {
    const Shape& shape = updates_.layout.shape;
    const Operand sums = list_.scratch(
        {updates_.layout.dtype, with_extent(shape, std::ssize(shape) - 2, turns_ / block_)});
    Shader shader = shader_over(turns_ / block_);
    shader.output("result", sums);
    std::move(shader).launch_each(sums.layout.count(), R"(
  locate(i);
  set_result(i, join_updates(update(k * block), k * block + 1, (k + 1) * block));)",
                                  Width::kOne, static_cast<double>(block_));
    block_sums_ = sums;
  }

  LaunchList& list_;
  Operand updates_;
  Operand places_;
  std::int64_t turns_;
  std::int64_t block_;
  const Op* combine_;
  std::optional<Operand> order_;  // A list of one needs none.
  std::optional<Operand> block_sums_;
};

// The updates go over zeros, or over the first input, which may already be in the result's buffer.
void add_scatter(LaunchList& list, const FusedStep& step) {
  const Operand& result = step.results[0];
  const std::size_t first = step.inputs.size() - 2;
  const bool adds = step.op == &kWriteRows ? step.attributes.flag(0)
                                           : step.op == &kScatterAdd || step.op == &kPutAdd;
  const Op* named = adds ? &kScatterAdd : &kScatter;
  const Op* combine = step.op == &kPutMax ? &kMaximum : (adds ? &kAdd : nullptr);
  const SortedUpdates sorted(list, step.op->can_fail ? named : nullptr, step.inputs[first],
                             step.inputs[first + 1], result.layout.shape[-2], combine);
  if (result.layout.count() == 0) return;
  if (first == 0) {
    add_zeros(list, result);
  } else if (step.inputs[0].buffer != result.buffer) {
    add_copy(list, step.inputs[0], result);
  }
  Shader shader = sorted.shader();
  shader.input("old", result);
  shader.output("result", result);
  shader.integer("extent", result.layout.shape[-2]);
  sorted.launch(std::move(shader), R"(
  int at = (matrix * extent + place) * width + column;
  if (is_first && place >= 0) set_result(at, combined(old(at), place));)");
}

void add_merge_rows(LaunchList& list, const FusedStep& step) {
  const SortedUpdates sorted(list, nullptr, step.inputs[0], step.inputs[1],
                             step.attributes.integer(0), &kAdd);
  Shader shader = sorted.shader();
  shader.output("result", step.results[0]);
  sorted.launch(std::move(shader), R"(
  set_result(order(k) * width + column, is_first ? combined(T(0), place) : T(0));)");
}

}  // namespace

void add_scatter_kernels(KernelTable& table) {
  for (const Op* op : {&kScatter, &kScatterAdd, &kPut, &kPutAdd, &kPutMax, &kWriteRows})
    table[*op] = {add_scatter};
  table[kMergeRows] = {add_merge_rows};
}

}  // namespace reel::internal::vulkan
