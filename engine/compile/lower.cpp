#include "bitspike/engine/compile/lower.hpp"

#include <algorithm>
#include <numeric>

#include "bitspike/core/steps/broadcast.hpp"
#include "bitspike/engine/compile/chip_delivery.hpp"
#include "bitspike/engine/compile/open_steps.hpp"
#include "bitspike/engine/compile/saturation.hpp"
#include "bitspike/layers/lowering/moves.hpp"
#include "bitspike/layers/lowering/stream_layers.hpp"
#include "bitspike/layers/lowering/streaming.hpp"
#include "bitspike/layers/weighted.hpp"

namespace bitspike::detail {
namespace {

using Node = Network::Node;

/// For the edges into integer neurons, each of which is rounded on its own.
Value as_levels(Lowering& lowering, const Value& edge, std::size_t index) {
  if (edge.unit) return edge;
  const double unit = lowering.placement().inputs_by(index).value().unit();
  const Quantise step{element_count(edge.shape),
                      static_cast<float>(1 / unit),
                      {-(1 << 30), 1 << 30, lowering.watch()}};
  return {lowering.emit(step, {edge.id}), edge.shape, unit};
}

Value sum_of(Lowering& lowering, const std::vector<Value>& edges) {
  Value sum = edges[0];
  for (std::size_t i = 1; i < edges.size(); ++i) sum = added(lowering, sum, edges[i]);
  return sum;
}

/// The edges into a join, which lie one after another in the input.
std::vector<Value> split_edges(const Network& network, const Node& node, Program& program,
                               Lowering& lowering) {
  for (const int source : node.sources)
    program.input_elements += element_count(shape_of(network, source));
  std::vector<Value> edges;
  i32 first = 0;
  for (const int source : node.sources) {
    const Shape& shape = shape_of(network, source);
    std::vector<i32> places(element_count(shape));
    std::iota(places.begin(), places.end(), first);
    first += static_cast<i32>(places.size());
    const Gather step{{0, program.input_elements}, {{std::ssize(places)}, places}};
    const Value edge{
        .id = lowering.emit(step, {0}), .shape = shape, .layout = AxisOrder::row_major};
    edges.push_back(lowering.in_layout(edge, node.layer->layout(shape)));
  }
  return edges;
}

// An open range is lowered as 1. The inputs are multiplied by the levels in one unit, which rounds
// as `rounded_level` does, and the step that makes the levels is left with a factor of 1.

int times_open_factor(Lowering& lowering, const Value& input) {
  Elementwise step = make_elementwise(Operator::multiply, {element_count(input.shape)}, {1});
  step.operands[1].constant = resident_tensor<float>({1});
  return lowering.emit(step, {input.id});
}

void open_range(Program& program) {
  const auto first = std::ranges::find_if(program.instructions, [](const Instruction& each) {
    return std::holds_alternative<Quantise>(each.step);
  });
  program.layers[0].weights.value().making.input_top =
      static_cast<i32>(std::exchange(std::get<Quantise>(first->step).scale.value(), 1));
}

void warn_of_misfits(Lowering& lowering) {
  const Placement& placement = lowering.placement();
  std::string all;
  for (const std::string& misfit : placement.misfits) all += (all.empty() ? "" : "; ") + misfit;
  if (!all.empty()) lowering.warn(text("on ", chip_of(placement.arithmetic)->name, ", ", all));
}

class Lowerer {
 public:
  Lowerer(const Network& network, const Build& build)
      : network_(network), build_(build), built_(network, build.design) {
    program_.input_elements = element_count(network.input_shape());
    program_.cycles = streamed_cycles(network, build.design);
    program_.has_steps = network.has_state();
    program_.input_spikes = build.input_spikes;
    program_.input_rails = build.input_rails;
    if (build.input_rails > 0) {
      program_.input_elements *=
          2 * build.input_rails * words_for(stream_reader(network, build.design).length);
    }
    outputs_[Network::input] = {.shape = network.input_shape(), .layout = AxisOrder::row_major};
  }

