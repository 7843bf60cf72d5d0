// The layers of explicit streams whose adder only counts ANDs.
//
// The conditional multiplier lets the first k bits of the weight through, where the input has k
// ones. So its count is that of an AND with the input's thermometer code.
//
// An approximate counter's pair is a sum of ANDs too: over the states that the rails of one operand
// can be in, whether they are, and what the gate then makes of the other operand.

#include "bitspike/gpu/launches.hpp"
#include "bitspike/gpu/steps/streams/gate_conv.hpp"

namespace bitspike::detail::gpu {
namespace {

i64 run_streams(const GateConv& step) {
  return i64{step.shape.group_channels()} * (step.pairs && step.rails() == 2 ? 3 : step.rails());
}

RunLayout run_of(const GateConv& step) {
  return {ceil_div(run_streams(step) * blocks_for(step.length), 4), 0};
}

class PlainCount final : public DeviceKernel {
 public:
  PlainCount(const Target& target, DeviceQueue& queue, const GateConv& step, const Buffer& weights)
      : target_(target),
        step_(step),
        product_(target, step.shape, run_of(step)),
        count_(gate_layout_function(target, "ones_of_streams")),
        lay_out_(gate_layout_function(target, step.pairs ? "pairs_as_runs" : "rails_as_runs")) {
    weights_ = runs_of(queue, weights, false);
  }

  Cost cost() const override { return plain_count_cost(target_, step_); }

 private:
  Buffer enqueue(DeviceQueue& queue, const Batch& batch) const override {
    return product_
        .run(queue, runs_of(queue, batch.operands[0], true), weights_, batch.samples,
             step_.pairs ? 2 : 1)
        .total(target_.context, queue);
  }

  Buffer runs_of(DeviceQueue& queue, const Buffer& streams, bool of_inputs) const {
    const bool complemented = of_inputs && step_.inputs == GateConv::Inputs::complemented;
    const bool as_thermometers = of_inputs && step_.conditional;
    const i64 words = words_for(step_.length);
    const i64 count = streams.bytes / (8 * words);
    const bool are_runs = blocks_for(step_.length) % 2 == 0 && run_streams(step_) * words % 2 == 0;
    if (are_runs && !step_.pairs && !complemented && !as_thermometers) return streams;
    const i64 channels = step_.shape.group_channels();
    Buffer runs = queue.allocate(count / channels / (complemented ? 1 : step_.rails()) *
                                 run_of(step_).bytes());
    if (step_.pairs) {
      // The operand whose rails are known to be disjoint chooses.
      const bool chooses = of_inputs != (step_.inputs == GateConv::Inputs::two_rails);
      queue.launch(lay_out_, runs.bytes / 4,
                   {streams, runs, as_uint(step_.length), as_uint(channels), step_.rails(),
                    flag(complemented), flag(chooses)});
      return runs;
    }
    const Buffer ones = as_thermometers ? queue.allocate(4 * count) : Buffer{};
    if (as_thermometers) queue.launch(count_, count, {streams, ones, as_uint(words)});
    queue.launch(lay_out_, runs.bytes / 4,
                 {streams, ones, runs, as_uint(step_.length), as_uint(run_streams(step_)),
                  flag(complemented)});
    return runs;
  }

  Target target_;
  GateConv step_;
  Product product_;
  const Function &count_, &lay_out_;
  Buffer weights_;
};

}  // namespace

bool rails_are_disjoint(const GateConv& step, const Tensor<u64>& weights) {
  if (step.rails() == 1) return true;
  const i64 words = words_for(step.length);
  for (i64 first = 0; first < weights.size(); first += 2 * words) {
    for (i64 word = first; word < first + words; ++word) {
      if ((weights[word] & weights[word + words]) != 0) return false;
    }
  }
  return true;
}

bool is_plain_count(const GateConv& step, bool has_disjoint_rails) {
  if (step.group != 1 || step.follows_cycles()) return false;
  // Otherwise a pair may straddle two taps.
  if (step.pairs && (step.conditional || step.shape.group_channels() % 4 != 0)) return false;
  return step.inputs != GateConv::Inputs::two_rails || (!step.conditional && has_disjoint_rails);
}

Cost plain_count_cost(const Target& target, const GateConv& step) {
  Cost cost = Product(target, step.shape, run_of(step)).cost();
  cost.sample_seconds += target.memory_seconds(2.0 * static_cast<double>(cost.sample_bytes));
  return cost;
}

std::unique_ptr<Kernel> prepare_plain_count(const Target& target, DeviceQueue& queue,
                                            const GateConv& step, const Buffer& weights) {
  return std::make_unique<PlainCount>(target, queue, step, weights);
}

}  // namespace bitspike::detail::gpu
