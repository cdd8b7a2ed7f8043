// .npz archives, sharded safetensors and mapped files.

#include <cstring>
#include <fstream>

#include "tests/support.h"

namespace reel {
namespace {

namespace fs = std::filesystem;

fs::path golden(const std::string& name) { return "tests/golden/files/" + name; }

TEST(Npz, ReadsWhatNumPyWrites) {
  const TensorMap expected = {{"cube", reshape(arange(24), {2, 3, 4})},
                              {"a/../é", scalar(7.0F)},
                              {"short", ints({-3, 300})}};
  EXPECT_TRUE(matches(load_npz(golden("plain.npz")), expected));
  EXPECT_TRUE(matches(load_npz(golden("compressed.npz")), expected));
}

TEST(Npz, RoundTripsAndLeavesAnEarlierFileWholeIfItCannot) {
  const TensorMap tensors = {{"turned", transpose(reshape(arange(6, DType::kF64), {2, 3}))},
                             {"empty", zeros({0, 3})},
                             {"../é", tensor<bool>({true})}};
  save_npz(tensors, temp_path("a.npz"));
  EXPECT_ERROR(save_npz({{"x", ones({1}, DType::kBF16)}}, temp_path("a.npz")), kInvalidArgument,
               "bf16");
  EXPECT_TRUE(matches(load_npz(temp_path("a.npz")), tensors));
  save_npz({}, temp_path("a.npz"));
  EXPECT_TRUE(load_npz(temp_path("a.npz")).empty());
}

TEST(Npz, RefusesDamageAndBombs) {
  const auto load = [](const std::string& bytes) { load_npz(write_text("bad.npz", bytes)); };
  const std::string plain = read_text(golden("plain.npz"));
  for (std::size_t size = 0; size < plain.size(); size += 7)
    EXPECT_ERROR(load(plain.substr(0, size)), kFile, "bad.npz") << size;
  EXPECT_ERROR(load(replaced(plain, std::string("\x17\0\0\0", 4), std::string("\x18\0\0\0", 4))),
               kFile, "cube", "damaged");
  EXPECT_ERROR(load(replaced(plain, "(2, 3, 4), }          ", "(2, 3, 40000000000), }")), kFile,
               "cube", "960000000000 bytes");

  // The directory's first entry has the size of its member at offset 24.
  std::string lying = read_text(golden("compressed.npz"));
  const std::uint32_t huge = 200'000'000;
  std::memcpy(&lying[lying.find("PK\1\2") + 24], &huge, sizeof huge);
  EXPECT_ERROR(load(lying), kFile, "claims more bytes");
  EXPECT_ERROR(load_npz(golden("compressed.npz"), {.max_bytes = 300}), kFile, "over 300 bytes",
               "max_bytes");
  EXPECT_ERROR(load_npz(golden("objects.npz")), kFile, "\"x\"", "|O");
  EXPECT_ERROR(load_tensors(golden("plain.npz")), kFile, "zip archive", "load_npz");
}

TEST(OtherDtypes, AreWidenedExactly) {
  const TensorMap all = load_tensors(golden("foreign.safetensors"));
  for (const std::string name : {"i16", "u16", "u64", "e4m3", "e5m2"})
    EXPECT_TRUE(matches(all.at(name), all.at(name + "_widened"))) << name;
  for (const std::string name : {"i16", "u16", "u64"})
    EXPECT_TRUE(matches(load_npy(golden(name + ".npy")), all.at(name + "_widened"))) << name;
  EXPECT_ERROR(load_npy(golden("huge_u64.npy")), kFile, "9223372036854775808", "too large");
}

class Shards : public testing::Test {
 protected:
  void SetUp() override {
    fs::create_directory(temp_path("model"));
    save_tensors({{"a", ones({2})}, {"b", scalar(2)}}, temp_path("model/1.safetensors"));
    save_tensors({{"c", scalar(3)}}, temp_path("model/2.safetensors"));
    save_tensors({{"c", scalar(4)}}, temp_path("secret.safetensors"));
  }

