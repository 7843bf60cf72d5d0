// The steps that make rows of spikes or bits: from reals, from streams and from levels.

#include <bit>

#include "bitspike/gpu/steps/spikes/paths.hpp"
#include "bitspike/gpu/steps/streams/encoder.hpp"

namespace bitspike::detail::gpu {

const Function& spike_function(Context& context, const char* name) {
  static const Recipe recipe{embedded_source({"spike_trains.cl", "delay.cl", "cycle_conv.cl",
                                              "plasticity.cl", "rails.cl", "spike_weights.cl"}),
                             text("-DUNIT=int -DDELAYED_ROWS=", delayed_rows, " -DPLASTIC_THREADS=",
                                  plastic_threads, " -DPLASTIC_OUTPUTS=", plastic_outputs)};
  return context.function(recipe, name);
}

Trains trains_of(i64 elements, i64 blocks, bool blocks_first, i64 first_cycle, i64 cycles) {
  return {as_uint(elements),
          as_uint(blocks),
          as_uint(blocks_first ? 1 : blocks),
          as_uint(blocks_first ? elements : 1),
          as_uint(first_cycle),
          as_uint(cycles),
          as_uint(ceil_div(first_cycle % 32 + cycles, 32))};
}

Buffer packed_trains(DeviceQueue& queue, const Function& function, const Trains& trains,
                     const Buffer& in, i64 sequences) {
  const i64 row_words = 2 * words_for(trains.elements);
  Buffer out = queue.allocate(4 * sequences * trains.steps * row_words);
  queue.launch(function, sequences * trains.used_blocks * row_words,
               {in, out, trains, as_uint(row_words)});
  return out;
}

std::unique_ptr<Kernel> prepare(const Target& target, const PackSpikes& step) {
  const Function& function = spike_function(target.context, "pack_spikes");
  return plain_kernel(target, step, function, 31, [step](const Call& call) {
    call.launch(call.out.bytes,
                {call.in, call.out, as_uint(step.elements), as_uint(step.output_bytes())});
  });
}

std::unique_ptr<Kernel> prepare(const Target& target, const SpikeTrains& step) {
  const bool packs = step.form == SpikeForm::packed;
  const Function& function =
      spike_function(target.context, packs ? "pack_trains" : "unpack_trains");
  return kernel_of(streaming_cost(target, output_bytes(step) + step.elements / 8),
                   [&function, step, packs](DeviceQueue& queue, const Batch& batch) {
                     const Buffer& in = batch.operands[0];
                     const i64 streams = batch.sequences() * step.elements;
                     const Trains trains = trains_of(step.elements, in.bytes / 4 / streams, false,
                                                     batch.steps_done, batch.steps);
                     if (packs)
                       return packed_trains(queue, function, trains, in, batch.sequences());
                     Buffer out = queue.allocate(4 * streams * batch.steps);
                     queue.launch(function, streams * trains.used_blocks,
                                  {in, out, trains,
                                   step.form == SpikeForm::real ? std::bit_cast<u32>(1.0F) : 1});
                     return out;
                   });
}

std::unique_ptr<Kernel> prepare(const Target& target, const StreamBits& step) {
  if (step.rails) return prepare_rails(target, step);
  const Function& function = spike_function(target.context, "stream_bits");
  const Source& source = step.source;
  const Buffer sequence =
      source.shared() ? DeviceQueue(target.context).upload(source.sequence) : Buffer{};
  const i64 elements = step.pixels * step.channels;
  const Generator generator = generator_of(source);
  return plain_kernel(target, step, function, 1, [=](const Call& call) {
    const Batch& batch = call.batch;
    const i64 length = generator.length;
    const i64 first = batch.first_step % length;
    const i64 last = first + batch.steps - 1;
    const i64 blocks = last / length * ceil_div(length, 32) + last % length / 32 - first / 32 + 1;
    call.launch(batch.sequences() * blocks * elements,
                {call.in, call.out, generator, sequence,
                 Streaming{as_uint(step.pixels), as_uint(step.channels), step.constant ? 1U : 0,
                           as_uint(batch.first_sample), as_uint(batch.first_step / length),
                           as_uint(first), as_uint(batch.steps), as_uint(blocks)}});
  });
}

}  // namespace bitspike::detail::gpu