  Program lower() && {
    for (const Placement& placement : place(built_, build_)) {
      const Node& node = built_.nodes[placement.node];
      program_.layers.push_back(before_lowering(node, placement));
      Lowering lowering(program_, placement);
      warn_of_misfits(lowering);
      outputs_[placement.node] =
          explained(text("layer '", node.name, "'"), [&] { return lower_node(lowering, node); });
      offer_output(lowering, node);
      saturation_[placement.node] =
          Saturation::of_output(*node.layer, lowering.resolved(), saturation_[node.sources[0]]);
    }
    for (const auto& [carried, neurons] : carried_spikes_) {
      close_loop(carried, outputs_[neurons].id, "output");
      program_.layers[neurons].parts.push_back({StepBefore{}, {outputs_[neurons].id}, carried});
    }
    for (const auto& [carried, neurons] : carried_currents_)
      close_loop(carried, outputs_[neurons].id, "current");
    for (const PlasticLayer& layer : plastic_) lower_learning(layer);
    lower_resident_output();
    return std::move(program_);
  }

 private:
  struct PlasticLayer {
    int node, inputs, weights;
  };

  int carry() {
    program_.instructions.push_back({{}, {}});
    return static_cast<int>(program_.instructions.size());
  }

  /// The carried value becomes that array of the state, as the step before left it.
  void close_loop(int carried, int state, const std::string& array) {
    const auto site = std::ranges::find_if(program_.state_sites, [&](const StateSite& each) {
      return each.value == state && each.name == array;
    });
    program_.instructions[carried - 1] = {{}, {state}, state, site->slot};
  }

  std::vector<Value> edges_into(Lowering& lowering, const Node& node) {
    std::vector<Value> edges;
    for (const int source : node.sources) {
      const AxisOrder layout = node.layer->layout(shape_of(network_, source));
      if (node.delayed.contains(source)) {
        const Value spikes{carry(), shape_of(network_, source)};
        carried_spikes_[spikes.id] = source;
        edges.push_back(lowering.in_layout(spikes, layout));
      } else {
        const bool counts = outputs_.at(source).streams && !lowering.placement().passing.takes;
        const auto [held, is_new] = laid_out_.try_emplace({source, layout, counts});
        if (is_new)
          held->second = laid_out(
              lowering, counts ? counted(lowering, outputs_.at(source)) : outputs_.at(source),
              layout);
        edges.push_back(held->second);
      }
    }
    return edges;
  }

  /// The inputs of integer neurons: one for each edge of a join, or else their sum.
  std::vector<Value> levels_of_edges(Lowering& lowering, const Node& node,
                                     std::vector<Value> edges) {
    std::vector<Saturation> each;
    for (std::size_t i = 0; i < edges.size(); ++i) {
      const bool is_real = !edges[i].unit;
      edges[i] = as_levels(lowering, edges[i], i);
      each.push_back(is_real ? Saturation::of_rounded(edges[i]) : saturation_.at(node.sources[i]));
    }
    const std::size_t inputs = joining(*node.layer) != nullptr ? edges.size() : 1;
    for (std::size_t i = inputs; i < edges.size(); ++i) {
      edges[0] = added(lowering, edges[0], edges[i]);
      each[0].add(each[i], edges[0]);
    }
    for (std::size_t i = 0; i < inputs; ++i) each[i].watch(lowering);
    edges.resize(inputs);
    return edges;
  }

  static Value lower_given_streams(Lowering& lowering, const Node& node,
                                   const std::vector<Value>& edges) {
    const Placement& placement = lowering.placement();
    if (node.layer->role() != Role::weighted) {
      if (placement.asked_range) lowering.resolve_inputs();
      return lower_on_streams(lowering, *node.layer, edges);
    }
    Value input = edges[0];
    // Streams that also serve other readers can be too coarse for this one.
    if (placement.asked_range && *placement.asked_range < input.unit)
      input = recoded(lowering, input,
                      {-1, *placement.asked_range, placement.passing.of_input.bipolar,
                       input.non_negative || placement.passing.of_input.rectified});
    lowering.resolved().input = input;
    if (placement.asked_range && *placement.asked_range != input.unit)
      lowering.resolved().asked_range = placement.asked_range;
    return node.layer->lower(lowering, input);
  }

