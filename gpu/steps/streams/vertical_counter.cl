// A vertical counter holds bit k of many counts in its plane k. It has PLANES of the type `Bits`.

#include "bitspike/gpu/parts/bit_planes.cl"

#define COUNT_BITS (PLANES <= 8 ? 8 : PLANES <= 16 ? 16 : 32)

// Adds two words to one plane, and returns the carries.
static inline Bits add_two(Bits* plane, Bits a, Bits b) {
  const Bits carries = bitselect(a, *plane, a ^ b);
  *plane ^= a ^ b;
  return carries;
}

static inline void carry_from(Bits* planes, uint first, Bits carries) {
  UNROLL for (uint k = first; k < PLANES; ++k) carries = add_two(planes + k, carries, 0);
}

// Adds `word` for i from 0 to 7 through a tree, and leaves the carries into plane 3 in `eights`.
#define ADD_EIGHT(planes, word, eights)                                       \
  {                                                                           \
    Bits ones[2], twos[2], fours[2];                                          \
    UNROLL for (uint i = 0; i < 8; ++i) {                                     \
      ones[i % 2] = word;                                                     \
      if (i % 2 == 1) twos[i / 2 % 2] = add_two(planes, ones[0], ones[1]);    \
      if (i % 4 == 3) fours[i / 4] = add_two((planes) + 1, twos[0], twos[1]); \
    }                                                                         \
    eights = add_two((planes) + 2, fours[0], fours[1]);                       \
  }

// Takes COUNT_BITS planes. Then word j % COUNT_BITS holds count j, in its field j / COUNT_BITS.
static inline void turn_planes(Bits* planes) { TURN_SQUARES(Bits, planes, COUNT_BITS) }
