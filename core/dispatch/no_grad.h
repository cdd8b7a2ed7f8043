#pragma once

namespace reel {
namespace internal {

// Whether ops on this thread leave history, which it sets for as long as it lives.
class GradMode {
 public:
  explicit GradMode(bool enabled);
  ~GradMode();
  GradMode(const GradMode&) = delete;
  GradMode& operator=(const GradMode&) = delete;

  static bool enabled();

 private:
  bool previous_;
};

}  // namespace internal

// While one of these lives, ops on its thread leave no history, and so pass no gradient back.
class [[nodiscard]] NoGrad {
 private:
  internal::GradMode mode_{false};
};

}  // namespace reel
