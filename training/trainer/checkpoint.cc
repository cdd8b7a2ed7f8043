#include "reel/training/trainer/checkpoint.h"

#include <limits>
#include <sstream>

#include <absl/strings/str_join.h>

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"
#include "reel/core/base/map_each.h"
#include "reel/core/ops.h"
#include "reel/core/tensor/generator.h"
#include "reel/training/parallel/collectives.h"
#include "reel/training/state.h"

namespace reel::internal {
namespace {

constexpr int kVersion = 2;
constexpr std::string_view kBestPrefix = "best.";

std::vector<std::string> setting_differences(const Json::object_t& saved,
                                             const Json::object_t& now) {
  Json::object_t names = saved;
  names.insert(now.begin(), now.end());
  std::vector<std::string> differences;
  for (const auto& [name, unused] : names) {
    const auto shown = [&](const Json::object_t& in) {
      return in.contains(name) ? as_string(in.at(name), name) : "unset";
    };
    if (shown(saved) != shown(now))
      differences.push_back(to_text(name, " was ", shown(saved), " and is now ", shown(now)));
  }
  return differences;
}

// JSON has no NaN, and holds null for it.
double as_score(const Json& value) {
  return value.is_null() ? std::numeric_limits<double>::quiet_NaN() : as_real(value, "a score");
}

std::int64_t count_in(const Json& object, const char* key) {
  const std::int64_t count = as_integer(member(object, key), key);
  if (count < 0) fail_expected(count, key, "0 or more");
  return count;
}

FitProgress read_progress(const Json& saved) {
  FitProgress progress{
      .result = {.steps = count_in(saved, "steps"),
                 .skipped_steps = count_in(saved, "skipped_steps")},
      .loss = {as_score(member(saved, "loss_sum")), as_score(member(saved, "loss_divisor"))},
      .unwatched_epochs = count_in(saved, "unwatched_epochs")};
  std::vector<EpochRecord>& history = progress.result.history;
  for (const Json& entry : as_array(member(saved, "history"), "the history")) {
    history.push_back({std::ssize(history) + 1, count_in(entry, "steps"),
                       as_score(member(entry, "learning_rate"))});
    for (const auto& [name, score] : as_object(member(entry, "scores"), "the scores"))
      history.back().scores[name] = as_score(score);
  }
  const std::int64_t best = count_in(saved, "best_epoch");
  if (best > std::ssize(history)) fail_expected(best, "best_epoch", "an epoch of the history");
  if (best > 0) progress.result.best_epoch = best;
  return progress;
}

Json position_of(const Generator& generator) {
  return {{"seed", generator.seed()}, {"draws", generator.position()}};
}

Generator generator_at(const Json& position) {
  return Generator(as_unsigned(member(position, "seed"), "seed"),
                   as_unsigned(member(position, "draws"), "draws"));
}

AnyBatch first_batch(const data::Loader& batches) {
  const data::Loader own = batches.clone();
  own.seek({});
  return own.next_any({});
}

// Version 1 weighed every batch by its rows, left the schedule's factor in the optimizer, and knew
// no state but that of the model and the optimizer. The rest keeps its present values.
void migrate_version_1(const FitParts& parts, Json& saved, TensorMap& tensors) {
  TrainerState& trainer = parts.trainer;
  saved["generators"] = map_each(trainer.generators(), position_of);
  saved["unwatched_epochs"] = as_array(member(saved, "history"), "the history").size();
  for (const auto& [name, variable] : trainer.other_variables())
    tensors.emplace(name, variable.value());
  const auto factor = tensors.find("optimizer.learning_rate_factor");
  if (trainer.options.schedule && factor != tensors.end())
    factor->second = ones_like(factor->second);

  // What has been summed so far changes its unit, from rows to the loss's divisor.
  double per_row = 1;
  if (count_in(saved, "loader_batch") > 0) {
    const BatchScore score = trainer.rehearse(first_batch(parts.batches));
    if (score.read_weight() > 0) per_row = score.read_weight() / static_cast<double>(score.rows);
  }
  saved["loss_divisor"] = per_row * as_score(member(saved, "rows"));
  saved["loss_sum"] = per_row * as_score(member(saved, "loss_sum"));
  if (auto rows = tensors.extract("accumulated.rows"); rows && trainer.accumulator)
    tensors["accumulated.divisor"] = cast(rows.mapped(), trainer.accumulator->divisor().dtype());
  else if (rows)
    tensors.insert(std::move(rows));
  for (auto& [name, tensor] : tensors) {
    if (name.starts_with("accumulated.") && is_inexact(tensor.dtype())) tensor = tensor * per_row;
  }
}

void restore_from(const FitParts& parts, TensorFile& file) {
  Json saved = parse_json(checkpoint_description(file.metadata));
  expect_version(saved, kVersion);
  if (member(saved, "version") == 1) migrate_version_1(parts, saved, file.tensors);

  FitProgress progress = read_progress(saved);
  TensorMap tensors;
  for (auto& [name, tensor] : file.tensors) {
    const bool is_best = name.starts_with(kBestPrefix);
    (is_best ? progress.best_weights[name.substr(kBestPrefix.size())] : tensors[name]) = tensor;
  }
  std::vector<std::string> differences =
      setting_differences(as_object(member(saved, "settings"), "the settings"),
                          as_object(Json(settings_of(parts)), "the settings"));
  for (std::string& difference : misfits(parts.trainer.variables(), tensors))
    differences.push_back(std::move(difference));
  const std::vector<Generator> own = parts.trainer.generators();
  const std::vector<Generator> drawn =
      map_each(as_array(member(saved, "generators"), "the generators"), generator_at);
  if (drawn.size() != own.size()) {
    differences.push_back(
        to_text("its steps drew from ", drawn.size(), " Generators, and now from ", own.size()));
  }
  if (!differences.empty())
    refuse("it is the checkpoint of another run: ", absl::StrJoin(differences, "; "));

  const Generator generator = generator_at(saved);
  const std::int64_t trainer_steps = count_in(saved, "trainer_steps");
  const std::int64_t steps_since_update = count_in(saved, "steps_since_update");
  parts.batches.seek({count_in(saved, "loader_epoch"), count_in(saved, "loader_batch")});
  restore(parts.trainer.variables(), tensors);
  default_generator().reset(generator.seed(), generator.position());
  // The file is rank 0's, and other ranks may have seeded theirs differently.
  const bool is_first = parts.trainer.options.group.rank() == 0;
  for (std::size_t i = 0; i < own.size(); ++i)
    own[i].reset((is_first ? drawn : own)[i].seed(), drawn[i].position());
  parts.trainer.steps = trainer_steps;
  parts.trainer.steps_since_update = steps_since_update;
  parts.trainer.used_rows.clear();
  parts.progress = std::move(progress);
}

// Every rank parses rank 0's bytes, so that all throw if they are damaged or could not be read.
TensorFile share_file(const ProcessGroup& group, const std::filesystem::path& path) {
  std::ostringstream bytes;
  if (group.rank() == 0) bytes << std::ifstream(path, std::ios::binary).rdbuf();
  std::istringstream file(first_ranks(group, std::move(bytes).str()));
  return in_file(path, [&] { return read_tensor_file(file); });
}

}  // namespace

std::string checkpoint_description(const TensorMetadata& metadata) {
  const auto found = metadata.find(kCheckpointKey);
  if (found == metadata.end()) refuse("it holds tensors, but is not a checkpoint of a fit");
  return found->second;
}

std::map<std::string, std::string> settings_of(const FitParts& parts) {
  const data::LoaderOptions& loader = parts.batches.options();
  std::map<std::string, std::string> settings = parts.settings;
  settings.emplace("the number of examples", to_text(parts.batches.examples()));
  settings.emplace("the batch size", to_text(loader.batch));
  settings.emplace("the loader's seed", to_text(loader.seed));
  settings.emplace("shuffle", loader.shuffle ? "on" : "off");
  settings.emplace("drop_last", loader.drop_last ? "on" : "off");
  return settings;
}

void save_checkpoint(const FitParts& parts, const std::filesystem::path& path) {
  const FitResult& result = parts.progress.result;
  Json history = Json::array();
  for (const EpochRecord& record : result.history) {
    history.push_back({{"steps", record.steps},
                       {"learning_rate", record.learning_rate},
                       {"scores", record.scores}});
  }
  const Json saved = {{"version", kVersion},
                      {"settings", settings_of(parts)},
                      {"steps", result.steps},
                      {"skipped_steps", result.skipped_steps},
                      {"history", history},
                      {"best_epoch", result.best_epoch.value_or(0)},
                      {"loss_sum", parts.progress.loss.weighted},
                      {"loss_divisor", parts.progress.loss.weight},
                      {"unwatched_epochs", parts.progress.unwatched_epochs},
                      {"trainer_steps", parts.trainer.steps},
                      {"steps_since_update", parts.trainer.steps_since_update},
                      {"loader_epoch", parts.batches.position().epoch},
                      {"loader_batch", parts.batches.position().batch},
                      {"seed", default_generator().seed()},
                      {"draws", default_generator().position()},
                      {"generators", map_each(parts.trainer.generators(), position_of)}};
  TensorFile file{snapshot(parts.trainer.variables()), {{kCheckpointKey, json_text(saved)}}};
  for (const auto& [name, tensor] : parts.progress.best_weights)
    file.tensors[to_text(kBestPrefix, name)] = tensor;
  save_tensor_file(file, path);
}

bool has_checkpoint(const ProcessGroup& group, const std::filesystem::path& path) {
  return holds_anywhere(group, group.rank() == 0 && std::filesystem::exists(path) &&
                                   !std::filesystem::is_other(path));
}

void load_checkpoint(const FitParts& parts, const std::filesystem::path& path) {
  const ProcessGroup& group = parts.trainer.options.group;
  TensorFile file = group.size() == 1 ? load_tensor_file(path) : share_file(group, path);
  parts.trainer.discover_state(first_batch(parts.batches));
  in_file(path, [&] { restore_from(parts, file); });
}

}  // namespace reel::internal
