// From levels to streams, and from streams to the planes that the product reads.
#pragma once

#include "bitspike/cpu/simd/vectors.hpp"

namespace bitspike::detail::cpu::simd {

static BS_INLINE void count_streams(const u64* words, i64 streams, i64 words_each, u32* ones) {
  for (i64 stream = 0; stream < streams; ++stream, words += words_each) {
    u64 count = 0;
    for (i64 i = 0; i < words_each; ++i) count += __builtin_popcountll(words[i]);
    ones[stream] = count;
  }
}

template <bool keep_high>
static BS_INLINE u32 split_streams(const u64* __restrict words, i64 streams, i64 words_each,
                                   u32* __restrict halves, u32* __restrict parity,
                                   u32* __restrict ones) {
  for (i64 i = 0; i < streams * words_each; ++i) {
    halves[i] = static_cast<u32>(keep_high ? words[i] >> 32 : words[i]);
    parity[i] = static_cast<u32>(words[i] ^ (words[i] >> 32));
  }
  u64 both = 0;
  for (i64 i = 0; i < streams * words_each; ++i) {
    both += __builtin_popcountll(words[i] & (words[i] >> 32));
  }
  count_streams(words, streams, words_each, ones);
  return both;
}

static u32 split(const Split& job) {
  const auto& [words, streams, each, keep_high, halves, parity, ones] = job;
  return keep_high ? split_streams<true>(words, streams, each, halves, parity, ones)
                   : split_streams<false>(words, streams, each, halves, parity, ones);
}

/// One stream. `plane(bit, word, Longs{})` gives words of NOT r.
template <class Simd, class Plane>
static BS_INLINE void compare_stream(const Streaming& job, i64 stream, const Plane& plane) {
  const u64 level = job.levels[stream];
  const int bits = level == 0 ? 0 : job.bits;
  in_pieces<Simd::lanes / 2>(0, job.words, [&]<int size>(i64 word, Constant<size>) {
    using Longs = Vector<u64, size>;
    Longs less = {};
    for (int bit = 0; bit < bits; ++bit) {
      const Longs zeros = plane(bit, job.first_word + word, Longs{});
      const u64 level_bit = 0 - (level >> bit & 1);
      less = (less & zeros) | ((less | zeros) & level_bit);
    }
    store(job.out + stream * job.words + word, less | (0 - (level >> job.bits)));
  });
}

template <class Simd>
static void compare(const Streaming& job, const u64* planes, i64 stride) {
  for (i64 stream = 0; stream < job.streams; ++stream) {
    compare_stream<Simd>(job, stream, [&]<class Longs>(int bit, i64 word, Longs) {
      return load<Longs>(planes + bit * stride + word);
    });
  }
}

template <class Simd>
static void compare_windows(const Streaming& job, const Windows& windows) {
  const i64 stride = windows.stride;
  for (i64 stream = 0; stream < job.streams; ++stream) {
    const u64* planes = windows.planes + windows.starts[stream] / 64;
    const u64 shift = windows.starts[stream] % 64;
    const int places = windows.rotations[stream];
    compare_stream<Simd>(job, stream, [&]<class Longs>(int bit, i64 word, Longs) {
      const u64* from = planes + (bit - places + (bit < places ? job.bits : 0)) * stride + word;
      return load<Longs>(from) >> shift | load<Longs>(from + 1) << 1 << (63 - shift);
    });
  }
}

template <class Simd>
static void cut_windows(const Streaming& shared, const Windows& lines) {
  const Streaming job = shared;
  const Windows windows = lines;
  for (i64 stream = 0; stream < job.streams; ++stream) {
    const u32 start = windows.starts[stream];
    const u64* from = windows.planes + job.levels[stream] * windows.stride + start / 64;
    const u64 shift = start % 64;
    in_pieces<Simd::lanes / 2>(0, job.words, [&]<int size>(i64 word, Constant<size>) {
      using Longs = Vector<u64, size>;
      store(job.out + stream * job.words + word,
            load<Longs>(from + word) >> shift | load<Longs>(from + word + 1) << 1 << (63 - shift));
    });
  }
}

/// `philox_compare` for both halves of a word in each lane. A Philox word is the low half of its
/// lane, where a widening multiplication wants it; the high half is ignored.
template <class Simd, class Longs>
static BS_INLINE Longs philox_words(PhiloxStream of, Longs stream, Longs word, Longs level,
                                    int bits) {
  constexpr u64 low = 0xFFFFFFFF;
  Longs less = {};
  Longs undecided = ~less;
  Longs rest = level << (64 - bits);
  for (u32 quad = 0; Simd::any(undecided & (Longs)(rest != 0)); ++quad) {
    Longs blocks[2][4];
    BS_UNROLL for (u32 half = 0; half < 2; ++half) {
      blocks[half][0] = 16 * word + (8 * half + quad);
      blocks[half][1] = stream;
      blocks[half][2] = Longs{} + of.sample;
      blocks[half][3] = Longs{} + of.step;
    }
    BS_UNROLL for (u32 pass = 0; pass < BS_PHILOX_ROUNDS; ++pass) {
      BS_UNROLL for (auto& block : blocks) {
        const Longs first = Simd::multiply_low(block[0], BS_PHILOX_MULTIPLIER_0);
        const Longs second = Simd::multiply_low(block[2], BS_PHILOX_MULTIPLIER_1);
        block[0] = (second >> 32) ^ (block[1] ^ (of.seed + pass * BS_PHILOX_WEYL_0));
        block[1] = second;
        block[2] = (first >> 32) ^ (block[3] ^ (of.site + pass * BS_PHILOX_WEYL_1));
        block[3] = first;
      }
    }
    BS_UNROLL for (int index = 0; index < 4; ++index) {
      const Longs plane = (blocks[0][index] & low) | (blocks[1][index] << 32);
      const auto level_bit = (Longs)((Vector<i64, Simd::lanes / 2>)rest < 0);
      less |= undecided & level_bit & ~plane;
      undecided &= ~(level_bit ^ plane);
      rest += rest;
    }
  }
  return less;
}

template <class Simd>
static void philox_streams(const Streaming& job, PhiloxStream of, const u32* stream_numbers) {
  constexpr int lanes = Simd::lanes / 2;
  using Longs = Vector<u64, lanes>;
  Longs counting;
  for (int lane = 0; lane < lanes; ++lane) counting[lane] = lane;

  // The words of a stream that fill no vector wait here for those of other streams.
  u64 numbers[lanes] = {}, words[lanes] = {}, levels[lanes] = {};
  u64* targets[lanes];
  int waiting = 0;
  const auto flush = [&] {
    const Longs less = philox_words<Simd>(of, load<Longs>(numbers), load<Longs>(words),
                                          load<Longs>(levels), job.bits);
    for (int lane = 0; lane < waiting; ++lane) *targets[lane] = less[lane];
    waiting = 0;
  };

  for (i64 stream = 0; stream < job.streams; ++stream) {
    const u32 level = job.levels[stream];
    u64* out = job.out + stream * job.words;
    if (level == 0 || level >> job.bits != 0) {
      __builtin_memset(out, level == 0 ? 0 : 0xFF, 8 * job.words);
      continue;
    }
    i64 word = 0;
    for (; word + lanes <= job.words; word += lanes) {
      store(out + word,
            philox_words<Simd>(of, Longs{} + stream_numbers[stream],
                               counting + (job.first_word + word), Longs{} + level, job.bits));
    }
    for (; word < job.words; ++word) {
      numbers[waiting] = stream_numbers[stream];
      words[waiting] = job.first_word + word;
      levels[waiting] = level;
      targets[waiting] = out + word;
      if (++waiting == lanes) flush();
    }
  }
  if (waiting > 0) flush();
}

}  // namespace bitspike::detail::cpu::simd
