#include "reel/graph/plan/profiler.h"

#include <algorithm>
#include <map>
#include <ostream>

#include <absl/strings/str_format.h>

#include "reel/core/base/files/file.h"
#include "reel/core/base/files/json.h"
#include "reel/graph/plan/profile_log.h"

namespace reel {
namespace {

using namespace internal;

constexpr double kMicroseconds = 1e6;

struct Row : KernelProfile {
  int count = 0;
};

std::vector<Row> rows_of(const Profile& profile) {
  std::map<std::pair<std::string, std::string>, Row> alike;
  for (const KernelProfile& kernel : profile.kernels) {
    Row& row = alike[{kernel.name, kernel.shapes}];
    row = {{kernel.name, kernel.shapes, row.seconds + kernel.seconds, row.flops + kernel.flops,
            row.bytes + kernel.bytes},
           row.count + 1};
  }
  std::vector<Row> rows;
  rows.reserve(alike.size() + 1);
  Row rest{{"(between kernels)", "", profile.seconds}};
  for (const auto& [key, row] : alike) {
    rows.push_back(row);
    rest.seconds -= row.seconds;
  }
  std::ranges::stable_sort(rows, std::greater(), &Row::seconds);
  rows.push_back(rest);
  return rows;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Profile& profile) {
  out << absl::StrFormat("%d kernels on %s, %.1f us a call over %d calls, arena %.1f KiB\n",
                         profile.kernels.size(), to_text(profile.device),
                         profile.seconds * kMicroseconds, profile.calls,
                         static_cast<double>(profile.arena_bytes) / 1024)
      << "        us  share  GFLOP/s        KiB  count  kernel\n";
  for (const Row& row : rows_of(profile)) {
    out << absl::StrFormat("%10.1f %5.1f%% %8.1f %10.1f %6d  %s %s\n", row.seconds * kMicroseconds,
                           100 * row.seconds / profile.seconds,
                           row.seconds > 0 ? row.flops / row.seconds / 1e9 : 0,
                           static_cast<double>(row.bytes) / 1024, row.count, row.name, row.shapes);
  }
  return out;
}

Profiler::Profiler() : log_(std::make_unique<ProfileLog>()) {}
Profiler::~Profiler() = default;

std::vector<Profile> Profiler::profiles() const {
  std::vector<Profile> all;
  for (const ProfileLog::Record& record : log_->records()) all.push_back(record.totals);
  std::ranges::stable_sort(all, std::greater(), &Profile::seconds);
  for (Profile& profile : all) {
    const auto calls = static_cast<double>(profile.calls);
    profile.seconds /= calls;
    for (KernelProfile& kernel : profile.kernels) kernel.seconds /= calls;
  }
  return all;
}

// In Chrome's Trace Event Format, a plan is a process and a lane is a thread.
void Profiler::save_trace(const std::filesystem::path& path) const {
  Json events = Json::array();
  int plan = 0;
  for (const ProfileLog::Record& record : log_->records()) {
    ++plan;
    for (const auto& [call_start, times] : record.traced) {
      for (const auto& [step, lane, start, end] : times) {
        const KernelProfile& kernel = record.totals.kernels[step];
        events.push_back(
            {{"name", kernel.name},
             {"ph", "X"},
             {"pid", plan},
             {"tid", lane},
             {"ts", (call_start + start) * kMicroseconds},
             {"dur", (end - start) * kMicroseconds},
             {"args",
              {{"shapes", kernel.shapes}, {"flops", kernel.flops}, {"bytes", kernel.bytes}}}});
      }
    }
  }
  write_file(path, json_text({{"traceEvents", events}}));
}

}  // namespace reel
