#include "reel/autograd/define_op.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "reel/autograd/rules/derivative.h"
#include "reel/autograd/sweeps.h"
#include "reel/core/base/map_each.h"
#include "reel/core/dispatch/batching.h"
#include "reel/core/ops.h"
#include "reel/core/ops/composite.h"

namespace reel {
namespace internal {

// A base of UserOp, so that it is in place before the Op that refers to its strings.
struct UserOpText {
  std::string full_name;
  OpDefinition definition;
};

class UserOp final : public UserOpText, public Op {
 public:
  explicit UserOp(OpDefinition given)
      : UserOpText{std::string(kUserOpPrefix) + given.name, std::move(given)}, Op(spec_of(*this)) {}

  static const UserOp& of(const Op& op) { return static_cast<const UserOp&>(op); }

  std::size_t attribute_index(std::string_view wanted) const {
    const auto found = std::ranges::find(attributes, wanted, &AttributeSpec::name);
    if (found == attributes.end()) {
      fail(ErrorKind::kInvalidArgument, name, ": has no attribute \"", wanted, '"');
    }
    return found - attributes.begin();
  }

  static Tensors pull_back(const Entry& entry, const Mask& /*wanted*/,
                           std::span<const Tensor> gradients) {
    const OpDefinition& own = of(*entry.op()).definition;
    if (own.vjp)
      return call_rule("vjp", own.vjp, entry, entry.results(), gradients, entry.inputs());
    return transpose_map(
        entry.op()->name, [&](auto tangents) { return push_forward(entry, tangents); },
        entry.inputs(), gradients);
  }

  static Tensors push_forward(const Entry& entry, std::span<const Tensor> tangents) {
    const OpDefinition& own = of(*entry.op()).definition;
    if (own.jvp) return call_rule("jvp", own.jvp, entry, entry.inputs(), tangents, entry.results());
    return transpose_map(
        entry.op()->name, [&](auto gradients) { return pull_back(entry, {}, gradients); },
        entry.results(), tangents);
  }

 private:
  static OpSpec spec_of(const UserOpText& text) {
    return {.name = text.full_name,
            .arity = text.definition.inputs,
            .attributes = map_each(text.definition.attributes,
                                   [](const OpAttribute& attribute) {
                                     return AttributeSpec{attribute.name, AttributeSpec::kReal};
                                   }),
            .infer = infer_types,
            .batch = text.definition.maps_leading_axes ? batch_at_once : batch_in_turn,
            .run_on_host = run,
            .can_fail = true};
  }

  template <typename View>
  static View context_for(const Op& op, const Attributes& values, std::vector<TensorType> types) {
    View call_context;
    call_context.op_ = &of(op);
    call_context.attributes_ =
        map_each(values, [](const Attribute& a) { return std::get<double>(a); });
    call_context.types_ = std::move(types);
    return call_context;
  }

  static Types infer_types(const Call& call) {
    const auto inputs = map_each(call.inputs, [](const TensorType* type) { return *type; });
    const std::vector<TensorType> outputs =
        of(call.op).definition.shape(context_for<OpContext>(call.op, call.attributes, inputs));
    if (outputs.empty()) call.fail(ErrorKind::kInvalidArgument, "the shape rule gave no output");
    return {outputs.begin(), outputs.end()};
  }

  static void run(const Op& op, const Attributes& values, std::span<const HostOperand> operands) {
    auto call_context = context_for<KernelContext>(
        op, values, map_each(operands, [](const HostOperand& operand) { return *operand.type; }));
    for (const HostOperand& operand : operands) call_context.elements_.push_back(operand.data);
    for (const auto& [type, data] : operands.subspan(op.arity)) std::memset(data, 0, type->bytes());
    of(op).definition.cpu(call_context);
  }

  static Tensors batch_at_once(const BatchCall& call) {
    Tensors results = batch_leading_axes(call);
    const auto fits = [&](const Tensor& result, const TensorType& one) {
      return type_of(result) == TensorType{one.dtype, call.batched(one.shape)};
    };
    if (!std::ranges::equal(results, call.results, fits)) {
      fail(ErrorKind::kShape, call.op.name, ": is defined with maps_leading_axes, but gives ",
           type_of(results[0]), " for ", call.level.size, " examples of ", call.results[0]);
    }
    return results;
  }

