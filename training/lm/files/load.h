#pragma once

#include <filesystem>

#include "reel/training/lm/model.h"
#include "reel/training/lm/tokenizer/tokenizer.h"

// Each of these throws kFile, with the path and the cause, for a file that is damaged or that asks
// for something that Reel lacks.
namespace reel::lm {

// What `load` gives.
struct Pretrained {
  Model model;
  Tokenizer tokenizer;
};

// Opens a GGUF file, or a Hugging Face folder with "config.json", "tokenizer.json" and safetensors.
// On the CPU the weights are mapped, so nobody may write over their file while the model lives.
Pretrained load(const std::filesystem::path& path, Device device = default_device());

// The same for one of the two. The second also takes the path of a "tokenizer.json".
Model load_model(const std::filesystem::path& path, Device device = default_device());
Tokenizer load_tokenizer(const std::filesystem::path& path);

// Adapters are GGUF files, in the form that llama.cpp's `--lora` takes.
Adapter load_adapter(const std::filesystem::path& path);
void save_adapter(const Adapter& adapter, const std::filesystem::path& path);

}  // namespace reel::lm
