#include "bitspike/gpu/steps/streams/generate.cl"

// A work-item makes one word of a weight, for each adder and rail that takes it. Of each group,
// there are `filters` from `first_filter` on. `places` and `passed` may be null.
kernel void generate_weights(uint items, global const int* levels, global ulong* out,
                             Generator generator, global const ulong* lines, Cycle cycle,
                             global const uint* places, global const ulong* passed, WeightBank p,
                             uint first_filter, uint filters) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint words = (generator.length + 63) / 64, word = i % words;
  const uint fan_in = p.channels * p.taps, place = i / words % fan_in, made = i / words / fan_in;
  const uint filter = made / filters * p.group_filters + first_filter + made % filters;
  const uint index = filter * fan_in + place % p.channels * p.taps + place / p.channels;
  const int signed_level = levels[index];
  const uint level = min(p.own_rails == 2 ? abs(signed_level) : (uint)relu_level(signed_level),
                         1U << generator.bits);
  const uint own = index % p.generators;
  uint start = own;
  if (generator.kind != from_philox) {
    start = (p.first + (places ? places[own] : 0) + (ulong)own * p.stride) % cycle.period;
  }
  const uint rotation = p.rotation == 0 ? 0 : own % generator.bits * p.rotation % generator.bits;
  const ulong bits =
      word_of_stream(generator, lines, cycle, start, rotation, (uint2)0, level, word);
  const ulong kept = passed ? passed[place * words + word] : cycles_of_word(generator.length, word);
  for (uint adder = 0; adder < p.own_rails; ++adder) {
    for (uint rail = 0; rail < p.rails; ++rail) {
      const bool has_ones = p.own_rails == 1 || (rail ^ adder) == (signed_level < 0);
      const ulong stream = rail & p.complemented ? ~bits : bits;
      out[(((made * p.own_rails + adder) * fan_in + place) * p.rails + rail) * words + word] =
          has_ones ? stream & kept : 0;
    }
  }
}