  static fs::path index_with(const std::string& last_shard) {
    return write_text("model/model.safetensors.index.json",
                      R"({"metadata": {"total_size": 16}, "weight_map": {"a": "1.safetensors",)"
                      R"( "b": "./1.safetensors", "c": ")" +
                          last_shard + "\"}}");
  }
};

TEST_F(Shards, LoadByTheirIndexOrItsFolder) {
  const TensorMap expected = {{"a", ones({2})}, {"b", scalar(2)}, {"c", scalar(3)}};
  EXPECT_TRUE(matches(load_tensors(index_with("2.safetensors")), expected));
  EXPECT_TRUE(matches(load_tensors(temp_path("model")), expected));
}

TEST_F(Shards, CannotLieOutsideTheFolderOrLackATensor) {
  fs::create_symlink(temp_path("secret.safetensors"), temp_path("model/link"));
  for (const std::string& name : {std::string("../secret.safetensors"),
                                  temp_path("secret.safetensors").string(), std::string("link")})
    EXPECT_ERROR(load_tensors(index_with(name)), kFile, "index.json", "leaves the model's folder");
  EXPECT_ERROR(load_tensors(index_with("3.safetensors")), kFile, "no file \"3.safetensors\"");
  EXPECT_ERROR(load_tensors(index_with("1.safetensors")), kFile, "1.safetensors",
               "lacks the tensor \"c\"");
  EXPECT_ERROR(load_tensors(write_text("a.index.json", R"({"weight_map": []})")), kFile,
               "weight_map");
  fs::resize_file(index_with("2.safetensors"), 40 << 20);
  EXPECT_ERROR(load_tensors(temp_path("model")), kFile, "it may have");
}

// A file that takes no room on the disk: `head`, then zeros, and `tail` as its last bytes.
fs::path sparse_file(const std::string& head, std::uintmax_t data_bytes, const std::string& tail) {
  const fs::path path = write_text("sparse", head);
  fs::resize_file(path, head.size() + data_bytes - tail.size());
  std::ofstream(path, std::ios::binary | std::ios::app) << tail;
  return path;
}

std::string npy_head(const std::string& dtype, const std::string& shape) {
  std::string text = "{'descr': '" + dtype + "', 'fortran_order': False, 'shape': " + shape + "}";
  text.resize(118, ' ');
  return std::string("\x93NUMPY\1\0\x76\0", 10) + text;
}

TEST(MappedFiles, MayBeLargerThanMemoryAndFeedALoader) {
  constexpr std::int64_t kRows = std::int64_t{1} << 32;
  const Tensor array = load_npy(sparse_file(npy_head("|u1", "(4294967296, 64)"), kRows * 64, "\7"));
  const data::TensorDataset rows(array, array);
  EXPECT_TRUE(near(sum(rows.get_batch(std::vector{kRows - 1, kRows / 2}).input, 1), {7, 0}));
}

TEST(MappedFiles, OutliveBeingReplacedAndAreNeverWritten) {
  const std::string header =
      R"({"w":{"dtype":"F32","shape":[16777216],"data_offsets":[0,67108864]}}    )";
  const fs::path path =
      sparse_file(std::string(1, static_cast<char>(header.size())) + std::string(7, '\0') + header,
                  64 << 20, std::string("\0\0\x80\x3f", 4));
  const Variable w(load_tensors(path).at("w"));
  const Tensor again = load_tensors(path).at("w");
  compile([&] { w.assign(w + 1); })();
  save_tensors({}, path);
  EXPECT_TRUE(near(stack({w[0], w[-1], again[0], again[-1]}), {1, 2, 0, 1}));
}

TEST(MappedFiles, ThatNeedWideningGoThroughATemporaryFile) {
  const fs::path path = sparse_file(npy_head("<u2", "(67108865,)"), 2 * 67108865, "\xFE\xFF");
  setenv("TMPDIR", temp_path("absent").c_str(), 1);
  EXPECT_ERROR(load_npy(path), kFile, "absent", "TMPDIR");
  fs::create_directory(temp_path("absent"));
  EXPECT_TRUE(matches(slice(load_npy(path), 0, -2), ints({0, 65534})));
  EXPECT_TRUE(fs::is_empty(temp_path("absent")));
  unsetenv("TMPDIR");
}

}  // namespace
}  // namespace reel
