#include "reel/tools/cli/serve/json_array.h"

#include "reel/core/base/files/file.h"
#include "reel/core/tensor/tensor_data.h"
#include "reel/graph/json/elements.h"

namespace reel::cli {
namespace {

using namespace internal;

class ArrayReader {
 public:
  ArrayReader(const std::string& name, const std::vector<Extent>& shape, DType dtype)
      : name_(name), array_{{dtype, {}}} {
    for (const Extent& extent : shape) array_.type.shape.push_back(extent.size);
  }

  Array read(const Json& value) && {
    with_context([&] { return place(); }, [&] { add(value); });
    // Below an empty list, nothing shows a named extent.
    for (std::int64_t& extent : array_.type.shape) extent = std::max<std::int64_t>(extent, 0);
    return std::move(array_);
  }

 private:
  void add(const Json& value) {
    if (index_.size() == array_.type.shape.size())
      return append_element(value, array_.type.dtype, array_.bytes);
    const Json::array_t& list = as_array(value, "it");
    std::int64_t& extent = array_.type.shape[index_.size()];
    if (extent < 0) extent = std::ssize(list);
    if (extent != std::ssize(list)) refuse("it has ", list.size(), " items, expected ", extent);
    index_.push_back(0);
    for (const Json& item : list) {
      add(item);
      ++index_.back();
    }
    index_.pop_back();
  }

  std::string place() const {
    std::string text = name_;
    for (const std::int64_t i : index_) text += to_text('[', i, ']');
    return text;
  }

  const std::string& name_;
  Array array_;
  Shape index_;  // Of the value that is being read.
};

void append_lists(const Array& array, std::size_t axis, const char*& next, std::string& text) {
  if (axis == array.type.shape.size()) {
    text += element_text_at(next, array.type.dtype);
    next += item_size(array.type.dtype);
    return;
  }
  text += '[';
  for (std::int64_t i = 0; i < array.type.shape[axis]; ++i) {
    if (i > 0) text += ',';
    append_lists(array, axis + 1, next, text);
  }
  text += ']';
}

}  // namespace

Array Array::of(const Tensor& tensor) { return {type_of(tensor), bytes_of(tensor, "serve")}; }

Tensor Array::to_tensor() const {
  return copy_from_host(type.dtype, bytes.data(), type.count(), type.shape, Device::cpu());
}

Array read_array(const Json& value, const std::string& name, const std::vector<Extent>& shape,
                 DType dtype) {
  return ArrayReader(name, shape, dtype).read(value);
}

std::string array_text(const Array& array) {
  std::string text;
  const char* next = array.bytes.data();
  append_lists(array, 0, next, text);
  return text;
}

}  // namespace reel::cli
