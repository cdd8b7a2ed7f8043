#include "reel/core/ir/op.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "reel/core/ir/primitives.h"

namespace reel::internal {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string_view, const Op*> by_name;
};

Registry& registry() {
  static Registry& instance = *new Registry;
  return instance;
}

// What `domain` asks for, where `dtype` is outside it.
const char* unmet(Domain domain, DType dtype) {
  switch (domain) {
    case Domain::kAny:
      break;
    case Domain::kNumbers:
      return dtype == DType::kBool ? "numbers" : nullptr;
    case Domain::kFloats:
      return is_inexact(dtype) ? nullptr : "floating-point numbers";
    case Domain::kIntegers:
      return is_inexact(dtype) ? "integers or bools" : nullptr;
  }
  return nullptr;
}

}  // namespace

void check_domain(std::string_view op, Domain domain, DType dtype, bool takes_complex) {
  const char* wanted = unmet(domain, dtype);
  if (wanted == nullptr && is_complex(dtype) && !takes_complex) wanted = "real numbers";
  if (wanted != nullptr) {
    fail(ErrorKind::kDTypeMismatch, op, ": takes ", wanted, ", not ", dtype, "; cast it first");
  }
}

void check_same_dtype(std::string_view op, DType a, DType b) {
  if (a != b) {
    fail(ErrorKind::kDTypeMismatch, op, ": dtypes differ: ", a, " and ", b,
         "; tensors never promote, so cast one of them");
  }
}

DType Call::common_dtype(std::size_t first, std::size_t last) const {
  const DType common = dtype(first);
  for (std::size_t i = first + 1; i < std::min(last, inputs.size()); ++i) {
    check_same_dtype(op.name, common, dtype(i));
  }
  check_domain(op.name, op.domain, common,
               is_complex(common) &&
                   (op.takes_any_dtype() || op.keeps_complex || complex_rule(op) != nullptr));
  return common;
}

Shape Call::broadcast_shape() const {
  Shape result = shape(0);
  for (const TensorType* input : inputs.subspan(1)) {
    if (input->shape.empty() || input->shape == result) continue;
    auto wider = try_broadcast(result, input->shape);
    if (!wider) {
      fail(ErrorKind::kNotBroadcastable, "cannot broadcast ", result, " with ", input->shape);
    }
    result = *std::move(wider);
  }
  return result;
}

std::size_t Call::axis(std::size_t i) const {
  const std::int64_t value = attributes.integer(i);
  if (value < 0 || value >= std::ssize(shape(0))) {
    fail(ErrorKind::kShape, "axis ", value, " is out of range for shape ", shape(0));
  }
  return static_cast<std::size_t>(value);
}

void Call::expect_shape(std::size_t i, std::string_view role, const Shape& expected) const {
  if (shape(i) != expected) {
    fail(ErrorKind::kShape, "the ", role, " has shape ", shape(i), ", expected ", expected);
  }
}

Op::Op(OpSpec spec) : OpSpec(std::move(spec)) {
  const std::scoped_lock lock(registry().mutex);
  index_ = registry().by_name.size();
  if (!registry().by_name.emplace(name, this).second) {
    fail(ErrorKind::kInvalidArgument, "an op named \"", name, "\" exists already");
  }
}

const Op* Op::named(std::string_view name) {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().by_name.find(name);
  return found == registry().by_name.end() ? nullptr : found->second;
}

std::vector<const Op*> Op::all() {
  const std::scoped_lock lock(registry().mutex);
  std::vector<const Op*> ops;
  ops.reserve(registry().by_name.size());
  for (const auto& [op_name, op] : registry().by_name) ops.push_back(op);
  return ops;
}

Types Op::result_types(const Attributes& values, std::span<const TensorType* const> inputs) const {
  const Call call{*this, values, inputs};
  if (arity == kVariadic && inputs.empty()) {
    call.fail(ErrorKind::kInvalidArgument, "needs at least one input");
  }
  if (arity != kVariadic && std::ssize(inputs) != arity) {
    call.fail(ErrorKind::kInvalidArgument, "takes ", arity, " inputs, not ", inputs.size());
  }
  Types results = infer(call);
  if (results.empty()) call.fail(ErrorKind::kInvalidArgument, "has no results");
  try {
    for (const TensorType& result : results) result.bytes();
  } catch (const Error& error) {
    call.fail(error.kind(), error.what());
  }
  return results;
}

}  // namespace reel::internal
