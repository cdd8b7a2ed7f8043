// Programs that nobody thought of, run eagerly and compiled, against the same with C++'s own loops
// and branches. REEL_RANDOM_PROGRAMS sets how many.

#include <cstdlib>
#include <random>

#include "tests/support.h"

namespace reel {
namespace {

enum class Mode : std::uint8_t { kPlainLoops, kEager, kCompiled };

// Makes the same ops for the same seed. All its values are square matrices of a bounded size.
class Program {
 public:
  Program(unsigned seed, Mode mode, const std::vector<Variable>& variables,
          const std::vector<Tensor>& inputs)
      : random_(seed),
        is_plain_(mode == Mode::kPlainLoops),
        variables_(variables),
        pool_(inputs),
        side_(inputs[0].size(0)) {}

  std::vector<Tensor> run() {
    for (const Variable& variable : variables_) pool_.push_back(variable);
    for (int left = 5 + below(60); left > 0; --left) add_value();
    if (below(2) == 0) {
      const Gradients gradients = backward(mean(pool_.back() * variables_[0]));
      for (const auto& [variable, gradient] : gradients) variable.assign(variable - tanh(gradient));
    }
    return {pool_.back(), pick(), sum(pick(), below(2))};
  }

 private:
  int below(std::size_t bound) { return static_cast<int>(random_() % bound); }

  // Mostly a recent value, which makes chains, and sometimes an old one, which makes branches.
  Tensor pick() { return pool_[pool_.size() - 1 - below(below(3) == 0 ? pool_.size() : 3)]; }

  // Some of them repeat where the side divides by 3.
  Tensor positions(std::int64_t first) const { return (arange(side_) * 3 + first) % side_; }

  Tensor convolved(const Tensor& a, const Tensor& b, bool transposed) const {
    const Tensor weight = stack({b, a, transpose(b)}, -1) / side_;
    return transposed ? conv_transpose1d(a, weight, b[0], {.padding = 1})
                      : conv1d(a, weight, b[0], {.padding = 2, .dilation = 2});
  }

  // A few more ops, for the body of a loop or a branch. They may use any earlier value.
  std::function<Tensor(const Tensor&)> new_body() {
    return [this, seed = random_()](const Tensor& argument) {
      if (depth_ == 2) return tanh(argument);
      Program body = *this;
      body.random_.seed(seed);
      ++body.depth_;
      body.pool_.push_back(argument);
      for (int left = 1 + body.below(4); left > 0; --left) body.add_value();
      return tanh(body.pool_.back() + argument);
    };
  }

  Tensor repeated(Tensor x, int count) {
    const auto body = new_body();
    if (!is_plain_) return repeat_n(count, body, x);
    while (count-- > 0) x = body(x);
    return x;
  }

  Tensor scanned(Tensor x, const Tensor& b, bool reverse) {
    const auto turn = [body = new_body()](const Tensor& carry, const Tensor& row) {
      const Tensor after = body(carry * row);
      return std::pair(after, mean(after, 0));
    };
    const Tensor rows = slice(b, 0, 0, 3);
    Tensor means = zeros_like(rows);
    if (!is_plain_) std::tie(x, means) = scan(turn, x, rows, {.reverse = reverse});
    for (std::int64_t i = 0; is_plain_ && i < rows.size(0); ++i) {
      const std::int64_t row = reverse ? rows.size(0) - 1 - i : i;
      const auto [after, y] = turn(x, rows[row]);
      x = after;
      if (row == 0) means = expand_dims(y, 0);
    }
    return (x + means[0]) / 2;
  }

  Tensor branched(const Tensor& x, const Tensor& predicate) {
    const auto if_true = new_body();
    const auto if_false = new_body();
    if (!is_plain_) return cond(predicate, if_true, if_false, x);
    return predicate.item<bool>() ? if_true(x) : if_false(x);
  }

  // It takes two or three turns, as the values decide.
  Tensor looped(const Tensor& a) {
    const auto goes_on = [](const Tensor& /*x*/, const Tensor& total) { return total < 2.51; };
    const auto turn = [body = new_body()](const Tensor& x, const Tensor& total) {
      return std::pair(body(x), total + 1 + abs(tanh(x[0][0])));
    };
    std::pair carry(a, zeros({}, widest_real()));
    if (!is_plain_) return while_loop(goes_on, turn, carry, {.max_turns = 3}).first;
    while (std::apply(goes_on, carry).item<bool>()) carry = std::apply(turn, carry);
    return carry.first;
  }

  void add_value() {
    pool_.push_back(next());
    if (below(12) == 0) variables_[below(3)].assign(pool_.back());
  }

