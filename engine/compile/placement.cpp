#include "bitspike/engine/compile/placement.hpp"

#include <algorithm>

#include "bitspike/engine/compile/chip_plan.hpp"
#include "bitspike/engine/compile/given_ranges.hpp"
#include "bitspike/engine/compile/own_levels.hpp"
#include "bitspike/engine/compile/stream_plan.hpp"
#include "bitspike/layers/design/default_generators.hpp"
#include "bitspike/layers/lowering/matmul.hpp"
#include "bitspike/layers/lowering/streaming.hpp"
#include "bitspike/layers/neurons/widths.hpp"
#include "bitspike/layers/weighted.hpp"

namespace bitspike::detail {
namespace {

using Node = Network::Node;

bool is_weighted(const Node& node) { return node.layer->role() == Role::weighted; }
bool is_neuron(const Node& node) { return node.layer->role() == Role::neuron; }

/// None if the nodes are no chain that can take a cycle in each step.
std::optional<std::vector<Stage>> stages_of(const std::vector<Node>& nodes) {
  const auto last = std::find_if(nodes.rbegin(), nodes.rend(), is_weighted).base() - nodes.begin();
  std::vector<Stage> stages(nodes.size(), Stage::numbers);
  for (int at = 0; at < std::ssize(nodes); ++at) {
    const Node& node = nodes[at];
    const bool given_streams = std::ranges::any_of(node.sources, [&](int source) {
      return source != Network::input && stages[source] != Stage::numbers;
    });
    if (!given_streams && !is_weighted(node)) continue;
    stages[at] = at < last ? Stage::streams : Stage::counts;
    if ((given_streams && node.sources.size() > 1) || !streams_by_steps(*node.layer, stages[at]))
      return {};
  }
  return stages;
}

void set_stages(const std::vector<Node>& nodes, std::vector<Placement>& placements) {
  const std::vector<Stage> stages = stages_of(nodes).value();
  for (Placement& placement : placements) {
    const Node& node = nodes[placement.node];
    placement.stage = stages[placement.node];
    // A pool's counter-adder is built like that of the layer before it.
    if (placement.stage != Stage::numbers && !is_weighted(node))
      placement.arithmetic = placements[node.sources[0]].arithmetic;
  }
}

void require_streaming_possible(const Network& network, const Design& design) {
  const std::vector<Node>& nodes = network.nodes();
  const auto streams = [&](const Node& node) {
    return is_weighted(node) && streamed_cycles(design.of(node.name)) > 0;
  };
  if (std::ranges::none_of(nodes, is_weighted) && streamed_cycles(design.base) > 0)
    fail("streaming needs a dense or convolution layer");
  const auto stateful =
      std::ranges::find_if(nodes, [](const Node& node) { return node.layer->has_state(); });
  if (stateful == nodes.end() || std::ranges::none_of(nodes, streams)) return;
  fail(
      "layer '", stateful->name, "': a ", stateful->layer->kind(),
      " layer cannot stream, since it counts steps and not cycles. Without streaming, a Stochastic "
      "design already gives a spiking network cycles_per_step bits in each step");
}

/// A direct link and a machine over counts have no multiplier that could tell filters apart.
bool needs_one_scale(const Stochastic& design, const Passing& passing) {
  const bool is_plain =
      passing.counted_by || (passing.sends && design.link.kind == Link::Kind::Direct);
  return is_plain && !design.weight_levels.scale &&
         !std::holds_alternative<GivenStreams>(design.weights);
}

using Completion = Stochastic (*)(const Stochastic&, const CyclePlace&);

void choose_generators(const Design& given, Completion complete,
                       std::vector<Placement>& placements) {
  i64 earlier = 0;
  std::optional<Stochastic> common;
  for (Placement& placement : placements) {
    const Passing& passing = placement.passing;
    if (placement.weight_shape.empty()) {
      if (const auto* own = std::get_if<Stochastic>(&given.of(placement.name));
          own != nullptr && placement.is_product)
        placement.arithmetic = complete(*own, {});
      if (passing.takes) placement.arithmetic = placements[passing.origin.value()].arithmetic;
      continue;
    }
    const CyclePlace place{earlier++, placement.encodes, passing.counted_by.has_value()};
    const auto* own = std::get_if<Stochastic>(&given.of(placement.name));
    if (own == nullptr) continue;
    Stochastic design = *own;
    if (needs_one_scale(design, passing)) design.weight_levels.scale = Levels::Scale::Tensor;
    const bool is_named = given.layers.contains(placement.name);
    if (placement.one_bit_a_step || (design.streaming && !passing.takes_regenerated)) {
      // Where all layers work in the same cycle, one sequence for all weights would correlate them.
      if (!is_named && !is_automatic(design.weights) && design.multiplier == Multiplier::Gate)
        design.weights = staggered(design.weights, place.earlier, with_generators(design).inputs);
      // Nor may a MUX choose as the one before it did, or as any weights do.
      constexpr i64 past_the_weights = 16;
      if (auto* mux = std::get_if<adders::Mux>(&design.adder); mux != nullptr && !is_named)
        mux->select = staggered(mux->select, past_the_weights + place.earlier,
                                with_generators(design).inputs);
      placement.arithmetic = complete(design, place);
    } else if (passing.sends || passing.takes) {
      placement.arithmetic = complete(design, {0, true, place.needs_noise});
    } else {
      if (!is_named && !common) common = complete(design, {});
      placement.arithmetic = is_named ? complete(design, {}) : common.value();
    }
  }
}

/// The rule for a dense or convolution layer's inputs.
const Levels& input_rule(const Placement& placement) {
  return input_levels_of(placement.arithmetic);
}

bool takes_levels(const Placement& placement) {
  return placement.stage != Stage::numbers || placement.weight_shape.empty() ||
         (!rounds_own_inputs(input_rule(placement)) && placement.channel_ranges.empty());
}

/// `is_asked` says whether streams are made to it.
bool needs_range(const Node& node, const Placement& placement, bool is_asked) {
  if (placement.passing.takes && !is_weighted(node)) {
    const auto& design = std::get<Stochastic>(placement.arithmetic);
    return is_asked &&
           (design.link.kind != Link::Kind::Direct || depends_on_data(design.input_levels));
  }
  if (keeps_all_levels(placement) || (placement.passing.takes && !is_asked)) return false;
  const NeuronFormat* format = neuron_format(placement.arithmetic);
  if (format == nullptr) return false;
  if (placement.is_product) return true;
  if (is_neuron(node)) return node.layer->needs_range(*format);
  if (is_weighted(node)) return !placement.spikes && depends_on_data(input_rule(placement));
  return placement.stage == Stage::streams && adds_streams(*node.layer);
}

std::vector<Placement> outlined(const Network& network, const Design& design,
                                std::optional<i64> input_spikes) {
  require_streaming_possible(network, design);
  const BuiltNodes built(network, design, false);
  const std::vector<Node>& nodes = built.nodes;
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
    placement.is_product = nodes[at].layer->role() == Role::product;
    if (placement.is_product) {
      explained(text("layer '", placement.name, "'"),
                [&] { require_product_design(placement.arithmetic, has_neurons); });
    }
    if (const WeightedLayer* layer = nodes[at].layer->weighted()) {
      placement.weight_shape = layer->weights().shape();
      behind_weights = true;
    }
    for (const int source : nodes[at].delayed) placements[source].feeds_back = true;
  }
  if (!streams && !network.has_state()) plan_streams(network, built, placements);
  for (Placement& each : placements) each.encodes = each.encodes && !each.passing.takes;
  choose_generators(design, with_generators, placements);
  if (streams) set_stages(nodes, placements);
  keep_own_levels(network, built, placements);
  const std::vector<bool> asked = asked_ranges(built, placements);
  for (Placement& each : placements) {
    each.needs_range = needs_range(nodes[each.node], each, asked[each.node]);
    each.welcomes_range = chip_of(each.arithmetic) != nullptr && has_open_state(nodes[each.node]);
  }
  return placements;
}

/// Where the design left that open, so that a trace says what was built.
void scale_inputs_by_channel(Arithmetic& arithmetic) {
  auto* fixed = std::get_if<Fixed>(&arithmetic);
  Levels& rule =
      fixed != nullptr ? fixed->input_levels : std::get<Stochastic>(arithmetic).input_levels;
  rule.scale = rule.scale.value_or(Levels::Scale::Channel);
}

bool has_range(const Placement& placement, const Build& build) {
  return placement.needs_range ||
         (has_use_for_range(placement) && build.ranges.contains(placement.name));
}

/// A quantiser is to round a sum, and not its terms; nor what a state holds under another design.
bool would_round_twice(const Layer& layer, const Placement& placement) {
  return placement.next_inputs && placement.next_inputs->origin == LevelRange::Origin::quantiser &&
         (layer.effect() == Effect::adds || layer.has_state());
}

/// Levels pass to the next layer that takes them only along a path that neither forks nor joins,
/// except in the neurons at its end.
void pass_levels_on(const BuiltNodes& built, std::vector<Placement>& placements) {
  for (std::size_t at = placements.size(); at-- > 0;) {
    const Node& node = built.nodes[at];
    const Placement& reader = placements[at];
    const bool last = has_own_design(*node.layer) || reader.inputs;
    if (reader.passing.takes) continue;
    const bool takes_reals = node.layer->role() == Role::real && !node.layer->rounds_to();
    if (takes_reals || (node.sources.size() > 1 && !is_neuron(node))) continue;
    if (!last && would_round_twice(*node.layer, reader)) continue;
    for (std::size_t edge = 0; edge < node.sources.size(); ++edge) {
      const int source = node.sources[edge];
      if (source == Network::input || built.readers[source] > 1 || placements[source].passing.sends)
        continue;
      if (takes_levels(reader))
        placements[source].next_inputs = last ? reader.inputs_by(edge) : reader.next_inputs;
      placements[source].rectified =
          !last && (reader.rectified || node.layer->effect() == Effect::rectifies);
    }
  }
}

}  // namespace

