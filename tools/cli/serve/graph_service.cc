// Serves a graph.

#include <algorithm>
#include <bit>
#include <memory>

#include "reel/core/base/files/file.h"
#include "reel/core/base/map_each.h"
#include "reel/core/ir/function.h"
#include "reel/reel.h"
#include "reel/tools/cli/common/json_line.h"
#include "reel/tools/cli/graph/files.h"
#include "reel/tools/cli/serve/batcher.h"
#include "reel/tools/cli/serve/services.h"

namespace reel::cli {
namespace {

using namespace internal;

constexpr CompileOptions kManyShapes = {.audit = Audit::kNever, .max_plans = 64};

// A graph may mix the rows of its inputs, so requests are not joined along any axis that it has.
// Those of equal shapes go through `vmap`, where none can affect another.
BatchedModel batched_graph(const Graph& graph, Device device) {
  const auto one = compile(graph, kManyShapes);
  const auto several = compile(
      [graph](const TensorList& stacks) {
        return vmap([&](const TensorList& inputs) { return graph(inputs); })(stacks);
      },
      kManyShapes);
  const auto run = [=](std::span<const TensorList> requests) {
    // The last request fills the batch up to a power of two, so that few plans serve all counts.
    TensorList inputs;
    for (std::size_t i = 0; i < requests[0].size(); ++i) {
      TensorList parts = map_each(requests, [&](const TensorList& request) { return request[i]; });
      parts.resize(std::bit_ceil(parts.size()), requests.back()[i]);
      inputs.push_back((parts.size() > 1 ? stack(parts) : parts[0]).to(device));
    }
    if (requests.size() == 1) return std::vector<TensorList>{one(inputs)};
    std::vector<TensorList> outputs(requests.size());
    for (const Tensor& stacked : several(inputs)) {
      const Tensor all = stacked.to(Device::cpu());
      for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].push_back(all[i]);
    }
    return outputs;
  };
  const auto can_join = [](const TensorList& a, const TensorList& b) {
    return !a.empty() && std::ranges::equal(a, b, {}, &Tensor::shape, &Tensor::shape);
  };
  return {can_join, run};
}

Json described(const TensorSpec& spec) {
  const auto extent = [](const Extent& each) {
    return each.name.empty() ? Json(each.size) : Json(each.name);
  };
  return {
      {"name", spec.name}, {"dtype", to_text(spec.dtype)}, {"shape", map_each(spec.shape, extent)}};
}

class GraphService {
 public:
  GraphService(const Graph& graph, Device device, std::size_t max_queue)
      : inputs_(graph.inputs()),
        outputs_(graph.outputs()),
        batcher_(batched_graph(graph, device), max_queue) {}

  std::string description() const {
    return json_text({{"kind", "graph"},
                      {"inputs", map_each(inputs_, described)},
                      {"outputs", map_each(outputs_, described)}});
  }

  Answer read(std::string_view body) {
    return std::bind_front(&GraphService::infer, this, read_inputs(parse_json(body)));
  }

 private:
  std::string infer(const std::vector<Array>& inputs, const Reserve& reserve) {
    const std::vector<Array> outputs =
        batcher_([&] { return map_each(inputs, &Array::to_tensor); }, reserve);
    JsonLine answer;
    for (std::size_t i = 0; i < outputs.size(); ++i)
      answer.add(outputs_[i].name, array_text(outputs[i]));
    return answer.text();
  }

  std::vector<Array> read_inputs(const Json& request) const {
    for (const auto& [name, value] : as_object(request, "the body")) {
      if (std::ranges::count(inputs_, name, &TensorSpec::name) > 0) continue;
      refuse("the graph has no input ", excerpt(name), "; it has ",
             json_text(map_each(inputs_, &TensorSpec::name)));
    }
    return map_each(inputs_, [&](const TensorSpec& spec) {
      return read_array(member(request, spec.name.c_str()), spec.name, spec.shape, spec.dtype);
    });
  }

  const std::vector<TensorSpec> inputs_;
  const std::vector<TensorSpec> outputs_;
  Batcher batcher_;
};

}  // namespace

Routes routes_for_graph(const std::filesystem::path& file, Device device, std::size_t max_queue) {
  const Graph graph = load_either(file, {.device = device});
  for (const VariableSlot& slot : data_of(graph).variables) {
    if (slot.after == kNoValue) continue;
    fail_file(file, "it updates its Variable ", excerpt(slot.name),
              ", so each request would change ",
              "the answers to later ones; serve a graph of inference, traced in eval mode");
  }
  const auto service = std::make_shared<GraphService>(graph, device, max_queue);
  return {{"/model", fixed_route(service->description())},
          {"/infer", {true, std::bind_front(&GraphService::read, service)}}};
}

}  // namespace reel::cli
