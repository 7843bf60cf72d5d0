// Moves four neighbouring elements of the type UNIT at once: in one access where they are aligned
// and all wanted, and singly at an edge.

#include "bitspike/core/rules/prelude.h"

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)

typedef UNIT Unit;
typedef JOIN(UNIT, 4) Four;

// Those past `count` are zero.
static inline Four load_four(global const Unit* from, uint at, int count) {
  if (count >= 4 && at % 4 == 0) return *(global const Four*)(from + at);
  Four four = 0;
  if (count > 0) four.x = from[at];
  if (count > 1) four.y = from[at + 1];
  if (count > 2) four.z = from[at + 2];
  if (count > 3) four.w = from[at + 3];
  return four;
}

static inline void store_four(global Unit* to, uint at, int count, Four four) {
  if (count >= 4 && at % 4 == 0) {
    *(global Four*)(to + at) = four;
    return;
  }
  if (count > 0) to[at] = four.x;
  if (count > 1) to[at + 1] = four.y;
  if (count > 2) to[at + 2] = four.z;
  if (count > 3) to[at + 3] = four.w;
}
