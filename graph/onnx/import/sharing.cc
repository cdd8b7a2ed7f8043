#include "reel/graph/onnx/import/sharing.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <list>
#include <utility>

#include <absl/container/flat_hash_set.h>

#include "reel/core/base/fail.h"
#include "reel/core/ops.h"
#include "reel/graph/names.h"
#include "reel/graph/onnx/import/uses.h"

namespace reel::internal::onnx {
namespace {

// Each reader of a merged weight gets its own copy of the nodes that lead to it, up to so many.
constexpr int kLongestPreparation = 8;

bool is_undecided(const Initializer& initializer) {
  const Tensor& value = initializer.value;
  return !initializer.trainable && is_floating(value.dtype()) && value.rank() > 0 &&
         value.size() > 0;
}

// A single element is always uniform, so it must also be round, as 0, 1 and PReLU's 0.25 are.
bool is_fresh(const Tensor& value) {
  return value.size() == 1 ? std::fmod(read_number(value), 0.25) == 0 : is_uniform(value);
}

// Whether each of its readers had a tensor of its own. Weights that are equal after random
// initialisation or training are taken to be one.
bool is_merged(const Initializer& initializer, const Uses& uses) {
  if (!is_undecided(initializer) || (uses.as_table && uses.as_factor)) return false;
  return (uses.as_statistic && uses.as_weight) || is_fresh(initializer.value);
}

// PyTorch's older exporter keeps the name of a merged weight, as the output of an Identity.
void separate_aliases(Model& model) {
  UseMap uses = find_uses(model);
  struct Original {
    Tensor value;
    bool is_merged;
  };
  absl::flat_hash_map<std::string, Original> originals;
  for (const Initializer& each : model.initializers) {
    if (is_undecided(each) && uses[each.name].readers > 1)
      originals[each.name] = {each.value, is_merged(each, uses[each.name])};
  }
  const auto becomes_initializer = [&](const ModelNode& node) {
    if (node.type != "Identity" || node.inputs.size() != 1 || node.outputs.size() != 1 ||
        node.outputs[0].empty() || !node.attributes.empty())
      return false;
    const auto original = originals.find(node.inputs[0]);
    Uses& used = uses[node.inputs[0]];
    if (original == originals.end() || used.readers < 2) return false;
    if (!original->second.is_merged && (used.as_table || !is_parameter_name(node.outputs[0])))
      return false;
    --used.readers;
    model.initializers.push_back({node.outputs[0], original->second.value});
    return true;
  };
  for (ModelNode& node : std::exchange(model.nodes, {})) {
    if (!becomes_initializer(node)) model.nodes.push_back(std::move(node));
  }
}

bool only_prepares(const ModelNode& node) {
  return !node.inputs.empty() && node.outputs.size() == 1 &&
         is_one_of(node, {"Cast", "CastLike", "Expand", "Flatten", "Identity", "Reshape", "Squeeze",
                          "Transpose", "Unsqueeze"});
}

UniqueNames names_in(const Model& model) {
  UniqueNames names;
  for (const Declaration& input : model.inputs) names.claim(input.name);
  for (const Initializer& initializer : model.initializers) names.claim(initializer.name);
  for_each_node(model, [&](const ModelNode& node) {
    for (const std::string& output : node.outputs) names.claim(output);
  });
  return names;
}

// Gives each reader of a merged weight a copy of its own.
class Separator {
 public:
  explicit Separator(Model& model) : model_(model), names_(names_in(model)) {
    UseMap uses = find_uses(model);
    for (const Initializer& each : model.initializers) {
      if (is_merged(each, uses[each.name])) merged_[each.name];
    }
    std::ranges::move(std::exchange(model.nodes, {}), std::back_inserter(nodes_));
    for (const ModelNode& node : nodes_) {
      const auto source = only_prepares(node) ? merged_.find(node.inputs[0]) : merged_.end();
      if (source != merged_.end() && source->second.steps < kLongestPreparation)
        merged_.emplace(node.outputs[0], Merged{&node, source->second.steps + 1});
    }
  }

