#include <ostream>
#include <string>
#include <vector>

#include "reel/core/tensor.h"
#include "reel/core/tensor_data.h"
#include "reel/core/visit_dtype.h"

namespace reel {
namespace {

// As in NumPy, a tensor of more than this many elements shows only the ends of each axis.
constexpr std::int64_t kMostShownWhole = 1000;
constexpr std::int64_t kShownAtEachEnd = 3;

template <typename T>
void print_block(std::ostream& out, const std::vector<T>& values, const internal::Layout& layout,
                 std::size_t axis, std::int64_t offset) {
  const std::size_t rank = layout.shape.size();
  if (axis == rank) {
    if constexpr (std::is_same_v<T, bool>) {
      out << (values[offset] ? "true" : "false");
    } else {
      out << +values[offset];
    }
    return;
  }
  const std::string separator = axis + 1 == rank ? ", " : ",\n" + std::string(axis + 1, ' ');
  const std::int64_t extent = layout.shape[axis];
  const bool shorten = layout.count() > kMostShownWhole && extent > 2 * kShownAtEachEnd;
  out << '[';
  for (std::int64_t i = 0; i < extent && !values.empty(); ++i) {
    if (i > 0) out << separator;
    if (shorten && i == kShownAtEachEnd) {
      out << "..." << separator;
      i = extent - kShownAtEachEnd;
    }
    print_block(out, values, layout, axis + 1, offset + i * layout.strides[axis]);
  }
  out << ']';
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  if (!tensor.defined()) return out << "undefined";
  const internal::TensorType& type = internal::type_of(tensor);
  if (internal::data_of(tensor).is_traced()) return out << "traced " << type;
  if (internal::has_host_type(type.dtype)) {
    internal::visit_dtype(type.dtype, [&]<typename T>() {
      print_block(out, tensor.to_vector<T>(), internal::Layout::dense(type), 0, 0);
    });
    out << ' ';
  }
  return out << type;
}

}  // namespace reel
