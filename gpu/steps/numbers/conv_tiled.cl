// A convolution as a matrix product, whose rows are gathered on the fly. A work-group makes a tile,
// and takes DEPTH terms of its sums at a time. While it multiplies one such stage in local memory,
// the next is on its way into registers. IN_FOURS promises a multiple of four channels in a group.

#include "bitspike/gpu/steps/numbers/conv_numbers.cl"

#define FILTER_THREADS (TILE_FILTERS / THREAD_FILTERS)
#define ROW_THREADS (TILE_ROWS / THREAD_ROWS)
#define THREADS (FILTER_THREADS * ROW_THREADS)
#define TILE_FOURS (TILE_FILTERS / 4)
#define THREAD_FOURS (THREAD_FILTERS / 4)
#define DEPTH_FOURS (DEPTH / 4)
#define LINES_AT_ONCE (THREADS / DEPTH_FOURS)
#define INPUT_LOADS (TILE_ROWS / LINES_AT_ONCE)
#define STAGE_WEIGHTS (DEPTH * TILE_FOURS)
#define WEIGHT_LOADS ((STAGE_WEIGHTS + THREADS - 1) / THREADS)
#define INLINE static inline __attribute__((always_inline))

INLINE Value element(Values four, int i) {
  return i == 0 ? four.x : (i == 1 ? four.y : (i == 2 ? four.z : four.w));
}

// A work-item reads local memory in fours: of its rows if it has that many, or else of terms.
// The odd pitches spread neighbours over the banks.
#if THREAD_ROWS >= 4

typedef Values Inputs[DEPTH][TILE_ROWS / 4 + 1];

INLINE uint row_of(uint line, int r) { return 4 * (line + r / 4 * ROW_THREADS) + r % 4; }

INLINE void put_inputs(local Inputs* to, uint row, uint four, Values x) {
#pragma unroll
  for (int k = 0; k < 4; ++k) ((local Value*)(*to)[4 * four + k])[row] = element(x, k);
}

INLINE Value input_of(local const Inputs* from, uint line, int r, int k) {
  return element((*from)[k][line + r / 4 * ROW_THREADS], r % 4);
}

#else

typedef Values Inputs[TILE_ROWS][DEPTH_FOURS + 1];

INLINE uint row_of(uint line, int r) { return line + r * ROW_THREADS; }

INLINE void put_inputs(local Inputs* to, uint row, uint four, Values x) { (*to)[row][four] = x; }

INLINE Value input_of(local const Inputs* from, uint line, int r, int k) {
  return element((*from)[row_of(line, r)][k / 4], k % 4);
}

#endif

typedef struct {
  Inputs inputs;
  Values weights[STAGE_WEIGHTS];
} Stage;

// One work-item's share of loading the stages. `terms` are a stage ahead of the values.
typedef struct {
  Origin origins[INPUT_LOADS];
  Term terms[IN_FOURS ? 1 : 4];
  Four inputs[INPUT_LOADS];
  Values weights[WEIGHT_LOADS];
} Loader;

INLINE void load_terms(Loader* loader, global const Term* terms, uint first) {
#pragma unroll
  for (int k = 0; k < (IN_FOURS ? 1 : 4); ++k) {
    loader->terms[k] = terms[first + get_local_id(0) % DEPTH_FOURS * 4 + k];
  }
}

// `padding` is the input that stands for zero.
INLINE void load_inputs(Loader* loader, global const Unit* in, Convolution shape, Unit padding) {
#pragma unroll
  for (int i = 0; i < INPUT_LOADS; ++i) {
#define INPUT(Type, k)                                                                 \
  (is_inside(shape, loader->origins[i], loader->terms[k])                              \
       ? *(global const Type*)(in + (loader->origins[i].at + loader->terms[k].offset)) \
       : (Type)padding)
#if IN_FOURS
    loader->inputs[i] = INPUT(Four, 0);
#else
    loader->inputs[i] =
        VECTOR(Four)(INPUT(Unit, 0), INPUT(Unit, 1), INPUT(Unit, 2), INPUT(Unit, 3));
#endif
  }
}

// Past the last term any weight will do, since it meets a zero.
INLINE void load_weights(Loader* loader, global const Values* weights, uint first, uint depth,
                         uint fours) {
#pragma unroll
  for (int i = 0; i < WEIGHT_LOADS; ++i) {
    const uint term = first + ((uint)get_local_id(0) + i * THREADS) / TILE_FOURS;
    loader->weights[i] = weights[min(term, depth - 1) * fours];
  }
}

