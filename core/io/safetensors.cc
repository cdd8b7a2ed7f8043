#include "reel/core/io/safetensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <set>
#include <span>
#include <vector>

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"
#include "reel/core/io/binary.h"
#include "reel/core/io/mapped_file.h"
#include "reel/core/tensor/tensor_data.h"

// The format: the header's length as a u64, the header as JSON, then every tensor's elements in
// row-major order with no gap between tensors. All numbers are little-endian.
namespace reel {
namespace {

using namespace internal;

constexpr std::uint64_t kLongestHeader = 100'000'000;  // As in the reference implementation.
constexpr std::uint32_t kZipMagic = 0x04034B50;
constexpr std::string_view kMetadataKey = "__metadata__";

// In the order of DType. The format has nothing for complex128.
constexpr std::array<std::string_view, kDTypeCount - 1> kCodes = {
    "BOOL", "U8", "I8", "U32", "I32", "I64", "F16", "BF16", "F32", "F64", "C64"};

constexpr std::array<ForeignCode, 5> kForeignCodes = {{{"I16", Foreign::kI16},
                                                       {"U16", Foreign::kU16},
                                                       {"U64", Foreign::kU64},
                                                       {"F8_E4M3", Foreign::kF8E4M3},
                                                       {"F8_E5M2", Foreign::kF8E5M2}}};

constexpr std::string_view kIndexSuffix = ".index.json";
constexpr std::int64_t kLongestIndex = 32 << 20;

struct Slot {
  std::string name;
  StoredType stored;
  Shape shape;
  std::int64_t begin;
  std::int64_t end;
};

StoredType parse_dtype(const Json& code) {
  const std::string_view text = as_string(code, "the dtype");
  if (const auto* known = std::ranges::find(kCodes, text); known != kCodes.end())
    return {static_cast<DType>(known - kCodes.begin())};
  const auto* wider = std::ranges::find(kForeignCodes, text, &ForeignCode::first);
  if (wider == kForeignCodes.end()) refuse("Reel has no dtype ", excerpt(code));
  return StoredType::of(wider->second);
}

Slot parse_slot(const std::string& name, const Json& entry) {
  const StoredType stored = parse_dtype(member(entry, "dtype"));
  const Shape shape = as_integers(member(entry, "shape"), "the shape");
  const Shape offsets = as_integers(member(entry, "data_offsets"), "data_offsets");
  if (offsets.size() != 2 || offsets[0] < 0 || offsets[1] < offsets[0] ||
      offsets[1] - offsets[0] != stored.bytes(shape)) {
    refuse(TensorType{stored.dtype, shape}, " takes ", stored.bytes(shape),
           " bytes, but its offsets are ", offsets);
  }
  return {name, stored, shape, offsets[0], offsets[1]};
}

// The tensors in the order of their data, which must fill `data_bytes` exactly.
std::vector<Slot> parse_slots(const Json& header, std::int64_t data_bytes) {
  std::vector<Slot> slots;
  for (const auto& [name, entry] : as_object(header, "the header")) {
    if (name == kMetadataKey) continue;
    slots.push_back(with_context([&] { return "tensor " + excerpt(name); },
                                 [&] { return parse_slot(name, entry); }));
  }
  std::ranges::sort(slots, {}, [](const Slot& slot) { return std::pair(slot.begin, slot.end); });
  std::int64_t covered = 0;
  for (const Slot& slot : slots) {
    if (slot.begin != covered) {
      refuse("tensor ", excerpt(slot.name), " starts at byte ", slot.begin,
             " of the data, expected ", covered);
    }
    covered = slot.end;
  }
  if (covered != data_bytes) {
    refuse("the header describes ", covered, " bytes of data, but the file has ", data_bytes);
  }
  return slots;
}

struct Header {
  std::vector<Slot> slots;
  TensorMetadata metadata;
};

// Leaves `file` at the first tensor's elements.
Header read_header(std::istream& file) {
  const std::int64_t file_bytes = bytes_left(file);
  std::uint64_t length = 0;
  read_bytes(file, &length, sizeof length);
  const std::int64_t rest = file_bytes - std::int64_t{sizeof length};
  if (length > kLongestHeader || std::cmp_greater(length, rest)) {
    if (static_cast<std::uint32_t>(length) == kZipMagic) {
      refuse(
          "it is a zip archive; read a .npz with load_npz, and save PyTorch's .pt, .pth or .bin ",
          "as safetensors first");
    }
    refuse("not a safetensors file, or cut short: it claims a header of ", length,
           " bytes, and has ", file_bytes, " in all");
  }
  std::string text(length, ' ');
  read_bytes(file, text.data(), std::ssize(text));
  const Json json = parse_json(text);

  Header header{parse_slots(json, rest - std::ssize(text))};
  if (const auto found = json.find(kMetadataKey); found != json.end() && !found->is_null()) {
    for (const auto& [name, value] : as_object(*found, "the metadata"))
      header.metadata[name] = as_string(value, "an item of metadata");
  }
  return header;
}

Tensor read_slot(std::istream& file, const Slot& slot) {
  return with_context([&] { return "tensor " + excerpt(slot.name); },
                      [&] { return read_elements(file, slot.stored, slot.shape); });
}

// The names of the tensors that an index puts in each of its shards.
using Shards = std::map<std::filesystem::path, std::set<std::string>>;

Shards read_index(const std::filesystem::path& index) {
  const Json json = read_json_file(index, kLongestIndex);
  return in_file(index, [&] {
    std::map<std::string, std::filesystem::path> places;
    Shards shards;
    for (const auto& [name, shard] : as_object(member(json, "weight_map"), "weight_map")) {
      const auto [place, is_new] = places.try_emplace(as_string(shard, "the name of a shard"));
      if (is_new) place->second = file_beside(index, place->first);
      shards[place->second].insert(name);
    }
    return shards;
  });
}

// Calls `visit(file, slot)` for each tensor that the index names, with the file at its elements.
void for_each_listed(const Shards& shards,
                     const std::function<void(std::istream&, const Slot&)>& visit) {
  for (const auto& shard : shards) {
    const std::unique_ptr<std::istream> file = open_or_map(shard.first);
    in_file(shard.first, [&] {
      std::set<std::string> wanted = shard.second;
      const Header header = read_header(*file);
      const std::streamoff start = file->tellg();
      for (const Slot& slot : header.slots) {
        if (wanted.erase(slot.name) > 0) visit(file->seekg(start + slot.begin), slot);
      }
      if (!wanted.empty())
        refuse("it lacks the tensor ", excerpt(*wanted.begin()), ", which the index puts in it");
    });
  }
}

TensorMap load_shards(const std::filesystem::path& index) {
  const Shards shards = read_index(index);
  // Every header is checked before any tensor is read.
  for_each_listed(shards, [](std::istream&, const Slot&) {});
  TensorMap tensors;
  for_each_listed(shards, [&](std::istream& file, const Slot& slot) {
    tensors[slot.name] = read_slot(file, slot);
  });
  return tensors;
}

}  // namespace

TensorFile internal::read_tensor_file(std::istream& file) {
  const Header header = read_header(file);
  TensorFile contents{.metadata = header.metadata};
  for (const Slot& slot : header.slots) contents.tensors[slot.name] = read_slot(file, slot);
  return contents;
}

bool internal::fits_tensor_file(std::string_view name, DType dtype) {
  return name != kMetadataKey && dtype != DType::kComplex128;
}

void internal::write_tensor_file(const TensorFile& contents, const WriteBytes& write) {
  // Wider elements go first, which aligns every tensor for readers that map the file.
  std::vector<const TensorMap::value_type*> order;
  for (const auto& entry : contents.tensors) order.push_back(&entry);
  std::ranges::stable_sort(order, std::greater(),
                           [](const auto* entry) { return item_size(entry->second.dtype()); });

  std::string header = "{";
  if (!contents.metadata.empty())
    header += json_string(kMetadataKey) + ':' + Json(contents.metadata).dump();
  std::int64_t offset = 0;
  for (const auto* entry : order) {
    const auto& [name, tensor] = *entry;
    const TensorType& type = concrete_data(tensor, "save_tensors").layout;
    if (!fits_tensor_file(name, type.dtype)) {
      fail(ErrorKind::kInvalidArgument, "save_tensors: safetensors cannot hold a ", type.dtype,
           " tensor named ", excerpt(name));
    }
    header += to_text(header.size() > 1 ? "," : "", json_string(name), R"(:{"dtype":")",
                      kCodes.at(static_cast<std::size_t>(type.dtype)), R"(","shape":)", type.shape,
                      R"(,"data_offsets":)", Shape{offset, offset + type.bytes()}, "}");
    offset += type.bytes();
  }
  header += '}';
  header.resize((header.size() + 7) / 8 * 8, ' ');

  const auto length = std::bit_cast<std::array<char, 8>>(std::uint64_t{header.size()});
  write({length.data(), length.size()});
  write(header);
  for (const auto* entry : order) write(bytes_of(entry->second, "save_tensors"));
}

void internal::save_tensor_file(const TensorFile& contents, const std::filesystem::path& path) {
  write_file(path, [&](const WriteBytes& write) { write_tensor_file(contents, write); });
}

TensorFile internal::load_tensor_file(const std::filesystem::path& path) {
  std::ifstream file = open_file(path);
  return in_file(path, [&] { return read_tensor_file(file); });
}

TensorMetadata internal::load_tensor_metadata(const std::filesystem::path& path) {
  std::ifstream file = open_file(path);
  return in_file(path, [&] { return read_header(file).metadata; });
}

void save_tensors(const TensorMap& tensors, const std::filesystem::path& path) {
  save_tensor_file({tensors}, path);
}

TensorMap load_tensors(const std::filesystem::path& path) {
  if (path.string().ends_with(kIndexSuffix)) return load_shards(path);
  std::error_code absent;
  for (const char* name : {"model.safetensors", "model.safetensors.index.json"}) {
    if (std::filesystem::is_regular_file(path / name, absent)) return load_tensors(path / name);
  }
  const std::unique_ptr<std::istream> file = open_or_map(path);
  return in_file(path, [&] { return read_tensor_file(*file).tensors; });
}

}  // namespace reel
