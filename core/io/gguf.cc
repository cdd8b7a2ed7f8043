#include "reel/core/io/gguf.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"
#include "reel/core/io/binary.h"
#include "reel/core/io/mapped_file.h"
#include "reel/core/ops/quantized/block_format.h"
#include "reel/core/tensor/tensor_data.h"

// The format: a magic word, a version and two counts, then the metadata, then each tensor's name,
// extents, type and offset, and then the tensors' data from an aligned position on. A string is its
// length as a u64 and then its bytes.
namespace reel {
namespace internal {
namespace {

constexpr std::string_view kGgufMagic = "GGUF";
constexpr std::uint32_t kGgufVersion = 3;
constexpr std::uint32_t kGgufArray = 9;
constexpr const char* kAlignmentKey = "general.alignment";

// Limits on a header, which bound the memory that reading one takes.
constexpr std::int64_t kLongestGgufHeader = 64 << 20;
constexpr std::int64_t kMostGgufEntries = 1 << 16;
constexpr std::int64_t kMostGgufStrings = 1 << 21;
constexpr std::int64_t kMostGgufAxes = 4;

using NumberedDType = std::pair<std::uint32_t, DType>;
constexpr std::array<NumberedDType, 7> kGgufDTypes = {{{0, DType::kF32},
                                                       {1, DType::kF16},
                                                       {24, DType::kI8},
                                                       {26, DType::kI32},
                                                       {27, DType::kI64},
                                                       {28, DType::kF64},
                                                       {30, DType::kBF16}}};

using NumberedName = std::pair<std::uint32_t, std::string_view>;
constexpr std::array<NumberedName, 15> kLackedGgufTypes = {{{9, "Q8_1"},
                                                            {15, "Q8_K"},
                                                            {16, "IQ2_XXS"},
                                                            {17, "IQ2_XS"},
                                                            {18, "IQ3_XXS"},
                                                            {19, "IQ1_S"},
                                                            {20, "IQ4_NL"},
                                                            {21, "IQ3_S"},
                                                            {22, "IQ2_S"},
                                                            {23, "IQ4_XS"},
                                                            {25, "I16"},
                                                            {29, "IQ1_M"},
                                                            {34, "TQ1_0"},
                                                            {35, "TQ2_0"},
                                                            {39, "MXFP4"}}};

// Reads a header, and checks each count against the bytes that are left before it allocates.
class HeaderReader {
 public:
  explicit HeaderReader(std::istream& file) : file_(file), size_(bytes_left(file)) {}

  std::int64_t file_size() const { return size_; }
  std::int64_t position() const { return position_; }

  template <typename T>
  T number() {
    T value;
    std::ranges::copy(bytes(sizeof value), reinterpret_cast<char*>(&value));
    return value;
  }

  // A count of things that each take `least_bytes` or more.
  std::int64_t count(std::string_view things, std::int64_t least_bytes,
                     std::int64_t most = kLongestGgufHeader) {
    const auto claimed = number<std::uint64_t>();
    if (std::cmp_greater(claimed, (size_ - position_) / least_bytes)) {
      refuse("it claims ", claimed, ' ', things, ", but only ", size_ - position_,
             " bytes follow; the file is cut short or damaged");
    }
    if (std::cmp_greater(claimed, most))
      refuse("it claims ", claimed, ' ', things, ", and Reel reads at most ", most);
    return static_cast<std::int64_t>(claimed);
  }

  std::string bytes(std::int64_t count) {
    if (count > kLongestGgufHeader - position_)
      refuse("its header is longer than ", kLongestGgufHeader, " bytes");
    std::string read(count, '\0');
    read_bytes(file_, read.data(), count);
    position_ += count;
    return read;
  }

  std::string text() {
    if (++strings_ > kMostGgufStrings) refuse("it has over ", kMostGgufStrings, " strings");
    return bytes(count("bytes of a string", 1));
  }

