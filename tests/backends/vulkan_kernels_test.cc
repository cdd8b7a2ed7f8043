// The paths of Vulkan's kernels that small tensors do not take. The CPU gives the expected values.

#include "reel/backends/vulkan/kernels/kernels.h"
#include "reel/backends/vulkan/runtime/gpu.h"
#include "reel/core/ir/primitives.h"
#include "tests/support.h"

namespace reel {
namespace {

using namespace internal::vulkan;
using In = const Tensor&;
using Tensors = std::vector<Tensor>;

constexpr Device kCpu = Device::cpu();
constexpr Device kGpu = Device::vulkan();

// Any sum of their products is exact.
Tensor small_integers(const Shape& shape, DType dtype = DType::kF32) {
  return cast(randint(-3, 4, shape, DType::kI32, kCpu), dtype);
}

void expect_as_on_cpu(const std::function<Tensors(const Tensors&)>& f, const Tensors& inputs,
                      double tolerance = 0) {
  const Tensors expected = f(inputs);
  Tensors moved;
  for (const Tensor& x : inputs) moved.push_back(x.to(kGpu));
  for (const Tensors& results : {f(moved), compile(f)(moved)}) {
    for (std::size_t i = 0; i < results.size(); ++i)
      EXPECT_TRUE(matches(results[i], expected[i], tolerance)) << i << inputs[0].shape();
  }
}

// The result of `f`, and its gradients against the last input.
std::function<Tensors(const Tensors&)> with_gradients(const Function& f) {
  return [f](const Tensors& all) {
    const Tensors inputs(all.begin(), all.end() - 1);
    Tensors results = grad([&](const Tensors& x) { return sum(f(x) * all.back()); })(inputs);
    results.push_back(f(inputs));
    return results;
  };
}

TEST(VulkanKernels, ProductsOfHalvesInEveryLayout) {
  const auto products = [](const Tensors& x) {
    return Tensors{matmul(x[0], x[1]), matmul(transpose(x[1]), transpose(x[0])),
                   matmul(x[0], transpose(x[0])), matmul(transpose(x[1]), x[1])};
  };
  for (const DType dtype : {DType::kF16, DType::kBF16}) {
    for (const auto [rows, depth, columns] : {std::array{72, 40, 36}, {37, 531, 9}}) {
      expect_as_on_cpu(products, {small_integers({rows, depth}, dtype),
                                  small_integers({depth, columns}, dtype)});
    }
  }
}

TEST(VulkanKernels, ConvolutionsOfHalves) {
  expect_as_on_cpu(
      with_gradients(
          [](const Tensors& x) { return conv2d(x[0], x[1], {}, {.stride = 2, .padding = 1}); }),
      {small_integers({2, 8, 9, 7}, DType::kF16), small_integers({12, 8, 3, 3}, DType::kF16),
       small_integers({2, 12, 5, 4}, DType::kF16)});
}

TEST(VulkanKernels, ConvolutionsInQuads) {
  for (const int groups : {1, 2, 8}) {
    const ConvOptions options{
        .stride = {2, 3}, .padding = {2, 1}, .dilation = {2, 1}, .groups = groups};
    expect_as_on_cpu(
        with_gradients([&](const Tensors& x) { return relu(conv2d(x[0], x[1], x[2], options)); }),
        {small_integers({9, 8, 21, 20}), small_integers({8, 8 / groups, 3, 2}), small_integers({8}),
         small_integers({9, 8, 11, 7})});
  }
}

TEST(VulkanKernels, LoopsBeforeAndAfterAProduct) {
  const auto f = [](const Tensors& x) {
    const Tensor kept = matmul(relu(x[0]) + 1, x[1] * 2);
    const Tensor gated = where(kept > 0, kept * x[2], x[2][0]);
    return Tensors{gated, cast(gated, DType::kI8), sum(kept, 0) / 2,
                   matmul(transpose(gated), x[2]) - 1};
  };
  for (const auto [rows, depth, columns] : {std::array{40, 24, 32}, {33, 600, 7}}) {
    expect_as_on_cpu(f, {small_integers({rows, depth}), small_integers({depth, columns}),
                         small_integers({rows, columns})});
  }
}

TEST(VulkanKernels, LoopsThatJoinKeepEveryResultAndTheOrderOfTheirReads) {
  const auto f = [](const Tensors& x) {
    const Tensor a = x[0] * x[1];
    const Tensor b = a + x[0];
    const Tensor across = transpose(b) * b;
    const Tensor shifted = slice(flatten(across), 0, 1, 400) - slice(flatten(across), 0, 0, 399);
    return Tensors{a, b, across, shifted, cast(across, DType::kI8) + 1, matmul(a, b) * across};
  };
  expect_as_on_cpu(f, {small_integers({20, 20}), small_integers({20, 20})});
}

TEST(VulkanKernels, AProductMayUpdateItsOwnFactor) {
  const Tensor start = small_integers({72, 72});
  const Variable w(start.to(kGpu));
  compile([&] { w.assign(matmul(w + 1, w) - w); })();
  EXPECT_TRUE(matches(w, matmul(start + 1, start) - start));
}

TEST(VulkanKernels, ViewsThatAreNotAlignedForQuads) {
  for (const DType dtype : {DType::kF32, DType::kF16, DType::kI8}) {
    const Tensor all = small_integers({3, 403}, dtype);
    const auto doubled = [](In row) { return slice(row, 0, 0, 400) * 2; };
    const auto by_rows = [&](In x) {
      return scan(
          [&](In total, In row) { return std::pair(total + doubled(row), doubled(flip(row))); },
          doubled(x[2]), x);
    };
    const Tensor moved = all.to(kGpu);
    EXPECT_TRUE(matches(doubled(moved[1]), doubled(all[1])));
    EXPECT_TRUE(matches(compile(doubled)(moved[1]), doubled(all[1])));
    EXPECT_TRUE(matches(compile(by_rows)(moved).first, by_rows(all).first));
    EXPECT_TRUE(matches(compile(by_rows)(moved).second, by_rows(all).second));
    const Variable w(slice(all.to(kGpu)[1], 0, 0, 400), {.trainable = false});
    compile([&] { w.assign(doubled(w)); })();
    EXPECT_TRUE(matches(w, doubled(all[1])));
  }
}

TEST(VulkanKernels, RowsOfEveryLength) {
  const auto f =
      with_gradients([](const Tensors& x) { return log_softmax(layer_norm(x[0], x[1], x[2])); });
  for (const int width : {130, 1024, 4096, 4100}) {
    expect_as_on_cpu(
        f, {randn({3, width}), randn({width}), randn({width}), randn({3, width}) / width}, 1e-4);
  }
  EXPECT_TRUE(near(sum(softmax(zeros({1'000'000}, DType::kF32, kGpu))), {1}, 1e-5));
}

TEST(VulkanKernels, AttentionInQuadsAndInSeveralBlocksOfColumns) {
  const auto f = with_gradients([](const Tensors& x) {
    return scaled_dot_product_attention(x[0], x[1], x[2], {.is_causal = true});
  });
  for (const auto [depth, width] : {std::array{32, 32}, {132, 136}}) {
    expect_as_on_cpu(f,
                     {randn({1, 2, 70, depth}), randn({1, 2, 70, depth}), randn({1, 2, 70, width}),
                      randn({1, 2, 70, width})},
                     1e-4);
  }
}

TEST(VulkanKernels, WorkgroupsShareTheTurnsOfAttentionsGradient) {
  for (const bool is_causal : {false, true}) {
    const auto f = with_gradients([&](const Tensors& x) {
      return scaled_dot_product_attention(x[0], x[1], x[2], {.is_causal = is_causal});
    });
    expect_as_on_cpu(f,
                     {randn({2, 2, 130, 8}), randn({2, 1, 190, 8}), randn({2, 1, 190, 8}),
                      randn({2, 2, 130, 8})},
                     1e-4);
  }
}

TEST(VulkanKernels, AttentionKeepsAHiddenNanFromItsQueries) {
  const Tensor spoilt = where(reshape(arange(40), {40, 1}) == 30, kNan, randn({40, 32}));
  const auto f = [](const Tensors& x) {
    const auto early = [&](In query) {
      return slice(scaled_dot_product_attention(query, x[1], x[2], {.is_causal = true}), 0, 0, 30);
    };
    return Tensors{scaled_dot_product_attention(x[0], x[1], x[2], {.is_causal = true}),
                   slice(grad([&](In query) { return sum(early(query)); })(x[0]), 0, 0, 30)};
  };
  expect_as_on_cpu(f, {randn({40, 32}), spoilt, randn({40, 32})}, 1e-4);
  expect_as_on_cpu(f, {randn({40, 32}), randn({40, 32}), spoilt}, 1e-4);
}

TEST(VulkanKernels, AScatterInWhichMostUpdatesMeet) {
  const Tensor places = where(rand({70'000}) < 0.95, 3, randint(0, 50, {70'000}));
  expect_as_on_cpu(
      [](const Tensors& x) {
        return Tensors{scatter_add(x[0], x[1], x[2], 0), scatter(x[0], x[1], x[2], 0)};
      },
      {small_integers({50, 2}), places, small_integers({70'000, 2})});
}

// Picks the method of a given rank, or the last.
class Picker final : public Trials {
 public:
  explicit Picker(std::size_t rank) : rank_(rank) {}

  bool compiles(const LaunchList& /*list*/) override { return true; }
  std::size_t fastest(const std::string& /*key*/, std::size_t count,
                      absl::FunctionRef<LaunchList(std::size_t)> /*make*/) override {
    return std::min(rank_, count - 1);
  }

 private:
  std::size_t rank_;
};

LaunchList product_launches(const Features& features, In a, In b, In result, Trials* trials) {
  static constexpr std::array kAligned = {true, true, true};
  const auto layout = [](In x) { return &internal::data_of(x).layout; };
  LaunchList list(kGpu, features, kAligned, trials);
  add_launches(
      list, {internal::step_of(internal::kMatmul, {false, false}, std::array{layout(a), layout(b)},
                               std::array{layout(result)})});
  return list;
}

TEST(VulkanKernels, EveryTileThatTheTunerMayChooseGivesTheSameBits) {
  Gpu& gpu = Gpu::of(kGpu);
  Features features = gpu.adapter.features;
  features.tuning = Tuning::kSameBits;
  features.is_software = features.needs_short_shaders;
  features.cores = 1;
  for (const DType dtype : {DType::kF32, DType::kF16}) {
    const Tensor a = randn({260, 252}, dtype, kGpu);
    const Tensor b = randn({252, 260}, dtype, kGpu);
    const Tensor expected = matmul(a, b);
    EXPECT_TRUE(
        matches(expected, matmul(a.to(kCpu), b.to(kCpu)), dtype == DType::kF32 ? 1e-4 : 2e-3));
    std::set<std::string> sources;
    for (std::size_t rank = 0; rank < 5; ++rank) {
      const Tensor result = zeros_like(expected);
      Picker picker(rank);
      LaunchList list = product_launches(features, a, b, result, &picker);
      sources.insert(list.launches[0].source);
      const auto place = [](In x) {
        return Place{DeviceStorage::of(internal::data_of(x)).block.get(), 0};
      };
      {
        const auto lock = gpu.lock();
        EagerKernel(gpu, std::move(list)).enqueue(std::array{place(a), place(b), place(result)}, 2);
      }
      EXPECT_TRUE(matches(result, expected)) << dtype << rank;
    }
    EXPECT_GE(sources.size(), features.needs_short_shaders ? 2 : 3);
  }
}

// Runs one op as a GPU with many cores would, which unrolls loops that a software driver does not.
Tensor as_on_gpu(const internal::Op& op, const internal::Attributes& attributes, Tensors operands,
                 In like) {
  Gpu& gpu = Gpu::of(kGpu);
  Features features = gpu.adapter.features;
  features.is_software = features.needs_short_shaders;
  features.cores = 100;
  operands.push_back(zeros_like(like));
  std::vector<const internal::Layout*> layouts;
  std::vector<Place> places;
  for (Tensor& x : operands) {
    x = x.to(kGpu);
    layouts.push_back(&internal::data_of(x).layout);
    places.push_back({DeviceStorage::of(internal::data_of(x)).block.get(), 0});
  }
  const internal::SmallVector<bool, 8> aligned(operands.size(), true);
  const std::size_t inputs = operands.size() - 1;
  LaunchList list(kGpu, features, aligned);
  add_launches(list, {internal::step_of(op, attributes, std::span(layouts).first(inputs),
                                        std::span(layouts).last(1))});
  const auto lock = gpu.lock();
  EagerKernel(gpu, std::move(list)).enqueue(places, inputs);
  return operands.back();
}

TEST(VulkanKernels, LoopsThatLoadSeveralTurnsAtOnceStopAtTheirEnds) {
  for (const int length : {3, 77, 9001}) {
    const Tensor x = small_integers({length, 5});
    const Tensor sums = sum(x, 0);
    EXPECT_TRUE(matches(as_on_gpu(internal::kSum, {Shape{0}}, {x}, sums), sums));
    const Tensor places = where(rand({length}) < 0.9, 3, randint(0, 7, {length}));
    const Tensor table = scatter_add(zeros({7, 5}), places, x, 0);
    EXPECT_TRUE(matches(as_on_gpu(internal::kScatterAdd, {std::int64_t{7}},
                                  {x, reshape(places, {length, 1})}, table),
                        table));
  }
}

TEST(VulkanKernels, TinyProductsAreReductionsOnAGpu) {
  for (const DType dtype : {DType::kF32, DType::kF16, DType::kI8}) {
    const Tensor a = small_integers({2, 33, 17}, dtype);
    const Tensor b = small_integers({2, 33, 9}, dtype);
    const Tensor product = matmul(moveaxis(a, 1, 2), b);
    EXPECT_TRUE(matches(as_on_gpu(internal::kMatmul, {true, false}, {a, b}, product), product));
  }
}

// Few drivers have all of these, so only the shader's compiler sees them.
TEST(VulkanKernels, CooperativeMatricesOfOtherShapesCompile) {
  for (const DType dtype : {DType::kF16, DType::kBF16}) {
    for (const auto [rows, columns, subgroup] :
         {std::array{16, 16, 32}, {16, 16, 64}, {16, 8, 32}, {8, 16, 16}}) {
      const Features features{.subgroups = true,
                              .matrix_shapes = {{dtype, rows, columns, 16}},
                              .subgroup_size = subgroup,
                              .most_threads = 1024,
                              .shared_bytes = 32 << 10};
      const Tensor x = zeros({512, 512}, dtype);
      const std::string source = product_launches(features, x, x, x, nullptr).launches[0].source;
      EXPECT_NE(source.find("coopMatMulAdd"), std::string::npos);
      EXPECT_FALSE(to_spirv(link(source, features)).empty());
    }
  }
}

}  // namespace
}  // namespace reel
