// The host's half of conditional_counter.cl.

#include <bit>

#include "bitspike/gpu/launches.hpp"
#include "bitspike/gpu/steps/streams/gate_conv.hpp"

namespace bitspike::detail::gpu {
namespace {

i64 filter_words(const GateConv& step) {
  const i64 filters = step.shape.group_filters();
  return filters <= 32 ? 1 : filters <= 64 ? 2 : 4;
}

i64 filter_tiles(const GateConv& step, i64 words) {
  return step.shape.groups * ceil_div(step.shape.group_filters(), 32 * words);
}

}  // namespace

Cost conditional_counter_cost(const Target& target, const GateConv& step) {
  const Convolution& shape = step.shape;
  const i64 words = filter_words(step);
  const i64 tiles = filter_tiles(step, words), blocks = blocks_for(step.length);
  const i64 work = shape.fan_in() * step.input_rails() * (8 + 4 * words) + 600 * words;
  const i64 staged = 8 * shape.inputs() * step.input_rails() * blocks;
  return {.sample_bytes = staged,
          .sample_seconds = target.bitwise_seconds(static_cast<double>(32 * work) *
                                                   static_cast<double>(shape.output_pixels()) *
                                                   static_cast<double>(tiles * blocks)) +
                            target.memory_seconds(static_cast<double>(3 * staged)),
          .weight_bytes = 128 * tiles * words * shape.fan_in() * step.rails() * blocks};
}

std::unique_ptr<Kernel> prepare_conditional_counter(const Target& target, DeviceQueue& own,
                                                    const GateConv& step, const Buffer& streams) {
  Context& context = target.context;
  const Convolution& shape = step.shape;
  const i64 words = filter_words(step), tiles = filter_tiles(step, words);
  const i64 blocks = blocks_for(step.length);
  const GateLayout layout = gate_layout_of(step);
  const int planes = std::max<int>(std::bit_width(as_uint(shape.fan_in() + 1)), 5);
  // The rows of a work-group share the table through the cache, as far as local memory allows.
  const int group_rows =
      (context.hardware().nvidia_capability > 0 ? 16 : 8) / (planes > 16 ? 2 : 1);
  const Recipe recipe{embedded_source({"conditional_counter.cl"}),
                      text("-DWORDS=", words, " -DBITS=uint", words > 1 ? text(words) : "",
                           " -DPLANES=", planes, " -DROWS=", group_rows, " -DRAILS=", layout.rails,
                           " -DCOMPLEMENTED=", layout.complemented)};
  const auto tabulated = [&](const Buffer& of_filters, i64 each) {
    Buffer table = own.allocate(128 * tiles * words * each * blocks);
    own.launch(context.function(recipe, "tabulate_weight_bits"), table.bytes / 128,
               {of_filters, table, shape.group_filters(), as_uint(each), layout.length});
    return table;
  };
  const Tensor<u64>& bias = step.counter_adder.value().bias;
  return kernel_of(conditional_counter_cost(target, step),
                   [=, &stage = context.function(recipe, "stage_ones_before"),
                    &count = context.function(recipe, "conditional_counter"),
                    table = tabulated(streams, shape.fan_in() * step.rails()),
                    biases = bias.size() > 0 ? tabulated(own.upload(bias), 1) : Buffer{},
                    sample_streams = shape.inputs() * step.input_rails(),
                    bytes = output_bytes(step), output = output_of(step),
                    adder = counter_adder_of(step)](DeviceQueue& queue, const Batch& batch) {
                     const i64 all = batch.samples * sample_streams;
                     const i64 rows = batch.samples * layout.shape.output_pixels();
                     const Buffer inputs = queue.allocate(8 * all * blocks);
                     queue.launch(stage, all, {batch.operands[0], inputs, layout.length});
                     Buffer out = queue.allocate(batch.samples * bytes);
                     queue.launch_groups(count, ceil_div(rows, group_rows) * tiles, 32 * group_rows,
                                         {inputs, table, biases, out, layout, as_uint(rows),
                                          as_uint(all), output, adder, batch.tallies});
                     return out;
                   });
}

}  // namespace bitspike::detail::gpu
