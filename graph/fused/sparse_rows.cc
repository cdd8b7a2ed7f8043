#include "reel/graph/fused/sparse_rows.h"

#include "reel/core/ir/primitives.h"

namespace reel::internal {
namespace {

Types like_first(const Call& call) { return {call.type(0)}; }

}  // namespace

REEL_EARLY const Op kCheckIndices({
    .name = "check_indices",
    .attributes = {{"extent", AttributeSpec::kInteger}, {"adds", AttributeSpec::kFlag}},
    .infer = like_first,
    .is_plan_only = true,
    .can_fail = true,
});

REEL_EARLY const Op kReadRows({
    .name = "read_rows",
    .arity = 2,
    .infer = [](const Call& call) { return kTake.infer(call); },
    .moves_elements = true,
    .is_plan_only = true,
});

REEL_EARLY const Op kWriteRows({
    .name = "write_rows",
    .arity = 3,
    .attributes = {{"adds", AttributeSpec::kFlag}},
    .infer = [](const Call& call) { return kPut.infer(call); },
    .is_plan_only = true,
    .updates_in_place = true,
});

REEL_EARLY const Op kMergeRows({
    .name = "merge_rows",
    .arity = 2,
    .attributes = {{"extent", AttributeSpec::kInteger}},
    .infer = like_first,
    .is_plan_only = true,
});

}  // namespace reel::internal