  Value lower_on_chip(Lowering& lowering, const Node& neurons, Value input) {
    const ChipDelivery delivery(lowering, program_);
    if (delivery.is_in_order()) {
      const int current = carry();
      carried_currents_[current] = lowering.placement().node;
      input = delivery.in_order(input, current);
    }
    Value output = neurons.layer->lower(lowering, input);
    delivery.watch();
    return output;
  }

  Value lower_node(Lowering& lowering, const Node& node) {
    const Placement& placement = lowering.placement();
    std::vector<Value> edges = edges_into(lowering, node);
    if (placement.passing.takes) return lower_given_streams(lowering, node, edges);
    if (placement.passing.is_absorbed) return edges[0];
    const bool neurons = node.layer->role() == Role::neuron;
    const JoinLayer* join = joining(*node.layer);
    // Streams that add need room for each edge, and not only for the sum.
    for (std::size_t i = 0; !has_own_design(*node.layer) && edges.size() > 1 && i < edges.size();
         ++i)
      lowering.offer_for_range(edges[i]);
    if (neurons && placement.inputs) edges = levels_of_edges(lowering, node, edges);
    if (join != nullptr) {
      const Value joined = join->join(lowering, edges);
      if (!has_own_design(*node.layer)) lowering.offer_for_range(joined);
      return joined;
    }
    const Value input = lowering.resolved().input = sum_of(lowering, edges);
    if (placement.fitted_neurons) return lower_on_chip(lowering, node, input);
    if (!neurons) lowering.offer_for_range(input);
    if (placement.stage == Stage::streams) return lower_streaming(lowering, *node.layer, input);
    if (!build_.plastic.contains(node.name)) return node.layer->lower(lowering, input);

    plastic_.push_back({placement.node, input.id, carry()});
    const PlasticDense step{input.shape[0], node.output_shape[0], node.layer->weighted()->bias()};
    return {lowering.emit(step, {input.id, plastic_.back().weights}), node.output_shape};
  }

  ResolvedLayer before_lowering(const Node& node, const Placement& placement) const {
    ResolvedLayer layer{node.name, shape_of(network_, node.sources[0]), placement.weight_shape};
    if (has_own_design(*node.layer)) layer.arithmetic = placement.arithmetic;
    layer.voltage_range = placement.voltage_range;
    layer.passes_streams = placement.stage == Stage::streams || placement.passing.sends;
    layer.block = placement.passing.block;
    layer.is_absorbed = placement.passing.is_absorbed;
    if (layer.is_absorbed && reads_counts(layer.block.value())) layer.block.reset();
    layer.folds_batch_norm = built_.folds[placement.node];
    layer.folded_into = built_.folded_into[placement.node];
    return layer;
  }

  void offer_streams(Lowering& lowering, const Node& node, const Value& output) {
    if (node.name == network_.output().name)
      program_.output = lowering.probe("output", counted(lowering, output));
    const i64 length = output.streams.value().length;
    if (element_count(output.shape) * length > max_layer_elements)
      return lowering.offer_prefixes({"its bits are too many"});
    const Probe probe = lowering.probe("output", output);
    lowering.offer(probe);
    const Stochastic& design = stream_design(lowering);
    // What keeps the prefixes of its counts from meaning anything does so for its streams.
    lowering.offer_prefixes({.why_not = program_.prefixes.value().why_not,
                             .probe = probe,
                             .cycles_first = true,
                             .units = {output.unit.value() / static_cast<double>(length)},
                             .length = length,
                             .streams = design.streaming});
  }

  void offer_output(Lowering& lowering, const Node& node) {
    const Value& output = lowering.resolved().output = outputs_[lowering.placement().node];
    if (output.streams) return offer_streams(lowering, node, output);
    Probe probe = lowering.probe("output", output);
    if (node.name == network_.output().name) program_.output = probe;
    const auto spikes = fired(*node.layer);
    if (spikes && spikes->binary()) {
      const i64 neurons = element_count(output.shape);
      probe = {node.name,
               "spikes",
               lowering.emit(PackSpikes{neurons}, {probe.value}),
               Element::word,
               {words_for(neurons)},
               {"neuron_word"},
               {},
               output.shape,
               Word::up_to(1, false)};
    }
    lowering.offer(probe);
  }

