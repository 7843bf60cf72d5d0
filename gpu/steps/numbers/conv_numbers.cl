// The arithmetic of a convolution of reals or integers. Inputs are of the type UNIT, factors of
// VALUE, running sums of TOTAL and results of RESULT. REALS, INT8 and LIMITED say which rules hold.
// `per_filter` has the bias of each four filters, followed by their multipliers if INT8.

#include "bitspike/core/rules/integers.h"
#include "bitspike/gpu/parts/fours.cl"
#include "bitspike/gpu/parts/window.cl"
#include "bitspike/gpu/steps/numbers/arguments.h"

typedef VALUE Value;
typedef JOIN(VALUE, 4) Values;
typedef JOIN(TOTAL, 4) Totals;
typedef RESULT Result;
typedef JOIN(RESULT, 4) Results;

// The first tap's first channel for one row, which is an output pixel of one sample.
typedef struct {
  int y, x;
  uint at;
} Origin;

static inline Origin origin_of(Convolution shape, uint row, uint first_channel) {
  const Corner corner = corner_of(shape.rows, shape.columns, row);
  const Origin origin = {corner.y, corner.x, corner.pixel * shape.channels + first_channel};
  return origin;
}

static inline bool is_inside(Convolution shape, Origin origin, Term term) {
  return contains(shape.rows, origin.y + term.dy) & contains(shape.columns, origin.x + term.dx);
}

// The part of the result that a work-group or a warp makes. It lies within one group of filters.
typedef struct {
  uint first_row, group, first_four, last_four;
} Tile;

// Neighbours share their inputs, so that these are read from memory once.
static inline Tile tile_of(Convolution shape, uint index, uint tile_rows, uint tile_fours) {
  const uint group_fours = (shape.filters + 3U) / 4 / shape.groups;
  const uint across = (group_fours + tile_fours - 1) / tile_fours;
  const uint group = index / across % shape.groups;
  const Tile tile = {index / across / shape.groups * tile_rows, group,
                     group * group_fours + index % across * tile_fours,
                     (group + 1) * group_fours - 1};
  return tile;
}

static inline Values values_of(Four inputs, Numbers numbers) {
  return JOIN(convert_, JOIN(VALUE, 4))(inputs) - (INT8 ? (Value)numbers.input_zero : 0);
}

#if REALS

static inline Totals first_totals(global const Values* per_filter, uint four) {
  return per_filter[four];
}

static inline Totals multiply_add(Values x, Values w, Totals totals) {
  return BS_FMA(x, w, totals);
}

static inline Results results_of(Totals x, global const Values* per_filter, uint four,
                                 Numbers numbers) {
  x = VECTOR(Totals)(finish_sum(x.x), finish_sum(x.y), finish_sum(x.z), finish_sum(x.w));
  if (!numbers.relu) return x;
  return VECTOR(Results)(relu_real(x.x), relu_real(x.y), relu_real(x.z), relu_real(x.w));
}

#else

static inline Totals first_totals(global const Values* per_filter, uint four) { return 0; }

static inline Totals multiply_add(Values x, Values w, Totals totals) {
  return totals + JOIN(convert_, JOIN(TOTAL, 4))(x * w);
}

static inline Results results_of(Totals sums, global const Values* per_filter, uint four,
                                 Numbers numbers) {
#if INT8
  const int4 bias = per_filter[2 * four], multiplier = per_filter[2 * four + 1];
#define INT8_OF(i)                                                                     \
  (sizeof(TOTAL) == 4                                                                  \
       ? int8_of_sum(sums.i, multiplier.i, bias.i, numbers.shift, numbers.output_zero) \
       : int8_of_wide_sum(sums.i, multiplier.i, bias.i, numbers.shift, numbers.output_zero))
  return VECTOR(Results)(INT8_OF(x), INT8_OF(y), INT8_OF(z), INT8_OF(w));
#else
  return JOIN(convert_, JOIN(RESULT, 4))(sums);
#endif
}

#endif

static inline void store_results(global Result* out, uint row, uint filters, uint four,
                                 Results results) {
  const uint count = filters - 4 * four;
  out += row * filters + 4 * four;
  if (filters % 4 == 0) {
    *(global Results*)out = results;
    return;
  }
  out[0] = results.x;
  if (count > 1) out[1] = results.y;
  if (count > 2) out[2] = results.z;
  if (count > 3) out[3] = results.w;
}