 private:
  std::istream& file_;
  std::int64_t size_;
  std::int64_t position_ = 0;
  std::int64_t strings_ = 0;
};

template <typename T>
void put_number(std::string& header, T number) {
  header.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void put_text(std::string& header, std::string_view text) {
  put_number<std::uint64_t>(header, text.size());
  header += text;
}

std::int64_t alignment_of(const std::map<std::string, GgufValue>& metadata) {
  const auto found = metadata.find(kAlignmentKey);
  if (found == metadata.end()) return 32;
  const GgufValue& value = found->second;
  if (value.type() != GgufType::kU32 || value.is_array() || value.integer() > 1 << 20 ||
      !std::has_single_bit<std::uint64_t>(value.integer()))
    refuse(kAlignmentKey, " must be a u32 that is a power of two, up to 2^20");
  return value.integer();
}

struct GgufSlot {
  std::string name;
  TensorType stored;
  std::optional<Quantization> format;
  std::uint64_t offset;  // From the start of the data.
};

GgufSlot read_gguf_slot(HeaderReader& reader, const std::string& name) {
  const auto axes = reader.number<std::uint32_t>();
  if (axes > kMostGgufAxes) refuse("it claims ", axes, " axes, and GGUF allows ", kMostGgufAxes);
  Shape shape = repeated(axes, 0);
  for (std::size_t axis = axes; axis-- > 0;) shape[axis] = reader.number<std::int64_t>();
  byte_count(shape, DType::kF64);  // This throws for extents that are negative or absurd.
  const auto type = reader.number<std::uint32_t>();
  const auto offset = reader.number<std::uint64_t>();
  if (const BlockFormat* format = find_block_format(type)) {
    if (shape.empty() || shape.back() % format->weights != 0)
      refuse("the rows of ", shape, " are not whole ", format->name, " blocks of ",
             format->weights);
    shape.back() = shape.back() / format->weights * format->bytes;
    return {name, {DType::kU8, shape}, format->id, offset};
  }
  const auto* plain = std::ranges::find(kGgufDTypes, type, &NumberedDType::first);
  if (plain != kGgufDTypes.end()) return {name, {plain->second, shape}, {}, offset};
  const auto* lacked = std::ranges::find(kLackedGgufTypes, type, &NumberedName::first);
  refuse("Reel lacks its type, ",
         lacked != kLackedGgufTypes.end() ? std::string(lacked->second) : to_text("number ", type));
}

// Sorts the tensors by their data, each of which must be aligned, alone and within the file.
void check_places(std::vector<GgufSlot>& slots, std::int64_t alignment, std::int64_t data_bytes) {
  std::ranges::sort(
      slots, {}, [](const GgufSlot& slot) { return std::pair(slot.offset, slot.stored.bytes()); });
  const GgufSlot* previous = nullptr;
  for (const GgufSlot& slot : slots) {
    if (std::cmp_greater(slot.offset, data_bytes - slot.stored.bytes())) {
      refuse("the file is cut short: tensor ", excerpt(slot.name), " takes ", slot.stored.bytes(),
             " bytes from byte ", slot.offset, " of the data, which has ", data_bytes);
    }
    if (slot.offset % alignment != 0)
      refuse("tensor ", excerpt(slot.name), " is not aligned to ", alignment, " bytes");
    if (previous != nullptr && slot.offset < previous->offset + previous->stored.bytes())
      refuse("the tensors ", excerpt(previous->name), " and ", excerpt(slot.name), " overlap");
    previous = &slot;
  }
}

void check_gguf_start(HeaderReader& reader) {
  if (reader.file_size() < std::ssize(kGgufMagic) || reader.bytes(kGgufMagic.size()) != kGgufMagic)
    refuse("it is not a GGUF file");
  const auto version = reader.number<std::uint32_t>();
  if (version > 0 && version % (1 << 24) == 0) refuse("it is big-endian, which Reel does not read");
  if (version < 2 || version > kGgufVersion)
    refuse("it is GGUF version ", version, ", and Reel reads 2 and 3");
}

std::uint32_t gguf_type_of(const std::string& name, const StoredTensor& tensor) {
  const auto* plain = std::ranges::find(kGgufDTypes, tensor.data.dtype(), &NumberedDType::second);
  if ((!tensor.format && plain == kGgufDTypes.end()) || tensor.data.rank() > kMostGgufAxes) {
    fail(ErrorKind::kInvalidArgument, "save_gguf: GGUF cannot hold ", type_of(tensor.data),
         ", as the tensor ", excerpt(name), " is");
  }
  return tensor.format ? static_cast<std::uint32_t>(*tensor.format) : plain->first;
}

}  // namespace

struct GgufCoder {
  static GgufValue read(HeaderReader& reader) {
    GgufValue value;
    auto type = reader.number<std::uint32_t>();
    value.is_array_ = type == kGgufArray;
    if (value.is_array_) type = reader.number<std::uint32_t>();
    if (type == kGgufArray) refuse("it is an array of arrays, which Reel does not read");
    if (type > static_cast<std::uint32_t>(GgufType::kF64)) refuse("GGUF has no value type ", type);
    value.type_ = static_cast<GgufType>(type);
    if (value.type_ == GgufType::kString) {
      const std::int64_t count = value.is_array_ ? reader.count("strings", 8, kMostGgufStrings) : 1;
      for (std::int64_t i = 0; i < count; ++i) value.texts_.push_back(reader.text());
    } else {
      const std::int64_t each = gguf_number_bytes(value.type_);
      value.numbers_ = reader.bytes(each * (value.is_array_ ? reader.count("numbers", each) : 1));
    }
    return value;
  }

