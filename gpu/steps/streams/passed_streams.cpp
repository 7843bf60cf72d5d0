// The host's half of passed_streams.cl.

#include "bitspike/gpu/steps/streams/sending.hpp"

namespace bitspike::detail::gpu {
namespace {

/// A cycle of a sender, or of one of its taps, takes as long as so many reads of its word's share.
constexpr i64 sender_reads = 40, tap_reads = 6;

const Function& passing_function(const Target& target, const char* name, i32 sends = sends_scaled) {
  static const std::string source = embedded_source({"passed_streams.cl"});
  return target.context.function({source, text("-DSENDS=", sends)}, name);
}

StreamOperand operand_of(Wires wires, i32 weight) {
  return {as_uint(wires.rails), as_uint(flag(wires.bipolar)), weight};
}

}  // namespace

std::unique_ptr<Kernel> prepare(const Target& target, const SumStreams& step) {
  DeviceQueue queue(target.context);
  const ResidentSending sends(queue, step);
  const auto &first = step.operands.front(), &last = step.operands.back();
  return plain_kernel(target, step, passing_function(target, "sum_streams", sends.rule.kind),
                      sender_reads + tap_reads * step.window.taps(), [=](const Call& call) {
                        call.launch(call.batch.samples * step.outputs(),
                                    {call.in, operand_of(first.wires, first.weight),
                                     step.operands.size() > 1 ? call.batch.operands[1] : Buffer{},
                                     operand_of(last.wires, last.weight), call.out, step.window,
                                     as_uint(step.length), sends.rule, sends.scales, sends.offsets,
                                     sends.table, call.batch.tallies});
                      });
}

std::unique_ptr<Kernel> prepare(const Target& target, const MaxStreams& step) {
  Cost cost = streaming_cost(target, step.output_bytes() * tap_reads * (step.window.taps() + 1));
  cost.sample_bytes = 4 * step.outputs() * step.window.taps();
  return kernel_of(cost, [=, &function = passing_function(target, "max_streams")](
                             DeviceQueue& queue, const Batch& batch) {
    Buffer out = queue.allocate(batch.samples * step.output_bytes());
    queue.launch(function, batch.samples * step.outputs(),
                 {batch.operands[0], out, queue.allocate(batch.samples * cost.sample_bytes),
                  step.window, as_uint(step.length), as_uint(step.rails)});
    return out;
  });
}

std::unique_ptr<Kernel> prepare(const Target& target, const ToggleStreams& step) {
  return plain_kernel(target, step, passing_function(target, "toggle_streams"), tap_reads,
                      [step](const Call& call) {
                        call.launch(call.batch.samples * step.elements,
                                    {call.in, call.out, operand_of(step.wires, 1),
                                     as_uint(step.length), as_uint(flag(step.rectifies))});
                      });
}

std::unique_ptr<Kernel> prepare(const Target& target, const SelectStreams& step) {
  DeviceQueue queue(target.context);
  return plain_kernel(
      target, step, passing_function(target, "select_streams"), step.taps.size(),
      [=, taps = queue.upload(step.taps), masks = queue.upload(step.masks),
       fill = queue.upload(step.fill)](const Call& call) {
        call.launch(call.out.bytes / 8,
                    {call.in, call.out, step.window, as_uint(words_for(step.length)),
                     as_uint(step.pixel_words()), taps, as_uint(step.taps.size()), masks, fill});
      });
}

std::unique_ptr<Kernel> prepare(const Target& target, const CountStreams& step) {
  const i64 reads = step.wires.rails * (step.per_cycle ? 1 : 2 * words_for(step.length));
  return plain_kernel(
      target, step, passing_function(target, "count_streams"), reads, [step](const Call& call) {
        call.launch({call.in, call.out, operand_of(step.wires, 1), as_uint(step.elements),
                     as_uint(step.length), as_uint(flag(step.per_cycle))});
      });
}

}  // namespace bitspike::detail::gpu
