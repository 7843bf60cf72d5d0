// The steps between layers that pass whole streams.

#include "bitspike/core/rules/toggles.h"
#include "bitspike/gpu/steps/streams/arguments.h"
#include "bitspike/gpu/steps/streams/sending.cl"

#define EACH_CYCLE _Pragma("unroll") for (uint t = 0; t < 32; ++t)

static inline global const uint* block_at(global const uint* streams, uint rails, Window window,
                                          uint pixel, uint channel, uint block, uint length) {
  return streams + ((size_t)pixel * window.channels + channel) * rails * stored_blocks(length) +
         block;
}

static inline __attribute__((always_inline)) void add_block(int* counts, global const uint* at,
                                                            StreamOperand of, uint length) {
  const uint ones = at[0];
  const uint minus_ones = of.bipolar ? ~ones : of.rails == 2 ? at[stored_blocks(length)] : 0;
  EACH_CYCLE {
    if (ones >> t & 1) counts[t] += of.weight;
    if (minus_ones >> t & 1) counts[t] -= of.weight;
  }
}

// A work-item has one output. `second` may be null.
kernel void sum_streams(uint items, global const uint* restrict first, StreamOperand of_first,
                        global const uint* restrict second, StreamOperand of_second,
                        global uint* out, Window window, uint length, SENDING_ARGUMENTS,
                        global uint* tallies) {
  const uint i = get_global_id(0), row = i / window.channels, channel = i % window.channels;
  if (i >= items) return;
  const Corner corner = corner_of(window.rows, window.columns, row);
  const SenderScale scale = sender_scales[channel];
  const int offset = sender_offsets[row % (window.rows.outputs * window.columns.outputs)];
  Sent sent = nothing_sent(sender);
  uint overflows = 0;
  for (uint block = 0; block < blocks_of(length); ++block) {
    int counts[32];
    EACH_CYCLE counts[t] = 0;
    FOR_EACH_TAP(window, corner) {
      add_block(counts, block_at(first, of_first.rails, window, pixel, channel, block, length),
                of_first, length);
      if (!second) continue;
      add_block(counts, block_at(second, of_second.rails, window, pixel, channel, block, length),
                of_second, length);
    }
    EACH_CYCLE {
      if (32 * block + t >= length) break;
      overflows +=
          send(SENDS, SENDING, scale, sender.factor * counts[t] - offset, 32 * block + t, &sent);
    }
    put_sent(sender, out, i, block, length, &sent);
  }
  tally_overflows(sender, overflows, tallies);
}

// `held` is room for (taps, items) of running counts.
kernel void max_streams(uint items, global const uint* restrict in, global uint* out,
                        global int* restrict held, Window window, uint length, uint rails) {
  const uint i = get_global_id(0), channel = i % window.channels;
  if (i >= items) return;
  const Corner corner = corner_of(window.rows, window.columns, i / window.channels);
  out += (size_t)i * rails * stored_blocks(length);
  int before = 0;
  for (uint block = 0; block < blocks_of(length); ++block) {
    int largest[32];
    EACH_CYCLE largest[t] = INT_MIN;
    FOR_EACH_TAP(window, corner) {
      global const uint* at = block_at(in, rails, window, pixel, channel, block, length);
      const uint ones = at[0], minus_ones = rails == 2 ? at[stored_blocks(length)] : 0;
      global int* kept = held + (size_t)tap * items + i;
      int count = block > 0 ? *kept : 0;
      EACH_CYCLE {
        count += (int)(ones >> t & 1) - (int)(minus_ones >> t & 1);
        largest[t] = max(largest[t], count);
      }
      *kept = count;
    }
    uint rises = 0, falls = 0;
    EACH_CYCLE {
      rises |= (uint)(largest[t] > before) << t;
      falls |= (uint)(largest[t] < before) << t;
      before = largest[t];
    }
    put_block(out, block, length, rises);
    if (rails == 2) put_block(out + stored_blocks(length), block, length, falls);
  }
}

kernel void toggle_streams(uint items, global const uint2* restrict in, global uint2* out,
                           StreamOperand of, uint length, uint rectifies) {
  const uint i = get_global_id(0), words = stored_blocks(length) / 2;
  if (i >= items) return;
  in += (size_t)i * of.rails * words;
  Toggler high = first_toggler();
  for (uint word = 0; word < words; ++word) {
    const uint2 first = in[word];
    const uint2 second = of.bipolar ? first ^ ~0U : of.rails == 2 ? in[words + word] : (uint2)0;
    const Toggler low = toggle_block(high, first.x, second.x, rectifies);
    high = toggle_block(low, first.y, second.y, rectifies);
    out[(size_t)i * words + word] =
        VECTOR(uint2)(low.bits & cycles_of_block(length, 2 * word),
                      high.bits & cycles_of_block(length, 2 * word + 1));
  }
}

// A work-item has one word, and a pixel has `each`.
kernel void select_streams(uint items, global const ulong* restrict in, global ulong* out,
                           Window window, uint words, uint each, global const int* taps,
                           uint tap_count, global const ulong* masks, global const ulong* fill) {
  const uint i = get_global_id(0), word = i % words;
  if (i >= items) return;
  const Corner corner = corner_of(window.rows, window.columns, i / each);
  ulong bits = 0;
  for (uint k = 0; k < tap_count; ++k) {
    const ulong mask = masks[k * words + word];
    if (mask == 0) continue;
    const int dy = taps[k] / window.columns.taps * window.rows.dilation;
    const int dx = taps[k] % window.columns.taps * window.columns.dilation;
    const bool inside =
        contains(window.rows, corner.y + dy) && contains(window.columns, corner.x + dx);
    const uint pixel = corner.pixel + dy * window.columns.size + dx;
    bits |= mask & (inside ? in[(size_t)pixel * each + i % each] : fill[word]);
  }
  out[i] = bits;
}

// A work-item makes one count, of all cycles or of one.
kernel void count_streams(uint items, global const uint* restrict in, global int* out,
                          StreamOperand of, uint elements, uint length, uint per_cycle) {
  const uint i = get_global_id(0), stored = stored_blocks(length);
  if (i >= items) return;
  const uint cycle = i / elements % length;
  in +=
      (size_t)(per_cycle ? i / elements / length * elements + i % elements : i) * of.rails * stored;
  const uint first = per_cycle ? cycle / 32 : 0, end = per_cycle ? first + 1 : stored;
  const uint mask = per_cycle ? 1U << cycle % 32 : ~0U;
  int count = 0;
  for (uint block = first; block < end; ++block) {
    count += popcount(in[block] & mask);
    if (of.rails == 2) count -= popcount(in[stored + block] & mask);
  }
  out[i] = of.bipolar ? 2 * count - (per_cycle ? 1 : length) : count;
}
