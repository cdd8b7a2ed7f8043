#pragma once

#include <cstddef>
#include <string>
#include <utility>

#include "reel/core/base/small_vector.h"
#include "reel/core/tensor/layout.h"
#include "reel/core/tensor/storage.h"
#include "reel/core/tensor/tensor.h"

namespace reel::internal {

struct Examples;

// A tensor without its history. Its address is the tensor's identity on a tape.
struct TensorData final : Counted {
  TensorData(Layout initial_layout, Device initial_device, Ref<Storage> initial_storage)
      : storage(std::move(initial_storage)),
        device(initial_device),
        layout(std::move(initial_layout)) {}

  // Dense, from the start of the storage.
  TensorData(const TensorType& type, Device initial_device, Ref<Storage> initial_storage)
      : storage(std::move(initial_storage)),
        device(initial_device),
        layout{type, dense_strides(type.shape)} {}

  // A traced tensor has no elements. It stands for a value of a graph, or for an example in a vmap.
  bool is_traced() const { return !storage; }

  // The first element, on a device that the host can address.
  std::byte* host() const { return storage->host() + layout.byte_offset(); }

  Ref<Storage> storage;
  Ref<Examples> batch;  // Only in a vmap.
  Device device;
  Layout layout;
};

using Tensors = SmallVector<Tensor, 3>;

struct TensorAccess {
  static Tensor make(Ref<TensorData> data, Ref<Origin> origin = {}, int output = 0) {
    Tensor tensor;
    tensor.data_ = std::move(data);
    tensor.origin_ = std::move(origin);
    tensor.output_ = output;
    return tensor;
  }
  // A copy that is not counted. It must be disowned before it or `tensor` is destroyed.
  static Tensor borrow(const Tensor& tensor) {
    return make(tensor.data_.borrow(), tensor.origin_.borrow(), tensor.output_);
  }
  static void disown(Tensor& tensor) {
    tensor.data_.disown();
    tensor.origin_.disown();
  }

  static const Ref<TensorData>& data(const Tensor& tensor) { return tensor.data_; }
  static const Ref<Origin>& origin(const Tensor& tensor) { return tensor.origin_; }
  static int output(const Tensor& tensor) { return tensor.output_; }
  static void set_origin(Tensor& tensor, Ref<Origin> origin, int output = 0) {
    tensor.origin_ = std::move(origin);
    tensor.output_ = output;
  }
};

[[noreturn]] void fail_undefined();

inline const TensorData& data_of(const Tensor& tensor) {
  if (!tensor.defined()) fail_undefined();
  return *TensorAccess::data(tensor);
}
inline const TensorType& type_of(const Tensor& tensor) { return data_of(tensor).layout; }
inline bool has_history(const Tensor& tensor) {
  return static_cast<bool>(TensorAccess::origin(tensor));
}
inline Tensor without_history(const Tensor& tensor) {
  return TensorAccess::make(TensorAccess::data(tensor));
}

// A tensor with no elements, which stands for a value of the Function being traced.
inline Tensor traced_tensor(const TensorType& type, Device device) {
  return TensorAccess::make(make_ref<TensorData>(type, device, Ref<Storage>()));
}

// The same elements as a tensor of another identity, without history.
inline Tensor alias_of(const TensorData& data) {
  return TensorAccess::make(make_ref<TensorData>(data));
}

// Throws kTrace, in the name of `caller`, if the tensor has no elements to read.
const TensorData& concrete_data(const Tensor& tensor, std::string_view caller);

// The same, and kDTypeMismatch unless they are of exactly this dtype. A Tape notes the read.
const TensorData& readable_data(const Tensor& tensor, DType dtype, std::string_view caller);

// The elements' bytes, in row-major order.
std::string bytes_of(const Tensor& tensor, const char* caller);

// A dense tensor whose elements are yet to be written.
Tensor allocate_tensor(const TensorType& type, Device device);

// A dense copy, without history, that nothing else can see. No tape records it.
Tensor dense_copy(const TensorData& data);

// The tensor itself where it is dense, and otherwise such a copy.
inline Tensor densify(const Tensor& tensor) {
  return data_of(tensor).layout.is_dense() ? tensor : dense_copy(data_of(tensor));
}

}  // namespace reel::internal
