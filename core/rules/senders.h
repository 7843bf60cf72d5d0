// What turns a signed count in each cycle into the bit that a layer sends on: -1, 0 or 1.
#pragma once

#include "bitspike/core/rules/integers.h"

BS_RULES_BEGIN

enum {
  sends_bits,      // the count is 0 or 1 already
  sends_scaled,    // through a counter-adder
  sends_by_table,  // through a state machine
};

// What all senders of a layer share.
typedef struct {
  i32 kind;
  // A count is `factor` times the first of `in_rails` less any second, less an offset. With two
  // `out_rails` the second has the minus ones, and with one there are none.
  i32 in_rails, out_rails, factor;
  i32 bits, wraps, threshold, lowest;  // of a counter-adder
  // Of a machine: a count is held within +-`reach`, and an index within 0 to `last`.
  i32 reach, last;
  i32 first;  // what each holds before the first cycle
  i32 tally;  // for the cycles that overflow; a negative one is none
} Sender;

// As `level_of_sum` takes them. A machine has only the bias: counts in a cycle, times 2^16.
typedef struct {
  i64 bias;
  i32 multiplier, shift;
} SenderScale;

typedef struct {
  i32 held, sent, overflowed;
} SenderState;

// An integer neuron without a leak, which subtracts its threshold as it fires.
BS_RULE SenderState send_scaled(Sender of, SenderScale scale, i32 held, i32 count) {
  const i64 exact = (i64)held + level_of_sum(count, scale.multiplier, scale.bias, scale.shift);
  const i32 kept = (i32)accumulated(exact, of.bits, of.wraps);
  SenderState now;
  now.overflowed = kept != exact;
  now.sent = (kept >= of.threshold) - ((of.out_rails == 2) & (kept <= -of.threshold));
  const i32 left = kept - now.sent * of.threshold;
  now.held = left > of.lowest ? left : of.lowest;
  return now;
}

// Where a machine's move stands in its table. The bias comes in whole counts, evenly spread.
BS_RULE i32 move_index(Sender of, i64 bias, i32 held, i32 count, u32 cycle) {
  const u32 part = (u32)bias & 0xFFFF;
  const i32 added = (i32)(bias >> 16) + (i32)(((part * cycle & 0xFFFF) + part) >> 16);
  const i32 index = relu_level(held + clip_level(count + added, of.reach));
  return index < of.last ? index : of.last;
}

// An entry of the table is four times what the machine then holds, plus what it sends, plus 1.
BS_RULE SenderState send_by_entry(i32 entry) {
  SenderState now;
  now.held = entry >> 2;
  now.sent = (entry & 3) - 1;
  now.overflowed = 0;
  return now;
}

BS_RULES_END
