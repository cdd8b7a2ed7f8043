#include "reel/training/any_value.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "reel/core/base/fail.h"
#include "reel/training/divisor.h"

namespace reel::internal {

std::string type_name(const std::type_info& type) {
  const std::unique_ptr<char, decltype(&std::free)> name(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : type.name();
}

AnyValue AnyValue::to(Device device) const {
  return with([&](const Tensor& tensor) { return tensor.to(device); });
}

void AnyValue::fail_other_type(const std::type_info& wanted, const char* taker) const {
  fail(ErrorKind::kInvalidArgument, taker, " takes a `", type_name(wanted), "`, and was given a `",
       type_name(*type), '`');
}

bool AnyBatch::is_on(Device device) const {
  const auto is_there = [&](const Tensor& tensor) { return tensor.device() == device; };
  return std::ranges::all_of(input.leaves.tensors, is_there) &&
         std::ranges::all_of(target.leaves.tensors, is_there);
}

std::int64_t AnyBatch::rows() const {
  if (input.is<Tensor>()) return row_count(input.leaves.tensors[0]);
  for (const AnyValue* part : {&target, &input}) {
    for (const Tensor& tensor : part->leaves.tensors) {
      if (tensor.rank() > 0) return tensor.size(0);
    }
  }
  return 1;
}

}  // namespace reel::internal
