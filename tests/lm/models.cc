#include "tests/lm/models.h"

namespace reel {

namespace fs = std::filesystem;

fs::path golden_path(const std::string& name) { return fs::absolute("tests/lm/golden") / name; }

fs::path changed_folder(const std::string& folder, const std::string& file,
                        const std::function<void(nlohmann::json&)>& change) {
  fs::remove_all(temp_path(folder));
  fs::create_directory(temp_path(folder));
  for (const fs::path& each : fs::directory_iterator(golden_path(folder)))
    write_text(folder + '/' + each.filename().string(), read_text(each));
  nlohmann::json json = nlohmann::json::parse(read_text(golden_path(folder) / file));
  change(json);
  return write_text(folder + '/' + file, json.dump()).parent_path();
}

fs::path changed_gguf(const std::function<void(Gguf&)>& change) {
  Gguf file = load_gguf(golden_path("llama.gguf"));
  change(file);
  save_gguf(file, temp_path("changed.gguf"));
  return temp_path("changed.gguf");
}

void quantize_matrices(Gguf& file, Quantization format) {
  for (auto& [name, tensor] : file.tensors) {
    if (tensor.data.rank() == 2) tensor = quantize(tensor.data, format);
  }
}

}  // namespace reel
