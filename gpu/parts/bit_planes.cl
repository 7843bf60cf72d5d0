// Turning bits: between streams and cycles, and between counts and their planes.

// Within each square of `side` bits, bit j of word i becomes bit i of word j. There are `side`
// words.
#define TURN_SQUARES(Word, words, side)                                \
  _Pragma("unroll") for (int round = 0; round < 5; ++round) {          \
    const uint reach = 1U << round;                                    \
    const Word lower = ~0U / ((1U << reach) + 1);                      \
    _Pragma("unroll") for (uint pair = 0; pair < (side) / 2; ++pair) { \
      if (reach >= (side)) break;                                      \
      const uint k = pair / reach * 2 * reach + pair % reach;          \
      const Word a = (words)[k], b = (words)[k + reach];               \
      (words)[k] = bitselect(b << reach, a, lower);                    \
      (words)[k + reach] = bitselect(b, a >> reach, lower);            \
    }                                                                  \
  }

static inline __attribute__((always_inline)) void turn_words(uint* words) {
  TURN_SQUARES(uint, words, 32)
}
