#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <csignal>

#include "tests/support.h"

namespace reel {
namespace {

std::filesystem::path write_raw(const std::string& header, const std::string& data) {
  const auto length = std::bit_cast<std::array<char, 8>>(std::uint64_t{header.size()});
  return write_text("raw.safetensors", std::string(length.begin(), length.end()) + header + data);
}

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" +
         offsets + "}";
}

TEST(Safetensors, RoundTripsViewsEmptyTensorsAndOddNames) {
  const TensorMap tensors = {{"turned", transpose(reshape(arange(6, DType::kF64), {2, 3}))},
                             {"stretched", broadcast_to(tensor<bool>({true, false}), {2, 2})},
                             {"empty", zeros({0, 3})},
                             {"\"é\\\n", scalar(std::int64_t{-5})},
                             {"special", tensor<float>({kNan, -kInf})}};
  save_tensors(tensors, temp_path("t.safetensors"));
  EXPECT_TRUE(matches(load_tensors(temp_path("t.safetensors")), tensors));
}

TEST(Safetensors, WritesTheBytesThatTheFormatSpecifies) {
  save_tensors({{"a", tensor<std::uint8_t>({7})}, {"b", scalar(1.0F)}}, temp_path("t.safetensors"));
  const std::string header =
      "{" + entry("b", "F32", "[]", "[0,4]") + "," + entry("a", "U8", "[1]", "[4,5]") + "}       ";
  EXPECT_EQ(read_text(temp_path("t.safetensors")),
            read_text(write_raw(header, std::string("\0\0\x80\x3f\x07", 5))));
}

TEST(Safetensors, ReadsUnalignedDataMetadataAndHalves) {
  const std::string header = R"({"__metadata__":{"k":"v"},)" + entry("a", "BOOL", "[1]", "[0,1]") +
                             "," + entry("b", "F32", "[1]", "[1,5]") + "," +
                             entry("c", "BF16", "[1]", "[5,7]") + "}";
  const TensorMap tensors =
      load_tensors(write_raw(header, std::string("\x02\0\0\x80\x3f\x80\x3f", 7)));
  EXPECT_TRUE(tensors.at("a").item<bool>());
  EXPECT_EQ(tensors.at("b").item<float>(), 1);
  EXPECT_EQ(tensors.at("c").dtype(), DType::kBF16);
}

TEST(Safetensors, RefusesAHeaderThatDisagreesWithTheFile) {
  const auto load = [](const std::string& entries, std::size_t bytes) {
    load_tensors(write_raw("{" + entries + "}", std::string(bytes, 'x')));
  };
  const std::string two = entry("a", "F32", "[2]", "[0,8]");
  EXPECT_ERROR(load(entry("a", "F32", "[3]", "[0,8]"), 8), kFile, "raw.safetensors", "\"a\"",
               "12 bytes");
  EXPECT_ERROR(load(two, 7), kFile, "8 bytes", "has 7");
  EXPECT_ERROR(load(two, 9), kFile, "has 9");
  EXPECT_ERROR(load(two + "," + entry("b", "F32", "[1]", "[4,8]"), 8), kFile, "\"b\"", "byte 4");
  EXPECT_ERROR(load(two + "," + two, 8), kFile, "twice");
  EXPECT_ERROR(load(entry("a", "F32", "[1000000000000]", "[0,4000000000000]"), 8), kFile, "has 8");
  EXPECT_ERROR(load(entry("a", "F32", "[4611686018427387904,4]", "[0,0]"), 0), kFile, "too large");
  EXPECT_ERROR(load(entry("a", "F32", "[-1]", "[0,4]"), 4), kFile, "negative");
  EXPECT_ERROR(load(entry("a", "F4", "[2]", "[0,1]"), 1), kFile, "F4");
  EXPECT_ERROR(load(R"("a":)" + std::string(100'000, '['), 0), kFile, "nested");
}

TEST(Safetensors, RefusesWhatIsNotOne) {
  EXPECT_ERROR(load_tensors(temp_path("absent")), kFile, "absent", "No such file");
  EXPECT_ERROR(load_tensors(temp_path("")), kFile, "directory");
  EXPECT_ERROR(load_tensors(write_text("empty", "")), kFile, "ends early");
  EXPECT_ERROR(load_tensors(write_text("text", "hello, world")), kFile, "not a safetensors file");
}

TEST(Safetensors, AFailedSaveLeavesTheEarlierFileWhole) {
  const auto path = temp_path("t.safetensors");
  const TensorMap earlier = {{"a", ones({4})}};
  save_tensors(earlier, path);

  // A limit on the size of files stands in for a full disk.
  rlimit unlimited{};
  getrlimit(RLIMIT_FSIZE, &unlimited);
  const rlimit tight{1 << 20, unlimited.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  EXPECT_ERROR(save_tensors({{"a", zeros({1 << 20})}}, path), kFile, "t.safetensors",
               "cannot write");
  setrlimit(RLIMIT_FSIZE, &unlimited);

  EXPECT_TRUE(matches(load_tensors(path), earlier));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(path.parent_path()), {}), 1);
}

TEST(Safetensors, SavingGoesThroughALinkOrIntoAPipeAndReplacesNeither) {
  namespace fs = std::filesystem;
  const TensorMap tensors = {{"x", ones({2})}};
  save_tensors({}, temp_path("real"));
  fs::create_symlink(temp_path("real"), temp_path("link"));
  save_tensors(tensors, temp_path("link"));
  EXPECT_TRUE(fs::is_symlink(temp_path("link")));
  EXPECT_EQ(load_tensors(temp_path("real")).size(), 1);

  ASSERT_EQ(mkfifo(temp_path("pipe").c_str(), 0600), 0);
  const int reader = open(temp_path("pipe").c_str(), O_RDONLY | O_NONBLOCK);
  save_tensors(tensors, temp_path("pipe"));
  std::string bytes(1000, 0);
  EXPECT_EQ(read(reader, bytes.data(), bytes.size()), fs::file_size(temp_path("real")));
  close(reader);
  EXPECT_TRUE(fs::is_fifo(temp_path("pipe")));
}

TEST(Safetensors, SavingKeepsAFilesModeAndALinkThatLeadsNowhereYet) {
  namespace fs = std::filesystem;
  fs::create_symlink("real", temp_path("link"));
  save_tensors({}, temp_path("link"));
  EXPECT_TRUE(fs::is_symlink(temp_path("link")));
  const fs::perms own = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(temp_path("real"), own);
  save_tensors({}, temp_path("real"));
  EXPECT_EQ(fs::status(temp_path("real")).permissions(), own);
}

}  // namespace
}  // namespace reel