  void separate() && {
    for (auto node = nodes_.end(); node != nodes_.begin();) {
      --node;
      for (std::string* reader : later_readers(*node)) {
        ModelNode& copy = *nodes_.insert(std::next(node), *node);
        *reader = copy.outputs[0] = names_.claim(*reader);
        note_inputs(copy);
      }
      note_inputs(*node);
    }
    for (std::size_t i = 0, count = model_.initializers.size(); i < count; ++i) {
      for (std::string* reader : later_readers(model_.initializers[i].name, nullptr)) {
        // The exporter's note was true of only one of the merged tensors.
        Origin& origin = model_.initializers[i].origin;
        if (origin == Origin::kParameter) origin = Origin::kUnknown;
        Initializer copy = model_.initializers[i];
        *reader = copy.name = names_.claim(*reader);
        model_.initializers.push_back(std::move(copy));
      }
    }
    std::ranges::move(nodes_, std::back_inserter(model_.nodes));
  }

 private:
  using Origin = Initializer::Origin;

  // A merged initializer, or what `steps` nodes have made of it.
  struct Merged {
    const ModelNode* maker = nullptr;
    int steps = 0;
    std::deque<std::string*> readers;  // The last is the first node to use it as a weight.
  };

  void note_inputs(ModelNode& node) {
    for (std::size_t i = node.inputs.size(); i-- > 0;) {
      const auto found = merged_.find(node.inputs[i]);
      if (found == merged_.end()) continue;
      std::deque<std::string*>& readers = found->second.readers;
      readers.insert(may_be_weight(node, i) ? readers.end() : readers.begin(), &node.inputs[i]);
    }
  }

  // All the readers of a merged value but the one that keeps it.
  std::vector<std::string*> later_readers(const std::string& name, const ModelNode* maker) {
    const auto found = merged_.find(name);
    if (found == merged_.end() || found->second.maker != maker) return {};
    const std::deque<std::string*> readers = std::exchange(found->second.readers, {});
    if (readers.empty()) return {};
    return {readers.rbegin() + 1, readers.rend()};
  }

  std::vector<std::string*> later_readers(const ModelNode& node) {
    return only_prepares(node) ? later_readers(node.outputs[0], &node)
                               : std::vector<std::string*>();
  }

  Model& model_;
  UniqueNames names_;
  std::list<ModelNode> nodes_;  // A list, so that the readers' addresses hold.
  absl::flat_hash_map<std::string, Merged> merged_;
};

// PyTorch's exporters store a transposed weight under a name of their own making.
void tie_heads(Model& model) {
  UseMap uses = find_uses(model);
  // For each shape the last such weight, since a head ends its model.
  absl::flat_hash_map<std::string, const Initializer*> heads;
  for (const Initializer& each : model.initializers) {
    if (is_undecided(each) && uses[each.name].as_factor && !uses[each.name].as_table &&
        (each.name.starts_with("onnx::") || each.name.starts_with("val_")))
      heads[to_text(each.value.dtype(), each.value.shape())] = &each;
  }
  std::vector<ModelNode> transposes;
  absl::flat_hash_set<std::string> tied;
  for (const Initializer& table : model.initializers) {
    if (!is_undecided(table) || !uses[table.name].as_table) continue;
    const Tensor turned = transpose(table.value);
    const auto head = heads.find(to_text(turned.dtype(), turned.shape()));
    if (head == heads.end() || is_fresh(table.value) ||
        !all(head->second->value == turned).item<bool>())
      continue;
    transposes.push_back({"", "Transpose", {table.name}, {head->second->name}});
    tied.insert(head->second->name);
    heads.erase(head);
  }
  const auto is_tied = [&](const auto& value) { return tied.contains(value.name); };
  std::erase_if(model.initializers, is_tied);
  std::erase_if(model.inputs, is_tied);
  model.nodes.insert(model.nodes.begin(), transposes.begin(), transposes.end());
}

}  // namespace

bool is_uniform(const Tensor& value) { return (max(value) == min(value)).item<bool>(); }

void restore_sharing(Model& model) {
  separate_aliases(model);
  Separator(model).separate();
  tie_heads(model);
}

}  // namespace reel::internal::onnx
