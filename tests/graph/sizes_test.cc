// Named dimensions. A graph must give what its function does, at every size that it takes.

#include "reel/core/ir/size.h"
#include "tests/support.h"

namespace reel {
namespace {

using In = const Tensor&;
using Unary = std::function<Tensor(In)>;
using internal::Size;

Graph saved(const Unary& f, const std::vector<Extent>& shape) {
  save_graph(trace(f, {{"x", shape}}), temp_path("graph.json"));
  return load_graph(temp_path("graph.json"));
}

void expect_right_at(const Unary& f, const Graph& graph, const std::vector<Shape>& shapes) {
  const auto compiled = compile(graph);
  for (const Shape& shape : shapes) {
    const Tensor x = randn(shape);
    EXPECT_TRUE(matches(graph(x)[0], f(x), 1e-5)) << shape;
    EXPECT_TRUE(matches(compiled(x)[0], f(x), 1e-4)) << shape;
  }
}

// `f` of a vector, whose result has the extent `formula`.
void expect_free_length(const Unary& f, const std::string& formula) {
  const Graph graph = saved(f, {"n"});
  EXPECT_EQ(graph.outputs()[0].shape[0].name, formula);
  for (const std::int64_t n : {1, 2, 3, 8, 11, 1500}) {
    const Tensor x = randn({n});
    EXPECT_TRUE(matches(graph(x)[0], f(x), 1e-6)) << formula << " at " << n;
  }
}

TEST(Size, ReadsWhatItWritesAndRoundsDown) {
  const Size n = Size::named("n");
  const Size size = ((2 * n - 7).over(3) + 1) * Size::named("m") + n.at_most(4) - n.at_least(2);
  for (const Size& each : {size, Size::parse(size.text())}) {
    EXPECT_EQ(each.at({{"n", 1}, {"m", 5}}), (-2 + 1) * 5 + 1 - 2);
    EXPECT_EQ(each.at({{"n", 9}, {"m", 2}}), (3 + 1) * 2 + 4 - 9);
  }
  EXPECT_EQ(((n + 1) * (n - 1) - n * n).text(), "-1");
  EXPECT_EQ((4 * n + 2).over(2).text(), "2*n+1");
}

TEST(Size, RefusesWhatIsNoFormula) {
  const std::string deep = std::string(2000, '(') + "n" + std::string(2000, ')');
  for (const std::string text : {"", "n+", "floor(n/0)", "floor(n/m)", "min(n)", "2n", "n n",
                                 "9223372036854775807*2*n", deep.c_str()})
    EXPECT_THROW(Size::parse(text), Error) << text;
}

TEST(NamedDimensions, PassThroughSlicesAndJoins) {
  expect_free_length([](In x) { return slice(x, 0, 1); }, "max(n-1,0)");
  expect_free_length([](In x) { return slice(x, 0, 0, 1024); }, "min(n,1024)");
  expect_free_length([](In x) { return slice(x, 0, -3); }, "min(n,3)");
  expect_free_length([](In x) { return slice(x, 0, 0, {}, 2); }, "floor((n+1)/2)");
  expect_free_length([](In x) { return concat({x, ones({1}), flip(x)}); }, "2*n+1");
  expect_free_length([](In x) { return pad(x, {{2, 3}}); }, "n+5");
}

TEST(NamedDimensions, FollowWhatTheProgramComputed) {
  expect_free_length([](In x) { return sum(x) * ones({x.size() / 2}); }, "floor(n/2)");
  expect_free_length([](In x) { return arange(3 * x.size() + 1, DType::kF32) * sum(x); }, "3*n+1");
  expect_free_length([](In x) { return pad(x, {{0, (8 - x.size() % 8) % 8}}); },
                     "8*floor((n+7)/8)");
  expect_free_length(grad([](In x) { return mean(square(slice(x, 0, -5))); }), "n");
}

TEST(NamedDimensions, FollowFractionsAndRounding) {
  const Unary functions[] = {
      [](In x) { return slice(x, 0, 0, x.size() / 7 * 7); },
      [](In x) { return slice(x, 0, x.size() * 4 / 5); },
      [](In x) { return roll(x, x.size() / 2, 0); },
      [](In x) { return concat({x, ones({x.size() % 16})}); },
      [](In x) { return flatten(nn::AdaptiveAvgPool2d(7)(reshape(x, {1, 1, 1, -1}))); }};
  for (const Unary& f : functions) expect_right_at(f, saved(f, {"n"}), {{9}, {14}, {301}, {4999}});
  const Unary square_part = [](In x) { return slice(x, 1, 0, std::min(x.size(0), x.size(1))); };
  expect_right_at(square_part, saved(square_part, {"rows", "columns"}), {{3, 5}, {5, 3}});
}

TEST(NamedDimensions, AResNetTakesAnyResolution) {
  const nn::Sequential stem{nn::Conv2d(3, 4, 7, {.stride = 2, .padding = 3}), nn::BatchNorm2d(4),
                            nn::Relu(), nn::MaxPool2d(3, {.stride = 2, .padding = 1})};
  const nn::Sequential block{nn::Conv2d(4, 8, 3, {.stride = 2, .padding = 1}), nn::Relu(),
                             nn::Conv2d(8, 8, 3, {.padding = 1, .groups = 8})};
  const nn::Conv2d shortcut(4, 8, 1, {.stride = 2});
  stem.eval();
  const Unary model = [&](In x) {
    const Tensor h = stem(x);
    return mean(relu(block(h) + shortcut(h)), {2, 3});
  };
  const std::vector<Extent> images = {"batch", 3, "height", "width"};
  expect_right_at(model, saved(model, images), {{1, 3, 1, 1}, {2, 3, 33, 20}});
  const Unary slope = grad([&](In x) { return sum(model(x)); });
  expect_right_at(slope, saved(slope, images), {{2, 3, 17, 30}});
}

TEST(NamedDimensions, AUNetTakesTheResolutionsThatItsSkipsAllow) {
  const nn::Sequential down{nn::MaxPool2d(2), nn::Conv2d(2, 2, 3, {.padding = 1})};
  const nn::ConvTranspose2d up(4, 2, 2, {.stride = 2});
  const nn::ConvTranspose2d lowest(2, 2, 2, {.stride = 2});
  const Unary model = [&](In x) {
    const Tensor half = down(x);
    return concat({x, up(concat({half, lowest(down(half))}, 1))}, 1);
  };
  const Graph graph = saved(model, {1, 2, "height", "width"});
  expect_right_at(model, graph, {{1, 2, 4, 4}, {1, 2, 20, 12}});
  EXPECT_ERROR(graph(ones({1, 2, 10, 8})), kShape, "height", "multiples of 4");
}

TEST(NamedDimensions, AUNetThatPadsItsSkipsTakesAnyResolution) {
  const nn::Sequential down{nn::MaxPool2d(2), nn::Conv2d(2, 2, 3, {.padding = 1})};
  const nn::ConvTranspose2d up(2, 2, 2, {.stride = 2});
  const std::function<Tensor(In, int)> level = [&](In x, int depth) {
    if (depth == 0) return x;
    const Tensor y = up(level(down(x), depth - 1));
    const std::int64_t rows = x.size(2) - y.size(2);
    const std::int64_t columns = x.size(3) - y.size(3);
    return x +
           pad(y,
               {{0, 0}, {0, 0}, {rows / 2, rows - rows / 2}, {columns / 2, columns - columns / 2}});
  };
  const Unary model = [&](In x) { return level(x, 4); };
  expect_right_at(model, saved(model, {"batch", 2, "height", "width"}),
                  {{1, 2, 16, 32}, {2, 2, 31, 42}});
}

TEST(NamedDimensions, ATaggerTakesAnyBatchAndLength) {
  const nn::LSTM lstm(3, 4, {.layers = 2, .bidirectional = true});
  const nn::Conv1d smooth(8, 2, 3, {.padding = 1});
  const Unary model = [&](In x) { return smooth(swapaxes(lstm(x).output, 1, 2)); };
  expect_right_at(model, saved(model, {"batch", "length", 3}), {{1, 1, 3}, {3, 7, 3}});
  const Unary slope = grad([&](In x) { return sum(model(x)); });
  expect_right_at(slope, saved(slope, {"batch", "length", 3}), {{2, 5, 3}});
}

TEST(NamedDimensions, ABranchOnASizeEndsTheRange) {
  const Graph small = saved([](In x) { return x.size() < 3 ? -x : 2 * x; }, {"n"});
  EXPECT_TRUE(near(small(ones({3}))[0], {2, 2, 2}));
  EXPECT_ERROR(small(ones({2})), kShape, "n", "from 3");
  const Graph large = saved([](In x) { return x.size() > 5000 ? sum(x) : mean(x); }, {"n"});
  EXPECT_TRUE(near(large(ones({5000}))[0], {1}));
  EXPECT_ERROR(compile(large)(ones({5001})), kShape, "5001", "5000");
}

TEST(NamedDimensions, ABandOrAPeriodIsNeverMissed) {
  const Graph band =
      saved([](In x) { return x.size() >= 90 && x.size() <= 110 ? 2 * x : x; }, {"n"});
  EXPECT_ERROR(band(ones({100})), kShape, "from 111");
  EXPECT_ERROR(saved([](In x) { return x.size() == 77 ? -x : x; }, {"n"})(ones({77})), kShape,
               "from 78");
  EXPECT_ERROR(saved([](In x) { return x.size() % 100 == 0 ? -x : x; }, {"n"}), kTrace, "\"n\"",
               "901", "999");
}

TEST(NamedDimensions, ACondOnASizeIsRightAtEverySize) {
  const Unary f = [](In x) { return cond(full({}, x.size(), DType::kI64) == 7777, exp, sin, x); };
  expect_right_at(f, saved(f, {"n"}), {{1}, {7777}, {7778}});
}

TEST(NamedDimensions, AnInputThatIsTooLargeIsRefused) {
  constexpr std::int64_t kHuge = std::int64_t{1} << 40;
  EXPECT_ERROR(trace([](In x) { return x; }, {{"x", {kHuge, "n", kHuge}}}), kShape, "too large");
}

TEST(NamedDimensions, AnErrorSaysWhenASizeIsAProbes) {
  const auto traced = [](const Unary& f) { trace(f, {{"x", {"batch"}}}); };
  EXPECT_ERROR(traced([](In x) { return x + ones({7}); }), kNotBroadcastable, "[960]",
               "batch = 960", "probe");
  EXPECT_ERROR(traced([](In x) { return x * (1.0 / static_cast<double>(x.size())); }), kTrace,
               "\"batch\"", "scalar");
  EXPECT_ERROR(traced([](In x) { return stack(unstack(x)); }), kTrace, "\"batch\"",
               "sizes that trace tries");
  EXPECT_ERROR(trace(relu, {{"x", {"2*n"}}}), kInvalidArgument, "2*n");
  EXPECT_ERROR(trace(relu, {}), kInvalidArgument, "0 inputs");
}

}  // namespace
}  // namespace reel
