#pragma once

#include <reel_onnx.pb.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <string_view>
#include <utility>

#include "reel/core/tensor/tensor.h"
#include "reel/core/tensor/tensor_type.h"

// Between tensors and TensorProto.
namespace reel::internal::onnx {

// What an initializer's description says of a Variable.
inline constexpr std::string_view kTrainableNote = "Reel: trainable";
inline constexpr std::string_view kFrozenNote = "Reel: not trainable";

// Reads the tensors of one model onto the CPU. Each is allocated only once its data is seen to be
// there.
class TensorReader {
 public:
  explicit TensorReader(std::filesystem::path model) : model_(std::move(model)) {}

  Tensor read(const proto::TensorProto& stored);

 private:
  Tensor read_external(const proto::TensorProto& stored, const TensorType& type);

  std::filesystem::path model_;
  std::map<std::filesystem::path, std::int64_t> bytes_read_;
};

void store(const Tensor& tensor, proto::TensorProto& stored);

}  // namespace reel::internal::onnx
