#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "reel/training/tables/encoding.h"
#include "reel/training/tables/readers/sample_file.h"

// What the command line says. A flag that is unset has a default that depends on the data or on
// another flag.
namespace reel::cli {

struct MachineFlags {
  std::optional<int> threads;
  std::string device = "cpu";
};

struct DataFlags {
  std::string data;
  std::string test;
  std::string test_labels;
  std::optional<double> holdout;
  data::SampleOptions reading;  // Its `table` is how every table is read.
  data::EncodingOptions encoding;
};

struct ModelFlags {
  std::string name;
  std::optional<int> width;
  std::optional<int> depth;
  std::optional<double> dropout;
  std::optional<int> experts;
  std::optional<int> top_k;
  std::optional<double> load_balancing;
};

struct RecipeFlags {
  std::optional<int> epochs;
  int batch = 64;
  std::string optimizer = "adamw";
  std::optional<double> learning_rate;
  std::optional<double> weight_decay;
  std::optional<double> momentum;
  bool nesterov = false;
  std::string schedule = "constant";
  int warmup = 0;
  std::optional<int> decay_epochs;
  std::optional<double> decay_factor;
  double clip = 0;
  int accumulate = 1;
  int patience = 0;
  bool check_gradients = false;
};

// What the commands that train do with their folder.
struct OutputFlags {
  std::string out;
  bool resume = false;
  bool overwrite = false;
  double checkpoint_seconds = 60;
  bool profile = false;
  std::string tensorboard;
};

struct TrainFlags : OutputFlags {
  DataFlags data;
  ModelFlags model;
  RecipeFlags recipe;
  MachineFlags machine;
  std::uint64_t seed = 0;
};

struct TextFlags {
  std::string data;
  std::string test;
  double holdout = 0.1;
  std::string format;
  std::string encoding;
  std::optional<int> context;
  bool special = false;
};

struct TuneFlags : OutputFlags {
  std::string model;
  TextFlags text;
  int rank = 8;
  std::optional<double> alpha;
  double dropout = 0;
  std::vector<std::string> layers;
  int epochs = 1;
  int batch = 1;
  int accumulate = 1;
  double learning_rate = 2e-4;
  int warmup = 0;
  double clip = 1;
  MachineFlags machine;
  std::uint64_t seed = 0;
};

struct GenerateFlags {
  std::string model;
  std::string adapter;
  std::string prompt;
  bool special = false;
  std::optional<int> tokens;
  double temperature = 0;
  int top_k = 0;
  double top_p = 1;
  double min_p = 0;
  double repetition_penalty = 1;
  MachineFlags machine;
  std::uint64_t seed = 0;
};

struct PredictFlags {
  std::string folder;
  std::string data;
  data::SampleOptions reading;
  std::vector<std::string> copy;
  std::string out;
  std::string format;
  MachineFlags machine;
};

struct ServeFlags {
  std::string model;
  std::string host = "127.0.0.1";
  int port = 8000;
  std::string token_file;
  std::size_t max_body = 4 << 20;
  std::size_t max_queue = 256;
  MachineFlags machine;
};

struct ShowFlags {
  std::string file;
  std::map<std::string, std::int64_t> sizes;
  bool dot = false;
  bool fused = false;
  MachineFlags machine;
};

struct RunFlags {
  std::string file;
  std::map<std::string, std::string> inputs;
  std::string out;
  std::string save;
  int steps = 1;
  bool profile = false;
  MachineFlags machine;
};

struct ConvertFlags {
  std::string from;
  std::string to;
  std::map<std::string, std::int64_t> sizes;
};

struct DevicesFlags {
  bool benchmark = false;
  std::optional<std::string> device;  // The only one to list.
};

// There is nothing to do but print the help, the version or a mistake.
struct Exit {
  int status;
  std::string message;
};

using Command = std::variant<Exit, TrainFlags, PredictFlags, ServeFlags, ShowFlags, RunFlags,
                             ConvertFlags, DevicesFlags, GenerateFlags, TuneFlags>;
Command parse_flags(int argc, char** argv);

}  // namespace reel::cli
