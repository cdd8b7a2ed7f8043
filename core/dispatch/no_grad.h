#pragma once

namespace reel {

// While one of these lives, ops on its thread leave no history, and so pass no gradient back.
class [[nodiscard]] NoGrad {
 public:
  NoGrad();
  ~NoGrad();
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;

 private:
  bool kept_history_;
  bool recorded_no_grad_;
};

}  // namespace reel
