#include "names.h"

namespace reel::api {
namespace {

void use_gradients() {
  const Variable w(tensor<float>({3, 4}));
  Gradients g = backward(sum(square(w)) / 2);
  CHECK(g.contains(w) && g.size() == 1 && !g.empty() && totals(global_norm(g), 5));
  g += backward(sum(w), {w});
  CHECK(totals((2 * g + g * 2)[w], 36) && totals((g / 9)[w], 1));
  g.set(w, w.value());
  for (const Gradients::Item& item : clip_by_norm(g, 1))
    CHECK(item.variable.aliases(w) && totals(item.gradient, 1.4));
  const Tensor frozen = [&] {
    const NoGrad no_grad;
    return sum(w);
  }();
  CHECK(totals(backward(frozen * sum(w))[w], 14));
}

void use_transforms() {
  const auto cube = [](const Tensor& t) { return sum(t * t * t); };
  const Tensor x = tensor<double>({1, 2});
  const Tensor one = scalar(1.0);
  CHECK(totals(grad(cube)(x), 15) && totals(value_and_grad(cube)(x).first, 9));
  CHECK(totals(vjp(cube, x).second(one), 15) && totals(jvp(cube, x, x).second, 27));
  CHECK(totals(std::get<1>(vjp(matmul, x, x).second(one)), 3) && totals(hvp(cube, x, x), 30));
  CHECK(totals(jacobian(square)(x), 6) && totals(hessian(cube)(x), 18) &&
        totals(grad(checkpoint(cube))(x), 15));
  CHECK(totals(vmap(cube, VmapOptions{.in_axes = {0}, .out_axis = 0})(x)[1], 8));
  const auto reversed =
      custom_vjp(cube, [](const Tensor& t, const Tensor&, const Tensor& d) { return -d * t; });
  CHECK(totals(grad(reversed)(x), -3));
  check_gradients(
      cube, x, GradientCheckOptions{.order = 1, .forward = false, .step = 1e-5, .tolerance = 1e-6});
}

void use_control() {
  const auto add = [](const Tensor& total, const Tensor& x) { return std::pair(total + x, total); };
  CHECK(totals(scan(add, scalar(0), arange(4), ScanOptions{.reverse = true}).second, 14));
  CHECK(totals(repeat_n(2, square, scalar(3)), 81));
  CHECK(totals(while_loop([](const Tensor& x) { return x < 9; }, square, scalar(2),
                          WhileOptions{.max_turns = 2}),
               16));
  CHECK(totals(cond(scalar(false), square, abs, scalar(-3)), 3));
}

void use_custom_ops() {
  const OpDefinition::Rule rule = [](const DerivativeContext& call, const std::vector<Tensor>& d) {
    return d[0] * call.output(0) / call.input(0);
  };
  const CustomOp times =
      define_op(OpDefinition{.name = "times",
                             .inputs = 1,
                             .attributes = {OpAttribute{.name = "factor", .value = 2}},
                             .shape = [](const OpContext& call) { return call.input_type(0); },
                             .cpu =
                                 [](const KernelContext& call) {
                                   for (std::int64_t i = 0; i < call.output_type(0).count(); ++i)
                                     call.output<double>(0)[i] =
                                         call.attribute("factor") * call.input<double>(0)[i];
                                 },
                             .vjp = rule,
                             .jvp = rule,
                             .maps_leading_axes = true});
  CHECK(totals(times(scalar(4.0)), 8) &&
        totals(times.with("factor", 3).apply({scalar(4.0)})[0], 12));
  CHECK(totals(grad(times)(scalar(4.0)), 2));
}

}  // namespace

void use_autograd_names() {
  use_gradients();
  use_transforms();
  use_control();
  use_custom_ops();
}

}  // namespace reel::api
