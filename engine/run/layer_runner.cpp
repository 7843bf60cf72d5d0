#include "bitspike/engine/run/layer_runner.hpp"

#include <algorithm>

#include "bitspike/core/float_mode.hpp"
#include "bitspike/engine/compile/lower.hpp"
#include "bitspike/layers/weighted.hpp"

namespace bitspike::detail {
namespace {

void redraw(Arithmetic& arithmetic, const LayerOperands& operands) {
  // An odd stride reaches every seed, and keeps the draws of neighbouring seeds apart.
  const auto move = [&](i64& seed) { seed = static_cast<u32>(seed) + operands.draw * 0x9E3779B9U; };
  const auto move_philox = [&](Generator& generator) {
    if (auto* philox = std::get_if<Philox>(&generator)) move(philox->seed);
  };
  const auto move_faults = [&](std::optional<Faults>& faults) {
    if (faults && operands.redraws_faults) move(faults->seed);
  };
  if (auto* design = std::get_if<Fixed>(&arithmetic)) move_faults(design->faults);
  if (auto* design = std::get_if<Stochastic>(&arithmetic)) {
    move_faults(design->faults);
    move_philox(design->inputs);
    move_philox(design->weights);
    if (auto* mux = std::get_if<adders::Mux>(&design->adder)) move_philox(mux->select);
  }
}

}  // namespace

BoundLayer::BoundLayer(Program program, const Device& device,
                       const std::vector<std::string>& signals)
    : executor_(std::move(program), device) {
  std::vector<Probe> probes;
  std::ranges::copy_if(
      executor_.program().signals, std::back_inserter(probes),
      [&](const Probe& probe) { return std::ranges::count(signals, probe.signal) > 0; });
  probes.push_back(executor_.program().output);
  plan_ = executor_.plan(probes);
}

BoundLayer::Outcome BoundLayer::run(const Tensor<float>& inputs, i64 first_sample,
                                    const std::optional<State>& state) const {
  const Program& program = executor_.program();
  const Shape& shape = inputs.shape();
  if (shape.size() != (program.has_steps ? 3 : 2) || shape.back() != program.input_elements) {
    fail("layer '", resolved().name, "' takes rows of ", program.input_elements, ", not shape ",
         shape_text(shape));
  }
  const Start start{first_sample, state ? &*state : nullptr};
  std::map<std::string, AnyTensor> signals;
  State::ByLayer<std::vector<DeviceArray>> pieces;
  executor_.run(plan_, inputs, start, Delivery::whole, [&](Block& block) {
    for (std::size_t i = 0; i < plan_.probes.size(); ++i)
      signals[plan_.probes[i].signal] = block.values[i];
    append_state(program, block, pieces);
  });
  return {signals, state_of_pieces(pieces, start.step() + steps_of(program, shape))};
}

LayerRunner::LayerRunner(Simulator simulator) : simulator_(std::move(simulator)) {
  const StandardFloatMode mode;
  const Build& build = simulator_.build();
  if (simulator_.program().cycles > 0) fail("layers that stream cannot run one at a time");
  placements_ = place(BuiltNodes(simulator_.network(), build.design, false), build);
}

std::unique_ptr<BoundLayer> LayerRunner::bind(const std::string& layer,
                                              const LayerOperands& operands,
                                              const std::vector<std::string>& signals) const {
  const StandardFloatMode mode;
  const Network& network = simulator_.network();
  Network::Node node = network.node(layer);
  Placement placement = placements_[&network.node(layer) - network.nodes().data()];
  placement.next_inputs.reset();
  redraw(placement.arithmetic, operands);
  const i64 uses = operands.rows * element_count(node.output_shape) / node.output_shape[0];
  placement.shortcuts = uses > 2 * i64{input_top(placement.arithmetic).value_or(0)};
  Program program = explained(text("layer '", layer, "'"), [&] {
    if (operands.range) placement.inputs = input_levels(node, placement, operands.range);
    if (const WeightedLayer* weighted = node.layer->weighted(); weighted && operands.weights)
      node.layer = weighted->with(*operands.weights, operands.bias.value());
    return lower_alone(network, node, placement, simulator_.resolved(layer).input.non_negative);
  });
  return std::make_unique<BoundLayer>(std::move(program), simulator_.device(), signals);
}

}  // namespace bitspike::detail
