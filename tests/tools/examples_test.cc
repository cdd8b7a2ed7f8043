#include "tests/training/files.h"

namespace reel {
namespace {

TEST(Examples, TheFirstProgramSavesAStepThatHasLearned) {
  const std::string program = std::filesystem::absolute("examples/first_program");
  const CommandResult result = run_command({"env", "-C", temp_path(""), program});
  ASSERT_EQ(result.status, 0) << result.err;

  const Graph step = load_graph(temp_path("step.json"));
  EXPECT_EQ(state(step).at("0.weight.step").item<int>(), 10'000);
  const data::LocalSample sample = data::synthetic_samples(1, /*seed=*/1)[0];
  const auto loss = [&] {
    return step(to_input_tensor(sample), to_target_tensor(sample))[0].item<float>();
  };
  const float first = loss();
  for (int repeat = 0; repeat < 30; ++repeat) loss();
  EXPECT_LT(loss(), first);
}

// The number that a program printed after `label`.
double figure(const CommandResult& result, const std::string& label) {
  EXPECT_EQ(result.status, 0) << result.err;
  return std::stod(result.out.substr(result.out.find(label) + label.size()));
}

TEST(Examples, ThePhysicsInformedNetworkFindsTheExactSolution) {
  EXPECT_LT(figure(run_command({"examples/physics_informed"}), "largest error"), 0.01);
}

TEST(Examples, TheNeuralOdeLearnsTheFlowWithStepsOfItsOwnChoosing) {
  const CommandResult result = run_command({"examples/neural_ode"});
  EXPECT_LT(figure(result, "mean error"), 0.02);  // Predicting no movement gives 0.7.
  EXPECT_LT(figure(result, "fewest steps"), figure(result, "most steps"));
}

TEST(Examples, TheNewtonSolveRecoversTheEccentricity) {
  const CommandResult result = run_command({"examples/newton_solve"});
  EXPECT_LT(figure(result, "largest residual"), 1e-12);
  EXPECT_NEAR(figure(result, "eccentricity"), 0.6, 1e-5);
}

TEST(Examples, TheGaussianProcessFindsTheNoiseAndTheCurve) {
  const CommandResult result = run_command({"examples/gaussian_process"});
  EXPECT_NEAR(figure(result, "noise"), 0.2, 0.03);
  EXPECT_LT(figure(result, "mean error"), 0.06);  // One sample is off by 0.16.
  EXPECT_GT(figure(result, "within three deviations"), 0.95);
}

TEST(Examples, TheKalmanFilterLearnsBothNoises) {
  const CommandResult result = run_command({"examples/kalman_filter"});
  EXPECT_NEAR(figure(result, "swerve"), 0.1, 0.01);
  EXPECT_NEAR(figure(result, "noise"), 0.5, 0.02);
  EXPECT_LT(figure(result, "filter's error"), 0.75 * figure(result, "sensor's error"));
}

TEST(Examples, TheFourierOperatorHoldsOnAFinerGrid) {
  const CommandResult result = run_command({"examples/fourier_operator"});
  EXPECT_LT(figure(result, "on 64 points"), 0.05);
  EXPECT_LT(figure(result, "on 250 points"), 0.05);
}

TEST(Examples, PerSampleClippingWithstandsOutliers) {
  const CommandResult result = run_command({"examples/per_sample_clipping"});
  EXPECT_LT(figure(result, "clipped"), 0.05);
  EXPECT_GT(figure(result, "unclipped"), 1);
}

TEST(Examples, TheConvolutionalNetworkTellsBrightImagesFromDarkOnes) {
  const Tensor labels = arange(8) % 2;
  const Tensor images = broadcast_to(reshape(255 * labels, {8, 1, 1}), {8, 28, 28});
  for (const std::string part : {"train", "t10k"}) {
    write_text(part + "-images-idx3-ubyte.gz", gzipped(idx_bytes(images)));
    write_text(part + "-labels-idx1-ubyte.gz", gzipped(idx_bytes(labels)));
  }
  EXPECT_EQ(figure(run_command({"examples/fashion_cnn", temp_path("")}), "test accuracy"), 1);
}

TEST(Examples, TheGptLearnsATextThatRepeats) {
  std::string text;
  while (text.size() < 500) text += "abcdefg ";
  const CommandResult result = run_command({"examples/char_gpt", write_text("text", text), "8"});
  EXPECT_LT(figure(result, "step 8 loss"), 0.7);  // Guessing gives ln 8.
  EXPECT_NE(result.out.find("abcdefg"), std::string::npos) << result.out;
}

TEST(Examples, TheOnlineLearnersServersEndWithTheTrainedWeights) {
  EXPECT_GT(figure(run_command({"examples/online_learner"}), "accuracy"), 0.65);
}

TEST(Examples, ThoseWithOwnBatchesOrAnOwnOptimizerLearnAndResumeToTheSameBits) {
  for (const auto& [name, least] :
       {std::pair("tagger", 0.99), {"graph_network", 0.99}, {"own_optimizer", 0.65}}) {
    const std::string program = std::string("examples/") + name;
    const std::string whole = temp_path(name + std::string(".whole"));
    const std::string parts = temp_path(name + std::string(".parts"));
    EXPECT_GT(figure(run_command({program, whole, "4"}), "test accuracy"), least) << name;
    for (const char* epochs : {"1", "3", "4"})
      EXPECT_EQ(run_command({program, parts, epochs}).status, 0);
    EXPECT_TRUE(read_text(whole) == read_text(parts)) << name;
  }
}

TEST(Examples, TheCustomOpRuns) {
  EXPECT_EQ(run_command({"examples/custom_op"}).out, "[4., 2., 3.] f64[3]\n");
}

}  // namespace
}  // namespace reel
