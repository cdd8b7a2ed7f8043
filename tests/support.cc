#include "tests/support.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <fstream>
#include <sstream>

namespace reel {

using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;

namespace {

// The same tests run on any device: the one that REEL_TEST_DEVICE names is the default.
class ChosenDevice : public testing::Environment {
  void SetUp() override {
    if (const char* name = std::getenv("REEL_TEST_DEVICE")) set_default_device(Device::named(name));
  }
};

const testing::Environment* const kChosenDevice =
    testing::AddGlobalTestEnvironment(new ChosenDevice);

}  // namespace

bool device_has(DType dtype) {
  const bool is_wide = dtype == DType::kF64 || dtype == DType::kComplex128;
  if (default_device().is_cpu() || (!is_wide && dtype != DType::kI64)) return true;
  return std::ranges::count(vulkan_devices()[default_device().index()].features,
                            is_wide ? "f64" : "i64") > 0;
}

std::vector<DType> those_on_device(std::vector<DType> dtypes) {
  std::erase_if(dtypes, std::not_fn(device_has));
  return dtypes;
}

DType widest_real() { return device_has(DType::kF64) ? DType::kF64 : DType::kF32; }

Tensor as_reals(const Tensor& t, DType dtype) {
  return cast(is_complex(t.dtype()) ? stack({real(t), imag(t)}, -1) : t, dtype);
}

std::vector<double> values(const Tensor& t) {
  return as_reals(t.to(Device::cpu())).to_vector<double>();
}

AssertionResult near(const Tensor& actual, const std::vector<double>& expected, double tolerance) {
  const std::vector<double> got = values(actual);
  if (got.size() != expected.size())
    return AssertionFailure() << actual << " should have " << expected.size() << " elements";
  for (std::size_t i = 0; i < got.size(); ++i) {
    const double want = expected[i];
    const bool close =
        std::isfinite(want) && std::abs(got[i] - want) <= tolerance * std::max(1.0, std::abs(want));
    if (!close && got[i] != want && !(std::isnan(got[i]) && std::isnan(want))) {
      return AssertionFailure() << "element " << i << " is " << got[i] << ", expected " << want
                                << ", in\n"
                                << actual;
    }
  }
  return AssertionSuccess();
}

AssertionResult matches(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.shape() != expected.shape() || actual.dtype() != expected.dtype()) {
    return AssertionFailure() << actual << " is not of the type of " << expected;
  }
  return near(actual, values(expected), tolerance);
}

AssertionResult matches(const TensorMap& actual, const TensorMap& expected, double tolerance) {
  if (actual.size() != expected.size())
    return AssertionFailure() << actual.size() << " tensors, expected " << expected.size();
  for (const auto& [name, tensor] : expected) {
    if (!actual.contains(name)) return AssertionFailure() << name << " is missing";
    if (AssertionResult result = matches(actual.at(name), tensor, tolerance); !result)
      return result << " named " << name;
  }
  return AssertionSuccess();
}

AssertionResult throws(ErrorKind kind, const std::vector<std::string>& parts,
                       const std::function<void()>& action) {
  try {
    action();
    // A GPU raises a bad index at its next read.
    scalar(0).item<int>();
  } catch (const Error& error) {
    const std::string message = error.what();
    if (error.kind() != kind)
      return AssertionFailure() << "the kind is " << static_cast<int>(error.kind()) << ": "
                                << message;
    for (const std::string& part : parts) {
      if (message.find(part) == std::string::npos)
        return AssertionFailure() << "no `" << part << "` in: " << message;
    }
    return AssertionSuccess();
  }
  return AssertionFailure() << "nothing was thrown";
}

std::filesystem::path temp_path(const std::string& name) {
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  const auto folder =
      std::filesystem::path(testing::TempDir()) / test.test_suite_name() / test.name();
  std::filesystem::create_directories(folder);
  return folder / name;
}

std::filesystem::path write_text(const std::string& name, const std::string& text) {
  std::ofstream(temp_path(name), std::ios::binary) << text;
  return temp_path(name);
}

std::string read_text(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  const std::size_t position = text.find(from);
  if (position == std::string::npos) throw std::logic_error("no `" + from + "` in " + text);
  return text.replace(position, from.size(), to);
}

std::string json_lines(const std::vector<data::LocalSample>& samples) {
  std::ostringstream text;
  text.precision(std::numeric_limits<float>::max_digits10);
  const auto write = [&](const char* opening, const std::vector<float>& numbers) {
    text << opening;
    for (std::size_t i = 0; i < numbers.size(); ++i) text << (i > 0 ? "," : "") << numbers[i];
  };
  for (const auto& [features, labels] : samples) {
    write(R"({"features": [)", features);
    write(R"(], "labels": [)", labels);
    text << "]}\n";
  }
  return text.str();
}

Command::Command(std::vector<std::string> arguments) {
  static int started = 0;
  out_ = temp_path("stdout" + std::to_string(++started));
  err_ = temp_path("stderr" + std::to_string(started));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out_.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err_.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0600);
  std::vector<char*> argv(arguments.size() + 1);
  std::ranges::transform(arguments, argv.begin(), [](std::string& word) { return word.data(); });
  const int error = posix_spawnp(&process_, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::runtime_error("cannot run " + arguments[0]);
}

void Command::signal(int number) const { kill(process_, number); }

CommandResult Command::wait() const {
  int status = 0;
  waitpid(process_, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_text(out_),
          read_text(err_)};
}

Tensor BothModes::gradient(const std::function<Tensor(const Tensor&)>& f, const Tensor& x) {
  const Variable w(x);
  return in_mode([&] { return backward(sum(f(w)))[w]; })();
}

}  // namespace reel
