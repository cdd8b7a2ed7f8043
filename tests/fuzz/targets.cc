#include "tests/fuzz/targets.h"

#include <unistd.h>

#include <array>
#include <fstream>
#include <sstream>

#include "reel/core/base/map_each.h"
#include "reel/training/tables/encoding_steps.h"

namespace reel::fuzz {
namespace {

namespace fs = std::filesystem;
using internal::map_each;
using Texts = std::vector<std::string>;

std::vector<Tensor> some_tensors() {
  std::vector<Tensor> tensors = {scalar(1.5F), zeros({2, 0})};
  for (const DType dtype :
       {DType::kBool, DType::kU8, DType::kI64, DType::kF16, DType::kF64, DType::kComplex64})
    tensors.push_back(cast(reshape(arange(6), {2, 3}), dtype));
  return tensors;
}

// Touches every element.
void read_through(const Tensor& tensor) { cast(tensor, DType::kF64).to_vector<double>(); }

std::string with_text(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

Target safetensors_target() {
  const auto seed = [](const Tensor& t) {
    return saved([&](const fs::path& path) {
      internal::save_tensor_file({{{"a", t}, {"b", ones({2})}}, {{"k", "v"}}}, path);
    });
  };
  const auto seeds = [=] {
    Texts all = map_each(some_tensors(), seed);
    for (const char* code : {"I16", "U16"})
      all.push_back(with_text(seed(ones({3}, DType::kF16)), "F16", code));
    all.push_back(with_text(seed(ones({3}, DType::kI64)), "I64", "U64"));
    const std::string header = R"({"a":{"dtype":"F8_E4M3","shape":[2],"data_offsets":[0,2]}})";
    all.push_back(static_cast<char>(header.size()) + std::string(7, '\0') + header + "\x7F\x01");
    return all;
  };
  return {"safetensors", seeds, [](const std::string& input) {
            for (const auto& [name, tensor] : load_tensors(file_with(input))) read_through(tensor);
          }};
}

Target npy_target() {
  const auto seeds = [] {
    Texts all = map_each(some_tensors(), [](const Tensor& t) {
      return saved([&](const fs::path& path) { save_npy(t, path); });
    });
    all.push_back(with_text(with_text(all.back(), "False", "True "), "<", ">"));
    all.push_back(with_text(all[5], "<f2", ">u2"));
    return all;
  };
  return {"npy", seeds, [](const std::string& input) { read_through(load_npy(file_with(input))); }};
}

Target npz_target() {
  const auto seeds = [] {
    Texts all = map_each(some_tensors(), [](const Tensor& t) {
      return saved([&](const fs::path& path) { save_npz({{"a", t}, {"b", ones({2})}}, path); });
    });
    all.push_back(data::read_bytes("tests/golden/files/compressed.npz"));
    return all;
  };
  return {"npz", seeds, [](const std::string& input) {
            for (const auto& [name, tensor] : load_npz(file_with(input))) read_through(tensor);
          }};
}

// The index lies in a folder with two shards. Whatever it says, the file above must stay unread.
Target shards_target() {
  const auto seeds = [] {
    return Texts{R"({"metadata":{"total_size":8},"weight_map":{"a":"1","b":"./2"}})",
                 R"({"weight_map":{"a":"./././1"}})", R"({"weight_map":{}})",
                 R"({"weight_map":{"b":"2"},"x":[1.5,null]})",
                 R"({"weight_map":{"\u0061":"\u0031"}})"};
  };
  const auto parse = [](const std::string& input) {
    static const fs::path folder = [] {
      fs::create_directory(scratch_file("shards"));
      save_tensors({{"a", ones({1})}}, scratch_file("shards/1"));
      save_tensors({{"b", ones({1})}}, scratch_file("shards/2"));
      save_tensors({{"a", zeros({1})}}, scratch_file("1"));
      return scratch_file("shards");
    }();
    std::ofstream(folder / "model.safetensors.index.json", std::ios::binary) << input;
    for (const auto& [name, tensor] : load_tensors(folder)) {
      if (tensor.item<float>() != 1) throw std::logic_error("it read outside its folder");
    }
  };
  return {"shards", seeds, parse};
}

Target idx_target() {
  const auto seed = [](const std::pair<char, std::size_t>& type) {
    return std::string{0, 0, type.first, 2, 0, 0, 0, 2, 0, 0, 0, 3} +
           std::string(6 * type.second, '\1');
  };
  const std::vector<std::pair<char, std::size_t>> types = {{8, 1},  {9, 1},  {11, 2},
                                                           {12, 4}, {13, 4}, {14, 8}};
  return {"idx", [=] { return map_each(types, seed); },
          [](const std::string& input) { read_through(data::read_array(file_with(input))); }};
}

// On to the numbers that a model would get, with the last column as the target.
void parse_table(const std::string& input) {
  const auto ignore = [](const std::string& /*notice*/) {};
  const fs::path path = file_with(input);
  const data::Table table = data::read_table(path, {.on_notice = ignore});
  const data::EncodingOptions options{.target = table.names().back(), .on_notice = ignore};
  const std::vector<std::int64_t> rows = internal::rows_with(table, table.names().size() - 1);
  const data::TableEncoding encoding = data::fit_encoding(table, rows, options);
  read_through(data::to_dataset(encoding, table, rows)->get(0).input);
  data::read_table_like(encoding, path, {.on_notice = ignore});
  data::split_rows(table, options, 0.25);
}

Target csv_target() {
  const auto seeds = [] {
    return Texts{"size,colour,kind\n1.5,red,a\nNA,\"b,\"\"c\"\"\nd\",b\n-2e3,red,a\n7,blue,b\n",
                 "\xEF\xBB\xBFsize;price\r\n1,5;2\r\n2,25;3,5\r\n4;1\r\n\r\n",
                 "A title\n\nx\ty\tz\n1\t2\t0\n3\t?\t1\n5\t7\t0\n",
                 "sep=|\nx|y\n1|a\n2|b\n3|a\n",
                 " 1.0  2.5  0\n 3.0  1.5  1\n 2.0  0.5  1\n",
                 ("on,at,mass,zip,y\n2024-01-31T09:00Z,9:30 PM,5 kg,007,$1.5\n"
                  "31 Jan 24,14:05:01,6 kg,007,$2\n1/31/2024,0:00,0,012,$4\n,,11 kg,,$7.5\n"),
                 "\"x\" \"y\"\n\"1\" 2 \"NA\"\n\"2\" 3 \"EU\"\n\"3\" 4 \"EU\"\n"};
  };
  return {"csv", seeds, parse_table};
}

// The equation, and then a line for each operand, with a character for each extent.
void parse_einsum(const std::string& input) {
  constexpr std::int64_t kMostElements = 1 << 16;
  std::istringstream lines(input);
  std::string equation;
  std::getline(lines, equation);
  std::vector<Tensor> operands;
  std::int64_t elements = 1;
  for (std::string line;
       std::getline(lines, line) && line.size() < 8 && elements < kMostElements;) {
    operands.push_back(ones(map_each(line, [](unsigned char c) { return c % 4; })));
    for (const std::int64_t extent : operands.back().shape())
      elements *= std::max<std::int64_t>(extent, 1);
  }
  read_through(einsum(equation, operands));
}

Target einsum_target() {
  const auto seeds = [] {
    return Texts{"ij,jk->ik\n23\n32", "...ij, ...jk\n123\n2132", "ii->i\n33",
                 "aB,Bc,cd,d->\n23\n31\n12\n2", "i...i,\n232\n\n"};
  };
  return {"einsum", seeds, parse_einsum};
}

struct Folder {
  Folder() { fs::create_directory(path); }
  ~Folder() { fs::remove_all(path); }
  fs::path path = fs::temp_directory_path() / ("reel-fuzz-" + std::to_string(getpid()));
};

}  // namespace

const std::vector<Target>& targets() {
  static const std::vector<Target> all = {graph_target(),   onnx_target(), safetensors_target(),
                                          npy_target(),     csv_target(),  idx_target(),
                                          einsum_target(),  npz_target(),  shards_target(),
                                          request_target(), gguf_target(), tokenizer_target()};
  return all;
}

fs::path scratch_file(const std::string& name) {
  static const Folder folder;
  return folder.path / name;
}

fs::path file_with(const std::string& bytes) {
  std::ofstream(scratch_file("input"), std::ios::binary) << bytes;
  return scratch_file("input");
}

std::string saved(const std::function<void(const fs::path&)>& save) {
  save(scratch_file("seed"));
  return data::read_bytes(scratch_file("seed"));
}

std::int64_t awkward_integer(std::int64_t old, Random& random) {
  constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
  constexpr std::array<std::int64_t, 9> kLarge = {
      64, 1000, 65536, 1 << 24, INT32_MAX, 1LL << 31, 1LL << 33, 1LL << 62, kMost};
  switch (random() % 4) {
    case 0:
      return static_cast<std::int64_t>(static_cast<std::uint64_t>(old) + random() % 5 - 2);
    case 1:
      return random() % 4 == 0 ? -kLarge[random() % kLarge.size()] - 1
                               : kLarge[random() % kLarge.size()];
    default:
      return static_cast<std::int64_t>(random() % 9) - 3;
  }
}

}  // namespace reel::fuzz
