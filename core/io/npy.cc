#include "reel/core/io/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <string>

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"
#include "reel/core/dispatch/context.h"
#include "reel/core/io/binary.h"
#include "reel/core/io/mapped_file.h"
#include "reel/core/ops/shaping.h"
#include "reel/core/tensor/tensor_data.h"

// The format: a magic string, two bytes of version, the header's length in two bytes (version 1) or
// four, the header as a Python dict, then the elements.
namespace reel {
namespace {

using namespace internal;

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::uint32_t kLongestNpyHeader = 0xFFFF;
constexpr std::size_t kHeaderAlignment = 64;

// In the order of DType.
constexpr std::array<std::string_view, kDTypeCount> kNpyCodes = {
    "b1", "u1", "i1", "u4", "i4", "i8", "f2", "", "f4", "f8", "c8", "c16"};

constexpr std::array<ForeignCode, 3> kForeignNpyCodes = {
    {{"i2", Foreign::kI16}, {"u2", Foreign::kU16}, {"u8", Foreign::kU64}}};

struct NpyHeader {
  StoredType stored;
  Shape shape;
  bool is_fortran = false;
};

// Reads such text as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  NpyHeader parse() && {
    std::vector<std::string_view> missing = {"descr", "fortran_order", "shape"};
    expect("{");
    read_items("}", [&] {
      const std::string_view key = read_string();
      if (std::erase(missing, key) == 0) {
        refuse("the header has an unknown or repeated key ", excerpt(key));
      }
      expect(":");
      if (key == "descr") read_dtype();
      if (key == "fortran_order") read_order();
      if (key == "shape") read_shape();
    });
    if (skip_spaces(); !rest_.empty()) fail_expecting("its end");
    if (!missing.empty()) refuse("the header has no ", excerpt(missing[0]));
    return header_;
  }

 private:
  [[noreturn]] void fail_expecting(std::string_view expected) const {
    refuse("broken header: expected ", expected, " at ", excerpt(rest_));
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail_expecting(token);
  }

  // Items between commas, of which one may trail.
  template <typename ReadItem>
  void read_items(std::string_view closing, ReadItem read_item) {
    while (!accept(closing)) {
      read_item();
      if (!accept(",")) return expect(closing);
    }
  }

  std::string_view read_string() {
    for (const std::string_view quote : {"'", "\""}) {
      if (!accept(quote)) continue;
      const std::string_view text = rest_.substr(0, rest_.find(quote));
      rest_.remove_prefix(text.size());
      expect(quote);
      return text;
    }
    fail_expecting("a string");
  }

  void read_dtype() {
    if (accept("[")) refuse("it holds a structured array; save one field at a time");
    const std::string_view written = read_string();
    const std::string_view code = written.substr(written.find_first_of("<>|=") == 0 ? 1 : 0);
    const auto* known = std::ranges::find(kNpyCodes, code);
    if (const auto* wider = std::ranges::find(kForeignNpyCodes, code, &ForeignCode::first);
        wider != kForeignNpyCodes.end()) {
      header_.stored = StoredType::of(wider->second);
    } else if (!code.empty() && known != kNpyCodes.end()) {
      header_.stored = {static_cast<DType>(known - kNpyCodes.begin())};
    } else {
      refuse("Reel has no dtype for NumPy's ", excerpt(written),
             "; convert the array with astype first");
    }
    if (written.starts_with('>')) header_.stored.order = std::endian::big;
  }

  void read_order() {
    header_.is_fortran = accept("True");
    if (!header_.is_fortran && !accept("False")) fail_expecting("True or False");
  }

  void read_shape() {
    expect("(");
    read_items(")", [&] {
      std::int64_t extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc()) fail_expecting("a 64-bit extent");
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2 wrote this after each.
      header_.shape.push_back(extent);
    });
  }

  std::string_view rest_;
  NpyHeader header_;
};

NpyHeader read_npy_header(std::istream& file, std::int64_t size) {
  std::string start(std::min<std::int64_t>(size, kMagic.size() + 2), '\0');
  read_bytes(file, start.data(), std::ssize(start));
  if (start.starts_with("PK"))
    refuse("it is a zip archive, such as .npz; read it with load_npz, or unzip it");
  if (!start.starts_with(kMagic) || start.size() < kMagic.size() + 2) {
    refuse("not a .npy file: it does not start with NumPy's magic string");
  }
  const int version = static_cast<unsigned char>(start[kMagic.size()]);
  if (version < 1 || version > 3) refuse("unknown .npy version ", version);

  std::uint32_t length = 0;
  const int length_bytes = version == 1 ? 2 : 4;
  read_bytes(file, &length, length_bytes);
  if (length > kLongestNpyHeader) {
    refuse("it claims a header of ", length, " bytes, over the limit of ", kLongestNpyHeader);
  }
  std::string text(length, ' ');
  read_bytes(file, text.data(), length);
  NpyHeader header = HeaderParser(text).parse();
  const std::int64_t left = size - std::ssize(start) - length_bytes - length;
  if (const std::int64_t needed = header.stored.bytes(header.shape); needed != left) {
    refuse(TensorType{header.stored.dtype, header.shape}, " takes ", needed, " bytes, but ", left,
           " follow the header");
  }
  return header;
}

}  // namespace

void internal::check_npy_header(std::istream& file, std::int64_t size) {
  read_npy_header(file, size);
}

Tensor internal::read_npy(std::istream& file, std::int64_t size) {
  auto [stored, shape, is_fortran] = read_npy_header(file, size);
  if (!is_fortran) return read_elements(file, stored, shape);
  std::ranges::reverse(shape);
  const RecorderScope unrecorded(nullptr);
  return contiguous(transpose(read_elements(file, stored, shape)));
}

void internal::write_npy(const Tensor& tensor, const char* caller, const WriteBytes& write) {
  const TensorType& type = type_of(tensor);
  const std::string_view code = kNpyCodes.at(static_cast<std::size_t>(type.dtype));
  std::string extents;
  for (const std::int64_t extent : type.shape)
    extents += to_text(extents.empty() ? "" : ", ", extent);
  std::string header = to_text("{'descr': '", item_size(type.dtype) == 1 ? '|' : '<', code,
                               "', 'fortran_order': False, 'shape': (", extents,
                               tensor.rank() == 1 ? "," : "", "), }");
  const std::size_t unpadded = kMagic.size() + 4 + header.size() + 1;
  header += std::string(-unpadded % kHeaderAlignment, ' ') + '\n';
  if (code.empty() || header.size() > kLongestNpyHeader) {
    fail(ErrorKind::kInvalidArgument, caller, ": .npy cannot hold a ", type.dtype,
         " tensor of rank ", tensor.rank(), "; cast it, or use save_tensors");
  }

  const std::string elements = bytes_of(tensor, caller);
  write(kMagic);
  write(std::string{1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)});
  write(header);
  write(elements);
}

void save_npy(const Tensor& tensor, const std::filesystem::path& path) {
  write_file(path, [&](const WriteBytes& write) { write_npy(tensor, "save_npy", write); });
}

Tensor load_npy(const std::filesystem::path& path) {
  const std::unique_ptr<std::istream> file = open_or_map(path);
  return in_file(path, [&] { return read_npy(*file, bytes_left(*file)); });
}

}  // namespace reel
