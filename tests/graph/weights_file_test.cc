#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <complex>
#include <csignal>
#include <set>
#include <thread>

#include <nlohmann/json.hpp>

#include "tests/support.h"

namespace reel {
namespace {

namespace fs = std::filesystem;

class WeightsFile : public testing::Test {
 protected:
  // Both hold `value` throughout, and only the larger goes into the weights file.
  void save(float value, const std::string& name = "g.json") const {
    small.assign(full({64}, value));
    large.assign(full({65}, value));
    save_graph(graph, temp_path(name));
  }

  static Tensor loaded(const std::string& name = "g.json") {
    return load_graph(temp_path(name))()[0];
  }
  static Tensor all_of(float value) { return full({129}, value); }
  static std::string text() { return read_text(temp_path("g.json")); }
  static std::string weights_name() { return nlohmann::json::parse(text())["weights"]["file"]; }
  static Graph load_edited(const std::string& from, const std::string& to) {
    return load_graph(write_text("edited.json", replaced(text(), from, to)));
  }

  static std::set<std::string> files() {
    std::set<std::string> names;
    for (const fs::path& file : fs::directory_iterator(temp_path("")))
      names.insert(file.filename());
    return names;
  }

  Variable small{zeros({64}), {.name = "small"}};
  Variable large{zeros({65}), {.name = "large"}};
  Graph graph = trace([this] { return concat({small, large}); }, {});
};

TEST_F(WeightsFile, HoldsTheLargeTensorsAndReplacesTheEarlierOne) {
  save(1);
  const std::string first = weights_name();
  EXPECT_TRUE(matches(load_tensors(temp_path(first)), {{"large", ones({65})}}));
  save(2);
  EXPECT_NE(weights_name(), first);
  save(2);
  EXPECT_EQ(files(), (std::set<std::string>{"g.json", weights_name()}));
  EXPECT_TRUE(matches(loaded(), all_of(2)));
  save_graph(trace([] { return ones({}); }, {}), temp_path("g.json"));
  EXPECT_EQ(files().size(), 1);
}

TEST_F(WeightsFile, ItsChecksumIsZlibs) {
  save(1);
  // From Python's zlib.crc32 of the file.
  EXPECT_EQ(weights_name(), "g.9d8b873f.safetensors");
}

TEST_F(WeightsFile, ACopyOfTheGraphKeepsItsWeights) {
  save(1);
  fs::copy(temp_path("g.json"), temp_path("best.bak"));
  save(2);
  EXPECT_TRUE(matches(loaded("best.bak"), all_of(1)));
}

TEST_F(WeightsFile, LiesBesideTheTargetOfALink) {
  fs::create_directory(temp_path("run"));
  save(1, "run/model.json");
  fs::create_symlink("run/model.json", temp_path("latest.json"));
  save(2, "latest.json");
  EXPECT_TRUE(matches(loaded("latest.json"), all_of(2)));
  EXPECT_TRUE(matches(loaded("run/model.json"), all_of(2)));
  EXPECT_EQ(std::distance(fs::directory_iterator(temp_path("run")), {}), 2);
}

TEST_F(WeightsFile, AFailedSaveLeavesNothing) {
  fs::create_directory(temp_path("g.json"));
  EXPECT_ERROR(save(1), kFile, "g.json", "cannot write");
  EXPECT_EQ(files().size(), 1);
}

TEST_F(WeightsFile, AKilledSaveLeavesAPairThatBelongsTogether) {
  save(0);
  std::set<float> seen;
  for (int round = 1; round <= 40 || seen.size() < 10; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      for (int i = 0;; ++i) save(static_cast<float>(1000 * round + i));
    }
    std::this_thread::sleep_for(std::chrono::microseconds(397 * round));
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    const Tensor found = loaded();
    seen.insert(found[0].item<float>());
    ASSERT_TRUE(matches(found, all_of(found[0].item<float>())));
  }
}

TEST_F(WeightsFile, OneThatIsMissingOrChangedIsRefused) {
  save(1);
  const fs::path weights = temp_path(weights_name());
  EXPECT_ERROR(load_edited("[65], \"trainable\"", "[66], \"trainable\""), kFile,
               "variable \"large\"", "the weights file has f32[65]");
  save_tensors({{"large", full({65}, 3.0)}}, weights);
  EXPECT_ERROR(loaded(), kFile, "g.json", weights_name(), "another graph");
  const std::string checksum = R"(, "crc32": ")" + weights_name().substr(2, 8) + '"';
  EXPECT_TRUE(matches(state(load_edited(checksum, "")).at("large"), full({65}, 3.0)));
  save_tensors({{"large", ones({65})}, {"small", ones({64})}}, weights);
  EXPECT_ERROR(load_edited(checksum, ""), kFile, "variable \"small\"", "both");
  fs::resize_file(weights, 100);
  EXPECT_ERROR(loaded(), kFile, weights_name(), "cut short");
  fs::remove(weights);
  EXPECT_ERROR(loaded(), kFile, weights_name(), "copy the two together");
  ASSERT_EQ(mkfifo(weights.c_str(), 0600), 0);
  EXPECT_ERROR(loaded(), kFile, "there is no file");
}

TEST_F(WeightsFile, CannotLieOutsideTheFolder) {
  save(1);
  fs::create_directory(temp_path("inner"));
  fs::create_symlink(temp_path(weights_name()), temp_path("inner/link"));
  for (const std::string& path :
       {"../" + weights_name(), temp_path(weights_name()).string(), std::string("link")}) {
    EXPECT_ERROR(load_graph(write_text("inner/g.json", replaced(text(), weights_name(), path))),
                 kFile, "leaves the model's folder");
  }
}

TEST_F(WeightsFile, WhatSafetensorsCannotHoldStaysInline) {
  const Variable odd(ones({100}), {.name = "__metadata__"});
  const Tensor wide = full({100}, std::complex(1.0, 2.0), DType::kComplex128);
  save_graph(trace([&] { return std::vector<Tensor>{odd, wide}; }, {}), temp_path("g.json"));
  EXPECT_EQ(files().size(), 1);
  EXPECT_TRUE(matches(load_graph(temp_path("g.json"))()[1], wide));
}

}  // namespace
}  // namespace reel
