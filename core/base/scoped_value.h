#pragma once

#include <type_traits>
#include <utility>

namespace reel::internal {

// Gives a variable another value for as long as it lives.
template <typename T>
class [[nodiscard]] ScopedValue {
 public:
  ScopedValue(T& variable, std::type_identity_t<T> value)
      : variable_(variable), previous_(std::exchange(variable, value)) {}
  ~ScopedValue() { variable_ = previous_; }
  ScopedValue(const ScopedValue&) = delete;
  ScopedValue& operator=(const ScopedValue&) = delete;

  const T& previous() const { return previous_; }

 private:
  T& variable_;
  T previous_;
};

}  // namespace reel::internal
