// Making, copying and reading a tensor's elements, through the backend of its device.

#include "reel/core/base/fail.h"
#include "reel/core/dispatch/backend.h"
#include "reel/core/dispatch/batching.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/ir/primitives.h"
#include "reel/core/tensor/tensor.h"
#include "reel/core/tensor/tensor_data.h"

namespace reel {

namespace internal {

const TensorData& concrete_data(const Tensor& tensor, std::string_view caller) {
  const TensorData& data = data_of(tensor);
  if (!data.is_traced()) return data;
  if (innermost_level({&tensor, 1}, caller) != nullptr) {
    fail(ErrorKind::kTrace, caller, ": inside vmap this tensor differs from example to example; ",
         "return it and read it outside, or branch with where()");
  }
  if (!is_tracing()) fail_escaped(caller);
  fail(ErrorKind::kTrace, caller,
       ": a tensor has no values while its function is being compiled, or in the body ",
       "of a loop or a branch; return it and read it outside, or branch with cond() or where()");
}

const TensorData& readable_data(const Tensor& tensor, DType dtype, std::string_view caller) {
  const TensorData& data = concrete_data(tensor, caller);
  if (data.layout.dtype != dtype) {
    fail(ErrorKind::kDTypeMismatch, caller, ": the tensor holds ", data.layout.dtype, ", not ",
         dtype, "; cast it first");
  }
  if (Recorder* recorder = context.recorder) recorder->note_read(tensor, caller);
  watch_escape(tensor, "the tensor that ", caller, " reads");
  return data;
}

std::string bytes_of(const Tensor& tensor, const char* caller) {
  const TensorType& type = concrete_data(tensor, caller).layout;
  std::string bytes(type.bytes(), '\0');
  copy_to_host(tensor, type.dtype, bytes.data(), type.count(), caller);
  return bytes;
}

Tensor allocate_tensor(const TensorType& type, Device device) {
  Ref<Storage> storage = backend_for(device).allocate(type.bytes(), device);
  return TensorAccess::make(make_ref<TensorData>(type, device, std::move(storage)));
}

Tensor dense_copy(const TensorData& data) {
  Tensor copy = allocate_tensor(data.layout, data.device);
  backend_for(data.device).run(kCopy, {}, {&data}, {&data_of(copy)});
  return copy;
}

void copy_to_host(const Tensor& tensor, DType dtype, void* out, std::size_t count,
                  const char* caller) {
  const TensorData& data = readable_data(tensor, dtype, caller);
  if (std::cmp_not_equal(data.layout.count(), count)) {
    fail(ErrorKind::kShape, caller, ": a tensor of shape ", data.layout.shape, " has ",
         data.layout.count(), " elements, not ", count);
  }
  if (count > 0) backend_for(data.device).download(data_of(densify(tensor)), out);
}

Tensor copy_from_host(DType dtype, const void* values, std::size_t count, const Shape& shape,
                      Device device) {
  if (std::cmp_not_equal(element_count(shape), count)) {
    fail(ErrorKind::kShape, "tensor: shape ", shape, " takes ", element_count(shape),
         " values, not ", count);
  }
  Tensor tensor = allocate_tensor({dtype, shape}, device);
  if (count > 0) backend_for(device).upload(values, data_of(tensor));
  return tensor;
}

}  // namespace internal
}  // namespace reel
