#include "bitspike/engine/run/layer_runner.hpp"

#include <algorithm>

#include "bitspike/core/finite.hpp"
#include "bitspike/core/float_mode.hpp"
#include "bitspike/engine/compile/lower.hpp"
#include "bitspike/engine/compile/open_steps.hpp"
#include "bitspike/engine/run/kernels.hpp"
#include "bitspike/layers/lowering/matmul.hpp"
#include "bitspike/layers/weighted.hpp"

namespace bitspike::detail {
namespace {

/// Returns whether the design has any such seed.
bool redraw(Arithmetic& arithmetic, const LayerOperands& operands) {
  bool moved = false;
  const auto move = [&](i64& seed) {
    // An odd stride reaches every seed, and keeps the draws of neighbouring seeds apart.
    seed = static_cast<u32>(seed) + operands.draw * 0x9E3779B9U;
    moved = true;
  };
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
  return moved;
}

bool is_on_host(const Device& device) { return device.backend().memory_space() == nullptr; }

/// Only the host looks at values, since a device would have to be waited for.
void require_operand(const char* what, const std::optional<DeviceArray>& array, i64 size) {
  if (!array) fail(what, " are missing");
  require_dtype<float>(what, *array);
  if (array->size() != size) fail(what, " must be ", size, " numbers, not ", array->size());
  if (is_on_host(array->device())) require_finite(what, array->tensor<float>());
}

template <class T>
DeviceArray array_of(const std::vector<T>& values) {
  return Tensor<T>({std::ssize(values)}, values);
}

}  // namespace

LoweredLayer::LoweredLayer(Program program, const Device& device,
                           const std::vector<std::string>& signals)
    : executor(std::move(program), device) {
  std::vector<Probe> probes;
  std::ranges::copy_if(
      executor.program().signals, std::back_inserter(probes),
      [&](const Probe& probe) { return std::ranges::count(signals, probe.signal) > 0; });
  probes.push_back(executor.program().output);
  plan = executor.plan(probes);
  for (Task& task : plan.tasks) {
    if (task.instruction.is_open) settle(task.instruction.step);
  }
  const ResolvedLayer& layer = executor.program().layers[0];
  if (!layer.weights || !is_resident(layer.weights->levels)) return;
  level_weights = device.backend().prepare(layer.weights->making);
  range = array_of<float>({static_cast<float>(layer.inputs.value().range)}).to(device).buffer();
}

BoundLayer::BoundLayer(std::shared_ptr<const LoweredLayer> lowered, const LayerOperands& operands)
    : lowered_(std::move(lowered)), plan_(lowered_->plan) {
  const ResolvedLayer& layer = resolved();
  if (std::ranges::any_of(plan_.tasks, [](const Task& task) { return task.instruction.is_open; })) {
    fill(operands);
  } else if (layer.weights) {
    made_ = {{"levels", layer.weights->levels},
             {"scales", array_of(layer.weights->scales)},
             {"range", array_of<float>({static_cast<float>(layer.inputs.value().range)})}};
  }
}

void BoundLayer::fill(const LayerOperands& operands) {
  const Device& device = lowered_->executor.device();
  Filling filling{operands.weights.value().to(device).buffer(),
                  operands.bias.value().to(device).buffer()};
  if (lowered_->level_weights) {
    const ResolvedWeights& weights = resolved().weights.value();
    Buffer slots[LevelWeights::slots];
    const Batch batch{
        .operands = {filling.weights,
                     operands.range ? operands.range->to(device).buffer() : lowered_->range},
        .state = slots};
    const auto queue = device.backend().queue();
    filling = {lowered_->level_weights->run(*queue, batch), filling.bias,
               slots[LevelWeights::units], slots[LevelWeights::input_factor],
               slots[LevelWeights::places]};
    queue->finish();
    made_ = {{"levels", {weights.levels.shape(), "int32", device, filling.weights}},
             {"scales", {{weights.making.filters}, "float32", device, slots[LevelWeights::scales]}},
             {"range", {{1}, "float32", device, slots[LevelWeights::range]}}};
  }
  for (std::size_t i = 0; i < plan_.tasks.size(); ++i) {
    const Instruction& instruction = plan_.tasks[i].instruction;
    if (!instruction.is_open) continue;
    plan_.kernels[i] =
        filled_.emplace_back(prepare_kernel(device.backend(), filled(instruction.step, filling)))
            .get();
  }
  plan_.cost = total_cost(lowered_->executor.program(), plan_);
}

BoundLayer::Outcome BoundLayer::run(const DeviceArray& inputs, i64 first_sample,
                                    const std::optional<State>& state) const {
  const Executor& executor = lowered_->executor;
  const Program& program = executor.program();
  const Shape& shape = inputs.shape();
  if (shape.size() != (program.has_steps ? 3 : 2) || shape.back() != program.input_elements) {
    fail("layer '", resolved().name, "' takes rows of ", program.input_elements, ", not shape ",
         shape_text(shape));
  }
  const Start start{first_sample, state ? &*state : nullptr};
  Arrays signals;
  State::ByLayer<std::vector<DeviceArray>> pieces;
  const Delivery delivery = is_on_host(inputs.device()) ? Delivery::whole : Delivery::queued;
  executor.run(plan_, inputs, start, delivery, [&](Block& block) {
    std::vector<DeviceArray> values = block.resident;
    for (const AnyTensor& value : block.values)
      std::visit([&](const auto& tensor) { values.emplace_back(tensor); }, value);
    for (std::size_t i = 0; i < values.size(); ++i)
      signals.insert_or_assign(plan_.probes[i].signal, values[i]);
    if (block.resident_tallies) signals.emplace("tallies", *block.resident_tallies);
    append_state(program, block, pieces);
  });
  return {signals, state_of_pieces(pieces, start.step() + steps_of(program, shape))};
}

LayerRunner::LayerRunner(Simulator simulator, const Device& device)
    : simulator_(std::move(simulator)), device_(device) {
  const StandardFloatMode mode;
  const Build& build = simulator_.build();
  placements_ = place(BuiltNodes(simulator_.network(), build.design, false), build);
  for (const Placement& placement : placements_) {
    if (placement.stage != Stage::numbers || placement.passing.sends || placement.passing.skips)
      fail("layer '", placement.name,
           "' passes streams or skips computation, so it cannot run alone");
    if (takes_channel_ranges(placement))
      fail("layer '", placement.name, "' has ranges by channel, so it cannot run alone");
  }
}

/// A CPU chooses its kernels by the weights, and has nothing to wait for.
bool LayerRunner::opens(const Placement& placement) const {
  if (is_on_host(device_) || !can_stay_open(placement)) return false;
  std::call_once(knows_device_, [&] {
    try {
      device_.backend().prepare(LevelWeights{});
      makes_levels_ = true;
    } catch (const DeviceError&) {
      makes_levels_ = false;  // It has no float64.
    }
  });
  return makes_levels_;
}

std::shared_ptr<const LoweredLayer> LayerRunner::lower(
    Placement placement, const LayerOperands& operands,
    const std::vector<std::string>& signals) const {
  const Network& network = simulator_.network();
  Network::Node node = network.nodes()[placement.node];
  const i64 uses = operands.rows * element_count(node.output_shape) / node.output_shape[0];
  placement.shortcuts =
      placement.is_product ||
      (!placement.is_open && uses > 2 * i64{input_top(placement.arithmetic).value_or(0)});
  if (operands.range && placement.is_product) {
    const Tensor<float> both = operands.range->tensor<float>();
    place_operands({both.begin(), both.end()}, placement);
  } else if (operands.range) {
    placement.inputs = input_levels(
        node, placement, placement.has_open_range ? 1 : operands.range->tensor<float>()[0]);
  }
  if (operands.weights && !placement.is_open) {
    node.layer = node.layer->weighted()->sharing(operands.weights->tensor<float>().copy(),
                                                 operands.bias.value().tensor<float>().copy());
  }
  const bool non_negative = simulator_.resolved(node.name).input.non_negative;
  return std::make_shared<LoweredLayer>(lower_alone(network, node, placement, non_negative),
                                        device_, signals);
}

std::unique_ptr<BoundLayer> LayerRunner::bind(const std::string& layer,
                                              const LayerOperands& operands,
                                              const std::vector<std::string>& signals) const {
  const StandardFloatMode mode;
  const Network::Node& node = simulator_.network().node(layer);
  Placement placement = placements_[&node - simulator_.network().nodes().data()];
  placement.next_inputs.reset();
  const u32 draw = redraw(placement.arithmetic, operands) ? operands.draw : 0;
  return explained(text("layer '", layer, "'"), [&] {
    if (operands.weights) {
      const WeightedLayer* weighted = node.layer->weighted();
      if (weighted == nullptr) fail("it has no weights");
      require_operand("weights", operands.weights, weighted->weights().size());
      require_operand("the biases", operands.bias, weighted->bias().size());
      if (operands.range) require_operand("the ranges", operands.range, 1);
      placement.is_open = opens(placement);
      placement.has_open_range = placement.is_open && operands.range && placement.inputs;
    }
    if (operands.range && placement.is_product) require_operand("the ranges", operands.range, 2);
    if (!placement.is_open && node.layer->role() != Role::neuron)
      return std::make_unique<BoundLayer>(lower(placement, operands, signals), operands);

    const Key key{placement.node, placement.has_open_range, signals, operands.stream};
    std::unique_lock lock(mutex_);
    Kept kept = kept_[key];
    lock.unlock();
    if (!kept.lowered || kept.draw != draw || kept.redraws_faults != operands.redraws_faults) {
      kept = {draw, operands.redraws_faults, lower(placement, operands, signals)};
      lock.lock();
      kept_[key] = kept;
      lock.unlock();
    }
    return std::make_unique<BoundLayer>(kept.lowered, operands);
  });
}

}  // namespace bitspike::detail
