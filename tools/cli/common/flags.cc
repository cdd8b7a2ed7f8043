#include "reel/tools/cli/common/flags.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <sstream>
#include <string_view>

#include "reel/core/base/fail.h"
#include "reel/core/base/version.h"
#include "reel/tools/cli/common/flag_section.h"
#include "reel/training/tables/dates.h"
#include "reel/training/tables/encoding_steps.h"

namespace reel::cli {
namespace {

using internal::to_text;

char separator_named(const std::string& text) {
  if (text == "tab" || text == "\\t") return '\t';
  if (text == "space") return ' ';
  if (text.size() == 1 && text != "\"") return text[0];
  throw CLI::ValidationError("--separator", "give one character other than a quote, tab or space");
}

void add_reading_flags(CLI::App& command, data::SampleOptions& options) {
  Section flags(command, "Reading (worked out from the file unless given)");
  data::TableOptions& table = options.table;
  flags.parsed("--separator", "CHAR", "Between cells: a character, tab or space",
               [&](const std::string& text) { table.separator = separator_named(text); });
  flags.on("--header", table.header, "The first row names the columns");
  flags.on(
           "--no-header", [&](std::int64_t) { table.header = false; }, "It is data")
      ->excludes("--header");
  flags
      .parsed("--decimal", ".|,", "The decimal mark",
              [&](const std::string& text) { table.decimal_mark = text[0]; })
      ->check(CLI::IsMember({".", ","}));
  const std::vector<std::string> orders(internal::kDateOrderNames.begin(),
                                        internal::kDateOrderNames.end());
  flags
      .parsed("--dates", "dmy|mdy|ymd", "The order of day, month and year",
              [&table, orders](const std::string& text) {
                table.date_order =
                    internal::kDateOrders.at(std::ranges::find(orders, text) - orders.begin());
              })
      ->check(CLI::IsMember(orders));
  flags.on("--quotes", table.quotes, "Quotes enclose cells, however many lines they span");
  flags
      .on(
          "--no-quotes", [&](std::int64_t) { table.quotes = false; },
          "They are ordinary characters")
      ->excludes("--quotes");
  flags.text("--encoding", table.encoding, "NAME", "Of text, as iconv --list names it [UTF-8]");
  flags.list("--missing", table.missing_markers, "More ways to write a missing cell");
  flags.on(
      "--no-default-missing", [&](std::int64_t) { table.default_missing = false; },
      "NA, N/A, NaN, ?, null and #N/A are values like any other");
  flags.text("--table", table.table, "NAME", "Which table or view of a database");
  flags.text("--key", options.key, "COLUMN", "Joins features to labels [decision_group_id]");
  flags.list("--feature-columns", options.feature_columns, "Of samples; f0..f95 is a range");
}

void add_data_flags(CLI::App& command, DataFlags& data) {
  Section files(command, "Data");
  CLI::Option* train = files.text("--data", data.data, "FILE",
                                  "JSON Lines, CSV, SQLite, IDX or .npy [synthetic samples]");
  CLI::Option* target =
      files.text("--target", data.encoding.target, "COLUMN",
                 "For any table: the column to predict, by name or number from 1");
  files.text("--labels", data.reading.label_file, "FILE", "The labels, if they lie apart")
      ->needs(train)
      ->excludes(target);
  CLI::Option* test = files.text("--test", data.test, "FILE", "What to test on [rows held out]");
  files.text("--test-labels", data.test_labels, "FILE", "Its labels, if they lie apart")
      ->needs(test)
      ->excludes(target);
  files
      .real("--holdout", data.holdout, 0.001, 0.9,
            "The share held out [0.1, or 0.2 under 5000 rows]")
      ->excludes(test);
  target->needs(train);

  add_reading_flags(command, data.reading);
  Section reading(command, "Reading (worked out from the file unless given)");
  reading.list("--label-columns", data.reading.label_columns, "Of samples");
  reading.text("--label-table", data.reading.label_table, "NAME", "The table of samples' labels");
  for (const char* name : {"--key", "--feature-columns", "--label-columns", "--label-table"})
    target->excludes(name);

  Section columns(command, "Columns (worked out from the cells unless given)");
  data::EncodingOptions& encoding = data.encoding;
  columns
      .parsed("--task", "classification|regression", "What the target holds",
              [&](const std::string& text) {
                encoding.task =
                    text == "regression" ? data::Task::kRegression : data::Task::kClassification;
              })
      ->check(CLI::IsMember({"classification", "regression"}));
  columns.list("--ignore", encoding.ignore, "Columns to leave out")->needs(target);
  columns.list("--numeric", encoding.numeric, "Columns to standardise")->needs(target);
  columns.list("--categorical", encoding.categorical, "Columns to one-hot encode")->needs(target);
  columns
      .whole("--max-categories", encoding.max_categories, 1, internal::kMaxEncodedWidth,
             "To a column; rarer ones share an input [100]")
      ->needs(target);
}

void add_model_flags(CLI::App& command, ModelFlags& model) {
  Section flags(command, "Model");
  flags.choice("--model", model.name, {"mlp", "moe", "cnn", "linear"},
               "[moe for samples, cnn for images, otherwise mlp]");
  flags.whole("--width", model.width, 1, 16'384, "Of the hidden layers [128]");
  flags.whole("--depth", model.depth, 1, 64, "Hidden layers or convolutions [2, or 3 for moe]");
  flags.real("--dropout", model.dropout, 0, 0.99, "For mlp [0.3] and cnn [0]");
  flags.whole("--experts", model.experts, 1, 256, "For moe [4]");
  flags.whole("--top-k", model.top_k, 1, 256, "Experts to a row [2]");
  flags.real("--load-balancing", model.load_balancing, 0, kMostReal,
             "The weight of a loss that evens the experts' use [0.02]");
}

void add_recipe_flags(CLI::App& command, RecipeFlags& recipe) {
  Section flags(command, "Training");
  flags.whole("--epochs", recipe.epochs, 1, kMostInt,
              "Passes over the data, in all [5, or more for little data]");
  flags.whole("--batch", recipe.batch, 1, kMostInt, "Rows to a step, over all ranks [64]");
  flags.choice("--optimizer", recipe.optimizer, {"adamw", "adam", "sgd", "rmsprop"}, "[adamw]");
  flags.real("--learning-rate,--lr", recipe.learning_rate, 0, kMostReal,
             "[0.001, or 0.01 for sgd, and less under 16 rows to an update]");
  flags.real("--weight-decay", recipe.weight_decay, 0, kMostReal, "[0.01 for adamw, otherwise 0]");
  flags.real("--momentum", recipe.momentum, 0, 0.9999, "For sgd [0.9] and rmsprop [0]");
  flags.on("--nesterov", recipe.nesterov, "For sgd");
  flags.choice("--schedule", recipe.schedule, {"constant", "cosine", "step"}, "[constant]");
  flags.whole("--warmup", recipe.warmup, 0, kMostInt, "Steps in which the rate first rises [0]");
  flags.whole("--decay-epochs", recipe.decay_epochs, 1, kMostInt,
              "Between the step schedule's cuts [a third of the epochs]");
  flags.real("--decay-factor", recipe.decay_factor, 0, 1, "What each multiplies the rate by [0.1]");
  flags.real("--clip", recipe.clip, 0, kMostReal, "The largest norm of the gradients [none]");
  flags.whole("--accumulate", recipe.accumulate, 1, kMostInt, "Steps to an update [1]");
  flags.whole(
      "--patience", recipe.patience, 0, kMostInt,
      "Stop after so many epochs with no better validation loss, and keep the best [never]");
  flags.on("--check-gradients", recipe.check_gradients,
           "Stop if a gradient is not finite, and do not skip the step");
}

void add_machine_flags(CLI::App& command, MachineFlags& machine) {
  Section flags(command, "Machine");
  flags.whole("--threads", machine.threads, 1, kMostInt, "Threads to use [every core]");
  flags.text("--device", machine.device, "NAME", "cpu, vulkan, or vulkan:N of reel devices [cpu]");
}

void add_devices_flags(CLI::App& command, DevicesFlags& devices) {
  Section flags(command, "Options");
  flags.on("--benchmark", devices.benchmark, "Measure product rates, bandwidth and launch time");
  flags.text("--device", devices.device, "NAME", "The only device to list [all]");
}

void add_seed_flag(Section& flags, std::uint64_t& seed, const char* help) {
  flags.whole("--seed", seed, 0, std::numeric_limits<std::uint64_t>::max(), help);
}

// Returns the flag --out.
CLI::Option* add_output_flags(CLI::App& command, OutputFlags& output, const char* help) {
  Section flags(command, "Output");
  CLI::Option* out = flags.text("--out", output.out, "DIR", help);
  flags.on("--resume", output.resume, "Carry on from DIR's checkpoint")->needs(out);
  flags.on("--overwrite", output.overwrite, "Replace an earlier run in DIR")->needs(out);
  flags
      .real("--checkpoint-seconds", output.checkpoint_seconds, 0, kMostReal,
            "Between checkpoints within an epoch [60]")
      ->needs(out);
  flags.on("--profile", output.profile, "Print the time of each kernel, and save a trace in DIR");
  flags.text("--tensorboard", output.tensorboard, "DIR", "For TensorBoard's event files [none]");
  return out;
}

void add_train_flags(CLI::App& command, TrainFlags& train) {
  add_data_flags(command, train.data);
  add_model_flags(command, train.model);
  add_recipe_flags(command, train.recipe);
  Section flags(command, "Training");
  add_seed_flag(flags, train.seed, "Seeds the weights, the shuffling and what is held out [0]");
  add_output_flags(command, train, "For the model, the report and checkpoints [none]");
  add_machine_flags(command, train.machine);
}

constexpr const char* kLanguageModelHelp = "A GGUF file, or a Hugging Face folder";
constexpr const char* kSpecialHelp = "Text that spells a special token is that token";

void add_generate_flags(CLI::App& command, GenerateFlags& generate) {
  Section flags(command, "Model and prompt");
  flags.text("MODEL", generate.model, " ", kLanguageModelHelp)->required();
  flags
      .parsed("--prompt", "TEXT", "The text to continue",
              [&](const std::string& text) { generate.prompt = text; })
      ->required();
  flags.text("--adapter", generate.adapter, "FILE",
             "A LoRA adapter, or the --out of reel tune [none]");
  flags.on("--special", generate.special, kSpecialHelp);
  Section sampling(command, "Sampling");
  sampling.whole("--tokens", generate.tokens, 1, kMostInt,
                 "The most tokens to generate [256, within the context]");
  sampling.real("--temperature", generate.temperature, 0, kMostReal,
                "0 takes the likeliest token [0]");
  sampling.whole("--top-k", generate.top_k, 0, kMostInt, "Choose among so many tokens [all]");
  sampling.real("--top-p", generate.top_p, 0, 1,
                "Choose among the fewest with this probability [1]");
  sampling.real("--min-p", generate.min_p, 0, 1,
                "Drop those below this share of the likeliest [0]");
  sampling.real("--repetition-penalty", generate.repetition_penalty, 1e-3, 1e3,
                "Above 1, discourages the latest 64 tokens [1]");
  add_seed_flag(sampling, generate.seed, "Seeds the choices [0]");
  add_machine_flags(command, generate.machine);
}

void add_tune_flags(CLI::App& command, TuneFlags& tune) {
  Section data(command, "Model and data");
  TextFlags& text = tune.text;
  data.text("MODEL", tune.model, " ", kLanguageModelHelp)->required();
  data.text("--data", text.data, "FILE", "Text, or JSON Lines with a prompt and a completion")
      ->required();
  data.text("--test", text.test, "FILE", "Like it, to score on [held out of it]");
  data.real("--holdout", text.holdout, 1e-9, 0.999, "The share of the examples to hold out [0.1]")
      ->excludes("--test");
  data.choice("--format", text.format, {"text", "jsonl"}, "[by the file's name and its start]");
  data.text("--encoding", text.encoding, "NAME", "Such as cp1252 or utf-16 [utf-8]");
  data.whole("--context", text.context, 2, kMostInt,
             "The most tokens in an example [256 for text, or else the model's context]");
  data.on("--special", text.special, kSpecialHelp);
  Section adapter(command, "Adapter");
  adapter.whole("--rank", tune.rank, 1, 4096, "Of each layer's change [8]");
  adapter.real("--alpha", tune.alpha, 1e-9, kMostReal,
               "A change is multiplied by this over the rank [twice the rank]");
  adapter.real("--dropout", tune.dropout, 0, 0.999, "On the input of each change [0]");
  adapter.list("--layers", tune.layers,
               "The kinds of layer to change, such as attn_q,attn_v [all]");
  Section training(command, "Training");
  training.whole("--epochs", tune.epochs, 1, kMostInt, "Passes over the data, in all [1]");
  training.whole("--batch", tune.batch, 1, kMostInt, "Examples in a step [1]");
  training.whole("--accumulate", tune.accumulate, 1, kMostInt, "Steps in an update [1]");
  training.real("--learning-rate", tune.learning_rate, 0, kMostReal, "Of AdamW [0.0002]");
  training.whole("--warmup", tune.warmup, 0, kMostInt, "Steps in which the rate rises [0]");
  training.real("--clip", tune.clip, 0, kMostReal,
                "The largest norm of the gradients, or 0 for none [1]");
  add_seed_flag(training, tune.seed, "Seeds the adapter, the shuffling and what is held out [0]");
  add_output_flags(command, tune, "For the adapter, the report and checkpoints")->required();
  add_machine_flags(command, tune.machine);
}

void add_predict_flags(CLI::App& command, PredictFlags& predict) {
  Section flags(command, "Files");
  flags.text("DIR", predict.folder, " ", "The --out of reel train")->required();
  flags.text("--data", predict.data, "FILE", "Like the training data; it needs no labels")
      ->required();
  flags.text("--out", predict.out, "FILE", "Where to write the predictions [stdout]");
  flags.choice("--format", predict.format, {"csv", "jsonl"}, "[by the name of --out, or csv]");
  flags.list("--copy", predict.copy, "Columns of a table to repeat beside each prediction");
  add_reading_flags(command, predict.reading);
  add_machine_flags(command, predict.machine);
}

void add_serve_flags(CLI::App& command, ServeFlags& serve) {
  Section flags(command, "Server");
  flags.text("DIR|GRAPH", serve.model, " ", "The --out of reel train, or a .json or .onnx graph")
      ->required();
  flags.text("--host", serve.host, "ADDRESS",
             "To listen on; any but loopback needs a token [127.0.0.1]");
  flags.whole("--port", serve.port, 0, 65'535, "To listen on, or 0 for a free one [8000]");
  flags.text("--token-file", serve.token_file, "FILE",
             "Holds the bearer token of every request [none]");
  flags.whole("--max-body", serve.max_body, 1, 1 << 30, "The most bytes in a request [4194304]");
  flags.whole("--max-queue", serve.max_queue, 1, kMostInt,
              "The most requests that wait for the model [256]");
  add_machine_flags(command, serve.machine);
}

std::int64_t size_in(const std::string& text) {
  std::int64_t size = 0;
  if (const std::string fault = range_fault<std::int64_t>(text, size, 1, kMostInt); !fault.empty())
    throw CLI::ValidationError("--size", fault);
  return size;
}

void add_show_flags(CLI::App& command, ShowFlags& show) {
  Section flags(command, "Graph");
  flags.text("FILE", show.file, " ", "A .json or .onnx graph")->required();
  flags.named("--size", show.sizes, "NAME=N", "The size of a named dimension [1]", size_in);
  CLI::Option* dot = flags.on("--dot", show.dot, "Print a picture, for Graphviz");
  flags.on("--fused", show.fused, "Draw the kernels that the ops are fused into")->needs(dot);
  add_machine_flags(command, show.machine);
}

void add_run_flags(CLI::App& command, RunFlags& run) {
  Section flags(command, "Files");
  flags.text("FILE", run.file, " ", "A .json or .onnx graph")->required();
  flags.named("--input", run.inputs, "NAME=FILE", "A .npy file, for each input", std::identity());
  flags.text("--out", run.out, "DIR", "Gets NAME.npy for each output")->required();
  flags.text("--save", run.save, "FILE",
             "For the updated graph (.json), or its Variables alone (.safetensors)");
  flags.whole("--steps", run.steps, 1, kMostInt, "How many times to run it on these inputs [1]");
  flags.on("--profile", run.profile, "Print the time of each kernel");
  add_machine_flags(command, run.machine);
}

void add_convert_flags(CLI::App& command, ConvertFlags& convert) {
  Section flags(command, "Files");
  flags.text("IN", convert.from, " ", "A .json or .onnx graph")->required();
  flags.text("OUT", convert.to, " ", "Its name says which to write")->required();
  flags.named("--size", convert.sizes, "NAME=N", "Fixes a named dimension", size_in);
}

}  // namespace

Command parse_flags(int argc, char** argv) {
  CLI::App app("Reel trains models, fast.", "reel");
  app.set_version_flag("--version", to_text("reel ", version()), "Print the version and exit");
  TrainFlags train;
  PredictFlags predict;
  add_train_flags(*app.add_subcommand("train", "Train a model on samples, a table or arrays"),
                  train);
  add_predict_flags(*app.add_subcommand("predict", "Apply a trained model to a file"), predict);
  ServeFlags serve;
  add_serve_flags(*app.add_subcommand("serve", "Answer HTTP requests with a trained model"), serve);
  GenerateFlags generate;
  TuneFlags tune;
  add_generate_flags(*app.add_subcommand("generate", "Continue a text with a language model"),
                     generate);
  add_tune_flags(*app.add_subcommand("tune", "Train a LoRA adapter for a language model"), tune);
  CLI::App& graph =
      *app.add_subcommand("graph", "Show, run or convert a saved graph")->require_subcommand(1);
  ShowFlags show;
  RunFlags run;
  ConvertFlags convert;
  add_show_flags(*graph.add_subcommand("show", "Describe a graph, or draw it"), show);
  add_run_flags(*graph.add_subcommand("run", "Run a graph on .npy files"), run);
  add_convert_flags(*graph.add_subcommand("convert", "Go between .json and .onnx"), convert);
  DevicesFlags devices;
  add_devices_flags(*app.add_subcommand("devices", "List the devices that --device takes"),
                    devices);
  app.require_subcommand(0, 1);
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("A command, such as train,");
  } catch (const CLI::Success& help) {
    std::ostringstream text;
    return Exit{app.exit(help, text), text.str()};
  } catch (const CLI::ParseError& error) {
    const std::string_view cause = error.what();
    return Exit{
        2, to_text(cause.starts_with("reel: ") ? "" : "reel: ", cause, " (see reel --help)\n")};
  }
  if (app.got_subcommand("train")) return train;
  if (app.got_subcommand("predict")) return predict;
  if (app.got_subcommand("serve")) return serve;
  if (app.got_subcommand("generate")) return generate;
  if (app.got_subcommand("tune")) return tune;
  if (graph.got_subcommand("show")) return show;
  if (graph.got_subcommand("run")) return run;
  if (graph.got_subcommand("convert")) return convert;
  return devices;
}

}  // namespace reel::cli
