// The host's half of spike_wgmma.cl.

#include <random>

#include "bitspike/gpu/self_test.hpp"
#include "bitspike/gpu/steps/spikes/paths.hpp"
#include "bitspike/gpu/steps/spikes/spike_dense.h"

namespace bitspike::detail::gpu {
namespace {

Buffer staged_weights(Context& context, const SpikeDense& step) {
  DeviceQueue queue(context);
  const i64 depth = round_up(step.inputs, wgmma_stage_inputs);
  Buffer bytes = queue.zeros(round_up(step.outputs, wgmma_tile_outputs) * depth);
  queue.launch(
      spike_function(context, "weights_in_stages"), step.outputs * step.inputs,
      {queue.upload(std::get<1>(step.weights)), bytes, as_uint(step.inputs), as_uint(depth)});
  return bytes;
}

/// Partial tiles, and more stages than local memory holds.
bool gives_known_answers(const Target& target) {
  constexpr i64 rows = 300;
  constexpr i64 words = 29;
  constexpr i64 outputs = 131;
  std::mt19937_64 random(4);
  std::vector<u64> spikes(rows * words);
  std::ranges::generate(spikes, random);
  std::vector<i32> levels(outputs * 64 * words);
  for (i32& level : levels) level = static_cast<i32>(random() % 255) - 127;
  const auto kernel = prepare_wgmma(
      target, {64 * words, outputs, Tensor<i32>({outputs, 64 * words}, std::vector(levels))});
  DeviceQueue queue(target.context);
  const auto found = Tensor<i32>::sharing(
      {rows, outputs}, queue.download(kernel->run(queue, {{queue.upload(spikes)}, rows})));
  // A prime stride meets every row and every output.
  for (i64 i = 0; i < found.size(); i += 17) {
    i32 sum = 0;
    for (i64 input = 0; input < 64 * words; ++input) {
      const auto fired =
          static_cast<i32>(spikes[i / outputs * words + input / 64] >> input % 64 & 1);
      sum += fired * levels[i % outputs * 64 * words + input];
    }
    if (found[i] != sum) return false;
  }
  return true;
}

}  // namespace

bool multiplies_spikes(const Target& target) {
  return target.tier.needs_sm_90a && passes(target, gives_known_answers);
}

std::unique_ptr<Kernel> prepare_wgmma(const Target& target, const SpikeDense& step) {
  static const Recipe recipe{embedded_source({"spike_wgmma.cl"}), "-DUNIT=int", true};
  const Function& function = target.context.function(recipe, "multiply_spikes");
  const Buffer weights = staged_weights(target.context, step);
  const Cost cost{.sample_seconds = target.product_seconds(5 * static_cast<double>(weights.bytes)),
                  .weight_bytes = weights.bytes};
  return kernel_of(cost, [&function, weights, units = target.context.hardware().compute_units,
                          words = words_for(step.inputs),
                          outputs = step.outputs](DeviceQueue& queue, const Batch& batch) {
    Buffer out = queue.allocate(4 * batch.samples * outputs);
    const i64 tiles =
        ceil_div(batch.samples, wgmma_tile_rows) * ceil_div(outputs, wgmma_tile_outputs);
    queue.launch_groups(function, std::min<i64>(tiles, units), wgmma_threads,
                        {batch.operands[0], weights, out, as_uint(batch.samples), as_uint(words),
                         as_uint(outputs)});
    return out;
  });
}

}  // namespace bitspike::detail::gpu
