#include "reel/tools/cli/common/flags.h"

#include <algorithm>
#include <charconv>
#include <functional>
#include <limits>
#include <sstream>
#include <string_view>

#include <CLI/CLI.hpp>
#include <absl/strings/str_join.h>

#include "reel/core/base/fail.h"
#include "reel/core/base/version.h"
#include "reel/training/tables/dates.h"
#include "reel/training/tables/encoding_steps.h"

namespace reel::cli {
namespace {

using internal::to_text;

constexpr std::uint64_t kMostInt = std::numeric_limits<int>::max();
constexpr double kMostReal = 1e9;

template <typename Number>
std::string range_fault(const std::string& text, Number& value, Number least, Number most) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && *end == '\0' && value >= least && value <= most) return "";
  return to_text(text, " is not a ", std::is_integral_v<Number> ? "whole " : "", "number from ",
                 least, " to ", most);
}

// Adds flags to a command, under one heading of its help.
class Section {
 public:
  Section(CLI::App& command, const char* heading) : command_(command), heading_(heading) {}

  CLI::Option* text(const char* name, auto& value, const char* type, const char* help) {
    const auto check = [](const std::string& given) { return given.empty() ? "it is empty" : ""; };
    return add(name, value, type, help)->check(check);
  }

  CLI::Option* list(const char* name, std::vector<std::string>& values, const char* help) {
    return text(name, values, "A,B", help)->delimiter(',')->allow_extra_args(false);
  }

  CLI::Option* whole(const char* name, auto& value, std::uint64_t least, std::uint64_t most,
                     const char* help) {
    const auto check = [=](std::string& given) {
      std::uint64_t number = 0;
      std::string fault = range_fault(given, number, least, most);
      given = std::to_string(number);  // Left to itself, the parser would read 010 as octal.
      return fault;
    };
    return add(name, value, "N", help)->transform(CLI::Validator(check, ""));
  }

  CLI::Option* real(const char* name, auto& value, double least, double most, const char* help) {
    return add(name, value, "X", help)->check([=](const std::string& given) {
      double number = 0;
      return range_fault(given, number, least, most);
    });
  }

  CLI::Option* choice(const char* name, std::string& value, const std::vector<std::string>& names,
                      const char* help) {
    return add(name, value, absl::StrJoin(names, "|"), help)->check(CLI::IsMember(names));
  }

  CLI::Option* on(const char* name, auto&& value, const char* help) {
    return listed(command_.add_flag(name, value, help), " ");
  }

  // For a value that is made from the flag's text.
  CLI::Option* parsed(const char* name, const char* type, const char* help,
                      const std::function<void(const std::string&)>& take) {
    return listed(command_.add_option_function(name, take, help), type);
  }

  // NAME=VALUE, once for each name. `convert` makes a value from its text.
  CLI::Option* named(const char* name, auto& values, const char* type, const char* help,
                     auto convert) {
    const auto take = [=, &values](const std::vector<std::string>& all) {
      for (const std::string& given : all) {
        const std::size_t mark = given.find('=');
        if (mark == 0 || mark >= given.size() - 1)
          throw CLI::ValidationError(name, to_text(given, " is not ", type));
        if (!values.emplace(given.substr(0, mark), convert(given.substr(mark + 1))).second)
          throw CLI::ValidationError(name, given.substr(0, mark) + " is given twice");
      }
    };
    return listed(command_.add_option_function<std::vector<std::string>>(name, take, help), type)
        ->allow_extra_args(false);
  }

 private:
  CLI::Option* add(const char* name, auto& value, const std::string& type, const char* help) {
    return listed(command_.add_option(name, value, help), type);
  }

  CLI::Option* listed(CLI::Option* option, const std::string& type) {
    return option->option_text(type)->group(heading_);
  }

  CLI::App& command_;
  const char* heading_;
};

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

void add_train_flags(CLI::App& command, TrainFlags& train) {
  add_data_flags(command, train.data);
  add_model_flags(command, train.model);
  add_recipe_flags(command, train.recipe);
  Section(command, "Training")
      .whole("--seed", train.seed, 0, std::numeric_limits<std::uint64_t>::max(),
             "Seeds the weights, the shuffling and what is held out [0]");
  Section flags(command, "Output");
  CLI::Option* out =
      flags.text("--out", train.out, "DIR", "For the model, the report and checkpoints [none]");
  flags.on("--resume", train.resume, "Carry on from DIR's checkpoint")->needs(out);
  flags.on("--overwrite", train.overwrite, "Replace an earlier run in DIR")->needs(out);
  flags
      .real("--checkpoint-seconds", train.checkpoint_seconds, 0, kMostReal,
            "Between checkpoints within an epoch [60]")
      ->needs(out);
  flags.on("--profile", train.profile, "Print the time of each kernel, and save a trace in DIR");
  flags.text("--tensorboard", train.tensorboard, "DIR", "For TensorBoard's event files [none]");
  add_machine_flags(command, train.machine);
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
  if (graph.got_subcommand("show")) return show;
  if (graph.got_subcommand("run")) return run;
  if (graph.got_subcommand("convert")) return convert;
  return devices;
}

}  // namespace reel::cli
