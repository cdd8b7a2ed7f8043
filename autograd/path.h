#pragma once

#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "reel/core/base/scoped_value.h"
#include "reel/core/dispatch/history.h"

namespace reel::internal {

inline Origin* origin_of(const Tensor& tensor) { return TensorAccess::origin(tensor).get(); }

// The part of history that leads from some origins, the targets, to some tensors. Reverse mode
// walks it backwards and forward mode forwards, each leaving derivatives along it.
class Path {
 public:
  struct Stop {
    Origin* origin;
    bool is_target;
    SmallVector<Tensor, 1> derivatives;  // By result. One that is missing or undefined is zero.

    const Entry& entry() const { return static_cast<const Entry&>(*origin); }
  };

  // No entry before `first_epoch` may lead to a target.
  Path(std::span<const Tensor> outputs, absl::FunctionRef<bool(const Origin&)> is_target,
       std::uint64_t first_epoch = 0);

  // To the tensors that `mark` made.
  Path(std::span<const Tensor> outputs, std::span<const Tensor> marked);

  // Each comes after those of its inputs.
  std::span<Stop> stops() { return stops_; }

  bool contains(const Tensor& tensor) const { return position_of(tensor) != kOffPath; }

  // Whether derivatives that start from `seeds` need history of their own.
  bool needs_history(std::span<const Tensor> seeds) const;

  void add_derivative(const Tensor& tensor, const Tensor& derivative);
  Tensor derivative(const Tensor& tensor) const;

 private:
  static constexpr int kOffPath = -1;

  int position_of(const Tensor& tensor) const;

  absl::flat_hash_map<const Origin*, int> positions_;
  std::vector<Stop> stops_;
  // Whether the outputs depend on anything but the targets that could be differentiated by.
  bool sees_past_targets_ = false;
};

// The values of `x` with a new origin, through which derivatives pass unchanged.
Tensor mark(const Tensor& x);

// Says, for as long as it lives, that a transform on this thread is differentiating by these.
class LiveMarks {
 public:
  explicit LiveMarks(std::span<const Tensor> marked);

  static bool contain(const Origin& origin);

 private:
  std::span<const Tensor> marked_;
  ScopedValue<const LiveMarks*> innermost_;
};

}  // namespace reel::internal
