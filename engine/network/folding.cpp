#include "bitspike/engine/network/folding.hpp"

#include <algorithm>

#include "bitspike/core/host_memory.hpp"
#include "bitspike/core/threads.hpp"
#include "bitspike/layers/lowering/lowering.hpp"
#include "bitspike/layers/weighted.hpp"

namespace bitspike::detail {
namespace {

/// What is left of a layer that has been folded into the one before.
class Folded final : public Layer {
 public:
  explicit Folded(std::string kind) : kind_(std::move(kind)) {}

  std::string kind() const override { return kind_; }
  Effect effect() const override { return Effect::moves; }
  Value lower(Lowering& /*lowering*/, const Value& input) const override { return input; }

 private:
  std::string kind_;
};

AnyLayer folded(const WeightedLayer& layer, const Affine& affine) {
  const Tensor<float>& weights = layer.weights();
  const i64 filters = layer.bias().size(), fan_in = weights.size() / filters;
  const Buffer scaled = allocate_host(4 * weights.size());
  std::vector<float> bias(filters);
  parallel_ranges(filters, 1e-9 * static_cast<double>(fan_in), [&](Range some) {
    for (i64 filter = some.first; filter < some.end(); ++filter) {
      const double factor = affine.factor[filter];
      std::ranges::transform(weights.rows(filter, 1), elements<float>(scaled) + filter * fan_in,
                             [=](float weight) { return static_cast<float>(weight * factor); });
      bias[filter] = static_cast<float>(layer.bias()[filter] * factor + affine.offset[filter]);
    }
  });
  return layer.sharing(Tensor<float>::sharing(weights.shape(), scaled.handle), {{filters}, bias});
}

}  // namespace

std::vector<int> count_readers(const Network& network) {
  const auto& nodes = network.nodes();
  std::vector<int> readers(nodes.size());
  ++readers[&network.output() - nodes.data()];
  for (const auto& node : nodes) {
    for (const int source : node.sources) {
      if (source != Network::input) ++readers[source];
    }
  }
  return readers;
}

std::optional<Affine> sole_norm(const Network::Node& node, const std::vector<int>& readers) {
  const int source = node.sources[0];
  if (node.sources.size() > 1 || source == Network::input || readers[source] > 1) return {};
  return node.layer->affine();
}

BuiltNodes::BuiltNodes(const Network& network, const Design& design, bool with_weights)
    : nodes(network.nodes()),
      folds(nodes.size()),
      folded_into(nodes.size()),
      readers(count_readers(network)) {
  for (std::size_t at = 0; at < nodes.size(); ++at) {
    const auto norm = sole_norm(nodes[at], readers);
    const int source = nodes[at].sources[0];
    if (!norm) continue;
    const auto* weighted = nodes[source].layer->weighted();
    if (weighted == nullptr) continue;

    const Arithmetic& arithmetic = design.of(nodes[source].name);
    const bool keeps_levels = weighted->weight_grid() && keeps_own_weights(arithmetic);
    if (const auto* own = std::get_if<Stochastic>(&arithmetic);
        keeps_levels && own != nullptr && own->fold_batch_norm == true) {
      fail("layer '", nodes[source].name,
           "': a batch norm cannot be folded into weights that keep their own levels");
    }
    if (!folds[source].emplace(folds_batch_norm(arithmetic) && !keeps_levels)) continue;
    folded_into[at] = nodes[source].name;
    nodes[at].layer = Folded(nodes[at].layer->kind());
    if (!with_weights) continue;
    Heartbeat::checkpoint();
    nodes[source].layer =
        explained(text("layer '", nodes[source].name, "' with '", nodes[at].name, "' folded in"),
                  [&] { return folded(*weighted, *norm); });
  }
}

}  // namespace bitspike::detail
