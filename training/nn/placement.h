#pragma once

#include <optional>
#include <vector>

#include "reel/training/nn/module.h"

namespace reel::nn {

struct PlaceOptions {
  // The devices to fill, in order. By default they are all the Vulkan devices but software ones.
  std::optional<std::vector<Device>> devices;
  // How many times a trainable weight's size to count. AdamW adds a gradient and two moments.
  double copies = 4;
  // The share of each device's free memory that is left for activations.
  double reserve = 0.25;
};

// Moves the model's layers, which are its children, onto the devices in turn, as many to each as
// its free memory holds. The rest go to the CPU. Layers that share a Variable go together, and the
// model's own Variables go with the first layer. Returns the device of each layer.
std::vector<Device> place_layers(const Module& model, const PlaceOptions& options = {});

}  // namespace reel::nn
