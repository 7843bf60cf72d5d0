// Levels to streams, a block of 32 cycles at a time.

#include "bitspike/core/rules/philox.h"
#include "bitspike/gpu/steps/streams/arguments.h"

// The sample and the step that Philox takes for a row of the batch.
static inline uint2 moment_of(Numbering numbering, uint row) {
  return VECTOR(uint2)(numbering.first_sample + row / numbering.steps,
                       numbering.first_step + row % numbering.steps);
}

static inline uint cycles_in(Generator generator, uint block) {
  const int left = (int)generator.length - 32 * (int)block;
  return left >= 32 ? ~0U : (left <= 0 ? 0 : (1U << left) - 1);
}

static inline ulong cycles_of_word(uint length, uint word) {
  return length - 64 * word >= 64 ? ~0UL : (1UL << length % 64) - 1;
}

static inline uint philox_block(Generator generator, uint stream, uint2 moment, uint block,
                                uint level) {
  const PhiloxStream of = {generator.seed, generator.site, stream, moment.x, moment.y};
  return philox_compare(of, block, level, generator.bits);
}

// The bits past the stream's length are arbitrary.
static inline uint encode_block(Generator generator, global const uint* numbers, uint stream,
                                uint2 moment, uint block, uint level) {
  if (generator.kind == from_streams) return numbers[(block << generator.bits) + block + level];
  if (generator.kind == from_philox) return philox_block(generator, stream, moment, block, level);
  uint less = 0;
  for (uint bit = 0; bit < generator.bits; ++bit) {
    const uint zeros = ~numbers[block * generator.bits + bit];
    less = level >> bit & 1 ? less | zeros : less & zeros;
  }
  return level >> generator.bits ? ~0U : less;
}

kernel void tabulate_streams(uint items, global uint* out, Generator generator,
                             global const uint* numbers) {
  const uint i = get_global_id(0);
  const uint levels = (1U << generator.bits) + 1;
  if (i < items) out[i] = encode_block(generator, numbers, 0, (uint2)0, i / levels, i % levels);
}

// Writes a count as `digits` bytes whose dot product with those of `write_minus_one_if` is its
// negative. The first byte has the place value 1, and all others 128.
static inline void write_count(global char* bytes, uint stride, uint digits, int count) {
  bytes[0] = count & 127;
  int rest = count >> 7;
  for (uint d = 1; d < digits; ++d) {
    const int digit = clamp(rest, -127, 127);
    bytes[d * stride] = digit;
    rest -= digit;
  }
}

static inline void write_minus_one_if(global char* bytes, uint stride, uint digits,
                                      bool condition) {
  for (uint d = 0; d < digits; ++d) bytes[d * stride] = !condition ? 0 : (d == 0 ? -1 : -128);
}

// A work-item encodes one level into its run. Inputs are (samples, pixels, groups, channels).
// Weights are (filters, channels, taps), and their runs are (filters, taps).
kernel void encode_runs(uint items, global const int* levels, global uint4* runs,
                        Generator generator, global const uint* numbers, SignedRun layout,
                        uint pixels, uint groups, Numbering numbering, int are_weights, Part part) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint channel = i % layout.channels;
  const uint run = i / layout.channels;
  const uint image = run / groups / pixels;
  const uint filter =
      are_weights ? image / part.count * part.of + part.first + image % part.count : 0;
  const uint plane = (are_weights ? filter : run % groups) * layout.channels + channel;
  const uint stream = plane * pixels + run / groups % pixels;
  const uint2 moment = moment_of(numbering, are_weights ? 0 : image);
  const int level = levels[are_weights ? stream : i];
  const bool negative = level < 0;

  runs += run * (layout.bit_quads + layout.byte_quads);
  global uint* blocks = (global uint*)runs + channel;
  int ones = 0;
  for (uint block = 0; 32 * block < generator.length; ++block, blocks += layout.channels) {
    const uint magnitude = encode_block(generator, numbers, stream, moment, block, abs(level));
    const uint bits = (negative ? ~magnitude : magnitude) & cycles_in(generator, block);
    *blocks = bits;
    ones += popcount(bits);
  }

  global char* first = (global char*)(runs + layout.bit_quads) + channel;
  global char* second = first + layout.digits * layout.channels;
  if (!are_weights || layout.terms == 2) {
    const int count = negative && !are_weights ? ones - (int)generator.length : ones;
    write_count(are_weights ? second : first, layout.channels, layout.digits, count);
  }
  if (are_weights || layout.terms == 2) {
    write_minus_one_if(are_weights ? first : second, layout.channels, layout.digits, negative);
  }
}
