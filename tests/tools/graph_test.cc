// reel graph show, run and convert.

#include <csignal>
#include <regex>
#include <thread>

#include "tests/tools/command.h"

namespace reel {
namespace {

namespace fs = std::filesystem;

std::string graph(const Words& words) {
  // As in train_test.cc, a leak check cannot see what holds the Vulkan driver's memory.
  const Words environment =
      words.back() == "vulkan" ? Words{"env", "LSAN_OPTIONS=detect_leaks=0"} : Words();
  const CommandResult result = run_command(environment + reel_command(Words{"graph"} + words));
  EXPECT_EQ(result.status, 0) << result.err;
  return result.out;
}

// With each run of spaces as one.
bool shows(const std::string& out, const std::string& text) {
  return std::regex_replace(out, std::regex(" +"), " ").find(text) != std::string::npos;
}

class GraphCommand : public testing::Test {
 protected:
  GraphCommand() {
    save_graph(trace(model, {{"x", {"batch", 4}}}, {"y"}), temp_path("model.json"));
    save_npy(x, temp_path("x.npy"));
  }

  static Tensor npy(const std::string& name) { return load_npy(temp_path(name)); }

  nn::Sequential model{nn::Linear(4, 32), nn::Relu(), nn::Linear(32, 3)};
  Tensor x = randn({5, 4});
};

TEST_F(GraphCommand, ShowCountsWhatIsThere) {
  graph({"convert", "model.json", "model.onnx"});
  for (const char* file : {"model.json", "model.onnx"}) {
    const std::string out = graph({"show", file});
    for (const char* text : {"x f32[batch,4]", "y f32[batch,3]", "Parameters: 259 in 4 tensors",
                             "2.weight f32[3,32]", "matmul 2", "batch=1"})
      EXPECT_TRUE(shows(out, text)) << text << '\n' << out;
    // Two products of 10 x 4 x 32 and 10 x 32 x 3 terms, and 320 values for the relu to pass over.
    const std::string sized = graph({"show", file, "--size", "batch=10"});
    EXPECT_TRUE(shows(sized, "FLOPs 4800\n")) << sized;
    EXPECT_TRUE(shows(sized, "planned memory 1.2 KiB")) << sized;
    expect_refusal({"graph", "show", file, "--size", "rows=10"},
                   R"(dimension "rows"; it has ["batch"])");
  }
}

TEST_F(GraphCommand, APictureHasAFrameForEachModule) {
  const std::string plain = graph({"show", "model.json", "--dot"});
  EXPECT_TRUE(std::regex_search(
      plain,
      std::regex(
          R"(cluster1 \{\nlabel="2".*\n.*"matmul\\nweight \[3,32\].*\n.*"add\\nbias.*\n\})")))
      << plain;
  const std::string fused = graph({"show", "model.json", "--dot", "--fused"});
  EXPECT_TRUE(shows(fused, R"("matmul_add\nweight [3,32]\nbias [3])")) << fused;
}

// A graph whose loop never ends for an input of 1.
void save_endless_loop() {
  const auto f = [](const Tensor& x) {
    const auto turn = [](const Tensor& y) { return cond(y > 9, exp, sqrt, y); };
    return while_loop([](const Tensor& y) { return y > 0; }, turn,
                      x + repeat_n(1LL << 50, sin, scalar(0.0F)));
  };
  save_graph(trace(f, {{"x", {}}}), temp_path("endless.json"));
}

TEST_F(GraphCommand, ShowsBodiesAndRunsNone) {
  save_endless_loop();
  const std::string out = graph({"show", "endless.json"});
  for (const char* text : {"while", "cond", "scan", "sqrt", "sin"})
    EXPECT_TRUE(shows(out, text)) << text << '\n' << out;
  for (const Words& flags : {Words{"--dot"}, Words{"--dot", "--fused"}}) {
    const std::string picture = graph(Words{"show", "endless.json"} + flags);
    for (const char* text : {"if_true", "if_false", "sqrt"})
      EXPECT_TRUE(shows(picture, text)) << text << '\n' << picture;
  }
}

TEST_F(GraphCommand, AnEndlessLoopCanBeInterrupted) {
  save_endless_loop();
  save_npy(scalar(1.0F), temp_path("one.npy"));
  const Command run(
      reel_command({"graph", "run", "endless.json", "--input", "x=one.npy", "--out", "out"}));
  // The folder is made just before the first step.
  while (!fs::exists(temp_path("out"))) std::this_thread::yield();
  run.signal(SIGINT);
  EXPECT_NE(run.wait().status, 0);
  EXPECT_TRUE(fs::is_empty(temp_path("out")));
}

TEST_F(GraphCommand, NamesStayText) {
  const std::string name = "\"] evil [URL=\"x\\N&lt;\x1b\n";
  const Variable weight(ones({4}), {.name = name + ".w"});
  save_graph(trace([&](const Tensor& t) { return t * weight; }, {{name, {4}}}),
             temp_path("odd.json"));
  const std::string dot = graph({"show", "odd.json", "--dot"});
  const std::string escaped = R"(label="\"] evil [URL=\"x\\N&amp;lt;\\x1b\\n)";
  EXPECT_TRUE(shows(dot, escaped + "\\nf32[4]\"")) << dot;
  EXPECT_TRUE(shows(dot, escaped + "\" style")) << dot;
  EXPECT_EQ(graph({"show", "odd.json"}).find('\x1b'), std::string::npos);
}

TEST_F(GraphCommand, RunsEitherFormatOnEitherDevice) {
  graph({"convert", "model.json", "model.onnx"});
  graph({"convert", "model.onnx", "again.json"});
  for (const char* file : {"model.json", "model.onnx", "again.json"}) {
    for (const char* device : {"cpu", "vulkan"}) {
      fs::remove_all(temp_path("a"));
      EXPECT_EQ(graph({"run", file, "--input", "x=x.npy", "--out", "a/b", "--device", device}),
                "a/b/y.npy  f32[5,3]\n");
      EXPECT_TRUE(matches(npy("a/b/y.npy"), model(x), 1e-5)) << file << device;
    }
  }
}

TEST_F(GraphCommand, TakesNumPysDefaultDTypesWhereNothingIsLost) {
  save_npy(cast(x, DType::kF64), temp_path("wide.npy"));
  graph({"run", "model.json", "--input", "x=wide.npy", "--out", "out"});
  EXPECT_TRUE(matches(npy("out/y.npy"), model(x), 1e-6));
  save_npy(full({1, 4}, 1e300, DType::kF64), temp_path("wide.npy"));
  expect_refusal({"graph", "run", "model.json", "--input", "x=wide.npy", "--out", "out"},
                 "cannot hold all the f64");

  save_graph(
      trace([](const Tensor& i) { return cast(i, DType::kBF16); }, {{"i", {"n"}, DType::kI32}}),
      temp_path("count.json"));
  const Words run = {"run", "count.json", "--input", "i=i.npy", "--out", "out"};
  save_npy(tensor<std::int64_t>({1, -2}), temp_path("i.npy"));
  graph(run);
  EXPECT_TRUE(matches(npy("out/output0.npy"), floats({1, -2})));
  for (const Tensor& lossy :
       {tensor<std::int64_t>({std::int64_t{1} << 40}), floats({0.5}), floats({kNan})}) {
    save_npy(lossy, temp_path("i.npy"));
    expect_refusal(Words{"graph"} + run, "\"i\": it is i32, which cannot hold");
  }
}

TEST_F(GraphCommand, AnOutputsNameCannotSteerWhereItIsWritten) {
  const auto save_with = [](const Words& names) {
    save_graph(trace([&](const Tensor& t) { return std::vector(names.size(), t); }, {{"x", {5, 4}}},
                     names),
               temp_path("odd.json"));
  };
  save_with({"../escape", "/rooted", "a/b", "a%2Fb", "..", std::string("x\0y", 3)});
  graph({"run", "odd.json", "--input", "x=x.npy", "--out", "out"});
  for (const char* file : {"%2E.%2Fescape", "%2Frooted", "a%2Fb", "a%252Fb", "%2E.", "x%00y"})
    EXPECT_TRUE(matches(npy(std::string("out/") + file + ".npy"), x)) << file;
  EXPECT_FALSE(fs::exists(temp_path("escape.npy")));
  save_with({"x"});
  expect_refusal({"graph", "run", "odd.json", "--input", "x=x.npy", "--out", "."},
                 "would replace this input");
  save_with({std::string(300, 'y')});
  expect_refusal({"graph", "run", "odd.json", "--input", "x=x.npy", "--out", "out"},
                 "too long a name");
}

TEST_F(GraphCommand, ASavedStepCarriesOnInOtherProcessesWithTheSameBits) {
  const nn::MixtureOfExperts experts(96, 20, {.width = 16});
  const Trainer trainer(
      [&](const Tensor& t) { return experts(dropout(data::scale_features(t), 0.1)); },
      data::sample_loss, optim::AdamW(experts.parameters()), {.max_gradient_norm = 1});
  const auto samples = data::synthetic_samples(8);
  const Tensor input = to_input_tensor(samples);
  const Tensor target = to_target_tensor(samples);
  save_npy(input, temp_path("input.npy"));
  save_npy(target, temp_path("target.npy"));
  for (int i = 0; i < 7; ++i) trainer.train_step(input, target);
  save_graph(trainer.graph(), temp_path("step.json"));

  const Words run = {"run",     "step.json",         "--input", "input0=input.npy",
                     "--input", "input1=target.npy", "--out",   "out"};
  graph(run + Words{"--steps", "60", "--save", "step.json", "--threads", "1"});
  graph(run + Words{"--steps", "40", "--save", "state.safetensors"});
  Tensor loss;
  for (int i = 0; i < 100; ++i) loss = trainer.train_step(input, target).loss;
  EXPECT_TRUE(matches(npy("out/output0.npy"), loss));
  EXPECT_TRUE(matches(load_tensors(temp_path("state.safetensors")), state(trainer.graph())));

  EXPECT_TRUE(shows(run_command(reel_command(Words{"graph"} + run)).err, "only --save keeps"));
  expect_refusal({"graph", "convert", "step.json", "step.onnx"}, "inference alone");
}

TEST_F(GraphCommand, RefusesMistakesBeforeItWritesAnything) {
  const Words run = {"graph", "run", "model.json", "--out", "out"};
  save_npy(ones({5, 3}), temp_path("narrow.npy"));
  expect_refusal(run, "\"x\" needs --input");
  expect_refusal(run + Words{"--input", "x.npy"}, "x.npy is not NAME=FILE");
  expect_refusal(run + Words{"--input", "z=x.npy"}, R"(no input "z"; it has ["x"])");
  expect_refusal(run + Words{"--input", "x=x.npy", "--input", "x=x.npy"}, "given twice");
  expect_refusal(run + Words{"--input", "x=absent.npy"}, "absent.npy: cannot read");
  expect_refusal(run + Words{"--input", "x=narrow.npy"}, "is f32[5,3], expected f32[batch,4]");
  expect_refusal(run + Words{"--input", "x=x.npy", "--save", "new.txt"}, "must end in");
  EXPECT_FALSE(fs::exists(temp_path("out")));
  expect_refusal(run + Words{"--input", "x=x.npy", "--save", "absent/new.json"},
                 "cannot write there");
  expect_refusal({"graph", "convert", "model.json", "model.txt"}, "must end in .json or .onnx");
  expect_refusal({"graph", "convert", "model.json", "model.json"}, "would replace");
  expect_refusal({"graph", "show", "model.json", "--size", "batch=0"}, "not a whole number");
  expect_refusal({"graph"}, "subcommand");
}

}  // namespace
}  // namespace reel
