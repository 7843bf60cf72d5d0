#include "bitspike/core/rules/gates.h"
#include "bitspike/gpu/steps/streams/encoder.cl"

// A work-item takes a word of levels, or a block of 32 cycles.
kernel void corrupt(uint items, global const uint* in, global uint* out, Generator generator,
                    uint flip_level, global const uint* stuck_low, global const uint* stuck_high,
                    uint units, int are_words, Numbering numbering) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint blocks = are_words ? 1 : (generator.length + 63) / 64 * 2;
  const uint block = i % blocks, unit = i / blocks % units;
  const uint cycles = cycles_in(generator, block);
  const uint2 moment = moment_of(numbering, i / blocks / units);
  const uint flipped =
      philox_block(generator, unit, moment, block, cycles ? flip_level : 0) & cycles;
  const uint low = stuck_low[unit], high = stuck_high[unit];
  out[i] = are_words ? faulty_word(in[i], flipped, low, high, generator.length)
                     : (((in[i] ^ flipped) & ~low) | high) & cycles;
}
