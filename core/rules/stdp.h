// Pair-based spike-timing-dependent plasticity, with one trace on each side of a synapse.
#pragma once

#include "bitspike/core/rules/floats.h"

BS_RULES_BEGIN

typedef struct {
  float pre_decay, post_decay, potentiation, depression, low, high;
} StdpRule;

BS_RULE float stdp_trace(float trace, float decay, float spikes) {
  return canonical(decay * trace + spikes);
}

// The traces are those of the step before. An input spike in the step in which the neuron fires
// counts as before it. A synapse with a spike on neither side keeps its weight.
BS_RULE float stdp_weight(StdpRule rule, float weight, float pre, float pre_trace, float post,
                          float post_trace) {
  if (pre == 0.0F && post == 0.0F) return weight;
  const float up = rule.potentiation * post * stdp_trace(pre_trace, rule.pre_decay, pre);
  const float down = rule.depression * pre * (rule.post_decay * post_trace);
  const float moved = weight + up - down;
  return moved > rule.high ? rule.high : (moved > rule.low ? moved : rule.low);
}

BS_RULES_END
