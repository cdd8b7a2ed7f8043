#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "reel/core/tensor/tensor.h"

// What sets one optimizer apart from another. Every built-in one is written with these.
namespace reel::optim {

// A number that a rule reads. It is kept in a Variable, so a checkpoint holds it.
struct Setting {
  // Beside being finite. A fraction is 0 or more, and less than 1.
  enum Range : std::uint8_t { kNotNegative, kFraction, kAnySign };

  std::string name;
  double value;
  Range range = kNotNegative;
};

// State that each parameter has, such as a momentum.
struct Slot {
  // An i32 of rank 0 that starts at 0, to count steps.
  static Slot counter(std::string name);

  std::string name;
  // Its first value, from the weight. Without this it is zeros like the weight.
  std::function<Tensor(const Tensor& weight)> initial = {};
};

struct Rule;

// One parameter's part in a step. A rule gives `weight` and the slots their next values. For a
// parameter of a half type all is f32, and the weight is its master copy.
class Update {
 public:
  // The optimizer makes it, with a tensor for each of the rule's slots and settings.
  Update(const Rule& rule, Tensor present, Tensor slope, std::span<Tensor> slots,
         std::span<const Tensor> settings);

  // A slot, to read and to assign, and a setting as a tensor of rank 0 in the weight's dtype.
  Tensor& slot(std::string_view name) const;
  const Tensor& setting(std::string_view name) const;

  // That setting, times the factor of any schedule.
  const Tensor& learning_rate() const { return settings_[0]; }

  Tensor weight;
  Tensor gradient;

 private:
  const Rule* rule_;
  std::span<Tensor> slots_;
  std::span<const Tensor> settings_;
};

// How an optimizer moves a parameter. The optimizer does the rest: it skips a step whose gradients
// are not finite, keeps master weights, and lists the state for checkpoints and for other ranks.
struct Rule {
  std::string name;               // For errors.
  std::vector<Setting> settings;  // The first must be "learning_rate".
  std::vector<Slot> slots = {};
  // Written with ordinary ops, under the rules of `compile`.
  std::function<void(Update& update)> update;

  // Whether it may square a gradient. If so, a step is skipped before that could overflow.
  bool squares_gradient = true;
  // Whether a row whose gradient is zero changes nothing, so that accumulation may leave it out.
  bool skips_zero_rows = false;
  // Whether it refuses a parameter that has fewer than two axes.
  bool needs_matrices = false;
};

}  // namespace reel::optim
