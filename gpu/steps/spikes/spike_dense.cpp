#include <limits>

#include "bitspike/gpu/steps/spikes/paths.hpp"
#include "bitspike/gpu/steps/spikes/spike_dense.h"

namespace bitspike::detail::gpu {

bool fits_bytes(const SpikeDense& step) {
  const auto* levels = std::get_if<Tensor<i32>>(&step.weights);
  return levels != nullptr &&
         std::ranges::all_of(*levels, [](i32 level) { return std::abs(level) <= 127; });
}

std::string number_defines(bool real) {
  return real ? "-DUNIT=float -DREALS=1" : "-DUNIT=int -DREALS=0";
}

Synapses::Synapses(Context& context, DeviceQueue& queue, const SpikeDense& step) {
  const auto* reals = std::get_if<SpikeDense::Reals>(&step.weights);
  const u32 size = reals != nullptr ? 4 : (fits_bytes(step) ? 1 : 2);
  const i64 width = round_up(step.outputs, 4);
  weights = queue.allocate((step.inputs + 1) * width * size);
  queue.launch(
      spike_function(context, "weights_by_input"), (step.inputs + 1) * width,
      {reals != nullptr ? queue.upload(reals->weights) : queue.upload(std::get<1>(step.weights)),
       weights, as_uint(step.inputs), as_uint(step.outputs), size});
  defines = text(number_defines(reals != nullptr),
                 " -DWEIGHT=", size == 4 ? "float" : (size == 2 ? "short" : "char"));
  if (reals == nullptr) return;
  const i64 bytes = 4 * step.outputs;
  bias = queue.zeros(4 * width);
  queue.copy({queue.upload(reals->bias), 0, bytes}, {bias, 0, bytes}, 1, bytes);
}

Synapses::Synapses(Context& context, DeviceQueue& queue, CycleConv step)
    : cycles(step.weight_source.length), defines(number_defines(false) + " -DWEIGHT=uint") {
  step.top = 1;
  step.signed_inputs = false;
  CycleBits bits(context, queue, step, 4);
  weights = bits.whole_table(queue);
  bias = bits.offsets;
  signs = bits.signs;
}

std::unique_ptr<Kernel> prepare_sparse(const Target& target, const SpikeDense& step,
                                       i64 tiled_rows) {
  DeviceQueue uploads(target.context);
  const Synapses synapses(target.context, uploads, step);
  const Recipe recipe{
      embedded_source({"spike_dense.cl"}),
      text(synapses.defines, " -DAT_ONCE=", target.context.hardware().is_gpu ? 8 : 1), false,
      // So that two work-groups fit a compute unit.
      128};
  const Function& direct = target.context.function(recipe, "add_fired");
  const Function& tiled = target.context.function(recipe, "add_fired_tiled");
  // As if a fifth of the inputs fired.
  Cost cost = streaming_cost(target, step.inputs * step.outputs / 12 + 4 * step.outputs);
  cost.weight_bytes = synapses.weights.bytes;
  return kernel_of(cost, [&direct, &tiled, synapses, tiled_rows, inputs = as_uint(step.inputs),
                          outputs = as_uint(step.outputs)](DeviceQueue& queue, const Batch& batch) {
    const Buffer& in = batch.operands[0];
    Buffer out = queue.allocate(4 * batch.samples * outputs);
    if (batch.samples < tiled_rows) {
      queue.launch(direct, batch.samples * ceil_div(outputs, 4),
                   {in, synapses.weights, synapses.bias, out, inputs, outputs});
    } else {
      queue.launch_groups(
          tiled, ceil_div(batch.samples, dense_tile_rows) * ceil_div(outputs, dense_tile_outputs),
          dense_threads,
          {in, synapses.weights, synapses.bias, out, inputs, outputs, as_uint(batch.samples)});
    }
    return out;
  });
}

std::unique_ptr<Kernel> prepare_product(const Target& target, const SpikeDense& step) {
  const i64 run = 64 * words_for(step.inputs);
  DeviceQueue uploads(target.context);
  const Buffer weights = uploads.allocate(step.outputs * run);
  uploads.launch(
      spike_function(target.context, "weights_as_bytes"), weights.bytes,
      {uploads.upload(std::get<1>(step.weights)), weights, as_uint(step.inputs), as_uint(run)});
  const Product product(target, make_dense(step.inputs, step.outputs), {0, run / quad_bytes});
  const Function& expand = spike_function(target.context, "spikes_to_bytes");
  return kernel_of(product.cost(), [&expand, &context = target.context, product, weights, run](
                                       DeviceQueue& queue, const Batch& batch) {
    const Buffer inputs = queue.allocate(batch.samples * run);
    queue.launch(expand, inputs.bytes / quad_bytes, {batch.operands[0], inputs});
    return product.run(queue, inputs, weights, batch.samples).total(context, queue);
  });
}

std::unique_ptr<Kernel> prepare(const Target& target, const SpikeDense& step) {
  if (target.tier.has_tensor_cores() && fits_bytes(step)) {
    return multiplies_spikes(target) ? prepare_wgmma(target, step) : prepare_product(target, step);
  }
  const Hardware& hardware = target.context.hardware();
  const bool tiles = hardware.is_gpu && step.outputs >= dense_tile_outputs / 2;
  return prepare_sparse(
      target, step,
      tiles ? ceil_div(hardware.compute_units, ceil_div(step.outputs, dense_tile_outputs)) *
                  dense_tile_rows
            : std::numeric_limits<i64>::max());
}

}  // namespace bitspike::detail::gpu
