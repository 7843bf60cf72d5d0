// The conditional multiplier into a counter-adder, as in uGEMM.
//
// In one cycle, an input's products with all filters are a row of a table: their weights' bit k, if
// this is the input's k-th one. So filters lie along the bits of a word, a work-item has one cycle
// of a block and WORDS words, and 32 neighbours read neighbouring rows. Then each of those takes
// one filter of a word through the block's counts. RAILS and COMPLEMENTED are those of its layout.

#include "bitspike/core/rules/gates.h"
#include "bitspike/gpu/steps/streams/staging.cl"

typedef BITS Bits;
#define UNROLL _Pragma("unroll")

#include "bitspike/gpu/steps/streams/vertical_counter.cl"

// Makes (tiles, `streams` of a filter, blocks, 32, WORDS). A work-item turns a block of 32 filters.
kernel void tabulate_weight_bits(uint items, global const uint* in, global uint* out,
                                 uint group_filters, uint streams, uint length) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint blocks = blocks_of(length), tiles = (group_filters + 32 * WORDS - 1) / (32 * WORDS);
  const uint block = i / WORDS % blocks, stream = i / WORDS / blocks % streams;
  const uint tile = i / WORDS / blocks / streams, first = (tile % tiles * WORDS + i % WORDS) * 32;
  uint words[32];
  UNROLL for (uint j = 0; j < 32; ++j) {
    const size_t filter = tile / tiles * group_filters + first + j;
    words[j] = first + j < group_filters
                   ? in[(filter * streams + stream) * stored_blocks(length) + block]
                   : 0;
  }
  turn_words(words);
  UNROLL for (uint j = 0; j < 32; ++j) out[((size_t)(i / WORDS) * 32 + j) * WORDS + i % WORDS] =
      words[j];
}

// Makes (blocks, streams) of a block's bits, and the ones before it.
kernel void stage_ones_before(uint items, global const uint* in, global uint2* out, uint length) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  in += (size_t)i * stored_blocks(length);
  for (uint block = 0, ones = 0; block < blocks_of(length); ++block) {
    const uint bits = in[block];
    out[(size_t)block * items + i] = VECTOR(uint2)(bits, ones);
    ones += popcount(bits);
  }
}

#define INPUT_RAILS (COMPLEMENTED ? 1 : RAILS)

// Of channel c, where `own` is the cycle's bit. A rail has `span` rows of the table.
static inline Bits products_of(global const uint2* inputs, global const Bits* table, uint c,
                               uint span, uint cycle, uint own) {
  Bits products = 0;
  UNROLL for (uint rail = 0; rail < 2; ++rail) {
    if (rail >= INPUT_RAILS) break;
    const uint2 input = inputs[c * INPUT_RAILS + rail];
    const uint ones = input.y + popcount(input.x & (own - 1)), first = (c * RAILS + rail) * span;
    if (COMPLEMENTED) return table[first + (input.x & own ? ones : span + cycle - ones)];
    if (input.x & own) products |= table[first + ones];
  }
  return products;
}

// A work-group has ROWS output pixels of one tile. `bias` is a table of one stream, or null.
kernel __attribute__((reqd_work_group_size(32 * ROWS, 1, 1))) void conditional_counter(
    global const uint2* restrict inputs, global const Bits* restrict table,
    global const Bits* restrict bias, global uint* restrict out, GateLayout p, uint rows,
    uint streams, uint output, CounterAdder adder, global uint* tallies) {
  SHARED uint counts[ROWS][32][COUNT_BITS + 1];
  const Convolution shape = p.shape;
  const uint lane = get_local_id(0) % 32, line = get_local_id(0) / 32,
             down = (rows + ROWS - 1) / ROWS;
  const uint wanted = get_group_id(0) % down * ROWS + line, row = min(wanted, rows - 1);
  const uint filters = shape.filters / shape.groups, channels = shape.channels / shape.groups;
  const uint tile = get_group_id(0) / down, tiles = (filters + 32 * WORDS - 1) / (32 * WORDS);
  const uint first_filter = tile % tiles * 32 * WORDS + lane, span = 32 * blocks_of(p.length);
  const Corner corner = corner_of(shape.rows, shape.columns, row);
  const int offset = counter_offset(shape, row, adder, bias != 0);
  inputs += tile / tiles * channels * INPUT_RAILS;
  table += (size_t)tile * shape.rows.taps * shape.columns.taps * channels * RAILS * span;
  const uint each = results_of(output, p.length);
  out += (size_t)(row * shape.filters + tile / tiles * filters + first_filter) * each;

  CounterAdderState states[WORDS] = {0};
  uint totals[WORDS] = {0};
  for (uint block = 0; block < blocks_of(p.length); ++block, inputs += streams) {
    const uint cycle = 32 * block + lane, own = 1U << lane;
    Bits planes[COUNT_BITS];
    UNROLL for (uint k = 0; k < COUNT_BITS; ++k) planes[k] = 0;
    if (bias) planes[0] = bias[(size_t)tile * span + cycle];
    FOR_EACH_TAP(shape, corner) {
      global const uint2* x = inputs + pixel * shape.channels * INPUT_RAILS;
      global const Bits* w = table + (size_t)tap * channels * RAILS * span;
      uint c = 0;
      for (; c + 16 <= channels; c += 16, x += 16 * INPUT_RAILS, w += 16 * RAILS * span) {
        Bits eights[2];
        ADD_EIGHT(planes, products_of(x, w, i, span, cycle, own), eights[0])
        ADD_EIGHT(planes, products_of(x, w, 8 + i, span, cycle, own), eights[1])
        carry_from(planes, 4, add_two(planes + 3, eights[0], eights[1]));
      }
      for (uint i = 0; c + i < channels; ++i)
        carry_from(planes, 0, products_of(x, w, i, span, cycle, own));
    }
    turn_planes(planes);

    UNROLL for (uint word = 0; word < WORDS; ++word) {
      barrier(CLK_LOCAL_MEM_FENCE);
      UNROLL for (uint k = 0; k < COUNT_BITS; ++k) counts[line][lane][k] =
          ((uint*)(planes + k))[word];
      barrier(CLK_LOCAL_MEM_FENCE);
      if (wanted >= rows || first_filter + 32 * word >= filters) continue;
      uint bits = 0;
      _Pragma("unroll 4") for (uint t = 0; t < min(32U, p.length - 32 * block); ++t) {
        const uint count = counts[line][t][lane % COUNT_BITS] >> lane / COUNT_BITS * COUNT_BITS &
                           ~0U >> (32 - COUNT_BITS);
        states[word] = step_counter_adder(states[word], count, offset, adder.scale, adder.bound);
        bits |= (uint)states[word].output << t;
        if (output == gives_cycles) out[32 * word * each + 32 * block + t] = states[word].output;
      }
      totals[word] += popcount(bits);
      if (output == gives_streams) put_block(out + 32 * word * each, block, p.length, bits);
    }
  }

  uint saturated = 0;
  UNROLL for (uint word = 0; word < WORDS; ++word) {
    saturated += states[word].saturated;
    if (output == gives_totals && wanted < rows && first_filter + 32 * word < filters)
      out[32 * word] = totals[word];
  }
  if (adder.tally >= 0 && saturated != 0) atomic_add(tallies + adder.tally, saturated);
}
