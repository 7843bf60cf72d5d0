// A product whose inputs are made in registers, and whose weights were laid out for the tensor
// cores. See panels.hpp for the terms.
//
// A warp has 16 rows of FILTERS sums, and a work-group THREADS / 2 rows. It takes job after job.
// With wgmma, the copy engine brings STAGE_PANELS panels at a time into a ring of STAGES. Each
// warpgroup waits for its own products, while the others keep the tensor cores busy.

#include "bitspike/gpu/parts/fours.cl"
#include "bitspike/gpu/parts/window.cl"
#include "bitspike/gpu/steps/streams/panels.h"

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define STEP_WORDS (FILTERS * 8)
#define PANEL_WORDS (PANEL_STEPS * STEP_WORDS)
#define THREAD_SUMS (FILTERS / 2)

typedef struct {
  uint tile, group, first_row, slice, first_panel, panels;
} Job;

// `first_row` is this thread's, which has the one 8 later too. Neighbours share their inputs.
INLINE Job job_of(PanelJobs p, uint index) {
  Job job;
  job.tile = index % p.across;
  job.group = job.tile / ((p.group_filters + FILTERS - 1) / FILTERS);
  job.first_row = index / p.across % p.down * (THREADS / 2) + get_local_id(0) / 32 * 16 +
                  get_local_id(0) % 32 / 4;
  job.slice = index / p.across / p.down;
  job.first_panel = job.slice * p.slice_panels;
  job.panels = min(p.slice_panels, p.panels - job.first_panel);
  return job;
}

INLINE global const uint* first_panel_of(PanelJobs p, Job job, global const uint* weights) {
  return weights + ((size_t)job.tile * p.panels + job.first_panel) * PANEL_WORDS;
}

// Within its group, the filter that has a line of a tile. It undoes `fragment_line`.
INLINE uint filter_of_line(PanelJobs p, uint tile, uint line) {
  return tile % ((p.group_filters + FILTERS - 1) / FILTERS) * FILTERS + line / 16 * 16 +
         line % 8 / 2 * 4 + line / 8 % 2 * 2 + line % 2;
}

// Where the words of a step lie that each of a row's four threads meets with its two.
INLINE uint word_of_step(uint line, uint thread, uint second) {
  return line / 8 * 64 + second * 32 + line % 8 * 4 + thread;
}

// Sum i is of the thread's second row if this holds, and of the filter that follows, from its
// first.
#define IS_SECOND_ROW(i) ((i) / 2 % 2)
#define FILTER_OF_SUM(i) ((i) / 8 * 16 + (i) / 4 % 2 * 2 + (i) % 2)

INLINE uint first_filter_of(PanelJobs p, Job job) {
  return filter_of_line(p, job.tile, get_local_id(0) % 4 * 2);
}

INLINE void store_sums(PanelJobs p, Job job, global int* slices, const int* sums) {
  const uint first = first_filter_of(p, job);
  UNROLL for (int r = 0; r < 2; ++r) {
    const uint row = job.first_row + 8 * r;
    if (row >= p.rows) break;
    const uint at = (job.slice * p.rows + row) * p.filters + job.group * p.group_filters + first;
    UNROLL for (int i = 0; i < FILTERS / 16; ++i) {
      const int* own = sums + 8 * i + 2 * r;
      store_four(slices, at + 16 * i, p.group_filters - first - 16 * i,
                 VECTOR(int4)(own[0], own[1], own[4], own[5]));
    }
  }
}

#ifdef STAGES

#include "bitspike/gpu/parts/ring.cl"
#include "bitspike/gpu/parts/tensor_map.cl"
#include "bitspike/gpu/parts/wgmma.cl"

// A stage is filled again so many after it began, when the slowest warp has seldom not left it.
#define LAG (STAGES / 2 + 1)

// What is still to be copied: `left` panels at `next`, and then those of `job` and on.
typedef struct __attribute__((aligned(128))) {
  uint stages[STAGES][STAGE_PANELS * PANEL_WORDS];
  ulong filled[STAGES], emptied[STAGES];
  ulong next;
  uint left, job;
} Ring;

typedef struct {
  local Ring* ring;
  global const uint* weights;
  uint stage, left, address;
} Panels;

// The first thread starts to copy the next stage, if there is one.
INLINE void refill(Panels* panels, PanelJobs p, uint slot) {
  local Ring* ring = panels->ring;
  if (get_local_id(0) != 0) return;
  if (ring->left == 0) {
    if (ring->job >= p.jobs) return;
    const Job job = job_of(p, ring->job);
    ring->next = first_panel_of(p, job, panels->weights) - panels->weights;
    ring->left = job.panels;
    ring->job += get_num_groups(0);
  }
  const uint count = min(ring->left, (uint)STAGE_PANELS);
  copy_bytes(ring->stages[slot], panels->weights + ring->next, 4 * PANEL_WORDS * count,
             ring->filled + slot);
  ring->next += PANEL_WORDS * count;
  ring->left -= count;
}

#define TAKES_PANELS(function) LARGE_SHARED_OF(function, Ring)

#define OPEN_PANELS(panels, p, weights)                                  \
  LARGE_SHARED(Ring, ring);                                              \
  Panels panels = {ring, weights, 0, 0, 0};                              \
  open_ring(ring->filled, 1, ring->emptied, THREADS / 32, STAGES);       \
  if (get_local_id(0) == 0) {                                            \
    ring->left = 0;                                                      \
    ring->job = get_group_id(0);                                         \
    for (uint slot = 0; slot < STAGES; ++slot) refill(&panels, p, slot); \
  }

