#include "reel/training/tables/array_file.h"

#include <limits>
#include <map>
#include <sstream>

#include "reel/core/base/files/file.h"
#include "reel/core/io/binary.h"
#include "reel/core/io/npy.h"
#include "reel/core/ops.h"
#include "reel/training/tables/text/input_file.h"

namespace reel::data {
namespace {

using namespace internal;

constexpr char kIdxShort = 0x0B;

std::string read_rest(InputFile& file) {
  file.read_to(std::numeric_limits<std::size_t>::max());
  return std::move(file.buffer());
}

// Two zero bytes, the type's code and the rank, then each extent as a u32, then the elements. All
// are big-endian.
Tensor read_idx(InputFile& file) {
  const std::map<char, DType> dtypes = {{0x08, DType::kU8},      {0x09, DType::kI8},
                                        {kIdxShort, DType::kU8}, {0x0C, DType::kI32},
                                        {0x0D, DType::kF32},     {0x0E, DType::kF64}};
  const std::string& bytes = file.buffer();
  const char code = bytes[2];
  const std::size_t start = 4 + 4 * static_cast<unsigned char>(bytes[3]);
  if (!dtypes.contains(code)) refuse("IDX has no type number ", int{code});
  if (!file.read_to(start)) refuse("the IDX header is cut short");
  TensorType type{dtypes.at(code), {}};
  for (std::size_t i = 4; i < start; ++i) {
    if (i % 4 == 0) type.shape.push_back(0);
    type.shape.back() = type.shape.back() << 8 | static_cast<unsigned char>(bytes[i]);
  }
  const Shape shape = type.shape;
  if (code == kIdxShort) type.shape.push_back(2);

  const std::size_t end = start + type.bytes();
  if (file.read_to(end + 1) || bytes.size() < end) {
    refuse("an IDX array of shape ", shape, " takes ", type.bytes(), " bytes, but ",
           bytes.size() > end ? "more" : to_text(bytes.size() - start), " follow the header");
  }
  std::istringstream stream(std::move(file.buffer()));
  Tensor elements = read_elements(stream.ignore(start), type, std::endian::big);
  if (code != kIdxShort) return elements;
  return cast(cast(select(elements, -1, 0), DType::kI8), DType::kI32) * 256 +
         cast(select(elements, -1, 1), DType::kI32);
}

}  // namespace

Tensor read_array(const std::filesystem::path& path) {
  InputFile file(path);
  if (file.format() != FileFormat::kNpy && file.format() != FileFormat::kIdx)
    file.refuse_format("a .npy or IDX file");
  return in_file(path, [&] {
    if (file.format() == FileFormat::kIdx) return read_idx(file);
    std::istringstream stream(read_rest(file));
    return read_npy(stream);
  });
}

std::string read_bytes(const std::filesystem::path& path) {
  InputFile file(path);
  return in_file(path, [&] { return read_rest(file); });
}

}  // namespace reel::data
