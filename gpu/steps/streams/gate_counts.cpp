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

/// The streams whose ANDs count an approximate counter's pairs, each of so many `blocks`.
Buffer pair_streams(DeviceQueue& queue, const Function& lay_out, const GateConv& step,
                    const Buffer& streams, bool of_inputs, i64 blocks) {
  const bool complemented = of_inputs && step.inputs == GateConv::Inputs::complemented;
  const i64 channels = step.shape.group_channels();
  const i64 runs =
      streams.bytes / (8 * words_for(step.length)) / channels / (complemented ? 1 : step.rails());
  Buffer made = queue.allocate(4 * runs * run_streams(step) * blocks);
  // The operand whose rails are known to be disjoint chooses.
  const bool chooses = of_inputs != (step.inputs == GateConv::Inputs::two_rails);
  queue.launch(lay_out, made.bytes / 4,
               {streams, made, as_uint(step.length), as_uint(blocks), as_uint(channels),
                step.rails(), flag(complemented), flag(chooses)});
  return made;
}

/// Otherwise a pair may straddle two taps.
bool pairs_are_products(const GateConv& step) {
  return !step.conditional && step.shape.group_channels() % 4 == 0;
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
    if (step_.pairs)
      return pair_streams(queue, lay_out_, step_, streams, of_inputs, blocks_for(step_.length));
    const bool complemented = of_inputs && step_.inputs == GateConv::Inputs::complemented;
    const bool as_thermometers = of_inputs && step_.conditional;
    const i64 words = words_for(step_.length);
    const i64 count = streams.bytes / (8 * words);
    const bool are_runs = blocks_for(step_.length) % 2 == 0 && run_streams(step_) * words % 2 == 0;
    if (are_runs && !complemented && !as_thermometers) return streams;
    const i64 channels = step_.shape.group_channels();
    Buffer runs = queue.allocate(count / channels / (complemented ? 1 : step_.rails()) *
                                 run_of(step_).bytes());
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
  if (step.pairs && !pairs_are_products(step)) return false;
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

std::optional<GateConv> without_pairs(const GateConv& step, bool has_disjoint_rails) {
  if (!step.pairs || !step.sends || !pairs_are_products(step)) return {};
  if (step.inputs == GateConv::Inputs::two_rails && !has_disjoint_rails) return {};
  GateConv plain{step.shape, step.length, GateConv::Inputs::one_rail, {}};
  plain.shape.channels = static_cast<int>(run_streams(step) * step.shape.groups);
  plain.sends = step.sends;
  plain.sends->rule.factor *= 2;
  return plain;
}

std::unique_ptr<Kernel> prepare_pairs_by_cycle(const Target& target, DeviceQueue& own,
                                               const GateConv& step, const Buffer& weights) {
  const GateConv plain = without_pairs(step, true).value();
  const Function& lay_out = gate_layout_function(target, "pairs_as_runs");
  const i64 blocks = 2 * words_for(step.length);
  const std::shared_ptr<Kernel> product = prepare_cycle_product(
      target, own, plain, pair_streams(own, lay_out, step, weights, false, blocks));
  Cost cost = product->cost();
  cost.sample_bytes += 4 * blocks * plain.shape.inputs();
  return kernel_of(cost, [=, &lay_out](DeviceQueue& queue, Batch batch) {
    batch.operands = {pair_streams(queue, lay_out, step, batch.operands[0], true, blocks)};
    return product->run(queue, batch);
  });
}

}  // namespace bitspike::detail::gpu
