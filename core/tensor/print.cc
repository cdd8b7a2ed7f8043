// Writes tensors as NumPy does: every element to one width, with the points in line.

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ostream>
#include <string>
#include <vector>

#include "reel/core/tensor/tensor.h"
#include "reel/core/tensor/tensor_data.h"
#include "reel/core/tensor/visit_dtype.h"

namespace reel {
namespace {

using namespace internal;
using Texts = std::vector<std::string>;

// A tensor of more than this many elements shows only the ends of each axis.
constexpr std::int64_t kMostShownWhole = 1000;
constexpr std::int64_t kShownAtEachEnd = 3;
constexpr std::size_t kLineWidth = 75;
constexpr std::int64_t kGap = -1;

// The positions of an axis that are shown, with kGap for those that are not.
std::vector<std::int64_t> shown_positions(const Layout& layout, std::size_t axis) {
  const std::int64_t extent = layout.shape[axis];
  const bool shorten = layout.count() > kMostShownWhole && extent > 2 * kShownAtEachEnd;
  std::vector<std::int64_t> positions;
  for (std::int64_t i = 0; i < extent; ++i) {
    if (shorten && i == kShownAtEachEnd) {
      positions.push_back(kGap);
      i = extent - kShownAtEachEnd;
    }
    positions.push_back(i);
  }
  return positions;
}

// Reads only what is shown, so that a huge view prints as fast as a small one.
template <typename T>
void read_shown(const TensorData& data, std::size_t axis, std::int64_t offset,
                std::vector<T>& out) {
  const Layout& layout = data.layout;
  if (axis == layout.shape.size()) {
    const Layout one{{layout.dtype, {}}, {}, offset};
    out.push_back(
        TensorAccess::make(make_ref<TensorData>(one, data.device, data.storage)).item<T>());
    return;
  }
  for (const std::int64_t i : shown_positions(layout, axis)) {
    if (i != kGap) read_shown(data, axis + 1, offset + i * layout.strides[axis], out);
  }
}

void align_right(Texts& texts) {
  const std::size_t width = std::ranges::max(texts, {}, &std::string::size).size();
  for (std::string& text : texts) text.insert(0, width - text.size(), ' ');
}

std::string with_digits(double value, std::chars_format format, int digits) {
  std::array<char, 64> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), value, format, digits).ptr};
}

// The fewest digits after the point, up to `most`, that tell `value` from its neighbours.
template <typename T>
int digits_needed(T value, std::chars_format format, int most) {
  const auto read_back = [&](int digits) {
    const std::string text = with_digits(value, format, digits);
    double read = 0;
    std::from_chars(text.data(), text.data() + text.size(), read);
    return read;
  };
  const double rounded = read_back(most);
  for (int digits = 0; digits < most; ++digits) {
    const double read = read_back(digits);
    if (static_cast<T>(read) == value || read == rounded) return digits;
  }
  return most;
}

template <typename T>
Texts float_texts(const std::vector<T>& values, int precision, const char* plus = "") {
  double smallest = HUGE_VAL;
  double largest = 0;
  for (const double value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    smallest = std::min(smallest, std::abs(value));
    largest = std::max(largest, std::abs(value));
  }
  const bool fixed = largest < 1e8 && smallest >= 1e-4 && largest <= 1e3 * smallest;
  const auto format = fixed ? std::chars_format::fixed : std::chars_format::scientific;
  int digits = 0;
  for (const T value : values) {
    if (std::isfinite(static_cast<double>(value))) {
      digits = std::max(digits, digits_needed(value, format, precision));
    }
  }

  Texts texts;
  for (const T value : values) {
    const double real = value;
    std::string text = std::isnan(real) ? "nan" : with_digits(real, format, digits);
    if (std::isfinite(real) && fixed) {
      const int own = digits_needed(value, format, digits);
      text = with_digits(real, format, own) + (own == 0 ? "." : "");
      text.resize(text.find('.') + 1 + digits, ' ');
    } else if (std::isfinite(real) && digits == 0) {
      text.insert(text.find('e'), ".");
    }
    texts.push_back(text.starts_with('-') ? text : plus + text);
  }
  align_right(texts);
  return texts;
}

template <typename T>
Texts element_texts(const std::vector<T>& values, int precision) {
  Texts texts;
  if constexpr (ComplexNumber<T>) {
    std::array<std::vector<typename T::value_type>, 2> parts;
    for (const T& value : values) {
      parts[0].push_back(value.real());
      parts[1].push_back(value.imag());
    }
    texts = float_texts(parts[0], precision);
    Texts imaginary = float_texts(parts[1], precision, "+");
    for (std::size_t i = 0; i < texts.size(); ++i) {
      texts[i] += imaginary[i].insert(imaginary[i].find_last_not_of(' ') + 1, "j");
    }
  } else if constexpr (is_floating(dtype_of<T>)) {
    texts = float_texts(values, precision);
  } else {
    for (const T value : values) {
      texts.push_back(std::is_same_v<T, bool> ? (value ? "true" : "false") : std::to_string(value));
    }
    align_right(texts);
  }
  return texts;
}

// Appends the brackets of `axis` round the elements from `next` on.
void lay_out(const Layout& layout, std::size_t axis, Texts::const_iterator& next,
             std::string& out) {
  const std::size_t rank = layout.shape.size();
  if (axis == rank) {
    out += *next++;
    return;
  }
  const std::string indent(axis + 1, ' ');
  out += '[';
  for (const std::int64_t i : shown_positions(layout, axis)) {
    if (i != 0) {
      const std::size_t column = out.size() - (out.rfind('\n') + 1);
      const bool fits = column + 2 + (i == kGap ? 3 : next->size()) + rank <= kLineWidth;
      const std::size_t breaks = axis + 1 < rank ? rank - axis - 1 : (fits ? 0 : 1);
      out += breaks == 0 ? ", " : ',' + std::string(breaks, '\n') + indent;
    }
    if (i == kGap) {
      out += "...";
    } else {
      lay_out(layout, axis + 1, next, out);
    }
  }
  out += ']';
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  if (!tensor.defined()) return out << "undefined";
  const TensorData& data = data_of(tensor);
  if (data.is_traced()) return out << "traced " << type_of(tensor);
  if (tensor.size() == 0) return out << "[] " << type_of(tensor);

  const auto precision = static_cast<int>(std::clamp<std::streamsize>(out.precision(), 0, 24));
  const Texts texts = visit_dtype(tensor.dtype(), [&]<typename T>() {
    std::vector<T> values;
    // Each read waits for the device, so a small tensor comes over whole.
    const Tensor near = tensor.size() <= kMostShownWhole ? tensor.to(Device::cpu()) : tensor;
    read_shown(data_of(near), 0, data_of(near).layout.offset, values);
    return element_texts(values, precision);
  });
  std::string text;
  auto next = texts.begin();
  lay_out(data.layout, 0, next, text);
  out << text << ' ' << type_of(tensor);
  return data.device.is_cpu() ? out : out << " on " << data.device;
}

}  // namespace reel
