#include "reel/training/divisor.h"

#include <algorithm>
#include <utility>
#include <vector>

#include <absl/cleanup/cleanup.h>

#include "reel/core/dispatch/batching.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/dispatch/history.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"

namespace reel::internal {
namespace {

struct Note {
  Tensor result;
  Tensor divisor;
  bool is_sum = false;
  bool outlasts_arithmetic = false;
};

// The notes of one call of `score_batch`.
struct Notes {
  std::vector<Note> all;
  const Recorder* recorder = context.recorder;
  const BatchLevel* level = context.level;
};

constinit thread_local Notes* innermost_notes = nullptr;

// A loss inside a vmap or another trace has tensors of its own, which cannot leave it.
bool is_asked() {
  return innermost_notes != nullptr && innermost_notes->recorder == context.recorder &&
         innermost_notes->level == context.level;
}

Tensor count_beside(const Tensor& result, std::int64_t count) {
  return constant("loss", count, working_dtype(result.dtype()), result.device());
}

}  // namespace

Tensor as_mean_over(Tensor result, std::int64_t count) {
  if (is_asked()) innermost_notes->all.push_back({result, count_beside(result, count)});
  return result;
}

Tensor as_mean_over(Tensor result, const Tensor& divisor) {
  if (is_asked()) {
    innermost_notes->all.push_back(
        {.result = result, .divisor = stop_gradient(divisor), .outlasts_arithmetic = true});
  }
  return result;
}

Tensor as_sum(Tensor result) {
  if (is_asked()) {
    innermost_notes->all.push_back(
        {.result = result, .divisor = count_beside(result, 1), .is_sum = true});
  }
  return result;
}

BatchScore score_batch(std::int64_t rows, const std::function<Tensor()>& measure) {
  Notes notes;
  const absl::Cleanup end = [outer = std::exchange(innermost_notes, &notes)] {
    innermost_notes = outer;
  };
  // A compiled loss has to run its body, or it would leave no note.
  const TransformScope seen;
  const Tensor value = measure();
  auto note = std::ranges::find(notes.all, &data_of(value),
                                [](const Note& each) { return &data_of(each.result); });
  if (notes.all.size() == 1 && notes.all.front().outlasts_arithmetic) note = notes.all.begin();
  if (note == notes.all.end()) return {value, rows};
  return {value, rows, note->divisor, note->is_sum};
}

Tensor BatchScore::weight(DType dtype, Device device) const {
  return divisor.defined() ? cast(divisor, dtype).to(device)
                           : constant("loss", rows, dtype, device);
}

double BatchScore::read_weight() const {
  return divisor.defined() ? read_number(divisor) : static_cast<double>(rows);
}

void ScoreTotal::add(const BatchScore& score) {
  // The mean of nothing is NaN, and a whole batch would not have been the worse for it.
  const double more = score.read_weight();
  if (more == 0) return;
  weighted += more * read_number(score.value);
  weight += more;
  sums += score.is_sum ? 1 : 0;
}

}  // namespace reel::internal
