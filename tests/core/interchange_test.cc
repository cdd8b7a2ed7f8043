// Against files that NumPy and the safetensors package wrote: see ../golden/make_files.py. Reel
// writes the same bytes, so they read its files as they do their own.

#include <complex>
#include <sstream>

#include "tests/support.h"

namespace reel {
namespace {

std::string golden(const std::string& name) { return "tests/golden/files/" + name; }

Tensor sample(DType dtype) {
  const Tensor values = tensor<double>({{0, 1, 2.5}, {3, 50, 101}});
  return cast(is_complex(dtype) ? make_complex(values, 2 * values) : values, dtype);
}

// Calls `check` with each dtype but one, and the name of its file.
void for_each_file(DType lacking, const char* extension,
                   void (*check)(const Tensor& values, const std::string& file)) {
  for (int i = 0; i <= static_cast<int>(DType::kComplex128); ++i) {
    const auto dtype = static_cast<DType>(i);
    std::ostringstream name;
    name << dtype << extension;
    SCOPED_TRACE(name.str());
    if (dtype != lacking) check(sample(dtype), golden(name.str()));
  }
}

TEST(Safetensors, EveryDTypeGoesBothWays) {
  for_each_file(DType::kComplex128, ".safetensors",
                [](const Tensor& values, const std::string& file) {
                  EXPECT_TRUE(matches(load_tensors(file), {{"x", values}}));
                  save_tensors({{"x", values}}, temp_path("x"));
                  EXPECT_EQ(read_text(temp_path("x")), read_text(file));
                });
  EXPECT_ERROR(save_tensors({{"x", sample(DType::kComplex128)}}, temp_path("x")), kInvalidArgument,
               "complex128");
}

TEST(Npy, EveryDTypeGoesBothWays) {
  for_each_file(DType::kBF16, ".npy", [](const Tensor& values, const std::string& file) {
    EXPECT_TRUE(matches(load_npy(file), values));
    save_npy(flip(contiguous(flip(values))), temp_path("x"));
    EXPECT_EQ(read_text(temp_path("x")), read_text(file));
  });
  EXPECT_ERROR(save_npy(sample(DType::kBF16), temp_path("x")), kInvalidArgument, "save_npy",
               "bf16");
}

TEST(Npy, ScalarsAndEmptyArraysGoBothWays) {
  for (const auto& [name, values] :
       TensorMap{{"scalar.npy", scalar(7.0F)}, {"empty.npy", zeros({0})}}) {
    EXPECT_TRUE(matches(load_npy(golden(name)), values));
    save_npy(values, temp_path(name));
    EXPECT_EQ(read_text(temp_path(name)), read_text(golden(name)));
  }
}

TEST(Npy, ReadsOtherOrdersAndVersions) {
  EXPECT_TRUE(matches(load_npy(golden("fortran.npy")), reshape(arange(24), {2, 3, 4})));
  EXPECT_TRUE(matches(load_npy(golden("version_3.npy")), reshape(arange(24), {2, 3, 4})));
  EXPECT_TRUE(matches(load_npy(golden("big_endian.npy")), sample(DType::kComplex64)));
}

TEST(Npy, RefusesWhatItCannotHoldByName) {
  EXPECT_ERROR(load_npy(golden("structured.npy")), kFile, "structured.npy", "structured array");
  EXPECT_ERROR(load_npy(golden("text.npy")), kFile, "<U1");
  EXPECT_ERROR(load_npy(write_text("a.npz", "PK\x03\x04")), kFile, ".npz");
  EXPECT_ERROR(load_npy(golden("f32.safetensors")), kFile, "not a .npy file");
  EXPECT_ERROR(load_npy(temp_path("absent")), kFile, "absent", "No such file");
}

TEST(Npy, RefusesAHeaderThatDisagreesWithTheFile) {
  const std::string whole = read_text(golden("f32.npy"));
  const auto load = [](const std::string& bytes) { load_npy(write_text("bad.npy", bytes)); };
  const auto with_shape = [&](const std::string& shape) {
    return replaced(whole, "(2, 3), }" + std::string(shape.size() - 6, ' '), shape + ", }");
  };
  EXPECT_ERROR(load(whole + "x"), kFile, "24 bytes", "25");
  EXPECT_ERROR(load(with_shape("(2, 3000000000000)")), kFile, "24000000000000 bytes");
  EXPECT_ERROR(load(with_shape("(4611686018427387904, 4)")), kFile, "too large");
  EXPECT_ERROR(load(with_shape("(-2, -3)")), kFile, "negative");
  EXPECT_ERROR(load(replaced(whole, "False", "Maybe")), kFile, "True or False");
}

TEST(TensorFiles, AreRefusedWhereverTheyAreCut) {
  const std::string npy = read_text(golden("f32.npy"));
  for (std::size_t size = 0; size < npy.size(); ++size) {
    EXPECT_ERROR(load_npy(write_text("cut", npy.substr(0, size))), kFile, "cut") << size;
  }
  const std::string safetensors = read_text(golden("f32.safetensors"));
  for (std::size_t size = 0; size < safetensors.size(); ++size) {
    EXPECT_ERROR(load_tensors(write_text("cut", safetensors.substr(0, size))), kFile, "cut")
        << size;
  }
}

}  // namespace
}  // namespace reel
