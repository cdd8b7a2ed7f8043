// What the recurrent layers do beyond layers_test.cc, which holds the LSTM and the GRU to PyTorch.

#include <cmath>

#include "tests/support.h"

namespace reel {
namespace {

using In = const Tensor&;

class Recurrent : public BothModes {
 protected:
  // Sequences with NaN for padding must give what each gives alone, with its gradient. `run` gives
  // the output, and the last state with the batch first.
  static void expect_padding_has_no_effect(
      const std::function<std::pair<Tensor, Tensor>(In, In)>& run) {
    const Tensor lengths = ints({2, 4, 1});
    const Tensor is_real = expand_dims(arange(4) < expand_dims(lengths, 1), -1);
    const Tensor x = where(is_real, randn({3, 4, 2}), kNan);
    const auto total = [&](In batch, In counts) {
      const auto [output, state] = run(batch, counts);
      return sum(sin(output)) + sum(square(state));
    };
    const auto [output, state] = in_mode(run)(x, lengths);
    const Tensor slope =
        in_mode([&](In batch, In counts) { return grad(total)(batch, counts); })(x, lengths);
    for (int i = 0; i < 3; ++i) {
      const int length = lengths[i].item<int>();
      const Tensor alone = slice(slice(x, 0, i, i + 1), 1, 0, length);
      const auto padded = [&](In one) { return pad(one[0], {{0, 4 - length}, {0, 0}}); };
      EXPECT_TRUE(matches(output[i], padded(run(alone, {}).first), 1e-5)) << i;
      EXPECT_TRUE(matches(state[i], run(alone, {}).second[0], 1e-5)) << i;
      EXPECT_TRUE(
          matches(slope[i], padded(grad([&](In one) { return total(one, {}); })(alone)), 1e-5))
          << i;
    }
  }

  // Gives a cell the weights of a layer's first layer.
  static void copy_weights(const nn::Module& layer, const nn::Module& cell) {
    TensorMap weights;
    for (const auto& [name, value] : state(layer)) weights[replaced(name, "_l0", "")] = value;
    load_state(cell, weights);
  }
};
RUN_IN_BOTH_MODES(Recurrent);

TEST_P(Recurrent, PaddingChangesNoOutputStateOrGradientInEitherDirection) {
  const nn::LSTM lstm(2, 3, {.layers = 2, .bidirectional = true});
  expect_padding_has_no_effect([&](In x, In lengths) {
    const auto [output, state] = lstm(x, {}, lengths);
    return std::pair(output, swapaxes(concat({state.hidden, state.cell}), 0, 1));
  });
  const nn::GRU gru(2, 3, {.bidirectional = true});
  expect_padding_has_no_effect([&](In x, In lengths) {
    const auto [output, hidden] = gru(x, {}, lengths);
    return std::pair(output, swapaxes(hidden, 0, 1));
  });
}

TEST_P(Recurrent, ALengthMayBeZeroButNotOutOfRange) {
  const nn::RNN rnn(1, 1);
  const auto last = in_mode(
      [&](In lengths) { return rnn(ones({1, 3, 1}), full({1, 1, 1}, 7.0F), lengths).hidden; });
  EXPECT_TRUE(near(last(ints({0})), {7}));
  for (const int length : {4, -1}) EXPECT_ERROR(values(last(ints({length}))), kIndex);
  EXPECT_ERROR(last(ints({1, 1})), kShape, "RNN", "lengths");
  EXPECT_ERROR(last(floats({1})), kDTypeMismatch, "RNN", "lengths");
}

TEST_P(Recurrent, ThePlainRnnIsElmans) {
  const auto output = [](bool uses_relu) {
    const nn::RNN rnn(1, 1, {.relu = uses_relu});
    load_state(rnn, {{"weight_ih_l0", full({1, 1}, 2.0F)},
                     {"weight_hh_l0", full({1, 1}, 0.5F)},
                     {"bias_ih_l0", floats({1})},
                     {"bias_hh_l0", floats({-2})}});
    return in_mode([&](In x) { return rnn(x).output; })(reshape(floats({1, 2, -3}), {3, 1}));
  };
  EXPECT_TRUE(near(output(true), {1, 3.5, 0}));
  const double second = std::tanh(3 + std::tanh(1) / 2);
  EXPECT_TRUE(near(output(false), {std::tanh(1), second, std::tanh(-7 + second / 2)}, 1e-6));
}

TEST_P(Recurrent, ACellTakesOneStepOfItsLayer) {
  const Tensor x = randn({2, 2, 3});
  const auto two_steps = [&](const auto& cell, In steps) {
    return cell(select(steps, 1, 1), cell(select(steps, 1, 0)));
  };
  const auto check = [&](const auto& layer, const auto& cell) {
    copy_weights(layer, cell);
    EXPECT_TRUE(matches(in_mode([&](In steps) { return two_steps(cell, steps); })(x),
                        layer(x).hidden[0], 1e-6));
  };
  check(nn::GRU(3, 4), nn::GRUCell(3, 4));
  check(nn::RNN(3, 4, {.bias = false, .relu = true}),
        nn::RNNCell(3, 4, {.bias = false, .relu = true}));

  const nn::LSTM lstm(3, 4);
  const nn::LSTMCell cell(3, 4);
  copy_weights(lstm, cell);
  EXPECT_TRUE(matches(in_mode([&](In steps) { return two_steps(cell, steps).cell; })(x),
                      lstm(x).state.cell[0], 1e-6));
  const auto turn = [&](const nn::LSTMState& state, In step) {
    return std::pair(cell(step, state), state.hidden);
  };
  const auto scanned = [&](In steps) {
    return scan(turn, nn::LSTMState{zeros({2, 4}), zeros({2, 4})}, swapaxes(steps, 0, 1)).first;
  };
  EXPECT_TRUE(matches(in_mode(scanned)(x).cell, lstm(x).state.cell[0], 1e-6));
  EXPECT_ERROR(cell(ones({2, 4})), kShape, "LSTMCell", "[2,4]");
}

}  // namespace
}  // namespace reel
