#include "names.h"

namespace reel::api {
namespace {

void use_compiling() {
  for (const Audit audit :
       {Audit::kNever, Audit::kEarlyCalls, Audit::kPeriodic, Audit::kEveryCall}) {
    Compiled<Tensor(const Tensor&)> f;
    f = compile(relu, CompileOptions{.audit = audit, .max_plans = 1});
    f.prepare(ones({2}));
    CHECK(totals(f(ones({3})), 3) && f.misses() == 2 && !f.last_miss().empty());
    f.audit();
    f.refresh();
    CHECK(totals(compile(f.graph())(-ones({3}))[0], 0));
  }
  CHECK(totals(Compiled<Tensor(Tensor)>(square)(scalar(3)), 9));
}

void use_graphs() {
  const Variable w(full({2}, 3.0), {.name = "w"});
  const Tensor x = ones({1, 2});
  Tape tape;
  const Tensor y = x * w;
  CHECK(totals(tape.to_graph({x}, {y})(2 * x)[0], 12));
  CHECK(tape.to_graph({{"x", x}}, {{"y", y}}).outputs()[0].name == "y");

  const TensorSpec spec{
      .name = "x", .shape = {"batch", 2}, .dtype = DType::kF32, .device = Device::cpu()};
  const Graph graph = trace([&](const Tensor& t) { return t * w; }, {spec}, {"y"});
  CHECK(graph.inputs()[0].shape[0].name == "batch" && graph.variables()[0].name == "w" &&
        graph.parameters().size() == 1);
  save_graph(graph, scratch("graph.json"));
  save_onnx(load_graph(scratch("graph.json")), scratch("graph.onnx"));
  const OnnxOptions options{.device = Device::cpu(),
                            .sizes = {{"batch", 1}},
                            .examples = {},
                            .trainable = {{"w", false}},
                            .keep_sharing = true};
  CHECK(totals(load_onnx(scratch("graph.onnx"), options)(std::vector{x})[0], 6));
}

void use_profiling() {
  const Profiler profiler;
  compile(exp)(ones({8}));
  const Profile profile = profiler.profiles().front();
  CHECK(profile.device == Device::cpu() && profile.calls == 1 && profile.seconds > 0 &&
        profile.arena_bytes == 0);
  const KernelProfile& kernel = profile.kernels.front();
  CHECK(kernel.name == "exp" && kernel.shapes == "[8]" && kernel.seconds >= 0 &&
        kernel.flops == 8 && kernel.bytes == 64);
  profiler.save_trace(scratch("trace.json"));
  CHECK(!printed(profile).empty() && std::filesystem::exists(scratch("trace.json")));
}

}  // namespace

void use_graph_names() {
  use_compiling();
  use_graphs();
  use_profiling();
}

}  // namespace reel::api
