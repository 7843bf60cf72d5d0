// From one form of spikes to another, and the table of the kernels of spiking networks.
#pragma once

#include "bitspike/cpu/simd/neurons.hpp"
#include "bitspike/cpu/simd/rails.hpp"
#include "bitspike/cpu/simd/synapses.hpp"

namespace bitspike::detail::cpu::simd {

/// The signs of `signs_of(vector)` for 64 words.
template <class Simd, class Signs>
static BS_INLINE u64 word_of_signs(const u32* from, const Signs& signs_of) {
  using Words = Vector<u32, Simd::lanes>;
  u64 word = 0;
  BS_UNROLL for (int i = 0; i < 64; i += Simd::lanes) {
    word |= u64{Simd::signs((Vector<i32, Simd::lanes>)signs_of(load<Words>(from + i)))} << i;
  }
  return word;
}

template <class Simd>
static void pack(const void* numbers, Number number, i64 count, u64* marks) {
  const u32 kept = number == Number::real ? 0x7FFFFFFF : 0xFFFFFFFF;
  const auto* from = static_cast<const u32*>(numbers);
  for (; count >= 64; count -= 64, from += 64) {
    *marks++ = ~word_of_signs<Simd>(from, [&](auto words) { return (words & kept) == 0; });
  }
  if (count == 0) return;
  u64 last = 0;
  for (i64 i = 0; i < count; ++i) last |= u64{(load<u32>(from + i) & kept) != 0} << i;
  *marks = last;
}

static i64 count_marks(const u64* marks, i64 words) {
  i64 count = 0;
  for (i64 word = 0; word < words; ++word) count += __builtin_popcountll(marks[word]);
  return count;
}

static void convert(const void* numbers, Number from, i64 count, void* __restrict out) {
  if (from == Number::real) {
    const auto* reals = static_cast<const float*>(numbers);
    for (i64 i = 0; i < count; ++i) static_cast<i32*>(out)[i] = static_cast<i32>(reals[i]);
  } else {
    const auto* levels = static_cast<const i32*>(numbers);
    for (i64 i = 0; i < count; ++i) static_cast<float*>(out)[i] = static_cast<float>(levels[i]);
  }
}

template <class Simd>
static void pick(const u32* words, int bit, i64 count, SpikeForm form, void* __restrict out) {
  if (form == SpikeForm::packed) {
    const auto raised = [&](auto some) { return some << (31 - bit); };
    for (i64 at = 0; at < count; at += 64) {
      static_cast<u64*>(out)[at / 64] = word_of_signs<Simd>(words + at, raised);
    }
  } else {
    const u32 one = form == SpikeForm::real ? BS_BITS_OF(1.0F) : 1;
    for (i64 i = 0; i < count; ++i) static_cast<u32*>(out)[i] = -(words[i] >> bit & 1) & one;
  }
}

static void add_inputs(const void* a, const void* b, Number number, i64 count, void* out) {
  if (number == Number::real) {
    const auto *x = static_cast<const float*>(a), *y = static_cast<const float*>(b);
    BS_VECTOR_LOOP for (i64 i = 0; i < count; ++i) static_cast<float*>(out)[i] = x[i] + y[i];
  } else {
    const auto *x = static_cast<const i32*>(a), *y = static_cast<const i32*>(b);
    BS_VECTOR_LOOP for (i64 i = 0; i < count; ++i) {
      static_cast<i32*>(out)[i] = add_levels(x[i], y[i]);
    }
  }
}

static void draw(PhiloxStream of, const u32* stream_numbers, i64 count, u32 block, int bits,
                 u32* planes) {
  for (int quad = 0; 4 * quad < bits; ++quad, planes += 4 * count) {
    BS_VECTOR_LOOP for (i64 i = 0; i < count; ++i) {
      const PhiloxBlock drawn =
          philox_planes({of.seed, of.site, stream_numbers[i], of.sample, of.step}, block, quad);
      BS_UNROLL for (int plane = 0; plane < 4; ++plane) {
        planes[plane * count + i] = drawn.word[plane];
      }
    }
  }
}

template <class Ints>
static BS_INLINE Ints signed_bits(Ints levels, Ints numbers) {
  return (levels > numbers ? 1 : 0) - (levels < -numbers ? 1 : 0);
}

static void compare_shared(const i32* levels, i64 count, u32 number, i32* __restrict out) {
  for (i64 i = 0; i < count; ++i) out[i] = signed_bits(levels[i], static_cast<i32>(number));
}

template <class Simd>
static void compare_drawn(const i32* levels, i64 count, const u32* planes, int bits, int cycle,
                          i32* out) {
  in_pieces<Simd::lanes>(0, count, [&]<int size>(i64 at, Constant<size>) {
    using Ints = Vector<i32, size>;
    Ints numbers = {};
    for (int plane = 0; plane < bits; ++plane) {
      numbers += numbers + (load<Ints>(planes + plane * count + at) >> cycle & 1);
    }
    store(out + at, signed_bits(load<Ints>(levels + at), numbers));
  });
}

template <class Simd>
static constexpr SpikeKernels spike_kernels() {
  return {.pack = pack<Simd>,
          .count = count_marks,
          .convert = convert,
          .pick = pick<Simd>,
          .add = add_inputs,
          .draw = draw,
          .compare_shared = compare_shared,
          .compare_drawn = compare_drawn<Simd>,
          .real_synapses = {add_words<Simd, float>, word_synapses},
          .int_synapses = {add_words<Simd, u32>, word_synapses},
          .byte_synapses = {add_bytes<Simd>, 4 * byte_vectors * Simd::lanes},
          .step_reals = step_reals,
          .step_integers = step_integers<Simd>,
          .scale = scale_sums<Simd>,
          .scale_voltages = scale_voltages,
          .multiply_plastic = multiply_plastic,
          .learn = learn,
          .trace = trace,
          .rails = rail_kernels<Simd>()};
}

}  // namespace bitspike::detail::cpu::simd
