#include "reel/training/optim/lbfgs.h"

#include <algorithm>
#include <cmath>

#include "reel/autograd/backward.h"
#include "reel/core/base/map_each.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"
#include "reel/training/optim/line_search.h"
#include "reel/training/optim/parameters.h"

namespace reel {
namespace internal {
namespace {

using Objective = std::function<std::pair<Tensor, Gradients>()>;

constexpr double kLeastCurvature = 1e-10;

Tensor inner(const Tensor& a, const Tensor& b) { return sum(a * b); }
double largest(const Tensor& x) { return read_number(max(abs(x))); }

}  // namespace

// It sees the parameters, and their gradients, as one vector.
struct LBFGSState final : HandleState {
  // A past move, and how it changed the gradient.
  struct Memory {
    Variable move;
    Variable change;
    Variable curvature;  // Their inner product.
  };

  LBFGSState(const std::vector<Variable>& given, const optim::LBFGSOptions& options)
      : parameters(checked(given)),
        learning_rate(real_setting("learning_rate", options.learning_rate)),
        gradient_tolerance(real_setting("gradient_tolerance", options.gradient_tolerance)),
        change_tolerance(real_setting("change_tolerance", options.change_tolerance)),
        max_iterations(count("max_iterations", options.max_iterations, 1)),
        max_evaluations(count("max_evaluations", options.max_evaluations, 0)),
        strong_wolfe(count("strong_wolfe", options.strong_wolfe ? 1 : 0, 0)),
        has_moved(count("has_moved", 0, 0)),
        remembered(count("remembered", 0, 0)),
        last_move(add("last_move", zeros_like(position()))),
        last_gradient(add("last_gradient", last_move)) {
    check_at_least("history", options.history, 1);
    // Until they are used, all share one vector of zeros.
    for (int i = 0; i < options.history; ++i) {
      memories.push_back({add(to_text(i, ".move"), last_move),
                          add(to_text(i, ".change"), last_move),
                          real_setting(to_text(i, ".curvature"), 0)});
    }
  }

  Ref<HandleState> duplicate() override { return make_ref<LBFGSState>(*this); }

  static std::vector<Variable> checked(const std::vector<Variable>& given) {
    std::vector<Variable> distinct = distinct_parameters("LBFGS", given);
    for (const Variable& parameter : distinct) {
      check_same_dtype("LBFGS", distinct[0].dtype(), parameter.dtype());
      if (parameter.is<float>() || parameter.is<double>()) continue;
      fail(ErrorKind::kDTypeMismatch, "LBFGS: parameters are f32 or f64, not ", parameter.dtype());
    }
    return distinct;
  }
  static void check_at_least(const std::string& name, double value, int least) {
    if (value >= least && std::isfinite(value)) return;
    fail(ErrorKind::kInvalidArgument, "LBFGS: ", name, " is ", value, ", expected ", least,
         " or more");
  }
  Variable add(const std::string& name, const Tensor& value) {
    return named.emplace_back(name, follower_of(parameters[0], value, name)).variable;
  }
  Variable real_setting(const std::string& name, double value) {
    check_at_least(name, value, 0);
    return add(name, full({}, value, parameters[0].dtype(), parameters[0].device()));
  }
  Variable count(const std::string& name, int value, int least) {
    check_at_least(name, value, least);
    return add(name, scalar(value, parameters[0].device()));
  }

  Tensor position() const {
    return concat(map_each(parameters, [](const Variable& p) { return flatten(p.value()); }));
  }

  void move_to(const Tensor& place) const {
    std::int64_t start = 0;
    for (const Variable& parameter : parameters) {
      parameter.assign(
          reshape(slice(place, 0, start, start + parameter.size()), parameter.shape()));
      start += parameter.size();
    }
  }

  // The newest memory is the first.
  void remember(const Tensor& gradient) const {
    const Tensor change = gradient - last_gradient;
    const Tensor curvature = inner(change, last_move);
    if (!(read_number(curvature) > kLeastCurvature)) return;
    const int kept = std::min<int>(remembered.item<int>() + 1, std::ssize(memories));
    const auto fill = [&](int i, const Tensor& a, const Tensor& b, const Tensor& c) {
      memories[i].move.assign(a);
      memories[i].change.assign(b);
      memories[i].curvature.assign(c);
    };
    for (int i = kept - 2; i >= 0; --i)
      fill(i + 1, memories[i].move, memories[i].change, memories[i].curvature);
    fill(0, last_move, change, curvature);
    remembered.assign(full_like(remembered, kept));
  }

