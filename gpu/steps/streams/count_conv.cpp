// Streams in their public layout already are runs, so the product reads them where they lie.

#include "bitspike/gpu/steps.hpp"

namespace bitspike::detail::gpu {
namespace {

class CountKernel final : public DeviceKernel {
 public:
  CountKernel(const Target& target, const CountConv& step)
      : context_(target.context),
        step_(step),
        run_words_(step.shape.group_channels() * words_for(step.length)),
        run_{ceil_div(run_words_, 2), 0},
        product_(target, step.shape, run_) {}

  Cost cost() const override { return product_.cost(); }

 private:
  Buffer enqueue(DeviceQueue& queue, const Batch& batch) const override {
    const Buffer inputs = in_whole_quads(queue, batch.operands[0]);
    const Buffer weights = in_whole_quads(queue, batch.operands[1]);
    const auto [sums, count] = product_.run(queue, inputs, weights, batch.samples);
    const i64 items = batch.samples * step_.shape.outputs();
    Buffer counts = queue.allocate(8 * items);
    if (step_.gate == Gate::And) {
      queue.launch(context_.function("and_counts"), items, {sums, counts, count});
    } else {
      queue.launch(context_.function("xnor_counts"), items,
                   {sums, counts, count, step_.shape, step_.length * step_.shape.group_channels(),
                    ones_of_runs(queue, inputs), ones_of_runs(queue, weights)});
    }
    return counts;
  }

  Buffer in_whole_quads(DeviceQueue& queue, const Buffer& streams) const {
    if (run_words_ % 2 == 0) return streams;
    Buffer padded = queue.allocate(streams.bytes / (8 * run_words_) * run_.bytes());
    queue.launch(context_.function("pad_runs"), padded.bytes / 8,
                 {streams, padded, static_cast<u32>(run_words_)});
    return padded;
  }

  Buffer ones_of_runs(DeviceQueue& queue, const Buffer& runs) const {
    const i64 count = runs.bytes / run_.bytes();
    const auto parts = static_cast<u32>(std::clamp<i64>(run_.bit_quads / 8, 1, 128));
    const Buffer of_parts = queue.allocate(8 * count * parts);
    queue.launch(context_.function("count_ones"), count * parts,
                 {runs, of_parts, static_cast<u32>(run_.bit_quads), parts});
    Buffer ones = queue.allocate(8 * count);
    queue.launch(context_.function("sum_parts"), count, {of_parts, ones, parts});
    return ones;
  }

  Context& context_;
  CountConv step_;
  i64 run_words_;
  RunLayout run_;
  Product product_;
};

}  // namespace

std::unique_ptr<Kernel> prepare(const Target& target, const CountConv& step) {
  return std::make_unique<CountKernel>(target, step);
}

}  // namespace bitspike::detail::gpu
