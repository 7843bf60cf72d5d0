#include "bitspike/engine/lower.hpp"

#include <algorithm>
#include <limits>

#include "bitspike/core/broadcast.hpp"
#include "bitspike/engine/folding.hpp"
#include "bitspike/layers/lowering.hpp"

namespace bitspike::detail {
namespace {

bool is_weighted(const Network::Node& node) { return node.layer->role() == Role::weighted; }

std::optional<i32> top_of(const Network::Node& node, const Design& design) {
  return is_weighted(node) ? input_top(design.of(node.name)) : std::nullopt;
}

void require_weighted(const char* option, const Network& network, const std::string& name) {
  explained(option, [&] {
    if (!is_weighted(network.node(name))) {
      fail("'", name, "' is a ", network.node(name).layer->kind(),
           " layer, which has no design of its own; name a dense or convolution layer");
    }
  });
}

/// Levels pass from one quantised layer to the next only along a path that neither forks nor
/// joins.
std::vector<Placement> place(const std::vector<Network::Node>& nodes, const Design& design,
                             const Ranges& ranges, bool shortcuts) {
  const std::vector<int> readers = count_readers(nodes);
  std::vector<Placement> placements;
  for (const auto& node : nodes) {
    Placement placement{node.name, static_cast<int>(placements.size()), design.of(node.name)};
    placement.shortcuts = shortcuts;
    if (const auto top = top_of(node, design)) {
      placement.inputs = {static_cast<float>(ranges.at(node.name)), *top};
    }
    placements.push_back(placement);
  }
  for (std::size_t at = nodes.size(); at-- > 0;) {
    const int source = nodes[at].sources[0];
    if (nodes[at].sources.size() > 1 || source == Network::input || readers[source] > 1) continue;
    if (nodes[at].layer->role() == Role::real) continue;
    placements[source].next_inputs =
        is_weighted(nodes[at]) ? placements[at].inputs : placements[at].next_inputs;
  }
  return placements;
}

Value sum_of_sources(Lowering& lowering, const Network::Node& node,
                     const std::map<int, Value>& outputs) {
  Value sum = outputs.at(node.sources[0]);
  for (std::size_t i = 1; i < node.sources.size(); ++i) {
    const Value& term = outputs.at(node.sources[i]);
    sum.id =
        lowering.emit(make_elementwise(Operator::add, sum.shape, sum.shape), {sum.id, term.id});
    sum.non_negative = sum.non_negative && term.non_negative;
  }
  return sum;
}

Value lower_node(Lowering& lowering, Program& program, const Network::Node& node,
                 const std::map<int, Value>& outputs) {
  if (const JoinLayer* layer = joining(*node.layer)) {
    std::vector<Value> operands(node.sources.size());
    std::ranges::transform(node.sources, operands.begin(), [&](int at) { return outputs.at(at); });
    return layer->join(lowering, operands);
  }
  const Value input = sum_of_sources(lowering, node, outputs);
  if (is_weighted(node) && !input.unit) {
    program.layer_inputs.push_back(
        {node.name, "input", input.id, Element::real, {element_count(input.shape)}, {}});
  }
  return node.layer->lower(lowering, input);
}

std::string summary(const Network::Node& node, const Placement& placement, const Value& output,
                    const Fields& notes) {
  if (const auto into = notes.find<std::string>("folded_into")) return "folded into " + *into;
  if (!is_weighted(node)) return output.unit ? "integer levels" : "float32";
  return describe(placement.arithmetic) +
         (placement.inputs ? text(", input range ", placement.inputs->range) : "");
}

}  // namespace

void validate(const Network& network, const Design& design, const Ranges& ranges) {
  validate(design.base);
  for (const auto& own : design.layers) {
    require_weighted("layers", network, own.first);
    explained(text("layer '", own.first, "'"), [&] { validate(own.second); });
  }
  for (const auto& [name, range] : ranges) {
    require_weighted("ranges", network, name);
    using Limits = std::numeric_limits<float>;
    if (!(range >= Limits::denorm_min() && range <= Limits::max())) {
      fail("the input range of '", name, "' must be a positive float32, not ", range);
    }
  }
}

std::vector<std::string> layers_with_levels(const Network& network, const Design& design) {
  std::vector<std::string> names;
  for (const auto& node : network.nodes()) {
    if (top_of(node, design)) names.push_back(node.name);
  }
  return names;
}

Program lower(const Network& network, const Design& design, const Ranges& ranges, bool shortcuts) {
  Program program;
  const Shape& input_shape = network.input_shape();
  program.input_elements = element_count(input_shape);
  std::map<int, Value> outputs{
      {Network::input, {Lowering(program, {}).to_held_order(0, input_shape), input_shape}}};

  const BuiltNodes built(network, design);
  for (const Placement& placement : place(built.nodes, design, ranges, shortcuts)) {
    const auto& node = built.nodes[placement.node];
    const Fields& notes = built.notes[placement.node];
    Lowering lowering(program, placement);
    const Value output = outputs[placement.node] = explained(text("layer '", node.name, "'"), [&] {
      return lower_node(lowering, program, node, outputs);
    });
    if (!is_weighted(node)) {
      lowering.resolved().values["arithmetic"] = output.unit ? "levels" : "float";
    }
    lowering.resolved().values.insert(notes.values.begin(), notes.values.end());
    program.summaries.push_back(summary(node, placement, output, notes));
    lowering.offer(program.output = lowering.probe("output", output));
  }
  return program;
}

}  // namespace bitspike::detail