  Tensor next() {
    const Tensor a = pick();
    const Tensor b = pick();
    const int axis = below(2);
    const std::int64_t cut = below(side_);
    const Tensor line = slice(b, axis, cut, cut + 1);
    switch (below(41)) {
      case 0:
        return (a + b) / 2;
      case 1:
        return tanh(a * b);
      case 2:
        return gelu(a) - sigmoid(line);
      case 3:
        return where(reshape(arange(side_ * side_), a.shape()) % 3 == 0, a, b);
      case 4:
        return transpose(a);
      case 5:
        return matmul(a, b) / side_;
      case 6:
        return transpose(matmul(a, transpose(b))) / side_;
      case 7:
        return tanh(linear(a, b, flatten(line)));
      case 8:
        return tanh(matmul(slice(a, 1, cut, cut + 1), slice(b, 0, cut, cut + 1)));
      case 9:
        return a - mean(a * b, axis, /*keepdims=*/true) / 4;
      case 10:
        return softmax(a, axis);
      case 11:
        return tanh(layer_norm(a, flatten(line), {}, 0.1));
      case 12:
        return concat({slice(a, axis, cut), slice(b, axis, 0, cut)}, axis);
      case 13:
        return reshape(flatten(transpose(a)), a.shape());
      case 14:
        return broadcast_to(line, a.shape());
      case 15:
        return take_along_axis(a, expand_dims(positions(cut), 1 - axis), axis);
      case 16:
        // A body's draws are not those of a plain loop.
        return (depth_ == 0 ? rand(a.shape(), widest_real()) : b) * stop_gradient(a);
      case 17:
        return sin(3 * flip(a, axis)) * cos(line);
      case 18:
        return cumsum(a, axis) / side_;
      case 19:
        return roll(tril(a, cut - 1), cut, axis);
      case 20:
        return scatter(a, positions(cut), b, axis);
      case 21:
        return tanh(scatter_add(a, positions(cut), take(b, positions(1), axis), axis));
      case 22:
        return tanh(einsum("ij,kj,kk->ik", a, b, a) / side_);
      case 23:
        return tanh(real(exp(make_complex(tanh(a), b)) * make_complex(line, a)));
      case 24:
        return tanh(convolved(a, b, cut % 2 == 0));
      case 25:
        return avg_pool2d(expand_dims(a, 0), 3, {.stride = 1, .padding = 1})[0];
      case 26:
        return scaled_dot_product_attention(a, b, a, {.is_causal = axis == 0});
      case 27:
        return vmap([&](const Tensor& row) { return softmax(row * b[cut]); },
                    {.in_axes = {axis}})(a);
      case 28:
        return tanh(
            jvp([&](const Tensor& x) { return softplus(matmul(x, b) / side_); }, a, b).second);
      case 29:
        return tanh(grad([&](const Tensor& x) { return sum(var(x * line, axis)); })(a));
      case 30:
        return slice(pad(a, {{cut, 0}}, PadMode::kReflect)[cut], 0, side_ - 1, {}, -1) - b / 2;
      case 31:
        return repeated(a, below(4));
      case 32:
        return scanned(a, b, /*reverse=*/axis == 0);
      case 33:
        return branched(a, mean(b) > 0.0123);
      case 34:
        return looped(a);
      case 35:
        return checkpoint([&](const Tensor& x) { return tanh(matmul(x, b) / side_) * x; })(a);
      case 36:
        return custom_vjp([](const Tensor& x) { return sin(x); },
                          [](const Tensor& x, const Tensor& /*y*/, const Tensor& dy) {
                            return dy * cos(x) / 2;
                          })(a);
      case 37:
        return dynamic_update_slice(a, dynamic_slice(b, axis, positions(cut)[0], side_ - cut), axis,
                                    positions(0)[0]);
      case 38:
        return silu(a) * tanh(b);
      case 39:
        return scaled_dot_product_attention(
            a, b, b, {.mask = expand_dims(positions(cut), 1) >= positions(1)});
      default:
        return variables_[below(3)];
    }
  }

  std::mt19937 random_;
  bool is_plain_;
  std::vector<Variable> variables_;
  std::vector<Tensor> pool_;
  std::int64_t side_;
  int depth_ = 0;
};

// What three calls return, and then the Variables.
std::vector<Tensor> outcome(unsigned seed, Mode mode) {
  const std::int64_t side = std::array{1, 2, 5, 9, 33, 70}[seed % 6];
  manual_seed(seed);
  const auto matrix = [&] { return randn({side, side}, widest_real()); };
  const std::vector<Variable> variables = {Variable(matrix()), Variable(matrix()),
                                           Variable(matrix())};
  std::function f = [&](const std::vector<Tensor>& inputs) {
    return Program(seed, mode, variables, inputs).run();
  };
  if (mode == Mode::kCompiled) f = compile(f);
  std::vector<Tensor> results;
  for (int call = 0; call < 3; ++call)
    std::ranges::copy(f({matrix(), matrix()}), std::back_inserter(results));
  results.insert(results.end(), variables.begin(), variables.end());
  return results;
}

TEST(RandomPrograms, AgreeHoweverTheyAreRun) {
  const char* wanted = std::getenv("REEL_RANDOM_PROGRAMS");
  // On Vulkan each has shaders of its own to compile.
  const unsigned usual = default_device().is_cpu() ? 240 : 48;
  const double tolerance = device_has(DType::kF64) ? 1e-8 : 1e-3;
  const unsigned count = wanted != nullptr ? std::stoul(wanted) : usual;
  for (unsigned seed = 0; seed < count; ++seed) {
    const Threads threads(1 + static_cast<int>(seed / 6 % 4));
    const std::vector<Tensor> expected = outcome(seed, Mode::kPlainLoops);
    for (const Mode mode : {Mode::kEager, Mode::kCompiled}) {
      const std::vector<Tensor> actual = outcome(seed, mode);
      for (std::size_t i = 0; i < expected.size(); ++i) {
        ASSERT_TRUE(matches(actual[i], expected[i], tolerance))
            << "seed " << seed << (mode == Mode::kEager ? ", eager" : ", compiled") << ", result "
            << i;
      }
    }
  }
}

}  // namespace
}  // namespace reel
