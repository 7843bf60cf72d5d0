// Counts by cycle on the tensor cores. See cycle_product.cpp.
//
// A *piece* is 64 channels and rails of a pixel in one cycle, and a step takes four. With COUNTER
// the counts go through a counter-adder. Otherwise each group's is held at the limit, and two
// totals share a register. With SENDS the result is streams, and if it is GROUPED a cycle's count
// is the sum over its groups.

#include "bitspike/core/rules/gates.h"
#include "bitspike/gpu/parts/bit_planes.cl"
#include "bitspike/gpu/steps/streams/panels.cl"
#include "bitspike/gpu/steps/streams/sending.cl"

// Makes (cycles, samples, planes, staged pixels) of pieces. A work-item turns a word of 32 streams,
// and its neighbours fill whole sectors of memory on both sides.
kernel void stage_cycles(uint items, global const uint2* restrict in, global uint* restrict out,
                         CycleLayout p, uint pieces) {
  const uint i = get_global_id(0), words = stored_blocks(p.length) / 2;
  const uint piece = i / 8 / words * 4 + i / 2 % 4, word = i / 8 % words;
  if (i >= items || piece >= pieces) return;
  const uint pixels = p.rows.size * p.columns.size, pixel = piece % pixels;
  const uint plane = piece / pixels % p.planes, image = piece / pixels / p.planes;
  const int y = input_position(p.shape.rows, p.rows, pixel / p.columns.size);
  const int x = input_position(p.shape.columns, p.columns, pixel % p.columns.size);
  const uint streams = p.shape.channels / p.shape.groups * p.rails, first = 64 * plane + i % 2 * 32;
  const uint count =
      contains(p.shape.rows, y) && contains(p.shape.columns, x) ? sub_sat(streams, first) : 0;
  const uint from = (image / p.shape.groups * p.shape.rows.size + y) * p.shape.columns.size + x;
  in += ((from * p.shape.groups + image % p.shape.groups) * (streams >> p.complemented) +
         (first >> p.complemented)) *
            words +
        word;
  uint blocks[2][32];
  UNROLL for (uint j = 0; j < 32; ++j) {
    const uint2 both =
        j < count ? in[(j >> p.complemented) * words] ^ (0U - (j & p.complemented)) : (uint2)0;
    blocks[0][j] = both.x;
    blocks[1][j] = both.y;
  }
  out += ((size_t)64 * word * pieces + piece) * 2 + i % 2;
  UNROLL for (uint k = 0; k < 2; ++k) {
    turn_words(blocks[k]);
    UNROLL for (uint j = 0; j < 32; ++j, out += 2 * pieces) {
      if (64 * word + 32 * k + j < p.length) *out = blocks[k][j];
    }
  }
}

// A work-item turns one block of the 32 streams that meet half a piece in one filter.
kernel void lay_out_cycles(uint items, global const uint* in, global const uint* bias,
                           global const CyclePiece* pieces, global uint* out, PanelJobs jobs,
                           CycleLayout p) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint at = i % STEP_WORDS, line = at / 64 * 8 + at % 32 / 4, second = at / 32 % 2;
  const uint steps = p.cycle_panels * PANEL_STEPS, blocks = blocks_of(p.length);
  const uint block = i / STEP_WORDS % blocks, step = i / STEP_WORDS / blocks % steps;
  const uint tile = i / STEP_WORDS / blocks / steps, own = filter_of_line(jobs, tile, line);
  const uint filter = tile / (jobs.across / p.shape.groups) * jobs.group_filters + own;
  const CyclePiece piece = pieces[4 * step + at % 4];
  const uint streams = p.shape.channels / p.shape.groups * p.rails,
             stored = stored_blocks(p.length);
  const size_t first =
      piece.offset == BIAS_PIECE
          ? filter
          : (size_t)(filter * p.shape.rows.taps * p.shape.columns.taps + piece.tap) * streams +
                64 * piece.plane;
  if (piece.offset == BIAS_PIECE) in = bias;
  uint words[32];
  UNROLL for (uint j = 0; j < 32; ++j) {
    const uint bit = 32 * second + j;
    const bool real = own < jobs.group_filters && bit >= piece.first && bit < piece.end;
    words[j] = real ? in[(first + bit) * stored + block] : 0;
  }
  turn_words(words);
  out += (((size_t)tile * p.length + 32 * block) * steps + step) * STEP_WORDS + at;
  UNROLL for (uint j = 0; j < 32; ++j, out += steps * STEP_WORDS) {
    if (32 * block + j < p.length) *out = words[j];
  }
}

