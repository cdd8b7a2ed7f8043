// What `reel train` leaves when it is stopped, and how it carries on.

#include <csignal>
#include <random>
#include <thread>

#include "tests/tools/command.h"

namespace reel {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

class Resume : public testing::Test {
 protected:
  void SetUp() override { write_shop("shop.csv", 400); }

  // With every kind of state that a run can have. An epoch is 11 steps.
  static Words flags(const std::string& out, const std::string& epochs = "6") {
    return {"--data",     "shop.csv", "--target",     "kind", "--batch",  "24",
            "--epochs",   epochs,     "--accumulate", "3",    "--warmup", "10",
            "--patience", "1000",     "--out",        out};
  }

  static Command start(const Words& words) { return Command(reel_command(Words{"train"} + words)); }

  static void await_checkpoint(const std::string& out) {
    const Clock::time_point limit = Clock::now() + 60s;
    while (!fs::exists(temp_path(out) / "checkpoint.safetensors") && Clock::now() < limit)
      std::this_thread::sleep_for(200us);
  }

  static int step_of_stop(const CommandResult& result) {
    const std::string said = "stopped after step ";
    return std::stoi(result.err.substr(result.err.find(said) + said.size()));
  }

  static void expect_same_run(const std::string& a, const std::string& b) {
    for (const char* file : {"/model.safetensors", "/metrics.jsonl"})
      EXPECT_TRUE(file_text(a + file) == file_text(b + file)) << b << file;
    EXPECT_EQ(std::distance(fs::directory_iterator(temp_path(b)), {}), 9);
  }
};

TEST_F(Resume, ARunThatIsKilledAtAnyMomentEndsWithTheSameBits) {
  const Words often = {"--checkpoint-seconds", "0.002", "--resume"};
  const Clock::time_point began = Clock::now();
  EXPECT_EQ(train(flags("unbroken") + often)["resumed_from_step"], 0);
  const Clock::duration length = Clock::now() - began;

  std::mt19937 random(std::random_device{}());
  for (int trial = 0; trial < 10; ++trial) {
    const std::string out = "killed" + std::to_string(trial);
    for (const char* threads : {"1", "3"}) {
      const Command run = start(flags(out) + often + Words{"--threads", threads});
      // Half of the trials are sure to have something to resume.
      if (trial % 2 == 0) await_checkpoint(out);
      std::this_thread::sleep_for(length * std::uniform_real_distribution(0.0, 0.6)(random));
      run.signal(SIGKILL);
      run.wait();
    }
    const nlohmann::json summary = train(flags(out) + often + Words{"--threads", "2"});
    EXPECT_TRUE(trial % 2 == 1 || summary["resumed_from_step"] > 0);
    expect_same_run("unbroken", out);
  }
}

TEST_F(Resume, ASignalWritesACheckpoint) {
  for (const int signal : {SIGINT, SIGTERM}) {
    const std::string out = std::to_string(signal);
    const Command run = start(flags(out, "1000000"));
    await_checkpoint(out);
    run.signal(signal);
    const CommandResult result = run.wait();
    EXPECT_EQ(result.status, 128 + signal);
    const int step = step_of_stop(result);

    const std::string epochs = std::to_string(step / 11 + 1);
    EXPECT_EQ(train(flags(out, epochs) + Words{"--resume"})["resumed_from_step"], step);
    train(flags(out + "unbroken", epochs));
    expect_same_run(out + "unbroken", out);
  }
}

TEST_F(Resume, EpochsAreTheTotal) {
  train(flags("unbroken", "3"));
  train(flags("run", "2"));
  const nlohmann::json summary = train(flags("run", "3") + Words{"--resume"});
  EXPECT_EQ(summary["resumed_from_step"], 22);
  EXPECT_EQ(summary["steps"], 33);
  expect_refusal(Words{"train", "--resume"} + flags("run", "1"), "--epochs is the total");
  expect_same_run("unbroken", "run");
}

TEST_F(Resume, AnEarlierRunIsNeverReplacedUnasked) {
  train(flags("run", "1"));
  fs::copy(temp_path("run"), temp_path("copy"));
  const Words again = Words{"train"} + flags("run", "2");
  expect_refusal(again, "--overwrite");
  expect_refusal(again + Words{"--resume", "--width", "8"}, "--width was 128 and is now 8");
  write_shop("shop.csv", 400, /*seed=*/1);
  expect_refusal(again + Words{"--resume"}, "the training data was 255 rows");
  expect_same_run("copy", "run");

  fs::remove(temp_path("run/checkpoint.safetensors"));
  expect_refusal(again + Words{"--resume"}, "no checkpoint");
  write_text("run/notes.txt", "mine");
  EXPECT_EQ(train(flags("run", "2") + Words{"--overwrite"})["steps"], 22);
  EXPECT_EQ(file_text("run/notes.txt"), "mine");
}

TEST_F(Resume, ARunOutlastsItsStoppedReplacementAndTheFlagsSayWhichCarriesOn) {
  train(flags("run", "1"));
  const Files earlier = files_in("run");
  const Words narrow = {"--width", "16"};
  const Command run = start(flags("run", "1000000") + narrow + Words{"--overwrite"});
  await_checkpoint("run/.reel-next");
  run.signal(SIGTERM);
  const int step = step_of_stop(run.wait());
  EXPECT_TRUE(files_in("run") == earlier);

  expect_refusal(Words{"train", "--resume", "--width", "9"} + flags("run"), "was 16 and is now 9");
  EXPECT_EQ(train(flags("run", "2") + Words{"--resume"})["resumed_from_step"], 11);
  const std::string epochs = std::to_string(step / 11 + 1);
  EXPECT_EQ(train(flags("run", epochs) + narrow + Words{"--resume"})["resumed_from_step"], step);
  train(flags("unbroken", epochs) + narrow);
  expect_same_run("unbroken", "run");
}

TEST_F(Resume, ARunThatBeganWithoutLoadBalancingStaysSo) {
  const Words experts = {"--model", "moe", "--width", "8", "--depth", "1"};
  const Words unbalanced = experts + Words{"--load-balancing", "0"};
  train(flags("unbroken", "2") + unbalanced);
  train(flags("run", "1") + unbalanced);
  train(flags("run", "2") + experts + Words{"--resume"});
  EXPECT_TRUE(file_text("run/model.safetensors") == file_text("unbroken/model.safetensors"));
}

TEST_F(Resume, TwoRunsCannotShareAFolder) {
  const Command run = start(flags("run", "1000000"));
  await_checkpoint("run");
  expect_refusal(Words{"train", "--resume"} + flags("run"), "another reel train");
  run.signal(SIGKILL);
  run.wait();
}

}  // namespace
}  // namespace reel
