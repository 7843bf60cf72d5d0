// A depthwise layer fills no tile, and no row of a table of counts. See depthwise.cl.

#include "bitspike/gpu/steps/streams/encoder.hpp"
#include "bitspike/gpu/steps/streams/stochastic_conv.hpp"

namespace bitspike::detail::gpu {

std::optional<Offer> depthwise_offer(const Target& target, const StochasticConv& step) {
  constexpr i64 most_table_bytes = 64 << 20;
  const Convolution& shape = step.shape;
  const i64 weights = i64{shape.filters} * shape.taps();
  const i64 bytes = 8 * weights * (step.input_source.length / 32 + 1);
  const bool is_depthwise = shape.groups == shape.channels && shape.groups == shape.filters;
  // This table is made on the device, so resident weights can have it.
  if ((!step.shortcuts && !is_resident(step.weights)) || !step.input_source.shared() ||
      !step.weight_source.shared() || !is_depthwise || shape.filters % 4 != 0 ||
      bytes > most_table_bytes) {
    return {};
  }
  Cost cost = streaming_cost(target, 4 * weights * shape.output_pixels());
  cost.sample_bytes = 4 * shape.inputs();
  const auto make = [&target, &step, weights, bytes, cost] {
    static const Recipe recipe{embedded_source({"depthwise.cl"}), "-DUNIT=int"};
    Context& context = target.context;
    DeviceQueue own(context);
    const Encoder encoder(context, own, weights_in_input_order(step));
    const DeviceRanks ranks(context, Ranks::of_cycles(step.input_source));
    const Buffer table = own.allocate(bytes);
    own.launch(
        context.function(recipe, "tabulate_depthwise"), weights,
        {own.upload(step.weights), table, encoder.generator, encoder.numbers, step.shape.taps()});
    return kernel_of(cost, [=, &count = context.function(recipe, "depthwise_counts"),
                            window = static_cast<const Window&>(step.shape)](DeviceQueue& queue,
                                                                             const Batch& batch) {
      Buffer out = queue.allocate(4 * batch.samples * window.output_pixels() * window.channels);
      queue.launch(count, out.bytes / 16, {ranks.of(queue, batch.operands[0]), table, out, window});
      return out;
    });
  };
  return Offer{cost.sample_seconds, make};
}

}  // namespace bitspike::detail::gpu
