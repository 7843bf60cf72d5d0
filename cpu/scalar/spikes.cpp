// The steps that carry spikes, and the synapses that they go through.

#include <algorithm>
#include <cstdlib>

#include "bitspike/cpu/scalar/sample.hpp"

namespace bitspike::detail::cpu::scalar {
namespace {

i32 signed_bit(const Source& source, PhiloxStream stream, i64 cycle, i32 level) {
  const auto magnitude = static_cast<u32>(std::abs(level));
  const auto block = static_cast<u32>(cycle / 32);
  const bool one = source.shared()
                       ? source.sequence[cycle] < magnitude
                       : (philox_compare(stream, block, magnitude, source.bits) >> cycle % 32 & 1);
  return one ? (level < 0 ? -1 : 1) : 0;
}

}  // namespace

void put_spikes(SpikeForm form, i64 index, float spikes, const Sample& sample) {
  if (form == SpikeForm::real) sample.out<float>()[index] = spikes;
  if (form == SpikeForm::level) sample.out<i32>()[index] = static_cast<i32>(spikes);
  if (form != SpikeForm::packed) return;
  u64& word = sample.out<u64>()[index / 64];
  word = (index % 64 == 0 ? 0 : word) | u64{spikes != 0} << (index % 64);
}

void execute(const PackSpikes& step, const Sample& sample) {
  for (i64 i = 0; i < step.elements; ++i) {
    put_spikes(SpikeForm::packed, i, sample.in<float>()[i], sample);
  }
}

void execute(const SpikeTrains& step, const Sample& sample) {
  const i64 words = sample.batch.operands[0].bytes / sample.batch.sequences() / step.elements / 8;
  const i64 cycle = sample.batch.steps_done + sample.row % sample.batch.steps;
  for (i64 i = 0; i < step.elements; ++i) {
    put_spikes(step.form, i, bit_of(sample.of_sequence<u64>() + i * words, cycle) ? 1 : 0, sample);
  }
}

void add_synapses(const SpikeDense& step, const std::vector<i64>& fired, void* sums) {
  for (i64 i = 0; i < step.outputs; ++i) {
    if (const auto* reals = std::get_if<SpikeDense::Reals>(&step.weights)) {
      float sum = reals->bias[i];
      for (const i64 input : fired) sum += reals->weights[i * step.inputs + input];
      static_cast<float*>(sums)[i] = finish_sum(sum);
    } else {
      i32 sum = 0;
      for (const i64 input : fired) sum += std::get<1>(step.weights)[i * step.inputs + input];
      static_cast<i32*>(sums)[i] = sum;
    }
  }
}

void execute(const SpikeDense& step, const Sample& sample) {
  std::vector<i64> fired;
  for (i64 i = 0; i < step.inputs; ++i) {
    if (bit_of(sample.in<u64>(), i)) fired.push_back(i);
  }
  add_synapses(step, fired, sample.result);
}

void execute(const StreamBits& step, const Sample& sample) {
  const Source& source = step.source;
  const i32* levels = step.constant ? sample.of_sequence<i32>() : sample.in<i32>();
  const i64 time = sample.batch.step_of(sample.row);
  for (i64 i = 0; i < step.pixels * step.channels; ++i) {
    const PhiloxStream stream =
        source.philox_stream(i % step.channels * step.pixels + i / step.channels,
                             sample.batch.sample_of(sample.row), time / source.length);
    sample.out<i32>()[i] = signed_bit(source, stream, time % source.length, levels[i]);
  }
}

void execute(const CycleConv& step, const Sample& sample) {
  const Source& source = step.weight_source;
  const i64 cycle = sample.batch.step_of(sample.row) % source.length;
  const i32* levels = sample.in<i32>();
  for (i64 i = 0; i < step.shape.outputs(); ++i) {
    i32 sum = 0;
    for_each_product(step.shape, i, [&](i64 x, i64 w) {
      if (levels[x] == 0) return;
      sum += levels[x] * signed_bit(source, source.philox_stream(w, 0), cycle, step.weights[w]);
    });
    sample.out<i32>()[i] = sum;
  }
}

void execute(const Delay& step, const Sample& sample) {
  const i64 size = step.steps.size();
  u32* pending = sample.state<u32>();
  for (i64 i = 0; i < size; ++i) {
    const i64 age = step.steps[i];
    sample.out<u32>()[i] =
        age == 0 ? sample.in<u32>()[i] : pending[(step.longest - age) * size + i];
  }
  u32* newest = std::copy(pending + size, pending + step.longest * size, pending);
  for (i64 i = 0; i < size; ++i) {
    newest[i] = step.real ? BS_BITS_OF(canonical(sample.in<float>()[i])) : sample.in<u32>()[i];
  }
}

}  // namespace bitspike::detail::cpu::scalar
