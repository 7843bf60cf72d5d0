// The circuits on streams.

#include "bitspike/gpu/steps/streams/encoder.cl"

// Each bit of `operand` chooses between two bits of the table.
static inline ulong look_up_bits(uint table, ulong operand) {
  return bitselect(0UL - (table & 1), 0UL - (table >> 1 & 1), operand);
}

// Operands that the step does not have are null.
kernel void logic(uint items, global const ulong* first, global const ulong* second,
                  global const ulong* third, global ulong* out, uint length, uint table) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const ulong a = first[i], b = second ? second[i] : 0, c = third ? third[i] : 0;
  const ulong low = bitselect(look_up_bits(table, a), look_up_bits(table >> 2, a), b);
  const ulong high = bitselect(look_up_bits(table >> 4, a), look_up_bits(table >> 6, a), b);
  out[i] = bitselect(low, high, c) & cycles_of_word(length, i % ((length + 63) / 64));
}

kernel void shift_stream(uint items, global const ulong* in, global ulong* out, uint length,
                         uint cycles) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint word = i % ((length + 63) / 64), whole = cycles / 64, part = cycles % 64;
  const ulong own = word >= whole ? in[i - whole] : 0;
  const ulong before = word > whole ? in[i - whole - 1] : 0;
  out[i] = (own << part | before >> 1 >> (63 - part)) & cycles_of_word(length, word);
}

// A work-item takes a stream through `span` cycles at a time, by a `StridingTable`.
kernel void machine(uint items, global const ulong* first, global const ulong* second,
                    global const ulong* third, global ulong* out, uint length,
                    global const uint* table, uint span, uint first_entry) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint words = (length + 63) / 64, mask = (1U << span) - 1;
  uint entry = first_entry;
  for (uint word = 0, at = i * words; word < words; ++word, ++at) {
    const ulong a = first[at], b = second ? second[at] : 0, c = third ? third[at] : 0;
    ulong made = 0;
    for (uint t = 0; t < min(64U, length - 64 * word); t += span) {
      const uint symbols = ((uint)(a >> t) & mask) | ((uint)(b >> t) & mask) << span |
                           ((uint)(c >> t) & mask) << 2 * span;
      entry = table[(entry >> 8) + symbols];
      made |= (ulong)(entry & mask) << t;
    }
    out[at] = made & cycles_of_word(length, word);
  }
}
