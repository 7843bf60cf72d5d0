// The circuits on streams.

#include "bitspike/gpu/steps/streams/generate.hpp"

namespace bitspike::detail::gpu {
namespace {

Buffer operand_or_null(const Call& call, std::size_t index) {
  return index < call.batch.operands.size() ? call.batch.operands[index] : Buffer{};
}

}  // namespace

std::unique_ptr<Kernel> prepare(const Target& target, const Logic& step) {
  return plain_kernel(target, step, circuit_function(target, "logic"), step.operands,
                      [step](const Call& call) {
                        call.launch(call.out.bytes / 8,
                                    {call.in, operand_or_null(call, 1), operand_or_null(call, 2),
                                     call.out, as_uint(step.length), step.table});
                      });
}

std::unique_ptr<Kernel> prepare(const Target& target, const ShiftStream& step) {
  return plain_kernel(
      target, step, circuit_function(target, "shift_stream"), 1, [step](const Call& call) {
        call.launch(call.out.bytes / 8,
                    {call.in, call.out, as_uint(step.length), as_uint(step.cycles)});
      });
}

std::unique_ptr<Kernel> prepare(const Target& target, const Machine& step) {
  const StridingTable striding(step);
  const Buffer table = DeviceQueue(target.context).upload(striding.entries);
  const int span = striding.cycles;
  const u32 first_entry = striding.first_row << 8;
  return plain_kernel(target, step, circuit_function(target, "machine"), step.operands + 64 / span,
                      [=, length = as_uint(step.length), streams = step.streams](const Call& call) {
                        call.launch(call.batch.samples * streams,
                                    {call.in, operand_or_null(call, 1), operand_or_null(call, 2),
                                     call.out, length, table, span, first_entry});
                      });
}

}  // namespace bitspike::detail::gpu
