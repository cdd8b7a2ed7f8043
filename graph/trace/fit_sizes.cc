#include "reel/graph/trace/fit_sizes.h"

#include <algorithm>

#include "reel/core/base/map_each.h"
#include "reel/core/ir/sized_call.h"
#include "reel/graph/dimensions.h"
#include "reel/graph/trace/size_pool.h"

namespace reel::internal {
namespace {

// The same Function, or the same body, in each probe.
using Versions = std::vector<const Function*>;

bool varies(const Samples& samples) {
  return std::ranges::count(samples, samples[0]) < std::ssize(samples);
}

// The samples of each integer of a shape or of some attributes, which `of(version)` copies.
std::vector<Samples> samples_in(const Versions& versions, const auto& of) {
  std::vector<Samples> all;
  for (const Function* version : versions) {
    auto copy = of(*version);
    const Integers integers = integers_of(copy);
    all.resize(integers.size());
    for (std::size_t i = 0; i < integers.size(); ++i) all[i].push_back(*integers[i]);
  }
  return all;
}

class SizeFitter {
 public:
  explicit SizeFitter(const std::vector<Probe>& probes)
      : probes_(probes), pool_(map_each(probes, &Probe::sizes)) {}

  // `outer` holds the extents of the operands, if this is a body.
  Function fit(const Versions& versions, const std::vector<Size>& outer) {
    Function fitted = *versions[0];
    for (const Port& input : fitted.inputs)
      fit_value(versions, fitted, input.value, outer, "an input");
    for (std::size_t index = 0; index < fitted.nodes.size(); ++index)
      fit_node(versions, fitted, index);
    return fitted;
  }

  const std::vector<Size>& guesses() const { return pool_.guesses(); }

 private:
  class NodeSizes final : public SizedCall {
   public:
    NodeSizes(SizeFitter& fitter, const Function& owner, const Node& node,
              const std::vector<Samples>& integers, const std::vector<Size>& extents)
        : fitter_(fitter), owner_(owner), node_(node), integers_(integers), extents_(extents) {}

    const Attributes& attributes() const override { return node_.attributes; }
    std::size_t input_count() const override { return node_.inputs.size(); }

    Size extent(std::size_t input, std::int64_t axis) const override {
      const Value& value = owner_.values[node_.inputs[input]];
      if (axis < 0) axis += std::ssize(value.type.shape);
      return size_of(value.sizes, static_cast<int>(axis), value.type.shape[axis]);
    }

    Size integer(std::size_t attribute, std::int64_t entry) const override {
      Attributes earlier(node_.attributes.begin(),
                         node_.attributes.begin() + attribute + (entry < 0 ? 1 : 0));
      const Samples& samples = integers_[integers_of(earlier).size() + entry];
      return varies(samples) ? fitter_.explain(samples, extents_, node_.op->name) : samples[0];
    }

   private:
    SizeFitter& fitter_;
    const Function& owner_;
    const Node& node_;
    const std::vector<Samples>& integers_;
    const std::vector<Size>& extents_;
  };

  Size explain(const Samples& samples, const std::vector<Size>& likely, std::string_view place) {
    if (std::optional<Size> size = pool_.explain(samples, likely)) return *std::move(size);
    const std::size_t other =
        std::ranges::find_if(samples, [&](std::int64_t x) { return x != samples[0]; }) -
        samples.begin();
    fail(ErrorKind::kTrace, "trace: an integer of `", place,
         "` follows no formula that a graph can hold: it is ", samples[0], " with ",
         sizes_text(probes_[0].sizes), ", and ", samples[other], " with ",
         sizes_text(probes_[other].sizes), ", which are sizes that trace tries");
  }

  std::vector<SizeUse> uses_for(const std::vector<Samples>& integers,
                                const std::vector<Size>& likely, std::string_view place) {
    std::vector<SizeUse> uses;
    for (int i = 0; i < std::ssize(integers); ++i) {
      if (varies(integers[i])) uses.push_back({i, explain(integers[i], likely, place)});
    }
    return uses;
  }

  void fit_value(const Versions& versions, Function& fitted, ValueId id,
                 const std::vector<Size>& likely, std::string_view place) {
    Value& value = fitted.values[id];
    value.sizes = uses_for(samples_in(versions, [&](const Function& f) { return f.shape(id); }),
                           likely, place);
    pool_.add_shape(map_each(value.sizes, &SizeUse::size));
  }

  void fit_node(const Versions& versions, Function& fitted, std::size_t index) {
    Node& node = fitted.nodes[index];
    const std::vector<Samples> integers =
        samples_in(versions, [&](const Function& f) { return f.nodes[index].attributes; });
    std::vector<Size> extents;
    for (const ValueId input : node.inputs) {
      for (const SizeUse& use : fitted.values[input].sizes) {
        if (std::ranges::count(extents, use.size.text(), &Size::text) == 0)
          extents.push_back(use.size);
      }
    }

    std::vector<Size> likely;
    if (node.op->sizes != nullptr && (!extents.empty() || std::ranges::any_of(integers, varies)))
      likely = node.op->sizes(NodeSizes(*this, fitted, node, integers, extents));
    likely.insert(likely.end(), extents.begin(), extents.end());
    node.sizes = uses_for(integers, likely, node.op->name);
    for (const SizeUse& use : node.sizes) likely.push_back(use.size);

    for (std::size_t i = 0; i < node.attributes.size(); ++i) {
      if (!std::holds_alternative<Body>(node.attributes[i])) continue;
      const auto bodies = map_each(
          versions, [&](const Function* f) { return &f->nodes[index].attributes.body(i); });
      node.attributes[i] = as_body(fit(bodies, likely));
    }
    for (const ValueId result : node.results)
      fit_value(versions, fitted, result, likely, node.op->name);
  }

  const std::vector<Probe>& probes_;
  SizePool pool_;
};

}  // namespace

FittedSizes fit_sizes(const std::vector<Probe>& probes) {
  SizeFitter fitter(probes);
  Function graph = fitter.fit(map_each(probes, &Probe::graph), {});
  return {std::move(graph), fitter.guesses()};
}

}  // namespace reel::internal
