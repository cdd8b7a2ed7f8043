#include "reel/graph/onnx/tensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <sstream>

#include <absl/strings/numbers.h>

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"
#include "reel/core/io/binary.h"
#include "reel/core/tensor/tensor_data.h"
#include "reel/graph/limits.h"
#include "reel/graph/onnx/model.h"

namespace reel::internal::onnx {
namespace {

using proto::TensorProto;

// In the order of DType.
constexpr std::array<TensorProto::DataType, kDTypeCount> kNumbers = {
    TensorProto::BOOL,  TensorProto::UINT8,  TensorProto::INT8,      TensorProto::UINT32,
    TensorProto::INT32, TensorProto::INT64,  TensorProto::FLOAT16,   TensorProto::BFLOAT16,
    TensorProto::FLOAT, TensorProto::DOUBLE, TensorProto::COMPLEX64, TensorProto::COMPLEX128};

template <typename Word>
std::string packed(const auto& list) {
  std::string bytes;
  for (const auto number : list) {
    if constexpr (std::is_integral_v<Word>) {
      if (!std::in_range<Word>(number)) refuse("its dtype cannot hold ", number);
    }
    bytes.append(std::bit_cast<std::array<char, sizeof(Word)>>(static_cast<Word>(number)).data(),
                 sizeof(Word));
  }
  return bytes;
}

// The elements of a tensor that lists them as numbers. Halves are listed as their bits.
std::string listed_bytes(const TensorProto& stored, DType dtype) {
  switch (real_dtype(dtype)) {
    case DType::kBool:
    case DType::kU8:
      return packed<std::uint8_t>(stored.int32_data());
    case DType::kI8:
      return packed<std::int8_t>(stored.int32_data());
    case DType::kU32:
      return packed<std::uint32_t>(stored.uint64_data());
    case DType::kI32:
      return packed<std::int32_t>(stored.int32_data());
    case DType::kI64:
      return packed<std::int64_t>(stored.int64_data());
    case DType::kF16:
    case DType::kBF16:
      return packed<std::uint16_t>(stored.int32_data());
    case DType::kF32:
      return packed<float>(stored.float_data());
    default:
      return packed<double>(stored.double_data());
  }
}

void expect_bytes(const TensorType& type, std::int64_t given) {
  if (given != type.bytes()) refuse(type, " takes ", type.bytes(), " bytes, but it has ", given);
}

std::int64_t as_count(const proto::StringStringEntryProto& entry) {
  std::int64_t count = 0;
  if (!absl::SimpleAtoi(entry.value(), &count) || count < 0)
    fail_expected(entry.value(), "its data's " + entry.key(), "a number of bytes");
  return count;
}

}  // namespace

DType dtype_numbered(std::int64_t number) {
  const auto* found = std::ranges::find(kNumbers, number);
  if (found != kNumbers.end()) return static_cast<DType>(found - kNumbers.begin());
  const bool has_name = std::in_range<int>(number) && TensorProto::DataType_IsValid(number);
  refuse("Reel has no dtype ",
         has_name ? TensorProto::DataType_Name(static_cast<int>(number)) : to_text(number));
}

std::int64_t number_of(DType dtype) { return kNumbers.at(static_cast<std::size_t>(dtype)); }

Tensor TensorReader::read(const TensorProto& stored) {
  const TensorType type{dtype_numbered(stored.data_type()),
                        {stored.dims().begin(), stored.dims().end()}};
  check_size(type);
  if (stored.has_segment()) refuse("Reel reads no tensor in segments");
  if (stored.data_location() == TensorProto::EXTERNAL) return read_external(stored, type);
  std::istringstream bytes(stored.has_raw_data() ? stored.raw_data()
                                                 : listed_bytes(stored, type.dtype));
  expect_bytes(type, std::ssize(bytes.view()));
  return read_elements(bytes, {type.dtype}, type.shape, Device::cpu());
}

Tensor TensorReader::read_external(const TensorProto& stored, const TensorType& type) {
  std::string location;
  std::int64_t offset = 0;
  for (const proto::StringStringEntryProto& entry : stored.external_data()) {
    if (entry.key() == "location") {
      location = entry.value();
    } else if (entry.key() == "offset") {
      offset = as_count(entry);
    } else if (entry.key() == "length") {
      expect_bytes(type, as_count(entry));
    } else if (entry.key() != "checksum" && entry.key() != "basepath") {
      // ONNX's own reader also passes over "basepath", the folder where the model was written.
      refuse("its external data has the unknown key ", excerpt(entry.key()));
    }
  }
  const std::filesystem::path path = file_beside(model_, location);
  std::ifstream file = open_file(path);
  const std::int64_t size = bytes_left(file);
  if (type.bytes() > size - offset) {
    refuse(excerpt(location), " is cut short: it has ", size, " bytes, and ", type, " takes ",
           type.bytes(), " from byte ", offset);
  }
  // Otherwise a small file could fill any memory.
  bytes_read_[path] += type.bytes();
  if (bytes_read_[path] > size) refuse("tensors overlap in ", excerpt(location));
  return read_elements(file.seekg(offset), {type.dtype}, type.shape, Device::cpu());
}

void store(const Tensor& tensor, TensorProto& stored) {
  stored.set_data_type(static_cast<int>(number_of(tensor.dtype())));
  stored.mutable_dims()->Assign(tensor.shape().begin(), tensor.shape().end());
  stored.set_raw_data(bytes_of(tensor, "save_onnx"));
}

}  // namespace reel::internal::onnx
