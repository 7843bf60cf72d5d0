// The steps of neurons, and of the synapses that learn from them.

#include <type_traits>

#include "bitspike/cpu/scalar/sample.hpp"

namespace bitspike::detail::cpu::scalar {
namespace {

i32 scaled(const LevelScale& scale, i64 neuron, i32 sum) {
  const i64 channel = neuron % std::ssize(scale.shift);
  return level_of_sum(sum, scale.multiplier[channel], scale.bias[channel], scale.shift[channel]);
}

/// `T` is float for real neurons, and i32 for integer ones.
template <class T>
std::vector<T> inputs_of(const Neurons& step, const Sample& sample) {
  std::vector<T> inputs(sample.in<T>(), sample.in<T>() + step.size());
  std::vector<T> own(step.size());
  if (step.feedback) {
    std::vector<i64> fired;
    for (i64 i = 0; i < step.size(); ++i) {
      if (sample.state<float>(Neurons::output)[i] != 0) fired.push_back(i);
    }
    add_synapses(step.feedback->synapses, fired, own.data());
  }
  for (i64 i = 0; i < step.size(); ++i) {
    if constexpr (std::is_same_v<T, i32>) {
      if (step.scale) inputs[i] = scaled(*step.scale, i, inputs[i]);
      if (step.feedback)
        inputs[i] = add_levels(inputs[i], scaled(*step.feedback->scale, i, own[i]));
    } else if (step.feedback) {
      inputs[i] += own[i];
    }
  }
  return inputs;
}

/// One neuron's state in the form of the slots.
template <class T>
struct Stored {
  T voltage, current;
  float output;
  i32 wait;
};

Stored<float> advanced(const Neurons& step, const RealNeuron& neuron, const Stored<float>& was,
                       float input, const Sample& /*sample*/) {
  const RealNeuronState now =
      step_real_neuron(step.kind, neuron, {was.current, was.voltage, was.output, was.wait}, input);
  const float voltage = canonical(now.voltage);
  return {voltage, canonical(now.current), step.kind.max_spikes > 0 ? now.spikes : voltage,
          now.wait};
}

Stored<i32> advanced(const Neurons& step, const IntNeuron& neuron, const Stored<i32>& was,
                     i32 input, const Sample& sample) {
  const i32 spikes = stored_spikes(step.kind, was.output);
  const IntNeuronState now =
      step_int_neuron(step.kind, neuron, {was.current, was.voltage, spikes, was.wait, 0}, input);
  if (step.tally) add_to_tally(sample.batch, *step.tally, now.overflowed);
  const float output = step.kind.max_spikes > 0 ? static_cast<float>(now.spikes)
                                                : real_of_sum(now.voltage, step.unit, 0);
  return {now.voltage, now.current, output, now.wait};
}

template <class Neuron>
void advance_all(const Neurons& step, const Tensor<Neuron>& neurons, const Sample& sample) {
  using T = std::conditional_t<std::is_same_v<Neuron, IntNeuron>, i32, float>;
  const std::vector<T> inputs = inputs_of<T>(step, sample);
  T* const voltages = sample.state<T>(Neurons::voltage);
  T* const currents = sample.state<T>(Neurons::current);
  auto* const outputs = sample.state<float>(Neurons::output);
  auto* const waits = sample.state<i32>(Neurons::wait);
  for (i64 i = 0; i < step.size(); ++i) {
    const Stored<T> was{voltages[i], currents ? currents[i] : 0, outputs ? outputs[i] : 0,
                        waits ? waits[i] : 0};
    const Stored<T> now = advanced(step, neurons[i], was, inputs[i], sample);
    voltages[i] = now.voltage;
    if (currents) currents[i] = now.current;
    if (outputs) outputs[i] = now.output;
    if (waits) waits[i] = now.wait;
    if (step.signal == Neurons::Signal::output) {
      put_spikes(step.form, i, now.output, sample);
    } else {
      sample.out<T>()[i] = step.signal == Neurons::Signal::voltage ? now.voltage : now.current;
    }
  }
}

}  // namespace

void execute(const Neurons& step, const Sample& sample) {
  std::visit([&](const auto& neurons) { advance_all(step, neurons, sample); }, step.parameters);
}

void execute(const PlasticDense& step, const Sample& sample) {
  for (i64 i = 0; i < step.outputs; ++i) {
    float sum = step.bias[i];
    for (i64 j = 0; j < step.inputs; ++j) {
      sum = BS_FMA(sample.in<float>(0)[j], sample.in<float>(1)[j * step.outputs + i], sum);
    }
    sample.out<float>()[i] = finish_sum(sum);
  }
}

void execute(const StdpUpdate& step, const Sample& sample) {
  const auto* pre = sample.in<float>(0);
  const auto* post = sample.in<float>(1);
  auto* pre_traces = sample.state<float>(StdpUpdate::pre_trace);
  auto* post_traces = sample.state<float>(StdpUpdate::post_trace);
  for (i64 j = 0; j < step.inputs; ++j) {
    float* row = sample.state<float>(StdpUpdate::weights) + j * step.outputs;
    for (i64 i = 0; i < step.outputs; ++i) {
      row[i] = stdp_weight(step.rule, row[i], pre[j], pre_traces[j], post[i], post_traces[i]);
    }
    pre_traces[j] = stdp_trace(pre_traces[j], step.rule.pre_decay, pre[j]);
  }
  for (i64 i = 0; i < step.outputs; ++i) {
    post_traces[i] = stdp_trace(post_traces[i], step.rule.post_decay, post[i]);
    sample.out<float>()[i] = post_traces[i];
  }
}

}  // namespace bitspike::detail::cpu::scalar
