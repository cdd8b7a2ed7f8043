#include "reel/graph/plan/bands.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_set.h>

#include "reel/core/dispatch/backend.h"
#include "reel/core/ir/primitives.h"
#include "reel/graph/fused/matmul_add.h"
#include "reel/graph/fused/panels.h"
#include "reel/graph/plan/row_cut.h"

namespace reel::internal {

REEL_EARLY const Op kBands({
    .name = "bands",
    .arity = OpSpec::kVariadic,
    .attributes = {{"bands", AttributeSpec::kInteger}},
    .is_plan_only = true,
});

namespace {

using Role = RowCut::Role;

// The least work that is worth a band, and so a thread.
constexpr double kBandNanoseconds = 16000;
// A large step has at least this many bands, so that as many threads can share it.
constexpr std::int64_t kEnoughBands = 8;
constexpr std::int64_t kMostBands = 1 << 14;
// Weights beyond this leave the core's own cache between bands. To pay for fetching them again, a
// band then needs this much work for each of their bytes.
constexpr std::int64_t kCachedWeightBytes = 320 << 10;
constexpr double kWeightNanoseconds = 0.6;
// Each temporary may be padded to a whole cache line.
constexpr std::int64_t kMostWrittenBytes = kMostBandBytes - 64 * kMostBandOperands;
// What the operands of one step should come to in a band, and the most that they may.
constexpr std::int64_t kBestStepBytes = 256 << 10;
constexpr std::int64_t kMostStepBytes = 2 << 20;

// Calls `visit(operand, number, is_result)` on the inputs of a step and then on its results.
void for_each_operand(auto& step, const auto& visit) {
  std::size_t number = 0;
  for (auto& input : step.inputs) visit(input, number++, false);
  for (auto& result : step.results) visit(result, number++, true);
}

// What limits the number of bands of some steps.
struct Demands {
  Demands with(const RowCut& cut) const {
    Demands both = *this;
    both.rows = std::gcd(rows, cut.rows());
    both.most_bands = std::min(most_bands, cut.most_bands());
    both.step_bytes = std::max(step_bytes, cut.bytes());
    both.step_nanoseconds = std::max(step_nanoseconds, cut.nanoseconds());
    both.nanoseconds += cut.nanoseconds();
    both.weight_bytes += cut.weight_bytes();
    return both;
  }

  // In a loop the weights stay in each thread's cache, so many light steps are worth sharing too.
  bool is_heavy(bool is_in_loop) const {
    return (is_in_loop ? nanoseconds : step_nanoseconds) >= 2 * kBandNanoseconds;
  }

  // The fewest bands that are small enough, or else the most that will do, or else 0. A small count
  // has to divide among threads.
  std::int64_t bands() const {
    std::int64_t best = 0;
    const auto fewest = static_cast<std::int64_t>(
        std::clamp(step_nanoseconds / (2 * kBandNanoseconds), 2.0, double{kEnoughBands}));
    const std::int64_t enough = std::max(
        {fewest, step_bytes / kBestStepBytes, divide_up(written_bytes, kMostWrittenBytes)});
    std::int64_t most = std::min({rows, most_bands, 16 * enough});
    if (weight_bytes > kCachedWeightBytes)
      most = std::min(most,
                      static_cast<std::int64_t>(
                          nanoseconds / (kWeightNanoseconds * static_cast<double>(weight_bytes))));
    for (std::int64_t count = fewest; count <= most && best < enough; ++count) {
      if (rows % count == 0 && (count % 2 == 0 || count > 4 * kEnoughBands) &&
          step_bytes <= count * kMostStepBytes && written_bytes <= count * kMostWrittenBytes)
        best = count;
    }
    return best;
  }

  std::int64_t rows = 0;
  std::int64_t most_bands = kMostBands;
  std::int64_t step_bytes = 0;
  double step_nanoseconds = 0;
  double nanoseconds = 0;
  std::int64_t weight_bytes = 0;
  std::int64_t written_bytes = 0;
  std::size_t operands = 0;
};

// The buffers that some steps read and write.
struct Footprint {
  bool conflicts_with(const Step& step) const {
    bool conflicts = false;
    for_each_operand(step, [&](const Operand& operand, std::size_t, bool is_result) {
      conflicts |= writes.contains(operand.buffer) || (is_result && reads.contains(operand.buffer));
    });
    return conflicts;
  }

  absl::flat_hash_set<int> reads;
  absl::flat_hash_set<int> writes;
};

struct Member {
  Step step;
  RowCut cut;
};

// Makes the one step of a group's members, and any that have to run before or after it.
class BandBuilder {
 public:
  BandBuilder(Plan& plan, std::int64_t bands) : plan_(plan), bands_(bands) {}