INLINE void store_stage(const Loader* loader, local Stage* stage, Numbers numbers) {
  const uint id = get_local_id(0);
#pragma unroll
  for (int i = 0; i < INPUT_LOADS; ++i) {
    put_inputs(&stage->inputs, id / DEPTH_FOURS + i * LINES_AT_ONCE, id % DEPTH_FOURS,
               values_of(loader->inputs[i], numbers));
  }
#pragma unroll
  for (int i = 0; i < WEIGHT_LOADS; ++i) {
    if (STAGE_WEIGHTS >= THREADS || id < STAGE_WEIGHTS) {
      stage->weights[id + i * THREADS] = loader->weights[i];
    }
  }
}

INLINE void multiply_stage(Totals totals[THREAD_ROWS][THREAD_FOURS], local const Stage* stage,
                           uint line, uint column) {
#pragma unroll
  for (int k = 0; k < DEPTH; ++k) {
#pragma unroll
    for (int r = 0; r < THREAD_ROWS; ++r) {
      const Values x = input_of(&stage->inputs, line, r, k);
#pragma unroll
      for (int f = 0; f < THREAD_FOURS; ++f) {
        const Values w = stage->weights[k * TILE_FOURS + column + f * FILTER_THREADS];
        totals[r][f] = multiply_add(x, w, totals[r][f]);
      }
    }
  }
}

// `weights` is (taps, group channels, filters in fours), and no four belongs to two groups.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void conv_tiled(
    global const Unit* in, global const Values* weights, global const Values* per_filter,
    global const Term* terms, global Result* out, Convolution shape, uint rows, Numbers numbers) {
  SHARED Stage stages[2];
  const uint id = get_local_id(0);
  const uint channels = shape.channels / shape.groups;
  const uint depth = shape.rows.taps * shape.columns.taps * channels;
  const uint fours = (shape.filters + 3U) / 4;
  const Unit padding = INT8 ? numbers.input_zero : 0;
  const Tile tile = tile_of(shape, get_group_id(0), TILE_ROWS, TILE_FOURS);
  weights += min(tile.first_four + id % TILE_FOURS, tile.last_four);

  Loader loader;
  load_terms(&loader, terms, 0);
#pragma unroll
  for (int i = 0; i < INPUT_LOADS; ++i) {
    const uint row = tile.first_row + id / DEPTH_FOURS + i * LINES_AT_ONCE;
    loader.origins[i] = origin_of(shape, min(row, rows - 1), tile.group * channels);
  }
  load_inputs(&loader, in, shape, padding);
  load_weights(&loader, weights, 0, depth, fours);
  load_terms(&loader, terms, DEPTH);

  // Each four work-items are a square, in which NVIDIA's local memory serves two reads at once.
  const uint line = id / (2 * FILTER_THREADS) * 2 + id % 2, column = id / 2 % FILTER_THREADS;
  const uint first_four = tile.first_four + column;
  Totals totals[THREAD_ROWS][THREAD_FOURS];
#pragma unroll
  for (int f = 0; f < THREAD_FOURS; ++f) {
    const Totals first =
        first_totals(per_filter, min(first_four + f * FILTER_THREADS, tile.last_four));
#pragma unroll
    for (int r = 0; r < THREAD_ROWS; ++r) totals[r][f] = first;
  }

  for (uint first = 0; first < depth; first += DEPTH) {
    local Stage* stage = stages + first / DEPTH % 2;
    store_stage(&loader, stage, numbers);
    // Before the barrier, so that a compiler cannot put the loads off until they are needed.
    if (first + DEPTH < depth) {
      load_inputs(&loader, in, shape, padding);
      load_weights(&loader, weights, first + DEPTH, depth, fours);
      load_terms(&loader, terms, first + 2 * DEPTH);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    multiply_stage(totals, stage, line, column);
  }

#pragma unroll
  for (int r = 0; r < THREAD_ROWS; ++r) {
#pragma unroll
    for (int f = 0; f < THREAD_FOURS; ++f) {
      const uint row = tile.first_row + row_of(line, r), four = first_four + f * FILTER_THREADS;
      if (row >= rows || four > tile.last_four) continue;
      store_results(out, row, shape.filters, four,
                    results_of(totals[r][f], per_filter, four, numbers));
    }
  }
}
