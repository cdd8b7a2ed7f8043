#include "tests/support.h"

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

TEST(Examples, TheReadmeShowsTheFirstProgram) {
  EXPECT_NE(read_text("README.md").find(read_text("examples/first_program.cc")), std::string::npos);
}

}  // namespace
}  // namespace reel
