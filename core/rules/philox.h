// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011) and the comparator that it feeds.
#pragma once

#include "bitspike/core/rules/prelude.h"

BS_RULES_BEGIN

#define BS_PHILOX_ROUNDS 10
#define BS_PHILOX_MULTIPLIER_0 0xD2511F53U
#define BS_PHILOX_MULTIPLIER_1 0xCD9E8D57U
#define BS_PHILOX_WEYL_0 0x9E3779B9U
#define BS_PHILOX_WEYL_1 0xBB67AE85U

typedef struct {
  u32 word[4];
} PhiloxBlock;

BS_RULE PhiloxBlock philox(PhiloxBlock counter, u32 key0, u32 key1) {
  for (int pass = 0; pass < BS_PHILOX_ROUNDS; ++pass) {
    const u64 first = (u64)BS_PHILOX_MULTIPLIER_0 * counter.word[0];
    const u64 second = (u64)BS_PHILOX_MULTIPLIER_1 * counter.word[2];
    counter.word[0] = (u32)(second >> 32) ^ counter.word[1] ^ key0;
    counter.word[1] = (u32)second;
    counter.word[2] = (u32)(first >> 32) ^ counter.word[3] ^ key1;
    counter.word[3] = (u32)first;
    key0 += BS_PHILOX_WEYL_0;
    key1 += BS_PHILOX_WEYL_1;
  }
  return counter;
}

// Which stream of a run. `site` is 256 * node + role.
typedef struct {
  u32 seed, site, stream, sample, step;
} PhiloxStream;

// Bit planes 4 * quad to 4 * quad + 3, most significant first, of cycles 32 * block and up.
BS_RULE PhiloxBlock philox_planes(PhiloxStream of, u32 block, u32 quad) {
  const PhiloxBlock counter = {{8 * block + quad, of.stream, of.sample, of.step}};
  return philox(counter, of.seed, of.site);
}

// Bit t is r[32 * block + t] < level, for `bits`-bit numbers r and a level from 0 to 2^bits.
BS_RULE u32 philox_compare(PhiloxStream of, u32 block, u32 level, i32 bits) {
  if ((level >> bits) != 0) return 0xFFFFFFFFU;
  u32 less = 0;
  u32 undecided = 0xFFFFFFFFU;
  // Once the level's remaining bits are zero, no further cycle can turn out smaller.
  u32 rest = level << (32 - bits);
  for (u32 quad = 0; rest != 0 && undecided != 0; ++quad) {
    const PhiloxBlock planes = philox_planes(of, block, quad);
    for (int plane = 0; plane < 4; ++plane) {
      const u32 level_bit = 0U - (rest >> 31);
      less |= undecided & level_bit & ~planes.word[plane];
      undecided &= ~(level_bit ^ planes.word[plane]);
      rest <<= 1;
    }
  }
  return less;
}

BS_RULES_END
