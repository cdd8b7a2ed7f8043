#include <cstring>

#include "tests/support.h"

namespace reel {
namespace {

constexpr const char* kBlocks = "tests/lm/golden/blocks.gguf";

template <typename T>
std::string bytes_of(T number) {
  std::string bytes(sizeof number, ' ');
  std::memcpy(bytes.data(), &number, sizeof number);
  return bytes;
}

std::string u32(std::uint32_t number) { return bytes_of(number); }
std::string u64(std::uint64_t number) { return bytes_of(number); }
std::string text(const std::string& letters) { return u64(letters.size()) + letters; }

std::string header(std::uint64_t tensors, std::uint64_t items) {
  return "GGUF" + u32(3) + u64(tensors) + u64(items);
}

std::string vector_at(const std::string& name, std::uint64_t size, std::uint32_t type,
                      std::uint64_t offset) {
  return text(name) + u32(1) + u64(size) + u32(type) + u64(offset);
}

// Loads a file that starts so, and goes on with zeros.
void load(const std::string& start) {
  load_gguf(write_text("file.gguf", start + std::string(256, '\0')));
}

TEST(Gguf, ReadsTheMetadataThatTheGgufPackageWrote) {
  const std::map<std::string, GgufValue> expected = {
      {"general.architecture", "blocks"},
      {"u8", std::uint8_t{200}},
      {"i16", std::int16_t{-300}},
      {"u64", std::uint64_t{1} << 40},
      {"f64", 0.1},
      {"bool", true},
      {"texts", std::vector<std::string>{"a", "\u00e9"}},
      {"integers", std::vector{1, -2, 3}}};
  const Gguf file = load_gguf(kBlocks);
  EXPECT_TRUE(file.metadata == expected);
  EXPECT_EQ(file.metadata.at("i16").type(), GgufType::kI16);
  EXPECT_EQ(file.metadata.at("i16").real(), -300);
  EXPECT_EQ(file.metadata.at("integers").integer(1), -2);
  EXPECT_EQ(file.metadata.at("texts").text(1), "\u00e9");
  EXPECT_ERROR(file.metadata.at("f64").integer(), kDTypeMismatch, "0.1");
  EXPECT_ERROR(file.metadata.at("u8").text(), kDTypeMismatch, "expected a string");
  EXPECT_ERROR(file.metadata.at("texts").text(2), kIndex, "2 elements");
}

TEST(Gguf, WritesTheBytesThatTheFormatAsksFor) {
  save_gguf({{{"k", std::vector<std::string>{"v"}}}, {{"t", {ones({1, 2}, DType::kF16)}}}},
            temp_path("a.gguf"));
  std::string expected = header(1, 1) + text("k") + u32(9) + u32(8) + u64(1) + text("v") +
                         text("t") + u32(2) + u64(2) + u64(1) + u32(1) + u64(0);
  expected.resize(128);
  expected += u32(0x3C003C00) + std::string(28, '\0');
  EXPECT_EQ(read_text(temp_path("a.gguf")), expected);
  EXPECT_ERROR(save_gguf({{}, {{"t", {ones({1}, DType::kBool)}}}}, temp_path("a.gguf")),
               kInvalidArgument, "cannot hold", "\"t\"");
  EXPECT_EQ(read_text(temp_path("a.gguf")), expected);
}

TEST(Gguf, CanBeSavedOverTheFileThatItMaps) {
  const std::filesystem::path path = write_text("a.gguf", read_text(kBlocks));
  Gguf file = load_gguf(path);
  file.metadata["general.alignment"] = 128U;
  save_gguf(file, path);
  const Gguf again = load_gguf(path);
  EXPECT_TRUE(again.metadata == file.metadata);
  ASSERT_EQ(again.tensors.size(), file.tensors.size());
  for (const auto& [name, tensor] : file.tensors) {
    EXPECT_EQ(again.tensors.at(name).format, tensor.format);
    EXPECT_TRUE(matches(again.tensors.at(name).data, tensor.data)) << name;
  }
}

TEST(Gguf, IsMappedAndStaysSoInALayer) {
  const std::filesystem::path path = write_text("a.gguf", read_text(kBlocks));
  const auto is_mapped = [&] {
    return read_text("/proc/self/maps").find(path.filename()) != std::string::npos;
  };
  {
    const nn::Linear layer(nn::StoredWeight(load_gguf(path).tensors.at("Q4_K")));
    layer.to(Device::cpu());
    EXPECT_TRUE(is_mapped());
  }
  EXPECT_FALSE(is_mapped());
}

TEST(Gguf, RefusesAFileThatIsCutAnywhere) {
  const std::string whole = read_text(kBlocks);
  for (std::size_t size = 0; size < whole.size() - 32; size += size < 1400 ? 3 : 1009)
    EXPECT_ERROR(load_gguf(write_text("cut.gguf", whole.substr(0, size))), kFile, "cut.gguf: ")
        << size;
}

TEST(Gguf, RefusesAbsurdCounts) {
  constexpr std::uint64_t kHuge = std::uint64_t{1} << 60;
  EXPECT_ERROR(load(header(kHuge, 0)), kFile, "claims 1152921504606846976 tensors");
  EXPECT_ERROR(load(header(0, kHuge)), kFile, "items of metadata");
  EXPECT_ERROR(load(header(0, 1) + u64(kHuge)), kFile, "bytes of a string");
  EXPECT_ERROR(load(header(0, 1) + text("k") + u32(9) + u32(8) + u64(kHuge)), kFile, "\"k\"",
               "strings");
  EXPECT_ERROR(load(header(0, 1) + text("k") + u32(9) + u32(10) + u64(kHuge * 2)), kFile,
               "numbers");
  EXPECT_ERROR(load(header(1, 0) + text("t") + u32(1000)), kFile, "\"t\"", "1000 axes");
  EXPECT_ERROR(load(header(1, 0) + vector_at("t", ~std::uint64_t{0}, 0, 0)), kFile, "\"t\"");
  EXPECT_ERROR(load(header(1, 0) + text("t") + u32(2) + u64(kHuge) + u64(kHuge)), kFile, "\"t\"");
  EXPECT_ERROR(load(header(1, 0) + vector_at("t", 8, 0, ~std::uint64_t{31})), kFile, "cut short",
               "\"t\"");
}

TEST(Gguf, RefusesWhatDisagreesOrIsUnknown) {
  EXPECT_ERROR(load("PK"), kFile, "not a GGUF file");
  EXPECT_ERROR(load("GGUF" + u32(1)), kFile, "version 1");
  EXPECT_ERROR(load("GGUF" + u32(3 << 24)), kFile, "big-endian");
  EXPECT_ERROR(load(header(2, 0) + vector_at("a", 9, 0, 0) + vector_at("b", 8, 0, 32)), kFile,
               "\"a\" and \"b\" overlap");
  EXPECT_ERROR(load(header(2, 0) + vector_at("a", 8, 0, 0) + vector_at("a", 8, 0, 32)), kFile,
               "twice");
  EXPECT_ERROR(load(header(1, 0) + vector_at("a", 8, 0, 4)), kFile, "not aligned to 32");
  EXPECT_ERROR(load(header(1, 0) + vector_at("a", 33, 8, 0)), kFile, "not whole Q8_0 blocks");
  EXPECT_ERROR(load(header(1, 0) + vector_at("a", 32, 20, 0)), kFile, "\"a\"",
               "lacks its type, IQ4_NL");
  EXPECT_ERROR(load(header(0, 1) + text("general.alignment") + u32(4) + u32(0)), kFile,
               "power of two");
  EXPECT_ERROR(load(header(0, 1) + text("k") + u32(9) + u32(9)), kFile, "array of arrays");
  EXPECT_ERROR(load(header(0, 1) + text("k") + u32(13)), kFile, "value type 13");
}

}  // namespace
}  // namespace reel
