// Streams in their public layout already are runs, so the product reads them where they lie.

#include "bitspike/gpu/launches.hpp"

namespace bitspike::detail::gpu {
namespace {

Buffer in_whole_quads(Context& context, DeviceQueue& queue, const Buffer& streams, i64 run_words) {
  if (run_words % 2 == 0) return streams;
  Buffer padded = queue.allocate(streams.bytes / run_words * (run_words + 1));
  queue.launch(context.function("pad_runs"), padded.bytes / 8,
               {streams, padded, as_uint(run_words)});
  return padded;
}

Buffer ones_of_runs(Context& context, DeviceQueue& queue, const Buffer& runs, RunLayout run) {
  const i64 count = runs.bytes / run.bytes();
  const u32 parts = as_uint(std::clamp<i64>(run.bit_quads / 8, 1, 128));
  const Buffer of_parts = queue.allocate(8 * count * parts);
  queue.launch(context.function("count_ones"), count * parts,
               {runs, of_parts, as_uint(run.bit_quads), parts});
  Buffer ones = queue.allocate(8 * count);
  queue.launch(context.function("sum_parts"), count, {of_parts, ones, parts});
  return ones;
}

}  // namespace

std::unique_ptr<Kernel> prepare(const Target& target, const CountConv& step) {
  Context& context = target.context;
  const i64 run_words = step.shape.group_channels() * words_for(step.length);
  const RunLayout run{ceil_div(run_words, 2), 0};
  const Product product(target, step.shape, run);
  return kernel_of(product.cost(), [=, &context](DeviceQueue& queue, const Batch& batch) {
    const Buffer inputs = in_whole_quads(context, queue, batch.operands[0], run_words);
    const Buffer weights = in_whole_quads(context, queue, batch.operands[1], run_words);
    const auto [sums, count] = product.run(queue, inputs, weights, batch.samples);
    const i64 items = batch.samples * step.shape.outputs();
    Buffer counts = queue.allocate(8 * items);
    if (step.gate == Gate::And) {
      queue.launch(context.function("and_counts"), items, {sums, counts, count});
    } else {
      queue.launch(
          context.function("xnor_counts"), items,
          {sums, counts, count, step.shape, step.length * step.shape.group_channels(),
           ones_of_runs(context, queue, inputs, run), ones_of_runs(context, queue, weights, run)});
    }
    return counts;
  });
}

}  // namespace bitspike::detail::gpu
