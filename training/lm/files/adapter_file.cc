// Adapters as GGUF files. A layer's factors are its weight's name with "lora_a" and "lora_b".

#include <absl/strings/strip.h>

#include "reel/core/base/files/file.h"
#include "reel/core/base/version.h"
#include "reel/core/ops.h"
#include "reel/training/lm/files/load.h"
#include "reel/training/lm/files/readers.h"

namespace reel {
namespace {

constexpr const char* kFirstFactor = ".weight.lora_a";
constexpr const char* kSecondFactor = ".weight.lora_b";

}  // namespace

lm::Adapter internal::adapter_of(const Gguf& file) {
  const GgufSettings settings(file, "");
  if (settings.text("general.type", "model") != "adapter" ||
      settings.text("adapter.type") != "lora")
    refuse("it is not a LoRA adapter");
  if (settings.has("adapter.alora.invocation_tokens"))
    refuse("it is an activated LoRA, which Reel lacks");
  lm::Adapter adapter{architecture_named(settings.text("general.architecture")),
                      settings.real("adapter.lora.alpha", 0)};
  for (const auto& [name, tensor] : file.tensors) {
    std::string_view layer = name;
    const bool is_first = absl::ConsumeSuffix(&layer, kFirstFactor);
    if ((!is_first && !absl::ConsumeSuffix(&layer, kSecondFactor)) || tensor.data.rank() != 2)
      refuse("the tensor ", excerpt(name), " is not a factor of a layer's change");
    lm::Adapter::Factors& factors = adapter.layers[std::string(layer)];
    // The copy leaves the file free to be written over.
    (is_first ? factors.a : factors.b) = Variable(dequantize(tensor)).value();
  }
  if (adapter.layers.empty()) refuse("the adapter has no tensors");
  for (const auto& [layer, factors] : adapter.layers) {
    if (!factors.a.defined() || !factors.b.defined())
      refuse("the layer ", excerpt(layer), " has only one of its two factors");
  }
  return adapter;
}

lm::Adapter lm::load_adapter(const std::filesystem::path& path) {
  const Gguf file = load_gguf(path, Device::cpu());
  return internal::in_file(path, [&] { return internal::adapter_of(file); });
}

void lm::save_adapter(const Adapter& adapter, const std::filesystem::path& path) {
  if (adapter.layers.empty())
    internal::fail(ErrorKind::kInvalidArgument, "save_adapter: the adapter changes no layer");
  Gguf file{{{"general.architecture", internal::to_text(adapter.architecture)},
             {"general.type", "adapter"},
             {"adapter.type", "lora"},
             {"adapter.lora.alpha", static_cast<float>(adapter.alpha)},
             {"reel.version", std::string(version())}}};
  for (const auto& [layer, factors] : adapter.layers) {
    file.tensors[layer + kFirstFactor] = {cast(factors.a, DType::kF32)};
    file.tensors[layer + kSecondFactor] = {cast(factors.b, DType::kF32)};
  }
  save_gguf(file, path);
}

}  // namespace reel