  // The two-loop recursion.
  Tensor direction_from(const Tensor& gradient) const {
    Tensor direction = -gradient;
    const int kept = std::clamp<int>(remembered.item<int>(), 0, std::ssize(memories));
    if (kept == 0) return direction;
    std::vector<Tensor> shares(kept);
    for (int i = 0; i < kept; ++i) {
      shares[i] = inner(memories[i].move, direction) / memories[i].curvature;
      direction -= shares[i] * memories[i].change;
    }
    direction *= memories[0].curvature / inner(memories[0].change, memories[0].change);
    for (int i = kept - 1; i >= 0; --i) {
      const Memory& memory = memories[i];
      direction += (shares[i] - inner(memory.change, direction) / memory.curvature) * memory.move;
    }
    return direction;
  }

  std::vector<Variable> parameters;
  std::vector<NamedVariable> named;
  Variable learning_rate;
  Variable gradient_tolerance;
  Variable change_tolerance;
  Variable max_iterations;
  Variable max_evaluations;
  Variable strong_wolfe;
  Variable has_moved;
  Variable remembered;
  Variable last_move;
  Variable last_gradient;
  std::vector<Memory> memories;
};

namespace {

// One call of `step`.
class Descent {
 public:
  Descent(const LBFGSState& state, const Objective& objective)
      : state_(state), objective_(objective) {}

  Tensor run() {
    const int iterations = state_.max_iterations.item<int>();
    budget_ = state_.max_evaluations.item<int>();
    if (budget_ == 0) budget_ = std::int64_t{iterations} * 5 / 4;
    here_ = evaluate();
    const double level = read_number(state_.gradient_tolerance);
    if (!std::isfinite(largest(here_.gradient))) return first_loss_;
    for (int i = 1; std::isfinite(here_.value) && largest(here_.gradient) > level; ++i) {
      if (!advance() || i == iterations || budget_ <= 0) break;
    }
    return first_loss_;
  }

 private:
  LinePoint evaluate() {
    --budget_;
    const auto [loss, gradients] = objective_();
    if (!first_loss_.defined()) first_loss_ = stop_gradient(loss);
    return {.value = read_number(stop_gradient(loss)),
            .gradient = concat(map_each(state_.parameters,
                                        [&](const Variable& p) { return flatten(gradients[p]); }))};
  }

  // Makes one move, and returns whether another is worth trying.
  bool advance() {
    double distance = read_number(state_.learning_rate);
    if (state_.has_moved.item<int>() != 0) {
      state_.remember(here_.gradient);
    } else {
      distance /= std::max(1.0, read_number(sum(abs(here_.gradient))));
    }
    state_.has_moved.assign(ones_like(state_.has_moved));
    state_.last_gradient.assign(here_.gradient);
    const Tensor direction = state_.direction_from(here_.gradient);
    const auto slope = [&](const LinePoint& at) {
      return read_number(inner(at.gradient, direction));
    };
    const LinePoint origin{0, here_.value, slope(here_), here_.gradient};
    const double tolerance = read_number(state_.change_tolerance);
    if (!(origin.slope <= -tolerance)) return false;

    const Tensor start = state_.position();
    const auto probe = [&](double at) {
      state_.move_to(start + at * direction);
      LinePoint point = evaluate();
      return LinePoint{at, point.value, slope(point), point.gradient};
    };
    if (state_.strong_wolfe.item<int>() != 0) {
      here_ = find_wolfe_point({probe, origin, budget_, tolerance / largest(direction)}, distance);
    } else {
      here_ = probe(distance);
    }
    if (!std::isfinite(here_.value) || !std::isfinite(largest(here_.gradient))) here_ = origin;
    state_.last_move.assign(here_.distance * direction);
    state_.move_to(start + state_.last_move);
    return largest(state_.last_move) > tolerance &&
           std::abs(here_.value - origin.value) >= tolerance;
  }

  const LBFGSState& state_;
  const Objective& objective_;
  std::int64_t budget_ = 0;  // The evaluations that are left.
  LinePoint here_{};
  Tensor first_loss_;
};

}  // namespace
}  // namespace internal

namespace optim {

LBFGS::LBFGS(const std::vector<Variable>& parameters, const LBFGSOptions& options)
    : state_(internal::make_ref<internal::LBFGSState>(parameters, options)) {}

Tensor LBFGS::step(const std::function<Tensor()>& loss) const {
  return step([&] {
    const Tensor value = loss();
    return std::pair(value, backward(value, parameters()));
  });
}

Tensor LBFGS::step(const std::function<std::pair<Tensor, Gradients>()>& loss_and_gradients) const {
  if (internal::is_tracing()) {
    internal::fail(ErrorKind::kTrace, "LBFGS: a step cannot be compiled; give it a compiled ",
                   "function that returns the loss and its gradients");
  }
  return internal::Descent(*state_.get(), loss_and_gradients).run();
}

const std::vector<Variable>& LBFGS::parameters() const { return state_->parameters; }
std::vector<NamedVariable> LBFGS::variables() const { return state_->named; }

}  // namespace optim
}  // namespace reel