// `offsets` has the thread's piece of each step. `sheet` is the cycle's first piece.
INLINE void load_pieces(uint x[PANEL_STEPS][4], global const uint2* in, global const uint* offsets,
                        uint sheet, const uint* starts) {
  UNROLL for (int step = 0; step < PANEL_STEPS; ++step) {
    const uint offset = offsets[4 * step];
    UNROLL for (int r = 0; r < 2; ++r) {
      const uint2 piece =
          COUNTER && offset == BIAS_PIECE ? (uint2)~0U : in[sheet + starts[r] + offset];
      x[step][r] = piece.x;
      x[step][r + 2] = piece.y;
    }
  }
}

// The top bit of a total says that its adder has saturated.
INLINE void step_adders(int* doubled, uint* totals, const int* counts, int* bits,
                        const int* offsets, CounterAdder adder) {
  UNROLL for (int i = 0; i < THREAD_SUMS; ++i) {
    const CounterAdderState was = {doubled[i], 0, 0};
    const CounterAdderState now =
        step_counter_adder(was, counts[i], offsets[IS_SECOND_ROW(i)], adder.scale, adder.bound);
    doubled[i] = now.doubled;
#ifdef SENDS
    bits[i] = now.output;
#else
    if (now.output) ++totals[i];
#endif
    if (now.saturated) totals[i] |= 1U << 31;
  }
}

INLINE void tally_saturated(PanelJobs p, Job job, const uint* totals, global uint* tally) {
  uint saturated = 0;
  UNROLL for (int i = 0; i < THREAD_SUMS; ++i) {
    saturated += totals[i] >> 31 & (job.first_row + 8 * IS_SECOND_ROW(i) < p.rows) &
                 (first_filter_of(p, job) + FILTER_OF_SUM(i) < p.group_filters);
  }
  if (saturated != 0) atomic_add(tally, saturated);
}

#ifdef SENDS

#define THREAD_SENDERS (THREAD_SUMS / IN_RAILS)

// Sender k is that of the sums from `k * IN_RAILS` on. Both rows have the same constants.
typedef struct {
  SenderScale scales[THREAD_SENDERS];
  int offsets[2];
  Sent sent[THREAD_SENDERS];
  uint overflows;
} Senders;

INLINE bool has_sum(PanelJobs p, Job job, int i) {
  return job.first_row + 8 * IS_SECOND_ROW(i) < p.rows &&
         first_filter_of(p, job) + FILTER_OF_SUM(i) < p.group_filters;
}

INLINE uint channel_of_sum(PanelJobs p, Job job, int i) {
  const uint own = min(first_filter_of(p, job) + FILTER_OF_SUM(i), p.group_filters - 1);
  return (job.group * p.group_filters + own) / IN_RAILS;
}

INLINE void begin_sending(Senders* all, PanelJobs p, Job job, Sending with, uint pixels) {
  UNROLL for (int k = 0; k < THREAD_SENDERS; ++k) {
    all->scales[k] = with.scales[channel_of_sum(p, job, k * IN_RAILS)];
    all->sent[k] = nothing_sent(with.rule);
  }
  UNROLL for (int r = 0; r < 2; ++r) all->offsets[r] =
      with.offsets[(job.first_row + 8 * r) % pixels];
  all->overflows = 0;
}

INLINE void send_cycle(Senders* all, PanelJobs p, Job job, Sending with, const int* counts,
                       uint cycle, uint length, global uint* out) {
  UNROLL for (int k = 0; k < THREAD_SENDERS; ++k) {
    const int i = k * IN_RAILS, both = counts[i] - (IN_RAILS == 2 ? counts[i + IN_RAILS - 1] : 0);
    const int count =
        SENDS == sends_bits ? both : with.rule.factor * both - all->offsets[IS_SECOND_ROW(i)];
    const bool overflowed =
        send(SENDS, with, all->scales[(i & ~2) / IN_RAILS], count, cycle, all->sent + k);
    if (overflowed) all->overflows += has_sum(p, job, i);
  }
  if (cycle % 32 < 31 && cycle + 1 < length) return;
  UNROLL for (int k = 0; k < THREAD_SENDERS; ++k) {
    const int i = k * IN_RAILS;
    const size_t row = job.first_row + 8 * IS_SECOND_ROW(i);
    if (!has_sum(p, job, i)) continue;
    put_sent(with.rule, out, row * (p.filters / IN_RAILS) + channel_of_sum(p, job, i), cycle / 32,
             length, all->sent + k);
  }
}

