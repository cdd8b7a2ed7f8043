#include "reel/graph/fused/panels.h"

namespace reel::internal {

REEL_EARLY const Op kPanels({
    .name = "panels",
    .attributes = {{"transpose_b", AttributeSpec::kFlag},
                   {"instruction_set", AttributeSpec::kInteger}},
    .infer = [](const Call& call) -> Types {
      const Shape& b = call.shape(0);
      const std::size_t across = call.attributes.flag(0) ? 0 : 1;
      return {
          {call.dtype(0), {b[1 - across], divide_up(b[across], kPanelColumns) * kPanelColumns}}};
    },
    .is_plan_only = true,
});

REEL_EARLY const Op kPanelProduct({
    .name = "panel_product",
    .arity = OpSpec::kVariadic,
    .attributes = {{"transpose_a", AttributeSpec::kFlag}, {"columns", AttributeSpec::kInteger}},
    .infer = [](const Call& call) -> Types {
      return {{call.dtype(0),
               {call.shape(0)[call.attributes.flag(0) ? 1 : 0], call.attributes.integer(1)}}};
    },
    .terms =
        [](const Call& call) {
          return static_cast<double>(call.type(0).count()) *
                 static_cast<double>(call.attributes.integer(1));
        },
    .is_plan_only = true,
});

}  // namespace reel::internal
