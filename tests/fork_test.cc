// What a child of `fork` can do with objects that its parent's other threads were using.

#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <optional>
#include <thread>

#include "tests/support.h"

namespace reel {
namespace {

// Whether `check` returns true in a child. An alarm ends one that hangs.
bool holds_in_a_child(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(check() ? 0 : 1);
  }
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

// Holds a thread of the parent until the fork is over, and lets any thread of the child pass.
class Gate {
 public:
  void pass() {
    if (getpid() != parent_) return;
    entered_.set_value();
    opened_.get_future().wait();
  }

  bool holds_in_a_child_while_shut(const std::function<bool()>& check) {
    entered_.get_future().wait();
    const bool holds = holds_in_a_child(check);
    opened_.set_value();
    return holds;
  }

 private:
  pid_t parent_ = getpid();
  std::promise<void> entered_;
  std::promise<void> opened_;
};

TEST(Fork, AChildUsesAndDestroysALoaderThatWasPrefetching) {
  struct Numbers : data::Dataset {
    std::int64_t size() const override { return 8; }
    data::Example get(std::int64_t i) const override {
      if (i == 1) gate.pass();
      return {scalar(i), scalar(i)};
    }
    mutable Gate gate;
  };
  const auto numbers = std::make_shared<Numbers>();
  std::optional<data::Loader> loader(std::in_place, numbers, data::LoaderOptions{.batch = 1});
  loader->next();
  EXPECT_TRUE(numbers->gate.holds_in_a_child_while_shut([&] {
    std::int64_t total = 0;
    for (const data::Batch& batch : *loader) total += batch.input.item<std::int64_t>();
    loader.reset();
    return total == 28;
  }));
  EXPECT_TRUE(near(loader->next().input, {1}));
}

TEST(Fork, AChildCallsACompiledFunctionThatAnotherThreadWasTracing) {
  Gate gate;
  const auto twice = compile([&](const Tensor& x) { return gate.pass(), 2 * x; });
  const std::jthread caller([&] { twice(scalar(1)); });
  EXPECT_TRUE(gate.holds_in_a_child_while_shut([&] { return twice(scalar(4)).item<int>() == 8; }));
}

}  // namespace
}  // namespace reel