INLINE void begin_job(Panels* panels, PanelJobs p, Job job) { panels->left = 0; }

// No product of this warp is in flight.
INLINE void next_panel(Panels* panels, PanelJobs p) {
  panels->address += 4 * PANEL_WORDS;
  if (STAGE_PANELS > 1 && panels->left-- > 0) return;
  local Ring* ring = panels->ring;
  const uint s = panels->stage++;
  if (s > 0 && get_local_id(0) % 32 == 0) arrive(ring->emptied + (s - 1) % STAGES);
  if (s >= LAG && uniform_warp() == 0) {
    await_turn(ring->emptied + (s - LAG) % STAGES, (s - LAG) / STAGES);
    refill(panels, p, (s - LAG) % STAGES);
  }
  await_turn(ring->filled + s % STAGES, s / STAGES);
  panels->left = STAGE_PANELS - 1;
  panels->address = shared_address(ring->stages[s % STAGES]);
}

// clang-format off
#if FILTERS == 32
#define OPERAND_NAMES TEN_NAMES() "%10,%11,%12,%13,%14,%15}, {%16,%17,%18,%19}, %20"
#define KEEPS_NAME "%21"
#define OWN_SUMS(s) SUMS_16(s, 0)
#elif FILTERS == 64
#define OPERAND_NAMES TEN_NAMES() TEN_NAMES(1) TEN_NAMES(2) "%30,%31}, {%32,%33,%34,%35}, %36"
#define KEEPS_NAME "%37"
#define OWN_SUMS(s) SUMS_16(s, 0), SUMS_16(s, 16)
#else
#define OPERAND_NAMES SIXTY_NAMES "%60,%61,%62,%63}, {%64,%65,%66,%67}, %68"
#define KEEPS_NAME "%69"
#define OWN_SUMS(s) SUMS_64(s, 0)
#endif
#define QUOTED(x) #x
#define SHAPE(n) "m64n" QUOTED(n)
#define MULTIPLY_STEP(depth_and_types)                                                        \
  asm volatile("{ .reg .pred keeps; setp.ne.b32 keeps, " KEEPS_NAME ", 0;\n"                  \
               "wgmma.mma_async.sync.aligned." SHAPE(FILTERS) depth_and_types                 \
               " {" OPERAND_NAMES ", keeps; }"                                                \
               : OWN_SUMS(sums)                                                               \
               : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "l"(w), "r"((uint)keeps) : "memory")
// clang-format on

// Starts sums = x * a step's weights, plus the sums so far if it `keeps` them.
INLINE void multiply_step(int* sums, const uint* x, const Panels* panels, uint step, bool bits,
                          bool keeps) {
  // Without a swizzle: 8 lines of a quad lie together, then their other quad, then the next lines.
  const ulong w = upsample(
      256U >> 4, ((panels->address & 0x3FFFF) >> 4 | 128U >> 4 << 16) + step * (STEP_WORDS / 4));
  if (bits) {
    MULTIPLY_STEP("k256.s32.b1.b1.and.popc");
  } else {
    MULTIPLY_STEP("k32.s32.s8.s8");
  }
}

INLINE void begin_products(void) { WGMMA_BEGIN(); }

INLINE void await_products(int* sums) {
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
               : OWN_SUMS(sums)
               :
               : "memory");
}

INLINE uint lesser_halves(uint a, uint b) {
  asm("min.u16x2 %0, %1, %2;" : "=r"(a) : "r"(a), "r"(b));
  return a;
}

#else

#include "bitspike/gpu/parts/mma.cl"

// The warps of a work-group share the weights through the cache.
typedef struct {
  global const uint *weights, *panel;
} Panels;

#define TAKES_PANELS(function)
#define OPEN_PANELS(panels, p, weights) Panels panels = {weights, weights};

INLINE void begin_job(Panels* panels, PanelJobs p, Job job) {
  panels->panel = first_panel_of(p, job, panels->weights) + get_local_id(0) % 32 - PANEL_WORDS;
}

INLINE void next_panel(Panels* panels, PanelJobs p) { panels->panel += PANEL_WORDS; }

INLINE void multiply_step(int* sums, const uint* x, const Panels* panels, uint step, bool bits,
                          bool keeps) {
  global const uint* w = panels->panel + step * STEP_WORDS;
  UNROLL for (int i = 0; i < THREAD_SUMS; ++i) sums[i] = keeps ? sums[i] : 0;
  _Pragma("unroll 1") for (int pass = 0; pass < (bits ? BIT_PASSES : 1); ++pass) {
    UNROLL for (int i = 0; i < FILTERS / 8; ++i) {
      if (bits) {
        add_bit_products(sums + 4 * i, x, w[64 * i], w[64 * i + 32], pass);
      } else {
        add_byte_products(sums + 4 * i, x, w[64 * i], w[64 * i + 32]);
      }
    }
  }
}

INLINE void begin_products(void) {}
INLINE void await_products(int* sums) {}

INLINE uint lesser_halves(uint a, uint b) {
  return min(a & 0xFFFF, b & 0xFFFF) | min(a & 0xFFFF0000, b & 0xFFFF0000);
}

#endif
