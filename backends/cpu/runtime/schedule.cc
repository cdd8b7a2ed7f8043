#include "reel/backends/cpu/runtime/schedule.h"

#include <algorithm>
#include <limits>
#include <map>

#include "reel/core/base/map_each.h"
#include "reel/graph/plan/dependencies.h"

namespace reel::internal::cpu {
namespace {

// Rough nanoseconds lost to starting the threads on a stage and waiting for them.
constexpr double kHandOver = 1500;

// How far the end of a stage may move back from where its losses became too great.
constexpr std::size_t kMostLevelsGivenBack = 8;

// A kernel that is spread over threads also moves its operands between their caches.
constexpr double kSpreadingLoss = 0.3;
constexpr double kMostSpreadingLoss = 20'000;

// And one that is not must first gather, at this cost a byte, an input that was spread.
constexpr double kGatheringLoss = 0.05;

Task task_of(const Step& step) {
  Task task{{}, {}, step.can_fail()};
  for (const Operand& input : step.inputs) task.reads.push_back(input.buffer);
  for (const Operand& result : step.results) task.writes.push_back(result.buffer);
  return task;
}

// A run of levels, and the groups into which dependencies within the run connect their steps.
class Window {
 public:
  Window(const Dependencies& dependencies, std::span<const Work> work, int threads)
      : dependencies_(dependencies),
        work_(work),
        threads_(threads),
        parents_(work.size(), kOutside),
        costs_(work.size()) {}

  void add(const std::vector<int>& level) {
    double level_cost = 0;
    double level_longest = 0;
    double level_spread = 0;
    for (const int step : level) {
      steps_.push_back(step);
      parents_[step] = step;
      costs_[step] = work_[step].nanoseconds;
      for (const int other : dependencies_.predecessors[step]) {
        if (parents_[other] != kOutside) join(other, step);
      }
      largest_group_ = std::max(largest_group_, costs_[group_of(step)]);
      level_cost += work_[step].nanoseconds;
      level_longest = std::max(level_longest, work_[step].nanoseconds);
      level_spread += spread_time(work_[step]);
    }
    total_ += level_cost;
    one_lane_ += level_spread;
    ideal_ += std::min(level_spread, std::max(level_longest, level_cost / threads_));
  }

  // The time lost by running these levels as one stage, against a free stage for each.
  double regret() const {
    return std::min(one_lane_, std::max(largest_group_, total_ / threads_)) - ideal_;
  }

  // The steps of each group, with its cost.
  std::vector<std::pair<double, Lane>> groups() {
    std::map<int, std::pair<double, Lane>> by_root;
    for (const int step : steps_) {
      auto& [cost, lane] = by_root[group_of(step)];
      cost += work_[step].nanoseconds;
      lane.push_back(step);
    }
    std::vector<std::pair<double, Lane>> list;
    list.reserve(by_root.size());
    for (auto& [root, group] : by_root) list.push_back(std::move(group));
    return list;
  }

  double one_lane_time() const { return one_lane_; }

  // Starts again, with the levels from `first` up to `end`.
  void fill(std::size_t first, std::size_t end) {
    for (const int step : steps_) parents_[step] = kOutside;
    steps_.clear();
    total_ = one_lane_ = ideal_ = largest_group_ = 0;
    for (std::size_t level = first; level < end; ++level) add(dependencies_.levels[level]);
  }

 private:
  static constexpr int kOutside = -1;

  double spread_time(const Work& work) const {
    const int threads = std::min(work.tasks(threads_), threads_);
    if (threads <= 1) return work.nanoseconds;
    const double share = work.nanoseconds / threads;
    return share + kHandOver + std::min(kSpreadingLoss * share, kMostSpreadingLoss);
  }

  int group_of(int step) {
    while (parents_[step] != step) step = parents_[step] = parents_[parents_[step]];
    return step;
  }

  void join(int a, int b) {
    const auto [root, other] = std::minmax({group_of(a), group_of(b)});
    if (root == other) return;
    parents_[other] = root;
    costs_[root] += costs_[other];
  }

  const Dependencies& dependencies_;
  std::span<const Work> work_;
  int threads_;
  std::vector<int> parents_;
  std::vector<double> costs_;
  std::vector<int> steps_;
  double total_ = 0;
  double one_lane_ = 0;
  double ideal_ = 0;
  double largest_group_ = 0;
};

class Scheduler {
 public:
  Scheduler(const Plan& plan, std::span<const Work> work, int threads)
      : plan_(plan), work_(work), threads_(threads), homes_(plan.buffers.size(), kNoHome) {}

