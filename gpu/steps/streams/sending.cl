// The end of a kernel that sends streams. See core/steps/sending.hpp.

#include "bitspike/core/rules/senders.h"
#include "bitspike/gpu/steps/streams/arguments.h"
#include "bitspike/gpu/steps/streams/staging.cl"

typedef struct {
  Sender rule;
  global const SenderScale* scales;
  global const int *offsets, *table;
} Sending;

#define SENDING_ARGUMENTS                                          \
  Sender sender, global const SenderScale *restrict sender_scales, \
      global const int *restrict sender_offsets, global const int *restrict sender_table
#define SENDING sending_of(sender, sender_scales, sender_offsets, sender_table)

static inline Sending sending_of(Sender rule, global const SenderScale* scales,
                                 global const int* offsets, global const int* table) {
  const Sending sending = {rule, scales, offsets, table};
  return sending;
}

// What a sender holds, and its rails in the present block.
typedef struct {
  int held;
  uint ones, minus_ones;
} Sent;

static inline Sent nothing_sent(Sender rule) {
  const Sent sent = {rule.first, 0, 0};
  return sent;
}

// `send_scaled` under the terms of `sends_small`.
static inline __attribute__((always_inline)) bool send_small(Sender of, bool two_sided,
                                                             SenderScale scale, int count, uint bit,
                                                             Sent* sent) {
  const int highest = (1 << (of.bits - 1)) - 1;
  const int exact =
      sent->held + (int)(((long)count * scale.multiplier + scale.bias) >> scale.shift);
  int held = max(min(exact, highest), ~highest);
  const bool overflowed = held != exact;
  if (held >= of.threshold) {
    sent->ones |= bit;
    held -= of.threshold;
  } else if (two_sided && held <= -of.threshold) {
    sent->minus_ones |= bit;
    held += of.threshold;
  }
  sent->held = two_sided ? held : max(held, of.lowest);
  return overflowed;
}

// One cycle. `kind` is the rule's, as a constant if the program has it. Returns whether it
// overflowed.
static inline __attribute__((always_inline)) bool send(int kind, Sending with, SenderScale scale,
                                                       int count, uint cycle, Sent* sent) {
  if (kind >= sends_small)
    return send_small(with.rule, kind == sends_small_signed, scale, count, 1U << cycle % 32, sent);
  SenderState now = {0, count, 0};
  if (kind == sends_scaled) now = send_scaled(with.rule, scale, sent->held, count);
  if (kind == sends_by_table)
    now = send_by_entry(with.table[move_index(with.rule, scale.bias, sent->held, count, cycle)]);
  sent->held = now.held;
  if (now.sent > 0) sent->ones |= 1U << cycle % 32;
  if (kind != sends_bits && now.sent < 0) sent->minus_ones |= 1U << cycle % 32;
  return now.overflowed;
}

// Stores the block of the sender that has this `index` in the batch, and begins the next.
static inline __attribute__((always_inline)) void put_sent(Sender rule, global uint* out,
                                                           size_t index, uint block, uint length,
                                                           Sent* sent) {
  out += index * rule.out_rails * stored_blocks(length);
  put_block(out, block, length, sent->ones);
  if (rule.out_rails == 2) put_block(out + stored_blocks(length), block, length, sent->minus_ones);
  sent->ones = sent->minus_ones = 0;
}

static inline void tally_overflows(Sender rule, uint overflows, global uint* tallies) {
  if (rule.tally >= 0 && overflows != 0) atomic_add(tallies + rule.tally, overflows);
}
