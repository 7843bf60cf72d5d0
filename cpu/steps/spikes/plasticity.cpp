// The drivers of the synapses that learn. Both touch only the weights beside a spike.

#include <cstring>

#include "bitspike/core/float_mode.hpp"
#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {
namespace {

Buffer marks_of(const Isa& isa, const float* values, i64 count) {
  Buffer marks = allocate_host(8 * words_for(count));
  isa.spikes.pack(values, Number::real, count, elements<u64>(marks));
  return marks;
}

/// If a twentieth of the inputs fire.
double row_seconds(i64 inputs, i64 outputs) {
  return element_seconds * static_cast<double>(inputs * (outputs + 32)) / 20;
}

Buffer traced(const Isa& isa, const Buffer& traces, float decay, const float* spikes, i64 count) {
  Buffer after = allocate_host(4 * count);
  isa.spikes.trace(elements<float>(traces), decay, spikes, count, elements<float>(after));
  return after;
}

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& isa, const PlasticDense& step) {
  const auto task = [&isa, step](const Batch& batch, Range rows, const Buffer& result) {
    const auto& [inputs, outputs, bias] = step;
    for (i64 row = rows.first; row < rows.end(); ++row) {
      const float* values = operand<float>(batch, 0) + row * inputs;
      isa.spikes.multiply_plastic(values, elements<u64>(marks_of(isa, values, inputs)),
                                  words_for(inputs),
                                  operand<float>(batch, 1) + row * inputs * outputs, bias.data(),
                                  outputs, elements<float>(result) + row * outputs);
    }
  };
  return std::make_unique<UnitKernel>(step, 1, row_seconds(step.inputs, step.outputs), task);
}

std::unique_ptr<Kernel> drive(const Isa& isa, const StdpUpdate& step) {
  const Cost cost{.sample_seconds = 2 * row_seconds(step.inputs, step.outputs)};
  return as_kernel(cost, [&isa, step](Queue& /*queue*/, const Batch& batch) {
    const StandardFloatMode mode;
    const auto& [inputs, outputs, rule] = step;
    const auto *pre = operand<float>(batch, 0), *post = operand<float>(batch, 1);
    const Buffer pre_marks = marks_of(isa, pre, inputs);
    const Buffer post_marks = marks_of(isa, post, outputs);
    Buffer &pre_traces = batch.state[StdpUpdate::pre_trace],
           &post_traces = batch.state[StdpUpdate::post_trace];
    isa.spikes.learn({rule, inputs, outputs, pre, post, elements<float>(pre_traces),
                      elements<float>(post_traces), elements<u64>(pre_marks),
                      elements<u64>(post_marks),
                      elements<float>(batch.state[StdpUpdate::weights])});
    pre_traces = traced(isa, pre_traces, rule.pre_decay, pre, inputs);
    post_traces = traced(isa, post_traces, rule.post_decay, post, outputs);
    Buffer result = allocate_host(4 * outputs);
    std::memcpy(result.handle.get(), post_traces.handle.get(), result.bytes);
    return result;
  });
}

}  // namespace bitspike::detail::cpu
