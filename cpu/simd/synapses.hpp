// Adds the weights of the inputs that fired, and lets them learn.
#pragma once

#include "bitspike/cpu/simd/vectors.hpp"

namespace bitspike::detail::cpu::simd {

inline constexpr int word_synapses = 64, byte_vectors = 4;

/// Calls `add(first event, end, sums)` for each list.
template <class Sum, int width, class Add>
static BS_INLINE void for_each_list(const Events& shared, const Add& add) {
  constexpr i64 line = 64;
  const Events job = shared;
  const char* coming = job.slab + job.coming_bytes;
  const char* const end = coming + job.coming_bytes;
  const i64 share = job.coming_bytes / line / job.list_count + 1;
  for (i64 index = 0; index < job.list_count; ++index) {
    for (i64 i = 0; i < share && coming < end; ++i, coming += line) {
      __builtin_prefetch(coming, 0, 2);
    }
    const auto [row, first, count] = job.lists[index];
    add(job.events + first, job.events + first + count,
        static_cast<Sum*>(job.sums) + i64{row} * width);
  }
}

/// As one register, since indexed operands take Intel's processors two slots each.
static BS_INLINE const char* weights_of(const char* slab, u16 event) {
  const char* weights = slab + i64{event} * event_bytes;
  asm("" : "+r"(weights));
  return weights;
}

template <class Simd, class T>
static void add_words(const Events& job) {
  using Sums = Vector<T, Simd::lanes>;
  constexpr int vectors = word_synapses / Simd::lanes;
  const char* const slab = job.slab;
  for_each_list<T, word_synapses>(job, [&](const u16* event, const u16* end,
                                           T* out) BS_INLINE_LAMBDA {
    Sums sums[vectors];
    BS_UNROLL for (int v = 0; v < vectors; ++v) sums[v] = load<Sums>(out + v * Simd::lanes);
    do {
      const char* weights = weights_of(slab, *event);
      BS_UNROLL for (int v = 0; v < vectors; ++v) sums[v] += load<Sums>(weights + v * sizeof(Sums));
    } while (++event != end);
    BS_UNROLL for (int v = 0; v < vectors; ++v) store(out + v * Simd::lanes, sums[v]);
  });
}

/// Pairs of bytes are added as they are, and the upper ones again on their own, which gives the
/// lower ones' sum by difference. Byte b of each word belongs to the b-th of four vectors of sums.
template <class Simd>
static void add_bytes(const Events& job) {
  using Pairs = Vector<u16, 2 * Simd::lanes>;
  using Words = Vector<u32, Simd::lanes>;
  constexpr int width = 4 * byte_vectors * Simd::lanes;
  constexpr i64 capacity = 0xFFFF / 0xFF;
  const char* const slab = job.slab;
  for_each_list<u32, width>(job, [&](const u16* event, const u16* end, u32* out) BS_INLINE_LAMBDA {
    do {
      const i64 count = smaller<i64>(end - event, capacity);
      Pairs both[byte_vectors] = {}, upper[byte_vectors] = {};
      for (const u16* last = event + count; event != last; ++event) {
        const char* weights = weights_of(slab, *event);
        BS_UNROLL for (int v = 0; v < byte_vectors; ++v) {
          const auto pairs = loaded_once(load<Pairs>(weights + v * sizeof(Pairs)));
          both[v] += pairs;
          upper[v] += pairs >> 8;
        }
      }
      const auto zeros = static_cast<u32>(count * byte_zero);
      BS_UNROLL for (int v = 0; v < byte_vectors; ++v) {
        const auto even = (Words)(both[v] - (upper[v] << 8)), odd = (Words)upper[v];
        const Words found[] = {even & 0xFFFF, odd & 0xFFFF, even >> 16, odd >> 16};
        BS_UNROLL for (int b = 0; b < 4; ++b) {
          u32* sums = out + (4 * v + b) * Simd::lanes;
          store(sums, load<Words>(sums) + found[b] - zeros);
        }
      }
      // Or else the compiler would hold all the sums on the stack meanwhile.
      asm("" ::: "memory");
    } while (event != end);
  });
}

static void multiply_plastic(const float* inputs, const u64* marks, i64 words, const float* weights,
                             const float* bias, i64 outputs, float* __restrict out) {
  for (i64 i = 0; i < outputs; ++i) out[i] = bias[i];
  for_each_mark(marks, words, [&](i64 input) {
    const float value = inputs[input];
    const float* row = weights + input * outputs;
    for (i64 i = 0; i < outputs; ++i) out[i] = BS_FMA(value, row[i], out[i]);
  });
  for (i64 i = 0; i < outputs; ++i) out[i] = finish_sum(out[i]);
}

/// Whole rows for the inputs that fired, and in the other rows the columns of the neurons that did.
static void learn(const Learning& shared) {
  const Learning job = shared;
  const auto learned = [&](float weight, float pre, float pre_trace, i64 i) {
    return stdp_weight(job.rule, weight, pre, pre_trace, job.post[i], job.post_traces[i]);
  };
  for_each_mark(job.pre_marks, (job.inputs + 63) / 64, [&](i64 j) {
    float* row = job.weights + j * job.outputs;
    const float pre = job.pre[j], pre_trace = job.pre_traces[j];
    BS_VECTOR_LOOP for (i64 i = 0; i < job.outputs; ++i) {
      row[i] = learned(row[i], pre, pre_trace, i);
    }
  });
  for_each_mark(job.post_marks, (job.outputs + 63) / 64, [&](i64 i) {
    constexpr i64 piece = 64;
    float column[piece];
    for (i64 first = 0; first < job.inputs; first += piece) {
      const i64 count = smaller(piece, job.inputs - first);
      float* weights = job.weights + first * job.outputs + i;
      for (i64 j = 0; j < count; ++j) column[j] = weights[j * job.outputs];
      BS_VECTOR_LOOP for (i64 j = 0; j < count; ++j) {
        const float pre = job.pre[first + j];
        const float moved = learned(column[j], pre, job.pre_traces[first + j], i);
        column[j] = pre == 0 ? moved : column[j];
      }
      for (i64 j = 0; j < count; ++j) weights[j * job.outputs] = column[j];
    }
  });
}

static void trace(const float* traces, float decay, const float* spikes, i64 count,
                  float* __restrict out) {
  for (i64 i = 0; i < count; ++i) out[i] = stdp_trace(traces[i], decay, spikes[i]);
}

}  // namespace bitspike::detail::cpu::simd