#endif

TAKES_PANELS(multiply_cycles)

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void multiply_cycles(
    global const uint2* restrict in, global const uint* restrict weights,
    global const uint* restrict offsets, global int* restrict slices, PanelJobs p,
    CycleLayout layout, uint pieces, CounterAdder adder, uint has_bias, SENDING_ARGUMENTS,
    global uint* tallies) {
  OPEN_PANELS(panels, p, weights)
  offsets += get_local_id(0) % 4;
  for (uint index = get_group_id(0); index < p.jobs; index += get_num_groups(0)) {
    const Job job = job_of(p, index);
    begin_job(&panels, p, job);
    const uint pixels = layout.rows.size * layout.columns.size;
    uint starts[2];
    int adder_offsets[2];
    UNROLL for (int r = 0; r < 2; ++r) {
      const uint row = min(job.first_row + 8 * r, p.rows - 1);
      const uint pixel = corner_of(layout.rows, layout.columns, row).pixel;
      starts[r] = (pixel / pixels * layout.shape.groups + job.group) * layout.planes * pixels +
                  pixel % pixels;
      adder_offsets[r] = COUNTER ? counter_offset(layout.shape, row, adder, has_bias) : 0;
    }
    int counts[THREAD_SUMS], doubled[THREAD_SUMS];
    uint totals[THREAD_SUMS], coming[PANEL_STEPS][4];
    UNROLL for (int i = 0; i < THREAD_SUMS; ++i) counts[i] = doubled[i] = totals[i] = 0;
    uint sheet = job.first_panel / layout.cycle_panels * pieces, of_cycle = 0, of_group = 0;
    load_pieces(coming, in, offsets, sheet, starts);
#ifdef SENDS
    Senders senders;
    uint cycle = 0;
    begin_sending(&senders, p, job, SENDING, layout.rows.outputs * layout.columns.outputs);
#endif

    _Pragma("unroll 1") for (uint left = job.panels; left > 0; --left) {
      uint x[PANEL_STEPS][4];
      UNROLL for (int i = 0; i < 4 * PANEL_STEPS; ++i) x[i / 4][i % 4] = coming[i / 4][i % 4];
      if (++of_cycle == layout.cycle_panels) {
        of_cycle = 0;
        if (left > 1) sheet += pieces;
      }
      load_pieces(coming, in, offsets + 4 * PANEL_STEPS * of_cycle, sheet, starts);
      next_panel(&panels, p);
      begin_products();
      UNROLL for (int step = 0; step < PANEL_STEPS; ++step) {
        multiply_step(counts, x[step], &panels, step, 1, step > 0 || of_group > 0);
      }
      await_products(counts);
      if (++of_group < layout.group_panels) continue;
      of_group = 0;
      int results[THREAD_SUMS];
      if (COUNTER) step_adders(doubled, totals, counts, results, adder_offsets, adder);
#ifdef SENDS
      UNROLL for (int i = 0; !COUNTER && i < THREAD_SUMS; ++i) {
        results[i] = totals[i] = (GROUPED ? totals[i] : 0) + min((uint)counts[i], layout.limit);
      }
      if (GROUPED && of_cycle != 0) continue;
      send_cycle(&senders, p, job, SENDING, results, cycle++, layout.length, (global uint*)slices);
      UNROLL for (int i = 0; GROUPED && i < THREAD_SUMS; ++i) totals[i] = 0;
#else
      UNROLL for (int i = 0; !COUNTER && i < THREAD_SUMS; i += 2) {
        totals[i] += lesser_halves(counts[i + 1] * 0x10000U + counts[i], layout.limit * 0x10001);
      }
#endif
    }

    if (COUNTER && adder.tally >= 0) tally_saturated(p, job, totals, tallies + adder.tally);
#ifdef SENDS
    tally_overflows(sender, senders.overflows, tallies);
#else
    UNROLL for (int i = 0; i < THREAD_SUMS; ++i) {
      counts[i] = COUNTER ? totals[i] & INT_MAX : totals[i / 2 * 2] >> i % 2 * 16 & 0xFFFF;
    }
    store_sums(p, job, slices, counts);
#endif
  }
}
