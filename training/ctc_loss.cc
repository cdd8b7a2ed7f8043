// Connectionist temporal classification, by the forward recursion of Graves and others (2006).

#include "reel/autograd/control/control.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/core/ops/nn/recurrence.h"
#include "reel/training/losses.h"

namespace reel {
namespace {

using namespace internal;

// As i32 `[batch, 1]`.
Tensor length_column(const char* role, const Tensor& lengths, std::int64_t batch,
                     std::int64_t most) {
  if (!is_integer(lengths.dtype()) || lengths.shape() != Shape{batch}) {
    fail(is_integer(lengths.dtype()) ? ErrorKind::kShape : ErrorKind::kDTypeMismatch,
         "ctc_loss: the ", role, " are ", type_of(lengths), ", expected ", batch, " integers");
  }
  return expand_dims(checked_lengths(from_the_start("ctc_loss", lengths, kNegativeId), most), 1);
}

// Each row moved `count` positions on, with `fill` before it.
Tensor shifted(const Tensor& rows, std::int64_t count, Scalar fill) {
  return slice(pad(rows, {{0, 0}, {count, 0}}, fill), 1, 0, rows.size(1));
}

// The class of each state of an alignment: the labels, with a blank before, between and after them.
Tensor states_of(const Tensor& targets, const Tensor& lengths, std::int64_t blank) {
  const Tensor is_label = arange(targets.size(1), DType::kI32, targets.device()) < lengths;
  const Tensor given = item_size(targets.dtype()) < 4 ? cast(targets, DType::kI32) : targets;
  const Tensor labels = from_the_start("ctc_loss", where(is_label, given, blank), kNegativeId);
  return pad(flatten(stack({full_like(labels, blank), labels}, 2), 1), {{0, 0}, {0, 1}}, blank);
}

}  // namespace

Tensor ctc_loss(const Tensor& log_probabilities, const Tensor& targets, const Tensor& input_lengths,
                const Tensor& target_lengths, const CTCOptions& options) {
  check_domain("ctc_loss", Domain::kFloats, log_probabilities.dtype());
  if (log_probabilities.rank() != 3 || targets.rank() != 2 ||
      targets.size(0) != log_probabilities.size(options.batch_first ? 0 : 1)) {
    fail(ErrorKind::kShape, "ctc_loss: log probabilities ", log_probabilities.shape(),
         " and targets ", targets.shape(), " are not ",
         options.batch_first ? "[batch,time," : "[time,batch,", "classes] and [batch,length]");
  }
  const Tensor frames =
      widened(options.batch_first ? swapaxes(log_probabilities, 0, 1) : log_probabilities);
  const auto [time, batch, classes] = shape_of<3>(frames);
  if (options.blank < 0 || options.blank >= classes) {
    fail(ErrorKind::kInvalidArgument, "ctc_loss: the blank ", options.blank, " is not one of ",
         classes, " classes");
  }
  const Tensor frame_counts = length_column("input lengths", input_lengths, batch, time);
  const Tensor label_counts =
      length_column("target lengths", target_lengths, batch, targets.size(1));
  const Tensor states = states_of(targets, label_counts, options.blank);

  // A path may pass over a blank, unless the labels on its two sides are the same.
  const Tensor may_skip = states != shifted(states, 2, options.blank);
  const auto advance = [&](const Tensor& reach, const std::pair<Tensor, Tensor>& frame) {
    const auto& [number, emitted] = frame;
    const Tensor skipping = where(may_skip, shifted(reach, 2, -kInfinity), -kInfinity);
    const Tensor arriving = logsumexp(stack({reach, shifted(reach, 1, -kInfinity), skipping}), 0);
    return std::pair(where(number < frame_counts, arriving + emitted, reach), std::tuple());
  };
  const Tensor state = arange(states.size(1), DType::kI32, frames.device());
  const Tensor start = where(state == 0, filled("ctc_loss", states.shape(), 0, frames), -kInfinity);
  const std::pair each_frame(arange(time, DType::kI32, frames.device()),
                             take_along_axis(frames, expand_dims(states, 0), 2));
  const Tensor reach = scan(advance, start, each_frame).first;

  const Tensor is_end = (state == 2 * label_counts) | (state == 2 * label_counts - 1);
  Tensor losses = -logsumexp(where(is_end, reach, -kInfinity), 1);
  if (options.zero_infinity) losses = where(losses == kInfinity, 0, losses);
  if (options.reduction == Reduction::kMean)
    losses /= cast(maximum(squeeze(label_counts, 1), 1), losses.dtype());
  return reduced_loss(losses, options.reduction, log_probabilities.dtype());
}

}  // namespace reel
