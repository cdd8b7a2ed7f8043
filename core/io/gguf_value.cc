// The elements of an item of GGUF's metadata.

#include <cstring>
#include <utility>

#include "reel/core/base/fail.h"
#include "reel/core/io/gguf.h"

namespace reel {
namespace {

using internal::fail;

// Calls `visit` with a zero of the C++ type of one of GGUF's numbers.
template <typename Visit>
auto visit_number(GgufType type, Visit visit) {
  switch (type) {
    case GgufType::kU8:
    case GgufType::kBool:
      return visit(std::uint8_t{});
    case GgufType::kI8:
      return visit(std::int8_t{});
    case GgufType::kU16:
      return visit(std::uint16_t{});
    case GgufType::kI16:
      return visit(std::int16_t{});
    case GgufType::kU32:
      return visit(std::uint32_t{});
    case GgufType::kI32:
      return visit(std::int32_t{});
    case GgufType::kU64:
      return visit(std::uint64_t{});
    case GgufType::kI64:
      return visit(std::int64_t{});
    case GgufType::kF32:
      return visit(float{});
    case GgufType::kF64:
      return visit(double{});
    case GgufType::kString:
      break;
  }
  fail(ErrorKind::kDTypeMismatch, "it is a string, expected a number");
}

void check_element(std::int64_t index, std::int64_t size) {
  if (index < 0 || index >= size)
    fail(ErrorKind::kIndex, "it has ", size, " elements, and none at ", index);
}

template <typename T>
T number_at(const std::string& numbers, std::int64_t index) {
  check_element(index, static_cast<std::int64_t>(numbers.size() / sizeof(T)));
  T number;
  std::memcpy(&number, numbers.data() + index * sizeof(T), sizeof(T));
  return number;
}

}  // namespace

std::int64_t internal::gguf_number_bytes(GgufType type) {
  return visit_number(type, [](auto zero) -> std::int64_t { return sizeof zero; });
}

std::int64_t GgufValue::size() const {
  return type_ == GgufType::kString ? std::ssize(texts_)
                                    : std::ssize(numbers_) / internal::gguf_number_bytes(type_);
}

std::int64_t GgufValue::integer(std::int64_t index) const {
  return visit_number(type_, [&]<typename T>(T /*zero*/) -> std::int64_t {
    const T number = number_at<T>(numbers_, index);
    if constexpr (std::is_integral_v<T>) {
      if (std::in_range<std::int64_t>(number)) return static_cast<std::int64_t>(number);
    }
    fail(ErrorKind::kDTypeMismatch, "it is ", +number, ", expected an integer that fits i64");
  });
}

double GgufValue::real(std::int64_t index) const {
  return visit_number(type_, [&]<typename T>(T /*zero*/) {
    return static_cast<double>(number_at<T>(numbers_, index));
  });
}

const std::string& GgufValue::text(std::int64_t index) const {
  if (type_ != GgufType::kString)
    fail(ErrorKind::kDTypeMismatch, "it is a number, expected a string");
  check_element(index, size());
  return texts_[index];
}

}  // namespace reel
