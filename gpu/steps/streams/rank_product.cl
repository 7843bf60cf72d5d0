// Stochastic sums straight from the inputs' ranks. See rank_product.cpp.
//
// A panel is 16 terms of a sum, over a *part* of up to 256 cycles: for each of its WORDS words of
// 64, a step for each of a thread's four terms, and then the bytes that correct the signs. SIGNED
// inputs take a second step of those. IN_FOURS promises a multiple of four channels in a group.

#include "bitspike/gpu/steps/numbers/arguments.h"
#include "bitspike/gpu/steps/streams/encoder.cl"
#include "bitspike/gpu/steps/streams/panels.cl"

#define PART_CYCLES (64 * WORDS)
// Two bytes whose dot product with `as_digits` of a count is its negative.
#define MINUS_ONE 0x80FF

INLINE uint as_digits(int count) { return (count + (count & ~127)) & 0xFFFF; }

// A work-item lays out four terms of one filter in one panel.
kernel void lay_out_weights(uint items, global const int* levels, global uint* out,
                            Generator generator, global const uint* numbers, PanelJobs p,
                            uint channels, uint taps, uint parts) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint thread = i % 4, line = i / 4 % FILTERS, panel = i / 4 / FILTERS % p.panels;
  const uint tile = i / 4 / FILTERS / p.panels, own = filter_of_line(p, tile, line);
  const uint filter = tile / ((p.group_filters + FILTERS - 1) / FILTERS) * p.group_filters + own;
  out += (size_t)(i / 4 / FILTERS) * PANEL_WORDS + word_of_step(line, thread, 0);
  uint signs[2] = {0, 0}, counts[2] = {0, 0};
  UNROLL for (uint j = 0; j < 4; ++j) {
    const uint term = panel / parts * 16 + thread * 4 + j;
    const int level = own < p.group_filters && term < channels * taps
                          ? levels[(filter * channels + term % channels) * taps + term / channels]
                          : 0;
    int ones = 0;
    UNROLL for (uint k = 0; k < 2 * WORDS; ++k) {
      const uint block = panel % parts * 2 * WORDS + k, cycles = cycles_in(generator, block);
      uint bits = cycles ? encode_block(generator, numbers, 0, (uint2)0, block, abs(level)) : 0;
      bits = (level < 0 ? ~bits : bits) & cycles;
      out[(k / 2 * 4 + j) * STEP_WORDS + k % 2 * 32] = bits;
      ones += popcount(bits);
    }
    signs[j / 2] |= (level < 0 ? MINUS_ONE : 0U) << j % 2 * 16;
    counts[j / 2] |= as_digits(ones) << j % 2 * 16;
  }
  UNROLL for (uint k = 0; k < 2; ++k) {
    out[4 * WORDS * STEP_WORDS + 32 * k] = signs[k];
    if (SIGNED) out[(4 * WORDS + 1) * STEP_WORDS + 32 * k] = counts[k];
  }
}

// Four terms of each of a thread's two rows.
INLINE void load_ranks(int* ranks, global const int* in, global const Term* terms,
                       Convolution shape, const Corner* corners) {
  UNROLL for (int j = 0; j < (IN_FOURS ? 1 : 4); ++j) {
    const Term term = terms[j];
    UNROLL for (int r = 0; r < 2; ++r) {
      const bool inside = contains(shape.rows, corners[r].y + term.dy) &
                          contains(shape.columns, corners[r].x + term.dx);
      global const int* at = in + (corners[r].pixel + term.offset);
      if (IN_FOURS) {
        vstore4(inside ? *(global const int4*)at : (int4)0, r, ranks);
      } else {
        ranks[4 * r + j] = inside ? *at : 0;
      }
    }
  }
}

// 64 cycles of a thermometer code that has `ones` from their start on. This shift has no limit.
INLINE ulong thermometer(int ones) {
  ulong bits;
  asm("shr.u64 %0, %1, %2;" : "=l"(bits) : "l"(~0UL), "r"(max(64 - ones, 0)));
  return bits;
}

TAKES_PANELS(multiply_ranks)

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void multiply_ranks(
    global const int* restrict in, global const uint* restrict weights,
    global const Term* restrict terms, global int* restrict slices, PanelJobs p, Convolution shape,
    uint parts) {
  OPEN_PANELS(panels, p, weights)
  for (uint index = get_group_id(0); index < p.jobs; index += get_num_groups(0)) {
    const Job job = job_of(p, index);
    begin_job(&panels, p, job);
    Corner corners[2];
    UNROLL for (int r = 0; r < 2; ++r) {
      corners[r] = corner_of(shape.rows, shape.columns, min(job.first_row + 8 * r, p.rows - 1));
      corners[r].pixel =
          corners[r].pixel * shape.channels + job.group * (shape.channels / shape.groups);
    }
    uint term = job.first_panel / parts * 16 + get_local_id(0) % 4 * 4;
    uint part = job.first_panel % parts;
    int sums[THREAD_SUMS], coming[8];
    UNROLL for (int i = 0; i < THREAD_SUMS; ++i) sums[i] = 0;
    load_ranks(coming, in, terms + term, shape, corners);

    _Pragma("unroll 1") for (uint left = job.panels; left > 0; --left) {
      int ones[8];
      uint signs[8];
      UNROLL for (int i = 0; i < 8; ++i) {
        signs[i] = SIGNED ? coming[i] >> 31 : 0;
        ones[i] = SIGNED ? (int)abs(coming[i]) : coming[i];
        if (!ONE_PART) ones[i] = clamp(ones[i] - (int)part * PART_CYCLES, 0, PART_CYCLES);
      }
      if (ONE_PART || ++part == parts) {
        part = 0;
        term += 16;
        load_ranks(coming, in, terms + term, shape, corners);
      }
      next_panel(&panels, p);

      UNROLL for (int word = 0; word < WORDS; ++word) {
        uint x[4][4], bytes[2][4];
        UNROLL for (int i = 0; i < 8; ++i) {
          const ulong bits = thermometer(ones[i] - 64 * word);
          x[i % 4][i / 4] = (uint)bits ^ signs[i];
          x[i % 4][i / 4 + 2] = (uint)(bits >> 32) ^ signs[i];
        }
        UNROLL for (int i = 0; word == 0 && i < 4; ++i) {
          const int own = i % 2 * 4 + i / 2 * 2;
          bytes[0][i] = as_digits((ones[own] ^ signs[own]) - signs[own]) |
                        as_digits((ones[own + 1] ^ signs[own + 1]) - signs[own + 1]) << 16;
          bytes[1][i] = (signs[own] & MINUS_ONE) | (signs[own + 1] & MINUS_ONE) << 16;
        }
        begin_products();
        UNROLL for (int j = 0; j < 4; ++j) multiply_step(sums, x[j], &panels, 4 * word + j, 1, 1);
        UNROLL for (int j = 0; word == 0 && j <= SIGNED; ++j) {
          multiply_step(sums, bytes[j], &panels, 4 * WORDS + j, 0, 1);
        }
        await_products(sums);
      }
    }
    store_sums(p, job, slices, sums);
  }
}
