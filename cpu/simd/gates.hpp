// The steps around `GateConv`, as loops that the compiler vectorises.
#pragma once

#include "bitspike/cpu/simd/adders.hpp"
#include "bitspike/cpu/simd/senders.hpp"
#include "bitspike/cpu/simd/streams.hpp"

namespace bitspike::detail::cpu::simd {

template <class Simd>
static i64 combine_rails(const CombineRails& step, const i32* __restrict in, const i32* offsets,
                         i64 pixels, i32* __restrict out) {
  const i64 count = pixels * step.filters, filters = step.filters;
  const i32 factor = step.factor, most = step.most;
  u32 held = 0;
  const auto combine = [&](i32 first, i32 second) BS_INLINE_LAMBDA {
    held += larger(first, second) > most ? 1 : 0;
    return factor * (smaller(first, most) - smaller(second, most));
  };
  if (step.rails == 2) {
    for (i64 i = 0; i < count; ++i) out[i] = combine(in[2 * i], in[2 * i + 1]);
  } else {
    for (i64 i = 0; i < count; ++i) out[i] = combine(in[i], 0);
  }
  for (i64 pixel = 0; pixel < pixels; ++pixel, out += filters) {
    in_pieces<Simd::lanes>(0, filters, [&]<int size>(i64 at, Constant<size>) {
      store(out + at, load<Vector<i32, size>>(out + at) - offsets[pixel]);
    });
  }
  return held;
}

static void logic(u32 table, const u64* const operands[3], u64* __restrict out, i64 words) {
  // The table becomes an exclusive OR of products of the operands.
  table ^= (table & 0x55) << 1;
  table ^= (table & 0x33) << 2;
  table ^= (table & 0x0F) << 4;
  u64 has[8];
  for (int k = 0; k < 8; ++k) has[k] = 0 - u64{table >> k & 1};
  const u64 *first = operands[0], *second = operands[1], *third = operands[2];
  for (i64 i = 0; i < words; ++i) {
    const auto of_first = [&](int k) { return has[k] ^ (has[k + 1] & first[i]); };
    const auto of_two = [&](int k) { return of_first(k) ^ (of_first(k + 2) & second[i]); };
    out[i] = of_two(0) ^ (of_two(4) & third[i]);
  }
}

template <class Simd>
static constexpr GateKernels gate_kernels() {
  return {.compare_windows = compare_windows<Simd>,
          .cut_windows = cut_windows<Simd>,
          .combine_rails = combine_rails<Simd>,
          .logic = logic,
          .count_streams = count_streams,
          .add_terms = add_terms<Simd>,
          .add_cycles = add_cycles<Simd>,
          .add_prefixes = add_prefixes<Simd>,
          .add_span = add_span,
          .send = send_span<Simd>};
}

}  // namespace bitspike::detail::cpu::simd
