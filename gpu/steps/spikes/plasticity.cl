// Synapses that learn. Their weights are (inputs, outputs).

#include "bitspike/core/rules/stdp.h"

#define PLASTIC_DEPTH 512

// The work-group fetches for PLASTIC_OUTPUTS of its work-items, each of which runs one chain.
kernel __attribute__((reqd_work_group_size(PLASTIC_THREADS, 1, 1))) void plastic_dense(
    global const float* in, global const float* weights, global const float* bias,
    global float* out, uint inputs, uint outputs) {
  SHARED float x[PLASTIC_DEPTH], w[PLASTIC_DEPTH][PLASTIC_OUTPUTS];
  const uint thread = get_local_id(0), column = thread % PLASTIC_OUTPUTS;
  const uint across = (outputs + PLASTIC_OUTPUTS - 1) / PLASTIC_OUTPUTS;
  const uint row = get_group_id(0) / across;
  const uint output = min((uint)get_group_id(0) % across * PLASTIC_OUTPUTS + column, outputs - 1);
  in += row * inputs;
  weights += (size_t)row * inputs * outputs + output;
  float sum = bias[output];
  for (uint first = 0; first < inputs; first += PLASTIC_DEPTH) {
#pragma unroll
    for (uint j = 0; j < PLASTIC_DEPTH; j += PLASTIC_THREADS) {
      x[j + thread] = in[min(first + j + thread, inputs - 1)];
    }
#pragma unroll
    for (uint j = 0; j < PLASTIC_DEPTH; j += PLASTIC_THREADS / PLASTIC_OUTPUTS) {
      const uint line = j + thread / PLASTIC_OUTPUTS;
      w[line][column] = weights[min(first + line, inputs - 1) * outputs];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint count = thread < PLASTIC_OUTPUTS ? min(inputs - first, (uint)PLASTIC_DEPTH) : 0;
#pragma unroll 32
    for (uint j = 0; j < count; ++j) sum = BS_FMA(x[j], w[j][column], sum);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (thread < PLASTIC_OUTPUTS) out[row * outputs + output] = finish_sum(sum);
}

// A work-item has one weight, and those of the first row and column a trace too.
kernel void stdp(uint items, global const float* pre, global const float* post,
                 global float* weights, global const float* pre_traces,
                 global const float* post_traces, global float* next_pre, global float* next_post,
                 global float* out, uint outputs, StdpRule rule) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint from = i / outputs, to = i % outputs;
  weights[i] =
      stdp_weight(rule, weights[i], pre[from], pre_traces[from], post[to], post_traces[to]);
  if (to == 0) next_pre[from] = stdp_trace(pre_traces[from], rule.pre_decay, pre[from]);
  if (from == 0) out[to] = next_post[to] = stdp_trace(post_traces[to], rule.post_decay, post[to]);
}
