
#include "reel/core/ir/primitives.h"
#include "reel/core/ops/composite.h"

namespace reel::internal {
namespace {

using Inputs = std::span<const Tensor>;

// Each complex result is made of the op on the real parts, and on the imaginary ones.
Tensors part_by_part(const Op& op, const Attributes& attributes, Inputs inputs) {
  const auto on = [&](Tensor (*part)(const Tensor&)) {
    Tensors parts;
    for (const Tensor& x : inputs) parts.push_back(is_complex(x.dtype()) ? part(x) : x);
    return apply_all(op, parts, attributes);
  };
  Tensors results = on(real);
  const Tensors imaginary = on(imag);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (is_floating(results[i].dtype())) results[i] = make_complex(results[i], imaginary[i]);
  }
  return results;
}

Tensors four_products(const Op& op, const Attributes& attributes, Inputs in) {
  const auto times = [&](const Tensor& x, const Tensor& y) {
    return apply(op, {x, y}, attributes);
  };
  const Tensor a = real(in[0]);
  const Tensor b = imag(in[0]);
  const Tensor c = real(in[1]);
  const Tensor d = imag(in[1]);
  const Tensor real_part = times(a, c);
  const Tensor imag_part = times(a, d);
  return {make_complex(real_part - times(b, d), imag_part + times(b, c))};
}

Tensors decomposed(const Op& op, const Attributes& attributes, Inputs inputs) {
  return op.decompose(attributes, inputs);
}

template <Tensor (*formula)(const Tensor&)>
Tensors unary(const Op& /*op*/, const Attributes& /*attributes*/, Inputs in) {
  return {formula(in[0])};
}

template <Tensor (*formula)(const Tensor&, const Tensor&)>
Tensors binary(const Op& /*op*/, const Attributes& /*attributes*/, Inputs in) {
  return {formula(in[0], in[1])};
}

Tensor equal_parts(const Tensor& z, const Tensor& w) {
  return (real(z) == real(w)) & (imag(z) == imag(w));
}
Tensor unequal_parts(const Tensor& z, const Tensor& w) { return !equal_parts(z, w); }

// Both are multiplied by the divisor's conjugate, scaled to about 1 so that no square overflows.
Tensor quotient(const Tensor& z, const Tensor& w) {
  const Tensor c = real(w);
  const Tensor d = imag(w);
  const Tensor size = stop_gradient(maximum(abs(c), abs(d)));
  const Tensor is_limit = (size == 0) | isinf(size);
  const Tensor along_c = cast(abs(c) == size, c.dtype());
  const Tensor u = where(is_limit, along_c, c / size);
  const Tensor v = where(is_limit, 1 - along_c, d / size);
  const Tensor divisor = chain(u, c) + chain(v, d);
  return make_complex((chain(u, real(z)) + chain(v, imag(z))) / divisor,
                      (chain(u, imag(z)) - chain(v, real(z))) / divisor);
}

Tensor exponential(const Tensor& z) { return polar(exp(real(z)), imag(z)); }
Tensor logarithm(const Tensor& z) { return make_complex(log(abs(z)), angle(z)); }

Tensor power(const Tensor& z, const Tensor& w) {
  const Tensor known = (w == 0) | ((z == 0) & (real(w) > 0));
  return where(known, cast(w == 0, z.dtype()), exp(w * log(z)));
}

// The larger part comes from a sum that cannot cancel, and the other from it. On the negative axis
// the sign of a zero picks the side of the cut.
Tensor root(const Tensor& z) {
  const Tensor a = real(z);
  const Tensor b = imag(z);
  const Tensor larger = sqrt(0.5 * where(a < 0, -a, a) + 0.5 * abs(z));
  const Tensor smaller = where(isinf(b), b, b / where(larger == 0, 1, 2 * larger));
  const Tensor is_below = (b < 0) | (1 / b < 0);
  return make_complex(where(a < 0, where(is_below, -smaller, smaller), larger),
                      where(a < 0, where(is_below, -larger, larger), smaller));
}

OpTable<ComplexRule> make_rules() {
  OpTable<ComplexRule> table;
  table[kEqual] = binary<equal_parts>;
  table[kNotEqual] = binary<unequal_parts>;
  table[kChain] = four_products;
  table[kDivide] = binary<quotient>;
  table[kPow] = binary<power>;
  table[kExp] = unary<exponential>;
  table[kLog] = unary<logarithm>;
  table[kSqrt] = unary<root>;
  return table;
}

}  // namespace

ComplexRule complex_rule(const Op& op) {
  if (op.linearity == Linearity::kJoint) return part_by_part;
  if (op.linearity == Linearity::kEach) return four_products;
  if (op.decomposes_complex) return decomposed;
  static const OpTable<ComplexRule>& rules = *new OpTable<ComplexRule>(make_rules());
  const ComplexRule* rule = rules.find(op);
  return rule != nullptr ? *rule : nullptr;
}

}  // namespace reel::internal