  // Deals the groups out, the largest first, each to the lane where it would end soonest.
  void add_stage(Window& window) {
    auto groups = window.groups();
    std::ranges::stable_sort(groups, std::greater(), &std::pair<double, Lane>::first);
    Stage stage(std::min<std::size_t>(threads_, groups.size()));
    std::vector<double> loads(stage.size());
    for (const auto& [cost, steps] : groups) {
      std::vector<double> ends = loads;
      favour_homes(steps, cost, ends);
      const auto lane = std::ranges::min_element(ends) - ends.begin();
      loads[lane] += cost + kGatheringLoss * spread_bytes(steps);
      stage[lane].insert(stage[lane].end(), steps.begin(), steps.end());
    }
    std::erase(stage, Lane());

    if (stage.size() > 1 && std::ranges::max(loads) + kHandOver < window.one_lane_time()) {
      for (int lane = 0; lane < std::ssize(stage); ++lane) {
        for (const int step : stage[lane]) note_home(step, lane);
      }
      stages_.push_back(std::move(stage));
      return;
    }
    if (stages_.empty() || stages_.back().size() > 1) stages_.emplace_back(1);
    Lane& lane = stages_.back().front();
    for (const auto& [cost, steps] : groups) {
      for (const int step : steps) {
        lane.push_back(step);
        if (work_[step].tasks(threads_) > 1) note_home(step, kSpread);
      }
    }
  }

  std::vector<Stage> finish() && { return std::move(stages_); }

 private:
  static constexpr int kNoHome = -1;
  static constexpr int kSpread = -2;

  double spread_bytes(const Lane& steps) const {
    double total = 0;
    for (const int step : steps) {
      for (const Operand& input : plan_.steps[step].inputs) {
        if (homes_[input.buffer] == kSpread) total += static_cast<double>(input.layout.bytes());
      }
    }
    return total;
  }

  // Makes the lanes look less loaded, by a little more than `cost` at most, in which the steps'
  // inputs were last used.
  void favour_homes(const Lane& steps, double cost, std::vector<double>& ends) const {
    std::vector<double> bytes(threads_);
    double total = 1;
    for (const int step : steps) {
      for (const Operand& input : plan_.steps[step].inputs) {
        if (homes_[input.buffer] < 0) continue;
        bytes[homes_[input.buffer]] += static_cast<double>(plan_.buffers[input.buffer].bytes);
        total += static_cast<double>(plan_.buffers[input.buffer].bytes);
      }
    }
    for (std::size_t lane = 0; lane < ends.size(); ++lane)
      ends[lane] -= 1.5 * cost * bytes[lane] / total;
  }

  void note_home(int step, int home) {
    for (const Operand& input : plan_.steps[step].inputs) homes_[input.buffer] = home;
    for (const Operand& result : plan_.steps[step].results) homes_[result.buffer] = home;
  }

  const Plan& plan_;
  std::span<const Work> work_;
  int threads_;
  std::vector<int> homes_;  // The lane that last touched each buffer.
  std::vector<Stage> stages_;
};

// Where the stage that starts at level `first` ends. Its window grows level by level until it has
// lost more time than starting a new stage would.
std::size_t end_of_stage(const Dependencies& dependencies, Window& window, std::size_t first) {
  const auto& levels = dependencies.levels;
  std::vector<double> regrets;  // Of the levels from `first` to each one.
  window.fill(first, first);
  std::size_t end = first;
  for (;; ++end) {
    if (end == levels.size() || (end > first && end == dependencies.first_safe_level)) return end;
    window.add(levels[end]);
    if (end > first && window.regret() > kHandOver) break;
    regrets.push_back(window.regret());
  }

  // The new stage has to be paid for, and so may as well start where the branches parted.
  std::size_t best = end;
  double least = std::numeric_limits<double>::infinity();
  for (std::size_t cut = end; cut > first && end - cut <= kMostLevelsGivenBack; --cut) {
    window.fill(cut, end + 1);
    const double regret = regrets[cut - first - 1] + window.regret();
    if (regret >= least || (cut < end && window.regret() > kHandOver)) continue;
    least = regret;
    best = cut;
  }
  return best;
}

}  // namespace

std::vector<Stage> schedule(const Plan& plan, std::span<const Work> work, int threads) {
  const Dependencies dependencies(map_each(plan.steps, task_of), plan.buffers);
  Window window(dependencies, work, threads);
  Scheduler scheduler(plan, work, threads);
  for (std::size_t first = 0, end = 0; first < dependencies.levels.size(); first = end) {
    end = end_of_stage(dependencies, window, first);
    window.fill(first, end);
    scheduler.add_stage(window);
  }
  return std::move(scheduler).finish();
}

}  // namespace reel::internal::cpu
