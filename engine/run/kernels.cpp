// Synapses that take several cycles in a step, from the kernels that every back end has.

#include "bitspike/engine/run/kernels.hpp"

#include <algorithm>
#include <numeric>

#include "bitspike/core/threads.hpp"

namespace bitspike::detail {
namespace {

constexpr i64 most_phases = 256, most_phase_weights = i64{1} << 28;

i64 phases_of(const CycleConv& step, i64 cycles) {
  return step.weight_source.length / std::gcd(step.weight_source.length, cycles);
}

/// The signed ones of each weight's stream, in so many cycles from `first` on.
Tensor<i32> ones_within(const CycleConv& step, i64 first, i64 cycles) {
  const Source& source = step.weight_source;
  std::vector<u32> numbers(cycles);
  for (i64 i = 0; i < cycles; ++i) numbers[i] = source.sequence[(first + i) % source.length];
  std::ranges::sort(numbers);
  std::vector<i32> below(source.top() + 1);
  for (i32 level = 1, ones = 0; level <= source.top(); ++level) {
    while (ones < cycles && numbers[ones] < static_cast<u32>(level)) ++ones;
    below[level] = ones;
  }
  std::vector<i32> ones(step.weights.size());
  std::ranges::transform(step.weights, ones.begin(),
                         [&](i32 level) { return level < 0 ? -below[-level] : below[level]; });
  return {step.weights.shape(), std::move(ones)};
}

/// A spike meets the same ones in each step of a phase, so those are its integer weights.
std::unique_ptr<Kernel> by_phases(const Backend& backend, const CycleConv& step, i64 cycles) {
  std::vector<std::shared_ptr<const Kernel>> kernels(phases_of(step, cycles));
  const i64 phases = std::ssize(kernels), in = 4 * step.shape.inputs(), out = step.output_bytes();
  for (i64 phase = 0; phase < phases; ++phase) {
    Heartbeat::checkpoint();
    kernels[phase] =
        backend.prepare(IntConv{step.shape, ones_within(step, phase * cycles, cycles), step.top});
  }
  Cost cost = kernels[0]->cost();
  cost.sample_bytes += in + out;
  cost.weight_bytes *= phases;
  return as_kernel(cost, [=](Queue& queue, const Batch& batch) {
    const auto run = [&](i64 own, const Buffer& inputs) {
      return kernels[(batch.first_step + own) % phases]->run(queue, {{inputs}, inputs.bytes / in});
    };
    if (phases == 1 || batch.steps == 1) return run(0, batch.operands[0]);
    Buffer result = queue.allocate(batch.samples * out);
    const i64 sequences = batch.sequences();
    for (i64 own = 0; own < std::min(phases, batch.steps); ++own) {
      const i64 each = ceil_div(batch.steps - own, phases);
      // Calls `copy(row among all, their pitch, row of the phase, their pitch, rows)`, few times.
      const auto by_rows = [&](const auto& copy) {
        if (batch.steps % phases == 0) return copy(own, phases, 0, 1, sequences * each);
        for (i64 i = 0; i < std::min(each, sequences); ++i) {
          if (each < sequences) copy(own + i * phases, batch.steps, i, each, sequences);
          if (each >= sequences) copy(own + i * batch.steps, phases, i * each, 1, each);
        }
      };
      const Buffer inputs = queue.allocate(sequences * each * in);
      by_rows([&](i64 from, i64 pitch, i64 to, i64 own_pitch, i64 rows) {
        queue.copy({batch.operands[0], from * in, pitch * in}, {inputs, to * in, own_pitch * in},
                   rows, in);
      });
      const Buffer sums = run(own, inputs);
      by_rows([&](i64 to, i64 pitch, i64 from, i64 own_pitch, i64 rows) {
        queue.copy({sums, from * out, own_pitch * out}, {result, to * out, pitch * out}, rows, out);
      });
    }
    return result;
  });
}

/// Each cycle is a step of its own, and those are added up.
std::unique_ptr<Kernel> by_cycles(const Backend& backend, CycleConv step,
                                  const CycleConv::Several& several) {
  const i64 cycles = several.cycles, in = 4 * step.shape.inputs();
  step.several.reset();
  const std::shared_ptr<const Kernel> encode =
      several.encoder ? backend.prepare(*several.encoder) : nullptr;
  const std::shared_ptr<const Kernel> multiply = backend.prepare(step);
  Window all_cycles;
  all_cycles.rows.size = all_cycles.rows.kernel = static_cast<int>(cycles);
  all_cycles.channels = static_cast<int>(step.shape.outputs());
  const std::shared_ptr<const Kernel> add =
      backend.prepare(Pool{all_cycles, Pool::Kind::sum, Number::level});
  Cost cost = multiply->cost();
  cost.sample_bytes = cycles * (cost.sample_bytes + 2 * in + step.output_bytes());
  cost.sample_seconds *= static_cast<double>(cycles);
  return as_kernel(cost, [=](Queue& queue, const Batch& batch) {
    const Buffer repeated = queue.allocate(batch.samples * cycles * in);
    for (i64 cycle = 0; cycle < cycles; ++cycle)
      queue.copy({batch.operands[0], 0, in}, {repeated, cycle * in, cycles * in}, batch.samples,
                 in);
    Batch each{{repeated}, batch.samples * cycles, batch.first_sample,
               {},         batch.steps * cycles,   batch.first_step * cycles};
    if (encode) each.operands = {encode->run(queue, each)};
    return add->run(queue, {{multiply->run(queue, each)}, batch.samples});
  });
}

}  // namespace

std::unique_ptr<Kernel> prepare_kernel(const Backend& backend, const Step& step) {
  const auto* synapses = std::get_if<CycleConv>(&step);
  if (synapses == nullptr || !synapses->several) return backend.prepare(step);
  const CycleConv::Several& several = *synapses->several;
  const Source& source = synapses->weight_source;
  const i64 phases = phases_of(*synapses, several.cycles);
  const bool has_few_weights =
      phases <= most_phases &&
      phases * std::max<i64>(synapses->weights.size(), source.top()) <= most_phase_weights;
  if (several.shortcuts && !several.encoder && source.shared() && several.cycles <= 32767 &&
      has_few_weights)
    return by_phases(backend, *synapses, several.cycles);
  return by_cycles(backend, *synapses, several);
}

}  // namespace bitspike::detail
