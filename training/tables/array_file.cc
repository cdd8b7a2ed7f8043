#include "reel/training/tables/array_file.h"

#include <limits>
#include <map>
#include <sstream>

#include "reel/core/base/files/file.h"
#include "reel/core/io/binary.h"
#include "reel/core/io/npy.h"
#include "reel/training/tables/text/input_file.h"

namespace reel::data {
namespace {

using namespace internal;

std::string read_rest(InputFile& file) {
  file.read_to(std::numeric_limits<std::size_t>::max());
  return std::move(file.buffer());
}

// Two zero bytes, the type's code and the rank, then each extent as a u32, then the elements. All
// are big-endian.
Tensor read_idx(InputFile& file) {
  const std::map<char, StoredType> types = {
      {0x08, {DType::kU8}},  {0x09, {DType::kI8}},  {0x0B, StoredType::of(Foreign::kI16)},
      {0x0C, {DType::kI32}}, {0x0D, {DType::kF32}}, {0x0E, {DType::kF64}}};
  const std::string& bytes = file.buffer();
  const char code = bytes[2];
  const std::size_t start = 4 + 4 * static_cast<unsigned char>(bytes[3]);
  if (!types.contains(code)) refuse("IDX has no type number ", int{code});
  if (!file.read_to(start)) refuse("the IDX header is cut short");
  StoredType stored = types.at(code);
  stored.order = std::endian::big;
  Shape shape;
  for (std::size_t i = 4; i < start; ++i) {
    if (i % 4 == 0) shape.push_back(0);
    shape.back() = shape.back() << 8 | static_cast<unsigned char>(bytes[i]);
  }

  const std::size_t end = start + stored.bytes(shape);
  if (file.read_to(end + 1) || bytes.size() < end) {
    refuse("an IDX array of shape ", shape, " takes ", stored.bytes(shape), " bytes, but ",
           bytes.size() > end ? "more" : to_text(bytes.size() - start), " follow the header");
  }
  std::istringstream stream(std::move(file.buffer()));
  return read_elements(stream.ignore(start), stored, shape);
}

}  // namespace

Tensor read_array(const std::filesystem::path& path) {
  InputFile file(path);
  if (file.format() != FileFormat::kNpy && file.format() != FileFormat::kIdx)
    file.refuse_format("a .npy or IDX file");
  if (file.format() == FileFormat::kNpy && !file.is_gzipped() &&
      std::filesystem::is_regular_file(path))
    return load_npy(path);
  return in_file(path, [&] {
    if (file.format() == FileFormat::kIdx) return read_idx(file);
    std::istringstream stream(read_rest(file));
    return read_npy(stream, bytes_left(stream));
  });
}

std::string read_bytes(const std::filesystem::path& path) {
  InputFile file(path);
  return in_file(path, [&] { return read_rest(file); });
}

}  // namespace reel::data
