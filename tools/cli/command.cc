#include "reel/tools/cli/command.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <mutex>
#include <new>
#include <utility>

#include <absl/functional/overload.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "reel/core/base/error.h"
#include "reel/tools/cli/common/devices.h"
#include "reel/tools/cli/common/flags.h"
#include "reel/tools/cli/common/printable.h"
#include "reel/tools/cli/graph/commands.h"
#include "reel/tools/cli/language/commands.h"
#include "reel/tools/cli/predict/predict.h"
#include "reel/tools/cli/serve/serve.h"
#include "reel/tools/cli/train/train.h"

namespace reel::cli {
namespace {

constexpr std::string_view kOutOfMemory = "out of memory";

int leave(const Exit& exit) {
  (exit.status == 0 ? std::cout : std::cerr) << exit.message;
  return exit.status;
}

int dispatch(const Command& command, const ProcessGroup& group) {
  if (group.rank() != 0 && !std::holds_alternative<TrainFlags>(command)) return 0;
  const absl::Overload run{[](const Exit& exit) { return leave(exit); },
                           [&](const TrainFlags& flags) { return train(flags, group); },
                           [](const PredictFlags& flags) { return predict(flags), 0; },
                           [](const ServeFlags& flags) { return serve(flags), 0; },
                           [](const GenerateFlags& flags) { return generate(flags), 0; },
                           [](const TuneFlags& flags) { return tune(flags); },
                           [](const ShowFlags& flags) { return show_graph(flags), 0; },
                           [](const RunFlags& flags) { return run_graph(flags), 0; },
                           [](const ConvertFlags& flags) { return convert_graph(flags), 0; },
                           [](const DevicesFlags& flags) { return list_devices(flags), 0; }};
  return std::visit(run, command);
}

// The files that the command line gives to read.
std::vector<std::string> inputs_of(const Command& command) {
  using Names = std::vector<std::string>;
  const absl::Overload list{
      [](const TrainFlags& flags) {
        const DataFlags& data = flags.data;
        return Names{data.data, data.reading.label_file, data.test, data.test_labels};
      },
      [](const PredictFlags& flags) { return Names{flags.folder, flags.data}; },
      [](const ServeFlags& flags) { return Names{flags.model}; },
      [](const GenerateFlags& flags) { return Names{flags.model, flags.adapter}; },
      [](const TuneFlags& flags) { return Names{flags.model, flags.text.data, flags.text.test}; },
      [](const ShowFlags& flags) { return Names{flags.file}; },
      [](const RunFlags& flags) {
        Names names = {flags.file};
        for (const auto& [name, file] : flags.inputs) names.push_back(file);
        return names;
      },
      [](const ConvertFlags& flags) { return Names{flags.from}; },
      [](const auto&) { return Names(); }};
  Names names = std::visit(list, command);
  std::erase(names, "");
  return names;
}

// Words a failure as one line, which is printed in one piece so that ranks' lines do not mix.
class Complaint {
 public:
  void set_group(const ProcessGroup& group) {
    if (group.size() > 1) who_ += "rank " + std::to_string(group.rank()) + ": ";
  }
  void set_inputs(std::vector<std::string> inputs) { inputs_ = std::move(inputs); }

  std::string line(std::string_view cause) const { return who_ + printable(cause) + '\n'; }

  // An allocation does not know which file it serves, so this names the command's.
  std::string memory_line(std::string_view cause) const {
    const auto is_named = [&](const std::string& input) { return cause.starts_with(input + ':'); };
    std::string text(cause);
    if (!absl::StrContains(cause, "memory")) text = absl::StrCat(text, " (", kOutOfMemory, ")");
    if (inputs_.empty() || std::ranges::any_of(inputs_, is_named)) return line(text);
    return line(absl::StrCat(absl::StrJoin(inputs_, ", "), ": ", text));
  }

 private:
  std::string who_ = "reel: ";
  std::vector<std::string> inputs_;
};

// Has a `new` that fails end the program with `line` and status 1. To throw would not do: a stream
// swallows the exception, and the destructor of a JSON document aborts on it.
void exit_when_out_of_memory(const std::string& line) {
  static const std::string* last_words = nullptr;
  delete std::exchange(last_words, new std::string(line));
  std::set_new_handler([] {
    static std::mutex only_one;
    only_one.lock();
    std::fputs(last_words->c_str(), stderr);
    std::_Exit(1);
  });
}

}  // namespace

int run_command(int argc, char** argv, ProcessGroup (*join_group)()) {
  Complaint complaint;
  try {
    const ProcessGroup group = join_group();
    complaint.set_group(group);
    // `bazel run` starts a program in a folder of its own, and names the caller's here.
    if (const char* caller = std::getenv("BUILD_WORKING_DIRECTORY"))
      std::filesystem::current_path(caller);
    const Command command = parse_flags(argc, argv);
    complaint.set_inputs(inputs_of(command));
    exit_when_out_of_memory(complaint.memory_line(kOutOfMemory));
    const int status = dispatch(command, group);
    if (!std::cout.flush()) throw Error(ErrorKind::kFile, "cannot write to stdout");
    return status;
  } catch (const Error& error) {
    std::cerr << (error.kind() == ErrorKind::kOutOfMemory ? complaint.memory_line(error.what())
                                                          : complaint.line(error.what()));
  } catch (const std::bad_alloc&) {
    std::cerr << complaint.memory_line(kOutOfMemory);
  } catch (const std::exception& error) {
    std::cerr << complaint.line(error.what());
  }
  return 1;
}

}  // namespace reel::cli
