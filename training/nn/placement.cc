#include "reel/training/nn/placement.h"

#include <algorithm>
#include <limits>

#include <absl/container/flat_hash_map.h>

#include "reel/backends/devices.h"
#include "reel/core/tensor/variable_state.h"
#include "reel/training/nn/module_state.h"

namespace reel::nn {
namespace {

using internal::fail;

struct Room {
  Device device;
  double bytes;
};

double bytes_held(const Variable& variable) {
  return static_cast<double>(internal::state_of(variable).value()->layout.bytes());
}

// The last is the CPU's, which has no end.
std::vector<Room> find_rooms(const Module& model, const PlaceOptions& options) {
  std::vector<DeviceInfo> known;
  try {
    known = vulkan_devices();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDevice) throw;
  }
  std::vector<Device> all_gpus;
  for (const DeviceInfo& info : known) {
    if (info.type != DeviceInfo::Type::kSoftware) all_gpus.push_back(info.device);
  }
  std::vector<Room> rooms;
  for (const Device device : options.devices.value_or(all_gpus)) {
    if (device.is_cpu()) break;
    const auto info = std::ranges::find(known, device, &DeviceInfo::device);
    if (info == known.end()) fail(ErrorKind::kDevice, "place_layers: there is no device ", device);
    if (std::ranges::count(rooms, device, &Room::device) > 0)
      fail(ErrorKind::kInvalidArgument, "place_layers: ", device, " is listed twice");
    auto bytes = static_cast<double>(info->free_bytes);
    for (const Variable& weight : model.parameters())
      bytes += weight.device() == device ? bytes_held(weight) : 0;
    rooms.push_back({device, bytes * (1 - options.reserve)});
  }
  rooms.push_back({Device::cpu(), std::numeric_limits<double>::infinity()});
  return rooms;
}

// Layers that share Variables, directly or through others, make one unit.
struct Units {
  Units(const internal::ModuleState& model, double copies) {
    const std::size_t count = std::max<std::size_t>(model.children.size(), 1);
    bytes.resize(count);
    for (std::size_t layer = 0; layer < count; ++layer) first_layers.push_back(layer);
    absl::flat_hash_map<const internal::VariableState*, std::size_t> owners;
    const auto add = [&](std::size_t layer, const std::vector<NamedVariable>& variables) {
      for (const auto& [name, variable] : variables) {
        const auto [owner, is_new] = owners.try_emplace(&internal::state_of(variable), layer);
        if (is_new)
          bytes[first_layers[layer]] += bytes_held(variable) * (variable.trainable() ? copies : 1);
        join(first_layers[owner->second], first_layers[layer]);
      }
    };
    add(0, model.parameters);
    add(0, model.buffers);
    for (std::size_t layer = 0; layer < model.children.size(); ++layer)
      add(layer, model.children[layer].module.variables());
  }

  void join(std::size_t one, std::size_t other) {
    if (one == other) return;
    const auto [first, second] = std::minmax(one, other);
    bytes[first] += std::exchange(bytes[second], 0);
    std::ranges::replace(first_layers, second, first);
  }

  std::vector<std::size_t> first_layers;  // For each layer, the first one of its unit.
  std::vector<double> bytes;              // Of each unit, at its first layer.
};

}  // namespace

std::vector<Device> place_layers(const Module& model, const PlaceOptions& options) {
  if (!(options.copies >= 1) || !(options.reserve >= 0 && options.reserve <= 1)) {
    fail(ErrorKind::kInvalidArgument, "place_layers: copies is ", options.copies, " and reserve ",
         options.reserve, ", expected at least 1, and 0 to 1");
  }
  const internal::ModuleState& state = internal::ModuleState::of(model);
  const Units units(state, options.copies);
  std::vector<Room> rooms = find_rooms(model, options);
  auto room = rooms.begin();
  std::vector<Device> devices;
  for (std::size_t layer = 0; layer < units.bytes.size(); ++layer) {
    while (units.bytes[layer] > room->bytes) ++room;
    room->bytes -= units.bytes[layer];
    const std::size_t first = units.first_layers[layer];
    devices.push_back(first == layer ? room->device : devices[first]);
  }

  // From the last layer on, so that what leaves a device has gone before the rest arrives.
  for (std::size_t layer = state.children.size(); layer-- > 0;)
    state.children[layer].module.to(devices[layer]);
  for (const auto* own : {&state.parameters, &state.buffers}) {
    for (const auto& [name, variable] : *own) variable.to(devices[0]);
  }
  return devices;
}

}  // namespace reel::nn
