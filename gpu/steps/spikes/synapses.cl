// The weights of a dense layer that takes spikes, as in paths.hpp. Weights are of the type
// WEIGHT, and sums of UNIT.

#include "bitspike/core/rules/floats.h"
#include "bitspike/gpu/parts/fours.cl"

// Four, as they are loaded. CUDA would take small ones apart at once, and so wait for the load.
typedef uint packed_char;
typedef uint2 packed_short;
typedef uint4 packed_uint;
typedef float4 packed_float;
typedef JOIN(packed_, WEIGHT) Weights;

static inline Four widened(Weights weights) {
  return JOIN(convert_, JOIN(UNIT, 4))(JOIN(as_, JOIN(WEIGHT, 4))(weights));
}

#if REALS

static inline Four first_sums(global const Four* bias, uint four) { return bias[four]; }

static inline Four finished(Four x) {
  return VECTOR(Four)(finish_sum(x.x), finish_sum(x.y), finish_sum(x.z), finish_sum(x.w));
}

#else

static inline Four first_sums(global const Four* bias, uint four) { return 0; }
static inline Four finished(Four sums) { return sums; }

#endif
