// The circuits on streams. Each sample is one stream.

#include "bitspike/gpu/steps/streams/generate.hpp"

namespace bitspike::detail::gpu {
namespace {

/// About what stays in a compute unit's nearest cache.
constexpr i64 max_machine_entries = 1 << 14;

Buffer operand_or_null(const Call& call, std::size_t index) {
  return index < call.batch.operands.size() ? call.batch.operands[index] : Buffer{};
}

/// The machine's moves over `span` cycles, by state and then by `span` bits of each operand. An
/// entry is 256 times the index of the next state's first entry, plus the output bits.
std::vector<u32> spanning_table(const Machine& step, int span) {
  const int symbol_bits = span * step.operands;
  std::vector<u32> table(step.table.size() >> step.operands << symbol_bits);
  for (u32 index = 0; index < table.size(); ++index) {
    u32 state = index >> symbol_bits;
    for (int cycle = 0; cycle < span; ++cycle) {
      u32 symbol = 0;
      for (int j = 0; j < step.operands; ++j) symbol |= (index >> (j * span + cycle) & 1) << j;
      const u32 entry = step.table[(state << step.operands) + symbol];
      table[index] |= entry % 2 << cycle;
      state = entry / 2;
    }
    table[index] |= state << symbol_bits << 8;
  }
  return table;
}

}  // namespace

std::unique_ptr<Kernel> prepare(const Target& target, const Logic& step) {
  return plain_kernel(
      target, step, circuit_function(target, "logic"), step.operands, [step](const Call& call) {
        call.queue.launch(call.function, call.out.bytes / 8,
                          {call.in, operand_or_null(call, 1), operand_or_null(call, 2), call.out,
                           as_uint(step.length), step.table});
      });
}

std::unique_ptr<Kernel> prepare(const Target& target, const ShiftStream& step) {
  return plain_kernel(
      target, step, circuit_function(target, "shift_stream"), 1, [step](const Call& call) {
        call.queue.launch(call.function, call.out.bytes / 8,
                          {call.in, call.out, as_uint(step.length), as_uint(step.cycles)});
      });
}

std::unique_ptr<Kernel> prepare(const Target& target, const Machine& step) {
  int span = 8;
  while (span > 1 && step.table.size() << (span - 1) * step.operands > max_machine_entries)
    span /= 2;
  const Buffer table = DeviceQueue(target.context).upload(spanning_table(step, span));
  const u32 first_entry = as_uint(step.first_state) << span * step.operands << 8;
  return plain_kernel(target, step, circuit_function(target, "machine"), step.operands + 64 / span,
                      [=, length = as_uint(step.length)](const Call& call) {
                        call.queue.launch(
                            call.function, call.batch.samples,
                            {call.in, operand_or_null(call, 1), operand_or_null(call, 2), call.out,
                             length, table, span, first_entry});
                      });
}

}  // namespace bitspike::detail::gpu
