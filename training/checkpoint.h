#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "reel/core/io/safetensors.h"
#include "reel/training/trainer_state.h"

// A fit as one safetensors file, which docs/training.md describes.
namespace reel::internal {

// How far a fit has come.
struct FitProgress {
  FitResult result;
  double loss_sum = 0;  // Over the rows of the present epoch.
  double rows = 0;
  TensorMap best_weights;
};

// All that a checkpoint holds, with the calling thread's Generator.
struct FitParts {
  TrainerState& trainer;
  const data::Loader& batches;
  const std::map<std::string, std::string>& settings;
  FitProgress& progress;
};

// The caller's settings, and those of the loader that decide its batches.
std::map<std::string, std::string> settings_of(const FitParts& parts);

void save_checkpoint(const FitParts& parts, const std::filesystem::path& path);

// Rank 0 reads it for all. Returns whether there was one. Throws kFile, and changes nothing, if it
// does not fit.
bool load_checkpoint(const FitParts& parts, const std::filesystem::path& path);

}  // namespace reel::internal
