#include "bitspike/engine/compile/rails.hpp"

#include <cstdlib>

#include "bitspike/engine/compile/fusion.hpp"

namespace bitspike::detail {
namespace {

const Instruction& source_of(const std::vector<Task>& tasks, const Instruction& reader) {
  return tasks[reader.operands[0]].instruction;
}

void replace_step(Task& task, Step step, int operand) {
  task.fused.push_back(-static_cast<int>(step.index()));
  task.instruction.step = std::move(step);
  task.instruction.operands = {operand};
}

/// The value that is those rails, if `levels` were unpacked from it.
std::optional<int> packed_form(const std::vector<Task>& tasks, int levels, const Rails& rails) {
  const Instruction& maker = tasks[levels].instruction;
  const auto* unpack = std::get_if<UnpackRails>(&maker.step);
  if (unpack == nullptr || unpack->rails != rails) return {};
  return maker.operands[0];
}

struct OnRails {
  StreamConv step;
  int levels;  ///< the value that it multiplies
};

std::optional<OnRails> synapses_of(const std::vector<Task>& tasks, const Instruction& layer) {
  const auto* cycles = std::get_if<CycleConv>(&layer.step);
  if (cycles == nullptr || cycles->top != 1 || cycles->shape.groups > 1) return {};
  for (const Axis& axis : {cycles->shape.rows, cycles->shape.columns}) {
    if (axis.dilation > 1 || std::max(axis.pad_before, axis.pad_after) > axis.kernel) return {};
  }
  if (!cycles->has_small_table()) return {};
  const Instruction& before = source_of(tasks, layer);
  const auto* flatten = std::get_if<Transpose>(&before.step);
  if (flatten == nullptr || !cycles->is_dense()) {
    return OnRails{{*cycles}, layer.operands[0]};
  }
  // A dense layer on a flattened image is a convolution whose kernel covers the image.
  CycleConv whole = *cycles;
  whole.shape.columns.size = whole.shape.columns.kernel = static_cast<int>(flatten->rows);
  whole.shape.channels = static_cast<int>(flatten->columns);
  return OnRails{{whole}, before.operands[0]};
}

/// In a program that streams, all neurons are counter-adders, and those of a layer are alike.
std::optional<StreamConv::Adders> adders_of(const Neurons& step, const LevelScale& scale,
                                            i64 fan_in) {
  using Adders = StreamConv::Adders;
  if (step.kind.bits > Adders::max_bits) return {};
  for (std::size_t i = 0; i < scale.shift.size(); ++i) {
    const i64 bias = std::abs(scale.bias[i]);
    if (level_of_sum(fan_in, scale.multiplier[i], bias, scale.shift[i]) > Adders::max_level)
      return {};
  }
  const IntNeuron& each = std::get<Tensor<IntNeuron>>(step.parameters)[0];
  return Adders{scale, step.kind, each.threshold, each.v_floor, step.tally.value()};
}

/// The three tasks become the packing, the layer and the unpacking.
void absorb_adders(std::vector<Task>& tasks, const std::vector<int>& reads, Task& neurons) {
  Task& scaling = tasks[neurons.instruction.operands[0]];
  const LevelScale* scale = plain_scale(scaling.instruction.step);
  if (scale == nullptr || reads[scaling.value] > 1) return;
  Task& sums = tasks[scaling.instruction.operands[0]];
  auto synapses = synapses_of(tasks, sums.instruction);
  if (!synapses || reads[sums.value] > 1) return;
  auto& [step, levels] = *synapses;
  step.adders =
      adders_of(std::get<Neurons>(neurons.instruction.step), *scale, step.synapses.shape.fan_in());
  if (!step.adders) return;
  replace_step(sums, PackRails{step.input_rails()}, levels);
  replace_step(scaling, step, sums.value);
  replace_step(neurons, UnpackRails{step.made_rails().value()}, scaling.value);
  std::swap(scaling.instruction.state, neurons.instruction.state);
  std::swap(scaling.advances_state, neurons.advances_state);
}

}  // namespace

void keep_on_rails(std::vector<Task>& tasks, const std::vector<int>& reads) {
  for (Task& task : tasks) {
    if (std::holds_alternative<Neurons>(task.instruction.step)) absorb_adders(tasks, reads, task);
  }
  for (Task& task : tasks) {
    if (task.instruction.operands.empty()) continue;
    const Instruction& before = source_of(tasks, task.instruction);
    if (const auto* pack = std::get_if<PackRails>(&before.step)) {
      int& operand = task.instruction.operands[0];
      operand = packed_form(tasks, before.operands[0], pack->rails).value_or(operand);
    } else if (const auto synapses = synapses_of(tasks, task.instruction)) {
      const auto rails = packed_form(tasks, synapses->levels, synapses->step.input_rails());
      if (rails) replace_step(task, synapses->step, *rails);
    }
  }
}

}  // namespace bitspike::detail
