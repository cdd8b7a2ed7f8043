#include "reel/graph/json/elements.h"

#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

#include <absl/strings/str_cat.h>

#include "reel/core/base/files/file.h"
#include "reel/core/tensor/visit_dtype.h"

namespace reel::internal {
namespace {

using absl::StrCat;

// JSON has no numbers for these, so they are strings.
constexpr std::string_view kNanText = "nan";
constexpr std::string_view kInfinityText = "inf";
constexpr std::string_view kNegativeInfinityText = "-inf";

// The shortest text that reads back as the same number, and never as an integer.
template <std::floating_point T>
std::string element_text(T value) {
  if (std::isnan(value)) return json_string(kNanText);
  if (std::isinf(value)) return json_string(value > 0 ? kInfinityText : kNegativeInfinityText);
  std::array<char, 32> digits{};
  const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr;
  // Readers go through a double, which rounds a few short texts of floats the other way.
  double read = 0;
  std::from_chars(digits.data(), end, read);
  if (static_cast<T>(read) != value) return element_text(double{value});
  const std::string_view text(digits.data(), end);
  return StrCat(text, text.find_first_of(".e") == std::string_view::npos ? ".0" : "");
}

std::string element_text(bool value) { return value ? "true" : "false"; }
std::string element_text(std::integral auto value) { return StrCat(std::int64_t{value}); }

template <int kExponentBits>
std::string element_text(Half<kExponentBits> value) {
  return element_text(static_cast<float>(value));
}
template <typename T>
std::string element_text(std::complex<T> value) {
  return StrCat("[", element_text(value.real()), ",", element_text(value.imag()), "]");
}

std::optional<double> special_real(const Json& value) {
  if (!value.is_string()) return std::nullopt;
  const std::string& text = value.get_ref<const std::string&>();
  if (text == kNanText) return std::numeric_limits<double>::quiet_NaN();
  if (text == kInfinityText) return std::numeric_limits<double>::infinity();
  if (text == kNegativeInfinityText) return -std::numeric_limits<double>::infinity();
  return std::nullopt;
}

template <typename T>
T as_element(const Json& value, std::string_view role) {
  if constexpr (std::is_same_v<T, bool>) {
    return as_bool(value, role);
  } else if constexpr (std::is_integral_v<T>) {
    if (const std::int64_t integer = as_integer(value, role); std::in_range<T>(integer))
      return static_cast<T>(integer);
  } else if constexpr (ComplexNumber<T>) {
    using Part = typename T::value_type;
    if (!value.is_array() || value.size() != 2) fail_expected(value, role, "[real, imaginary]");
    return {as_element<Part>(value[0], role), as_element<Part>(value[1], role)};
  } else {
    if (const auto special = special_real(value)) return static_cast<T>(*special);
    if (value.is_number()) {
      const auto rounded = static_cast<T>(value.get<double>());
      if (std::isfinite(static_cast<double>(rounded))) return rounded;
    }
  }
  fail_expected(value, role, to_text("a number that ", dtype_of<T>, " can hold"));
}

}  // namespace

std::string real_text(double value) { return element_text(value); }

bool is_real(const Json& value) { return value.is_number_float() || special_real(value); }

double as_any_real(const Json& value, std::string_view role) {
  return as_element<double>(value, role);
}

std::string element_text_at(const void* element, DType dtype) {
  return visit_dtype(dtype, [&]<typename T>() {
    T value;
    std::memcpy(static_cast<void*>(&value), element, sizeof value);
    return element_text(value);
  });
}

void append_element(const Json& value, DType dtype, std::string& bytes) {
  visit_dtype(dtype, [&]<typename T>() {
    const T element = as_element<T>(value, "it");
    bytes.append(reinterpret_cast<const char*>(&element), sizeof element);
  });
}

std::string elements_text(const Tensor& tensor) {
  return visit_dtype(tensor.dtype(), [&]<typename T>() {
    std::string text;
    for (const T value : tensor.to_vector<T>())
      absl::StrAppend(&text, text.empty() ? "" : ",", element_text(value));
    return StrCat("[", text, "]");
  });
}

Tensor as_elements(const Json& list, const TensorType& type, Device device) {
  const Json::array_t& elements = as_array(list, "its data");
  if (std::ssize(elements) != type.count())
    refuse(type, " takes ", type.count(), " values, not ", elements.size());
  return visit_dtype(type.dtype, [&]<typename T>() {
    std::vector<T> values;
    values.reserve(elements.size());
    for (const Json& element : elements) values.push_back(as_element<T>(element, "a value"));
    return tensor(values, type.shape, device);
  });
}

}  // namespace reel::internal
