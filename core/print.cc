#include <ostream>
#include <string>

#include "reel/core/tensor.h"
#include "reel/core/tensor_data.h"
#include "reel/core/visit_dtype.h"

namespace reel {
namespace {

using namespace internal;

// As in NumPy, a tensor of more than this many elements shows only the ends of each axis.
constexpr std::int64_t kMostShownWhole = 1000;
constexpr std::int64_t kShownAtEachEnd = 3;

// Reads only what it shows, so that a huge view prints as fast as a small one.
void print_element(std::ostream& out, const TensorData& data, std::int64_t offset) {
  const Layout one{{data.layout.dtype, {}}, {}, offset};
  const Tensor element = TensorAccess::make(make_ref<TensorData>(one, data.device, data.storage));
  visit_dtype(one.dtype, [&]<typename T>() {
    if constexpr (std::is_same_v<T, bool>) {
      out << (element.item<T>() ? "true" : "false");
    } else {
      out << +element.item<T>();
    }
  });
}

void print_block(std::ostream& out, const TensorData& data, std::size_t axis, std::int64_t offset) {
  const Layout& layout = data.layout;
  const std::size_t rank = layout.shape.size();
  if (axis == rank) return print_element(out, data, offset);
  const std::string separator = axis + 1 == rank ? ", " : ",\n" + std::string(axis + 1, ' ');
  const std::int64_t extent = layout.count() > 0 ? layout.shape[axis] : 0;
  const bool shorten = layout.count() > kMostShownWhole && extent > 2 * kShownAtEachEnd;
  out << '[';
  for (std::int64_t i = 0; i < extent; ++i) {
    if (i > 0) out << separator;
    if (shorten && i == kShownAtEachEnd) {
      out << "..." << separator;
      i = extent - kShownAtEachEnd;
    }
    print_block(out, data, axis + 1, offset + i * layout.strides[axis]);
  }
  out << ']';
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  if (!tensor.defined()) return out << "undefined";
  const TensorData& data = data_of(tensor);
  if (data.is_traced()) return out << "traced " << type_of(tensor);
  if (has_host_type(tensor.dtype())) {
    print_block(out, data, 0, data.layout.offset);
    out << ' ';
  }
  return out << type_of(tensor);
}

}  // namespace reel