bool takes_streams(const Network& network, const Design& design) {
  const Node& first = network.nodes()[0];
  const auto readers = std::ranges::count_if(network.nodes(), [](const Node& node) {
    return std::ranges::count(node.sources, Network::input) > 0;
  });
  const auto* own = std::get_if<Stochastic>(&design.of(first.name));
  return readers == 1 && is_weighted(first) && own != nullptr && !network.has_state() &&
         streamed_cycles(network, design) == 0 && !has_channel_ranges(own->input_levels);
}

const Stochastic& stream_reader(const Network& network, const Design& design) {
  const Node& first = network.nodes()[0];
  if (!takes_streams(network, design)) {
    fail(
        "the inputs are streams, which takes neurons, or else a stochastic dense or convolution "
        "layer that alone reads the input, with one range, and is not the first of a plain chain "
        "that streams; the first layer here is '",
        first.name, "'");
  }
  return std::get<Stochastic>(design.of(first.name));
}

i64 streamed_cycles(const Network& network, const Design& design) {
  i64 length = 0;
  for (const Node& node : network.nodes()) {
    if (!is_weighted(node)) continue;
    const auto* own = std::get_if<Stochastic>(&design.of(node.name));
    if (own == nullptr || !own->streaming || (length > 0 && own->length != length)) return 0;
    if (!is_fused(with_generators(*own)) || !is_usual(own->link) || !own->blocks.empty()) return 0;
    length = own->length;
  }
  return stages_of(BuiltNodes(network, design, false).nodes) ? length : 0;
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
  const auto require_valid = [&](const Arithmetic& arithmetic) {
    validate(arithmetic);
    if (const auto* own = std::get_if<Stochastic>(&arithmetic)) require_block_keys(network, *own);
  };
  require_valid(design.base);
  for (const auto& own : design.layers) {
    explained("layers", [&] { require_own_design(network, own.first); });
    explained(text("layer '", own.first, "'"), [&] { require_valid(own.second); });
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
  choose_link(network, design);
  outline = outlined(network, design, spikes);
  require_ranges(network, *this);
}

void require_own_design(const Network& network, const std::string& name) {
  const Node& node = network.node(name);
  if (has_own_design(*node.layer)) return;
  fail("'", name, "' is a ", node.layer->kind(),
       " layer, which has no design of its own; name a dense, convolution, matmul or neuron layer",
       node.layer->is_activation() || node.layer->pooling(shape_of(network, node.sources[0]))
           ? ", or name this one in blocks"
           : "");
}

bool keeps_all_levels(const Placement& placement) {
  return placement.input_grid || (placement.operand_grids[0] && placement.operand_grids[1]);
}

bool has_open_state(const Node& node) {
  const NeuronModel* model = node.layer->neuron_model();
  return model != nullptr && (!model->firing.threshold || model->dynamics.current_decay);
}

bool takes_channel_ranges(const Placement& placement) {
  return placement.needs_range && !placement.weight_shape.empty() &&
         has_channel_ranges(input_rule(placement));
}

bool takes_variable_ranges(const Node& node) {
  return is_neuron(node) && node.layer->neuron_model() == nullptr;
}

bool has_use_for_range(const Placement& placement) {
  return placement.needs_range || placement.welcomes_range ||
         (takes_many_spikes(placement) && input_top(placement.arithmetic));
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
  // A word that is given stands for itself.
  if (std::holds_alternative<Fixed>(placement.arithmetic) && are_given(input_rule(placement)))
    return LevelRange{static_cast<float>(*top), *top};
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
    if (range && is_neuron(node) && build.channel_ranges.contains(node.name)) {
      for (const double own : build.channel_ranges.at(node.name))
        placement.variable_ranges.push_back(static_cast<float>(own));
    }
    explained(text("layer '", node.name, "'"), [&] {
      if (is_neuron(node)) return node.layer->place(range, placement);
      if (placement.is_product) {
        if (std::holds_alternative<Float>(placement.arithmetic)) return;
        const auto own = build.channel_ranges.find(node.name);
        return place_operands(own != build.channel_ranges.end()
                                  ? own->second
                                  : std::vector<double>(2, range.value_or(1)),
                              placement);
      }
      if (is_weighted(node) && placement.spikes && input_top(placement.arithmetic))
        return place_spikes(range, placement);
      placement.inputs = input_levels(node, placement, range);
      place_own_levels(*node.layer, placement);
      if (!build.channel_ranges.contains(node.name)) return;
      scale_inputs_by_channel(placement.arithmetic);
      for (const double own : build.channel_ranges.at(node.name))
        placement.channel_ranges.push_back(
            scale_for(input_rule(placement), static_cast<float>(own)));
    });
    if (placement.passing.takes && placement.needs_range)
      placement.asked_range = placement.inputs.value().range;
  }
  for (Placement& placement : placements) {
    Passing& own = placement.passing;
    for (StreamNeeds* needs : {&own.of_input, &own.of_edges, &own.of_output}) {
      if (needs->range_of >= 0) needs->range = placements[needs->range_of].asked_range.value_or(1);
      for (const int node : needs->covers)
        needs->range = std::max<double>(needs->range, placements[node].asked_range.value_or(1));
    }
  }
  place_on_chips(built, placements);
  pass_levels_on(built, placements);
  for (Placement& placement : placements) {
    if (placement.stage != Stage::streams || !placement.next_inputs) continue;
    placement.next_inputs->top =
        threshold_level(counter_adder_format(std::get<Stochastic>(placement.arithmetic)));
  }
  return placements;
}

}  // namespace bitspike::detail
