// Counts of short streams, found with byte shuffles. See cpu/steps/streams/table_choice.cpp.
#pragma once

#include "bitspike/cpu/simd/scatter.hpp"

namespace bitspike::detail::cpu::simd {

template <class Simd>
static void scatter_shuffled(const Scatter& shared) {
  constexpr int lanes = 2 * Simd::lanes, half = shuffled_filters / 2;
  using Bytes = Vector<std::uint8_t, 2 * lanes>;
  using Shorts = Vector<i16, lanes>;
  using Pairs = Vector<u16, lanes>;
  static constexpr std::uint8_t ones_of_nibbles[] = {0, 1, 1, 2, 1, 2, 2, 3,
                                                     1, 2, 2, 3, 2, 3, 3, 4};
  const auto sixteen = [](const void* bytes) {
    return (Bytes)Simd::template repeat<4>(static_cast<const u32*>(bytes));
  };
  const Bytes ones = sixteen(ones_of_nibbles);
  const Scatter job = shared;
  for (i64 index = 0; index < job.hit_count; ++index) {
    const Hit hit = job.hits[index];
    const auto* row =
        reinterpret_cast<const ShuffledStream*>(job.counts) + __builtin_abs(hit.level);
    const Bytes bits[] = {sixteen(row->bits), sixteen(row->bits + 16)};
    const Bytes before[] = {sixteen(row->ones_before), sixteen(row->ones_before + 16)};
    const i16* weights = job.weights + hit.channel * job.channel_stride;
    const auto add = [&]<int sign>(Constant<sign>) {
      for_each_run<i16>(job, hit, [&](i64 tap, i16* sums) BS_INLINE_LAMBDA {
        for (i64 block = 0; block < job.run; block += shuffled_filters) {
          BS_UNROLL for (i64 at = block; at < block + half; at += lanes) {
            const auto places = loaded_once(load<Bytes>(weights + tap + at));
            const auto at_places = [&](const Bytes* table) {
              return Simd::shuffle(table[0], places) | Simd::shuffle(table[1], places ^ 0x80);
            };
            const Bytes last = at_places(bits) & load<Bytes>(weights + tap + at + half);
            const auto rest =
                (Pairs)(Simd::shuffle(ones, last & 15) + Simd::shuffle(ones, last >> 4));
            const auto whole = (Pairs)at_places(before);
            // A count of 256 does not fit a byte, so the parts meet in 16 bits.
            const auto add_to_sums = [&](i16* to, Pairs count, Pairs with_sign_on_top) {
              const Shorts terms = (Shorts)count * ((Shorts)with_sign_on_top >> 14);
              store(to, sign > 0 ? load<Shorts>(to) + terms : load<Shorts>(to) - terms);
            };
            add_to_sums(sums + at, (whole & 0xFF) + (rest & 0xFF), (Pairs)places << 9);
            add_to_sums(sums + at + half, (whole >> 8) + (rest >> 8), (Pairs)places << 1);
          }
        }
      });
    };
    hit.level > 0 ? add(Constant<1>{}) : add(Constant<-1>{});
  }
}

}  // namespace bitspike::detail::cpu::simd
