#include <limits>

#include "bitspike/gpu/steps/numbers/paths.hpp"
#include "bitspike/gpu/steps/spikes/paths.hpp"
#include "bitspike/gpu/steps/spikes/spike_dense.h"

namespace bitspike::detail::gpu {
namespace {

template <class Weight, class T>
Buffer upload_as(DeviceQueue& queue, const SpikeDense& step, const Tensor<T>& weights) {
  return queue.upload(weight_matrix<Weight>(make_dense(step.inputs, step.outputs), weights, 1));
}

}  // namespace

bool fits_bytes(const SpikeDense& step) {
  const auto* levels = std::get_if<Tensor<i32>>(&step.weights);
  return levels != nullptr &&
         std::ranges::all_of(*levels, [](i32 level) { return std::abs(level) <= 127; });
}

std::string number_defines(bool real) {
  return real ? "-DUNIT=float -DREALS=1" : "-DUNIT=int -DREALS=0";
}

Synapses::Synapses(DeviceQueue& queue, const SpikeDense& step)
    : defines(number_defines(step.weights.index() == 0)) {
  if (const auto* reals = std::get_if<SpikeDense::Reals>(&step.weights)) {
    weights = upload_as<float>(queue, step, reals->weights);
    std::vector<float> in_fours(reals->bias.begin(), reals->bias.end());
    in_fours.resize(round_up(step.outputs, 4));
    bias = queue.upload(in_fours);
    defines += " -DWEIGHT=float";
  } else if (fits_bytes(step)) {
    weights = upload_as<std::int8_t>(queue, step, std::get<1>(step.weights));
    defines += " -DWEIGHT=char";
  } else {
    weights = upload_as<std::int16_t>(queue, step, std::get<1>(step.weights));
    defines += " -DWEIGHT=short";
  }
}

std::unique_ptr<Kernel> prepare_sparse(const Target& target, const SpikeDense& step,
                                       i64 tiled_rows) {
  DeviceQueue uploads(target.context);
  const Synapses synapses(uploads, step);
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
  std::vector<std::int8_t> bytes(step.outputs * run);
  for (i64 output = 0; output < step.outputs; ++output) {
    std::transform(std::get<1>(step.weights).data() + output * step.inputs,
                   std::get<1>(step.weights).data() + (output + 1) * step.inputs,
                   &bytes[output * run], [](i32 level) { return static_cast<std::int8_t>(level); });
  }
  const Buffer weights = DeviceQueue(target.context).upload(bytes);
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
  if (target.tier.min_capability >= 80 && fits_bytes(step)) {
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
