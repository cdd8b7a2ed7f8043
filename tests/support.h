#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "reel/reel.h"

namespace reel {

inline constexpr float kInf = std::numeric_limits<float>::infinity();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

using Function = std::function<Tensor(const std::vector<Tensor>&)>;

inline Tensor floats(std::initializer_list<float> list) { return tensor(list); }
inline Tensor ints(std::initializer_list<int> list) { return tensor(list); }

// Whether the default device computes with a dtype. A Vulkan one may lack those of 64 bits.
bool device_has(DType dtype);
std::vector<DType> those_on_device(std::vector<DType> dtypes);
// f64, or f32 where it lacks that.
DType widest_real();

// For a test that is about the dtype itself, or that needs its precision.
#define SKIP_UNLESS_DEVICE_HAS(dtype) \
  if (!device_has(DType::dtype)) GTEST_SKIP() << "the device has no " << DType::dtype

// A tensor of any dtype as f64, or as `dtype`. The two parts of a complex one go along a new last
// axis.
Tensor as_reals(const Tensor& t, DType dtype = DType::kF64);
// The elements of that.
std::vector<double> values(const Tensor& t);

// Each element must be within `tolerance`, or that times its size if more. NaN matches NaN, and
// infinities must be equal.
testing::AssertionResult near(const Tensor& actual, const std::vector<double>& expected,
                              double tolerance = 0);

// The same, and the shape and dtype must match too.
testing::AssertionResult matches(const Tensor& actual, const Tensor& expected,
                                 double tolerance = 0);
testing::AssertionResult matches(const TensorMap& actual, const TensorMap& expected,
                                 double tolerance = 0);

// `action` must throw an Error of this kind, whose message has each of `parts`.
testing::AssertionResult throws(ErrorKind kind, const std::vector<std::string>& parts,
                                const std::function<void()>& action);
#define EXPECT_ERROR(statement, kind, ...) \
  EXPECT_TRUE(throws(ErrorKind::kind, {__VA_ARGS__}, [&] { statement; }))

// A path in a folder that only the running test uses.
std::filesystem::path temp_path(const std::string& name);
std::filesystem::path write_text(const std::string& name, const std::string& text);
std::string read_text(const std::filesystem::path& path);

// `text` with the first `from`, which must be there, replaced.
std::string replaced(std::string text, const std::string& from, const std::string& to);

// The samples as the text of a JSON Lines file.
std::string json_lines(const std::vector<data::LocalSample>& samples);

struct CommandResult {
  int status;
  std::string out;
  std::string err;
};

// A program that runs beside the test, until it is waited for.
class Command {
 public:
  explicit Command(std::vector<std::string> arguments);
  void signal(int number) const;
  // What it has printed so far.
  std::string output() const { return read_text(out_); }
  CommandResult wait() const;

 private:
  int process_ = 0;
  std::filesystem::path out_;
  std::filesystem::path err_;
};

inline CommandResult run_command(const std::vector<std::string>& arguments) {
  return Command(arguments).wait();
}

// Sets the thread count for as long as it lives.
class Threads {
 public:
  explicit Threads(int count) { set_num_threads(count); }
  ~Threads() { set_num_threads(previous_); }
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;

 private:
  int previous_ = num_threads();
};

// The base of tests that run once eagerly and once compiled.
class BothModes : public testing::TestWithParam<bool> {
 protected:
  static bool compiled() { return GetParam(); }

  // `f`, compiled or not.
  template <typename F>
  static auto in_mode(const F& f) {
    using Plain = decltype(internal::with_signature(f));
    return compiled() ? Plain(compile(f)) : Plain(f);
  }

  // The gradient of the sum of `f` at `x`.
  static Tensor gradient(const std::function<Tensor(const Tensor&)>& f, const Tensor& x);
};

#define RUN_IN_BOTH_MODES(suite)                     \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Bool(), \
                           [](const auto& mode) { return mode.param ? "Compiled" : "Eager"; })

}  // namespace reel
