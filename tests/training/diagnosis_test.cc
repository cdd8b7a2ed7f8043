// What shows a user where a run went wrong.

#include <cstring>

#include "tests/support.h"

namespace reel {
namespace {

struct Rooted : nn::Module {
  Variable shift = register_parameter("shift", floats({0, 0}));
  Tensor operator()(const Tensor& x) const { return sqrt(x + shift); }
};

struct Model : nn::Module {
  nn::ModuleList<nn::Sequential> blocks = register_module(
      "blocks", nn::ModuleList(2, [] { return nn::Sequential{nn::Identity(), Rooted()}; }));
  nn::Linear head = register_module("head", nn::Linear(2, 1));

  Tensor operator()(const Tensor& x) const { return head(blocks[1](blocks[0](x) - 1)); }
};

class Diagnosis : public BothModes {};
RUN_IN_BOTH_MODES(Diagnosis);

TEST_P(Diagnosis, AShapeErrorGivesTheLayersPath) {
  Model model;
  EXPECT_ERROR(in_mode(model)(ones({3})), kNotBroadcastable, "[3]", "(in layer \"blocks.0.1\")");
  model.blocks.append({nn::TransformerEncoderLayer(4, 2)});
  EXPECT_ERROR(in_mode(model.blocks[2])(ones({1, 3})), kShape,
               "(in layer \"blocks.2.0.self_attn\")");
  EXPECT_ERROR(model.head(ones({3})), kShape, "(in layer \"head\")");
  try {
    reshape(ones({3}), {2});
    ADD_FAILURE();
  } catch (const Error& error) {
    EXPECT_EQ(std::string(error.what()).find("layer"), std::string::npos);
  }
}

TEST_P(Diagnosis, ANanIsTracedToTheOpThatMadeItForwardsOrBackwards) {
  const Model model;
  const Trainer trainer(model, mse_loss, optim::SGD(model.parameters()), {.compile = compiled()});
  const TensorMap before = state(model);
  const auto step = [&](const Tensor& x) {
    return trainer.train_step(x, floats({9})).applied.item<bool>();
  };
  EXPECT_FALSE(step(floats({0.25, 4})));
  const NanCheck check;
  EXPECT_ERROR(step(floats({0.25, 4})), kNan, "`sqrt` (in layer \"blocks.1.1\") made it",
               "f32[2] from -0.5 to 1");
  EXPECT_ERROR(step(floats({kNan, 4})), kNan, "from outside", "`add` (in layer \"blocks.0.1\")");
  EXPECT_TRUE(matches(state(model), before));
  EXPECT_TRUE(step(floats({4, 9})));

  // Both slopes at 0 are infinite, with opposite signs.
  const Variable w(floats({0}), {.name = "w"});
  const auto slope = in_mode([&] { return backward(sum(sqrt(w) - 2 * sqrt(w)))[w]; });
  EXPECT_ERROR(slope(), kNan, "the gradient of Variable \"w\"", "in the gradient of `sqrt`", "inf");
}

TEST_P(Diagnosis, ANanThatIsDiscardedIsNoErrorAndHidesNoOther) {
  const Variable w(floats({-1, 4}));
  const Variable kept(floats({0, 0}), {.name = "kept"});
  const NanCheck check;
  const auto safe = [&] { return where(w > 0, sqrt(w), w); };
  EXPECT_TRUE(near(in_mode([&] { return backward(sum(safe()))[w]; })(), {1, 0.25}));
  EXPECT_ERROR(in_mode([&] { kept.assign(where(w > 0, sqrt(w), log(w))); })(), kNan,
               "Variable \"kept\"", "`log` made it");
  const auto in_a_loop = in_mode([](const Tensor& x) { return repeat_n(3, log, x); });
  EXPECT_ERROR(values(in_a_loop(floats({2}))), kNan, "`log` made it");
  EXPECT_ERROR(values(vmap([](const Tensor& x) { return x / x; })(floats({1, 0}))), kNan,
               "`divide`");
}

TEST(NanChecks, LeaveVariablesAsAPlanWouldAndNameOneThatHoldsANan) {
  const Variable count(scalar(0.0F));
  const Variable spoilt(floats({kNan}), {.name = "spoilt"});
  const auto f = compile([&] {
    count.assign(count + 1);
    return spoilt * 2;
  });
  {
    const NanCheck check;
    EXPECT_ERROR(f(), kNan, "Variable \"spoilt\" held it already");
  }
  EXPECT_TRUE(near(f(), {kNan}));
  EXPECT_TRUE(near(count, {1}));
}

TEST(TheEdgeOfACompiledFunction, NamesTheTensorAndTheCure) {
  const Variable w(floats({1, 2}));
  const auto step = compile([&](const Tensor& a, const Tensor& b) { backward(sum(a * b * w)); });
  EXPECT_ERROR(step(ones({1}), w * 2), kTrace, "tensor 1 of its arguments, f32[2]",
               "stop_gradient()");
  step(ones({1}), stop_gradient(w * 2));
  const auto forward = compile([&] { return sum(w); });
  EXPECT_ERROR(backward(forward()), kTrace, "tensor 0 of its results, f32[]", "together");
}

// The events of a file, without their lengths, checksums and times.
std::vector<std::string> events_in(const std::filesystem::path& folder) {
  const std::string bytes = read_text(*std::filesystem::directory_iterator(folder));
  std::vector<std::string> events;
  for (std::size_t at = 0; at < bytes.size();) {
    std::uint64_t length = 0;
    std::memcpy(&length, &bytes[at], sizeof length);
    events.push_back(bytes.substr(at + 12 + 9, length - 9));
    at += length + 16;
  }
  return events;
}

TEST(TensorBoard, EventsAreAsItsOwnWriterEncodesThem) {
  {
    TensorBoardWriter writer(temp_path("logs"), 7);
    writer.add_scalar("loss", 0.5, 300);
  }
  // Their file has that one event. Its first 12 bytes are its length and a checksum of that.
  const std::string theirs = read_text("tests/golden/files/events.tfrecords");
  std::filesystem::create_directory(temp_path("theirs"));
  write_text("theirs/events", theirs);
  EXPECT_EQ(events_in(temp_path("logs")).back(), events_in(temp_path("theirs")).back());
  const std::string ours = read_text(*std::filesystem::directory_iterator(temp_path("logs")));
  EXPECT_NE(ours.find(theirs.substr(0, 12)), std::string::npos);
  EXPECT_ERROR(TensorBoardWriter(write_text("file", "") / "below"), kFile, "below");
}

TEST(TensorBoard, GetsAFitsStepsAndEpochs) {
  const nn::Linear model(1, 1);
  const data::Loader rows(data::TensorDataset(ones({6, 1}), ones({6, 1})), {.batch = 1});
  Trainer(model, mse_loss, optim::SGD(model.parameters()))
      .fit(rows, {.epochs = 2,
                  .test = rows,
                  .progress = false,
                  .tensorboard = temp_path("logs"),
                  .tensorboard_steps = 4});
  std::map<std::string, int> counts;
  for (const std::string& event : events_in(temp_path("logs"))) {
    for (const char* tag : {"step_loss", "train_loss", "test_loss", "learning_rate"})
      counts[tag] += event.find(tag) != std::string::npos ? 1 : 0;
  }
  EXPECT_EQ(counts,
            (std::map<std::string, int>{
                {"step_loss", 3}, {"train_loss", 2}, {"test_loss", 2}, {"learning_rate", 2}}));
}

}  // namespace
}  // namespace reel
