#include "reel/core/tensor/host_memory.h"

#include <algorithm>

#include "reel/core/base/fail.h"
#include "reel/core/tensor/tensor_data.h"

namespace reel::internal {
namespace {

class BorrowedStorage final : public Storage {
 public:
  explicit BorrowedStorage(const void* data)
      : Storage(static_cast<std::byte*>(const_cast<void*>(data))) {}
  ~BorrowedStorage() override {
    if (release) release();
  }
  BorrowedStorage(const BorrowedStorage&) = delete;
  BorrowedStorage& operator=(const BorrowedStorage&) = delete;

  bool is_borrowed() const override { return true; }

  std::function<void()> release;
};

}  // namespace

Tensor borrow_buffer(DType dtype, const void* data, const Shape& shape,
                     std::function<void()> release) {
  const TensorType type{dtype, shape};
  if (type.bytes() > 0 && data == nullptr) {
    fail(ErrorKind::kInvalidArgument, "from_buffer: the buffer for ", type, " is null");
  }
  const std::int64_t alignment = item_size(real_dtype(dtype));
  if (reinterpret_cast<std::uintptr_t>(data) % alignment != 0) {
    fail(ErrorKind::kInvalidArgument, "from_buffer: ", dtype, " elements must be aligned to ",
         alignment, " bytes, and the buffer is at ", data);
  }
  // An empty vector's data is null, which a kernel may not be given even to copy nothing.
  const auto storage = make_ref<BorrowedStorage>(data != nullptr ? data : "");
  Tensor tensor =
      TensorAccess::make(make_ref<TensorData>(Layout::dense(type), Device::cpu(), storage));
  storage->release = std::move(release);
  return tensor;
}

HostElements host_elements(const Tensor& tensor, DType dtype, const char* caller) {
  const TensorData& data = readable_data(tensor, dtype, caller);
  if (!data.device.is_cpu())
    fail(ErrorKind::kDevice, caller, ": the tensor is on ", data.device, "; move it with to()");
  const Layout& layout = data.layout;
  if (layout.count() == 0) return {data.host(), 0, 0, layout.strides};
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
  for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
    const std::int64_t span = (layout.shape[axis] - 1) * layout.strides[axis];
    (span < 0 ? lowest : highest) += span;
  }
  return {data.host() + lowest * item_size(dtype), highest - lowest + 1, -lowest, layout.strides};
}

Tensor make_filled(DType dtype, const Shape& shape, const std::function<void(void*)>& fill,
                   Device device) {
  Tensor tensor = allocate_tensor({dtype, shape}, Device::cpu());
  fill(data_of(tensor).host());
  return tensor.to(device);
}

}  // namespace reel::internal
