// Signs take a single product. With x' and w' the magnitudes' streams, complemented where the level
// is negative,
//
//   sign(x) sign(w) |x AND w| = |x' AND w'| - sign(x) |x| [w < 0] - [x < 0] |w'|.
//
// The two corrections are products of small integers, and go in the byte quads of each run. Inputs
// that are never negative need only the first.

#include "bitspike/gpu/steps/streams/stochastic_conv.hpp"

#include "bitspike/core/steps/filter_parts.hpp"
#include "bitspike/gpu/steps/streams/encoder.hpp"

namespace bitspike::detail::gpu {
namespace {

/// One digit holds a count's low 7 bits, and each further one up to 127 times 128.
i64 count_digits(i64 length) { return 1 + ceil_div(length, 127 * 128); }
i64 correction_terms(const StochasticConv& step) { return step.signed_inputs ? 2 : 1; }

RunLayout run_layout(const StochasticConv& step) {
  const i64 channels = step.shape.group_channels();
  const i64 length = step.input_source.length;
  return {ceil_div(channels * ceil_div(length, 32), 4),
          ceil_div(channels * count_digits(length) * correction_terms(step), quad_bytes)};
}

class ProductKernel final : public DeviceKernel {
 public:
  /// Without `part_bytes`, it keeps the runs of all weights.
  ProductKernel(const Target& target, DeviceQueue& queue, const StochasticConv& step,
                std::optional<i64> part_bytes)
      : target_(target),
        encode_(target.context.function("encode_runs")),
        shape_(step.shape),
        run_(run_layout(step)),
        layout_{as_uint(shape_.group_channels()), as_uint(run_.bit_quads), as_uint(run_.byte_quads),
                as_uint(count_digits(step.input_source.length)), as_uint(correction_terms(step))},
        product_(target, shape_, run_),
        of_inputs_(target.context, queue, step.input_source),
        of_weights_(target.context, queue, step.weight_source),
        levels_(queue.upload(step.weights)) {
    if (part_bytes) {
      part_filters_ = filters_in_part(shape_, product_.cost().weight_bytes, *part_bytes);
      return;
    }
    weights_ = weight_runs(queue, FilterPart::all(shape_));
    levels_ = of_weights_.numbers = {};
  }

  Cost cost() const override {
    Cost cost = product_.cost();
    // Parts are cleared, written and read.
    if (part_filters_ > 0) cost.weight_bytes *= 3;
    return cost;
  }

 private:
  Buffer weight_runs(DeviceQueue& queue, FilterPart part) const {
    const i64 filters = shape_.groups * part.count;
    // The padding of these runs is zero, so that of the inputs' runs may hold anything.
    Buffer runs = queue.zeros(filters * shape_.taps() * run_.bytes());
    const Part which{as_uint(part.first), as_uint(part.count), as_uint(shape_.group_filters())};
    queue.launch(encode_, filters * shape_.fan_in(),
                 {levels_, runs, of_weights_.generator, of_weights_.numbers, layout_, shape_.taps(),
                  /*groups=*/1, numbering_of({}), /*are_weights=*/1, which});
    return runs;
  }

  Buffer enqueue(DeviceQueue& queue, const Batch& batch) const override {
    const i64 pixels = shape_.input_pixels();
    const Buffer runs = queue.allocate(batch.samples * pixels * shape_.groups * run_.bytes());
    queue.launch(encode_, batch.samples * shape_.inputs(),
                 {batch.operands[0], runs, of_inputs_.generator, of_inputs_.numbers, layout_,
                  as_uint(pixels), shape_.groups, numbering_of(batch),
                  /*are_weights=*/0, Part{}});
    if (part_filters_ == 0) {
      return product_.run(queue, runs, weights_, batch.samples).total(target_.context, queue);
    }
    return run_parts(queue, shape_, batch.samples, 4, part_filters_, 1, [&](FilterPart part) {
      return Product(target_, part.of(shape_), run_)
          .run(queue, runs, weight_runs(queue, part), batch.samples)
          .total(target_.context, queue);
    });
  }

  Target target_;
  const Function& encode_;
  Convolution shape_;
  RunLayout run_;
  SignedRun layout_;
  Product product_;
  Encoder of_inputs_, of_weights_;
  i64 part_filters_ = 0;
  Buffer levels_, weights_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_in_parts(const Target& target, const StochasticConv& step,
                                         i64 part_bytes) {
  DeviceQueue queue(target.context);
  return std::make_unique<ProductKernel>(target, queue, step, part_bytes);
}

std::unique_ptr<Kernel> kept_whole(const Target& target, i64 bytes,
                                   const std::function<std::unique_ptr<Kernel>()>& make) {
  const Hardware& hardware = target.context.hardware();
  if (bytes > hardware.max_buffer_bytes) return nullptr;
  return target.context.budget().keep(bytes, hardware.memory_bytes / 2, make);
}

std::unique_ptr<Kernel> prepare(const Target& target, const StochasticConv& step) {
  const Cost product = Product(target, step.shape, run_layout(step)).cost();
  std::vector<Offer> offers = table_offers(target, step);
  for (const auto& offer : {depthwise_offer(target, step), rank_product_offer(target, step)}) {
    if (offer) offers.push_back(*offer);
  }
  offers.push_back({product.sample_seconds, [&] {
                      return kept_whole(target, product.weight_bytes, [&] {
                        DeviceQueue queue(target.context);
                        return std::make_unique<ProductKernel>(target, queue, step, std::nullopt);
                      });
                    }});
  // Only after a way that keeps them has found no room. On tensor cores a part should fill a tile.
  offers.push_back({product.sample_seconds, [&] {
                      return prepare_in_parts(target, step, 2 * target.context.lane_bytes());
                    }});
  std::ranges::stable_sort(offers, {}, &Offer::sample_seconds);
  for (auto offer = offers.begin();; ++offer) {
    if (auto kernel = offer->make()) return kernel;
  }
}

}  // namespace bitspike::detail::gpu
