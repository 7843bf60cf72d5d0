// A `GateConv` whose count in each cycle matters. A work-item has one row, and PLANES bits hold a
// count. OUTPUT, COUNTER, SENDS and IN_RAILS are constants or fields, as in gate_terms.cl.

#include "bitspike/core/rules/gates.h"
#include "bitspike/gpu/steps/streams/gate_terms.cl"
#include "bitspike/gpu/steps/streams/sending.cl"

typedef uint8 Bits;

#include "bitspike/gpu/steps/streams/vertical_counter.cl"

static inline void count_block(Gates p, const Tile* tile, uint block, uint8* planes) {
  uint8 terms[MOST_TERMS];
  uint place = 0;
  for (; PAIRS && place + 1 < p.places; place += 2) {
    make_pair(p, tile, block, place, terms);
    carry_from(planes, 1, terms[0]);
  }
#ifndef LIMIT
  // Eight products at a time go through a tree, so that only one carry ripples.
  for (; GROUP == 1 && place + 8 <= p.places; place += 8) {
    uint8 eights;
    ADD_EIGHT(planes, product_at(p, tile, block, place + i), eights)
    carry_from(planes, 3, eights);
  }
#endif
  for (; place < p.places; place = end_of_group(p, place)) {
    make_group(p, tile, block, place, end_of_group(p, place), terms);
    UNROLL for (uint k = 0; k < TERMS; ++k) carry_from(planes, 0, terms[k]);
  }
}

// `bias` is (filters, stored blocks), or null.
kernel __attribute__((reqd_work_group_size(default_group_size, 1, 1))) void follow_cycles(
    uint items, global const uint* restrict inputs, global const uint8* restrict weights,
    global const uint2* restrict places, global uint* out, Gates p, CounterAdder adder,
    global const uint* bias, SENDING_ARGUMENTS, global uint* tallies) {
  if (get_global_id(0) >= items) return;
  const Tile tile = tile_of(p, 1, inputs, weights, places);
  if (tile.first_row >= p.rows) return;
  const Convolution shape = p.layout.shape;
  const uint length = p.layout.length;
  const size_t first = (size_t)tile.first_row * shape.filters + tile.filter;
  const int adder_offset = counter_offset(shape, tile.first_row, adder, bias != 0);
  const uint senders = OUTPUT == gives_streams ? 8 / IN_RAILS : 0;
  const int offset =
      senders > 0 ? sender_offsets[tile.first_row % (shape.rows.outputs * shape.columns.outputs)]
                  : 0;

  CounterAdderState states[8] = {0};
  uint totals[8] = {0}, each[8], overflows = 0;
  SenderScale scales[8];
  Sent sent[8];
  UNROLL for (uint k = 0; k < senders; ++k) {
    scales[k] = sender_scales[(tile.filter + min(k * IN_RAILS, tile.filters - 1)) / IN_RAILS];
    sent[k] = nothing_sent(sender);
  }
  for (uint block = 0; block < blocks_of(length); ++block) {
    uint8 planes[COUNT_BITS];
    UNROLL for (uint k = 0; k < COUNT_BITS; ++k) planes[k] = 0;
    if (bias) {
      UNROLL for (uint f = 0; f < 8; ++f) {
        each[f] = bias[(tile.filter + min(f, tile.filters - 1)) * stored_blocks(length) + block];
      }
      planes[0] = vload8(0, each);
    }
    count_block(p, &tile, block, planes);
    turn_planes(planes);
    for (uint field = 0; field < 32; field += COUNT_BITS) {
      UNROLL for (uint k = 0; k < COUNT_BITS; ++k) {
        const uint cycle = 32 * block + field + k;
        if (cycle >= length) break;
        vstore8(planes[k] >> field & ~0U >> (32 - COUNT_BITS), 0, each);
        UNROLL for (uint f = 0; COUNTER != 0 && f < 8; ++f) {
          states[f] =
              step_counter_adder(states[f], each[f], adder_offset, adder.scale, adder.bound);
          totals[f] += each[f] = states[f].output;
        }
        if (OUTPUT == gives_cycles)
          store_filters(p, &tile, out + first * length + cycle, length, vload8(0, each));
        UNROLL for (uint s = 0; s < senders; ++s) {
          const int both = IN_RAILS == 2 ? each[2 * s] - each[2 * s + 1] : each[s];
          if (send(SENDS, SENDING, scales[s], sender.factor * both - offset, cycle, sent + s))
            overflows += s * IN_RAILS < tile.filters;
        }
      }
    }
    UNROLL for (uint s = 0; s < senders; ++s) {
      if (s * IN_RAILS < tile.filters)
        put_sent(sender, out, first / IN_RAILS + s, block, length, sent + s);
    }
  }

  if (OUTPUT == gives_totals) store_filters(p, &tile, out + first, 1, vload8(0, totals));
  if (senders > 0) tally_overflows(sender, overflows, tallies);
  uint saturated = 0;
  UNROLL for (uint f = 0; f < 8; ++f) saturated += f < tile.filters && states[f].saturated;
  if (COUNTER != 0 && adder.tally >= 0 && saturated != 0)
    atomic_add(tallies + adder.tally, saturated);
}
