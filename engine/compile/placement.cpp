#include "bitspike/engine/compile/placement.hpp"

#include <algorithm>
#include <limits>

#include "bitspike/layers/design/default_generators.hpp"
#include "bitspike/layers/lowering/streaming.hpp"
#include "bitspike/layers/neurons/widths.hpp"
#include "bitspike/layers/weighted.hpp"

namespace bitspike::detail {
namespace {

using Node = Network::Node;

bool is_weighted(const Node& node) { return node.layer->role() == Role::weighted; }
bool is_neuron(const Node& node) { return node.layer->role() == Role::neuron; }

/// Also refuses the nodes that cannot stream.
void set_stages(const std::vector<Node>& nodes, std::vector<Placement>& placements) {
  for (const Node& node : nodes) {
    if (!node.layer->has_state()) continue;
    explained(text("layer '", node.name, "'"),
              [&] { require_streams(*node.layer, Stage::numbers); });
  }
  const auto last = std::find_if(nodes.rbegin(), nodes.rend(), is_weighted).base() - nodes.begin();
  for (Placement& placement : placements) {
    const Node& node = nodes[placement.node];
    const bool given_streams = std::ranges::any_of(node.sources, [&](int source) {
      return source != Network::input && placements[source].stage != Stage::numbers;
    });
    if (!given_streams && !is_weighted(node)) continue;
    placement.stage = placement.node < last ? Stage::streams : Stage::counts;
    explained(text("layer '", node.name, "'"), [&] {
      if (given_streams && node.sources.size() > 1)
        fail("it cannot stream, since edges meet in it");
      require_streams(*node.layer, placement.stage);
    });
    // A pool's counter-adder is built like that of the layer before it.
    if (!is_weighted(node)) placement.arithmetic = placements[node.sources[0]].arithmetic;
  }
}

using Completion = Stochastic (*)(const Stochastic&, const CyclePlace&);

void choose_generators(const Design& given, Completion complete,
                       std::vector<Placement>& placements) {
  i64 earlier = 0;
  std::optional<Stochastic> common;
  for (Placement& placement : placements) {
    if (placement.weight_shape.empty()) continue;
    const CyclePlace place{earlier++, placement.encodes};
    const auto* own = std::get_if<Stochastic>(&given.of(placement.name));
    if (own == nullptr) continue;
    Stochastic design = *own;
    const bool is_named = given.layers.contains(placement.name);
    if (placement.one_bit_a_step) {
      // Where a step takes one cycle, one sequence for all weights would correlate the layers.
      if (!is_named && !is_automatic(design.weights))
        design.weights = staggered(design.weights, place.earlier, with_generators(design).inputs);
      placement.arithmetic = complete(design, place);
    } else {
      if (!is_named && !common) common = complete(design, {});
      placement.arithmetic = is_named ? complete(design, {}) : common.value();
    }
  }
}

/// The rule for a dense or convolution layer's inputs.
Levels input_rule(const Placement& placement) {
  const auto* design = std::get_if<Stochastic>(&placement.arithmetic);
  return design != nullptr ? design->input_levels : Levels{};
}

/// In a design that streams, only the first layer rounds any numbers.
bool takes_levels(const Placement& placement) {
  const auto* design = std::get_if<Stochastic>(&placement.arithmetic);
  return design == nullptr || design->streaming || placement.weight_shape.empty() ||
         !rounds_own_inputs(*design);
}

bool needs_range(const Node& node, const Placement& placement) {
  const NeuronFormat* format = neuron_format(placement.arithmetic);
  if (format == nullptr) return false;
  if (is_neuron(node)) return node.layer->needs_range(*format);
  if (is_weighted(node)) return !placement.spikes && depends_on_data(input_rule(placement));
  return placement.stage == Stage::streams && adds_streams(*node.layer);
}

std::vector<Placement> outlined(const Network& network, const Design& design,
                                std::optional<i64> input_spikes) {
  const std::vector<Node> nodes = BuiltNodes(network, design, false).nodes;
  const auto spikes = spikes_into(network, input_spikes);
  const bool streams = streamed_cycles(network, design) > 0;
  const bool has_neurons = std::ranges::any_of(nodes, is_neuron);
  std::vector<Placement> placements(nodes.size());
  bool behind_weights = false;
  for (int at = 0; at < std::ssize(nodes); ++at) {
    Placement& placement = placements[at];
    placement.name = nodes[at].name;
    placement.node = at;
    placement.arithmetic = design.of(placement.name);
    placement.one_bit_a_step = streams || has_neurons;
    placement.spikes = spikes[at];
    placement.encodes = !placement.spikes && !(streams && behind_weights);
    if (const WeightedLayer* layer = nodes[at].layer->weighted()) {
      placement.weight_shape = layer->weights().shape();
      behind_weights = true;
    }
    for (const int source : nodes[at].delayed) placements[source].feeds_back = true;
  }
  choose_generators(design, with_generators, placements);
  if (streams) set_stages(nodes, placements);
  for (Placement& each : placements) each.needs_range = needs_range(nodes[each.node], each);
  return placements;
}

bool has_range(const Placement& placement, const Build& build) {
  return placement.needs_range ||
         (has_use_for_range(placement) && build.ranges.contains(placement.name));
}

/// Levels pass to the next layer that takes them only along a path that neither forks nor joins,
/// except in the neurons at its end.
void pass_levels_on(const BuiltNodes& built, std::vector<Placement>& placements) {
  for (std::size_t at = placements.size(); at-- > 0;) {
    const Node& node = built.nodes[at];
    const Placement& reader = placements[at];
    const bool last = has_own_design(*node.layer) || reader.inputs;
    if (node.layer->role() == Role::real || (node.sources.size() > 1 && !is_neuron(node))) continue;
    for (const int source : node.sources) {
      if (source == Network::input || built.readers[source] > 1) continue;
      if (takes_levels(reader))
        placements[source].next_inputs = last ? reader.inputs : reader.next_inputs;
      placements[source].rectified =
          !last && (reader.rectified || node.layer->effect() == Effect::rectifies);
    }
  }
}

void require_own_design(const Network& network, const std::string& name) {
  const Node& node = network.node(name);
  if (has_own_design(*node.layer)) return;
  fail("'", name, "' is a ", node.layer->kind(),
       " layer, which has no design of its own; name a dense, convolution or neuron layer");
}

void require_range(const Network& network, const std::vector<Placement>& placements,
                   const std::string& name, double range) {
  const Node& node = network.node(name);
  const Placement& placement = placements[&node - network.nodes().data()];
  if (!placement.needs_range) require_own_design(network, name);
  if (is_weighted(node) && placement.spikes && !takes_many_spikes(placement)) {
    fail("'", name, "' takes spikes, which it counts exactly, so it has no use for a range");
  }
  if (is_weighted(node) && !placement.spikes && !depends_on_data(input_rule(placement))) {
    fail("the design leaves the inputs of '", name, "' unscaled, so it has no use for a range");
  }
  if (is_neuron(node) && !node.layer->needs_range({})) {
    fail("the state of '", name, "' is scaled from its threshold, so it has no use for a range");
  }
  const NeuronFormat* format = neuron_format(placement.arithmetic);
  if (is_neuron(node) && format != nullptr && format->fraction_bits) {
    fail("state_fraction_bits scales the state of '", name, "', so it has no use for a range");
  }
  using Limits = std::numeric_limits<float>;
  if (!(range >= Limits::denorm_min() && range <= Limits::max())) {
    fail("the input range of '", name, "' must be a positive float32, not ", range);
  }
}

}  // namespace

bool takes_streams(const Network& network, const Design& design) {
  const Node& first = network.nodes()[0];
  const auto readers = std::ranges::count_if(network.nodes(), [](const Node& node) {
    return std::ranges::count(node.sources, Network::input) > 0;
  });
  const auto* own = std::get_if<Stochastic>(&design.of(first.name));
  return readers == 1 && is_weighted(first) && own != nullptr && !own->streaming &&
         !network.has_state();
}

const Stochastic& stream_reader(const Network& network, const Design& design) {
  const Node& first = network.nodes()[0];
  if (!takes_streams(network, design)) {
    fail(
        "the inputs are streams, which takes neurons, or else a stochastic dense or convolution "
        "layer that alone reads the input and does not stream; the first layer here is '",
        first.name, "'");
  }
  return std::get<Stochastic>(design.of(first.name));
}

i64 streamed_cycles(const Network& network, const Design& design) {
  const Node* first = nullptr;
  for (const Node& node : network.nodes()) {
    if (!is_weighted(node)) continue;
    if (first == nullptr) first = &node;
    if (streamed_cycles(design.of(node.name)) == streamed_cycles(design.of(first->name))) continue;
    fail("where one layer streams, all must, at one length; but '", first->name, "' is ",
         describe(design.of(first->name)), " and '", node.name, "' is ",
         describe(design.of(node.name)));
  }
  if (first != nullptr) return streamed_cycles(design.of(first->name));
  if (streamed_cycles(design.base) > 0) fail("streaming needs a dense or convolution layer");
  return 0;
}

std::vector<std::optional<Counts>> spikes_into(const Network& network,
                                               std::optional<i64> input_spikes) {
  const std::vector<Node>& nodes = network.nodes();
  std::map<int, std::optional<Counts>> out_of;
  if (input_spikes) out_of[Network::input] = Counts{*input_spikes};
  std::vector<std::optional<Counts>> into(nodes.size());
  for (int at = 0; at < std::ssize(nodes); ++at) {
    const Node& node = nodes[at];
    for (const int source : node.delayed) out_of[source] = nodes[source].layer->counts({}, {});
    std::optional<Counts>& sum = into[at] = out_of[node.sources[0]];
    for (std::size_t i = 1; sum && i < node.sources.size(); ++i) {
      const std::optional<Counts>& term = out_of[node.sources[i]];
      const bool adds = term && term->divisor == sum->divisor && sum->top < max_layer_elements;
      sum = adds ? std::optional(Counts{sum->top + term->top, sum->divisor}) : std::nullopt;
    }
    out_of[at] = node.layer->counts(sum, shape_of(network, node.sources[0]));
  }
  return into;
}

Build::Build(const Network& network, Design given, Ranges known, std::optional<i64> spikes)
    : design(std::move(given)), ranges(std::move(known)), input_spikes(spikes) {
  validate(design.base);
  for (const auto& own : design.layers) {
    explained("layers", [&] { require_own_design(network, own.first); });
    explained(text("layer '", own.first, "'"), [&] { validate(own.second); });
    if (is_neuron(network.node(own.first)) && streamed_cycles(own.second) > 0) {
      fail("layer '", own.first, "': neurons cannot stream");
    }
  }
  if (spikes) {
    require_between("input_spikes", *spikes, 1, most_spikes);
    if (std::ranges::none_of(network.nodes(), is_neuron)) {
      fail("input_spikes is for a network with neurons, and this one has none");
    }
  }
  outline = outlined(network, design, spikes);
  require_ranges(network, *this);
}

void require_ranges(const Network& network, const Build& build) {
  for (const auto& given : build.ranges) {
    explained("ranges", [&] { require_range(network, build.outline, given.first, given.second); });
  }
}

bool has_use_for_range(const Placement& placement) {
  return placement.needs_range || (takes_many_spikes(placement) && input_top(placement.arithmetic));
}

std::vector<std::string> layers_with_ranges(const Build& build) {
  std::vector<std::string> names;
  for (const Placement& placement : build.outline) {
    if (has_range(placement, build)) names.push_back(placement.name);
  }
  return names;
}

std::optional<LevelRange> input_levels(const Node& node, const Placement& placement,
                                       std::optional<float> range) {
  const std::optional<i32> top = input_top(placement.arithmetic);
  if (!top) return {};
  if (!is_weighted(node)) return range ? std::optional(LevelRange{*range, *top}) : std::nullopt;
  return LevelRange{scale_for(input_rule(placement), range.value_or(1)), *top};
}

std::vector<Placement> place(const BuiltNodes& built, const Build& build) {
  std::vector<Placement> placements = build.outline;
  choose_generators(build.design, with_unbiased_generators, placements);
  for (Placement& placement : placements) {
    const Node& node = built.nodes[placement.node];
    placement.shortcuts = build.shortcuts;
    if (node.sources[0] == Network::input) placement.input_rails = build.input_rails;
    std::optional<float> range;
    if (has_range(placement, build)) range = static_cast<float>(build.ranges.at(node.name));
    explained(text("layer '", node.name, "'"), [&] {
      if (is_neuron(node)) return node.layer->place(range, placement);
      if (is_weighted(node) && placement.spikes && input_top(placement.arithmetic))
        return place_spikes(range, placement);
      placement.inputs = input_levels(node, placement, range);
    });
  }
  pass_levels_on(built, placements);
  for (Placement& placement : placements) {
    if (placement.stage != Stage::streams || !placement.next_inputs) continue;
    placement.next_inputs->top = threshold_level(counter_adder_format(placement.arithmetic));
  }
  return placements;
}

}  // namespace bitspike::detail
