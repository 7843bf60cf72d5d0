// A stochastic layer's sums, from a table or else from the signed product.

#include "bitspike/cpu/host_backend.hpp"
#include "bitspike/cpu/steps.hpp"
#include "bitspike/cpu/steps/streams/signed_product.hpp"
#include "bitspike/cpu/steps/streams/table_choice.hpp"

namespace bitspike::detail::cpu {
namespace {

SignedProduct product_for(const Isa& isa, const StochasticConv& step) {
  return {isa, step.shape, step.input_source.length, step.signed_inputs};
}

class StochasticKernel final : public Kernel {
 public:
  StochasticKernel(const Isa& isa, const StochasticConv& step)
      : shape_(step.shape), encoder_(isa, step.input_source), product_(product_for(isa, step)) {
    const Encoder encoder(isa, step.weight_source);
    weights_ = product_.pack([&](const Slab& slab, i64 filter, i64 tap, Planes to) {
      return product_.write_tap({step.weights.data(), encoder, {}}, filter * shape_.fan_in() + tap,
                                shape_.taps(), slab, to);
    });
  }

  Buffer run(Queue& /*queue*/, const Batch& batch) const override {
    const auto inputs = [&](const Slab& slab, i64 group, i64 sample, i64 pixel, i64 count,
                            Planes to, i64 stride) {
      const i32* image = elements<i32>(batch.operands[0]) + sample * shape_.inputs();
      product_.write_pixels({image, encoder_, moment_of(batch, sample)},
                            {0, shape_.input_pixels(), 1}, slab, group, {pixel, count}, to, stride);
    };
    return product_.run<i32>(batch.samples, inputs, weights_);
  }

  Cost cost() const override {
    Cost cost = product_.cost();
    cost.sample_seconds += encoder_.stream_seconds() * static_cast<double>(shape_.inputs());
    return cost;
  }

 private:
  Convolution shape_;
  Encoder encoder_;
  SignedProduct product_;
  Buffer weights_;
};

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& isa, const StochasticConv& step) {
  if (step.shortcuts) {
    auto kernel = drive_by_table(isa, step, product_for(isa, step).cost().sample_seconds);
    if (kernel) return kernel;
  }
  return std::make_unique<StochasticKernel>(isa, step);
}

}  // namespace bitspike::detail::cpu