  // `is_private` says which of the buffers that the members write no other step needs.
  void emit(std::vector<Member> members, const auto& is_private) && {
    for (Member& member : members) {
      pack_weight(member);
      for_each_operand(member.step, [&](Operand& operand, std::size_t number, bool is_result) {
        if (member.cut.role(number) == Role::kFolded) fold_afterwards(member.step, operand);
        const auto [entry, is_new] =
            uses_.try_emplace({operand.buffer, member.cut.band_stride(number, bands_)});
        if (is_new) {
          entry->second.is_read_first = !is_result;
          entry->second.is_private =
              is_result && member.cut.role(number) == Role::kCut && is_private(operand.buffer);
        }
        entry->second.is_written |= is_result;
        entry->second.operands.push_back(&operand);
        if (member.cut.role(number) != Role::kWhole)
          operand.layout = member.cut.first_band(number, bands_);
      });
    }
    Step joined = bind_buffers();
    for (Member& member : members) joined.bodies[0].steps.push_back(std::move(member.step));
    plan_.steps.push_back(std::move(joined));
    std::ranges::move(folds_, std::back_inserter(plan_.steps));
  }

 private:
  // Of one buffer, at one distance from band to band.
  struct Use {
    bool is_read_first = false;
    bool is_private = false;
    bool is_written = false;
    std::vector<Operand*> operands;
  };

  Operand add_temporary(const TensorType& type) {
    plan_.buffers.push_back({Buffer::Kind::kTemporary, type.bytes()});
    return {static_cast<int>(plan_.buffers.size()) - 1, Layout::dense(type)};
  }

  // A product's weight is packed once for all the bands.
  void pack_weight(Member& member) {
    Step& step = member.step;
    if ((step.op != &kMatmul && step.op != &kMatmulAdd) || member.cut.role(1) != Role::kWhole)
      return;
    Operand& weight = step.inputs[1];
    const Backend& backend = backend_for(plan_.device);
    const Attributes form = {step.attributes.flag(1), std::int64_t{backend.instruction_set()}};
    const TypeRefs types = {&weight.layout};
    const std::int64_t columns = step.results[0].layout.shape[1];
    if (columns < 2 || !backend.supports({kPanels, form, types}, Device::cpu())) return;
    const Operand panels = add_temporary(kPanels.result_types(form, types)[0]);
    plan_.steps.push_back({&kPanels, form, {}, {std::exchange(weight, panels)}, {panels}});
    step.op = &kPanelProduct;
    step.attributes[1] = columns;
  }

  // Has each band write a result of its own, and a later step combine them.
  void fold_afterwards(const Step& step, Operand& result) {
    const TensorType flat{result.layout.dtype, {result.layout.count()}};
    const Operand partial = add_temporary({flat.dtype, {bands_, flat.shape[0]}});
    folds_.push_back({step.op->kind == OpKind::kReduction ? step.op : &kSum,
                      {Shape{0}, /*keepdims=*/false},
                      {},
                      {partial},
                      {{std::exchange(result.buffer, partial.buffer), Layout::dense(flat)}}});
  }

  // The joined step, with a body that has its buffers and no steps yet. What the members both read
  // and write is an input and a result.
  Step bind_buffers() {
    Step step{&kBands, {bands_}};
    Plan& body = step.bodies.emplace_back(plan_.device);
    const auto bind = [&](Buffer::Kind kind, std::vector<Operand>* list, const auto& is_wanted) {
      for (const auto& [key, use] : uses_) {
        if (!is_wanted(use)) continue;
        const auto [buffer, stride] = key;
        const std::int64_t bytes = plan_.buffers[buffer].bytes / (stride == 0 ? 1 : bands_);
        for (Operand* operand : use.operands)
          operand->buffer = static_cast<int>(body.buffers.size());
        body.buffers.push_back({kind, bytes});
        if (list != nullptr)
          list->push_back({buffer, {{DType::kU8, {bands_, bytes}}, {stride, 1}}});
      }
    };
    bind(Buffer::Kind::kInput, &step.inputs, [](const Use& use) { return use.is_read_first; });
    bind(Buffer::Kind::kOutput, &step.results,
         [](const Use& use) { return use.is_written && !use.is_private; });
    bind(Buffer::Kind::kTemporary, nullptr, [](const Use& use) { return use.is_private; });
    return step;
  }

  Plan& plan_;
  std::int64_t bands_;
  std::map<std::pair<int, std::int64_t>, Use> uses_;
  std::vector<Step> folds_;
};

// Goes through the steps with one open group. A step that does not join it runs before the group if
// it can, and otherwise waits until after it.
class Grouper {
 public:
  Grouper(Plan& plan, bool is_in_loop)
      : plan_(plan), is_in_loop_(is_in_loop), unread_(plan.buffers.size()) {}

