// The arithmetic of a convolution of reals or integers. Inputs are of the type UNIT, factors of
// VALUE, running sums of TOTAL and results of RESULT. REALS, INT8 and LIMITED say which rules hold.

typedef VALUE Value;
typedef JOIN(VALUE, 4) Values;
typedef JOIN(TOTAL, 4) Totals;
typedef RESULT Result;
typedef JOIN(RESULT, 4) Results;

typedef struct {
  int relu;
  int input_zero, output_zero, shift;
  int accumulator_bits, wraps, tally;
} Numbers;

// `terms` has the bias of each four filters, and then their multipliers if INT8.
#define CONV_PARAMETERS                                                            \
  global const Unit *in, global const Values *weights, global const Values *terms, \
      global Result *out, global uint *tallies, Convolution shape, uint rows, Numbers numbers

static inline Values values_of(Four inputs, Numbers numbers) {
  return JOIN(convert_, JOIN(VALUE, 4))(inputs) - (INT8 ? (Value)numbers.input_zero : 0);
}

#if REALS

static inline Totals first_totals(global const Values* terms, uint four) { return terms[four]; }

static inline Totals multiply_add(Values x, Values w, Totals totals) {
  return BS_FMA(x, w, totals);
}

static inline Results results_of(Totals x, global const Values* terms, uint four, Numbers numbers) {
  x = (Totals)(finish_sum(x.x), finish_sum(x.y), finish_sum(x.z), finish_sum(x.w));
  if (!numbers.relu) return x;
  return (Results)(relu_real(x.x), relu_real(x.y), relu_real(x.z), relu_real(x.w));
}

#else

static inline Totals first_totals(global const Values* terms, uint four) { return 0; }

static inline Totals multiply_add(Values x, Values w, Totals totals) {
  return totals + JOIN(convert_, JOIN(TOTAL, 4))(x * w);
}

static inline Results results_of(Totals sums, global const Values* terms, uint four,
                                 Numbers numbers) {
#if INT8
  const int4 bias = terms[2 * four], multiplier = terms[2 * four + 1];
#define INT8_OF(i)                                                                     \
  (sizeof(TOTAL) == 4                                                                  \
       ? int8_of_sum(sums.i, multiplier.i, bias.i, numbers.shift, numbers.output_zero) \
       : int8_of_wide_sum(sums.i, multiplier.i, bias.i, numbers.shift, numbers.output_zero))
  return (Results)(INT8_OF(x), INT8_OF(y), INT8_OF(z), INT8_OF(w));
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