  static Tensors batch_in_turn(const BatchCall& call) {
    auto parts = map_each(call.results, [&](const TensorType& one) {
      return std::vector{zeros(joined({{0}, one.shape}), one.dtype, call.examples[0].device())};
    });
    const Tensors batches = call.batches();
    for (std::int64_t example = 0; example < call.level.size; ++example) {
      const Tensors results = apply_all(
          call.op, map_each(batches, [&](const Tensor& x) { return x[example]; }), call.attributes);
      for (std::size_t i = 0; i < parts.size(); ++i) parts[i].push_back(expand_dims(results[i], 0));
    }
    Tensors results;
    for (const std::vector<Tensor>& list : parts) results.push_back(concat(list));
    return results;
  }

  // From the derivatives of `from` to those of `to`.
  static Tensors call_rule(const char* role, const OpDefinition::Rule& rule, const Entry& entry,
                           std::span<const Tensor> from, std::span<const Tensor> derivatives,
                           std::span<const Tensor> to) {
    auto call_context = context_for<DerivativeContext>(*entry.op(), entry.attributes(),
                                                       map_each(entry.inputs(), type_of));
    call_context.inputs_ = map_each(entry.inputs(), std::identity());
    call_context.outputs_ = map_each(entry.results(), std::identity());
    std::vector<Tensor> given(from.size());
    std::ranges::transform(derivatives, from, given.begin(), or_zeros);
    return checked_derivatives(to_text(entry.op()->name, ": ", role), rule(call_context, given),
                               to);
  }
};

const Derivative* user_derivative(const Op& op) {
  static constexpr Derivative kRules{.pull_back = UserOp::pull_back,
                                     .push_forward = UserOp::push_forward};
  const OpDefinition& definition = UserOp::of(op).definition;
  return definition.vjp || definition.jvp ? &kRules : nullptr;
}

}  // namespace internal

using namespace internal;

std::size_t OpContext::checked(const char* role, std::size_t i, std::size_t count) const {
  if (i >= count) fail(ErrorKind::kInvalidArgument, op_->name, ": has no ", role, ' ', i);
  return i;
}

const TensorType& OpContext::input_type(std::size_t i) const {
  return types_[checked("input", i, op_->arity)];
}

double OpContext::attribute(std::string_view name) const {
  return attributes_[op_->attribute_index(name)];
}

const TensorType& KernelContext::output_type(std::size_t i) const {
  return types_[op_->arity + checked("output", i, types_.size() - op_->arity)];
}

void* KernelContext::elements(const TensorType& type, DType wanted) const {
  if (type.dtype != wanted) {
    fail(ErrorKind::kDTypeMismatch, op_->name, ": the kernel takes ", wanted, ", not ", type);
  }
  return elements_[&type - types_.data()];
}

const Tensor& DerivativeContext::input(std::size_t i) const {
  return inputs_[checked("input", i, inputs_.size())];
}

const Tensor& DerivativeContext::output(std::size_t i) const {
  return outputs_[checked("output", i, outputs_.size())];
}

CustomOp::CustomOp(const UserOp& op)
    : op_(&op), attributes_(map_each(op.definition.attributes, &OpAttribute::value)) {}

std::vector<Tensor> CustomOp::apply(const std::vector<Tensor>& inputs) const {
  const Tensors results = apply_all(*op_, inputs, {attributes_.begin(), attributes_.end()});
  return {results.begin(), results.end()};
}

Tensor CustomOp::only_output(const std::vector<Tensor>& outputs) const {
  if (outputs.size() != 1) {
    fail(ErrorKind::kInvalidArgument, op_->name, ": has ", outputs.size(),
         " outputs; call apply()");
  }
  return outputs[0];
}

CustomOp CustomOp::with(std::string_view attribute, double value) const {
  CustomOp changed = *this;
  changed.attributes_[op_->attribute_index(attribute)] = value;
  return changed;
}

CustomOp define_op(OpDefinition definition) {
  const auto refuse = [&](const auto&... cause) {
    fail(ErrorKind::kInvalidArgument, "define_op: \"", definition.name, "\" ", cause...);
  };
  const auto is_name = [](const std::string& name) {
    return !name.empty() && std::ranges::all_of(name, [](char c) {
      return absl::ascii_isalnum(c) || c == '_' || c == '.';
    });
  };
  if (!is_name(definition.name)) refuse("is not a name of letters, digits, '_' and '.'");
  if (definition.inputs < 1) refuse("has ", definition.inputs, " inputs, expected 1 or more");
  if (!definition.shape || !definition.cpu) refuse("needs both a shape rule and a CPU kernel");
  for (const auto& [name, value] : definition.attributes) {
    if (!is_name(name) || std::ranges::count(definition.attributes, name, &OpAttribute::name) > 1) {
      refuse("has an attribute with the bad or repeated name \"", name, '"');
    }
  }
  return CustomOp(*new UserOp(std::move(definition)));
}

}  // namespace reel