  void run() && {
    std::vector<Step> steps = std::exchange(plan_.steps, {});
    for (const Step& step : steps) {
      for (const Operand& input : step.inputs) ++unread_[input.buffer];
    }
    for (Step& step : steps) visit(std::move(step));
    close();
  }

 private:
  void visit(Step step) {
    std::optional<RowCut> cut = RowCut::of(step);
    const Demands own = cut ? Demands().with(*cut) : Demands();
    const bool is_large = own.is_heavy(is_in_loop_) && own.bands() > 0;
    const bool follows = group_.conflicts_with(step);
    const bool waits = later_.conflicts_with(step) || (later_can_fail_ && writes_variable(step));
    if (cut && !waits && (is_large || follows) && try_to_join(step, *cut)) return;
    // Light steps make a group only in the hope that a heavy one will follow them.
    if (is_large || !demands_.is_heavy(is_in_loop_)) {
      close();
      if (cut && try_to_join(step, *cut)) return;
    } else if (follows || waits) {
      return postpone(std::move(step));
    }
    emit(std::move(step));
  }

  bool writes_variable(const Step& step) const {
    return std::ranges::any_of(step.results, [&](const Operand& result) {
      return plan_.buffers[result.buffer].kind == Buffer::Kind::kVariable;
    });
  }

  void emit(Step step) {
    for (const Operand& input : step.inputs) --unread_[input.buffer];
    plan_.steps.push_back(std::move(step));
  }

  void postpone(Step step) {
    for_each_operand(step, [&](const Operand& operand, std::size_t, bool is_result) {
      (is_result ? later_.writes : later_.reads).insert(operand.buffer);
    });
    later_can_fail_ |= step.can_fail();
    waiting_.push_back(std::move(step));
  }

  // Bands are independent if every use of what the group writes keeps to its own band's part.
  bool try_to_join(Step& step, const RowCut& cut) {
    Demands demands = demands_.with(cut);
    bool is_independent = true;
    SmallVector<int, 4> strayed;
    for_each_operand(step, [&](const Operand& operand, std::size_t number, bool is_result) {
      ++demands.operands;
      if (cut.role(number) == Role::kFolded) return;
      const int buffer = operand.buffer;
      if (!cut.keeps_to_its_part(number, plan_.buffers[buffer].bytes)) strayed.push_back(buffer);
      if (is_result && !group_.writes.contains(buffer))
        demands.written_bytes += plan_.buffers[buffer].bytes;
      if ((is_result || group_.writes.contains(buffer)) &&
          (strayed_.contains(buffer) || std::ranges::count(strayed, buffer) > 0))
        is_independent = false;
    });
    if (!is_independent || demands.operands > kMostBandOperands || demands.bands() == 0)
      return false;

    demands_ = demands;
    strayed_.insert(strayed.begin(), strayed.end());
    for_each_operand(step, [&](const Operand& operand, std::size_t number, bool is_result) {
      Footprint& footprint = cut.role(number) == Role::kFolded ? later_ : group_;
      (is_result ? footprint.writes : footprint.reads).insert(operand.buffer);
      if (!is_result) --unread_[operand.buffer];
    });
    members_.push_back({std::move(step), cut});
    return true;
  }

  void close() {
    if (members_.size() == 1 || !demands_.is_heavy(is_in_loop_)) {
      for (Member& member : members_) plan_.steps.push_back(std::move(member.step));
    } else {
      BandBuilder(plan_, demands_.bands()).emit(std::move(members_), [&](int buffer) {
        return plan_.buffers[buffer].kind == Buffer::Kind::kTemporary && unread_[buffer] == 0;
      });
    }
    for (Step& step : std::exchange(waiting_, {})) emit(std::move(step));
    members_.clear();
    strayed_.clear();
    demands_ = {};
    group_ = later_ = {};
    later_can_fail_ = false;
  }

  Plan& plan_;
  bool is_in_loop_;
  std::vector<int> unread_;  // For each buffer, the reads of it that are still to be placed.
  std::vector<Member> members_;
  Demands demands_;
  Footprint group_;
  absl::flat_hash_set<int> strayed_;  // What a band of the group reads beyond its own part.
  std::vector<Step> waiting_;
  Footprint later_;
  bool later_can_fail_ = false;
};

}  // namespace

void join_in_bands(Plan& plan, bool is_in_loop) {
  const auto is_too_large = [](const Buffer& buffer) { return buffer.bytes > RowCut::kMostBytes; };
  if (std::ranges::none_of(plan.buffers, is_too_large)) Grouper(plan, is_in_loop).run();
}

}  // namespace reel::internal
