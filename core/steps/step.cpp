#include "bitspike/core/steps/step.hpp"

#include <algorithm>

namespace bitspike::detail {
namespace {

i64 bytes(const Transpose& step) { return step.rows * step.columns * step.element_bytes; }
i64 bytes(const Pool& step) { return 4 * step.window.output_pixels() * step.window.channels; }
i64 bytes(const RealConv& step) { return 4 * step.shape.outputs(); }
i64 bytes(const CountConv& step) { return 8 * step.shape.outputs(); }
i64 bytes(const StochasticConv& step) { return 4 * step.shape.outputs(); }
i64 bytes(const Rescale& step) { return 4 * step.pool.output_pixels() * step.pool.channels; }
i64 bytes(const Elementwise& step) { return 4 * element_count(step.shape); }
i64 bytes(const Sum& step) { return (step.of == Sum::Of::reals ? 4 : 8) * step.outer * step.inner; }
i64 bytes(const IntConv& step) {
  return (step.int8 ? 1 : step.wide ? 8 : 4) * step.shape.outputs();
}
i64 bytes(const CausalConv& step) { return 4 * step.channels; }
i64 bytes(const GatedDelta& step) { return 4 * step.heads * step.values; }
i64 bytes(const Activation& step) { return 4 * step.elements; }
i64 bytes(const Softmax& step) { return 4 * step.outer * step.length * step.inner; }
i64 bytes(const Gather& step) { return 4 * step.table.size(); }

i64 bytes(SpikeForm form, i64 spikes) {
  return form == SpikeForm::packed ? 8 * words_for(spikes) : 4 * spikes;
}
i64 bytes(const PackSpikes& step) { return bytes(SpikeForm::packed, step.elements); }
i64 bytes(const SpikeTrains& step) { return bytes(step.form, step.elements); }
i64 bytes(const SpikeDense& step) { return 4 * step.outputs; }
i64 bytes(const StreamBits& step) { return 4 * step.pixels * step.channels; }
i64 bytes(const CycleConv& step) { return 4 * step.shape.outputs(); }
i64 bytes(const Delay& step) { return 4 * step.steps.size(); }
i64 bytes(const Neurons& step) { return bytes(step.form, step.size()); }
i64 bytes(const PlasticDense& step) { return 4 * step.outputs; }
i64 bytes(const StdpUpdate& step) { return 4 * step.outputs; }

i64 bytes(const Quantise& step) { return 4 * step.elements; }
i64 bytes(const Generate& step) { return 8 * step.source.words() * step.streams * step.rails; }
i64 bytes(const Corrupt& step) {
  return step.stuck_low.size() * (step.words ? 4 : 8 * step.source.words());
}
i64 bytes(const GateConv& step) {
  return 4 * step.shape.outputs() * (step.per_cycle ? step.length : 1);
}
i64 bytes(const CombineRails& step) { return 4 * step.offsets.size() * step.filters; }
i64 bytes(const Logic& step) { return 8 * words_for(step.length); }
i64 bytes(const ShiftStream& step) { return 8 * words_for(step.length); }
i64 bytes(const Machine& step) { return 8 * words_for(step.length); }

template <class Stateless>
std::vector<i64> slots(const Stateless& /*step*/) {
  return {};
}
std::vector<i64> slots(const CausalConv& step) { return {bytes(step) * (step.taps - 1)}; }
std::vector<i64> slots(const GatedDelta& step) { return {bytes(step) * step.keys}; }
std::vector<i64> slots(const Delay& step) { return {bytes(step) * step.longest}; }
std::vector<i64> slots(const Neurons& step) {
  const i64 each = 4 * step.size();
  return {each, step.kind.has_current != 0 ? each : 0, step.keeps_output ? each : 0,
          step.has_wait ? each : 0};
}
std::vector<i64> slots(const StdpUpdate& step) {
  return {4 * step.inputs * step.outputs, 4 * step.inputs, 4 * step.outputs};
}

}  // namespace

Gather::Origin Gather::origin(i64 entry) const {
  if (table[entry] == filled) return {filled, 0};
  const auto start = std::ranges::upper_bound(starts, i64{table[entry]}) - 1;
  return {static_cast<i32>(start - starts.begin()), static_cast<i32>(table[entry] - *start)};
}

std::vector<i64> state_bytes(const Step& step) {
  return std::visit([](const auto& which) { return slots(which); }, step);
}

i64 output_bytes(const Step& step) {
  return std::visit([](const auto& which) { return bytes(which); }, step);
}

}  // namespace bitspike::detail
