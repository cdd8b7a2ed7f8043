#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "reel/core/io/safetensors.h"
#include "reel/training/trainer/trainer_state.h"

// A fit as one safetensors file, which docs/training.md describes.
namespace reel::internal {

// The item of a checkpoint's metadata that describes the fit, in JSON.
inline constexpr const char* kCheckpointKey = "reel.checkpoint";
std::string checkpoint_description(const TensorMetadata& metadata);

// How far a fit has come.
struct FitProgress {
  FitResult result;
  ScoreTotal loss;                    // Of the steps of the present epoch.
  std::int64_t unwatched_epochs = 0;  // Those that ran before early stopping was turned on.
  TensorMap best_weights;
};

// All that a checkpoint holds, with the calling thread's Generator and the model's own.
struct FitParts {
  TrainerState& trainer;
  const data::Loader& batches;
  const std::map<std::string, std::string>& settings;
  FitProgress& progress;
};

// The caller's settings, and those of the loader that decide its batches.
std::map<std::string, std::string> settings_of(const FitParts& parts);

void save_checkpoint(const FitParts& parts, const std::filesystem::path& path);

// Whether rank 0 has such a file. Every rank calls it.
bool has_checkpoint(const ProcessGroup& group, const std::filesystem::path& path);

// Rank 0 reads it for all. Throws kFile, and changes nothing, if it does not fit.
void load_checkpoint(const FitParts& parts, const std::filesystem::path& path);

}  // namespace reel::internal