  void lower_learning(const PlasticLayer& layer) {
    const Node& dense = built_.nodes[layer.node];
    const auto neurons = std::ranges::find_if(built_.nodes, [&](const Node& node) {
      return std::ranges::count(node.sources, layer.node) > 0;
    });
    const StdpUpdate step{shape_of(network_, dense.sources[0])[0], dense.output_shape[0],
                          build_.plastic.at(dense.name)};
    const auto array = [](const char* name, const Shape& shape, int slot) {
      return StateArray{name, shape, Number::real, false, slot};
    };
    const int state =
        Lowering(program_, {dense.name})
            .emit_with_state(
                step, {layer.inputs, outputs_[static_cast<int>(neurons - built_.nodes.begin())].id},
                {array("weights", {step.inputs, step.outputs}, StdpUpdate::weights),
                 array("pre_trace", {step.inputs}, StdpUpdate::pre_trace),
                 array("post_trace", {step.outputs}, StdpUpdate::post_trace)});
    close_loop(layer.weights, state, "weights");
  }

  /// A step that only moves bits can pass on any NaN of the input.
  void lower_resident_output() {
    Probe& output = program_.resident_output = program_.output;
    const auto moves = []<class Kind>(const Kind& /*step*/) {
      return std::is_same_v<Kind, Transpose> || std::is_same_v<Kind, Gather> ||
             std::is_same_v<Kind, Delay>;
    };
    if (output.value > 0 && !std::visit(moves, program_.instructions[output.value - 1].step))
      return;
    Elementwise step = make_elementwise(Operator::multiply, output.shape, {1});
    step.operands[1].constant = Tensor<float>({1}, {1});
    output.value = Lowering(program_, {}).emit(step, {output.value});
  }

  const Network& network_;
  const Build& build_;
  BuiltNodes built_;
  Program program_;
  std::map<int, Value> outputs_;
  std::map<int, Saturation> saturation_;
  /// Which readers of a node share, by the node, the layout, and whether its streams are counted.
  std::map<std::tuple<int, AxisOrder, bool>, Value> laid_out_;
  /// From the value to the node of its neurons.
  std::map<int, int> carried_spikes_, carried_currents_;
  std::vector<PlasticLayer> plastic_;
};

}  // namespace

Program lower(const Network& network, const Build& build) {
  return Lowerer(network, build).lower();
}

Program lower_alone(const Network& network, const Node& node, const Placement& placement,
                    bool non_negative) {
  Program program;
  program.has_steps = network.has_state();
  program.keeps_layouts = true;
  Value value{0, shape_of(network, node.sources[0]), {}, non_negative};
  program.layers = {{node.name, value.shape, placement.weight_shape}};
  Lowering lowering(program, placement);
  const bool takes_levels = node.layer->role() == Role::neuron && placement.inputs;
  if (const JoinLayer* layer = joining(*node.layer)) {
    std::vector<Value> edges = split_edges(network, node, program, lowering);
    for (std::size_t i = 0; takes_levels && i < edges.size(); ++i)
      edges[i] = as_levels(lowering, edges[i], i);
    value = layer->join(lowering, edges);
  } else {
    program.input_elements = element_count(value.shape);
    value = lowering.in_layout(value, node.layer->layout(value.shape));
    if (takes_levels) value = as_levels(lowering, value, 0);
    if (placement.has_open_range) value.id = times_open_factor(lowering, value);
    value = node.layer->lower(lowering, value);
  }
  if (placement.has_open_range) open_range(program);
  for (Instruction& each : program.instructions)
    each.is_open = placement.is_open && is_open(each.step);
  program.output = lowering.probe("output", lowering.in_layout(value, usual_layout(value.shape)));
  return program;
}

}  // namespace bitspike::detail
