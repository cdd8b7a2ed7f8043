// Usage: merge_adapter MODEL.gguf OUT.gguf [ADAPTER.gguf]
// Writes a language model in Q8_0, with an adapter's change merged into its weights.

#include <iostream>

#include "reel/lm.h"
using namespace reel;

int main(int argc, char** argv) try {
  if (argc < 3)
    throw std::invalid_argument("usage: merge_adapter MODEL.gguf OUT.gguf [ADAPTER.gguf]");
  lm::Model model = lm::load_model(argv[1]);
  if (argc > 3) model = model.with_adapter(lm::load_adapter(argv[3]));

  // The settings and the vocabulary stay as they are.
  Gguf file = load_gguf(argv[1]);
  for (const auto& [name, weight] : model.merged_weights()) {
    const Shape shape = weight.shape();
    const bool fills_blocks = shape.size() == 2 && shape[1] % 32 == 0;
    file.tensors[name] = fills_blocks ? quantize(dequantize(weight), Quantization::kQ8_0) : weight;
  }
  file.metadata.erase("general.file_type");
  save_gguf(file, argv[2]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