  static void write(std::string& header, const GgufValue& value) {
    if (value.is_array_) put_number(header, kGgufArray);
    put_number(header, static_cast<std::uint32_t>(value.type_));
    if (value.is_array_) put_number(header, value.size());
    header += value.numbers_;
    for (const std::string& text : value.texts_) put_text(header, text);
  }
};

Gguf read_gguf(std::istream& file, Device device) {
  HeaderReader reader(file);
  check_gguf_start(reader);
  const std::int64_t tensors = reader.count("tensors", 24, kMostGgufEntries);
  const std::int64_t items = reader.count("items of metadata", 13, kMostGgufEntries);
  Gguf contents;
  for (std::int64_t i = 0; i < items; ++i) {
    const std::string key = reader.text();
    const auto [item, is_new] = contents.metadata.try_emplace(key);
    if (!is_new) refuse("the key ", excerpt(key), " appears twice");
    item->second =
        with_context([&] { return excerpt(key); }, [&] { return GgufCoder::read(reader); });
  }
  std::vector<GgufSlot> slots;
  for (std::int64_t i = 0; i < tensors; ++i) {
    const std::string name = reader.text();
    if (!contents.tensors.try_emplace(name).second)
      refuse("the tensor ", excerpt(name), " appears twice");
    slots.push_back(with_context([&] { return "tensor " + excerpt(name); },
                                 [&] { return read_gguf_slot(reader, name); }));
  }
  const std::int64_t alignment = alignment_of(contents.metadata);
  const std::int64_t start = divide_up(reader.position(), alignment) * alignment;
  check_places(slots, alignment, reader.file_size() - start);
  for (const auto& [name, stored, format, offset] : slots) {
    file.seekg(start + static_cast<std::int64_t>(offset));
    contents.tensors[name] = {read_elements(file, {stored.dtype}, stored.shape, device), format};
  }
  return contents;
}

}  // namespace internal

Gguf load_gguf(const std::filesystem::path& path, Device device) {
  const std::unique_ptr<std::istream> file = internal::open_or_map(path, /*least_mapped=*/1);
  return internal::in_file(path, [&] { return internal::read_gguf(*file, device); });
}

void save_gguf(const Gguf& contents, const std::filesystem::path& path) {
  using namespace internal;
  const std::int64_t alignment = in_file(path, [&] { return alignment_of(contents.metadata); });
  const auto padded = [&](std::int64_t bytes) { return divide_up(bytes, alignment) * alignment; };
  std::string header(kGgufMagic);
  put_number(header, kGgufVersion);
  put_number<std::uint64_t>(header, contents.tensors.size());
  put_number<std::uint64_t>(header, contents.metadata.size());
  for (const auto& [key, value] : contents.metadata) {
    put_text(header, key);
    GgufCoder::write(header, value);
  }
  std::int64_t offset = 0;
  for (const auto& [name, tensor] : contents.tensors) {
    const Shape shape = tensor.shape();
    put_text(header, name);
    put_number<std::uint32_t>(header, shape.size());
    for (std::size_t axis = shape.size(); axis-- > 0;) put_number(header, shape[axis]);
    put_number(header, gguf_type_of(name, tensor));
    put_number(header, offset);
    offset += padded(type_of(tensor.data).bytes());
  }
  write_file(path, [&](const WriteBytes& write) {
    const auto write_padded = [&](std::string_view bytes) {
      write(bytes);
      write(std::string(padded(std::ssize(bytes)) - bytes.size(), '\0'));
    };
    write_padded(header);
    for (const auto& [name, tensor] : contents.tensors)
      write_padded(bytes_of(tensor.data, "save_gguf"));
  });
}

}  // namespace reel
