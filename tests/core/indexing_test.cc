// The edges of sorting, indexing, pooling and attention.

#include "tests/edges.h"

namespace reel {
namespace {

constexpr int kLowest = std::numeric_limits<int>::min();

RUN_IN_BOTH_MODES(Edges);

TEST_P(Edges, OrderingPutsNanLastAndIsStable) {
  const Tensor x = floats({2, -kNan, -kInf, 1});
  EXPECT_TRUE(near(run([](In t) { return topk(t[0], 4, 0, /*largest=*/false).values; }, {x}),
                   {-kInf, 1, 2, kNan}));
  EXPECT_TRUE(matches(run([](In t) { return topk(t[0], 4).indices; }, {floats({0, 5, -0.0, 5})}),
                      ints({1, 3, 0, 2})));
  EXPECT_TRUE(near(run([](In t) { return stack({argmax(t[0]), argmin(t[0])}); }, {x}), {1, 1}));
  EXPECT_TRUE(
      near(run([](In t) { return argmin(t[0], 1); }, {tensor<int>({3, kLowest, 0, 0}, {2, 2})}),
           {1, 0}));
}

TEST_P(Edges, SortingKeepsTheOrderOfEqualValuesAtAnyLength) {
  EXPECT_TRUE(near(run([](In x) { return sort(x[0]); }, {floats({2, -kNan, -kInf, 1})}),
                   {-kInf, 1, 2, kNan}));
  const Tensor cycle = floats({kNan, 0, -kNan, -0.0});
  for (const Tensor& x : {cycle, lengthened(cycle)}) {
    const Tensor evens = arange(0, x.size(), 2);
    EXPECT_TRUE(matches(run([](In t) { return argsort(t[0]); }, {x}), concat({evens + 1, evens})));
    EXPECT_TRUE(matches(run([](In t) { return argsort(t[0], 0, /*descending=*/true); }, {x}),
                        concat({evens, evens + 1})));
  }
}

TEST_P(Edges, IndicesOfAnyIntegerDTypeAreChecked) {
  const Function take = [](In x) { return take_along_axis(x[0], x[1], 0); };
  const Tensor x = floats({10, 20, 30});
  for (const DType dtype : those_on_device({DType::kI8, DType::kI32, DType::kI64})) {
    EXPECT_TRUE(near(run(take, {x, cast(ints({-1, 0}), dtype)}), {30, 10}));
  }
  EXPECT_ERROR(run(take, {x, ints({3})}), kIndex, "index 3", "extent 3");
  EXPECT_ERROR(run(take, {x, ints({-4})}), kIndex, "index -4");
  EXPECT_ERROR(run(take, {x, tensor<std::uint32_t>({0xFFFFFFFF})}), kIndex, "4294967295");
  EXPECT_ERROR(run(take, {x, x}), kDTypeMismatch, "f32");
}

TEST_P(Edges, EveryOpThatTakesIndicesChecksThem) {
  const std::vector<std::pair<std::string, Function>> ops = {
      {"take", [](In x) { return take(x[0], x[1]); }},
      {"scatter", [](In x) { return scatter(x[0], x[1], 1, 0); }},
      {"scatter_add", [](In x) { return scatter_add(x[0], x[1], 1, 0); }},
      {"one_hot", [](In x) { return one_hot(x[1], 3); }}};
  for (const auto& [name, f] : ops) {
    EXPECT_ERROR(run(f, {ones({3}), ints({0, 3})}), kIndex, name + ":", " 3 ");
    EXPECT_ERROR(run(f, {ones({3}), where(arange(50'000) == 49'999, -4, 0)}), kIndex, name + ":",
                 "-4");
    if (device_has(DType::kI64)) {
      EXPECT_ERROR(run(f, {ones({3}), tensor<std::int64_t>({1L << 32})}), kIndex, "4294967296");
    }
    EXPECT_ERROR(run(f, {ones({3}), floats({0})}), kDTypeMismatch, name + ":", "f32");
  }
  EXPECT_ERROR(run(ops[0].second, {ones({0}), ints({0})}), kIndex, "extent 0");
  EXPECT_ERROR(run([](In x) { return take(x[0], x[1], 0); }, {ones({3, 0}), ints({7})}), kIndex,
               "index 7");
  EXPECT_ERROR(run(ops[3].second, {ones({3}), ints({-1})}), kIndex, "one_hot", "-1");
}

TEST_P(Edges, AViewFourBytesIntoItsStorageIsAsGoodAsAny) {
  const Tensor data = slice(arange(100, DType::kF32), 0, 1);
  const Tensor indices = slice(ints({99, 1, 2}), 0, 1);
  EXPECT_TRUE(
      near(run([](In x) { return take_along_axis(x[0] + x[0], x[1], 0) + matmul(x[0], x[0]); },
               {data, indices}),
           {328354, 328356}));
}

TEST_P(Edges, TheLastWriteOfAScatterWinsAndGetsTheGradient) {
  for (const int count : {2, 50'000}) {
    const Tensor place = ones({count}, DType::kI32);
    const Tensor updates = arange(count, DType::kF32);
    const auto write = [&](const Tensor& u) { return scatter(floats({7, 8}), place, u, 0); };
    EXPECT_TRUE(near(in_mode(write)(updates), {7, count - 1.0}));
    EXPECT_TRUE(matches(gradient(write, updates), cast(updates == count - 1, DType::kF32)));
    const auto overwrite = [&](const Tensor& x) { return scatter(x, place, updates, 0); };
    EXPECT_TRUE(near(gradient(overwrite, floats({7, 8})), {1, 0}));
  }
}

TEST_P(Edges, ScatterAddCountsSkewedAndScatteredIndices) {
  constexpr int kLength = 3000;
  std::vector<int> places;
  std::vector<double> expected(2 * 50 * 2);
  for (int i = 0; i < 2 * kLength * 2; ++i) {
    places.push_back(i % 7 < 5 ? 20 + i % 2 : i * 31 % 50);
    expected[(i / (kLength * 2) * 50 + places.back()) * 2 + i % 2] += i % 100;
  }
  const Shape shape = {2, kLength, 2};
  const Tensor updates = reshape(cast(arange(2 * kLength * 2) % 100, DType::kF32), shape);
  EXPECT_TRUE(near(run([](In x) { return scatter_add(x[0], x[1], x[2], 1); },
                       {zeros({2, 50, 2}), tensor(places, shape), updates}),
                   expected));
}

TEST_P(Edges, MaxPoolingKeepsNanAndFavoursTheFirst) {
  const auto pool = [](const Tensor& x) { return max_pool1d(expand_dims(x, 0), 2); };
  const Tensor x = floats({2, 2, 1, kNan, -kInf, -kInf});
  for (const auto& length : {+[](const Tensor& t) { return t; }, lengthened}) {
    EXPECT_TRUE(near(in_mode(pool)(length(x)), values(length(floats({2, kNan, -kInf})))));
    EXPECT_TRUE(matches(gradient(pool, length(x)), length(floats({1, 0, 0, 1, 1, 0}))));
  }
}

TEST_P(Edges, PaddingNeverWinsAMaxPool) {
  const auto pool = [](const Tensor& x) { return max_pool2d(x, 2, {.padding = 1}); };
  EXPECT_TRUE(near(gradient(pool, full({1, 2, 2}, -kInf)), {1, 1, 1, 1}));
}

TEST_P(Edges, CausalAttentionStartsAtTheFirstKey) {
  const Function attend = [](In x) {
    return scaled_dot_product_attention(x[0], x[1], x[2], {.is_causal = true});
  };
  EXPECT_TRUE(near(run(attend, {zeros({2, 4}), ones({3, 4}), tensor<float>({3, 6, 12}, {3, 1})}),
                   {3, 4.5}));
}

TEST_P(Edges, WhatAQueryMayNotSeeCannotMakeItNan) {
  const Tensor spoilt = tensor<float>({2, 4, kNan}, {3, 1});
  const Tensor visible = tril(ones({3, 3}, DType::kBool));
  for (const AttentionOptions& options : {AttentionOptions{.is_causal = true},
                                          {.mask = visible},
                                          {.mask = where(visible, 0, -kInf)}}) {
    const Function attend = [&](In x) {
      return scaled_dot_product_attention(x[0], x[1], x[2], options);
    };
    EXPECT_TRUE(near(run(attend, {zeros({3, 1}), ones({3, 1}), spoilt}), {2, 3, kNan}));
    EXPECT_TRUE(near(run(attend, {zeros({3, 1}), spoilt, ones({3, 1})}), {1, 1, kNan}));
  }
  // The second key's score is 2 more for each unit of the query, and so is its value.
  const auto of_cache = [&](const Tensor& query) {
    return scaled_dot_product_attention(query, spoilt, spoilt, {.length = scalar(2)});
  };
  EXPECT_TRUE(near(gradient(of_cache, zeros({1, 1})), {1}));
}

TEST_P(Edges, AttentionDropsTheWeightsThatDropoutWould) {
  const Tensor x = randn({2, 3, 5, 4});
  manual_seed(3);
  const Tensor expected = matmul(dropout(softmax(matmul(x, swapaxes(x, 2, 3)) / 2), 0.4), x);
  manual_seed(3);
  EXPECT_TRUE(matches(
      run([](In in) { return scaled_dot_product_attention(in[0], in[0], in[0], {.dropout = 0.4}); },
          {x}),
      expected, 1e-5));
}

TEST_P(Edges, ACachesLengthAndOffsetAreChecked) {
  const Tensor x = ones({3, 2});
  const Function attend = [&](In in) {
    return scaled_dot_product_attention(x, x, x,
                                        {.is_causal = true, .length = in[0], .offset = in[1]});
  };
  EXPECT_ERROR(values(run(attend, {scalar(4), scalar(0)})), kIndex, "4");
  EXPECT_ERROR(values(run(attend, {scalar(3), scalar(-1)})), kIndex, "out of range");
  EXPECT_ERROR(run(attend, {scalar(1.0F), scalar(0)}), kDTypeMismatch, "length", "f32");
  EXPECT_ERROR(scaled_dot_product_attention(x, x, x, {.offset = scalar(1)}), kInvalidArgument,
               "is_causal");
}

TEST_P(Edges, ADynamicSliceMustFitItsAxis) {
  const Tensor x = floats({1, 2, 3, 4, 5});
  const Function read = [](In in) { return dynamic_slice(in[0], 0, in[1], 2); };
  const Function write = [](In in) { return dynamic_update_slice(in[0], zeros({2}), 0, in[1]); };
  EXPECT_TRUE(near(run(read, {x, scalar(3)}), {4, 5}));
  EXPECT_TRUE(near(run(write, {x, scalar(-5)}), {0, 0, 3, 4, 5}));
  for (const int start : {4, -1, -6, std::numeric_limits<int>::max()}) {
    for (const Function& f : {read, write})
      EXPECT_ERROR(values(run(f, {x, scalar(start)})), kIndex, "dynamic_", "extent 5");
  }
  EXPECT_ERROR(dynamic_slice(x, 0, scalar(0), 6), kShape, "dynamic_slice", "6 positions");
  EXPECT_ERROR(dynamic_slice(x, 0, ints({0}), 1), kShape, "start", "[1]");
  EXPECT_ERROR(dynamic_update_slice(x, ones({1, 1}), 0, scalar(0)), kShape, "[1,1]", "[5]");
}

TEST_P(Edges, AQueryThatSeesNoKeyGivesZerosAndZeroGradients) {
  for (const int keys : {3, 3001}) {
    const Tensor visible = tensor<bool>({false, true}, {2, 1});
    for (const Tensor& mask : {visible, where(visible, 0, -kInf)}) {
      const auto first_row = [&](In x) {
        return scaled_dot_product_attention(x[0], x[1], x[2], {.mask = mask})[0];
      };
      const std::vector<Tensor> inputs = {randn({2, 4}), randn({keys, 4}), randn({keys, 2})};
      EXPECT_TRUE(near(run(first_row, inputs), {0, 0}));
      const auto gradients = in_mode([&](In x) { return vjp(first_row, x).second(ones({2})); });
      for (const Tensor& g : gradients(inputs)) EXPECT_TRUE(matches(g, zeros_like(g)));
    }
  }
}

}  // namespace
}  // namespace reel
