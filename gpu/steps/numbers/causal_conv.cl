// A channel's history is its window, followed by its inputs of this call.

#include "bitspike/core/rules/exp.h"
#include "bitspike/gpu/steps/numbers/arguments.h"

static inline float recall(History history, global const float* window, global const float* in,
                           uint sequence, uint channel, uint time) {
  return time < history.kept
             ? window[(sequence * history.channels + channel) * history.kept + time]
             : in[(sequence * history.steps + time - history.kept) * history.channels + channel];
}

// The first work-items make one output each, and the rest one value of the next window.
kernel void causal_conv(uint items, global const float* in, global const float* weights,
                        global const float* window, global float* out, global float* next_window,
                        uint outputs, History history) {
  const uint i = get_global_id(0);
  if (i < outputs) {
    const uint channel = i % history.channels, row = i / history.channels;
    float sum = 0;
    for (uint tap = 0; tap <= history.kept; ++tap) {
      const float x =
          recall(history, window, in, row / history.steps, channel, row % history.steps + tap);
      sum = BS_FMA(x, weights[channel * (history.kept + 1) + tap], sum);
    }
    out[i] = silu_real(finish_sum(sum));
  } else if (i < items) {
    const uint at = i - outputs, line = at / history.kept;
    next_window[at] = canonical(recall(history, window, in, line / history.channels,
                                       line % history.channels, history.steps + at % history.kept));
  }
}
